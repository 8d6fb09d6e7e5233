import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import car, scored

from bevlens.dashboard.presenters.sentences import diagnosed_sentence, measurement_text, sentence
from bevlens.demo_data import SETS
from bevlens.metrics import evaluate, load
from bevlens.metrics.analysis.failures.causes import CAUSES, describe, diagnose
from bevlens.metrics.analysis.object_table import object_table
from bevlens.metrics.scoring.roles import Outcome


def outcomes_of(labels, predictions, **options):
    return scored(labels, predictions, **options)["boxes"].result


def causes(outcomes):
    """Of the predictions and of the labels, each in the order in which they were given."""
    diagnosis, task = diagnose(outcomes), outcomes.task
    sides = (diagnosis.prediction_cause, task.predictions), (diagnosis.label_cause, task.labels)
    return tuple([None if code < 0 else CAUSES[code] for code in codes[np.argsort(t.row)]] for codes, t in sides)


def test_a_reversed_vehicle_is_a_heading_failure_on_both_sides():
    flipped = outcomes_of([car()], [car(yaw=math.radians(176))], angle=30)
    assert causes(flipped) == (["heading"], ["heading"])
    assert "heading error 176°, limit 30°" in diagnosed_sentence(diagnose(flipped), "label", 0)
    assert causes(outcomes_of([car()], [car(yaw=math.pi)])) == ([None], [None])


def test_a_duplicate_becomes_the_match_when_the_threshold_rises():
    predictions = [car(x=10.2, score=0.8), car(x=11, score=0.9)]
    loose, strict = (outcomes_of([car()], predictions, iou=iou) for iou in (0.5, 0.7))
    assert causes(loose) == (["duplicate", None], [None])
    assert causes(strict) == ([None, "position"], [None])
    assert "BEV IoU 0.60, needs 0.70" in diagnosed_sentence(diagnose(strict), "prediction", 0)
    assert diagnose(loose).costs()["duplicate"] == 0
    assert diagnose(strict).costs()["position"] == pytest.approx(0.5)


def test_a_false_positive_on_a_dropped_label_says_so():
    labels = [car(lidar_points=0), car(x=20, lidar_points=5)]
    outcomes = outcomes_of(labels, [car(), car(x=20, score=0.8)], protocol="nuscenes")
    assert causes(outcomes) == (["background", None], [None, None])
    assert "dropped from scoring: no lidar or radar points" in diagnosed_sentence(diagnose(outcomes), "prediction", 0)
    assert sentence(outcomes, "label", 0) == "Ignored: no lidar or radar points."


def test_each_cost_is_the_map_of_the_repaired_scene():
    labels = [car(x=10), car(x=20), car(x=30), car(x=40), car(x=50), car(y=20, cls="truck")]
    predictions = [
        car(y=-20, score=0.9),  # on nothing
        car(x=10, score=0.8),
        car(x=10.1, score=0.7),
        car(x=22, score=0.6),  # IoU 1/3
        car(x=30, cls="truck", score=0.5),
        car(y=20, cls="truck", score=0.45),
        car(y=-30, score=0.3),  # cut, so no failure, but it lowers AP
        car(x=40, score=0.2),
    ]
    outcomes = outcomes_of(labels, predictions, score=0.4)
    assert causes(outcomes) == (
        ["background", None, "duplicate", "position", "class", None, None, None],
        [None, "position", "class", "low_score", "missed", None],
    )
    car_ap = (1 / 2 + 2 / 6) / 5
    repaired = {
        "background": ((1 + 2 / 5) / 5, 0.5),
        "duplicate": ((1 / 2 + 2 / 5) / 5, 0.5),
        "position": ((1 / 2 + 2 / 4 + 3 / 6) / 5, 0.5),
        "class": ((1 / 2 + 3 / 7 + 3 / 7) / 5, 1.0),
        "low_score": ((1 / 2 + 2 / 5) / 5, 0.5),
        "missed": ((1 / 2 + 2 / 6) / 4, 0.5),
    }
    expected = {cause: (sum(repaired.get(cause, (car_ap, 0.5))) - car_ap - 0.5) / 2 for cause in CAUSES}
    assert diagnose(outcomes).costs().to_dict() == pytest.approx(expected)


def test_small_boxes_can_be_near_without_overlapping():
    walker = {"cls": "pedestrian", "length": 0.6, "width": 0.6}
    assert causes(outcomes_of([car(**walker)], [car(x=11, **walker)])) == (["position"], ["position"])
    assert causes(outcomes_of([car(**walker)], [car(x=12.5, **walker)])) == (["background"], ["missed"])


@pytest.mark.parametrize(
    ("limit", "offset", "cause"), [(2, 3.9, "position"), (2, 4.1, "background"), (5, 6.9, "position")]
)
def test_a_near_miss_is_within_two_metres_of_the_distance_threshold(limit, offset, cause):
    assert causes(outcomes_of([car()], [car(x=10 + offset)], distance=limit))[0] == [cause]


def test_a_narrow_miss_shows_enough_digits():
    outcomes = outcomes_of([car()], [car(x=11.335)])
    assert measurement_text(describe(outcomes, "prediction", 0).measurements[0]) == "BEV IoU 0.4995, needs 0.5000"


def test_lines_fail_by_length_and_by_angle():
    def lines(*ends, **columns):
        return pd.DataFrame([{"frame": "f", "class": "divider", "points": each} | columns for each in ends])

    labels = lines([[0, 0], [10, 0]], [[0, 20], [2, 20]])
    predictions = lines([[0, 0], [8, 0]], [[0, 19.5], [2, 20.5]], score=0.9)
    outcomes = evaluate(labels, predictions, angle=10, length=1)["polylines"].result
    assert causes(outcomes) == (["length", "heading"], ["length", "heading"])
    assert "length difference 2.00 m, limit 1.00 m" in diagnosed_sentence(diagnose(outcomes), "label", 0)


@pytest.mark.parametrize(("labels", "predictions"), [([], [car()]), ([car()], [])])
def test_one_side_may_be_empty(labels, predictions):
    outcomes = outcomes_of(labels, predictions)
    assert causes(outcomes) == (["background"] * len(predictions), ["missed"] * len(labels))
    check_consistency(outcomes)


def check_consistency(outcomes, step=1):
    diagnosis = diagnose(outcomes)
    assert diagnosis.counts().sum().tolist() == [count.sum() for count in outcomes.counts[1:]]
    assert not (diagnosis.costs() < -1e-12).any()
    for side, outcome in (("prediction", outcomes.of_predictions()), ("label", outcomes.of_labels())):
        cause, partner = diagnosis.of(side)
        assert ((cause >= 0) == np.isin(outcome, [Outcome.FP, Outcome.FN])).all()
        for index in [*np.flatnonzero(cause >= 0)[::step], *np.flatnonzero(cause < 0)[:: 10 * step]]:
            alone = describe(outcomes, side, index)
            assert (alone.cause, alone.partner) == (CAUSES[cause[index]] if cause[index] >= 0 else None, partner[index])
            assert sentence(outcomes, side, index) == diagnosed_sentence(diagnosis, side, index)


@given(
    seed=st.integers(0, 10**6),
    options=st.sampled_from([{}, {"distance": 1}, {"distance": 4}, {"protocol": "nuscenes"}, {"nms": 0.2}]),
    angle=st.sampled_from([30, 180]),
    score=st.sampled_from([0, 0.5]),
)
def test_one_object_alone_is_judged_as_in_the_whole_set(seed, options, angle, score):
    random = np.random.default_rng(seed)

    def crowd(count):
        return [
            car(x=x, y=y, yaw=yaw, cls=("car", "truck")[kind], lidar_points=points, score=rank / 10)
            for x, y, yaw, kind, points, rank in random.integers(0, [14, 5, 2, 2, 4, 10], (count, 6)).tolist()
        ]

    labels = [{name: value for name, value in box.items() if name != "score"} for box in crowd(6)]
    check_consistency(outcomes_of(labels, crowd(10), angle=angle, score=score, **options))


@pytest.mark.parametrize(("demo", "task"), [("driving", "boxes"), ("driving", "polylines"), ("camera", "images")])
def test_every_failure_of_the_demo_has_one_cause(demo, task):
    check_consistency(load(SETS / demo).run().tasks[task].score({"score": 0.3}), step=7)


@pytest.mark.parametrize(
    ("labels", "predictions"),
    [
        ("nuscenes_mini", "nuscenes_mini/results_fastbev.json"),
        ("kitti_object", "kitti_object/pred_pointpillars"),
        ("av2_detection", "av2_detection/detections.feather"),
        ("coco_val2014_100/gt.json", "coco_val2014_100/results_bbox.json"),
        ("voc_2012_60/Annotations", "voc_2012_60/detections"),
        ("maptr-av2/gt.json", "maptr-av2/pred.json"),
        ("openlane-av2/gt.json", "openlane-av2/pred.json"),
    ],
)
def test_every_benchmarks_failures_have_one_cause(shared, labels, predictions):
    task = next(iter(load(shared / labels, shared / predictions).run().tasks.values()))
    outcomes = task.score({"score": float(np.quantile(task.predictions.score, 0.2))})
    check_consistency(outcomes, step=1 + len(task.predictions) // 150)
    assert object_table(outcomes)["cause"].count() == diagnose(outcomes).counts().to_numpy().sum()

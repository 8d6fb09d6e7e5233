import json

import numpy as np
import pandas as pd
import pytest

from bevlens.metrics import InputError, Subset, evaluate, load
from bevlens.metrics.protocols.nuscenes import TRACKED_CLASSES


@pytest.fixture(scope="module")
def expected(shared):
    return json.loads((shared / "nuscenes_tracking/expected.json").read_text())


@pytest.fixture
def edited(shared, tmp_path):
    """Scores the sample submission after a change to each box."""

    def score(change):
        submission = json.loads((shared / "nuscenes_tracking/results_tracking.json").read_text())
        for boxes in submission["results"].values():
            for box in boxes:
                change(box)
        (tmp_path / "results.json").write_text(json.dumps(submission))
        return evaluate(shared / "nuscenes_mini", tmp_path / "results.json")

    return score


def test_every_metric_equals_the_devkit_at_any_thresholds(shared, expected):
    files = shared / "nuscenes_mini", shared / "nuscenes_tracking/results_tracking.json"
    official = evaluate(*files, distance=1, score=0.5).to_dict()["tracks"]["official"]
    assert official["protocol"] == "nuscenes_tracking"
    summary = {name.lower(): value for name, value in official["summary"].items()}
    assert summary == pytest.approx(expected["overall"], abs=1e-8)
    for cls, row in official["classes"].items():
        ours = {name.lower(): value for name, value in row.items()} | {"gt": row["labels"] or None}
        theirs = {name: by_class[cls] for name, by_class in expected["label_metrics"].items()}
        assert {name: ours[name] for name in theirs} == pytest.approx(theirs, abs=1e-8)


def test_a_tracking_submission_has_seven_classes_and_no_detection_metrics_unless_asked(shared):
    files = shared / "nuscenes_mini", shared / "nuscenes_tracking/results_tracking.json"
    evaluation = evaluate(*files)
    assert evaluation["boxes"].official is None
    assert list(evaluation["boxes"].classes.index) == list(evaluation["tracks"].classes.index) == list(TRACKED_CLASSES)
    assert "NDS" in evaluate(*files, protocol="nuscenes")["boxes"].official.summary


def test_a_tracker_beside_a_detector_is_scored_under_the_same_rules(shared):
    folder = shared / "nuscenes_mini"
    study = load(folder, shared / "nuscenes_tracking/results_tracking.json", folder / "results_lidar.json")
    tracker, detector = study.runs.values()
    assert tracker.tasks["boxes"].classes == detector.tasks["boxes"].classes
    assert [run.official("boxes").is_benchmarks for run in (tracker, detector)] == [False, True]


def test_the_protocol_is_refused_for_predictions_without_tracks():
    labels = table([(0, "car", "a", 10)])
    with pytest.raises(InputError, match="scores tracks, and no run has any"):
        load(labels, labels.drop(columns="track").assign(score=1), protocol="nuscenes_tracking")


def test_a_submission_to_both_benchmarks_gets_both(edited, expected):
    evaluation = edited(lambda box: box.update(detection_name="car", detection_score=0.5, attribute_name=""))
    assert evaluation["tracks"].official.summary["AMOTA"] == pytest.approx(expected["overall"]["amota"], abs=1e-9)
    predicted = evaluation["boxes"].official.classes["predictions"]
    assert predicted["car"] == predicted.sum() > 0


def test_a_perfect_tracker_scores_one(shared, tmp_path):
    task = load(shared / "nuscenes_mini", shared / "nuscenes_tracking/results_tracking.json").run().tasks["boxes"]
    labels = task.labels[task.benchmark_roles.labels.counts]
    results = {token: [] for token in task.frames.ids}
    for row, frame in enumerate(labels.frame):
        box = {"translation": labels.center[row].tolist(), "size": [1, 1, 1], "rotation": [1, 0, 0, 0]}
        track = {"tracking_id": labels.extra["track"][row], "tracking_name": labels.classes[labels.cls[row]]}
        results[task.frames.ids[frame]].append(box | track | {"tracking_score": 1.0})
    (tmp_path / "results.json").write_text(json.dumps({"results": results}))
    tracks = evaluate(shared / "nuscenes_mini", tmp_path / "results.json")["tracks"]
    assert (tracks.summary["MOTA"], tracks.official.summary["AMOTA"], tracks.official.summary["IDS"]) == (1, 1, 0)


def table(rows, **columns):
    given = pd.DataFrame(rows, columns=["frame", "class", "track", "x"])
    return given.assign(y=0.0, length=4.0, width=2.0, yaw=0.0, **columns)


def official(labels, predictions, **options):
    return evaluate(table(labels), table(predictions, score=0.5), protocol="nuscenes_tracking", **options)[
        "tracks"
    ].official


def test_a_gap_is_filled_with_more_weight_on_the_farther_box():
    labels = [(frame, "car", "a", x) for frame, x in enumerate([0, 6, 3, 9])]
    summary = official(labels, [(0, "car", 1, 0), (3, "car", 1, 9)]).summary
    assert (summary["TP"], summary["MOTP"]) == (4, pytest.approx(0))


def test_a_switch_is_no_true_positive_and_a_late_start_is_timed():
    labels = [(frame, "car", "a", 10) for frame in range(10)]
    predictions = [(frame, "car", frame // 6, 10.5) for frame in range(2, 10)]
    summary = official(labels, predictions).summary
    wanted = {"TP": 7, "IDS": 1, "FN": 2, "MOTA": 0.7, "recall": 0.8, "TID": 1, "LGD": 1, "MT": 1, "AMOTA": 27 / 40}
    assert {name: summary[name] for name in wanted} == pytest.approx(wanted)
    assert official(labels, predictions, subset=Subset(frames=range(2, 6))).summary["AMOTA"] == 1


def test_a_class_that_is_never_found_gets_the_worst_values():
    classes = official([(0, "bus", "a", 10), (1, "bus", "a", 10)], [(0, "car", 1, 10)]).classes
    assert classes.loc["bus", ["AMOTA", "AMOTP", "FAF", "TID", "FN", "ML"]].tolist() == [0, 2, 500, 20, 2, 1]
    assert np.isnan([classes.loc["bus", "FP"], classes.loc["car", "AMOTA"]]).all()


def test_many_tracks_in_one_frame_are_compared_only_with_their_neighbours():
    boxes = table([(0, "car", number, 30.0 * number) for number in range(20_000)])
    summary = evaluate(boxes, boxes.assign(score=0.5))["tracks"].summary
    assert (summary["MOTA"], summary["detection_rate"]) == (1, 1)

import json

import pytest
from scenes import car, counts, labelled, predicted, scored

from bevlens.demo_data import SETS
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.evaluation import evaluate
from bevlens.metrics.study import load


def following(ids, **changes):
    """A car with this id in each frame; None leaves a frame out."""
    return [car(frame=frame, track=name, **changes) for frame, name in enumerate(ids) if name is not None]


def agree(ours, expected):
    names = ours.keys() & expected.keys()
    assert names >= {"HOTA", "DetA", "AssA", "LocA", "MOTA", "MOTP", "IDSW", "IDF1", "Frag", "MT", "PT", "ML"}
    assert {name: ours[name] for name in names} == pytest.approx({name: expected[name] for name in names}, abs=1e-6)


def test_tud_campus_equals_trackeval_and_motmetrics(shared):
    folder = shared / "mot_tud_campus"
    expected, study = json.loads((folder / "expected.json").read_text())["tracker"], load(folder, folder)
    part = evaluate(study, iou=0.7)["tracks"]
    agree(part.official.summary, {k: v for group in expected["trackeval"].values() for k, v in group.items()})
    strict = expected["motmetrics_iou_0.7"]
    assert [part.summary[name] for name in ("MOTA", "IDF1", "IDSW", "fp", "fn")] == pytest.approx(
        [strict[name] for name in ("mota", "idf1", "num_switches", "num_false_positives", "num_misses")], abs=1e-6
    )
    assert 1 - part.summary["MOTP"] == pytest.approx(strict["motp"], abs=1e-6)


def test_kitti_tracking_equals_trackeval(shared):
    folder = shared / "kitti_tracking"
    expected = json.loads((folder / "expected.json").read_text())["kitti_2d"]
    run = load(folder / "label_02", folder / "tracker" / "data").run()
    for sequence, figures in expected.items():
        agree(run.official("tracks", Subset(scenes=() if sequence == "COMBINED" else (sequence,))).summary, figures)
    result = run.tasks["tracks"].score()
    assert result.headline_of(result.scene_counts().sum(axis=0)) == pytest.approx(expected["COMBINED"]["HOTA"])


def test_kitti_tracking_without_a_protocol_equals_trackeval_on_footprints(shared):
    folder = shared / "kitti_tracking"
    expected = json.loads((folder / "expected.json").read_text())["bev_iou_plain"]["COMBINED"]
    part = evaluate(folder / "label_02", folder / "tracker" / "data", protocol="none")["tracks"]
    agree(part.classes.loc["Car"].to_dict(), expected)


def test_one_switch_worked_by_hand():
    part = scored(following("aaaa"), following("xxyy"))["tracks"]
    figures = {name: part.summary[name] for name in ("MOTA", "IDF1", "HOTA", "IDSW", "Frag")}
    assert figures == pytest.approx({"MOTA": 0.75, "IDF1": 0.5, "HOTA": 0.5**0.5, "IDSW": 1, "Frag": 0})
    switch = {"frame": 2, "label": 2, "track": "a", "old": "x", "new": "y", "class": "car", "x": 10, "y": 0}
    assert part.result.switches.drop(columns="prediction").to_dict("records") == [switch]


def test_the_last_partner_is_kept_over_a_closer_newcomer():
    part = scored(following("aa"), following("xx", x=11) + following([None, "y"]))["tracks"]
    assert (*counts(part), part.summary["IDSW"]) == (2, 1, 0, 0)


def test_a_frame_without_predictions_keeps_the_memory_but_one_with_others_does_not():
    predictions = following(["x", None, "x"], x=11) + following([None, None, "y"])
    assert scored(following("aaa"), predictions)["tracks"].summary["IDSW"] == 0
    assert scored(following("aaa"), [*predictions, car(frame=1, track="z", x=50)])["tracks"].summary["IDSW"] == 1


def test_frames_that_only_the_predictions_have_keep_their_place_in_time():
    predictions = following(["x", "x", "x"], x=11) + following([None, None, "y"])
    assert scored(following(["a", None, "a", "a"]), predictions + following([None] * 3 + ["y"]))[
        "tracks"
    ].result.switches["new"].tolist() == ["y"]


def test_a_range_limit_keeps_each_box_with_its_own_id_and_score():
    def boxes(ids, scores=(1, 1, 1)):
        places = zip((80, 10, 20), ids, scores, strict=True)
        return [car(frame=frame, x=x, track=name, score=score) for x, name, score in places for frame in (0, 1)]

    predictions = boxes((7, 8, 9), (0.9, 0.2, 0.8))
    predictions[-1]["track"] = 5
    part = scored(boxes((7, 8, 9)), predictions, subset=Subset(range_m=(0, 50)), score=0.5)["tracks"]
    assert counts(part) == (2, 0, 2)
    assert part.result.switches[["track", "old", "new", "x"]].to_numpy().tolist() == [["9", "9", "5", 20]]


def test_ids_start_afresh_in_each_scene_and_class():
    labels = following("a", scene="one") + following("a", scene="two") + following("a", scene="two", cls="bus", x=30)
    predictions = (
        following("x", scene="one") + following("y", scene="two") + following("y", scene="two", cls="bus", x=30)
    )
    summary = scored(labels, predictions)["tracks"].summary
    assert (summary["IDSW"], summary["IDF1"], summary["MT"]) == (0, 1, 3)


def test_a_distance_threshold_matches_tracks_by_their_centres():
    assert counts(scored(following("a"), following("x", y=3), distance=3)["tracks"]) == (1, 0, 0)
    assert counts(scored(following("a"), following("x", y=3), distance=2.9)["tracks"]) == (0, 1, 1)


@pytest.mark.parametrize(("ids", "why"), [((1, 1), "twice"), ((1, None), "no track id"), ((-1, 2), "no track id")])
def test_unusable_ids_leave_tracks_out_and_boxes_in(ids, why):
    evaluation = scored([car(track=1)], [car(track=ids[0]), car(track=ids[1], x=30)])
    assert list(evaluation.tasks) == ["boxes"]
    assert [text for text in evaluation.warnings if why in text and text.startswith("Tracks are not scored")]


def test_tracks_with_nothing_to_count_are_undefined():
    document = scored(following("a"), following("x"), subset=Subset(range_m=(90, 99))).to_dict()["tracks"]
    assert [document["summary"][name] for name in ("tp", "MOTA", "HOTA", "detection_rate")] == [0, None, None, None]


def test_boxes_measure_no_tracks_until_they_are_scored():
    task = load(labelled(*following("aa")), predicted(*following("xx"))).run().tasks["tracks"]
    assert "sides" not in vars(task)


def test_switches_of_the_driving_demo_point_at_rows_of_the_boxes_task():
    folder = SETS / "driving"
    tasks = load(folder / "labels" / "boxes.parquet", folder / "baseline" / "boxes.parquet").run().tasks
    switches, boxes = tasks["tracks"].score().switches, tasks["boxes"]
    assert len(switches) > 0
    assert list(map(str, boxes.labels.extra["track"][switches["label"]])) == switches["track"].tolist()
    assert list(map(str, boxes.predictions.extra["track"][switches["prediction"]])) == switches["new"].tolist()

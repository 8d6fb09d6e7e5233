import numpy as np
import pytest

from bevlens.metrics import InputError, Subset, evaluate
from bevlens.metrics.scoring.roles import Outcome
from tests.projects import declared, warns
from tests.scenes import car, counts, labelled, predicted, scored

POSED = {
    "frames": [{"frame": "f1", "ego_x": 600, "ego_y": 1600, "ego_yaw": np.pi / 2}],
    "label_lines": ['conventions.boxes.frame = "world"'],
    "protocol": "nuscenes",
}
IN_WORLD = car(x=600, y=1610, yaw=np.pi / 2, vx=0, vy=5)
IN_EGO = car(vx=5, vy=0)


def test_ego_predictions_taken_for_world_are_explained(tmp_path):
    evaluation = declared(tmp_path, [IN_WORLD], [IN_EGO], 'conventions.boxes.frame = "world"', **POSED)
    assert counts(evaluation["boxes"]) == (0, 0, 1)
    assert warns(evaluation, "ego frame", "every prediction", "range")
    assert evaluation.run.findings[0].conventions == {"frame": "ego"}


def test_frames_that_differ_are_named_even_without_poses():
    assert warns(scored([IN_WORLD], [IN_EGO]), "world and ego", "probably differ")


def test_range_and_velocity_are_taken_from_the_ego_vehicle(tmp_path):
    evaluation = declared(tmp_path, [IN_WORLD], [IN_EGO], **POSED)
    summary = evaluation["boxes"].summary
    assert counts(evaluation["boxes"]) == (1, 0, 0)
    assert [summary["position_error_m"], summary["velocity_error_mps"]] == pytest.approx([0, 0], abs=1e-9)
    assert evaluation.run.tasks["boxes"].labels.range_m == pytest.approx([10])
    assert not evaluation.run.findings


def test_an_absent_frame_is_missed_unless_a_subset_leaves_it_out():
    scene = [car(), car(frame="f2")], [car()]
    whole, part = scored(*scene), scored(*scene, subset=Subset(frames=("f1",)))
    assert whole["boxes"].summary["recall"] == 0.5
    assert warns(whole, "1 of 2 frames")
    assert part["boxes"].summary["recall"] == 1
    assert warns(part, "subset")
    assert part.to_dict()["subset"] == {"frames": ["f1"]}


def test_frames_pair_by_id_and_an_unknown_one_is_named():
    labels = [car(), car(frame="f2", x=30)]
    assert counts(scored(labels, labels[::-1])["boxes"]) == (2, 0, 0)
    assert warns(scored(labels, [*labels, car(frame="f3")]), "f3")


def test_a_timestamp_pairs_as_a_float_and_is_refused_once_a_spreadsheet_has_rounded_it():
    assert counts(scored([car(frame=1533151603547590)], [car(frame=1533151603547590.0)])["boxes"]) == (1, 0, 0)
    with pytest.raises(InputError, match=r"row 2, field frame: found 1\.53315E\+15"):
        scored([car(), car(frame="1.53315E+15")], [])


def test_the_same_time_in_two_logs_is_two_frames():
    evaluation = scored([car(frame=100, log="a")], [car(frame=100, log="b")])
    assert counts(evaluation["boxes"]) == (0, 1, 1)
    assert warns(evaluation, "b in the predictions, and a in the labels")
    with pytest.raises(InputError, match="predictions, field scene"):
        scored([car(frame=100, log="a"), car(frame=100, log="b")], [car(frame=100)])


def test_class_numbers_from_different_lists(tmp_path):
    labels, predictions = [car(cls=0), car(cls=1, x=30)], [car(cls=1), car(cls=0, x=30)]
    unnamed = scored(labels, predictions)
    assert unnamed["boxes"].summary["mAP"] == 0
    assert warns(unnamed, "classes", "exchanged")
    lists = [f"conventions.boxes.classes = {names}" for names in (["car", "truck"], ["truck", "car"])]
    named = declared(tmp_path, labels, predictions, lists[1], label_lines=lists[:1])
    assert named["boxes"].classes["AP"].to_dict() == {"car": 1, "truck": 1}
    assert not named.warnings


def test_a_changed_file_is_read_afresh(tmp_path):
    path = tmp_path / "labels.csv"
    labelled(car()).to_csv(path)
    assert counts(evaluate(path, predicted(car()))["boxes"]) == (1, 0, 0)
    labelled(car(), car(cls="bus", x=30)).to_csv(path)
    assert evaluate(path, predicted(car()))["boxes"].classes.loc["bus", "fn"] == 1


def test_a_sector_applies_to_both_sides():
    labels, ahead = [car(), car(x=-10)], Subset(sector_deg=(-35, 35))
    assert scored(labels, [car()])["boxes"].summary["recall"] == 0.5
    assert counts(scored(labels, [car(), car(x=-30)], subset=ahead)["boxes"]) == (1, 0, 0)


def test_boxes_within_range_keep_their_own_ids_and_scores():
    boxes = [car(x=80, track=7, score=0.3), car(x=10, track=8, score=0.5), car(x=20, track=9, score=0.7)]
    result = scored(boxes, boxes, subset=Subset(range_m=(0, 50)))["boxes"].result
    kept = result.task.predictions[result.of_predictions() == Outcome.TP]
    assert sorted(zip(kept.extra["track"], kept.score, kept.center[:, 0], strict=True)) == [(8, 0.5, 10), (9, 0.7, 20)]


def test_no_predictions_need_no_scene_column():
    assert counts(scored([car(scene="a"), car(scene="b")], [])["boxes"]) == (0, 0, 2)

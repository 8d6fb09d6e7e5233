import numpy as np
import pytest

from bevlens.metrics import InputError
from bevlens.metrics.scoring.curves import envelope_at
from bevlens.metrics.scoring.roles import Outcome
from tests.projects import warns
from tests.scenes import car, counts, scored


def nuscenes(labels, predictions):
    evaluation = scored(labels, predictions, protocol="nuscenes")
    return evaluation, evaluation["boxes"].official.classes.loc["car"]


def test_a_frame_without_labels_still_counts_its_predictions():
    part = scored([car()], [car(score=0.8), car(frame="f2", score=0.9)])["boxes"]
    assert (counts(part), part.summary["mAP"]) == ((1, 1, 0), 0.5)


def test_no_predictions_at_all():
    summary = scored([car()], []).to_dict()["boxes"]["summary"]
    assert [summary[name] for name in ("fn", "recall", "mAP", "precision")] == [1, 0, 0, None]


def test_an_absent_class_is_not_a_missed_one():
    scene = [car(), car(cls="bus", x=30)], [car(), car(cls="truck", y=20)]
    part = scored(*scene)["boxes"]
    assert part.classes["AP"].to_dict() == pytest.approx({"car": 1, "bus": 0, "truck": np.nan}, nan_ok=True)
    assert (part.summary["mAP"], part.summary["classes_in_mAP"]) == (0.5, 2)
    official = scored(*scene, protocol="nuscenes")["boxes"].official
    assert official.classes.loc[["car", "bus", "truck"], "AP"].mean() == pytest.approx(1 / 3)
    assert any("without labels" in note for note in official.notes)


@pytest.mark.parametrize(("iou", "winner_x", "ap"), [(0.5, 11, 1), (0.7, 10.2, 0.5)])
def test_another_threshold_matches_afresh(iou, winner_x, ap):
    result = scored([car()], [car(x=10.2, score=0.8), car(x=11, score=0.9)], iou=iou)["boxes"].result
    assert list(result.task.predictions.center[result.of_predictions() == Outcome.TP, 0]) == [winner_x]
    assert result.summary()["mAP"] == ap


def test_nuscenes_moves_on_to_a_free_label():
    evaluation, _ = nuscenes([car(), car(x=11.5)], [car(x=10.1), car(x=10.5, score=0.8)])
    assert counts(evaluation["boxes"]) == (2, 0, 0)


@pytest.mark.parametrize(("order", "official_ap"), [(1, 0.2), (-1, 0.9938)])
def test_equal_scores_are_one_step_except_for_nuscenes(order, official_ap):
    predictions = [car(score=0.5), car(x=30, score=0.5)][::order]
    assert scored([car()], predictions)["boxes"].summary["mAP"] == 0.5
    evaluation, cars = nuscenes([car()], predictions)
    assert cars["AP@2"] == pytest.approx(official_ap, abs=1e-4)
    assert warns(evaluation, "equal scores")


def test_each_formula_for_ap():
    scene = [car(), car(x=20), car(x=30)], [car(), car(y=20, score=0.8), car(x=20, score=0.7)]
    part = scored(*scene)["boxes"]
    levels = np.linspace(0, 1, 11), np.linspace(0, 1, 41)[1:], np.linspace(0, 1, 101)
    sampled = [envelope_at(part.result.matches.curves[0], each).mean() for each in levels]
    found = [part.summary["mAP"], *sampled, nuscenes(*scene)[1]["AP@2"]]
    assert found == pytest.approx([0.5556, 0.5455, 0.5417, 0.5545, 0.4525], abs=1e-4)


def test_exactly_on_the_threshold():
    assert counts(nuscenes([car()], [car(x=12)])[0]["boxes"]) == (0, 1, 1)
    assert counts(scored([car(length=3)], [car(length=3, x=11)])["boxes"]) == (1, 0, 0)


def test_the_score_threshold_does_not_cut_the_curve():
    summary = scored([car(), car(x=30)], [car(), car(x=30, score=0.2)], score=0.5)["boxes"].summary
    assert [summary[name] for name in ("precision", "recall", "mAP")] == [1, 0.5, 1]


def test_labels_fed_back_are_perfect():
    labels = [car(yaw=0.4), car(cls="bus", x=30, yaw=-2)]
    evaluation = scored(labels, [box | {"score": 1} for box in labels])
    summary = evaluation["boxes"].summary
    assert [summary[name] for name in ("mAP", "heading_error_deg", "position_error_m", "size_error")] == [1, 0, 0, 0]
    assert not evaluation.warnings


def test_nuscenes_drops_a_label_without_returns_and_says_why():
    part = nuscenes([car(num_lidar_pts=0), car(x=20, num_lidar_pts=5)], [car(), car(x=20)])[0]["boxes"]
    assert counts(part) == (1, 1, 0)
    assert part.result.matches.label_roles.why(0) == "no lidar or radar points"


def test_an_unknown_velocity_is_left_out():
    labels = [car(vx=np.nan, vy=np.nan), car(x=20, vx=5, vy=0)]
    evaluation, cars = nuscenes(labels, [car(vx=3, vy=0, score=0.8), car(x=20, vx=4.5, vy=0)])
    assert counts(evaluation["boxes"]) == (2, 0, 0)
    assert [evaluation["boxes"].summary["velocity_error_mps"], cars["AVE"]] == pytest.approx([0.5, 0.5])
    assert np.isnan(scored(labels, [car()])["boxes"].summary["velocity_error_mps"])


def test_a_score_of_zero_is_a_score():
    part = scored([car()], [car(score=0)])["boxes"]
    assert (counts(part), part.summary["position_error_m"]) == ((1, 0, 0), 0)
    evaluation, cars = nuscenes([car()], [car(score=0)])
    assert cars["ATE"] == 1
    assert warns(evaluation, "score of exactly 0")


@pytest.mark.parametrize(("field", "value"), [("x", np.nan), ("length", 0), ("width", -4), ("score", None)])
def test_a_corrupt_box_is_named(field, value):
    with pytest.raises(InputError, match=f"predictions, frame f2, row 2, field {field}"):
        scored([car()], [car(), car(frame="f2", **{field: value})])


def test_an_all_zero_quaternion_is_named():
    box = {name: value for name, value in car(qw=0, qx=0, qy=0, qz=0).items() if name != "yaw"}
    with pytest.raises(InputError, match="predictions, frame f1, row 1, field qw, qx, qy, qz"):
        scored([car()], [box])


def test_no_hidden_cap_on_predictions():
    summary = scored([car()], [*(car(y=20 + 5 * n) for n in range(100)), car(score=0.1)])["boxes"].summary
    assert [summary["recall"], summary["mAP"]] == pytest.approx([1, 1 / 101])


def test_nuscenes_metrics_are_unofficial_if_the_labels_lack_what_the_benchmark_has():
    moving = {"vx": 0.0, "vy": 0.0}
    caveats = [
        nuscenes([car(**columns)], [car()])[0]["boxes"].official.caveat
        for columns in ({}, moving, moving | {"attribute": "vehicle.parked"})
    ]
    assert caveats == ["without the labels' velocities and attributes", "without the labels' attributes", ""]

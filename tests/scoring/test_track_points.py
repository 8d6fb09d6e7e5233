import numpy as np
import pandas as pd
import pytest
from scenes import car, scored

from bevlens.dashboard.charts.tracks import time_distance
from bevlens.metrics.evaluation import evaluate
from bevlens.metrics.scoring.roles import Outcome
from bevlens.metrics.scoring.task import SIDES, Sides
from bevlens.metrics.scoring.tracks.points import TrackPoints


def vehicle(name, feet):
    return pd.DataFrame({"Vehicle_ID": name, "Frame_ID": np.arange(len(feet)) + 1, "Local_Y": feet})


def test_a_jump_shows_as_error_speed_and_impossible_acceleration():
    points = TrackPoints(evaluate(vehicle(1, [0, 4, 8, 12, 16]), vehicle(9, [0, 4, 9, 13]))["tracks"].result)
    predicted, labelled = points.of_track("prediction", 0), points.of_track("label", 0)
    assert (predicted["speed"] / 0.3048).tolist() == pytest.approx([np.nan, 40, 50, 40], nan_ok=True)
    assert predicted["impossible"].tolist() == [False, True, True, False]
    assert (labelled["error"] / 0.3048).tolist() == pytest.approx([0, 0, 1, 1, np.nan], nan_ok=True)
    assert not labelled["impossible"].any()


def test_a_missed_vehicle_is_compared_with_the_closest_prediction():
    predictions = pd.concat([vehicle(8, [30, 34]), vehicle(9, [20, 24])])
    history = TrackPoints(evaluate(vehicle(1, [0, 4]), predictions)["tracks"].result).of_track("label", 0)
    assert history[["outcome", "partner", "error"]].to_numpy() == pytest.approx(np.array([[Outcome.FN, 1, 6.096]] * 2))


def test_a_trail_leads_back_from_each_track_in_the_frame():
    boxes = [car(frame=frame, track="a", x=10 + frame) for frame in range(5)] + [car(frame=2, track="b", x=50)]
    (trail,) = TrackPoints(scored(boxes, boxes)["tracks"].result).trails(3, length=2)
    assert trail.tolist() == [[13, 0], [12, 0], [11, 0]]


def test_boxes_have_an_outcome_and_a_partner_in_each_frame():
    labels = [car(frame=frame, track="a") for frame in range(3)]
    points = TrackPoints(scored(labels, [car(frame=0, track="x", x=11), car(frame=2, track="y")])["tracks"].result)
    history = points.of_track("label", 0)
    assert history["outcome"].tolist() == [Outcome.TP, Outcome.FN, Outcome.TP]
    assert history["partner"].tolist() == [0, -1, 1]
    assert history["error"].tolist() == pytest.approx([1, np.nan, 0], nan_ok=True)


def test_the_diagram_names_each_line_and_its_outcome():
    labels = pd.concat([vehicle(1, [0, 4]), vehicle(2, [100, 104])])
    points = TrackPoints(evaluate(labels, pd.concat([vehicle(7, [1, 5]), vehicle(8, [50, 54])]))["tracks"].result)
    shown = Sides(*(points.of_frames(side, np.ones(2, bool)) for side in SIDES))
    assert [target["text"] for target in time_distance(points, shown, (0, 1), None)["layout"]["meta"]["targets"]] == [
        "Labelled vehicle 1 · TP",
        "Labelled vehicle 2 · FN",
        "Predicted vehicle 7 · TP",
        "Predicted vehicle 8 · FP",
    ]

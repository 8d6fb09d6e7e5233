"""Scenes of a few lines, small enough to work out on paper."""

import numpy as np
import pandas as pd
import pytest
from scenes import counts

from bevlens.metrics import InputError, Subset, evaluate

LINE = [(0, 0), (10, 0)]
SQUARE = [(0, 0), (4, 0), (4, 4), (0, 4), (0, 0)]


def moved(line, x=0.0, y=0.0):
    return np.add(line, (x, y)).tolist()


def scored(labels, predictions, cls="divider", **options):
    """Predictions are scored in falling order."""
    labelled, predicted = (
        pd.DataFrame({"frame": "f1", "class": cls, "points": [np.array(line, float).tolist() for line in lines]})
        for lines in (labels, predictions)
    )
    predicted["score"] = 0.9 - 0.01 * np.arange(len(predicted))
    return evaluate(labelled, predicted, **options)["polylines"]


def test_four_lanes_with_an_exact_a_near_and_a_far_prediction():
    lanes = [moved(LINE, y=3.5 * lane) for lane in range(4)]
    result = scored(lanes, [lanes[0], moved(lanes[1], y=0.3), moved(lanes[3], y=6)])
    assert counts(result) == (2, 1, 2)
    assert result.summary["mAP"] == result.summary["mAP_05_10_15"] == 0.5
    assert result.summary["chamfer_error_m"] == pytest.approx(0.15)


def test_curves_are_compared_not_vertices():
    assert scored([LINE], [[(0, 0), (1, 0), (2, 0), (10, 0)]]).summary["chamfer_error_m"] == 0


@pytest.mark.parametrize("measure", ["chamfer", "l1", "frechet"])
def test_drawing_direction_does_not_matter_to_an_undirected_class(measure):
    result = scored([LINE], [LINE[::-1]], measure=measure, chamfer=0.0, angle=0)
    assert counts(result) == (1, 0, 0)
    assert result.summary["angle_error_deg"] == 0


@pytest.mark.parametrize("cls", ["arrow", "Centerline", "CENTRELINE"])
def test_a_reversed_directed_line_matches_by_chamfer_and_shows_in_the_angle(cls):
    result = scored([LINE], [LINE[::-1]], cls)
    assert (counts(result), result.summary["angle_error_deg"]) == ((1, 0, 0), 180)
    for options in ({"angle": 90}, {"measure": "l1"}, {"measure": "frechet"}):
        assert counts(scored([LINE], [LINE[::-1]], cls, **options)) == (0, 1, 1)


@pytest.mark.parametrize("threshold", [0.5, 0.4])
def test_chamfer_is_a_mean_in_metres(threshold):
    result = scored([LINE], [moved(LINE, y=0.4)], chamfer=threshold)
    assert (counts(result), result.summary["chamfer_error_m"]) == ((1, 0, 0), 0.4)


def test_chamfer_measures_both_ways():
    assert counts(scored([LINE], [[(0, 0), (2, 0)]], chamfer=1.5)) == (0, 1, 1)
    summary = scored([LINE], [[(0, 0), (2, 0)]], chamfer=2).summary
    assert (summary["chamfer_error_m"], summary["length_error_m"]) == pytest.approx((1.6162, 8), abs=1e-4)


def test_a_ring_may_start_anywhere():
    result = scored([SQUARE], [[(4, 4), (4, 0), (0, 0), (0, 4), (4, 4)]])
    assert counts(result) == (1, 0, 0)
    assert (result.summary["chamfer_error_m"], result.summary["angle_error_deg"]) == pytest.approx(
        (0.0803, 0), abs=1e-4
    )


def test_maptr_gives_no_second_choice():
    scene = [LINE, moved(LINE, y=1)], [moved(LINE, y=0.1), moved(LINE, y=0.4)]
    assert counts(scored(*scene, protocol="maptr")) == (1, 1, 1)
    assert counts(scored(*scene)) == (2, 0, 0)


@pytest.mark.parametrize(
    ("method", "degrees"),
    [("ends", np.degrees(np.arctan(0.1))), ("segments", 22.5), ("weighted", 45 / (1 + 9 / 2**0.5))],
)
def test_the_three_angle_methods(method, degrees):
    bent = [(0, 0), (9, 0), (9, 0), (10, 1)]
    assert scored([LINE], [bent], angle_method=method).summary["angle_error_deg"] == pytest.approx(degrees)
    assert counts(scored([LINE], [bent], angle_method=method, angle=degrees - 0.1)) == (0, 1, 1)


def test_a_ring_has_no_ends_and_takes_the_weighted_angle():
    leaning = [(0, 0), (4, 0), (4.5, 4), (0.5, 4), (0, 0)]
    ends, weighted = (scored([SQUARE], [leaning], angle_method=name).summary for name in ("ends", "weighted"))
    assert ends["angle_error_deg"] == weighted["angle_error_deg"] > 3


def test_the_length_gate_sends_a_prediction_to_the_next_label():
    result = scored([LINE, [(0, 0.7), (8, 0.7)]], [[(0, 0), (8, 0)]], length=1.0)
    assert (counts(result), result.summary["length_error_m"]) == ((1, 0, 1), 0)


def test_l1_adds_the_axes_and_frechet_takes_the_worst_place():
    for measure, shape, distance in (("l1", moved(LINE, 0.3, 0.4), 0.7), ("frechet", [(0, 0), (10, 0.9)], 0.9)):
        assert counts(scored([LINE], [shape], measure=measure, chamfer=distance)) == (1, 0, 0)
        assert counts(scored([LINE], [shape], measure=measure, chamfer=distance - 0.01)) == (0, 1, 1)


@pytest.mark.parametrize("gap", [5.0, 40.0])
def test_pairs_are_found_as_far_as_the_threshold_goes(gap):
    assert counts(scored([LINE], [moved(LINE, y=gap)], chamfer=gap)) == (1, 0, 0)


@pytest.mark.parametrize("measure", ["chamfer", "l1", "frechet"])
@pytest.mark.parametrize("method", ["ends", "segments"])
def test_lines_of_no_length_are_points_without_an_angle(measure, method):
    points = [[(0, 0)], [(0, 9)] * 2, [(0, 18)] * 3]
    result = scored(
        points,
        [moved(line, y=0.5) for line in (points[0] * 3, points[1][:1], points[2])],
        measure=measure,
        angle_method=method,
    )
    assert (counts(result), result.summary["chamfer_error_m"]) == ((3, 0, 0), 0.5)
    assert np.isnan(result.summary["angle_error_deg"])


def test_a_line_is_as_far_away_as_its_nearest_point():
    lines = [[(-30, 3), (30, 3)], [(-30, 12), (30, 12)]]
    assert counts(scored(lines, lines, subset=Subset(range_m=(0, 10)))) == (1, 0, 0)


def test_streammapnet_widens_its_thresholds_with_the_window():
    far = [(35, 0), (50, 0)]
    official = scored([far], [moved(far, y=1.8)], protocol="streammapnet").official
    assert official.classes.loc["divider", ["AP@1.0", "AP@1.5", "AP@2.0"]].tolist() == [0, 0, 1]
    assert "100 × 50" in official.notes[-1]


def test_maptr_averages_over_centrelines_only_where_they_are_labelled():
    assert scored([LINE], [LINE], "centerline", protocol="maptr").official.summary["mAP"] == 1 / 4
    assert scored([LINE], [LINE], "boundary", protocol="maptr").official.summary["mAP"] == 1 / 3
    assert "stop_line" in scored([LINE], [LINE], "stop_line", protocol="maptr").official.warnings[0]


def test_the_challenge_refuses_a_line_too_long_to_step_along():
    with pytest.raises(InputError, match="6,000 m at most"):
        scored([LINE], [[(0, 0), (1e8, 0)]], protocol="hdmap")


def test_openlane_is_strict_and_relaxes_far_lanes():
    near = scored([LINE], [moved(LINE, y=2)], "centerline", protocol="openlane").official
    far = scored([moved(LINE, 120)], [moved(LINE, 120, 5.8)], "centerline", protocol="openlane").official
    assert near.summary == far.summary == {"DET_l": 1 / 3, "AP@1.0": 0, "AP@2.0": 0, "AP@3.0": 1}


def test_openlane_reaches_a_recall_of_exactly_seven_tenths():
    lanes = [moved(LINE, y=10 * lane) for lane in range(10)]
    official = scored(lanes, lanes[:7], "centerline", protocol="openlane").official
    assert official.summary["DET_l"] == pytest.approx(8 / 11)

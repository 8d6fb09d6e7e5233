import json

import numpy as np
import pandas as pd
import pytest
from scenes import counts

from bevlens.demo_data import SETS
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.evaluation import evaluate
from bevlens.metrics.scoring.tracks.motion import is_impossible, motion
from bevlens.metrics.study import load

FOOT = 0.3048


def road(*tracks):
    return pd.concat(tracks, ignore_index=True)


def vehicle(name, ahead_ft=0.0, frames=range(1, 11), lane=1):
    frames = np.array(frames)
    return pd.DataFrame({"Vehicle_ID": name, "Frame_ID": frames, "Local_Y": 4.0 * frames + ahead_ft, "Lane_ID": lane})


def tracks(labels, predictions, **options):
    return evaluate(labels, predictions, **options)["tracks"]


@pytest.fixture(scope="module")
def i80(shared):
    folder = shared / "ngsim_i80_lane1"
    return load(folder, folder), json.loads((folder / "expected.json").read_text())


def test_counts_on_i80_at_each_threshold(i80):
    study, expected = i80
    for feet, figures in expected["by_mae_threshold_ft"].items():
        part = evaluate(study, mae=int(feet) * FOOT)["tracks"]
        assert counts(part) == (figures["tp"], figures["fp"], figures["fn"])
        assert part.summary["detection_rate"] == pytest.approx(figures["tp_rate"], abs=1e-9)
        assert part.classes.loc["lane 1", "false_rate"] == pytest.approx(figures["false_rate"], abs=1e-9)


def test_errors_on_i80(i80):
    study, expected = i80
    summary = evaluate(study, mae=50)["tracks"].summary
    names = {
        "mae_m": "mean_of_track_mae",
        "pooled_mae_m": "pooled_mae",
        "rmse_m": "pooled_rmse",
        "bias_m": "pooled_bias",
    }
    for ours, theirs in names.items():
        assert summary[ours] / FOOT == pytest.approx(expected[theirs], abs=1e-6)


def test_impossible_accelerations_on_i80(i80):
    study, expected = i80
    for side, name in zip(study.run().tasks["tracks"].identities, ("reconstructed", "raw"), strict=True):
        points = side.objects[side.in_order]
        seconds = points.frames.ids.astype(float)[points.frame] / 10
        _, acceleration = motion(side.track[side.in_order], seconds, points.along_m[:, None])
        share = is_impossible(acceleration[~np.isnan(acceleration)]).mean()
        assert share == pytest.approx(expected["share_abs_second_difference_over_10_ft_s2"][name], abs=1e-6)


@pytest.mark.parametrize(("ahead_ft", "found"), [(14.99, 1), (15, 0), (-15, 0)])
def test_an_error_must_be_under_the_threshold(ahead_ft, found):
    assert tracks(vehicle(1), vehicle(7, ahead_ft)).summary["tp"] == found


def test_pairing_finds_the_most_vehicles_before_the_least_error():
    part = tracks(road(vehicle(1), vehicle(2, 14)), road(vehicle(1, 1), vehicle(2, -13)))
    assert counts(part) == (2, 0, 0)
    assert part.summary["mae_m"] == pytest.approx(13 * FOOT)


def test_the_error_covers_common_frames_and_overlap_rejects_fragments():
    fragment = vehicle(1, 2, frames=[9, 10, 11, 12])
    assert tracks(vehicle(1), fragment, overlap=0.2).summary["mae_m"] == pytest.approx(2 * FOOT)
    assert counts(tracks(vehicle(1), fragment, overlap=0.21)) == (0, 1, 1)
    assert counts(tracks(vehicle(1, frames=[1, 3]), vehicle(1, frames=[2, 4]))) == (0, 1, 1)


def test_a_vehicle_alongside_in_another_lane_is_no_match():
    classes = tracks(vehicle(1), vehicle(1, lane=2)).classes
    assert classes[["tp", "fp", "fn"]].to_dict("index") == {
        "lane 1": {"tp": 0, "fp": 0, "fn": 1},
        "lane 2": {"tp": 0, "fp": 1, "fn": 0},
    }


def test_a_vehicle_that_changes_lane_counts_in_its_main_lane():
    changing = vehicle(1, lane=[1, 1, 1, 2, 2, 2, 2, 2, 2, 2])
    assert tracks(changing, vehicle(5, frames=[1, 2, 3])).classes["tp"].to_dict() == {"lane 2": 1, "lane 1": 0}


@pytest.mark.parametrize("seed", range(5))
def test_random_roads_agree_with_a_dense_assignment(seed):
    from scipy.optimize import linear_sum_assignment

    random = np.random.default_rng(seed)
    sides = np.where(
        random.random((2, 12, 30)) < 0.3, random.uniform(0, 60, (2, 12, 1)) + random.normal(0, 9, 30), np.nan
    )
    sides += random.normal(0, 3, sides.shape)
    errors = np.ma.masked_invalid(np.abs(sides[0, :, None] - sides[1])).mean(axis=2).filled(np.inf)
    chosen = errors[linear_sum_assignment(np.where(errors < 15, errors, 1e6))]
    tables = [pd.DataFrame(side).stack().dropna().reset_index() for side in sides]
    summary = tracks(*(table.set_axis(["Vehicle_ID", "Frame_ID", "Local_Y"], axis=1) for table in tables)).summary
    assert summary["tp"] == np.count_nonzero(chosen < 15)
    assert summary["mae_m"] == pytest.approx(chosen[chosen < 15].mean() * FOOT)


def test_the_traffic_demo_shows_its_planted_faults():
    study = load(SETS / "traffic")
    result = evaluate(study)["tracks"].result
    assert result.classes().loc["lane 3", ["tp", "fp"]].tolist() == [0, 1]
    swapped = result.switches.query("track in ('16', '18')")
    assert swapped[["track", "old", "new"]].to_numpy().tolist() == [["18", "18", "16"], ["16", "16", "18"]]
    assert result.headline_of(result.scene_counts().sum(axis=0)) == result.summary()["f1"]
    lane = evaluate(study, subset=Subset(classes=("lane 2",)))["tracks"]
    assert counts(lane) == tuple(result.classes().loc["lane 2", ["tp", "fp", "fn"]])

"""A verdict must be earned. `python tests/drives.py TRIALS` runs the simulation in full."""

import numpy as np
import pytest
from drives import CASES, GOOD, POOR, compared, drive, model, simulate

from bevlens.metrics import compare, load

TRUE_FALL = -0.25  # the poor model finds 60% of the objects in place of 85%


def differences(labels, finds=GOOD, without=("scene",), seed=0):
    random = np.random.default_rng(seed)
    comparison = compared(labels, model(random, labels, GOOD), model(random, labels, finds), without=without)
    return comparison.resampling, comparison.differences("predictions 2")


@pytest.mark.parametrize("case", ["5 scenes", "20 scenes, no scene column"])
def test_false_alarms_are_rare_intervals_cover_and_a_fall_is_found(case):
    rates = simulate(10, TRUE_FALL, **CASES[case], frames=15)
    assert rates.verdicts >= 0.9 and rates.false_alarms <= 0.1 and rates.coverage >= 0.9 and rates.found >= 0.5


@pytest.mark.parametrize("without", [(), ("scene",)])
def test_two_scenes_get_no_verdict_but_their_falls_are_listed(without):
    _, found = differences(drive(np.random.default_rng(1), 2), 0.3, without)
    assert not found.can_tell and found.worse.empty and found.classes["low"].isna().all()
    assert len(found.unjudged) and found.unjudged["difference"].is_monotonic_increasing


def test_a_slice_in_two_scenes_gets_no_verdict_among_twenty():
    random = np.random.default_rng(2)
    labels = drive(random, 20, frames=10)
    labels["weather"] = np.repeat(["fog", "clear", "rain"], [2, 8, 10])[labels["scene"]]
    finds = np.where(labels["weather"] == "clear", GOOD, 0.3)
    found = compared(labels, model(random, labels, GOOD), model(random, labels, finds)).differences("predictions 2")
    named = [table.query("dimension == 'weather'")["bin"].tolist() for table in (found.worse, found.unjudged)]
    assert named == [["rain"], ["fog"]]


def test_independent_frames_keep_their_intervals_even_if_sorted_by_class():
    labels = drive(np.random.default_rng(3), 150, frames=1, objects=4)
    labels["class"] = np.where(labels["frame"] < 75, "car", "bus")
    labels["length"] += 3 * (labels["class"] == "bus")
    drawn, found = differences(labels, POOR)
    assert (drawn.over, drawn.units) == ("frames", 150) and found.overall.loc["mAP", "high"] < 0


@pytest.mark.parametrize("clue", ["frame", "track"])
def test_a_drive_is_seen_in_shuffled_rows(clue):
    random = np.random.default_rng(4)
    labels = drive(random, 3, frames=30).sample(frac=1, random_state=0)
    if clue == "track":
        labels = labels.assign(track=labels["object"], frame=random.permutation(90)[labels["frame"]])
    assert not differences(labels)[1].can_tell


def test_a_scene_in_which_nothing_moves_is_one_scene():
    labels = drive(np.random.default_rng(5), 1, frames=100)
    assert not differences(labels.assign(x=labels["object"] * 1.0))[1].can_tell


def test_turned_headings_are_a_significantly_larger_error():
    random = np.random.default_rng(6)
    labels = drive(random, 6, frames=2)
    run = model(random, labels, GOOD)
    found = compared(labels, run, run.assign(yaw=np.pi)).differences("predictions 2")
    assert found.worse.empty and set(found.worse_errors.index) == {"heading_error_deg", "heading_error_cos"}


@pytest.mark.parametrize(("scenes", "over"), [(40, "frames"), (2, "stretches")])
def test_grids_without_scenes(tmp_path, scenes, over):
    random = np.random.default_rng(7)
    truth = np.repeat(random.integers(3, size=(scenes, 8, 8, 2), dtype=np.uint8), 40 // scenes, axis=0)
    for name, wrong in (("labels", 0), ("old", 0.1), ("new", 0.4)):
        (tmp_path / name).mkdir()
        spoiled = np.repeat(random.random((scenes, 8, 8, 2)) < wrong, 40 // scenes, axis=0)
        for frame, grid in enumerate(truth * ~spoiled):
            np.save(tmp_path / name / f"{frame}.npy", grid)
    comparison = compare(load(*(tmp_path / name for name in ("labels", "old", "new"))), draws=50)["occupancy"]
    assert comparison.resampling.over == over and comparison.differences("new").can_tell == (over == "frames")

"""A range in steps of 5 m is a sum of counts that are kept by band, for frames or for scenes."""

import shutil

import numpy as np
import pandas as pd
import pytest

from bevlens.metrics import Subset, compare, load
from bevlens.metrics.fleet.scenes import worst_scenes
from bevlens.metrics.scoring.grids import bands

FRAMES = 12
LAYOUTS = {
    "occupancy": 'classes = ["free", "road", "car"]\nvoxel_size = [2, 2, 1]\norigin = [-12, -10, 0]',
    "layers": 'classes = ["road", "crossing"]\nvoxel_size = 2\norigin = [-12, -10]',
}


def project(folder, task, has_probabilities):
    random = np.random.default_rng(0)
    shape = (FRAMES, 12, 10, 3) if task == "occupancy" else (FRAMES, 2, 12, 10)
    labels = random.integers(3 if task == "occupancy" else 2, size=shape).astype(np.uint8)
    for side, wrong in {"labels": 0, "a": 0.2, "b": 0.4}.items():
        values = np.where(random.random(shape) < wrong, labels[::-1], labels)
        if has_probabilities and wrong:
            values = (0.4 * (values > 0) + 0.6 * random.random(shape)).astype(np.float32)
        (folder / side).mkdir()
        for frame, each in enumerate(values):
            np.save(folder / side / f"{frame}.npy", each)
    frame = np.arange(FRAMES)
    table = {"frame": frame, "scene": [f"s{n // 2}" for n in frame], "weather": np.where(frame < 6, "rain", "sun")}
    pd.DataFrame(table).to_csv(folder / "frames.csv", index=False)
    sides = f'labels.{task} = "labels"\nlabels.frames = "frames.csv"\nruns.a.{task} = "a"\nruns.b.{task} = "b"'
    (folder / "bevlens.toml").write_text(f"{sides}\n[{task}]\n{LAYOUTS[task]}")
    return folder


@pytest.mark.parametrize(("task", "has_probabilities"), [("occupancy", False), ("occupancy", True), ("layers", True)])
@pytest.mark.parametrize("parts", [FRAMES, FRAMES // 2, 1])
def test_a_comparison_within_a_range_equals_counting_again(tmp_path, monkeypatch, task, has_probabilities, parts):
    def compared(study, range_m):
        differences = compare(study, subset=Subset(range_m=range_m), draws=50)[task].differences("b")
        return pd.concat([differences.overall, differences.classes, *map(differences.slices, ("scene", "weather"))])

    whole = load(project(tmp_path, task, has_probabilities)).run().tasks[task].whole
    monkeypatch.setattr(bands, "MOST_COUNTERS", parts * whole.by_band.counts[0].size)
    study = load(tmp_path)
    assert len(study.run().tasks[task].whole.by_band.counts) == parts
    recounted = compared(study, (5, 10.000001))  # it cuts through a band, and holds the same cells
    if parts > 1:
        shutil.rmtree(tmp_path / "labels")
    pd.testing.assert_frame_equal(compared(study, (5, 10)), recounted)


@pytest.mark.parametrize(
    ("task", "where", "options"),
    [
        ("occupancy", {"range_m": (5, 10)}, {}),
        ("occupancy", {"sector_deg": (0, 90)}, {}),
        ("occupancy", {}, {"height": (0, 1)}),
        ("layers", {"range_m": (0, 7)}, {}),
    ],
)
def test_the_worst_frames_and_scenes_follow_the_filters(tmp_path, task, where, options):
    measured = load(project(tmp_path, task, False)).run().tasks[task]
    result = measured.score(options, Subset(**where))
    for table, kind, name in ((result.errors_by_frame(), "frames", 3), (worst_scenes(result), "scenes", "s2")):
        alone = measured.score(options, Subset(**where, **{kind: [name]})).summary()
        assert table.loc[name, ["fp", "fn"]].tolist() == [alone["fp"], alone["fn"]] != [0, 0]

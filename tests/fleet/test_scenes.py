"""`view --scene` reads only those scenes' rows of plain Parquet tables, and scores them as a subset of the whole."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from fleets import drive, saved, sharded

from bevlens.dashboard import workspace
from bevlens.dashboard.launch import Launch, Overrides
from bevlens.metrics import InputError, Subset, evaluate
from bevlens.metrics.fleet import parquet
from bevlens.metrics.fleet.scenes import load_scenes
from bevlens.metrics.project.file import Project
from bevlens.metrics.readers.source import Source

SCENES = ("s1", "s4")


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(parquet, "ROWS_AT_ONCE", 100)


def same_as_the_subset(*inputs):
    study, subset = load_scenes(Project.of(inputs[0], inputs[1:]), SCENES), Subset(SCENES)
    assert evaluate(study, subset=subset).to_dict()["boxes"] == evaluate(*inputs, subset=subset).to_dict()["boxes"]
    return study


def test_the_viewer_reads_only_the_chosen_scenes(tmp_path, monkeypatch):
    labels, predictions = drive()
    predictions.loc[predictions["scene"] == "s3", "width"] = -1
    paths = str(saved(labels, tmp_path / "labels.parquet")), str(sharded(predictions, tmp_path / "model"))
    monkeypatch.setattr(workspace, "launch", Launch(paths, Overrides(subset={"scenes": SCENES})))
    study = workspace.opened(paths).study
    assert study.frames.scenes == SCENES
    assert len(study.run().tasks["boxes"].predictions) == predictions["scene"].isin(SCENES).sum()
    assert "Only the rows of these scenes were read: s1, s4" in "".join(study.run().warnings)
    with pytest.raises(InputError, match=r"no scene 's9'. These files have: s0, s1"):
        load_scenes(Project.of(paths[0], paths[1:]), ["s9"])
    with pytest.raises(InputError, match=r"part-0.parquet, frame .*, field width"):
        load_scenes(Project.of(paths[0], paths[1:]), ["s3"])


@pytest.mark.parametrize("with_scenes", [("labels", "model"), ("labels",), ()])
def test_what_is_declared_for_other_scenes_still_loads(tmp_path, with_scenes):
    """Scenes may be known only to the labels, or only to the table of frames."""
    sides = {
        name: own.assign(frame=own["scene"] + "-" + own["frame"].astype(str))
        for name, own in zip(("labels", "model"), drive(), strict=True)
    }
    for name, table in sides.items():
        saved(table if name in with_scenes else table.drop(columns="scene"), tmp_path / f"{name}.parquet")
    pd.concat(sides.values())[["frame", "scene"]].drop_duplicates().to_csv(tmp_path / "frames.csv", index=False)
    area = {"type": "Polygon", "coordinates": [[[0, 0], [20, 0], [20, 20], [0, 0]]]}
    (tmp_path / "zones.geojson").write_text(
        json.dumps({"type": "Feature", "geometry": area, "properties": {"scene": "s0"}})
    )
    (tmp_path / "bevlens.toml").write_text("""
        labels = { path = "labels.parquet", frames = "frames.csv" }
        runs.model.path = "model.parquet"
        rules.boxes = { range_m = { bus = 9 }, zones = "zones.geojson", ignore = [{ occlusion = { above = 0.5 } }] }
        thresholds.boxes.classes.tram.iou = 0.2
    """)
    assert same_as_the_subset(tmp_path).frames.scenes == SCENES


def test_beside_another_format_everything_is_read(tmp_path):
    labels, predictions = drive()
    predictions.to_csv(tmp_path / "model.csv", index=False)
    assert (
        len(same_as_the_subset(saved(labels, tmp_path / "labels.parquet"), tmp_path / "model.csv").frames.scenes) == 6
    )


def test_scenes_that_only_the_predictions_name_hold_their_labels_too(tmp_path):
    labels, predictions = (own.assign(frame=own["scene"] + own["frame"].astype(str)) for own in drive())
    inputs = saved(labels.drop(columns="scene"), tmp_path / "l.parquet"), saved(predictions, tmp_path / "p.parquet")
    rows = evaluate(same_as_the_subset(*inputs), subset=Subset(SCENES))["boxes"].rows
    assert rows.labels.scored == labels["scene"].isin(SCENES).sum()


@pytest.mark.parametrize("group", [7, 100, 150, 10_000])
def test_pieces_hold_every_row_once_whatever_the_row_groups(tmp_path, group):
    table = drive()[1].astype({"class": "category"})
    (folder := tmp_path / "model").mkdir()
    for number, (start, stop) in enumerate([(0, 0), (0, 450), (450, 450), (450, 451), (451, None)]):
        saved(table[start:stop], folder / f"part-{number}.parquet", group)
    rows = parquet.ParquetRows.of(Source(folder, is_labels=False))
    whole = pa.concat_tables(map(rows.read, rows.pieces))
    assert max(map(len, rows.pieces)) <= 300
    assert whole["x"].to_pylist() == list(table["x"]) and whole["class"].to_pylist() == list(table["class"])
    assert np.array_equal(whole[parquet.ROW], np.arange(len(table)) + 1)

import io
import json

import numpy as np
import pandas as pd
import pytest

from bevlens.demo_data import SETS
from bevlens.metrics import load
from bevlens.metrics.analysis.failures import handover
from bevlens.metrics.analysis.failures.ranking import Filters, failures_of, worst_frames
from bevlens.metrics.analysis.failures.review import Review
from bevlens.metrics.analysis.failures.tracks import unmatched_tracks
from bevlens.metrics.analysis.table_files import table_bytes
from bevlens.metrics.readers.sensors.rig import Sensors
from bevlens.metrics.scoring.tracks.points import TrackPoints


def exported(study, name, filters=Filters()):  # noqa: B008
    task, sensors = study.run().tasks[name], Sensors.of(study.labels[name], study.project)
    selection = failures_of(task.score({"score": 0.3})).where(filters)
    ranked = selection.ranked()
    listed = handover.listed_objects(selection, ranked, np.arange(1, len(ranked) + 1), Review(task, []), sensors)
    frames = handover.listed_frames(worst_frames(selection.by_frame())[:3], task.frames, sensors)
    return selection.entries(ranked), *(pd.read_csv(io.BytesIO(table_bytes([each]))) for each in (listed, frames))


def test_a_nuscenes_list_names_the_data_sets_own_annotations_and_files(shared):
    root = shared / "nuscenes_sensors"
    entries, listed, frames = exported(load(root, root / "results_synthetic.json"), "boxes")
    assert listed[["side", "class"]].values.tolist() == [[each.side, each.class_name] for each in entries]
    annotations = {each["token"]: each for each in json.loads((root / "v1.0-mini/sample_annotation.json").read_text())}
    labels = listed[listed["side"] == "label"]
    on_nothing = (listed["side"] == "prediction") & listed["partner_row"].isna()
    assert len(labels) and on_nothing.any() and listed["annotation_token"].isna().equals(on_nothing)
    for row in labels.itertuples():
        own = annotations[row.annotation_token]
        assert (row.sample_token, row.instance_token) == (own["sample_token"], own["instance_token"])
        assert [row.x, row.y] == pytest.approx(own["translation"][:2])
    assert all((root / frames[f"{channel}_path"][0]).is_file() for channel in ("LIDAR_TOP", "CAM_FRONT", "CAM_BACK"))


@pytest.mark.parametrize(
    ("demo", "task", "column"),
    [("driving", "boxes", "lidar_path"), ("driving", "polylines", "front_path"), ("camera", "images", "picture_path")],
)
def test_a_filtered_list_is_exported_in_its_order_with_its_sensor_files(demo, task, column):
    entries, listed, frames = exported(load(SETS / demo / "bevlens.toml"), task, Filters(causes=("position",)))
    assert listed["entry_frames"].tolist() == [each.frames for each in entries] != []
    assert listed["risk"].tolist() == pytest.approx([each.risk for each in entries], abs=1e-4)
    assert frames["rank"].tolist() == [1, 2, 3]
    for table in (listed, frames):
        assert all(str(frame) in path for frame, path in table[["frame", column]].values)


def test_the_listed_trajectories_are_those_that_are_counted():
    result = load(SETS / "traffic/bevlens.toml").run().tasks["tracks"].score({"mae": 0.5})
    for side, count in (("label", "fn"), ("prediction", "fp")):
        table = unmatched_tracks(TrackPoints(result), side)
        assert len(table) == result.summary()[count] > 0
        assert (result.task.identities.of(side).track[table["row"]] == table["track"]).all()

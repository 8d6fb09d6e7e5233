import json
import tomllib

import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image

from bevlens.demo_data import DEMOS, SETS
from bevlens.demo_data.generator import camera, driving, freeway, scenes
from bevlens.demo_data.generator.pictures.raster import RIG
from bevlens.demo_data.generator.pictures.render import Stage
from bevlens.demo_data.generator.world import footprints
from bevlens.metrics import compare, load
from bevlens.metrics.geometry.projection import EDGES, box_corners, outlines, projected_segments
from bevlens.metrics.readers.sensors.rig import Sensors

DRIVING, CAMERA, TRAFFIC = DEMOS.values()
SAMPLE_FRAMES = ["intersection-000", "intersection-013", "highway-020", "night-street-030", "junction-3-001"]


def project(folder):
    return tomllib.loads((folder / "bevlens.toml").read_text())


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image).astype(int)


@pytest.fixture(scope="module")
def labels():
    return pd.read_parquet(DRIVING / "labels/boxes.parquet")


@pytest.fixture(scope="module")
def intersection():
    return scenes.intersection()


@pytest.fixture(scope="module")
def study():
    return load(DRIVING)


def test_the_driving_demo_has_three_drives_and_many_clips(study):
    frames = pd.read_csv(DRIVING / "frames.csv")
    assert study.frames.names[0] == "intersection-000"
    assert frames.groupby("scene", sort=False).size().tolist() == [40] * 3 + [3] * 22
    assert frames.query("weather == 'rain'")["scene"].nunique() == 13


@pytest.mark.parametrize("task", ["boxes", "polylines", "occupancy"])
def test_the_candidate_is_worse_in_rain_and_nowhere_else(study, task):
    worse = compare(study)[task].differences("candidate").worse
    assert worse[["dimension", "bin"]].to_numpy().tolist() == [["weather", "rain"]]


def test_the_candidates_boxes_are_better_overall(study):
    assert compare(study)["boxes"].differences("candidate").overall["low"].iloc[0] > 0


def test_every_frame_has_six_pictures_and_a_sweep(study):
    sensors = Sensors.of(study.labels["boxes"], study.project)
    for frame in study.frames.names:
        assert (DRIVING / f"lidar/{frame}.npz").is_file()
        assert [camera.name for camera in sensors.cameras(frame) if camera.image] == [camera.name for camera in RIG]


def test_pictures_show_each_object_where_its_box_projects(study, intersection):
    objects = intersection.objects(10)
    center, size = objects[["x", "y", "z"]].to_numpy(), objects[["length", "width", "height"]].to_numpy()
    corners, stage = box_corners(center, size, objects["yaw"].to_numpy()), Stage(intersection, 10, objects)
    cameras = Sensors.of(study.labels["boxes"], study.project).cameras("intersection-010")
    for drawn, declared in zip(RIG, cameras, strict=True):
        owners = stage.view(drawn).owners
        rows, columns = np.nonzero(owners >= 0)
        left, top, right, bottom = outlines(projected_segments(corners[:, EDGES], declared))[owners[rows, columns]].T
        inside = (left - 1 <= columns) & (columns <= right) & (top - 1 <= rows) & (rows <= bottom)
        assert inside.mean() > 0.99


def test_the_sets_fit_their_size_budget():
    assert sum(path.stat().st_size for path in SETS.rglob("*") if path.is_file()) < 13_000_000


@pytest.mark.parametrize("title", DEMOS)
def test_each_project_names_files_that_exist(title):
    settings = project(DEMOS[title])
    sources = [settings["labels"], *settings["runs"].values()]
    paths = [DEMOS[title] / value for source in sources for value in source.values() if isinstance(value, str)]
    assert settings["title"] == title
    assert list(settings["runs"]) == ["baseline", "candidate"]
    assert all(path.exists() for path in paths)


def test_the_generator_reproduces_a_driving_frame(tmp_path, intersection):
    driving.write(tmp_path, [intersection], steps=[9])
    tables, archives = list(tmp_path.rglob("*.parquet")), list(tmp_path.rglob("*.npz"))
    assert (len(tables), len(archives)) == (6, 4)
    for path in tables:
        stored = pd.read_parquet(DRIVING / path.relative_to(tmp_path), filters=[("frame", "==", "intersection-009")])
        pd.testing.assert_frame_equal(pd.read_parquet(path), stored)
    for path in archives:
        with np.load(path) as fresh, np.load(DRIVING / path.relative_to(tmp_path)) as stored:
            np.testing.assert_equal(dict(fresh), dict(stored))
    pictures = list(tmp_path.rglob("*.webp"))
    assert len(pictures) == 6
    for path in pictures:  # encoders differ a little between versions
        assert np.abs(pixels(path) - pixels(DRIVING / path.relative_to(tmp_path))).mean() < 2
    assert project(tmp_path) == project(DRIVING)
    assert (tmp_path / "frames.csv").read_text().splitlines()[1] in (DRIVING / "frames.csv").read_text().splitlines()


def test_the_generator_reproduces_a_picture(tmp_path, intersection):
    camera.write(tmp_path, [intersection], steps=[0])
    assert np.abs(pixels(tmp_path / "images/1.jpg") - pixels(CAMERA / "images/1.jpg")).mean() < 1
    for name in ("masks/labels/1.png", "masks/candidate/1.png"):
        assert (pixels(tmp_path / name) != pixels(CAMERA / name)).mean() < 1e-4
    stored = json.loads((CAMERA / "baseline.json").read_text())
    assert json.loads((tmp_path / "baseline.json").read_text()) == [box for box in stored if box["image_id"] == 1]


def test_the_generator_reproduces_the_trajectories(tmp_path):
    freeway.write(tmp_path)
    for name in ("labels.csv", "baseline.csv", "candidate.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / name), pd.read_csv(TRAFFIC / name))
    np.testing.assert_array_equal(pixels(tmp_path / "stmap.png"), pixels(TRAFFIC / "stmap.png"))


def test_road_users_overlap_neither_each_other_nor_the_ego_vehicle(labels):
    for _, boxes in labels.groupby("frame"):
        shapes = np.append(footprints(boxes), shapely.box(-2.25, -0.95, 2.25, 0.95))
        first, second = shapely.STRtree(shapes).query(shapes, "intersects")
        assert (first == second).all()
        assert 20 <= len(boxes) <= 50


@pytest.mark.parametrize("frame", SAMPLE_FRAMES)
def test_boxes_agree_with_occupancy(labels, frame):
    grid = project(DRIVING)["occupancy"]
    boxes = labels[(labels["frame"] == frame) & (labels[["x", "y"]].abs().max(axis=1) < 40)]
    x, y, z = ((boxes[["x", "y", "z"]].to_numpy() - grid["origin"]) // grid["voxel_size"]).astype(int).T
    with np.load(DRIVING / f"labels/occupancy/{frame}.npz") as arrays:
        names = np.array(grid["classes"])[arrays["semantics"]]
    assert names[x, y, z].tolist() == boxes["class"].tolist()
    assert set(names[x, y, 0]) <= {"road", "pavement"}


@pytest.mark.parametrize("frame", SAMPLE_FRAMES)
def test_boxes_hold_their_lidar_points(labels, frame):
    boxes = labels[labels["frame"] == frame]
    with np.load(DRIVING / f"lidar/{frame}.npz") as arrays:
        x, y, z = arrays["points"].astype(float).T
    inside = shapely.contains_xy(shapely.buffer(footprints(boxes), 0.08)[:, None], x, y)
    assert ((inside & (z > 0)).sum(axis=1) <= boxes["lidar_points"]).all()
    assert (boxes["lidar_points"] <= inside.sum(axis=1)).all()
    assert shapely.contains_xy(footprints(boxes)[:, None], x, y).sum() > 0.9 * boxes["lidar_points"].sum()


def test_the_candidate_finds_more_except_in_rain(labels):
    weather = pd.read_csv(DRIVING / "frames.csv", index_col="frame")["weather"]
    recall = {}
    for run in ("baseline", "candidate"):
        pairs = labels.merge(pd.read_parquet(DRIVING / run / "boxes.parquet"), on=["frame", "class"])
        close = pairs[np.hypot(pairs["x_x"] - pairs["x_y"], pairs["y_x"] - pairs["y_y"]) < 0.5]
        found = close.drop_duplicates(["frame", "track_x"])["frame"].map(weather).value_counts()
        recall[run] = found / labels["frame"].map(weather).value_counts()
    gain = recall["candidate"] - recall["baseline"]
    assert gain["rain"] < -0.1
    assert gain.drop("rain").min() > 0.05


@pytest.mark.parametrize(("name", "vehicles"), [("labels", 0), ("baseline", 4), ("candidate", 3)])
def test_only_planted_faults_accelerate_impossibly(name, vehicles):
    tracks = pd.read_csv(TRAFFIC / f"{name}.csv", index_col="Vehicle_ID")
    acceleration_ftps2 = tracks["Local_Y"].groupby(level=0).diff().groupby(level=0).diff() / 0.1**2
    impossible = acceleration_ftps2[acceleration_ftps2.abs() > 10]
    assert (impossible.index.nunique(), len(impossible)) == (vehicles, 2 * vehicles)


def test_the_ego_poses_give_each_label_its_own_speed(labels):
    boxes = labels.merge(pd.read_csv(DRIVING / "frames.csv"), on="frame").sort_values(["track", "time"])
    world = boxes["ego_x"] + 1j * boxes["ego_y"] + (boxes["x"] + 1j * boxes["y"]) * np.exp(1j * boxes["ego_yaw"])
    speed_mps = np.abs(np.diff(world)) / 0.5
    follows = (np.diff(boxes["track"]) == 0) & (np.diff(boxes["time"]) == 0.5)
    error_mps = np.abs(speed_mps - np.hypot(boxes["vx"], boxes["vy"]).to_numpy()[1:])[follows]
    assert np.quantile(error_mps, 0.95) < 0.15


def test_strands_end_at_the_front_of_their_vehicle():
    tracks = pd.read_csv(TRAFFIC / "labels.csv").query("Lane_ID == 1 and 10 < Local_Y < 250")
    front_row = (tracks["Local_Y"] * 0.3048 / project(TRAFFIC)["stmap"]["metres_per_row"]).astype(int)
    stmap = pixels(TRAFFIC / "stmap.png")
    on_vehicle = np.abs(stmap - np.median(stmap, axis=1, keepdims=True)).max(axis=2) > 25
    assert on_vehicle[front_row - 2, tracks["Frame_ID"] - 1].mean() > 0.99
    assert on_vehicle[front_row + 3, tracks["Frame_ID"] - 1].mean() < 0.01

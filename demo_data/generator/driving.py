"""Writes the driving set: boxes, map and occupancy for two models, with lidar and six cameras."""

import json
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bevlens.demo_data.generator import boxes, maps, occupancy, rays
from bevlens.demo_data.generator.models import MODELS
from bevlens.demo_data.generator.pictures.raster import RIG, Camera
from bevlens.demo_data.generator.pictures.render import Stage
from bevlens.demo_data.generator.world import CLASSES, FRAME_INTERVAL_S, Scene

TRACKS_PER_SCENE = 2000
PICTURE_QUALITY = 35

PROJECT = f"""\
format = 1
title = "Synthetic driving demo"

[labels]
frames = "frames.csv"
boxes = "labels/boxes.parquet"
polylines = "labels/map.parquet"
occupancy = "labels/occupancy"
lidar = "lidar"

[runs.baseline]
boxes = "baseline/boxes.parquet"
polylines = "baseline/map.parquet"
occupancy = "baseline/occupancy"
fps = 24.0  # These run facts are synthetic too.
gflops = 180.0
parameters_m = 32.0

[runs.candidate]
boxes = "candidate/boxes.parquet"
polylines = "candidate/map.parquet"
occupancy = "candidate/occupancy"
fps = 19.0
gflops = 245.0
parameters_m = 47.0

[occupancy]
voxel_size = {occupancy.VOXEL_M}
origin = {list(occupancy.ORIGIN_M)}
classes = {json.dumps(CLASSES)}
free = "free"
drivable = ["road"]
"""


def write(folder: Path, scenes: list[Scene], steps: Sequence[int] = ()) -> None:
    """Every frame of each scene, unless `steps` names some."""
    tables = defaultdict(list)
    for number, scene in enumerate(scenes):
        for step in steps or scene.steps:
            frame = scene.frame_id(step)
            for name, table in _write_frame(folder, scene, step).items():
                table.insert(0, "frame", frame)
                if "track" in table:
                    table["track"] += 1 + number * TRACKS_PER_SCENE
                tables[name].append(table)
    frames_table(scenes, steps).to_csv(folder / "frames.csv", index=False, lineterminator="\n")
    for name, parts in tables.items():
        table = pd.concat(parts).round({"yaw": 3, "score": 3, "vx": 1, "vy": 1})
        table = table.round(dict.fromkeys(["x", "y", "z", "length", "width", "height"], 2))
        table.to_parquet(folder / f"{name}.parquet", index=False, compression="zstd", compression_level=19)
    (folder / "bevlens.toml").write_text(PROJECT + "".join(map(_declaration, RIG)))


def _declaration(camera: Camera) -> str:
    return f"""
[cameras.{camera.name}]
pictures = "cameras/{camera.name}/{{frame}}.webp"
intrinsics = {camera.intrinsics.tolist()}
camera_to_ego = {camera.camera_to_ego.tolist()}
"""


def frames_table(scenes: list[Scene], steps: Sequence[int]) -> pd.DataFrame:
    def row(scene: Scene, step: int) -> dict[str, str | float]:
        pose = scene.pose(step)
        x, y = pose.position
        return {
            "frame": scene.frame_id(step),
            "scene": scene.name,
            "time": step * FRAME_INTERVAL_S,
            "weather": scene.weather[step],
            "light": scene.light,
            "ego_x": round(x, 3),
            "ego_y": round(y, 3),
            "ego_yaw": round(pose.yaw_rad, 5),
        }

    return pd.DataFrame([row(scene, step) for scene in scenes for step in steps or scene.steps])


def _write_frame(folder: Path, scene: Scene, step: int) -> dict[str, pd.DataFrame]:
    """Writes the frame's arrays and pictures, and returns its rows of each table."""
    file_name = f"{scene.frame_id(step)}.npz"
    objects = scene.objects(step)
    walls = rays.walls_around(scene.pose(step), scene.layers, objects)
    points, owners = rays.lidar_sweep(walls)
    objects["track"] = objects["actor"]
    objects["lidar_points"] = np.bincount(owners[owners >= 0], minlength=len(objects))
    objects["hidden"] = rays.hidden_fractions(walls, len(objects))
    objects["occlusion"] = np.array(["visible", "partly", "mostly"])[np.digitize(objects["hidden"], [0.2, 0.7])]

    _save_arrays(folder / "lidar" / file_name, points=points)
    stage = Stage(scene, step, objects)
    for camera in RIG:
        path = folder / "cameras" / camera.name / f"{scene.frame_id(step)}.webp"
        path.parent.mkdir(parents=True, exist_ok=True)
        stage.photograph(camera).save(path, quality=PICTURE_QUALITY, method=6)
    grid = occupancy.labelled_grid(scene, step, objects)
    _save_arrays(folder / "labels/occupancy" / file_name, semantics=grid, mask_camera=occupancy.camera_mask(walls))
    tables = {
        "labels/boxes": objects.loc[objects["labelled"], [*boxes.COLUMNS, "lidar_points", "occlusion"]],
        "labels/map": maps.labelled_map(scene, step),
    }
    for model in MODELS:
        detections = boxes.detect(scene, model, step, objects)
        tables[f"{model.name}/boxes"] = detections
        tables[f"{model.name}/map"] = maps.predicted_map(scene, model, step)
        grid = occupancy.predicted_grid(scene, model, step, detections)
        _save_arrays(folder / model.name / "occupancy" / file_name, semantics=grid)
    return tables


def _save_arrays(path: Path, **arrays: NDArray[np.number]) -> None:
    """Like `np.savez_compressed`, which cannot be asked for the strongest compression."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=9) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array)

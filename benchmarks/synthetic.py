"""Seeded synthetic boxes of any size, as plain tables and in nuScenes' format."""

import json
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

FRAMES_PER_SCENE = 40
# nuScenes' category, share of the labels, and length, width and height.
CLASSES = {
    "car": ("vehicle.car", 0.42, (4.6, 1.9, 1.7)),
    "pedestrian": ("human.pedestrian.adult", 0.20, (0.7, 0.7, 1.8)),
    "barrier": ("movable_object.barrier", 0.14, (0.5, 2.5, 1.0)),
    "traffic_cone": ("movable_object.trafficcone", 0.08, (0.4, 0.4, 1.1)),
    "truck": ("vehicle.truck", 0.08, (6.9, 2.5, 2.8)),
    "trailer": ("vehicle.trailer", 0.02, (12.3, 2.9, 3.9)),
    "bus": ("vehicle.bus.rigid", 0.02, (11.0, 2.9, 3.5)),
    "construction_vehicle": ("vehicle.construction", 0.014, (6.4, 2.8, 3.2)),
    "motorcycle": ("vehicle.motorcycle", 0.013, (2.1, 0.8, 1.5)),
    "bicycle": ("vehicle.bicycle", 0.013, (1.7, 0.6, 1.3)),
}
SIDES = ["length", "width", "height"]


def frame_ids(frames: int) -> list[str]:
    return [f"{number:032x}" for number in range(1, frames + 1)]


def boxes(
    frames: int, seed: int = 0, *, labelled: int = 35, predicted: int = 300, classes: int = 10, model: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Labels and predictions. Each label draws up to three predictions; the rest are low-scored clutter.

    Another `model` gives other predictions for the same labels.
    """
    random = np.random.default_rng(seed)
    labels = _scattered(random, np.arange(frames).repeat(labelled), classes)
    labels["lidar_points"] = random.geometric(0.02, len(labels)) - 1

    random = np.random.default_rng([seed, model])
    near = pd.concat([labels.drop(columns="lidar_points")] * min(3, predicted // labelled), ignore_index=True)
    is_first = np.arange(len(near)) < len(labels)
    slip = random.gamma(2, np.where(is_first, 0.12, 0.6)) * (1 + 8 * (random.random(len(near)) < 0.1))
    for name in ("x", "y", "vx", "vy"):
        near[name] += random.normal(0, slip)
    near[SIDES] *= random.lognormal(0, 0.06, (len(near), 3))
    near["yaw"] += random.normal(0, 0.08, len(near)) + np.pi * (random.random(len(near)) < 0.05)
    near["score"] = random.beta(np.where(is_first, 5, 1.5), 2 + 4 * slip)
    clutter = _scattered(random, np.arange(frames).repeat(predicted - len(near) // frames), classes)
    clutter["score"] = random.beta(1, 12, len(clutter))
    predictions = pd.concat([near, clutter]).sort_values("frame", kind="stable", ignore_index=True)

    scenes = [f"scene-{number:04}" for number in range(-(-frames // FRAMES_PER_SCENE))]
    for table in (labels, predictions):
        table["scene"] = pd.Categorical.from_codes(table["frame"] // FRAMES_PER_SCENE, scenes)
        table["frame"] = pd.Categorical.from_codes(table["frame"], frame_ids(frames))
    return labels, predictions


def _scattered(random: np.random.Generator, frame: np.ndarray, classes: int) -> pd.DataFrame:
    count = len(frame)
    names = [*CLASSES, *(f"class_{number}" for number in range(len(CLASSES), classes))][:classes]
    shares, sizes = (np.array([entry[part] for entry in CLASSES.values()]) for part in (1, 2))
    shares, sizes = np.resize(shares, classes), np.resize(sizes, (classes, 3))
    cls = random.choice(classes, count, p=shares / shares.sum())
    size = sizes[cls] * random.lognormal(0, 0.08, (count, 3))
    distance, bearing = 3 + 50 * random.random(count) ** 0.7, random.uniform(-np.pi, np.pi, count)
    return pd.DataFrame(
        {
            **{"frame": frame, "class": pd.Categorical.from_codes(cls, names)},
            **{"x": distance * np.cos(bearing), "y": distance * np.sin(bearing), "z": size[:, 2] / 2},
            **dict(zip(SIDES, size.T, strict=True)),
            **{
                "yaw": random.uniform(-np.pi, np.pi, count),
                "vx": random.normal(0, 2, count),
                "vy": random.normal(0, 2, count),
            },
        }
    )


def write_nuscenes(folder: Path, frames: int, seed: int = 0, *, scored: int | None = None, sweeps: int = 0) -> None:
    """Tables in `v1.0-trainval`, and `results.json` for the first `scored` samples.

    `sweeps` adds that many rows which are no key frames to `sample_data` and `ego_pose` for each sample.
    """
    labels, _ = boxes(frames, seed, predicted=35)
    predictions = boxes(frames, seed)[1] if scored is None else _near(labels, scored, seed)
    ids, ego = frame_ids(frames), np.random.default_rng(seed).uniform(300, 2000, (frames, 3)) * [1, 1, 0]
    tables = folder / "v1.0-trainval"
    tables.mkdir()
    for name, rows in _tables(labels, ids, ego, sweeps).items():
        (tables / f"{name}.json").write_bytes(msgspec.json.format(msgspec.json.encode(rows), indent=1))
    with (folder / "results.json").open("w") as file:
        file.write('{"meta": {"use_camera": false, "use_lidar": true}, "results": {')
        for place, (token, rows) in enumerate(predictions.groupby("frame", observed=True)):
            listed = [
                box | {"velocity": [vx, vy], "detection_name": name, "detection_score": score, "attribute_name": ""}
                for box, (vx, vy, name, score) in zip(
                    _in_world(rows, ego), rows[["vx", "vy", "class", "score"]].to_numpy().tolist(), strict=True
                )
            ]
            file.write(f'{", " * bool(place)}"{token}": {json.dumps(listed)}')
        file.write("}}")


def _near(labels: pd.DataFrame, scored: int, seed: int) -> pd.DataFrame:
    """The usual number of predictions for the first frames, among them those frames' labels."""
    found = labels[labels["frame"].cat.codes < scored].assign(score=0.9)
    clutter = boxes(scored, seed + 1, predicted=265)[1]
    return pd.concat([found, clutter.assign(frame=clutter["frame"].cat.set_categories(found["frame"].cat.categories))])


def _in_world(rows: pd.DataFrame, ego: np.ndarray) -> list[dict]:
    half = rows["yaw"].to_numpy() / 2
    tilt = 0.01 * np.sin(7 * half)  # real predictions carry pitch and roll, and so four long numbers
    rotation = np.column_stack([np.cos(half), tilt, -tilt / 3, np.sin(half)])
    columns = {
        "sample_token": rows["frame"].tolist(),
        "translation": (rows[["x", "y", "z"]].to_numpy() + ego[rows["frame"].cat.codes]).tolist(),
        "size": rows[["width", "length", "height"]].to_numpy().tolist(),
        "rotation": (rotation / np.linalg.norm(rotation, axis=1, keepdims=True)).tolist(),
    }
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def _tables(labels: pd.DataFrame, ids: list[str], ego: np.ndarray, sweeps: int) -> dict[str, list[dict]]:
    still = {"rotation": [1.0, 0.0, 0.0, 0.0]}
    unlinked = {"prev": "", "next": ""}
    stamp = [1_530_000_000_000_000 + 500_000 * number for number in range(len(ids))]
    captures = [(f"{sweep:04x}{token[4:]}", n, sweep) for n, token in enumerate(ids) for sweep in range(1 + sweeps)]
    notes = zip(_in_world(labels, ego), labels["class"], labels["lidar_points"].tolist(), strict=True)
    return {
        "category": [{"token": name, "name": entry[0]} for name, entry in CLASSES.items()],
        "instance": [{"token": f"i{n:031x}", "category_token": name} for n, name in enumerate(labels["class"])],
        "sample_annotation": [
            box
            | unlinked
            | {"token": f"a{n:031x}", "instance_token": f"i{n:031x}", "attribute_tokens": [], "visibility_token": "4"}
            | {"num_lidar_pts": points, "num_radar_pts": 0}
            for n, (box, _, points) in enumerate(notes)
        ],
        "scene": [{"token": name, "name": name, "log_token": "log"} for name in labels["scene"].cat.categories],
        "sample": [
            unlinked | {"token": token, "timestamp": stamp[n], "scene_token": f"scene-{n // FRAMES_PER_SCENE:04}"}
            for n, token in enumerate(ids)
        ],
        "sample_data": [
            {"token": token, "sample_token": ids[n], "ego_pose_token": token, "calibrated_sensor_token": "mount"}
            | {"timestamp": stamp[n], "fileformat": "pcd", "is_key_frame": not sweep, "height": 0, "width": 0}
            | {"filename": f"samples/LIDAR_TOP/n000-2018-08-01-15-16-36-0400__LIDAR_TOP__{stamp[n] + sweep}.pcd.bin"}
            | {"prev": token, "next": token}
            for token, n, sweep in captures
        ],
        "ego_pose": [
            still | {"token": token, "timestamp": stamp[n], "translation": ego[n].tolist()} for token, n, _ in captures
        ],
        "calibrated_sensor": [still | {"token": "mount", "sensor_token": "top", "translation": [0.9, 0, 1.8]}],
        "sensor": [{"token": "top", "channel": "LIDAR_TOP", "modality": "lidar"}],
        "log": [{"token": "log"}],
        "map": [{"token": "map", "log_tokens": ["log"], "filename": "results.json"}],  # the devkit only needs a file
        "attribute": [],
        "visibility": [],
    }

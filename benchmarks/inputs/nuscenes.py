"""Boxes as nuScenes' tables and a submission."""

import json
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from benchmarks.harness import Files
from benchmarks.inputs import generated
from benchmarks.inputs.boxes import CLASSES, FRAMES_PER_SCENE, boxes, frame_ids

SWEEPS = 76  # rows of `ego_pose` that are no key frames, for each sample of the real tables


def nuscenes_files(frames: int, seed: int) -> Files:
    return generated(("nuscenes", frames, seed), lambda folder: _write(folder, frames, seed), "", "results.json")


def trainval_files(samples: int, scored: int, seed: int) -> Files:
    """Tables with sweeps, and far more samples than the submission has."""
    return generated(
        ("trainval", samples, seed), lambda folder: _write(folder, samples, seed, scored, SWEEPS), "", "results.json"
    )


def _write(folder: Path, frames: int, seed: int, scored: int | None = None, sweeps: int = 0) -> None:
    """Tables in `v1.0-trainval`, and `results.json` for the first `scored` samples.

    `sweeps` adds that many rows which are no key frames to `sample_data` and `ego_pose` for each sample.
    """
    labels, _ = boxes(frames, seed, predicted=35)
    predictions = boxes(frames, seed)[1] if scored is None else _near(labels, scored, seed)
    ids, ego = frame_ids(frames), np.random.default_rng(seed).uniform(300, 2000, (frames, 3)) * [1, 1, 0]
    tables = folder / "v1.0-trainval"
    tables.mkdir()
    for name, rows in table_rows(labels, ids, ego, sweeps).items():
        (tables / f"{name}.json").write_bytes(msgspec.json.format(msgspec.json.encode(rows), indent=1))
    with (folder / "results.json").open("w") as file:
        file.write('{"meta": {"use_camera": false, "use_lidar": true}, "results": {')
        for place, (token, rows) in enumerate(predictions.groupby("frame", observed=True)):
            listed = [
                box | {"velocity": [vx, vy], "detection_name": name, "detection_score": score, "attribute_name": ""}
                for box, (vx, vy, name, score) in zip(
                    in_world(rows, ego), rows[["vx", "vy", "class", "score"]].to_numpy().tolist(), strict=True
                )
            ]
            file.write(f'{", " * bool(place)}"{token}": {json.dumps(listed)}')
        file.write("}}")


def _near(labels: pd.DataFrame, scored: int, seed: int) -> pd.DataFrame:
    """The usual number of predictions for the first frames, among them those frames' labels."""
    found = labels[labels["frame"].cat.codes < scored].assign(score=0.9)
    clutter = boxes(scored, seed + 1, predicted=265)[1]
    return pd.concat([found, clutter.assign(frame=clutter["frame"].cat.set_categories(found["frame"].cat.categories))])


def in_world(rows: pd.DataFrame, ego: np.ndarray) -> list[dict]:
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


def table_rows(labels: pd.DataFrame, ids: list[str], ego: np.ndarray, sweeps: int) -> dict[str, list[dict]]:
    still = {"rotation": [1.0, 0.0, 0.0, 0.0]}
    unlinked = {"prev": "", "next": ""}
    stamp = [1_530_000_000_000_000 + 500_000 * number for number in range(len(ids))]
    captures = [(f"{sweep:04x}{token[4:]}", n, sweep) for n, token in enumerate(ids) for sweep in range(1 + sweeps)]
    notes = zip(in_world(labels, ego), labels["class"], labels["lidar_points"].tolist(), strict=True)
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

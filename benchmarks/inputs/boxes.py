"""Boxes as plain tables."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Files
from benchmarks.inputs import generated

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


def box_files(frames: int, seed: int, **shape: int) -> Files:
    names = "labels.parquet", "predictions.parquet"

    def write(folder: Path) -> None:
        for name, table in zip(names, boxes(frames, seed, **shape), strict=True):
            table.to_parquet(folder / name)

    return generated(("boxes", frames, *shape.values(), seed), write, *names)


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

"""Boxes in the formats of Argoverse 2, KITTI and Waymo."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Files
from benchmarks.inputs import generated
from bevlens.metrics.protocols.av2 import CLASSES

FRAMES = {"av2": 23_547, "kitti": 3_769, "waymo": 39_987}
FRAMES_PER_LOG = 157
BOX = ["x", "y", "z", "length", "width", "height", "yaw"]


def benchmark_files(name: str, frames: int, seed: int) -> Files:
    """One folder holds both sides."""
    write = {"av2": _write_av2, "kitti": _write_kitti, "waymo": _write_waymo}[name]
    return generated((name, frames, seed), lambda folder: write(folder, frames, np.random.default_rng(seed)), "", "")


def _scenes(
    frames: int, labels: int, predictions: int, classes: int, reach_m: float, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """So many labels and predictions per frame. Most labels are found, some twice; the rest is clutter."""

    def scattered(per_frame: int) -> pd.DataFrame:
        count, shares = frames * per_frame, 1 / np.arange(1, classes + 1) ** 1.5
        low, high = [-reach_m, -reach_m, 0, 3.5, 1.6, 1.4, -np.pi], [reach_m, reach_m, 1, 5, 2, 1.9, np.pi]
        boxes = pd.DataFrame(rng.uniform(low, high, (count, 7)), columns=BOX)
        return boxes.assign(
            frame=np.arange(count) // per_frame, cls=rng.choice(classes, count, p=shares / shares.sum())
        )

    truth = scattered(labels)
    found = pd.concat([truth.sample(frac=share, random_state=rng) for share in (0.85, 0.15)])
    found[BOX] += rng.normal(0, [0.15, 0.15, 0.05, 0.1, 0.05, 0.05, 0.05], (len(found), 7))
    clutter = scattered(predictions - labels)
    scored = [found.assign(score=rng.beta(4, 2, len(found))), clutter.assign(score=rng.beta(1, 5, len(clutter)))]
    return truth.assign(points=rng.integers(0, 60, len(truth))), pd.concat(scored).sort_values("frame", kind="stable")


def _write_av2(folder: Path, frames: int, rng: np.random.Generator) -> None:
    def table(boxes: pd.DataFrame) -> pd.DataFrame:
        logs = [f"synthetic-{log:04d}" for log in range(frames // FRAMES_PER_LOG + 1)]
        names = {"x": "tx_m", "y": "ty_m", "z": "tz_m", "points": "num_interior_pts"}
        return (
            boxes.rename(columns=names | {side: f"{side}_m" for side in BOX[3:6]})
            .assign(
                log_id=pd.array(logs).take(boxes["frame"] // FRAMES_PER_LOG),
                timestamp_ns=315_970_000_000_000_000 + 100_000_000 * boxes["frame"],
                category=pd.array(CLASSES).take(boxes["cls"]),
                **{"qw": np.cos(boxes["yaw"] / 2), "qx": 0.0, "qy": 0.0, "qz": np.sin(boxes["yaw"] / 2)},
            )
            .drop(columns=["frame", "cls", "yaw"])
            .reset_index(drop=True)
        )

    labels, predictions = map(table, _scenes(frames, 75, 175, len(CLASSES), 120, rng))
    predictions.to_feather(folder / "detections.feather")
    for log, boxes in labels.groupby("log_id"):
        (folder / str(log)).mkdir(exist_ok=True)
        boxes.drop(columns="log_id").reset_index(drop=True).to_feather(folder / str(log) / "annotations.feather")


def _write_kitti(folder: Path, frames: int, rng: np.random.Generator) -> None:
    """As in the download, the labels hold twice the frames that are predicted."""
    labels, predictions = _scenes(2 * frames, 7, 20, 3, 30, rng)
    for name, boxes in (("label_2", labels), ("results", predictions[predictions["frame"] < frames])):
        depth = boxes["x"] + 35
        middle, half = 620 - 720 * boxes["y"] / depth, 360 * boxes["height"] / depth
        columns = [
            *(boxes["cls"].map(dict(enumerate(["Car", "Pedestrian", "Cyclist"]))), 0 * depth, boxes["frame"] % 3),
            *(boxes["yaw"], middle - half, 180 - half, middle + half, 180 + half),
            *(boxes["height"], boxes["width"], boxes["length"], -boxes["y"], boxes["z"], depth, boxes["yaw"]),
            *([boxes["score"]] if "score" in boxes else []),
        ]
        table = pd.DataFrame({place: column.to_numpy() for place, column in enumerate(columns)}).round(4)
        lines = pd.Series(table.to_csv(sep=" ", header=False, index=False).splitlines(keepends=True))
        (folder / name).mkdir(exist_ok=True)
        for frame, text in lines.groupby(boxes["frame"].to_numpy()).agg("".join).items():
            (folder / name / f"{frame:06d}.txt").write_text(text)


def _write_waymo(folder: Path, frames: int, rng: np.random.Generator) -> None:
    for name, boxes in zip(("gt.bin", "predictions.bin"), _scenes(frames, 65, 120, 4, 70, rng), strict=True):
        _waymo_objects(boxes).tofile(folder / name)


def _waymo_objects(boxes: pd.DataFrame) -> np.ndarray:
    """Every object has the same length here, so the message is a table of bytes."""

    def field(tag: int, values: object, dtype: str = "u1") -> np.ndarray:
        content = np.ascontiguousarray(values, dtype).view(np.uint8).reshape(len(boxes), -1)
        return np.insert(content, 0, tag, axis=1)

    def message(tag: int, *fields: np.ndarray) -> np.ndarray:
        content = np.hstack(fields)
        return field(tag, np.insert(content, 0, content.shape[1], axis=1))

    frame, sides = boxes["frame"].to_numpy(), ["x", "y", "z", "width", "length", "height", "yaw"]
    box = message(0x0A, *(field(8 * number + 1, boxes[side], "<f8") for number, side in enumerate(sides, 1)))
    points = [field(0x38, boxes["points"])] if "points" in boxes else []
    score = [field(0x15, boxes["score"], "<f4")] if "score" in boxes else []
    logs = np.array([b"\x22\x0esynthetic-%04d" % log for log in range(frame.max() // 198 + 1)])
    micros = (1_550_000_000_000_000 + 100_000 * frame)[:, None] >> 7 * np.arange(8) & 127 | [128] * 7 + [0]
    log = logs[frame // 198].view(np.uint8).reshape(len(boxes), -1)
    return message(0x0A, message(0x0A, box, field(0x18, boxes["cls"] + 1), *points), *score, log, field(0x28, micros))

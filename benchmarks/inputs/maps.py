"""Map lines in MapTR's JSON."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from benchmarks.harness import Files
from benchmarks.inputs import generated
from benchmarks.inputs.boxes import frame_ids
from bevlens.metrics.data.arrays import Floats

CLASSES = ("divider", "ped_crossing", "boundary")
LABEL_TYPES = (0, 0, 0, 0, 1, 1, 1, 2, 2, 2)
PREDICTED = 50
NEAR_A_LABEL = 30  # of the predictions; the others lie anywhere
HALF_WINDOW_M = np.array([30.0, 15.0])
NAMES = "map_labels.json", "map_predictions.json"


def line_files(frames: int, seed: int, **shape: int) -> Files:
    """10 labelled and 50 predicted lines in each of the frames that the boxes have."""
    return generated(("lines", frames, *shape.values(), seed), lambda to: _write(to, frames, seed, **shape), *NAMES)


def _write(folder: Path, frames: int, seed: int, points: int = 20) -> None:
    random = np.random.default_rng(seed)
    texts: tuple[list[msgspec.Raw], ...] = [], []
    for token in frame_ids(frames):
        for side, vectors in zip(texts, _frame(random, points), strict=True):
            side.append(msgspec.Raw(msgspec.json.encode({"sample_token": token, "vectors": vectors})))
    for name, key, side in zip(NAMES, ("GTs", "results"), texts, strict=True):
        (folder / name).write_bytes(msgspec.json.encode({key: side}))


def _frame(random: np.random.Generator, points: int) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    types = np.concatenate([LABEL_TYPES, random.integers(3, size=PREDICTED - NEAR_A_LABEL)])
    lines = _lines(random, types, points)
    source = np.concatenate([np.arange(NEAR_A_LABEL) % len(LABEL_TYPES), np.arange(len(LABEL_TYPES), len(types))])
    error_m = random.exponential(1.0, PREDICTED)
    predicted = lines[source] + error_m[:, None, None] * random.normal(size=(PREDICTED, 1, 2))
    predicted += random.normal(0, 1 / points, predicted.shape)
    backwards = random.random(PREDICTED) < 0.5
    predicted[backwards] = predicted[backwards, ::-1]
    scores = random.random(PREDICTED) * np.where(np.arange(PREDICTED) < NEAR_A_LABEL, 1 / (1 + error_m), 0.3)
    predictions = [
        vector | {"confidence_level": score}
        for vector, score in zip(_vectors(predicted, types[source].tolist()), scores.tolist(), strict=True)
    ]
    return _vectors(lines[: len(LABEL_TYPES)], LABEL_TYPES), predictions


def _lines(random: np.random.Generator, types: Any, points: int) -> Floats:
    """Arcs that run roughly along the road, and closed rectangles across it for crossings."""
    count, along = len(types), np.linspace(-0.5, 0.5, points)
    length = random.uniform(5, 55, (count, 1))
    arcs = length * (along + 1j * random.normal(0, 0.15, (count, 1)) * along**2)
    ring = np.interp(along, np.linspace(-0.5, 0.5, 5), np.array([2 + 6j, -2 + 6j, -2 - 6j, 2 - 6j, 2 + 6j]))
    shapes = np.where(types[:, None] == 1, ring, arcs) * np.exp(1j * random.normal(0, 0.15, (count, 1)))
    lines = np.stack([shapes.real, shapes.imag], axis=-1)
    room = np.maximum(HALF_WINDOW_M - np.abs(lines).max(axis=1, keepdims=True), 0)
    placed: Floats = lines + room * random.uniform(-1, 1, (count, 1, 2))
    return placed


def _vectors(lines: Floats, types: Sequence[int]) -> list[dict[str, Any]]:
    # Through float32, which gives the 17 digits that a model's file has.
    return [
        {"pts": line, "pts_num": len(line), "cls_name": CLASSES[kind], "type": kind}
        for line, kind in zip(lines.astype(np.float32).tolist(), types, strict=True)
    ]

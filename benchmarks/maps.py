"""Vector maps: MapTR's mAP against a numpy, scipy and shapely baseline, and a slider move."""

import json
import sys
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from benchmarks.harness import BEVLENS, Process, faster, generated, note, timed, timed_process
from bevlens.metrics import load
from bevlens.metrics.data.arrays import Floats

PEER = Path(__file__).parent / "peers" / "map_ap.py"
CLASSES = ("divider", "ped_crossing", "boundary")
LABEL_TYPES = (0, 0, 0, 0, 1, 1, 1, 2, 2, 2)
PREDICTED = 50
NEAR_A_LABEL = 30  # of the predictions; the others lie anywhere
HALF_WINDOW_M = np.array([30.0, 15.0])


def write_maps(folder: Path, frame_ids: Sequence[str], seed: int = 0, points: int = 20) -> tuple[Path, Path]:
    """Synthetic MapTR labels and predictions for these frames: 10 and 50 lines in each. Returns both files."""
    random = np.random.default_rng(seed)
    paths = folder / "map_labels.json", folder / "map_predictions.json"
    texts: tuple[list[msgspec.Raw], ...] = [], []
    for token in frame_ids:
        for side, vectors in zip(texts, _frame(random, points), strict=True):
            side.append(msgspec.Raw(msgspec.json.encode({"sample_token": token, "vectors": vectors})))
    for path, key, side in zip(paths, ("GTs", "results"), texts, strict=True):
        path.write_bytes(msgspec.json.encode({key: side}))
    return paths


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


def _inputs(frames: int, points: int, seed: int) -> tuple[Path, Path]:
    ids = [f"{frame:06d}" for frame in range(frames)]
    folder = generated(f"maps-{frames}-{points}-{seed}", lambda folder: write_maps(folder, ids, seed, points))
    return folder / "map_labels.json", folder / "map_predictions.json"


def _ours(files: tuple[Path, Path]) -> Process:
    return timed_process(BEVLENS, "eval", *files, "--json", "-")


def _against_baseline(frames: int, peer_frames: int, points: int, seed: int, target: float) -> None:
    part = _inputs(peer_frames, points, seed)
    peer = timed_process(sys.executable, PEER, *part)
    found = json.loads(peer.output)
    ours = json.loads(_ours(part).output)["polylines"]["official"]["summary"]["mAP"]
    if abs(ours - found["mAP"]) > 1e-6:
        raise AssertionError(f"mAP is {ours}, but the baseline's is {found['mAP']}")
    whole = _ours(_inputs(frames, points, seed))
    what = f"MapTR mAP, {frames:,} frames, lines of {points:,} points"
    peer_seconds = peer.seconds + found["seconds"] * (frames / peer_frames - 1)
    faster(f"{what}, whole process (baseline scaled from {peer_frames} frames)", whole.seconds, peer_seconds, target)
    note(f"{what}, peak memory", f"{whole.peak_mb:,.0f} MB")


def run(frames: int = 6000, seed: int = 0) -> None:
    _against_baseline(frames, min(frames, 200), 20, seed, target=8)
    _against_baseline(max(frames // 100, 1), max(frames // 300, 1), 1000, seed, target=2)

    task = load(*_inputs(frames, 20, seed)).run().tasks["polylines"]
    thresholds = cycle(np.linspace(0.5, 3, 50).tolist())  # more than a task remembers
    seconds = timed(lambda: task.score({"chamfer": next(thresholds), "score": 0.3}).headline_figures(), 20)  # type: ignore[attr-defined]
    note(f"Slider move, {frames * PREDICTED:,} predicted lines", f"{seconds * 1000:.1f} ms")

"""nuScenes against its devkit, a slider move against one run of it, and the overlap kernel against shapely."""

import json
from itertools import cycle

import numpy as np
import shapely

from benchmarks.harness import PEERS, against, evaluated, faster, official, peer_python, timed, timed_process
from benchmarks.inputs.nuscenes import nuscenes_files
from bevlens.metrics import load
from bevlens.metrics.geometry.boxes import box_iou, footprints

OVERLAPS = 200_000


def run(frames: int = 6019, seed: int = 0) -> None:
    folder, results = nuscenes_files(frames, seed)
    ours = evaluated((folder, results), repeats=3)
    devkit = timed_process(peer_python("nuscenes", ["nuscenes-devkit==1.2.0"]), PEERS / "nuscenes_devkit.py", folder)
    metrics = official(ours, "boxes")
    assert all(abs(metrics[name] - value) < 1e-6 for name, value in json.loads(devkit.output).items())
    size = f"{frames:,} frames, {results.stat().st_size / 1e6:,.0f} MB"
    faster(f"nuScenes, {size}, whole process (nuscenes-devkit)", ours.seconds, devkit.seconds)
    against("nuScenes peak memory (nuscenes-devkit)", ours.peak_mb, devkit.peak_mb, "MB")

    task = load(folder, results).run().tasks["boxes"]
    for option, low, high in (("distance", 0.5, 4), ("iou", 0.1, 0.7)):
        moves = cycle({option: value, "score": 0.3} for value in np.linspace(low, high, 40).tolist())
        seconds = timed(lambda moves=moves: task.score(next(moves)).headline_metrics(), 40)
        faster(f"Re-match and re-score by {option} (one run of nuscenes-devkit)", seconds, devkit.seconds)
    _overlaps(seed)


def _overlaps(seed: int) -> None:
    random, rows = np.random.default_rng(seed), np.arange(OVERLAPS, dtype=np.int32)
    first, second = (
        (random.uniform(-1, 1, (OVERLAPS, 3)), random.uniform(1, 5, (OVERLAPS, 3)), random.uniform(-4, 4, OVERLAPS))
        for _ in range(2)
    )
    a, b = (shapely.polygons(footprints(*boxes)) for boxes in (first, second))

    def by_shapely() -> np.ndarray:
        shared = shapely.area(shapely.intersection(a, b))
        return shared / (shapely.area(a) + shapely.area(b) - shared)

    assert np.allclose(box_iou(first, second, rows, rows), by_shapely(), atol=1e-9)
    ours = timed(lambda: box_iou(first, second, rows, rows))
    faster(f"Rotated IoU of {OVERLAPS:,} overlapping pairs (shapely's array calls)", ours, timed(by_shapely, 1))

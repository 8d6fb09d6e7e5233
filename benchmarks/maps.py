"""Vector maps: MapTR's mAP against a numpy, scipy and shapely baseline, and a slider move."""

import json
import sys
from itertools import cycle

import numpy as np

from benchmarks.harness import PEERS, evaluated, faster, note, official, timed, timed_process
from benchmarks.inputs.maps import PREDICTED, line_files
from bevlens.metrics import load


def run(frames: int = 6000, seed: int = 0) -> None:
    _against_baseline(frames, min(frames, 200), seed)
    _against_baseline(max(frames // 100, 1), max(frames // 300, 1), seed, points=1000)

    task = load(*line_files(frames, seed)).run().tasks["polylines"]
    thresholds = cycle(np.linspace(0.5, 3, 50).tolist())  # more than a task remembers
    seconds = timed(lambda: task.score({"chamfer": next(thresholds), "score": 0.3}).headline_metrics(), 20)
    note(f"Slider move, {frames * PREDICTED:,} predicted lines", f"{seconds * 1000:.1f} ms")


def _against_baseline(frames: int, peer_frames: int, seed: int, **shape: int) -> None:
    part = line_files(peer_frames, seed, **shape)
    peer = timed_process(sys.executable, PEERS / "map_ap.py", *part)
    found = json.loads(peer.output)
    np.testing.assert_allclose(official(evaluated(part), "polylines")["mAP"], found["mAP"], atol=1e-6)
    whole = evaluated(line_files(frames, seed, **shape))
    what = f"MapTR mAP, {frames:,} frames" + "".join(f", lines of {count:,} {name}" for name, count in shape.items())
    peer_seconds = peer.seconds + found["seconds"] * (frames / peer_frames - 1)
    faster(f"{what}, whole process (baseline scaled from {peer_frames} frames)", whole.seconds, peer_seconds)
    note(f"{what}, peak memory", f"{whole.peak_mb:,.0f} MB")

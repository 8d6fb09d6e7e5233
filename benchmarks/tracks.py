"""HOTA, CLEAR and the identity metrics against TrackEval, on synthetic crowds the size of MOT17's training set."""

import json
import os
from itertools import count
from unittest.mock import patch

from benchmarks.harness import PEERS, evaluated, faster, note, peer_python, timed, timed_process
from benchmarks.inputs.tracks import track_files
from bevlens.metrics.data.subset import EVERYTHING
from bevlens.metrics.evaluation import evaluate
from bevlens.metrics.study import load
from bevlens.metrics.tasks import build_task


def run(frames: int = 5316, seed: int = 0) -> None:
    paths = track_files(frames, seed)
    python = peer_python("trackeval", ["trackeval==1.3.0"])
    process = timed_process(python, PEERS / "trackeval_mot.py", paths[0].parent)
    peer = json.loads(process.output)

    loaded = load(*paths).run()
    task, protocol = loaded.tasks["tracks"], loaded.protocols["tracks"]
    for name, value in loaded.official("tracks").summary.items():
        assert abs(value - peer["metrics"][name]) < 1e-6, (name, value, peer["metrics"][name])

    def from_tables() -> object:
        return protocol.score(build_task(task.labels, task.predictions, protocol), EVERYTHING)

    what, steps = f"Tracking, {frames:,} frames and {len(task.labels):,} labels", count()
    faster(f"{what}: from loaded data", timed(from_tables), peer["scoring_s"])
    with patch.dict(os.environ, BEVLENS_NO_CACHE="1"):
        faster(f"{what}: from files", timed(lambda: evaluate(*paths).to_dict(), 3), peer["total_s"])
    faster(f"{what}: whole process", evaluated(paths).seconds, process.seconds)
    note(f"{what}: a slider move", f"{timed(lambda: task.score({'iou': 0.4 + next(steps) / 50}).summary()):.3f} s")

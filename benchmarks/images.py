"""Image boxes against hotcoco: the twelve COCO metrics, a slider move, and the whole process."""

import json
from itertools import count

import numpy as np

from benchmarks.harness import PEERS, against, evaluated, faster, peer_python, timed, timed_process
from benchmarks.inputs.images import coco_files
from bevlens.metrics.data.subset import EVERYTHING
from bevlens.metrics.protocols.protocol import protocol_named
from bevlens.metrics.readers.recognition import read
from bevlens.metrics.readers.source import Source
from bevlens.metrics.tasks import build_task

PEER = PEERS / "hotcoco_boxes.py"
TURNS = 5


def run(frames: int = 5_000, seed: int = 0) -> None:
    files = coco_files(frames, seed)
    python = peer_python("hotcoco", ["hotcoco==1.3.0"])
    peer = json.loads(timed_process(python, PEER, *files, "--timed").output.splitlines()[-1])

    coco, (labels,) = protocol_named("coco"), read(Source(files[0], is_labels=True))
    (predictions,) = read(Source(files[1], is_labels=False, labels={"images": labels}))

    def twelve_metrics() -> list[float]:
        return list(coco.score(build_task(labels, predictions, coco), EVERYTHING).summary.values())

    np.testing.assert_allclose(twelve_metrics(), peer["metrics"], atol=1e-9)
    size = f"{frames:,} images, {len(predictions):,} detections"
    faster(f"Twelve COCO metrics from loaded data, {size}; hotcoco", timed(twelve_metrics), peer["twelve_s"])

    task, moves = build_task(labels, predictions, coco), count()
    move = timed(lambda: task.score({"iou": 0.5 + next(moves) / 1000, "score": 0.3}).headline_metrics(), 15)
    faster("Image boxes, a move of the IoU slider; hotcoco at one threshold", move, peer["one_threshold_s"])

    turns = [(evaluated(files), timed_process(python, PEER, *files)) for _ in range(TURNS)]
    ours, theirs = (sorted(side)[TURNS // 2] for side in zip(*turns, strict=True))
    faster(f"Image boxes, {size}, whole process; hotcoco", ours.seconds, theirs.seconds)
    against("Image boxes, peak memory; hotcoco", ours.peak_mb, theirs.peak_mb, "MB")

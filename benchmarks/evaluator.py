"""`Evaluator`, update and compute: 3D boxes; image boxes against torchmetrics; layers against BEVFusion's loop."""

import json
from collections.abc import Sequence

import numpy as np

from benchmarks.harness import PEERS, faster, measured, note, peer_python, timed
from benchmarks.inputs.arrays import box_frames, image_frames, layer_frames
from bevlens.metrics import Evaluator

BATCH = 8
DISTINCT_RASTERS = 200


def scored(task: str, labels: Sequence[object], predictions: Sequence[object], **settings: object) -> dict[str, float]:
    evaluator = Evaluator(task, **settings)
    for first in range(0, len(labels), BATCH):
        batch = slice(first, first + BATCH)
        evaluator.update(labels[batch], predictions[batch], range(len(labels))[batch])
    return evaluator.compute().flat()


def bevfusion_miou(labels: Sequence[np.ndarray], predictions: Sequence[np.ndarray]) -> float:
    """Every frame is compared with seven thresholds at once. They are the middle axis, which is quickest in numpy."""
    thresholds = np.arange(35, 70, 5, dtype=np.float32) / 100
    tp, fp, fn = np.zeros((3, len(labels[0]), len(thresholds)))
    for labelled, predicted in zip(labels, predictions, strict=True):
        found = predicted.reshape(len(predicted), 1, -1) >= thresholds[:, None]
        wanted = labelled.reshape(len(labelled), 1, -1)
        for total, cells in ((tp, found & wanted), (fp, found & ~wanted), (fn, ~found & wanted)):
            total += cells.sum(axis=2)
    return float((tp / (tp + fp + fn + 1e-7)).max(axis=1).mean())


def run(frames: int = 6_000, seed: int = 0) -> None:
    boxes = box_frames(frames, seed)
    note(f"Evaluator, {frames:,} frames of 300 boxes", f"{timed(lambda: scored('boxes', *boxes), 3):.3g} s")

    rasters = [[side[frame % len(side)] for frame in range(frames)] for side in layer_frames(DISTINCT_RASTERS, seed)]
    ours = scored("layers", *(side[:50] for side in rasters), protocol="bevfusion")["layers/official/mIoU"]
    np.testing.assert_allclose(ours, bevfusion_miou(*(side[:50] for side in rasters)), atol=1e-9)
    seconds = (
        timed(lambda: scored("layers", *rasters, protocol="bevfusion"), 1),
        timed(lambda: bevfusion_miou(*rasters), 1),
    )
    faster(f"Evaluator, {frames:,} frames of six layers; BEVFusion's loop in numpy", *seconds)

    images = image_frames(frames, seed)
    python = peer_python(
        "torchmetrics", ["torch", "torchvision", "torchmetrics==1.9.0", "faster-coco-eval", "pycocotools"]
    )
    peer = json.loads(measured(python, PEERS / "torchmetrics_map.py", frames, seed).output.splitlines()[-1])
    np.testing.assert_allclose(scored("images", *images, protocol="coco")["images/official/AP"], peer["AP"], atol=1e-6)
    seconds = timed(lambda: scored("images", *images, protocol="coco"), 3)
    faster(f"Evaluator, {frames:,} images of 100 boxes; torchmetrics with {peer['backend']}", seconds, peer["seconds"])

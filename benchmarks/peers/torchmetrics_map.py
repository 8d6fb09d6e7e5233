"""Time torchmetrics' update and compute with each back end: FRAMES SEED. The last line is JSON, of the fastest."""

import json
import sys
import time
from pathlib import Path

import torch
from torchmetrics.detection import MeanAveragePrecision

sys.path.insert(0, str(Path(__file__).parents[1] / "inputs"))
from arrays import image_frames

BATCH = 8
labels, predictions = (
    [{key: torch.from_numpy(values) for key, values in frame.items()} for frame in side]
    for side in image_frames(*map(int, sys.argv[1:]))
)


def scored(backend):
    start, metric = time.perf_counter(), MeanAveragePrecision(backend=backend)
    for first in range(0, len(labels), BATCH):
        metric.update(predictions[first : first + BATCH], labels[first : first + BATCH])
    return {"AP": float(metric.compute()["map"]), "seconds": time.perf_counter() - start, "backend": backend}


print(json.dumps(min(map(scored, ("faster_coco_eval", "pycocotools")), key=lambda each: each["seconds"])))

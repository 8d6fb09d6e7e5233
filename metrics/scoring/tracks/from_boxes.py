"""Boxes with a track id on both sides, scored as tracks."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.image_boxes import EDGES
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.data.tracks import first_repeat
from bevlens.metrics.scoring.objects.task import ObjectTask
from bevlens.metrics.scoring.tracks.task import Closeness, TrackRules, TrackTask, rectangles


def has_image_boxes(objects: Objects) -> bool:
    """Trackers that work in 3D alone fill these columns with one placeholder."""
    if not all(side in objects.extra and objects.extra[side].dtype.kind in "iuf" for side in EDGES):
        return False
    return not len(objects) or bool((objects.extra["bottom"] > objects.extra["top"]).any())


def image_corners(boxes: Boxes) -> Floats:
    return np.column_stack([boxes.extra[side] for side in EDGES]).astype(float)


def tracks_of(boxes: ObjectTask[Boxes], rules: TrackRules | None) -> TrackTask:
    """Rows are those of the boxes task. Nothing is measured until it is scored. Unusable ids raise an InputError."""
    closeness = {
        name: Closeness(measure, boxes.shape.extents)
        for name, measure in boxes.measures.items()
        if name in ("iou", "iou3d", "distance")
    }
    if has_image_boxes(boxes.predictions) and has_image_boxes(boxes.labels):
        closeness["iou2d"] = rectangles("Image IoU", image_corners)
    own = TrackRules(
        prepare=lambda predictions, labels: (predictions, labels, len(boxes.classes)),
        roles=lambda predictions, labels: boxes.benchmark_roles,
    )
    if boxes.rules.measure == "distance":
        own = replace(own, measure="distance", threshold=boxes.rules.threshold)
    task = TrackTask(boxes.labels, boxes.predictions, closeness, rules or own, [])
    for side in (task.predictions, task.labels):
        _check_ids(side, len(task.classes))
    return task


def _check_ids(boxes: Boxes, classes: int) -> None:
    scored = np.flatnonzero(boxes.cls < classes)
    track = boxes.extra["track"][scored]
    if (missing := pd.isna(track) | (track == -1) | (track == "")).any():
        raise boxes.error(scored[missing.argmax()], "track", "this box has no track id.")
    if (twice := first_repeat(boxes.frame[scored].astype(np.int64) * classes + boxes.cls[scored], track)) is not None:
        raise boxes.error(scored[twice], "track", f"{track[twice]} is in this frame twice.")

"""A track task, from files of tracks or from boxes with a track id on both sides."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.frames import pair_frames
from bevlens.metrics.data.image_boxes import EDGES
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.data.subset import EVERYTHING, Subset
from bevlens.metrics.data.tracks import ANY_CLASS, Tracks, first_repeat
from bevlens.metrics.runtime.errors import InputError, some_of
from bevlens.metrics.scoring.objects.measured import MeasuredObjects
from bevlens.metrics.scoring.task import NO_OPTIONS, Options, RowCount, Sides, Task
from bevlens.metrics.scoring.tracks.identities import clock_of
from bevlens.metrics.scoring.tracks.measured import Closeness, MeasuredTracks, TrackRules, rectangles
from bevlens.metrics.scoring.tracks.result import TrackResult


class TrackTask(MeasuredTracks, Task):
    def score(self, options: Options = NO_OPTIONS, subset: Subset = EVERYTHING) -> TrackResult:
        return TrackResult(self, self.resolved(options), subset)


def track_task(labels: Tracks, predictions: Tracks, rules: TrackRules | None = None) -> TrackTask:
    if (labels.along_m is None) != (predictions.along_m is None):
        problem = f"holds {predictions.origin.format} tracks, but the labels are {labels.origin.format}."
        raise InputError(problem, predictions.origin.path)
    read = Sides(predictions, labels)
    frames, of_labels, of_predictions, warnings, _ = pair_frames(
        labels.frames, predictions.frames, labels.origin, predictions.origin
    )
    if predictions.classes == (ANY_CLASS,):  # a tracker that names no class may find a label of any
        labels = labels.with_classes((), dict.fromkeys(labels.classes, ANY_CLASS))
    elif labels.along_m is None and len(labels) and len(predictions):
        named = [[side.classes[each] for each in np.unique(side.cls)] for side in read]
        if set(map(str.casefold, named[0])).isdisjoint(map(str.casefold, named[1])):
            warnings.append("No predicted class ({}) is among the labelled ones ({}).".format(*map(some_of, named)))
    predictions = predictions.on_frames(frames, of_predictions).with_classes(labels.classes)
    labels = labels.on_frames(frames, of_labels).with_classes(predictions.classes)
    overlap = rectangles("IoU" if labels.along_m is None else "Footprint IoU", lambda tracks: tracks.corners)
    closeness = {} if labels.corners is None or predictions.corners is None else {"iou": overlap}
    task = TrackTask(labels, predictions, closeness, rules or TrackRules(), warnings)
    task.rows = Sides(*(RowCount.of(was, len(was) - len(now)) for was, now in zip(read, task.tables, strict=True)))
    return task


def has_image_boxes(objects: Objects) -> bool:
    """Trackers that work in 3D alone fill these columns with one placeholder."""
    if not all(side in objects.extra and objects.extra[side].dtype.kind in "iuf" for side in EDGES):
        return False
    return not len(objects) or bool((objects.extra["bottom"] > objects.extra["top"]).any())


def image_corners(boxes: Boxes) -> Floats:
    return np.column_stack([boxes.extra[side] for side in EDGES]).astype(float)


def tracks_of(boxes: MeasuredObjects[Boxes], rules: TrackRules | None) -> TrackTask:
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
    task.rows, task.cuts_scenes = boxes.rows, boxes.cuts_scenes
    for side in task.tables:
        _check_ids(side, len(task.classes))
    _check_order(boxes.labels)
    return task


def _check_order(labels: Boxes) -> None:
    """Without a clock, frames count as the labels list them. Shards may each hold any frames of a scene."""
    if len(labels.origin.shards) > 1 and len(labels) and clock_of(labels.frames, labels) is None:
        shard = pd.Series(np.searchsorted([before for before, _ in labels.origin.shards], labels.row))
        if shard.groupby(labels.frames.scene_index[labels.frame]).nunique().max() > 1:
            problem = "the frames of a scene lie in several files, and nothing tells their order."
            raise InputError(f"{problem} Number the frames, or add a time column.", labels.origin.path)


def _check_ids(boxes: Boxes, classes: int) -> None:
    scored = np.flatnonzero(boxes.cls < classes)
    track = boxes.extra["track"][scored]
    if (missing := pd.isna(track) | (track == -1) | (track == "")).any():
        raise boxes.error(scored[missing.argmax()], "track", "this box has no track id.")
    if (twice := first_repeat(boxes.frame[scored].astype(np.int64) * classes + boxes.cls[scored], track)) is not None:
        raise boxes.error(scored[twice], "track", f"{track[twice]} is in this frame twice.")

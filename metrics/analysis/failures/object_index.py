"""A task's predictions followed by its labels, as one table."""

import re
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bevlens.metrics.data.arrays import Bools, Floats, Ints
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.runtime.parallel import kernel
from bevlens.metrics.scoring.objects.measured import MeasuredObjects
from bevlens.metrics.scoring.task import Side
from bevlens.metrics.scoring.tracks.identities import time_ranks

HALF_RISK_M = 10.0
PATH_HALF_WIDTH_M = 2.0
_VULNERABLE = re.compile(
    r"pedestrian|person|people|child|rider|cycl|bike|scooter|moped|wheelchair|stroller|wheeled.device|^ped$", re.I
)


class ObjectIndex:
    """What is known of each object before any threshold is set."""

    def __init__(self, task: MeasuredObjects) -> None:
        self.task, self.first_label = task, len(task.predictions)
        self.cls: Ints = np.concatenate([task.predictions.cls, task.labels.cls], dtype=np.int16)
        self.frame: Ints = np.concatenate([task.predictions.frame, task.labels.frame])

    def __len__(self) -> int:
        return len(self.cls)

    def row(self, side: Side, index: int) -> int:
        return index if side == "prediction" else self.first_label + index

    def object_at(self, row: int) -> tuple[Side, int]:
        return ("prediction", int(row)) if row < self.first_label else ("label", int(row) - self.first_label)

    @cached_property
    def range_m(self) -> Floats | None:
        return None if self.task.range_m is None else np.concatenate(self.task.range_m)

    @cached_property
    def reach_m(self) -> float:
        """How far nearly all the labels that count lie, rounded up to whole dozens of metres."""
        counted = (
            () if self.range_m is None else self.range_m[self.first_label :][self.task.benchmark_roles.labels.counts]
        )
        return 12.0 * max(float(np.ceil(np.quantile(counted, 0.99) / 12)), 2) if len(counted) else 60.0

    @cached_property
    def risk(self) -> NDArray[np.float32]:
        """If the object is wholly missed or false."""
        task = self.task
        if task.positions is None or self.range_m is None:
            size = np.concatenate([task.shape.size(table) for table in task.tables])
            risk = size / (size + task.shape.size_scale(task.labels).edges[-1])
        else:
            in_path = np.concatenate(
                [(xy[:, 0] >= 0) & (np.abs(xy[:, 1]) <= PATH_HALF_WIDTH_M) for xy in task.positions]
            )
            risk = np.where(in_path, 3.0, 1.0) / (1 + self.range_m / HALF_RISK_M)
        if task.shape.has_road_users:
            risk *= np.array([3.0 if _VULNERABLE.search(name) else 1.0 for name in task.labels.classes])[self.cls]
        risk[: self.first_label] *= task.predictions.score.clip(0, 1) / 2
        return np.asarray(risk, np.float32)

    @cached_property
    def next_frame(self) -> Ints:
        """The frame that follows each in time within its scene, or -1."""
        order = np.argsort(self._time)
        follows = np.diff(self.task.frames.scene_index[order]) == 0
        following = np.full(len(order), -1, np.int32)
        following[order[:-1][follows]] = order[1:][follows]
        return following

    @cached_property
    def successor(self) -> Ints:
        """The row of the same track in the next frame of its scene, or -1."""
        task = self.task
        of_predictions, of_labels = (
            _successors(objects, self._time, self.next_frame) for objects in (task.predictions, task.labels)
        )
        of_labels[of_labels >= 0] += self.first_label
        return np.concatenate([of_predictions, of_labels])

    @cached_property
    def _time(self) -> Ints:
        return time_ranks(self.task.frames)

    @cached_property
    def _tracked_in_order(self) -> Ints:
        tracked = np.flatnonzero(self.successor >= 0)
        return tracked[np.argsort(self._time[self.frame[tracked]], kind="stable")]

    def along_track(self, side: Side, index: int, reach: int) -> tuple[Ints, Ints]:
        """The frames of its scene within `reach` steps of an object, and its track's object in each or else -1.

        Both are empty for an object without a track.
        """
        objects, frames, nothing = self.task.tables.of(side), self.task.frames, np.empty(0, np.int32)
        own = objects.frame[index]
        if "track" not in objects.extra or not _is_track(pd.Index(objects.extra["track"][[index]]))[0]:
            return nothing, nothing
        is_near = (np.abs(self._time - self._time[own]) <= reach) & (frames.scene_index == frames.scene_index[own])
        near = np.flatnonzero(is_near)[np.argsort(self._time[is_near])]
        rows = np.concatenate([objects.by_frame[frame] for frame in near])
        rows = rows[np.asarray(objects.extra["track"][rows] == objects.extra["track"][index])]
        if len(set(objects.frame[rows])) < len(rows):
            rows = rows[objects.cls[rows] == objects.cls[index]]
        row_in = dict(zip(objects.frame[rows], rows, strict=True)) | {own: index}
        return near, np.array([row_in.get(frame, -1) for frame in near], np.int32)

    def streaks(self, among: Bools) -> Ints:
        """For each of these rows, where its track's unbroken run of them starts. Any other row has itself."""
        return _streak_starts(self._tracked_in_order, self.successor, among)


@memoized()
def object_index(task: MeasuredObjects) -> ObjectIndex:
    return ObjectIndex(task)


def _is_track(ids: "pd.Index[Any]") -> Bools:
    return np.asarray(ids.notna() & ~ids.astype(str).isin(["", "-1", "-1.0"]))


def _successors(objects: Objects, time: Ints, next_frame: Ints) -> Ints:
    successor = np.full(len(objects), -1, np.int32)
    if "track" not in objects.extra:
        return successor
    code, ids = pd.factorize(objects.extra["track"])
    is_track = np.append(_is_track(pd.Index(ids)), False)
    tracked = np.flatnonzero(is_track[code])
    # A track may change its class. But where a frame holds an id twice, each class has its own numbers.
    for track in (code, code * len(objects.classes) + objects.cls):
        key = track[tracked].astype(np.int64) * len(time) + time[objects.frame[tracked]]
        order = np.argsort(key, kind="stable")
        if np.diff(key[order]).all():
            break
    earlier, later = tracked[order[:-1]], tracked[order[1:]]
    follows = (track[earlier] == track[later]) & (next_frame[objects.frame[earlier]] == objects.frame[later])
    successor[earlier[follows]] = later[follows]
    return successor


@kernel
def _streak_starts(order: Ints, successor: Ints, among: Bools) -> Ints:
    start = np.arange(len(among), dtype=np.int32)
    for row in order:
        if among[row] and among[successor[row]]:
            start[successor[row]] = start[row]
    return start

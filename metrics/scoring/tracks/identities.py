"""Which objects make up each track, and the order of frames in time."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bevlens.metrics.data.arrays import Bools, Ints, Strings
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.readers.grids.folders import counting_order


def time_ranks(frames: Frames, labels: Objects | None = None) -> Ints:
    """Each frame's place when sorted by scene and then by `clock_of`, or else as they are viewed."""
    clock = clock_of(frames, labels)
    return np.argsort(np.lexsort((np.arange(len(frames)) if clock is None else clock, frames.scene_index)))


def clock_of(frames: Frames, labels: Objects | None = None) -> NDArray[Any] | None:
    """Numbers that rise with time: the frames' times or numbers, the labels' times, or names such as frame_2."""
    return next((each.to_numpy() for each in _clocks(frames, labels) if len(each) and each.notna().all()), None)


def _clocks(frames: Frames, labels: Objects | None) -> Iterator[pd.Series]:
    yield from (pd.to_numeric(pd.Series(each), errors="coerce") for each in (frames.extra.get("time"), frames.ids))
    if labels is not None and "time" in labels.extra:
        times = pd.to_numeric(pd.Series(np.asarray(labels.extra["time"])), errors="coerce")
        yield times.groupby(labels.frame).min().reindex(range(len(frames)))
    patterns = {(scene, re.sub(r"\d+", "0", name)) for scene, name in zip(frames.scene, frames.ids, strict=True)}
    if len(patterns) == len(frames.scenes):
        yield pd.Series([counting_order(name) for name in frames.ids], dtype=object).rank()


class Identities:
    """The tracks of one side. An id names one track within a scene and class."""

    def __init__(self, objects: Objects, time_rank: Ints) -> None:
        self.objects, self.time = objects, time_rank[objects.frame]
        code, ids = pd.factorize(objects.extra["track"])
        cell = objects.frames.scene_index[objects.frame].astype(np.int64) * len(objects.classes) + objects.cls
        self.track, keys = pd.factorize(cell * len(ids) + code)  # of each object
        self.cell, id_code = np.divmod(keys, max(len(ids), 1))  # of each track: scene × classes + class
        self.scene, self.cls = np.divmod(self.cell, max(len(objects.classes), 1))
        self.ids: Strings = np.array([str(name).removesuffix(".0") for name in ids], object)[id_code]

    def __len__(self) -> int:
        return len(self.cell)

    @cached_property
    def in_order(self) -> Ints:
        """The objects, track by track in order of time."""
        return np.argsort(self.track * len(self.objects.frames) + self.time, kind="stable")

    def lengths(self, counted: Bools) -> Ints:
        return np.bincount(self.track[counted], minlength=len(self))

    def by_cell(self, tracks: Ints | Bools | slice, weights: np.ndarray | None = None) -> np.ndarray:
        """(scenes, classes): how often these tracks occur, or the sum of their weights."""
        shape = len(self.objects.frames.scenes), len(self.objects.classes)
        return np.bincount(self.cell[tracks], weights, shape[0] * shape[1]).reshape(shape)

"""Label grids and predicted grids, paired by frame and read one pair at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from bevlens.metrics.data.arrays import Bools, Ints
from bevlens.metrics.data.frames import FramePairing, pair_frames
from bevlens.metrics.data.grids import NO_CLASS, GridLayout, Grids, Ids, flat, looked_up
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.parallel import in_parts, thread_map

Value = TypeVar("Value")

NO_MASK = "none"


class Cells(NamedTuple):
    """One frame, as (x, y, z) or (row, column, 1). Ids are positions in the layout's classes, or NO_CLASS."""

    labels: Ids
    predictions: NDArray[Any]  # ids, or probabilities
    masks: Mapping[str, Bools]

    def scored(self, mask: str) -> Bools:
        labelled: Bools = self.labels != NO_CLASS
        return labelled if mask == NO_MASK else labelled & self.masks[mask]

    def predicted_ids(self, score: float) -> Ids:
        return self.predictions if self.predictions.dtype.kind != "f" else (self.predictions >= score).view(np.uint8)


class GridPairs:
    def __init__(self, labels: Grids, predictions: Grids) -> None:
        self.labels, self.predictions = labels, predictions
        self.frames, of_labels, of_predictions, self.warnings, _ = _paired(labels, predictions)
        self.label_of, self.prediction_of = (_inverse(side, len(self.frames)) for side in (of_labels, of_predictions))
        self.masks, self.has_probabilities = labels.masks, predictions.has_probabilities
        self.is_image = labels.layout.shape is None
        self.layout = _shared_layout(labels.layout, predictions)

    @property
    def key(self) -> tuple[list[int], ...]:
        """What counts depend on besides the files: which are paired, and in which scenes."""
        return self.label_of.tolist(), self.prediction_of.tolist(), self.frames.scene_index.tolist()

    def read(self, frame: int) -> Cells:
        labels, masks = self.labels.read(self.label_of[frame])
        if self.has_probabilities:
            occupied = (np.arange(NO_CLASS) != self.labels.layout.free).view(np.uint8)
            labels = looked_up(flat(labels), occupied, 0, NO_CLASS).reshape(labels.shape)
        if self.prediction_of[frame] >= 0:
            return Cells(labels, self.predictions.read(self.prediction_of[frame], labels.shape).values, masks)
        if self.has_probabilities:
            return Cells(labels, np.zeros(labels.shape, np.float32), masks)
        return Cells(labels, np.full(labels.shape, NO_CLASS if self.is_image else self.layout.free, np.uint8), masks)

    def map(self, measure: Callable[[int, Cells], Value], frames: Sequence[int] | Ints, doing: str) -> Iterator[Value]:
        """`measure(frame, cells)` for each of the frames, in threads and with progress."""

        def measured(part: Ints) -> list[Value]:
            each = thread_map(lambda frame: measure(frame, self.read(frame)), part.tolist())
            return list(progress.track(each, len(part), doing))

        return chain.from_iterable(in_parts(measured, np.asarray(frames), doing))


def _paired(labels: Grids, predictions: Grids) -> FramePairing:
    """A split is made of whole scenes, so a frame that is missing from a predicted scene counts as missed."""
    pairing = pair_frames(labels.frames, predictions.frames, labels.origin, predictions.origin)
    if not labels.origin.holds_splits:
        return pairing
    scene = labels.frames.scene_index
    in_split = np.isin(scene, scene[pairing.of_labels >= 0])
    origin = replace(labels.origin, holds_splits=False)
    pairing = pair_frames(labels.frames[in_split], predictions.frames, origin, predictions.origin)
    if not in_split.all():
        counts = f"{len(pairing.frames.scenes):,} of {len(labels.frames.scenes):,} scenes with labels"
        pairing.warnings.insert(0, f"Predictions cover {counts}; only their {in_split.sum():,} frames are scored.")
    return pairing._replace(of_labels=np.where(in_split, np.cumsum(in_split) - 1, -1))


def _inverse(positions: Ints, count: int) -> Ints:
    inverse = np.full(count, -1)
    inverse[positions[positions >= 0]] = np.flatnonzero(positions >= 0)
    return inverse


def _shared_layout(layout: GridLayout, predictions: Grids) -> GridLayout:
    """Probabilities tell only free from occupied. Class ids may add classes that no label has."""
    if predictions.has_probabilities:
        return replace(layout, classes=predictions.classes, values=(0, 1), free=0, drivable=())
    added = slice(len(layout.classes), None)
    return replace(
        layout,
        classes=layout.classes + predictions.classes[added],
        values=layout.values + predictions.layout.values[added],
    )

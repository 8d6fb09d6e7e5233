"""Counting cells once, by mask, range band and height layer, so that those controls become sums.

A matrix has a row for each labelled class. Its columns are the predicted classes followed by "no class", or for
probabilities the 101 levels from 0 to 1. The first mask is always "none".
"""

import threading
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.grids import NO_CLASS, GridLayout, Ids, flat
from bevlens.metrics.data.subset import EVERYTHING, Subset
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.limits import Limit
from bevlens.metrics.runtime.parallel import in_parts, kernel, thread_map
from bevlens.metrics.scoring.grids.bands import BandCounts, joined, range_bands
from bevlens.metrics.scoring.grids.pairs import Cells, GridPairs

LEVELS = np.arange(101) / 100
DEFAULT_SCORE = 0.5
COUNTERS = Limit(2**27, "counters needed (range bands × layers × mask combinations × classes²)")

# What a column holds, seen from above: a bit for each of these, repeated for each mask.
_SEEN, _LABELLED_DRIVABLE, _PREDICTED_DRIVABLE, _WRONGLY_FREE = 1, 2, 4, 8


@dataclass(frozen=True)
class Scope:
    """What one pass over the files counts."""

    subset: Subset = EVERYTHING
    layers: range | None = None
    score: float = DEFAULT_SCORE


class Tally(NamedTuple):
    cells: Ints  # (masks, bands, layers, rows, columns)
    drivable: Ints  # (masks, bands, 2, 2): columns seen from above, by label and prediction
    by_frame: Ints  # (frames, masks, 3, columns): cells that agree, by column; all by column; all by row
    wrongly_free: Ints  # (frames, masks, bands): columns
    by_band: BandCounts | None = None  # as `by_frame`, with bands before the masks


def level_of(score: float) -> int:
    """The first level that reaches a score."""
    return int(np.searchsorted(LEVELS, score))


def tally(pairs: GridPairs, scope: Scope, frames: Ints) -> Tally:
    """Count these frames. The totals by frame are in their order."""
    cells = drivable = np.zeros((), np.int64)
    by_frame, wrongly_free, by_band = [], [], []
    for part in in_parts(partial(_tally, pairs, scope), frames, "Counting cells"):
        cells, drivable = cells + part.cells, drivable + part.drivable
        by_frame.append(part.by_frame)
        wrongly_free.append(part.wrongly_free)
        by_band.append(part.by_band)
    return Tally(cells, drivable, np.concatenate(by_frame), np.concatenate(wrongly_free), joined(by_band))


def _tally(pairs: GridPairs, scope: Scope, frames: Ints) -> Tally:
    counter = _Counter(pairs, scope)
    by_frame = np.zeros((len(frames), len(counter.in_mask), 3, counter.columns), np.int32)
    wrongly_free = np.zeros((*by_frame.shape[:2], counter.shape[0]), np.int32)
    by_band = BandCounts.zeros(pairs.frames, frames, (counter.shape[0], *by_frame.shape[1:]))
    counted = thread_map(lambda frame: counter.add(pairs.read(frame)), frames)
    for index, (totals, columns) in enumerate(progress.track(counted, len(frames), "Counting cells")):
        by_frame[index], wrongly_free[index] = totals.sum(axis=0), columns
        by_band.add(index, totals)
    return Tally(*counter.totals(), by_frame, wrongly_free, by_band)


class _Counter:
    """Counts by combination of masks, which takes one pass whatever their number. Each thread has its own sums."""

    def __init__(self, pairs: GridPairs, scope: Scope) -> None:
        layout, self.pairs = pairs.layout, pairs
        self.rows = len(layout.classes)
        self.columns = len(LEVELS) if pairs.has_probabilities else self.rows + 1
        combinations = np.arange(2 ** len(pairs.masks))
        self.in_mask = (2 * combinations + 1) >> np.arange(len(pairs.masks) + 1)[:, None] & 1
        self.free = layout.free or 0
        self.edges = LEVELS.copy()
        self.edges[level_of(scope.score)] = scope.score
        self.layers = layout.layers(None) if scope.layers is None else scope.layers
        self.band = range_bands(layout)
        self.shape = (self.band.max() + 1, len(layout.layers(None)), len(combinations), self.rows, self.columns)
        COUNTERS.check(int(np.prod(self.shape)), pairs.labels.origin.path)
        if not pairs.is_image:
            self.band[~scope.subset.keeps_positions(layout.columns_xy)] = -1
        self.marks = self._marks(layout, level_of(scope.score))
        self._sums: dict[int, tuple[Ints, Ints]] = {}

    def add(self, cells: Cells) -> tuple[Ints, Ints]:
        """Add a frame to the sums, and return its own totals by band and its wrongly free columns."""
        if threading.get_ident() not in self._sums:
            self._sums[threading.get_ident()] = self._zeros()
        combination = np.zeros(cells.labels.size, np.uint8)
        for bit, name in enumerate(self.pairs.masks):
            _set_bit(combination, flat(cells.masks[name].view(np.uint8)), bit)
        predictions = flat(cells.predictions)
        if self.pairs.has_probabilities:
            # Compared in the file's own precision, as `probabilities >= 0.7` does.
            kind = np.promote_types(predictions.dtype, np.float32)
            edges = self.edges.astype(predictions.dtype).astype(kind)
            predictions = flat(_levels(flat(predictions.astype(kind, copy=False)), edges))
        band = np.zeros(cells.labels.size, np.int8) if self.pairs.is_image else self.band.ravel()
        layers = (self.layers.start, self.layers.stop)
        sums = self._sums[threading.get_ident()]
        matrix, wrongly_free = _count(
            flat(cells.labels), predictions, combination, band, layers, self.free, self.marks, *sums
        )
        return _margins(matrix, self.in_mask, self.pairs.has_probabilities), wrongly_free

    def totals(self) -> tuple[Ints, Ints]:
        (cells, drivable), *others = list(self._sums.values()) or [self._zeros()]
        for more in others:
            cells += more[0]
            drivable += more[1]
        return np.stack([cells[:, :, chosen > 0].sum(axis=2) for chosen in self.in_mask]), drivable

    def _zeros(self) -> tuple[Ints, Ints]:
        return np.zeros(self.shape, np.int64), np.zeros((len(self.in_mask), self.shape[0], 2, 2), np.int64)

    def _marks(self, layout: GridLayout, cut: int) -> Ints:
        """(combinations, rows, columns): the bits that such a cell sets in its column."""
        label, column = np.ogrid[: self.rows, : self.columns]
        called_free = column < cut if self.pairs.has_probabilities else np.isin(column, (self.free, self.rows))
        bits = _SEEN + _WRONGLY_FREE * ((label != self.free) & called_free)
        bits += _LABELLED_DRIVABLE * np.isin(label, layout.drivable)
        bits += _PREDICTED_DRIVABLE * np.isin(column, layout.drivable)
        marks: Ints = (16 ** np.arange(len(self.in_mask)) @ self.in_mask)[:, None, None] * bits
        return marks


@kernel
def _set_bit(bits: Ids, mask: Ids, bit: int) -> None:
    value = np.uint8(1 << bit)
    for i in range(len(bits)):
        bits[i] |= value if mask[i] else np.uint8(0)


@kernel
def _levels(probabilities: Floats, edges: Floats) -> Ids:
    """The last edge that each probability reaches. Edges lie within a hundredth of their place."""
    levels = np.empty(len(probabilities), np.uint8)
    for i in range(len(levels)):
        level = min(int(probabilities[i] * 100) + 2, 100)
        while probabilities[i] < edges[level]:
            level -= 1
        levels[i] = level
    return levels


@kernel
def _count(
    labels: Ids,
    predictions: Ids,
    combination: Ids,
    band: Ints,
    layers: tuple[int, int],
    free: int,
    marks: Ints,
    cells: Ints,
    drivable: Ints,
) -> tuple[Ints, Ints]:
    """Add to `cells` and `drivable`. Returns the frame's matrices by band, and its wrongly free columns."""
    bands, depth, combinations, rows, columns = cells.shape
    # Most cells are free in both. They go to a table that fits the fastest cache.
    empty = np.zeros((bands, depth, combinations), np.int64)
    empty_marks = marks[:, free, free].copy()
    matrix = np.zeros((bands, combinations, rows, columns), np.int32)
    wrongly_free = np.zeros((len(drivable), bands), np.int64)
    for column in range(len(band)):
        if band[column] < 0:
            continue
        ring, above = np.uint64(band[column]), 0
        # Unsigned indices spare numba's test for negative ones.
        for layer in range(np.uint64(layers[0]), np.uint64(layers[1])):
            i = np.uint64(column * depth) + layer
            label, prediction, masks = labels[i], predictions[i], combination[i]
            if label == free and prediction == free:
                empty[ring, layer, masks] += 1
                above |= empty_marks[masks]
            elif label != NO_CLASS:
                prediction = min(prediction, np.uint8(columns - 1))
                cells[ring, layer, masks, label, prediction] += 1
                matrix[ring, masks, label, prediction] += 1
                above |= marks[masks, label, prediction]
        for mask in range(len(drivable)):
            bits = np.uint64(above >> 4 * mask)
            drivable[mask, ring, np.uint64(bits >> 1 & 1), np.uint64(bits >> 2 & 1)] += np.int64(bits & _SEEN)
            wrongly_free[mask, ring] += np.int64(bits >> 3 & 1)
    for b, z, m in np.ndindex(empty.shape):
        cells[b, z, m, free, free] += empty[b, z, m]
        matrix[b, m, free, free] += empty[b, z, m]
    return matrix, wrongly_free


@kernel
def _margins(matrix: Ints, in_mask: Ints, has_levels: bool) -> Ints:
    """(bands, masks, 3, columns), as in a tally's `by_frame`. At any level, the occupied cells are those that agree."""
    bands, combinations, rows, columns = matrix.shape
    totals = np.zeros((bands, len(in_mask), 3, columns), np.int32)
    for band, combination, row in np.ndindex(bands, combinations, rows):
        for column in range(columns):
            cells = matrix[band, combination, row, column]
            if cells:
                agrees = row == (1 if has_levels else column)
                for mask in range(len(in_mask)):
                    inside = cells * in_mask[mask, combination]
                    totals[band, mask, 0, column] += inside * agrees
                    totals[band, mask, 1, column] += inside
                    totals[band, mask, 2, row] += inside
    return totals

"""Occupancy grids or label maps, counted once and scored under any mask, height band, range and threshold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, Struct

from bevlens.metrics.data.grids import GRID_PACKING, Grids, way_of
from bevlens.metrics.runtime.disk_cache import CacheKey, cached_by_files
from bevlens.metrics.runtime.errors import InputError, some_of
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.scoring.grids.counts import DEFAULT_SCORE, Scope, Tally, tally
from bevlens.metrics.scoring.grids.pairs import NO_MASK, Cells, GridPairs, Value
from bevlens.metrics.scoring.measures import Fraction
from bevlens.metrics.scoring.task import NO_OPTIONS, Measured, Options, RowCount, Sides, checked

_Height = Annotated[float, Meta(ge=-1e9, le=1e9)]


class GridOptions(Struct, forbid_unknown_fields=True):
    mask: str | None = None
    height: tuple[_Height, _Height] | None = None
    score: Fraction | None = None
    tolerance: Annotated[float, Meta(ge=0, le=1e6)] | None = None


@dataclass(frozen=True)
class GridRules:
    mask: str | None = None  # the one that the benchmark needs


class GridSettings(NamedTuple):
    mask: str
    height: tuple[float, float] | None
    score: float
    tolerance: float | None


class MeasuredCells(Measured):
    """What the tasks of the grid family share: two sides whose frames are paired, and read as they are needed."""

    headline = "mIoU"
    has_cells = True  # False where only their counts were kept

    def __init__(self, labels: Grids, predictions: Grids) -> None:
        self.name, self.labels, self.predictions = labels.origin.task, labels, predictions
        self.pairs = pairs = GridPairs(labels, predictions)
        self.frames, self.layout = pairs.frames, pairs.layout
        self.has_probabilities, self.has_positions = pairs.has_probabilities, not pairs.is_image
        sides = (predictions, pairs.prediction_of), (labels, pairs.label_of)
        self.rows = Sides(*(RowCount.of(side, len(side) - int((own >= 0).sum())) for side, own in sides))

    @cached_property
    def furthest_m(self) -> float:
        return float(np.linalg.norm(self.layout.columns_xy, axis=-1).max())

    def _cached(self, meaning: object, count: Callable[[], Value]) -> tuple[Value, CacheKey]:
        """Counts of all frames, kept on disk if both sides are files. `meaning` is how those are read."""
        labels, predictions = self.labels, self.predictions
        is_stored = labels.is_stored and predictions.is_stored
        files = [*labels.files, *labels.side_files, *predictions.files] if is_stored else []
        return cached_by_files((meaning, self.pairs.key), files, count, packing=GRID_PACKING)


class MeasuredGrids(MeasuredCells):
    """`classes` are those that mIoU averages: all of a label map's, and a grid's without free space."""

    def __init__(self, labels: Grids, predictions: Grids, rules: GridRules | None = None) -> None:
        super().__init__(labels, predictions)
        pairs, self.masks = self.pairs, self.pairs.masks
        self.class_ids = np.array(
            [i for i in range(len(self.layout.classes)) if pairs.is_image or i != self.layout.free], int
        )
        self.classes = tuple(self.layout.classes[i] for i in self.class_ids)
        own_mask = "camera" if "camera" in self.masks else (*self.masks, NO_MASK)[0]
        self.default_mask = self._known_mask((rules and rules.mask) or own_mask)
        meaning = [
            (side.origin.format, way_of(side.load), side.layout, side.axes, side.renamed)
            for side in (labels, predictions)
        ]
        self.whole, self.counts_key = self._cached(meaning, lambda: self.count(Scope()))
        self.warnings = [*pairs.warnings, *self._unclassed_warning()]

    def takes(self, option: str, value: object) -> bool:
        is_image = self.pairs.is_image
        return {
            "mask": not is_image,
            "height": not is_image,
            "score": self.has_probabilities,
            "tolerance": is_image or bool(self.layout.drivable),
        }.get(option, False)

    def settings(self, options: Options = NO_OPTIONS) -> GridSettings:
        given = checked(options, GridOptions, self.name)
        self.require_taken(options)
        if given.height and given.height[0] > given.height[1]:
            raise InputError(f"settings for {self.name}: height runs from low to high, such as [0.2, 2.0].")
        mask = self._known_mask(self.default_mask if given.mask is None else given.mask)
        score = DEFAULT_SCORE if given.score is None else round(given.score, 12)
        return GridSettings(mask, given.height, score, given.tolerance)

    @memoized(4)
    def cells(self, frame: int) -> Cells:
        """Labels, predictions and masks of one frame."""
        return self.pairs.read(frame)

    def tally(self, scope: Scope) -> Tally:
        """The counts of a scope. Any but the whole data set means reading its files again, once."""
        return self.whole if scope == Scope() else self.count(scope)

    @memoized(6)
    def count(self, scope: Scope) -> Tally:
        return tally(self.pairs, scope, np.flatnonzero(scope.subset.keeps_frames(self.frames)))

    def _known_mask(self, name: str) -> str:
        if name not in (*self.masks, NO_MASK):
            problem = f"has no mask {name!r}. Choose from {some_of([*self.masks, NO_MASK])}."
            raise InputError(problem, self.labels.origin.path)
        return name

    def _unclassed_warning(self) -> list[str]:
        predicted = self.pairs.prediction_of >= 0
        count = 0 if self.has_probabilities else self.whole.by_frame[predicted, 0, 1, -1].sum()
        text = f"{count:,} labelled cells are predicted as the ignore value. They count as nothing predicted."
        return [text] if count else []

"""Grid tasks whose frames were reduced to counts as they arrived. Their cells are gone, so nothing can be recounted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.grids import NO_CLASS, Grid, Grids
from bevlens.metrics.data.layers import LayerMaps
from bevlens.metrics.data.subset import EVERYTHING, Subset
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.scoring.grids.counts import DEFAULT_SCORE, Scope, Tally
from bevlens.metrics.scoring.grids.layer_counts import Counts
from bevlens.metrics.scoring.grids.layers import LayerTally, LayerTask
from bevlens.metrics.scoring.grids.measured import GridRules, GridSettings
from bevlens.metrics.scoring.grids.pairs import Cells
from bevlens.metrics.scoring.grids.result import GridResult
from bevlens.metrics.scoring.grids.task import GridTask
from bevlens.metrics.scoring.task import NO_OPTIONS, Options, Sides

_GONE = "an Evaluator keeps only the counts of its grids"


def no_cells(path: Path) -> Grid:
    raise InputError(f"{_GONE}, and this needs their cells. Score them from files.")


class FrameCounts(NamedTuple):
    """What is kept of one frame: its tallies without range bands, and in two layers: in and out of the band."""

    settings: GridSettings
    tallies: Mapping[Scope, Tally]
    boundary_f1: Floats | None

    @classmethod
    def of(cls, result: GridResult) -> Self:
        task, settings = result.task, result.settings
        band = task.layout.layers(settings.height)

        def coarse(tally: Tally) -> Tally:
            cells = tally.cells.sum(axis=1)
            inside = cells[:, band.start : band.stop].sum(axis=1)
            by_height = np.stack([inside, cells.sum(axis=1) - inside][: 2 if settings.height else 1], axis=1)
            return Tally(
                by_height.astype(np.int32),
                tally.drivable.sum(axis=1),
                tally.by_frame[0],
                tally.wrongly_free[0].sum(axis=1),
            )

        heights = [None, band] if band != task.layout.layers(None) else [None]
        scopes = {Scope(EVERYTHING, layers, score) for layers in heights for score in (DEFAULT_SCORE, settings.score)}
        has_boundaries = task.pairs.is_image or settings.tolerance is not None
        boundaries = result.boundary_f1(np.array([0]))[0] if has_boundaries else None
        return cls(settings, {scope: coarse(task.tally(scope)) for scope in scopes}, boundaries)


@dataclass(frozen=True, eq=False, kw_only=True)
class CountedGrids(Grids):
    counts: Sequence[FrameCounts]

    def with_conventions(self, declared: Mapping[str, Any]) -> Self:
        """They were applied before counting."""
        return self


@dataclass(frozen=True, eq=False, kw_only=True)
class CountedLayers(LayerMaps):
    counts: Sequence[Mapping[tuple[float | None, ...], Counts]]  # by odd thresholds

    def with_conventions(self, declared: Mapping[str, Any]) -> Self:
        return self


class _ReducedResult(GridResult):
    task: "ReducedGrids"

    def boundary_f1(self, frames: Ints) -> Floats:
        return np.array([self.task.counts[frame].boundary_f1 for frame in frames]).reshape(len(frames), -1)


class ReducedGrids(GridTask):
    def __init__(self, labels: Grids, predictions: CountedGrids, rules: GridRules | None) -> None:
        self.counts = predictions.counts
        super().__init__(labels, predictions, rules)
        self.has_positions = self.has_cells = False

    def score(self, options: Options = NO_OPTIONS, subset: Subset = EVERYTHING) -> GridResult:
        settings, counted = self.settings(options), self.counts[0].settings
        same_outlines = (settings.tolerance, settings.mask) == (counted.tolerance, counted.mask)
        needs_outlines = self.pairs.is_image or settings.tolerance is not None
        if settings.height not in (None, counted.height) or (needs_outlines and not same_outlines):
            raise InputError(f"{_GONE}, so give height and tolerance to the Evaluator itself.")
        return _ReducedResult(self, settings, replace(subset, range_m=None, sector_deg=None))

    def cells(self, frame: int) -> Cells:
        nothing = np.full(self.layout.shape or (1, 1, 1), NO_CLASS, np.uint8)
        return Cells(nothing, nothing, dict.fromkeys(self.masks, nothing != NO_CLASS))

    @memoized(6)
    def count(self, scope: Scope) -> Tally:
        kept = np.flatnonzero(scope.subset.keeps_frames(self.frames)).tolist()
        key, first = replace(scope, subset=EVERYTHING), self.counts[0]
        if key not in first.tallies:
            raise InputError(f"{_GONE}, so give this score threshold to the Evaluator itself.")
        cells, drivable, by_frame, wrongly_free = (
            np.reshape([self.counts[frame].tallies[key][part] for frame in kept], (len(kept), *shape.shape))
            for part, shape in enumerate(first.tallies[key][:4])
        )
        # The counts of the height band go in its first layer, and the others in any layer outside it.
        layers, band = self.layout.layers(None), self.layout.layers(first.settings.height)
        spread = np.zeros((cells.shape[1], 1, len(layers), *cells.shape[3:]), np.int64)
        places = (band[:1], [layer for layer in layers if layer not in band][:1])
        for place, counts in zip(places, cells.sum(axis=0).swapaxes(0, 1), strict=False):
            spread[:, 0, list(place)] = counts[:, None]
        return Tally(spread, drivable.sum(axis=0, dtype=np.int64)[:, None], by_frame, wrongly_free[..., None])


class ReducedLayers(LayerTask):
    def __init__(self, labels: LayerMaps, predictions: CountedLayers, rules: GridRules | None) -> None:
        self.counts = predictions.counts
        super().__init__(labels, predictions, rules)
        self.has_positions = self.has_cells = False

    def rasters(self, frame: int) -> Sides[NDArray[Any]]:
        nothing = np.zeros((len(self.classes), *self.layout.columns_xy.shape[:2]), bool)
        return Sides(nothing, nothing)

    @memoized(6)
    def count(self, where: Subset, odd: tuple[float | None, ...]) -> LayerTally:
        if where.is_by_place or odd not in self.counts[0]:
            raise InputError(f"{_GONE}: it has no ranges, and thresholds in hundredths besides its own.")
        return LayerTally(np.array([each[odd] for each in self.counts]), None)


def grid_task(labels: Grids, predictions: Grids, rules: GridRules | None) -> GridTask:
    if isinstance(predictions, CountedGrids):
        return ReducedGrids(labels, predictions, rules)
    return GridTask(labels, predictions, rules)


def layer_task(labels: LayerMaps, predictions: LayerMaps, rules: GridRules | None) -> LayerTask:
    if isinstance(predictions, CountedLayers):
        return ReducedLayers(labels, predictions, rules)
    return LayerTask(labels, predictions, rules)

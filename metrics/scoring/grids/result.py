"""A grid task under one choice of mask, height band, threshold and subset."""

from abc import abstractmethod
from dataclasses import replace
from enum import IntEnum
from functools import cached_property

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Bools, Floats, Ints
from bevlens.metrics.data.grids import NO_CLASS, Ids
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.scoring.counts import mean_along, totals
from bevlens.metrics.scoring.curves import Curve, envelope_area
from bevlens.metrics.scoring.grids import confusion
from bevlens.metrics.scoring.grids.bands import BandCounts, bands_within
from bevlens.metrics.scoring.grids.boundaries import boundary_f1
from bevlens.metrics.scoring.grids.counts import DEFAULT_SCORE, LEVELS, Scope, Tally, level_of
from bevlens.metrics.scoring.grids.measured import GridSettings, MeasuredCells, MeasuredGrids
from bevlens.metrics.scoring.grids.pairs import NO_MASK
from bevlens.metrics.scoring.roles import Outcome
from bevlens.metrics.scoring.task import OUTSIDE_SUBSET, Result, RowCount, Sides

NOTHING = "no class"


class CellOutcome(IntEnum):
    TP = Outcome.TP.value
    FP = Outcome.FP.value
    FN = Outcome.FN.value
    IGNORED = Outcome.IGNORED.value
    FREE = 5  # free, or background, in both
    WRONG_CLASS = 6  # a false positive of one class and a miss of another


class CellResult(Result):
    """A result of the grid family: counts of cells, by frame and class."""

    task: MeasuredCells

    @cached_property
    def kept_frames(self) -> Ints:
        return np.flatnonzero(self.subset.keeps_frames(self.task.frames))

    def rows(self) -> Sides[RowCount]:
        outside, pairs = ~self.subset.keeps_frames(self.task.frames), self.task.pairs
        counts = ((outside & (own >= 0)).sum() for own in (pairs.prediction_of, pairs.label_of))
        return Sides(*(rows.leaving({OUTSIDE_SUBSET: int(n)}) for rows, n in zip(self.task.rows, counts, strict=True)))

    @abstractmethod
    def frame_counts(self, frames: Ints | None = None) -> Ints:
        """(frames, 3): TP, FP and FN. To stay instant, they do not follow height, range or sector."""

    def filtered_frame_counts(self, group: Ints | None = None) -> Ints:
        """The same within height, range and sector, which may mean reading again. `group` is as for pooled counts."""
        if not (self.subset.is_by_place or self.options.get("height")):
            return self.frame_counts()
        counts = self.pooled_class_counts(np.arange(len(self.task.frames)) if group is None else group)
        return np.asarray(counts.sum(axis=1).round(), np.int64)

    @abstractmethod
    def class_counts_by_frame(self) -> Ints:
        """(frames, task.classes, 3). They follow every control, which may mean reading the files again, once."""

    def pooled_class_counts(self, group: Ints) -> Ints:
        """As by frame, but frames of the same `group` may be summed into one of them. A range then reads no file."""
        bands = self.subset.range_m and bands_within(self.subset.range_m, self.task.furthest_m)
        by_band, kept = bands and self._by_band(), self.subset.keeps_frames(self.task.frames)
        if not (bands and by_band and (pooled := by_band.within(bands, np.where(kept, group, -1)))):
            return self.class_counts_by_frame()
        frames, counts = pooled
        return self._on_frames(frames[kept[frames]], counts[kept[frames]])

    @abstractmethod
    def _by_band(self) -> BandCounts | None:
        """Under every control but the range."""

    @abstractmethod
    def _on_frames(self, frames: Ints, counts: Ints) -> Ints:
        """(task.frames, task.classes, 3), from what a tally holds for some frames."""

    @abstractmethod
    def class_counts_within(self, range_m: tuple[float, float]) -> Ints:
        """(chosen classes, 3), for another range."""

    @abstractmethod
    def errors_by_frame(self) -> pd.DataFrame:
        """FP, FN and a last column that says how bad each of the task's frames is."""


class GridResult(CellResult):
    """Masks, heights, hundredths of probability and ranges in steps of 5 m are sums. Other subsets are recounted."""

    task: MeasuredGrids

    def __init__(self, task: MeasuredGrids, settings: GridSettings, subset: Subset) -> None:
        self.task, self.settings = task, settings
        self.subset = replace(subset, range_m=None, sector_deg=None) if task.pairs.is_image else subset
        given = settings._asdict() | {"height": settings.height and list(settings.height)}
        self.options = {name: value for name, value in given.items() if value is not None and task.takes(name, value)}

    @cached_property
    def matrix(self) -> Ints:
        """Cells by labelled and predicted id, with a last column for "no class"."""
        levels = self._levels(*self._counted)
        if not self.task.has_probabilities:
            return levels
        parts = np.split(levels, [level_of(self.settings.score), len(LEVELS)], axis=1)
        return np.column_stack([part.sum(axis=1) for part in parts])

    @cached_property
    def chosen(self) -> Bools:
        """Which ids of the layout are scored classes within the subset."""
        classes = self.task.layout.classes
        return np.isin(np.arange(len(classes)), self.task.class_ids) & self.subset.keeps_classes(classes)

    def headline_metrics(self) -> dict[str, float]:
        """The summary without boundary F1, which reads the files when it is first asked for."""
        return self._metrics() | ({"AP": envelope_area(self.curve)} if self.curve else {})

    def summary(self) -> dict[str, float]:
        return self.headline_metrics() | self._boundary_metrics()

    def classes(self) -> pd.DataFrame:
        table = confusion.class_table(confusion.class_counts(self._folded), self.task.layout.classes)
        if self.task.pairs.is_image:
            table["BF"] = mean_along(self.boundary_f1(self.kept_frames), axis=0)
        return table[self.chosen]

    def confusion(self) -> pd.DataFrame:
        """Rows are labels and columns are predictions, free space included."""
        names, matrix = [*self.task.layout.classes], self._folded
        table = pd.DataFrame(matrix, pd.Index(names, name="label"), pd.Index([*names, NOTHING], name="prediction"))
        return table.loc[self._shown, np.append(self._shown, matrix[:, -1].any())]

    @cached_property
    def curve(self) -> Curve | None:
        """Occupied against free at every hundredth, for probabilities. The threshold does not change it."""
        if not self.task.has_probabilities:
            return None
        fp, tp = self._levels(*self._counted_at(DEFAULT_SCORE))[:, ::-1].cumsum(axis=1)
        steps = np.diff(tp, prepend=0) > 0
        return Curve(LEVELS[::-1][steps], tp[steps], fp[steps], int(tp[-1]))

    def boundary_f1(self, frames: Ints) -> Floats:
        return boundary_f1(self.task, self.settings, replace(self.subset, classes=()), frames)

    def cell_view(self, frame_index: int) -> tuple[Ids, Ids, Ids]:
        """A frame's label ids, predicted ids and each cell's `CellOutcome`, under mask, height band and subset."""
        task, cells = self.task, self.task.cells(frame_index)
        predictions = cells.predicted_ids(self.settings.score)
        scored = cells.scored(self.settings.mask)
        scored[..., : self._layers.start] = scored[..., self._layers.stop :] = False
        scored &= self.subset.keeps_positions(task.layout.columns_xy)[..., None] & (frame_index in self.kept_frames)
        outcome = self._outcomes.take(cells.labels.astype(np.uint16) << 8 | predictions)
        return cells.labels, predictions, np.where(scored, outcome, np.uint8(CellOutcome.IGNORED))

    def frame_counts(self, frames: Ints | None = None) -> Ints:
        """Without free space or background, and with the threshold to a hundredth."""
        counted = self.chosen & (np.arange(len(self.chosen)) != self.task.layout.free)
        which = np.arange(len(self.task.frames)) if frames is None else frames
        counts = self._class_counts(self.task.whole.by_frame[which, self._mask])[:, counted].sum(axis=1)
        return np.where(np.isin(which, self.kept_frames)[:, None], counts, 0)

    def class_counts_by_frame(self) -> Ints:
        counted, rows = self._by_frame(replace(self.subset, classes=()), self._exact_score)
        return self._on_frames(self.kept_frames, counted.by_frame[rows])

    def class_counts_within(self, range_m: tuple[float, float]) -> Ints:
        band = GridResult(self.task, self.settings, replace(self.subset, range_m=range_m))
        return confusion.class_counts(band.matrix)[band.chosen]

    def errors_by_frame(self) -> pd.DataFrame:
        _, fp, fn = self.filtered_frame_counts().T
        worst = {"wrong_pixels": fp + fn} if self.task.pairs.is_image else {"wrongly_free_m2": self.wrongly_free_m2()}
        return pd.DataFrame({"fp": fp, "fn": fn, **worst})

    def wrongly_free_m2(self) -> Floats:
        """For each frame, the area seen from above over which some occupied cell is called free.

        It follows every control but the classes. A height band, sector or threshold means reading again, once.
        """
        subset, bands = self._in_bands
        counted, rows = self._by_frame(subset, self.settings.score)
        area = np.zeros(len(self.task.frames))
        area[self.kept_frames] = counted.wrongly_free[rows, self._mask, bands].sum(axis=1)
        return area * float(np.prod(self.task.layout.voxel_size[:2]))

    def _by_band(self) -> BandCounts | None:
        return self._by_frame(self._in_bands[0], self._exact_score)[0].by_band

    def _on_frames(self, frames: Ints, counts: Ints) -> Ints:
        spread = np.zeros((len(self.task.frames), len(self.chosen), 3), np.int64)
        spread[frames] = self._class_counts(counts[:, self._mask])
        return (spread * self.chosen[:, None])[:, self.task.class_ids]

    def _metrics(self) -> dict[str, float]:
        matrix, (counted, bands) = self._folded, self._counted
        counts = confusion.class_counts(matrix)
        metrics = confusion.class_means(counts[self.chosen])
        metrics |= {"global_accuracy": confusion.accuracy(counts[self._shown]), **totals(counts[self.chosen])}
        if not self.task.pairs.is_image:
            metrics |= confusion.two_class_metrics("occupied", confusion.two_classes(matrix[:, :-1], self.chosen))
        if self.task.layout.drivable:
            metrics |= confusion.two_class_metrics("drivable", counted.drivable[self._mask, bands].sum(axis=0))
        return metrics

    def _boundary_metrics(self) -> dict[str, float]:
        frames = self.kept_frames
        if self.task.pairs.is_image:
            return {"mean_BF": float(mean_along(mean_along(self.boundary_f1(frames)[:, self.chosen], axis=1), axis=0))}
        if self.settings.tolerance is None:
            return {}
        return {"drivable_BF": float(mean_along(self.boundary_f1(frames)[:, 0], axis=0))}

    @cached_property
    def _counted(self) -> tuple[Tally, slice]:
        return self._counted_at(self._exact_score)

    def _counted_at(self, score: float) -> tuple[Tally, slice]:
        """The counts that hold the subset, and its bands in them."""
        subset, bands = self._in_bands
        return self.task.tally(Scope(subset, None, score)), bands

    @property
    def _in_bands(self) -> tuple[Subset, slice]:
        """What must be counted, and the range bands of it that make up the subset."""
        bands = bands_within(self.subset.range_m, self.task.furthest_m)
        return replace(self.subset, classes=(), range_m=None if bands else self.subset.range_m), bands or slice(None)

    def _by_frame(self, subset: Subset, score: float) -> tuple[Tally, Ints | slice]:
        """The counts under the height band, and the kept frames' rows in them."""
        scope = Scope(subset, None if self._layers == self.task.layout.layers(None) else self._layers, score)
        is_whole = replace(scope, subset=replace(subset, scenes=(), frames=())) == Scope()
        return (self.task.whole, self.kept_frames) if is_whole else (self.task.tally(scope), slice(None))

    def _levels(self, counted: Tally, bands: slice) -> Ints:
        summed: Ints = counted.cells[self._mask, bands, self._layers.start : self._layers.stop].sum(axis=(0, 1))
        return summed

    @property
    def _folded(self) -> Ints:
        """The matrix in which a grid that predicts no class predicts free space."""
        if self.task.pairs.is_image:
            return self.matrix
        folded = self.matrix.copy()
        folded[:, self.task.layout.free] += folded[:, -1]
        folded[:, -1] = 0
        return folded

    def _class_counts(self, by_frame: Ints) -> Ints:
        """(frames, ids, 3) from a tally's totals by frame. Those of free space are not used."""
        tp, predicted, labelled = by_frame.astype(np.int64).transpose(1, 0, 2)
        if self.task.has_probabilities:
            cut = level_of(self.settings.score)
            tp, predicted = (by_level[:, cut:].sum(axis=1, keepdims=True) * [0, 1] for by_level in (tp, predicted))
        tp, predicted, labelled = (counts[:, : len(self.chosen)] for counts in (tp, predicted, labelled))
        return np.stack([tp, predicted - tp, labelled - tp], axis=-1)

    @cached_property
    def _outcomes(self) -> Ids:
        """By label id × 256 + predicted id."""
        label, prediction = np.ogrid[:256, :256]
        is_empty = (np.arange(256) == NO_CLASS) | (np.arange(256) == self.task.layout.free)
        counts = np.isin(np.arange(256), np.flatnonzero(self.chosen)) & ~is_empty
        cases = {
            CellOutcome.TP: counts[label] & (label == prediction),
            CellOutcome.WRONG_CLASS: counts[label] & counts[prediction],
            CellOutcome.FN: counts[label],
            CellOutcome.FP: counts[prediction],
            CellOutcome.FREE: is_empty[label] & is_empty[prediction],
        }
        return np.select(list(cases.values()), list(cases), CellOutcome.IGNORED).astype(np.uint8).ravel()

    @cached_property
    def _layers(self) -> range:
        return self.task.layout.layers(self.settings.height)

    @property
    def _shown(self) -> Bools:
        return self.chosen | ~np.isin(np.arange(len(self.chosen)), self.task.class_ids)

    @property
    def _mask(self) -> int:
        return (NO_MASK, *self.task.masks).index(self.settings.mask)

    @property
    def _exact_score(self) -> float:
        """The threshold to count with. One count answers every hundredth."""
        return DEFAULT_SCORE if self.settings.score in LEVELS else self.settings.score

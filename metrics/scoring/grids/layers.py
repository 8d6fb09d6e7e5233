"""BEV segmentation and free space: each layer is scored on its own, at its own threshold."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from msgspec import Struct
from numpy.typing import NDArray

from bevlens.metrics.data.arrays import Floats, Ints, defined_mean
from bevlens.metrics.data.layers import LayerMaps, Polygons
from bevlens.metrics.data.subset import EVERYTHING, Subset
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.errors import some_of
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.runtime.parallel import in_parts, thread_map
from bevlens.metrics.scoring.counts import totals
from bevlens.metrics.scoring.curves import Curve, envelope_area
from bevlens.metrics.scoring.grids.bands import BandCounts, bands_within, joined, range_bands
from bevlens.metrics.scoring.grids.confusion import class_iou, class_table, mean_iou
from bevlens.metrics.scoring.grids.counts import DEFAULT_SCORE, LEVELS, level_of
from bevlens.metrics.scoring.grids.layer_counts import (
    SLOTS,
    Counts,
    area_counts,
    level_edges,
    off_level,
    raster_counts,
    window_of,
)
from bevlens.metrics.scoring.grids.measured import GridRules, MeasuredCells
from bevlens.metrics.scoring.grids.result import CellResult
from bevlens.metrics.scoring.measures import Fraction
from bevlens.metrics.scoring.task import NO_OPTIONS, Options, Sides, Task, checked, class_in_settings

_NO_POLYGONS = Polygons(np.empty(0, int), np.empty(0), np.empty(0, object))


class _OwnOptions(Struct, forbid_unknown_fields=True):
    score: Fraction | None = None


class LayerOptions(_OwnOptions):
    classes: dict[str, _OwnOptions] = {}


class LayerTally(NamedTuple):
    by_frame: Counts  # (frames, layers, 2, slots); zeros for a frame that was not counted
    by_band: BandCounts | None  # (parts, bands, layers, 2, slots), for rasters


def layer_thresholds(options: Options, layers: Sequence[str], task: str) -> tuple[tuple[float, ...], dict[str, Any]]:
    """Each layer's threshold, and the options spelled out in full."""
    given = checked(options, LayerOptions, task)
    named = {class_in_settings(name, layers, task): each.score for name, each in given.classes.items()}
    shared = DEFAULT_SCORE if given.score is None else round(given.score, 12)
    own = {name: round(score, 12) for name, score in named.items() if score is not None}
    by_layer = {"classes": {name: {"score": score} for name, score in own.items()}} if own else {}
    return tuple(own.get(name, shared) for name in layers), {"score": shared, **by_layer}


class LayerTask(MeasuredCells, Task):
    """Layers pair by name. Polygons on both sides are scored by exact area; against a raster they are rasterised."""

    def __init__(self, labels: LayerMaps, predictions: LayerMaps, rules: GridRules | None = None) -> None:
        super().__init__(labels, predictions)
        self.maps = Sides(predictions, labels)
        names = {name.casefold(): name for name in reversed((*labels.classes, *predictions.classes))}
        self.classes = tuple(dict.fromkeys(names[name.casefold()] for name in (*labels.classes, *predictions.classes)))
        self._positions = Sides(
            *(np.array([self.classes.index(names[n.casefold()]) for n in side.classes], int) for side in self.maps)
        )
        self.is_by_area = labels.polygons is not None and predictions.polygons is not None
        rasters = [side.layout for side in (labels, predictions) if side.polygons is None]
        self.layout = (*rasters, max(labels.layout, predictions.layout, key=lambda layout: layout.voxel_size))[0]
        self.warnings = [*self.pairs.warnings, *self._one_sided_layers()]
        meaning = [(side.origin.format, side.layout, side.axes, side.has_probabilities) for side in self.maps]
        self.whole, _ = self._cached(meaning, lambda: self.count(EVERYTHING, ()))

    def score(self, options: Options = NO_OPTIONS, subset: Subset = EVERYTHING) -> "LayerResult":
        return LayerResult(self, options, subset)

    def takes(self, option: str, value: object) -> bool:
        return option == "score" and self.has_probabilities

    @memoized(4)
    def rasters(self, frame: int) -> Sides[NDArray[Any]]:
        """[layers, H, W] of one frame: the predicted probabilities or masks, and the labelled masks."""
        return self._rasters(frame)

    def tally(self, where: Subset, odd: tuple[float | None, ...]) -> LayerTally:
        """Any range, sector or odd threshold means counting again, once."""
        return self.count(where, odd) if where.is_by_place or odd else self.whole

    def by_band(self, where: Subset, odd: tuple[float | None, ...]) -> BandCounts | None:
        """At every range. None where areas are exact, and so have no bands."""
        return self.whole.by_band and self.tally(replace(where, range_m=None), odd).by_band

    @memoized(6)
    def count(self, where: Subset, odd: tuple[float | None, ...]) -> LayerTally:
        frames, done = np.flatnonzero(where.keeps_frames(self.frames)), 0
        by_frame = np.zeros((len(self.frames), len(self.classes), 2, SLOTS), float if self.is_by_area else np.int32)
        by_band = []
        for own, bands in in_parts(partial(self._count, where, odd), frames, "Counting layers"):
            by_frame[frames[done : done + len(own)]] = own
            by_band.append(bands)
            done += len(own)
        return LayerTally(by_frame, joined(by_band))

    def _count(self, where: Subset, odd: tuple[float | None, ...], frames: Ints) -> LayerTally:
        """Of these frames alone."""
        edges, window = level_edges(len(self.classes), odd), window_of(where) if self.is_by_area else None
        band = np.where(where.keeps_positions(self.layout.columns_xy), range_bands(self.layout), np.int8(-1))

        def count(frame: int) -> Counts:
            if self.is_by_area:
                polygons = self._polygons(frame)
                return area_counts(polygons.labels, polygons.predictions, window, edges)[None]
            predictions, labels = self._rasters(frame)
            return raster_counts(labels, predictions, band, edges)

        by_frame = np.zeros((len(frames), len(self.classes), 2, SLOTS), float if self.is_by_area else np.int32)
        shape = (max(band.max(), 0) + 1, *by_frame.shape[1:])
        by_band = None if self.is_by_area else BandCounts.zeros(self.frames, frames, shape)
        counted = progress.track(thread_map(count, frames.tolist()), len(frames), "Counting layers")
        for place, counts in enumerate(counted):
            by_frame[place] = counts.sum(axis=0)
            if by_band:
                by_band.add(place, counts)
        return LayerTally(by_frame, by_band)

    def _own_frames(self, frame: int) -> Sides[int]:
        return Sides(int(self.pairs.prediction_of[frame]), int(self.pairs.label_of[frame]))

    def _rasters(self, frame: int) -> Sides[NDArray[Any]]:
        def aligned(maps: LayerMaps, own: int, positions: Ints) -> NDArray[Any]:
            shape = (len(self.classes), *self.layout.columns_xy.shape[:2])
            if own < 0:
                return np.zeros(shape, bool)
            stored = maps.raster(own, self.layout)
            if np.array_equal(positions, np.arange(len(self.classes))):
                return stored
            values = np.zeros(shape, stored.dtype)
            for position, layer in zip(positions, stored, strict=True):
                np.maximum(values[position], layer, out=values[position])
            return values

        return Sides(*map(aligned, self.maps, self._own_frames(frame), self._positions))

    def _polygons(self, frame: int) -> Sides[Polygons]:
        def aligned(maps: LayerMaps, own: int, positions: Ints) -> Polygons:
            polygons = maps.polygons[own] if maps.polygons and own >= 0 else _NO_POLYGONS
            return polygons._replace(layer=positions[polygons.layer])

        return Sides(*map(aligned, self.maps, self._own_frames(frame), self._positions))

    def _one_sided_layers(self) -> list[str]:
        fates = Sides(
            "Only the labels have these layers, so their whole area is missed",
            "Only the predictions have these layers, so their whole area is false",
        )
        absent = ([name for row, name in enumerate(self.classes) if row not in held] for held in self._positions)
        return [f"{fate}: {some_of(names, 12)}." for fate, names in zip(fates, absent, strict=True) if names]


class LayerResult(CellResult):
    task: LayerTask

    def __init__(self, task: LayerTask, options: Options, subset: Subset) -> None:
        self.task, self.subset, self._where = task, subset, replace(subset, classes=())
        self.scores, full = layer_thresholds(options, task.classes, task.name)
        task.require_taken({"score": options.get("score") if "classes" not in full else 0})
        self.options = full if task.has_probabilities else {}
        self.chosen = subset.keeps_classes(task.classes)
        self._slots, self._odd = np.array([level_of(score) + 1 for score in self.scores], int), off_level(self.scores)

    @cached_property
    def counts(self) -> Counts:
        """(layers, 3): TP, FP and FN."""
        return self._at_thresholds(_summed(self.task, self._where, self._odd))

    @cached_property
    def by_level(self) -> Counts:
        """(levels, layers, 3): the same at every hundredth, whatever the thresholds."""
        summed = _summed(self.task, self._where, ())
        fp, tp = summed[:, 0, 1:].T, summed[:, 1, 1:].T
        return np.stack([tp, fp, summed[:, 1, 0] - tp], axis=-1)

    def curve(self, layers: Ints | slice | list[int]) -> Curve:
        """Of these layers pooled."""
        tp, fp, fn = self.by_level[::-1, layers].sum(axis=1).T
        steps = np.diff(tp, prepend=0) > 0
        return Curve(LEVELS[::-1][steps], tp[steps], fp[steps], tp[0] + fn[0])

    def iou_by_threshold(self) -> pd.DataFrame:
        """A row for each hundredth, and a column for each layer."""
        return pd.DataFrame(class_iou(self.by_level), pd.Index(LEVELS, name="score"), list(self.task.classes))

    def summary(self) -> dict[str, float]:
        counts = self.counts[self.chosen]
        metrics = {"mIoU": float(mean_iou(counts)), **totals(counts)}
        return metrics | ({"mAP": defined_mean(self._ap[self.chosen])} if self.task.has_probabilities else {})

    def classes(self) -> pd.DataFrame:
        table = class_table(self.counts, self.task.classes)
        return (table.assign(AP=self._ap) if self.task.has_probabilities else table)[self.chosen]

    def masks(self, frame: int) -> Sides[NDArray[np.bool_]]:
        """[layers, H, W] of one frame, at the thresholds and within the subset."""
        predictions, labels = self.task.rasters(frame)
        if predictions.dtype != bool:
            predictions = predictions >= np.array(self.scores, predictions.dtype)[:, None, None]
        kept = self.chosen[:, None, None] & self.subset.keeps_positions(self.task.layout.columns_xy)
        return Sides(predictions & kept, labels & kept)

    def frame_counts(self, frames: Ints | None = None) -> Ints:
        which = np.arange(len(self.task.frames)) if frames is None else frames
        counts = self._at_thresholds(self.task.whole.by_frame, which)[:, self.chosen].sum(axis=1)
        return np.where(np.isin(which, self.kept_frames)[:, None], counts.round(), 0).astype(np.int64)

    def class_counts_by_frame(self) -> Counts:
        counts = self.task.tally(self._where, self._odd).by_frame
        return self._on_frames(self.kept_frames, counts[self.kept_frames])

    def class_counts_within(self, range_m: tuple[float, float]) -> Counts:
        return LayerResult(self.task, self.options, replace(self.subset, range_m=range_m)).counts[self.chosen]

    def errors_by_frame(self) -> pd.DataFrame:
        _, fp, fn = self.filtered_frame_counts().T
        cell_m2 = 1.0 if self.task.is_by_area else float(np.prod(self.task.layout.voxel_size[:2]))
        return pd.DataFrame({"fp": fp, "fn": fn, "wrong_m2": (fp + fn) * cell_m2})

    @cached_property
    def _ap(self) -> Floats:
        return np.array([envelope_area(self.curve([layer])) for layer in range(len(self.task.classes))])

    def _by_band(self) -> BandCounts | None:
        return self.task.by_band(self._where, self._odd)

    def _on_frames(self, frames: Ints, counts: Counts) -> Counts:
        own = self._at_thresholds(counts) * self.chosen[:, None]
        spread = np.zeros((len(self.task.frames), *own.shape[1:]), own.dtype)
        spread[frames] = own
        return spread

    def _at_thresholds(self, counts: Counts, frames: Ints | None = None) -> Counts:
        """From (..., layers, 2, slots) to (..., layers, 3)."""
        layers = np.arange(len(self._slots))
        rows = (Ellipsis,) if frames is None else (frames[:, None],)
        tp, fp, labelled = (
            counts[*rows, layers, side, slot] for side, slot in ((1, self._slots), (0, self._slots), (1, 0))
        )
        return np.stack([tp, fp, labelled - tp], axis=-1).astype(np.promote_types(counts.dtype, np.int64))


@memoized(16)
def _summed(task: LayerTask, where: Subset, odd: tuple[float | None, ...]) -> Counts:
    """(layers, 2, slots). A range in steps of 5 m is a sum of bands."""
    bands = bands_within(where.range_m, task.furthest_m) if where.range_m else None
    kept, by_band = where.keeps_frames(task.frames), bands and task.by_band(where, odd)
    if bands and by_band and (pooled := by_band.within(bands, kept.astype(int))):
        frames, counts = pooled
        counts = counts[kept[frames]]
    else:
        counts = task.tally(where, odd).by_frame[kept]
    summed: Counts = counts.sum(axis=0)
    return summed

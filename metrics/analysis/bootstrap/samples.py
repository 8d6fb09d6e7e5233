"""One run's figures under each draw of a bootstrap: overall, and by class, slice and cause."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from bevlens.metrics.analysis.bootstrap.resampling import Resampling, class_mean, drawn_ap
from bevlens.metrics.analysis.failures.causes import CAUSES, diagnose
from bevlens.metrics.analysis.slices.dimensions import Dimension, frame_dimensions, slice_dimensions
from bevlens.metrics.analysis.slices.objects import prediction_bins
from bevlens.metrics.data.arrays import Floats, Ints, ratio
from bevlens.metrics.runtime.memo import Memo
from bevlens.metrics.scoring.counts import rates
from bevlens.metrics.scoring.grids.result import GridResult
from bevlens.metrics.scoring.objects.matching import Outcome
from bevlens.metrics.scoring.objects.result import ObjectResult
from bevlens.metrics.scoring.tracks.result import TrackResult


class Sample(NamedTuple):
    values: Floats  # (1 + draws,)
    labels: int  # that the figure rests on
    units: int  # the scenes or frames that hold them


Samples: TypeAlias = dict[str, Sample]


class RunSamples(Protocol):
    @property
    def class_metric(self) -> str: ...

    @property
    def dimensions(self) -> Mapping[str, Dimension]: ...

    def overall(self) -> Samples: ...

    def by_class(self) -> Samples: ...

    def by_cause(self) -> Samples:
        """How many failures have each cause."""

    def slice_metric(self, dimension: str) -> str: ...

    def by_slice(self, dimension: str) -> Samples: ...


def samples_of(result: ObjectResult | GridResult | TrackResult, drawn: Resampling) -> RunSamples:
    if isinstance(result, ObjectResult):
        return ObjectSamples(result, drawn)
    return GridSamples(result, drawn) if isinstance(result, GridResult) else TrackSamples(result, drawn)


@dataclass(frozen=True, eq=False)
class ObjectSamples:
    outcomes: ObjectResult
    drawn: Resampling
    class_metric = "AP"

    @property
    def dimensions(self) -> dict[str, Dimension]:
        found = slice_dimensions(self.outcomes.task)
        return {name: each for name, each in found.items() if each.codes.labels is not None}

    def overall(self) -> Samples:
        by_frame = self.outcomes.frame_counts()
        scored = self._unit >= 0
        tallies = (np.bincount(self._unit[scored], count, self.drawn.units) for count in by_frame[scored].T)
        figures = {"mAP": class_mean(self._ap), **rates(*self.drawn.totals(np.array(list(tallies), float)))}
        return {name: Sample(values, len(self._counted), self.drawn.units) for name, values in figures.items()}

    def by_class(self) -> Samples:
        task = self.outcomes.task
        return _samples(task.classes, self._ap, self._label_tally(self._counted, task.labels.cls, len(task.classes)))

    def by_cause(self) -> Samples:
        diagnosis, task = diagnose(self.outcomes), self.outcomes.task
        tally = np.zeros((len(CAUSES), self.drawn.units))
        for table, cause in ((task.predictions, diagnosis.prediction_cause), (task.labels, diagnosis.label_cause)):
            tally += self.drawn.tally(self._unit[table.frame[cause >= 0]], cause[cause >= 0], len(CAUSES))
        totals = zip(CAUSES, self.drawn.totals(tally), strict=True)
        return {cause: Sample(values, len(self._counted), self.drawn.units) for cause, values in totals}

    def slice_metric(self, dimension: str) -> str:
        """A column that only labels have says nothing of false positives."""
        return "recall" if slice_dimensions(self.outcomes.task)[dimension].codes.predictions is None else "mAP"

    def by_slice(self, dimension: str) -> Samples:
        matches, along = self.outcomes.matches, slice_dimensions(self.outcomes.task)[dimension]
        bins, _, of_labels = along.codes
        assert of_labels is not None
        labels = self._label_tally(self._counted, of_labels, len(bins))
        if self.slice_metric(dimension) == "recall":
            found = np.flatnonzero(self.outcomes.of_labels() == Outcome.TP.value)
            recall = ratio(self.drawn.totals(self._label_tally(found, of_labels, len(bins))), self.drawn.totals(labels))
            return _samples(bins, recall, labels)

        def mean_ap() -> Floats:
            return class_mean(drawn_ap(matches, self.drawn, of_labels, prediction_bins(matches, along), len(bins)))

        return _samples(bins, self._remembered(dimension, mean_ap), labels)

    @cached_property
    def _unit(self) -> Ints:
        return self.drawn.units_of(self.outcomes.task.frames)

    @cached_property
    def _counted(self) -> Ints:
        return np.flatnonzero(self.outcomes.matches.label_roles.counts)

    @property
    def _ap(self) -> Floats:
        return self._remembered(None, lambda: drawn_ap(self.outcomes.matches, self.drawn)[0])

    def _label_tally(self, rows: Ints, group: Ints, groups: int) -> Floats:
        return self.drawn.tally(self._unit[self.outcomes.task.labels.frame[rows]], group[rows], groups)

    def _remembered(self, dimension: str | None, compute: Callable[[], Floats]) -> Floats:
        """AP does not follow the score threshold, so moving that slider draws nothing again."""
        matches, drawn = self.outcomes.matches, self.drawn
        key = (matches.settings, matches.subset, self._unit.tobytes(), drawn.weights.shape, drawn.seed, dimension)
        return matches.task.memo.get("drawn AP", lambda: Memo(128)).get(key, compute)


@dataclass(frozen=True, eq=False)
class GridSamples:
    result: GridResult
    drawn: Resampling
    class_metric = "IoU"

    @cached_property
    def dimensions(self) -> dict[str, Dimension]:
        return frame_dimensions(self.result.task.frames)

    def overall(self) -> Samples:
        figures = {"mIoU": class_mean(_iou(self._totals)), **rates(*self._totals.sum(axis=1))}
        return self._whole(figures)

    def by_class(self) -> Samples:
        tp, _, fn = self._tally(self._scored)
        return _samples(self.result.task.classes, _iou(self._totals), tp + fn)

    def by_cause(self) -> Samples:
        _, fp, fn = self._totals.sum(axis=1)
        return self._whole({"false cells": fp, "missed cells": fn})

    def slice_metric(self, dimension: str) -> str:
        return "mIoU"

    def by_slice(self, dimension: str) -> Samples:
        bins, _, of_frames = self.dimensions[dimension].codes
        assert of_frames is not None
        mean_iou, labels = [], []
        for code in range(len(bins)):
            tally = self._tally(self._scored[of_frames[self._scored] == code])
            held = np.flatnonzero(tally.any(axis=(0, 1)))
            mean_iou.append(class_mean(_iou(tally[..., held] @ self.drawn.weights[held].astype(float))))
            tp, _, fn = tally
            labels.append((tp + fn).sum(axis=0))
        return _samples(bins, np.array(mean_iou), np.array(labels))

    @cached_property
    def _unit(self) -> Ints:
        return self.drawn.units_of(self.result.task.frames)

    @cached_property
    def _scored(self) -> Ints:
        return np.flatnonzero(self._unit >= 0)

    @cached_property
    def _by_frame(self) -> Ints:
        return self.result.class_counts_by_frame()

    @cached_property
    def _totals(self) -> Floats:
        return self.drawn.totals(self._tally(self._scored))

    def _tally(self, frames: Ints) -> Floats:
        """(3, classes, units): TP, FP and FN cells in these frames."""
        tally = np.zeros((self.drawn.units, *self._by_frame.shape[1:]))
        np.add.at(tally, self._unit[frames], self._by_frame[frames].astype(float))
        return tally.T

    def _whole(self, figures: Mapping[str, Floats]) -> Samples:
        tp, _, fn = self._totals[..., 0]
        labels = int((tp + fn).sum())
        return {name: Sample(values, labels, self.drawn.units) for name, values in figures.items()}


@dataclass(frozen=True, eq=False)
class TrackSamples:
    """A track runs through its frames, so only whole scenes are redrawn, and only for the headline figure."""

    result: TrackResult
    drawn: Resampling

    @property
    def class_metric(self) -> str:
        return self.result.task.headline

    @property
    def dimensions(self) -> dict[str, Dimension]:
        return {}

    def overall(self) -> Samples:
        summary, headline = self.result.summary(), self.class_metric
        samples = {name: _bare(summary, name) for name in (headline, "MOTA", "IDF1", "f1") if name in summary}
        if self.drawn.over == "scenes":
            frames, counts = self.result.task.frames, self.result.scene_counts()
            unit = np.full(len(counts), -1)
            np.maximum.at(unit, frames.scene_index, self.drawn.units_of(frames))
            values = self.result.headline_of(self.drawn.weights[unit[unit >= 0]].T @ counts[unit >= 0])
            samples[headline] = samples[headline]._replace(values=values, units=self.drawn.units)
        return samples

    def by_class(self) -> Samples:
        rows = self.result.classes().to_dict("index")
        return {str(name): _bare(row, self.class_metric) for name, row in rows.items() if row["tp"] + row["fn"]}

    def by_cause(self) -> Samples:
        summary, names = self.result.summary(), {"fp": "false", "fn": "missed", "IDSW": "identity switches"}
        return {cause: _bare(summary, key) for key, cause in names.items() if key in summary}

    def slice_metric(self, dimension: str) -> str:
        return self.class_metric

    def by_slice(self, dimension: str) -> Samples:
        return {}


def _bare(figures: Mapping[Any, Any], name: str) -> Sample:
    return Sample(np.array([figures[name]], float), int(figures["tp"] + figures["fn"]), 0)


def _iou(totals: Floats) -> Floats:
    return ratio(totals[0], totals.sum(axis=0))


def _samples(names: Sequence[str], values: Floats, labels: Floats) -> Samples:
    """Of the groups that have labels. `labels` is (groups, units)."""
    rows = zip(names, values, labels, strict=True)
    return {name: Sample(row, int(held.sum()), int(np.count_nonzero(held))) for name, row, held in rows if held.any()}

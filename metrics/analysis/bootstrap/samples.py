"""One run's metrics under each draw of a bootstrap: overall, and by class, slice and cause."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeAlias

import numpy as np
from typing_extensions import TypeVar

from bevlens.metrics.analysis.bootstrap.resampling import Resampling, class_mean, drawn_ap
from bevlens.metrics.analysis.bootstrap.units import (
    FEWEST_UNITS,
    Units,
    even_units,
    grid_units,
    object_units,
    scene_units,
)
from bevlens.metrics.analysis.changes import CELL_CAUSES
from bevlens.metrics.analysis.failures.causes import CAUSES, diagnose
from bevlens.metrics.analysis.slices.dimensions import Dimension, slice_dimensions
from bevlens.metrics.analysis.slices.grids import GridSlices
from bevlens.metrics.data.arrays import Floats, Ints, ratio
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.scoring.counts import rates
from bevlens.metrics.scoring.grids.confusion import class_iou
from bevlens.metrics.scoring.grids.result import CellResult
from bevlens.metrics.scoring.objects.matches import cached_matches
from bevlens.metrics.scoring.objects.measured import MeasuredObjects
from bevlens.metrics.scoring.objects.result import ObjectResult
from bevlens.metrics.scoring.objects.settings import Settings
from bevlens.metrics.scoring.roles import Outcome
from bevlens.metrics.scoring.task import Result
from bevlens.metrics.scoring.tracks.result import TrackResult


class Sample(NamedTuple):
    values: Floats  # (1 + draws,)
    labels: int  # that the metric rests on
    units: float  # the `even_units` that hold them

    @classmethod
    def of(cls, values: Floats, held: Floats) -> "Sample":
        """`held` counts the labels in each unit."""
        return cls(values, int(held.sum()), even_units(held))


Samples: TypeAlias = dict[str, Sample]


Scored = TypeVar("Scored", bound=Result, default=Result)


@dataclass(frozen=True, eq=False)
class RunSamples(ABC, Generic[Scored]):
    result: Scored
    drawn: Resampling

    @staticmethod
    def units(results: Sequence[Scored], frames: Frames) -> Units:
        """What can be drawn apart in these frames, which name no scenes."""
        return scene_units(frames)

    @property
    def class_metric(self) -> str:
        return self.result.task.headline

    @property
    def note(self) -> str:
        """Where the intervals come from."""
        return self.drawn.note

    @property
    def dimensions(self) -> dict[str, Dimension]:
        return {}

    @abstractmethod
    def overall(self) -> Samples: ...

    @abstractmethod
    def by_class(self) -> Samples: ...

    @abstractmethod
    def by_cause(self) -> Samples:
        """How many failures have each cause."""

    def errors(self) -> Samples:
        """The mean errors of the matches."""
        return {}

    def slice_metric(self, dimension: str) -> str:
        return self.result.task.headline

    def by_slice(self, dimension: str) -> Samples:
        return {}

    @cached_property
    def _unit(self) -> Ints:
        return self.drawn.units_of(self.result.task.frames)


class ObjectSamples(RunSamples[ObjectResult]):
    class_metric = "AP"

    units = staticmethod(object_units)

    @property
    def dimensions(self) -> dict[str, Dimension]:
        found = slice_dimensions(self.result.task)
        return {name: each for name, each in found.items() if each.codes.labels is not None}

    def overall(self) -> Samples:
        by_frame = self.result.frame_counts()
        scored = self._unit >= 0
        tallies = (np.bincount(self._unit[scored], count, self.drawn.units) for count in by_frame[scored].T)
        metrics = {"mAP": class_mean(self._drawn_ap(None)), **rates(*self.drawn.totals(np.array(list(tallies), float)))}
        return {name: Sample.of(values, self._held) for name, values in metrics.items()}

    def errors(self) -> Samples:
        result, samples = self.result, {}
        unit = self._unit[result.task.labels.frame[result.matches.pairs.label[result.hits]]]
        for name, values in result.errors.items():
            known = ~np.isnan(values)
            total, held = (np.bincount(unit[known], each, self.drawn.units) for each in (values[known], None))
            samples[name] = Sample.of(ratio(*self.drawn.totals(np.array([total, held], float))), held.astype(float))
        return samples

    def by_class(self) -> Samples:
        task = self.result.task
        return _samples(
            task.classes, self._drawn_ap(None), self._label_tally(self._counted, task.labels.cls, len(task.classes))
        )

    def by_cause(self) -> Samples:
        diagnosis, task = diagnose(self.result), self.result.task
        tally = np.zeros((len(CAUSES), self.drawn.units))
        for table, cause in ((task.predictions, diagnosis.prediction_cause), (task.labels, diagnosis.label_cause)):
            tally += self.drawn.tally(self._unit[table.frame[cause >= 0]], cause[cause >= 0], len(CAUSES))
        totals = zip(CAUSES, self.drawn.totals(tally), strict=True)
        return {cause: Sample.of(values, self._held) for cause, values in totals}

    def slice_metric(self, dimension: str) -> str:
        """A column that only labels have says nothing of false positives."""
        return "recall" if slice_dimensions(self.result.task)[dimension].codes.predictions is None else "mAP"

    def by_slice(self, dimension: str) -> Samples:
        bins, _, of_labels = slice_dimensions(self.result.task)[dimension].codes
        assert of_labels is not None
        labels = self._label_tally(self._counted, of_labels, len(bins))
        if self.slice_metric(dimension) == "recall":
            found = np.flatnonzero(self.result.of_labels() == Outcome.TP.value)
            recall = ratio(self.drawn.totals(self._label_tally(found, of_labels, len(bins))), self.drawn.totals(labels))
            return _samples(bins, recall, labels)
        return _samples(bins, self._drawn_ap(dimension), labels)

    @cached_property
    def _counted(self) -> Ints:
        return np.flatnonzero(self.result.matches.label_roles.counts)

    @cached_property
    def _held(self) -> Floats:
        held: Floats = self._label_tally(self._counted, np.zeros(len(self.result.task.labels), np.int8), 1)[0]
        return held

    def _label_tally(self, rows: Ints, group: Ints, groups: int) -> Floats:
        return self.drawn.tally(self._unit[self.result.task.labels.frame[rows]], group[rows], groups)

    def _drawn_ap(self, dimension: str | None) -> Floats:
        return _drawn_ap(self.result.task, self.result.matches.settings, self.result.subset, self.drawn, dimension)


@memoized(128)
def _drawn_ap(
    task: MeasuredObjects, settings: Settings, subset: Subset, drawn: Resampling, along: str | None
) -> Floats:
    """AP by class, or mAP by bin. It does not follow the score threshold, so that slider draws nothing again."""
    matches = cached_matches(task, settings, subset)
    return class_mean(drawn_ap(matches, drawn, slice_dimensions(task)[along])) if along else drawn_ap(matches, drawn)[0]


class GridSamples(RunSamples[CellResult]):
    class_metric = "IoU"

    units = staticmethod(grid_units)

    @cached_property
    def dimensions(self) -> dict[str, Dimension]:
        return GridSlices(self.result).dimensions

    def overall(self) -> Samples:
        metrics = {"mIoU": class_mean(_iou(self._totals)), **rates(*self._totals.sum(axis=1))}
        return self._whole(metrics)

    def by_class(self) -> Samples:
        tp, _, fn = self._by_unit
        return _samples(self.result.task.classes, _iou(self._totals), tp + fn)

    def by_cause(self) -> Samples:
        return self._whole(dict(zip(CELL_CAUSES, self._totals.sum(axis=1)[1:], strict=True)))

    def by_slice(self, dimension: str) -> Samples:
        slices, mean_iou, labels = GridSlices(self.result), [], []
        by_bin = slices.frames_by_bin(dimension)
        by_frame = self.result.pooled_class_counts(
            slices.bin_of_frames(dimension) * np.int64(self.drawn.units + 1) + self._unit
        )
        for frames in by_bin.values():
            tally = self._tally(by_frame, frames[self._unit[frames] >= 0])
            held = np.flatnonzero(tally.any(axis=(0, 1)))
            mean_iou.append(class_mean(_iou(tally[..., held] @ self.drawn.weights[held].astype(float))))
            tp, _, fn = tally
            labels.append((tp + fn).sum(axis=0))
        return _samples(list(by_bin), np.array(mean_iou), np.array(labels))

    @cached_property
    def _by_unit(self) -> Floats:
        return self._tally(self.result.pooled_class_counts(self._unit), np.flatnonzero(self._unit >= 0))

    @cached_property
    def _totals(self) -> Floats:
        return self.drawn.totals(self._by_unit)

    def _tally(self, by_frame: Ints, frames: Ints) -> Floats:
        """(3, classes, units): TP, FP and FN cells in these frames."""
        tally = np.zeros((self.drawn.units, *by_frame.shape[1:]))
        np.add.at(tally, self._unit[frames], by_frame[frames].astype(float))
        return tally.T

    def _whole(self, metrics: Mapping[str, Floats]) -> Samples:
        tp, _, fn = self._by_unit.sum(axis=1)
        return {name: Sample.of(values, tp + fn) for name, values in metrics.items()}


class TrackSamples(RunSamples[TrackResult]):
    """A track runs through its frames, so only whole scenes are redrawn, and only for the headline metric."""

    @property
    def note(self) -> str:
        too_few = f"Tracks need {FEWEST_UNITS} scenes for a verdict: a track's frames cannot be drawn apart."
        return self.drawn.note if self.drawn.units >= FEWEST_UNITS else too_few

    def overall(self) -> Samples:
        summary, headline = self.result.summary(), self.class_metric
        samples = {name: _bare(summary, name) for name in (headline, "MOTA", "IDF1", "f1") if name in summary}
        if self.drawn.units >= FEWEST_UNITS:
            frames, counts = self.result.task.frames, self.result.scene_counts()
            unit = np.full(len(counts), -1)
            np.maximum.at(unit, frames.scene_index, self._unit)
            values = self.result.headline_of(self.drawn.weights[unit[unit >= 0]].T @ counts[unit >= 0])
            samples[headline] = Sample.of(values, self.result.scenes()[["tp", "fn"]].sum(axis=1).to_numpy(float))
        return samples

    def errors(self) -> Samples:
        summary = self.result.summary()
        return {"mae_m": _bare(summary, "mae_m")} if "mae_m" in summary else {}

    def by_class(self) -> Samples:
        rows = self.result.classes().to_dict("index")
        return {str(name): _bare(row, self.class_metric) for name, row in rows.items() if row["tp"] + row["fn"]}

    def by_cause(self) -> Samples:
        summary, names = self.result.summary(), {"fp": "false", "fn": "missed", "IDSW": "identity switches"}
        return {cause: _bare(summary, key) for key, cause in names.items() if key in summary}


def _bare(metrics: Mapping[Any, float], name: str) -> Sample:
    return Sample(np.array([metrics[name]], float), int(metrics["tp"] + metrics["fn"]), 0)


def _iou(totals: Floats) -> Floats:
    return class_iou(np.moveaxis(totals, 0, -1))


def _samples(names: Sequence[str], values: Floats, labels: Floats) -> Samples:
    """Of the groups that have labels. `labels` is (groups, units)."""
    rows = zip(names, values, labels, strict=True)
    return {name: Sample.of(row, held) for name, row, held in rows if held.any()}

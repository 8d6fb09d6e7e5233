"""An object task whose rows stay on a cluster's workers."""

from collections.abc import Sequence
from functools import cached_property, partial
from operator import attrgetter
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bevlens.metrics.analysis.label_digest import Hashes, label_hashes
from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.subset import EVERYTHING, Subset
from bevlens.metrics.fleet.cluster import Cluster
from bevlens.metrics.fleet.outline import COUNT, KEY, Outline
from bevlens.metrics.fleet.parquet import ROW
from bevlens.metrics.fleet.parts import Plan, Scored, SidePlan, dealt, parts_of, scored
from bevlens.metrics.fleet.totals import ClassMetrics, Ranked, Totals, added, class_metrics
from bevlens.metrics.readers.conventions import SAMPLED_OBJECTS
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.scoring.objects.matches import Matches
from bevlens.metrics.scoring.objects.result import ObjectResult
from bevlens.metrics.scoring.objects.task import ObjectTask
from bevlens.metrics.scoring.task import NO_OPTIONS, Options, RowCount, Sides

if TYPE_CHECKING:
    from dask.delayed import Delayed

_MOST_MERGES = 16  # tasks that rank the predictions; more classes share them
_MOST_SAMPLED_LABELS = 200_000


class FleetTask(ObjectTask):
    """Its tables are only outlines, which have the frames, classes and measures of the whole."""

    def __init__(self, outlined: ObjectTask, outlines: Sides[Outline], cluster: Cluster) -> None:
        vars(self).update(vars(outlined))
        self._outlines, self._cluster, self._plan = outlines, cluster, _plan(outlined, outlines)
        self._any_totals: Totals | None = None

    def score(self, options: Options = NO_OPTIONS, subset: Subset = EVERYTHING) -> "FleetResult":
        return FleetResult(self, options, subset)

    @property
    def class_counts(self) -> Sides[Ints]:
        return self._totals.class_counts

    def sample(self) -> ObjectTask:
        """Some whole frames, spread over the data set."""
        rows = Sides(*(table.sort_by(ROW) for table in self._totals.sample))
        return self._plan.task_of(rows, self._plan.is_sampled)[0]

    def merged(self, options: Options, subset: Subset) -> tuple[Totals, list[ClassMetrics]]:
        """One pass over all rows."""
        task, plan, merges = self._cluster.task, self._cluster.shared(self._plan), min(len(self.classes), _MOST_MERGES)
        score = partial(scored, thresholds=options, subset=subset)
        parts = [task(score, plan, part, *rows) for part, rows in enumerate(self._rows_by_part(plan))]
        totals = [task(attrgetter("totals"), part) for part in parts]
        by_class = [task(_merged, [task(_ranked, part, first, merges) for part in parts]) for first in range(merges)]
        results = list(self._cluster.results([*totals, *by_class], f"Scoring {self.name}"))
        self._any_totals, metrics = added(results[: len(parts)]), results[len(parts) :]
        return self._any_totals, [metrics[cls % merges][cls // merges] for cls in range(len(self.classes))]

    @property
    def _totals(self) -> Totals:
        """For what does not depend on thresholds."""
        return self._any_totals or self.score().totals

    def _rows_by_part(self, plan: "Delayed") -> list[Sides[list["Delayed"]]]:
        """Each piece is read once, and each part takes its rows from those pieces that have any."""
        task = self._cluster.task
        by_part = [Sides[list["Delayed"]]([], []) for _ in range(self._plan.part_of_frame.max(initial=0) + 1)]
        for side, outline in enumerate(self._outlines):
            held = self._cluster.results([task(parts_of, plan, side, each) for each in outline.by_piece], "Planning")
            for piece, parts in zip(outline.rows.pieces, held, strict=True):
                rows = task(dealt, plan, side, piece)
                for part in parts:
                    by_part[part][side].append(rows[part])
        return by_part


class FleetResult(ObjectResult):
    """The metrics of all frames, without the objects behind them."""

    task: FleetTask

    @property
    def matches(self) -> Matches:
        raise InputError("single objects stay on the cluster's workers. Score some scenes on one machine to list them.")

    @property
    def totals(self) -> Totals:
        return self._merged()[0]

    @cached_property
    def counts(self) -> tuple[Ints, Ints, Ints]:
        tp, fp, fn = self.totals.counts
        return tp, fp, fn

    @property
    def ap(self) -> Floats:
        ap: Floats = self._ap_by_step[0]
        return ap

    @property
    def swept_ap(self) -> Floats:
        ap: Floats = np.mean(self._ap_by_step[1:], 0)
        return ap

    @cached_property
    def errors(self) -> dict[str, Floats]:
        by_class = self._merged()[1]
        return {name: np.concatenate([[], *(own.errors[name] for own in by_class)]) for name in self.task.shape.errors}

    def frame_counts(self, frames: Ints | None = None) -> Ints:
        counts = np.zeros((len(self.task.frames), 3), np.int64)
        np.add.at(counts, self.totals.frames, self.totals.frame_counts)
        return counts if frames is None else counts[frames]

    def rows(self) -> Sides[RowCount]:
        return self.totals.rows

    @cached_property
    def _ap_by_step(self) -> Floats:
        return np.column_stack([np.empty((1 + len(self.sweep_steps), 0)), *(own.ap for own in self._merged()[1])])

    @memoized()
    def _merged(self) -> tuple[Totals, list[ClassMetrics]]:
        return self.task.merged(self.options, self.subset)


@label_hashes.register
def _of_fleet(result: FleetResult) -> Hashes:
    return result.totals.label_hashes


def _plan(task: ObjectTask, outlines: Sides[Outline]) -> Plan:
    """Parts follow the order of the predictions' files, so that most rows stay on the worker that reads them."""
    sides, load, first_row = [], np.zeros(len(task.frames)), np.full(len(task.frames), np.inf)
    for outline, table in zip(outlines, task.tables, strict=True):
        frames, frame = outline.survey.frames, outline.frame_of_each_key(table)
        sides.append(SidePlan(outline.rows, outline.survey.telling, frames[KEY].combine_chunks(), frame))
        np.add.at(load, frame, frames[COUNT].to_numpy() / outline.rows.rows_at_once)
    first_row[sides[0].frame_of_key] = outlines.predictions.survey.frames[ROW].to_numpy()
    order, part = np.argsort(first_row, kind="stable"), np.empty(len(load), np.int32)
    part[order] = np.unique((np.cumsum(load[order]) - load[order]).astype(int), return_inverse=True)[1]
    step = max(len(outlines.predictions.rows) // SAMPLED_OBJECTS, len(outlines.labels.rows) // _MOST_SAMPLED_LABELS) + 1
    is_sampled, naming = np.arange(len(task.frames)) % step == 0, _naming_frames(task.frames)
    return Plan(task.shape, task.classes, task.frames, task.own_rules, Sides(*sides), part, is_sampled, naming)


def _naming_frames(frames: Frames) -> Ints:
    """Two with the same id, if there are any, and one with a scene."""
    again = np.flatnonzero(pd.Index(frames.ids).duplicated())[:1]
    twins = np.flatnonzero(frames.ids == frames.ids[again[0]])[:2] if len(again) else again
    return np.union1d(twins, np.flatnonzero(frames.scene != "")[:1])


def _ranked(part: Scored, first: int, step: int) -> list[Ranked]:
    return part.ranked[first::step]


def _merged(parts: Sequence[Sequence[Ranked]]) -> list[ClassMetrics]:
    return [class_metrics(own) for own in zip(*parts, strict=True)]

"""Object by object and frame by frame, what a candidate fixed and what it broke."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from bevlens.metrics.analysis.failures.causes import CAUSES, diagnose
from bevlens.metrics.analysis.slices.dimensions import frame_dimensions, slice_dimensions
from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.scoring.grids.result import CellResult
from bevlens.metrics.scoring.objects.matching import Claim, greedy_matches
from bevlens.metrics.scoring.objects.pairs import Pairs, same_class_neighbours
from bevlens.metrics.scoring.objects.result import ObjectResult
from bevlens.metrics.scoring.roles import Outcome
from bevlens.metrics.scoring.task import Side

KINDS = ("broken", "fixed", "new_fp", "vanished_fp")
CLASS, CAUSE = "class", "cause"
CELL_CAUSES = ("false cells", "missed cells")


class Condition(NamedTuple):
    """A class, a cause, or a bin of a slice."""

    dimension: str
    bin: str


@dataclass(frozen=True, eq=False)
class Changes:
    baseline: ObjectResult
    candidate: ObjectResult

    def counts(self, where: Condition | None = None) -> dict[str, int]:
        return {kind: len(self.rows(kind, where)) for kind in KINDS}

    def source(self, kind: str) -> tuple[ObjectResult, Objects]:
        """The run, and its table, that the rows of this kind point into."""
        result = self.baseline if kind == "vanished_fp" else self.candidate
        return result, result.task.predictions if kind.endswith("_fp") else result.task.labels

    def rows(self, kind: str, where: Condition | None = None) -> Ints:
        side: Side = "prediction" if kind.endswith("_fp") else "label"
        rows = (self._false_positives if side == "prediction" else self._labels)[kind]
        if where is None:
            return rows
        # An object is looked up in the run that gets it wrong, since only there has it a cause.
        result = self.baseline if kind in ("fixed", "vanished_fp") else self.candidate
        own = self.in_baseline(rows) if kind == "fixed" else rows
        bins, codes = _binned(result, side, where.dimension)
        return rows[codes[own] == bins.index(where.bin)] if codes is not None and where.bin in bins else rows[:0]

    def in_baseline(self, labels: Ints) -> Ints:
        """The baseline's rows of these labels of the candidate."""
        before, after = self._same_labels
        return before.take(np.searchsorted(after, labels))

    def table(self, kind: str, most: int | None = None, where: Condition | None = None) -> pd.DataFrame:
        """Indexed by row: frame, class, score and any range. The surest come first.

        The score of a label is that of the prediction that finds it.
        """
        (result, objects), rows = self.source(kind), self.rows(kind, where)
        score = objects.score[rows] if kind.endswith("_fp") else self._finding_scores[rows]
        order = np.argsort(-score, kind="stable")[:most]
        rows, task = rows[order], result.task
        columns = {
            "frame": task.frames.names[objects.frame[rows]],
            "class": np.array(objects.classes)[objects.cls[rows]],
            "score": score[order],
        }
        if task.range_m:
            columns["range_m"] = (task.range_m.labels if objects is task.labels else task.range_m.predictions)[rows]
        return pd.DataFrame(columns, rows)

    @cached_property
    def _same_labels(self) -> tuple[Ints, Ints]:
        """The rows of each label that counts, in the baseline and in the candidate. Both keep the file's order."""
        before, after = (np.flatnonzero(run.matches.label_roles.counts) for run in (self.baseline, self.candidate))
        return before, after

    @cached_property
    def _labels(self) -> dict[str, Ints]:
        before, after = self._same_labels
        was, now = self.baseline.of_labels(before) == Outcome.TP, self.candidate.of_labels(after) == Outcome.TP
        return {"broken": after[was & ~now], "fixed": after[now & ~was]}

    @cached_property
    def _finding_scores(self) -> Floats:
        score = np.full(len(self.candidate.task.labels), np.nan)
        for run, rows in zip((self.baseline, self.candidate), self._same_labels, strict=True):
            found = run.of_labels(rows) == Outcome.TP
            score[self._same_labels[1][found]] = run.task.predictions.score[run.matches.label_partner[rows[found]]]
        return score

    @cached_property
    def _false_positives(self) -> dict[str, Ints]:
        """Two false positives are the same one if they overlap at all, or lie within the distance threshold."""
        progress.report("Pairing the runs' false positives")
        task, settings = self.candidate.task, self.candidate.matches.settings
        old, new = (np.flatnonzero(run.of_predictions() == Outcome.FP.value) for run in (self.baseline, self.candidate))
        positions = task.frames.locate(self.baseline.task.frames)
        shared = old[positions[self.baseline.task.predictions.frame[old]] >= 0]
        before = self.baseline.task.predictions[shared].on_frames(task.frames, positions)
        before = before.with_classes(task.predictions.classes)
        after = task.predictions[new].with_classes(before.classes)
        # The shape's own measure, since a benchmark's may need columns that only labels have.
        measures = {**task.measures, **task.shape.measures}
        is_overlap = measures[settings.measure].is_overlap
        near = same_class_neighbours(
            task.shape, after, before, 0.0 if is_overlap else max(settings.thresholds, default=0.0)
        )
        pairs = Pairs(after, before, measures, *near)
        close = pairs[settings.measure] > 0 if is_overlap else pairs.close_enough(settings)
        roles = np.zeros(len(after), np.int8), np.zeros(len(before), np.int8)
        same = greedy_matches(*near, pairs.cost(settings.measure), close, *roles, Claim.BEST_FREE.value, False)
        return {
            "new_fp": np.delete(new, pairs.prediction[same]),
            "vanished_fp": np.setdiff1d(old, shared[pairs.label[same]], assume_unique=True),
        }


@memoized(4, on="task")
def changes_between(baseline: ObjectResult, candidate: ObjectResult) -> Changes:
    return Changes(baseline, candidate)


def frame_changes(
    baseline: ObjectResult | CellResult, candidate: ObjectResult | CellResult, where: Condition | None = None
) -> pd.DataFrame:
    """The errors, FP and FN together, of each frame that changed, the most worsened first.

    The index is the frame's position in the candidate's task. `where` is a cause of cells or a condition of frames.
    """
    frames = candidate.task.frames
    before = np.append(_frame_errors(baseline, where), 0)[baseline.task.frames.locate(frames)]
    after = _frame_errors(candidate, where)
    table = pd.DataFrame({"frame": frames.names, "baseline": before, "candidate": after, "difference": after - before})
    return table[table["difference"] != 0].sort_values("difference", ascending=False, kind="stable")


def _binned(result: ObjectResult, side: Side, dimension: str) -> tuple[tuple[str, ...], Ints | None]:
    table = result.task.tables.of(side)
    if dimension == CLASS:
        return table.classes, table.cls
    if dimension == CAUSE:
        return CAUSES, diagnose(result).of(side)[0]
    bins, predictions, labels = slice_dimensions(result.task)[dimension].codes
    return bins, labels if side == "label" else predictions


def _frame_errors(result: ObjectResult | CellResult, where: Condition | None) -> Ints:
    counts = (result.filtered_frame_counts() if isinstance(result, CellResult) else result.frame_counts())[:, 1:]
    if where and where.dimension == CAUSE:
        counts = counts * (np.array(CELL_CAUSES) == where.bin)
    elif where:
        bins, _, codes = frame_dimensions(result.task.frames)[where.dimension].codes
        counts = counts * (np.array(bins) == where.bin)[codes, None]
    errors: Ints = counts.sum(axis=1)
    return errors

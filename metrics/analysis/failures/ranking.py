"""The failures that pass some filters: in order, by frame and by scene, and on a map."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bevlens.metrics.analysis.failures.attribution import NO_CAUSE
from bevlens.metrics.analysis.failures.causes import CAUSES, Diagnosis, diagnose
from bevlens.metrics.analysis.failures.object_index import object_index
from bevlens.metrics.analysis.slices.dimensions import slice_dimensions
from bevlens.metrics.data.arrays import Bools, Floats, Ints
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.runtime.parallel import kernel
from bevlens.metrics.scoring.objects.result import BACKGROUND, ObjectResult
from bevlens.metrics.scoring.roles import Outcome
from bevlens.metrics.scoring.task import Side

Order = Literal["risk", "confidence", "narrowness"]
# How wrong a failure is, from a near miss of its threshold to a wide one. What is wholly missed or false has 1.
NARROW, WIDE = 0.1, 0.9
WRONGNESS = {"duplicate": 0.25, "class": 0.5, "background": 1.0, "missed": 1.0}


@dataclass(frozen=True)
class Filters:
    """An empty filter lets everything pass."""

    causes: tuple[str, ...] = ()
    side: Side | None = None  # false positives, or misses
    classes: tuple[str, ...] = ()
    range_m: tuple[float, float] | None = None  # from the first, up to but not including the second
    score: tuple[float, float] | None = None  # inclusive; a miss has the score of its partner, or else -inf
    bins: tuple[tuple[str, tuple[str, ...]], ...] = ()  # pairs of a dimension's name and the bins that pass
    cell: tuple[str, str] | None = None  # of the confusion matrix: label, prediction. The diagonal holds matches
    only: frozenset[int] | None = None  # rows to list instead of the failures
    hidden: frozenset[int] = frozenset()  # rows; each hides its whole entry
    is_grouped: bool = True  # False makes each object an entry of its own


class Entry(NamedTuple):
    """One mistake, shown by the object that ranks it highest."""

    side: Side
    index: int  # type: ignore[assignment]
    frame: int
    class_name: str
    outcome: Outcome
    cause: str | None
    score: float
    range_m: float
    risk: float
    frames: int  # in how many frames it passes the filters


class Failures:
    """Every failure at one set of thresholds. Arrays are by row in the task's `ObjectIndex`."""

    def __init__(self, diagnosis: Diagnosis) -> None:
        self.diagnosis, self.task = diagnosis, diagnosis.result.task
        self.objects = object_index(self.task)
        self.cause = np.concatenate([diagnosis.prediction_cause, diagnosis.label_cause])

    @memoized(3)
    def where(self, filters: Filters) -> "Selection":
        entry = self.entry if filters.is_grouped else np.arange(len(self.objects), dtype=np.int32)
        return Selection(self, self._passing(filters), entry)

    @cached_property
    def entry(self) -> Ints:
        """Objects with the same number are one mistake: a track's failures in a row, or a miss and its false twin."""
        entry = self.objects.streaks(self.cause != NO_CAUSE)
        label, prediction = self._partnered
        entry[prediction] = entry[self.objects.first_label + label]
        return entry

    @cached_property
    def score(self) -> Floats:
        score, (label, prediction) = self.task.predictions.score, self._partnered
        of_labels = np.full(len(self.task.labels), np.nan)
        of_labels[label] = score[prediction]
        return np.concatenate([score, of_labels])

    @cached_property
    def shortfall(self) -> NDArray[np.float32]:
        """The share of its threshold by which each failed; infinite if no threshold is to blame."""
        shortfall, (label, prediction) = self.diagnosis.shortfall, self._partnered
        of_labels = np.full(len(self.task.labels), np.inf)
        of_labels[label] = shortfall[prediction]
        return np.concatenate([shortfall, of_labels], dtype=np.float32)

    @cached_property
    def risk(self) -> NDArray[np.float32]:
        """What is at stake in each object, weighed by how wrong it is."""
        fixed = np.array([*(WRONGNESS.get(cause, 0.0) for cause in CAUSES), 1.0])
        return _weighed(self.objects.risk, self.cause, fixed, self.shortfall)

    def outcome(self, row: int) -> Outcome:
        side, index = self.objects.object_at(row)
        return Outcome(self.diagnosis.result.of_side(side, np.array([index]))[0])

    def priority(self, order: Order) -> NDArray[np.float32]:
        """More comes first, and NaN last."""
        if order == "risk":
            return self.risk
        return self.score.astype(np.float32) if order == "confidence" else -self.shortfall

    @cached_property
    def _partnered(self) -> tuple[Ints, Ints]:
        """The misses that have a partner, and those partners."""
        label = np.flatnonzero((self.diagnosis.label_cause != NO_CAUSE) & (self.diagnosis.label_partner >= 0))
        return label, self.diagnosis.label_partner[label]

    def _passing(self, filters: Filters) -> Bools:
        objects, first_label = self.objects, self.objects.first_label
        passes = self.cause != NO_CAUSE if filters.only is None else self.flags(list(filters.only))
        if filters.cell:
            passes = self._in_cell(*filters.cell) & (filters.only is None or passes)
        if filters.causes:
            passes &= _among(self.cause, CAUSES, filters.causes)
        if filters.side:
            passes[slice(first_label, None) if filters.side == "prediction" else slice(first_label)] = False
        if filters.classes:
            passes &= _among(objects.cls, self.task.labels.classes, filters.classes)
        if filters.range_m and objects.range_m is not None:
            passes &= (objects.range_m >= filters.range_m[0]) & (objects.range_m < filters.range_m[1])
        if filters.score:
            low, high = filters.score
            passes &= ((self.score >= low) | (low == -np.inf)) & ~(self.score > high)
        for name, wanted in filters.bins:
            bins, *sides = slice_dimensions(self.task)[name].codes
            for part, codes in zip(np.split(passes, [first_label]), sides, strict=True):
                part &= codes is not None and _among(codes, bins, wanted)
        if filters.hidden:
            passes &= _looked_up(~self.flags(self.entry[list(filters.hidden)]), self.entry)
        return passes

    def _in_cell(self, labelled: str, predicted: str) -> Bools:
        result, objects, classes = self.diagnosis.result, self.objects, self.task.labels.classes
        if labelled == predicted:
            hits = result.matches.pairs.prediction[result.hits]
            return self.flags(hits) & _among(objects.cls, classes, [predicted])
        prediction, label = result.confused_pairs()
        if BACKGROUND not in (labelled, predicted):
            mistaken = prediction[_among(self.task.labels.cls[label], classes, [labelled])]
            return self.flags(mistaken) & _among(objects.cls, classes, [predicted])
        alone: Bools = (self.cause != NO_CAUSE) & ~self.flags(np.append(prediction, objects.first_label + label))
        alone[slice(objects.first_label, None) if labelled == BACKGROUND else slice(objects.first_label)] = False
        return alone & _among(objects.cls, classes, [labelled, predicted])

    def flags(self, rows: Ints | list[int]) -> Bools:
        flags = np.zeros(len(self.objects), bool)
        flags[rows] = True
        return flags


class Selection:
    """The failures that passed."""

    def __init__(self, failures: Failures, passes: Bools, entry: Ints) -> None:
        self.failures, self.entry, self.rows = failures, entry, np.flatnonzero(passes).astype(np.int32)
        self.false, self.missed = np.split(self.rows, [np.searchsorted(self.rows, failures.objects.first_label)])

    @memoized(3)
    def ranked(self, order: Order = "risk") -> Ints:
        """A row for each entry, the first in rank first."""
        keys = _sort_keys(self.rows, self.entry, self.failures.priority(order))
        keys.sort()
        return keys.astype(np.int32)  # the lower half is the row

    def members(self, rows: Ints) -> Ints:
        """Every object that passed and is in the entry of one of these rows."""
        return _members(self.rows, self.entry, self.failures.flags(self.entry[rows]))

    def entries(self, rows: Iterable[int]) -> list[Entry]:
        failures, objects, chosen = self.failures, self.failures.objects, np.fromiter(rows, np.int32)
        numbers, members = self.entry[chosen], self.members(chosen)
        return [
            Entry(
                *objects.object_at(row),
                frame=int(objects.frame[row]),
                class_name=failures.task.labels.classes[objects.cls[row]],
                outcome=failures.outcome(row),
                cause=None if failures.cause[row] == NO_CAUSE else CAUSES[failures.cause[row]],
                score=float(failures.score[row]),
                range_m=np.nan if objects.range_m is None else float(objects.range_m[row]),
                risk=float(failures.risk[row]),
                frames=len(set(objects.frame[members[self.entry[members] == number]])),
            )
            for row, number in zip(chosen, numbers, strict=True)
        ]

    def by_frame(self) -> pd.DataFrame:
        """A row for each of the task's frames: `fp`, `fn`, and the sum of their `risk`."""
        objects, count = self.failures.objects, len(self.failures.task.frames)
        (fp, false_risk), (fn, missed_risk) = (
            _totals(part, objects.frame, self.failures.risk, count) for part in (self.false, self.missed)
        )
        return pd.DataFrame({"fp": fp, "fn": fn, "risk": false_risk + missed_risk})

    @memoized()
    def heat_map(self, reach_m: float, cells: int) -> tuple[Ints, Ints]:
        """False positives and misses in a square about the vehicle, each as counts indexed [x, y]."""
        positions = self.failures.task.positions
        assert positions is not None, "boxes in images have no place around the vehicle"
        missed = self.missed - np.int32(self.failures.objects.first_label)
        false_map = _cell_counts(positions.predictions, self.false, reach_m, cells)
        return false_map, _cell_counts(positions.labels, missed, reach_m, cells)


@memoized(3, on="task")
def failures_of(result: ObjectResult) -> Failures:
    return Failures(diagnose(result))


def worst_frames(by_frame: pd.DataFrame) -> pd.DataFrame:
    """The rows with any mistake, the worst first by the last column. The index keeps each row's position."""
    ranked = by_frame.sort_values([by_frame.columns[-1], "fn"], ascending=False, kind="stable")
    return ranked[(ranked > 0).any(axis=1)]


def worst_scenes(by_frame: pd.DataFrame, frames: Frames) -> pd.DataFrame:
    """By the mean over a scene's frames, so that length does not count. The index is the position in `scenes`."""
    return worst_frames(by_frame.groupby(frames.scene_index).mean())


def _among(codes: Ints, names: tuple[str, ...], wanted: Iterable[str]) -> Bools:
    chosen = set(wanted)
    return _looked_up(np.array([*(name in chosen for name in names), False]), codes)


@kernel
def _looked_up(table: Bools, codes: Ints) -> Bools:
    found = np.empty(len(codes), np.bool_)
    for i in range(len(codes)):
        found[i] = table[codes[i]]
    return found


@kernel
def _weighed(
    risk: NDArray[np.float32], cause: Ints, fixed: Floats, shortfall: NDArray[np.float32]
) -> NDArray[np.float32]:
    weighed = np.empty_like(risk)
    for row in range(len(risk)):
        by_shortfall = NARROW + (WIDE - NARROW) * (shortfall[row] if shortfall[row] < 1 else 1.0)
        weighed[row] = risk[row] * (fixed[cause[row]] if fixed[cause[row]] else by_shortfall)
    return weighed


@kernel
def _members(rows: Ints, entry: Ints, is_wanted: Bools) -> Ints:
    return np.array([row for row in rows if is_wanted[entry[row]]], np.int32)


@kernel
def _sort_keys(rows: Ints, entry: Ints, priority: NDArray[np.float32]) -> NDArray[np.int64]:
    """For the best object of each entry, a number that sorts by falling priority and then by row.

    Plain integers sort several times faster than an argsort, and leave no ties for pages to disagree on.
    """
    bits, slot = priority.view(np.int32), np.full(len(entry), -1, np.int32)
    keys, count = np.empty(len(rows), np.int64), 0
    for row in rows:
        rising = np.int64(bits[row]) if bits[row] >= 0 else -np.int64(bits[row] & 0x7FFFFFFF)
        key = ((0x7FFFFFFF if np.isnan(priority[row]) else -rising) << 32) + row
        if slot[entry[row]] < 0:
            slot[entry[row]], keys[count] = count, key
            count += 1
        else:
            keys[slot[entry[row]]] = min(keys[slot[entry[row]]], key)
    return keys[:count]


@kernel
def _totals(rows: Ints, frame: Ints, risk: NDArray[np.float32], frames: int) -> tuple[Ints, Floats]:
    counts, sums = np.zeros(frames, np.int64), np.zeros(frames)
    for row in rows:
        counts[frame[row]] += 1
        sums[frame[row]] += risk[row]
    return counts, sums


@kernel
def _cell_counts(ego_xy: Floats, rows: Ints, reach_m: float, cells: int) -> Ints:
    counts = np.zeros((cells, cells), np.int64)
    for row in rows:
        x, y = (ego_xy[row, 0] / reach_m + 1) * cells / 2, (ego_xy[row, 1] / reach_m + 1) * cells / 2
        if 0 <= x < cells and 0 <= y < cells:
            counts[int(x), int(y)] += 1
    return counts

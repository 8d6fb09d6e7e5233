"""The failures that pass some filters: in order, by frame and by scene, and on a map."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bevlens.metrics.analysis.failures.attribution import NO_CAUSE, Side
from bevlens.metrics.analysis.failures.causes import CAUSES, Diagnosis, derived, diagnose
from bevlens.metrics.analysis.failures.object_index import object_index
from bevlens.metrics.analysis.slices.dimensions import slice_dimensions
from bevlens.metrics.data.arrays import Bools, Floats, Ints
from bevlens.metrics.runtime.memo import Memo
from bevlens.metrics.runtime.parallel import kernel
from bevlens.metrics.scoring.objects.matching import Outcome
from bevlens.metrics.scoring.objects.result import BACKGROUND, ObjectResult

Order = Literal["risk", "confidence", "narrowness"]


@dataclass(frozen=True)
class Filters:
    """An empty filter lets everything pass."""

    causes: tuple[str, ...] = ()
    side: Side | None = None  # false positives, or misses
    classes: tuple[str, ...] = ()
    range_m: tuple[float, float] | None = None  # from the first, up to but not including the second
    score: tuple[float, float] | None = None  # inclusive; a miss has the score of its partner, if it has one
    bins: tuple[tuple[str, tuple[str, ...]], ...] = ()  # pairs of a dimension's name and the bins that pass
    cell: tuple[str, str] | None = None  # of the confusion matrix: label, prediction. The diagonal holds matches
    only: frozenset[int] | None = None  # places to list instead of the failures
    hidden: frozenset[int] = frozenset()  # places; each hides its whole entry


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
    """Every failure at one set of thresholds. Arrays are by place in the task's lineup."""

    def __init__(self, diagnosis: Diagnosis) -> None:
        self.diagnosis, self.task = diagnosis, diagnosis.outcomes.task
        self.objects = object_index(self.task)
        self.cause = np.concatenate([diagnosis.prediction_cause, diagnosis.label_cause])
        self._selections = Memo(3)

    def where(self, filters: Filters) -> "Selection":
        return self._selections.get(filters, lambda: Selection(self, self._passing(filters)))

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

    def outcome(self, place: int) -> Outcome:
        (side, index), outcomes = self.objects.object_at(place), self.diagnosis.outcomes
        return Outcome((outcomes.of_labels if side == "label" else outcomes.of_predictions)(np.array([index]))[0])

    def priority(self, order: Order) -> NDArray[np.float32]:
        """More comes first, and NaN last."""
        if order == "risk":
            return self.objects.risk
        if order == "confidence":
            return self.score.astype(np.float32)
        shortfall, (label, prediction) = self.diagnosis.shortfall, self._partnered
        of_labels = np.full(len(self.task.labels), np.inf)
        of_labels[label] = shortfall[prediction]
        return -np.concatenate([shortfall, of_labels], dtype=np.float32)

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
            passes &= (self.score >= filters.score[0]) & (self.score <= filters.score[1])
        for name, wanted in filters.bins:
            bins, *sides = slice_dimensions(self.task)[name].codes
            for part, codes in zip(np.split(passes, [first_label]), sides, strict=True):
                part &= codes is not None and _among(codes, bins, wanted)
        if filters.hidden:
            passes &= _looked_up(~self.flags(self.entry[list(filters.hidden)]), self.entry)
        return passes

    def _in_cell(self, labelled: str, predicted: str) -> Bools:
        outcomes, objects, classes = self.diagnosis.outcomes, self.objects, self.task.labels.classes
        if labelled == predicted:
            hits = outcomes.matches.pairs.prediction[outcomes.hits]
            return self.flags(hits) & _among(objects.cls, classes, [predicted])
        prediction, label = derived(outcomes, "confused pairs", outcomes.confused_pairs)
        if BACKGROUND not in (labelled, predicted):
            mistaken = prediction[_among(self.task.labels.cls[label], classes, [labelled])]
            return self.flags(mistaken) & _among(objects.cls, classes, [predicted])
        alone: Bools = (self.cause != NO_CAUSE) & ~self.flags(np.append(prediction, objects.first_label + label))
        alone[slice(objects.first_label, None) if labelled == BACKGROUND else slice(objects.first_label)] = False
        return alone & _among(objects.cls, classes, [labelled, predicted])

    def flags(self, places: Ints | list[int]) -> Bools:
        flags = np.zeros(len(self.objects), bool)
        flags[places] = True
        return flags


class Selection:
    """The failures that passed."""

    def __init__(self, failures: Failures, passes: Bools) -> None:
        self.failures, self.places = failures, np.flatnonzero(passes).astype(np.int32)
        self.false, self.missed = np.split(self.places, [np.searchsorted(self.places, failures.objects.first_label)])
        self._memo = Memo(3)

    def ranked(self, order: Order = "risk") -> Ints:
        """A place for each entry, the first in rank first."""

        def rank() -> Ints:
            keys = _sort_keys(self.places, self.failures.entry, self.failures.priority(order))
            keys.sort()
            return keys.astype(np.int32)  # the lower half is the place

        return self._memo.get(order, rank)

    def entries(self, places: Iterable[int]) -> list[Entry]:
        failures, objects, chosen = self.failures, self.failures.objects, np.fromiter(places, np.int32)
        numbers = failures.entry[chosen]
        members = _members(self.places, failures.entry, failures.flags(numbers))
        return [
            Entry(
                *objects.object_at(place),
                frame=int(objects.frame[place]),
                class_name=failures.task.labels.classes[objects.cls[place]],
                outcome=failures.outcome(place),
                cause=None if failures.cause[place] == NO_CAUSE else CAUSES[failures.cause[place]],
                score=float(failures.score[place]),
                range_m=np.nan if objects.range_m is None else float(objects.range_m[place]),
                risk=float(objects.risk[place]),
                frames=len(set(objects.frame[members[failures.entry[members] == number]])),
            )
            for place, number in zip(chosen, numbers, strict=True)
        ]

    def by_frame(self) -> pd.DataFrame:
        """A row for each of the task's frames: `fp`, `fn`, and the sum of their `risk`."""
        objects, count = self.failures.objects, len(self.failures.task.frames)
        (fp, false_risk), (fn, missed_risk) = (
            _totals(part, objects.frame, objects.risk, count) for part in (self.false, self.missed)
        )
        return pd.DataFrame({"fp": fp, "fn": fn, "risk": false_risk + missed_risk})

    def heat_map(self, reach_m: float, cells: int) -> tuple[Ints, Ints]:
        """False positives and misses in a square about the vehicle, each as counts indexed [x, y]."""
        positions = self.failures.task.positions
        assert positions is not None, "boxes in images have no place around the vehicle"

        def counted() -> tuple[Ints, Ints]:
            missed = self.missed - np.int32(self.failures.objects.first_label)
            predicted_xy, labelled_xy = positions
            false_map = _cell_counts(predicted_xy, self.false, reach_m, cells)
            return false_map, _cell_counts(labelled_xy, missed, reach_m, cells)

        return self._memo.get((reach_m, cells), counted)


def failures_of(outcomes: ObjectResult) -> Failures:
    return derived(outcomes, "failures", lambda: Failures(diagnose(outcomes)))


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
def _members(places: Ints, entry: Ints, is_wanted: Bools) -> Ints:
    return np.array([place for place in places if is_wanted[entry[place]]], np.int32)


@kernel
def _sort_keys(places: Ints, entry: Ints, priority: NDArray[np.float32]) -> NDArray[np.int64]:
    """For the best object of each entry, a number that sorts by falling priority and then by place.

    Plain integers sort several times faster than an argsort, and leave no ties for pages to disagree on.
    """
    bits, slot = priority.view(np.int32), np.full(len(entry), -1, np.int32)
    keys, count = np.empty(len(places), np.int64), 0
    for place in places:
        rising = np.int64(bits[place]) if bits[place] >= 0 else -np.int64(bits[place] & 0x7FFFFFFF)
        key = ((0x7FFFFFFF if np.isnan(priority[place]) else -rising) << 32) + place
        if slot[entry[place]] < 0:
            slot[entry[place]], keys[count] = count, key
            count += 1
        else:
            keys[slot[entry[place]]] = min(keys[slot[entry[place]]], key)
    return keys[:count]


@kernel
def _totals(places: Ints, frame: Ints, risk: NDArray[np.float32], frames: int) -> tuple[Ints, Floats]:
    counts, sums = np.zeros(frames, np.int64), np.zeros(frames)
    for place in places:
        counts[frame[place]] += 1
        sums[frame[place]] += risk[place]
    return counts, sums


@kernel
def _cell_counts(ego_xy: Floats, rows: Ints, reach_m: float, cells: int) -> Ints:
    counts = np.zeros((cells, cells), np.int64)
    for row in rows:
        x, y = (ego_xy[row, 0] / reach_m + 1) * cells / 2, (ego_xy[row, 1] / reach_m + 1) * cells / 2
        if 0 <= x < cells and 0 <= y < cells:
            counts[int(x), int(y)] += 1
    return counts

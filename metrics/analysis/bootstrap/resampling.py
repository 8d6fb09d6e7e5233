"""A seeded, paired bootstrap: every run is scored on the same redrawn scenes, without matching again.

A metric is an array whose last axis holds the data as they are, followed by each draw.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bevlens.metrics.analysis.bootstrap.units import FEWEST_UNITS, Units
from bevlens.metrics.analysis.slices.dimensions import Dimension
from bevlens.metrics.analysis.slices.objects import class_groups
from bevlens.metrics.data.arrays import Bools, Floats, Ints, ratio
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.runtime.memo import ComparedByKey
from bevlens.metrics.runtime.parallel import kernel, thread_map
from bevlens.metrics.scoring.counts import mean_along
from bevlens.metrics.scoring.objects.matches import Matches
from bevlens.metrics.scoring.roles import Outcome
from bevlens.metrics.scoring.task import Sides

DRAWS = 1000
CONFIDENCE = 0.95
ROUNDING = 1e-12  # 0.8 − 0.7 is a drop of 0.1, not more


@dataclass(frozen=True, eq=False)
class Resampling(ComparedByKey):
    """A unit is what is drawn whole: a scene, a stretch of frames, or one frame."""

    over: str  # the kind of unit
    frames: Frames
    unit_of_frame: Ints
    weights: NDArray[np.uint8]  # (units, 1 + draws): how often each unit is drawn
    seed: int

    @cached_property
    def key(self) -> Hashable:
        return self.frames.digest, self.unit_of_frame.tobytes(), self.weights.shape, self.seed

    @property
    def units(self) -> int:
        return len(self.weights)

    @property
    def note(self) -> str:
        """Where the intervals come from, or why there are none."""
        drawn = f"95% intervals come from {self.weights.shape[1] - 1:,} paired draws of {self.units:,}"
        unnamed = "The files name no scenes, and"
        if self.over == "frames":
            return f"{drawn} frames. {unnamed} neighbouring frames show no sign of belonging together."
        if self.over == "scenes":
            too_few = f"A verdict needs {FEWEST_UNITS} scenes, since a scene's frames share their errors."
            return f"{drawn} scenes." if self.units >= FEWEST_UNITS else f"{too_few} These labels lie in {self.units}."
        if self.units >= FEWEST_UNITS:
            return f"{drawn} stretches of {len(self.frames) // self.units:,} frames. {unnamed} neighbours are alike."
        too_few = (
            f"{len(self.frames):,} frames do not make the {FEWEST_UNITS} independent stretches that a verdict needs"
        )
        return f"{unnamed} these {too_few}. If they come from more scenes, add a scene column."

    def units_of(self, frames: Frames) -> Ints:
        """The unit of each of a task's frames, or -1."""
        return np.append(self.unit_of_frame, -1)[self.frames.locate(frames)].astype(np.int32)

    def tally(self, unit: Ints, group: Ints, groups: int) -> Floats:
        """(groups, units): how many things each unit holds of each group."""
        cell = group.astype(np.int64) * self.units + unit
        return np.bincount(cell, minlength=groups * self.units).reshape(groups, self.units).astype(np.float64)

    def totals(self, tally: Floats) -> Floats:
        """(groups, 1 + draws)."""
        totals: Floats = tally @ self._float_weights
        return totals

    @cached_property
    def _float_weights(self) -> Floats:
        return self.weights.astype(np.float64)


class Difference(NamedTuple):
    """Candidate less baseline. The interval and the two-sided p-value are NaN where the units are too few."""

    baseline: float
    candidate: float
    difference: float
    low: float
    high: float
    p_value: float


def resampling(frames: Frames, units: Units, draws: int = DRAWS, seed: int = 0) -> Resampling:
    draws = draws if units.total >= FEWEST_UNITS else 0
    return Resampling(units.kind, frames, units.of_frame, _weights(units.total, draws, seed), seed)


def difference(baseline: Floats, candidate: Floats, units: float) -> Difference:
    """Student's t on the spread of the draws. `units` are the `even_units` that bear on the metric.

    The draws' own percentiles would be too narrow with few units.
    """
    from scipy.special import stdtr, stdtrit

    change = candidate - baseline
    drawn = change[1:][~np.isnan(change[1:])]
    margin = p_value = np.nan
    if units and len(drawn) > 1:
        error = drawn.std(ddof=1) * np.sqrt(units / (units - 1))
        margin = max(error * stdtrit(units - 1, (1 + CONFIDENCE) / 2), ROUNDING)
        p_value = 2 * float(stdtr(units - 1, -abs(ratio(change[0], error)))) if abs(change[0]) > ROUNDING else 1.0
    return Difference(
        *map(float, (baseline[0], candidate[0], change[0], change[0] - margin, change[0] + margin, p_value))
    )


def class_mean(values: Floats) -> Floats:
    """The mean over the classes, on the second last axis, that are defined in each draw."""
    return mean_along(values, -2)


def drawn_ap(matches: Matches, drawn: Resampling, along: Dimension | None = None) -> Floats:
    """(bins, classes, 1 + draws): exact AP, within each bin of a dimension or in a single bin."""
    task, unit_of_frame = matches.task, drawn.units_of(matches.task.frames)

    heaviest = int(drawn.weights.max(initial=1))

    def of_group(group: Sides[Ints]) -> Floats:
        labelled, ranked = unit_of_frame[task.labels.frame[group.labels]], group.predictions
        if not len(labelled):
            return np.full(drawn.weights.shape[1], np.nan)
        is_hit, unit = matches.outcome[ranked] == Outcome.TP.value, unit_of_frame[task.predictions.frame[ranked]]
        area = _envelope_areas(is_hit, task.predictions.score[ranked], unit, drawn.weights, heaviest)
        return ratio(area, _total(labelled, drawn.weights))

    shape = len(along.bins) if along else 1, len(task.classes), drawn.weights.shape[1]
    return np.reshape(list(thread_map(of_group, class_groups(matches, along))), shape)


@lru_cache(4)
def _weights(units: int, draws: int, seed: int) -> NDArray[np.uint8]:
    weights, random = np.ones((units, 1 + draws), np.uint8), np.random.default_rng(seed)
    for draw in range(1, 1 + draws if units else 0):
        weights[:, draw] = np.bincount(random.integers(units, size=units), minlength=units)
    return weights


@kernel
def _total(unit: Ints, weights: NDArray[np.uint8]) -> Ints:
    """How many of these things each draw holds."""
    total = np.zeros(weights.shape[1], np.int32)
    for each, count in enumerate(np.bincount(unit)):
        if count:
            row, times = weights[each], np.int32(count)
            for draw in range(len(total)):
                total[draw] += times * row[draw]
    return total


@kernel
def _envelope_areas(is_hit: Bools, score: Floats, unit: Ints, weights: NDArray[np.uint8], heaviest: int) -> Floats:
    """Each draw's area under the precision envelope, times its labels.

    The walk goes from the worst score to the best, taking predictions away, so the envelope is a running maximum.
    The draws lie side by side in the inner loops, which the compiler turns into vector instructions.
    """
    draws = weights.shape[1]
    area, envelope = np.zeros(draws), np.zeros(draws)
    hits = np.flatnonzero(is_hit)
    if not len(hits):
        return area
    stop = hits[-1] + 1
    while stop < len(score) and score[stop] == score[hits[-1]]:
        stop += 1
    tp, kept = _total(unit[hits], weights), _total(unit[:stop], weights)
    # What is taken away is summed in bytes, which is several times as fast, until a hit needs it or a byte is full.
    taken, waiting, most_waiting = np.zeros(draws, np.uint8), 0, 255 // heaviest
    while stop > 0:
        start, has_hit = stop - 1, is_hit[stop - 1]
        while start > 0 and score[start - 1] == score[start]:
            start -= 1
            has_hit |= is_hit[start]
        if has_hit:
            for draw in range(draws):
                kept[draw] -= taken[draw]
                taken[draw] = 0
                precision = tp[draw] / max(kept[draw], np.int32(1))
                envelope[draw] = precision if precision > envelope[draw] else envelope[draw]
            waiting = 0
        for i in range(start, stop):
            if waiting == most_waiting:
                for draw in range(draws):
                    kept[draw] -= taken[draw]
                    taken[draw] = 0
                waiting = 0
            row, waiting = weights[unit[i]], waiting + 1
            for draw in range(draws):
                taken[draw] += row[draw]
            if is_hit[i]:
                for draw in range(draws):
                    tp[draw] -= row[draw]
                    area[draw] += row[draw] * envelope[draw]
        stop = start
    return area

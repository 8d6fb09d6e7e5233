"""The rule that gives each false positive a cause, and the label that it was probably meant for."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from bevlens.metrics.data.arrays import Floats, Index, Ints
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.runtime.parallel import kernel
from bevlens.metrics.scoring.objects.pairs import REACH_M, Pairs
from bevlens.metrics.scoring.objects.result import ObjectResult
from bevlens.metrics.scoring.objects.settings import Settings
from bevlens.metrics.scoring.roles import Outcome, Role

NEAR_M = 2.0  # beyond a distance threshold; or between the centres of boxes that do not overlap
NEAR_IOU = 0.1  # for boxes in an image, as in TIDE
NO_CAUSE = -1


class Cause(IntEnum):
    DUPLICATE = 0
    POSITION = 1
    HEADING = 2
    LENGTH = 3
    CLASS = 4
    BACKGROUND = 5
    LOW_SCORE = 6
    MISSED = 7


_MISSED, _FOUND, _IGNORED, _DROPPED = range(4)  # the states of a label
_CLOSE, _SAME_CLASS = np.int8(4), np.int8(8)  # a pair's case is its label's state, plus those of these that hold
# The explanations, best first. Each gives the cause for some cases.
_EXPLANATIONS = (
    {
        _SAME_CLASS + _CLOSE + _MISSED: Cause.DUPLICATE,
        _SAME_CLASS + _CLOSE + _FOUND: Cause.DUPLICATE,
        _SAME_CLASS + _CLOSE + _IGNORED: Cause.DUPLICATE,
        _SAME_CLASS + _CLOSE + _DROPPED: Cause.BACKGROUND,
    },
    {_CLOSE + _MISSED: Cause.CLASS},
    {_SAME_CLASS + _MISSED: Cause.POSITION},
    {_CLOSE + _FOUND: Cause.CLASS},
    {_SAME_CLASS + _FOUND: Cause.POSITION, _SAME_CLASS + _IGNORED: Cause.POSITION},
    {_CLOSE + _IGNORED: Cause.BACKGROUND, _CLOSE + _DROPPED: Cause.BACKGROUND},
)
_NO_RANK = len(_EXPLANATIONS)
_RANKS, _CAUSES = np.full(16, _NO_RANK, np.int8), np.full(16, NO_CAUSE, np.int8)  # by case
for _rank, _causes in enumerate(_EXPLANATIONS):
    for _case, _cause in _causes.items():
        _RANKS[_case], _CAUSES[_case] = _rank, _cause


class Links(NamedTuple):
    """Pairs of a false positive and a label that could explain it."""

    prediction: Ints
    label: Ints
    pair: Ints  # position in the pair table that the link came from
    cause: Ints
    rank: Ints  # less explains better
    gap: Floats  # less is closer

    def pick(self, which: Index) -> "Links":
        return Links._make(column[which] for column in self)


def same_class_pairs(result: ObjectResult) -> Pairs:
    """The pairs that matching used, unless near misses lie beyond them."""
    task, matches = result.task, result.matches
    reach_m = max(matches.settings.thresholds, default=0.0) + NEAR_M
    return matches.pairs if reach_m <= REACH_M else task.pairs(REACH_M * math.ceil(reach_m / REACH_M), matches.subset)


def gaps(pairs: Pairs, settings: Settings) -> Floats:
    """How far apart each pair is, for comparing them; infinite unless it is close enough or a near miss."""
    cost = pairs.cost(settings.measure)
    if not pairs.measures[settings.measure].is_overlap:
        return np.where(cost <= np.array(settings.thresholds).take(pairs.label_class) + NEAR_M, cost, np.inf)
    if "distance" in pairs.measures:
        return _overlap_or_distance(pairs, settings.measure)
    return np.where(cost <= -min([NEAR_IOU, *settings.thresholds]), cost, np.inf)


@memoized()
def _overlap_or_distance(pairs: Pairs, measure: str) -> Floats:
    gap: Floats = np.minimum(pairs.cost(measure), np.where(pairs["distance"] <= NEAR_M, pairs["distance"], np.inf))
    return gap


def links_of(result: ObjectResult, pairs: Pairs, which: Ints, gap: Floats) -> Links:
    """What each of these pairs says about its prediction, which must be a false positive."""
    task, settings = result.task, result.matches.settings
    prediction, label = pairs.prediction[which], pairs.label[which]
    same = task.predictions.cls[prediction] == task.labels.cls[label]
    case = same * _SAME_CLASS + pairs.close_enough(settings)[which] * _CLOSE + _states(result, label)
    cause = _CAUSES.take(case)
    for gate, limit in settings.gates.items():
        fails = (cause == Cause.DUPLICATE.value) & ~pairs.measures[gate].passes(pairs[gate][which], limit)
        cause[fails] = Cause.LENGTH if gate == "length" else Cause.HEADING
    return Links(prediction, label, which, cause, _RANKS.take(case), gap[which])


def best_per_prediction(links: Links, slot: Ints, count: int) -> Links:
    """The link that explains each prediction best. `slot` numbers the links' predictions within 0..count."""
    return links.pick(_winners(slot, count, links.rank, links.gap))


def best_per_label(result: ObjectResult, links: Links, slot: Ints, count: int) -> Links:
    """Of the false positives that blame a label, the one that explains it best, then the best-scored."""
    score = result.task.predictions.score[links.prediction]
    return links.pick(_winners(slot, count, links.rank, -score))


def _states(result: ObjectResult, label: Ints) -> Ints:
    if len(label) > len(result.task.labels):
        return _states(result, np.arange(len(result.task.labels))).take(label)
    outcome, role = result.of_labels(label), result.matches.label_roles.role[label]
    # Each of these holds from one state on, so their count is the state.
    steps = [outcome != Outcome.FN.value, role != Role.COUNTED.value, role == Role.DROPPED.value]
    state: Ints = np.sum(steps, axis=0, dtype=np.int8)
    return state


@kernel
def _winners(slot: Ints, count: int, rank: Ints, tie_break: Floats) -> Ints:
    best = np.full(count, -1, np.int32)
    for link in range(len(slot)):
        rival = best[slot[link]]
        if rank[link] < _NO_RANK and (
            rival < 0 or rank[link] < rank[rival] or (rank[link] == rank[rival] and tie_break[link] < tie_break[rival])
        ):
            best[slot[link]] = link
    return best[best >= 0]

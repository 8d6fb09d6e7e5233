"""The one greedy matcher. It knows costs, gates and roles, never shapes."""

from enum import IntEnum

import numpy as np

from bevlens.metrics.data.arrays import Bools, Floats, Ints
from bevlens.metrics.data.parallel import kernel
from bevlens.metrics.scoring.roles import Role


class Claim(IntEnum):
    BEST_FREE = 0  # the closest free label that passes (nuScenes, COCO)
    BEST_OR_NOTHING = 1  # the closest label, if it is free and passes (VOC, MapTR)
    NEAREST_FIRST = 2  # as the last, but a claim that fails still uses the label up (Argoverse 2)


class Outcome(IntEnum):
    TP = 0
    FP = 1
    FN = 2
    IGNORED = 3
    CUT = 4  # a prediction under the score threshold


_COUNTED, _CROWD, _DROPPED = Role.COUNTED.value, Role.CROWD.value, Role.DROPPED.value
_BEST_FREE, _NEAREST_FIRST = Claim.BEST_FREE.value, Claim.NEAREST_FIRST.value


@kernel
def greedy_matches(
    prediction: Ints,
    label: Ints,
    cost: Floats,
    passes: Bools,
    prediction_role: Ints,
    label_role: Ints,
    claim: int,
    later_label_wins: bool,
) -> Ints:
    """The positions of the pairs that match.

    Pairs come prediction by prediction, the best score first. A pair of infinite cost is no candidate.
    """
    taken = np.zeros(len(label_role), np.bool_)
    matches = np.empty(min(len(prediction), len(prediction_role)), np.int32)
    found = pair = 0
    while pair < len(prediction):
        claimant = prediction[pair]
        best, best_cost, best_is_second_rate = -1, np.inf, True
        while pair < len(prediction) and prediction[pair] == claimant:
            if claim != _BEST_FREE or (passes[pair] and not taken[label[pair]]):
                role = label_role[label[pair]]
                second_rate = claim == _BEST_FREE and role != _COUNTED
                closer = cost[pair] < best_cost or (later_label_wins and cost[pair] == best_cost < np.inf)
                better = closer if second_rate == best_is_second_rate else best_is_second_rate
                if better and role != _DROPPED and cost[pair] < np.inf:
                    best, best_cost, best_is_second_rate = pair, cost[pair], second_rate
            pair += 1
        if best < 0 or prediction_role[claimant] == _DROPPED or taken[label[best]]:
            continue
        if passes[best] or claim == _NEAREST_FIRST:
            taken[label[best]] = label_role[label[best]] != _CROWD
        if passes[best]:
            matches[found] = best
            found += 1
    return matches[:found].copy()

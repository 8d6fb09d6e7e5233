"""The one greedy matcher. It knows costs, gates and roles, never shapes."""

from enum import IntEnum

import numpy as np

from bevlens.metrics.data.arrays import Bools, Floats, Ints
from bevlens.metrics.runtime.parallel import kernel
from bevlens.metrics.scoring.roles import Role


class Claim(IntEnum):
    BEST_FREE = 0  # the closest free label that passes (nuScenes, COCO)
    BEST_OR_NOTHING = 1  # the closest label, if it is free and passes (VOC, MapTR)
    NEAREST_FIRST = 2  # as the last, but a claim that fails still uses the label up (Argoverse 2)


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
    # Most pairs fail, and unpredictably. They are set aside without a branch.
    candidates, count = np.empty(len(prediction) + 1, np.uint32), 0
    for pair in range(len(prediction)):
        candidates[count] = pair
        count += (passes[pair] | (claim != _BEST_FREE)) & (cost[pair] < np.inf)

    taken = np.zeros(len(label_role), np.bool_)
    matches = np.empty(min(count, len(prediction_role)), np.int32)
    found = place = 0
    while place < count:
        claimant = prediction[candidates[place]]
        best, best_cost, best_is_second_rate = -1, np.inf, True
        while place < count and prediction[candidates[place]] == claimant:
            pair = candidates[place]
            place += 1
            role = label_role[label[pair]]
            if role == _DROPPED or (claim == _BEST_FREE and taken[label[pair]]):
                continue
            second_rate = claim == _BEST_FREE and role != _COUNTED
            closer = cost[pair] < best_cost or (later_label_wins and cost[pair] == best_cost)
            if closer if second_rate == best_is_second_rate else best_is_second_rate:
                best, best_cost, best_is_second_rate = pair, cost[pair], second_rate
        if best < 0 or prediction_role[claimant] == _DROPPED or taken[label[best]]:
            continue
        if passes[best] or claim == _NEAREST_FIRST:
            taken[label[best]] = label_role[label[best]] != _CROWD
        if passes[best]:
            matches[found] = best
            found += 1
    return matches[:found].copy()

"""The one optimal assignment, for benchmarks that do not match greedily."""

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Bools, Floats, Groups, Ints
from bevlens.metrics.runtime.parallel import kernel


def best_assignment(row: Ints, column: Ints, weight: Floats) -> Ints:
    """The rising positions of the pairs that form the one-to-one pairing of greatest total weight.

    Rows and columns are numbered from 0 over a whole data set. Pairs of weight 0 or less are never chosen. The work
    for a row stays among the rows that compete with it, so independent frames cost nothing extra.
    """
    usable = np.flatnonzero(weight > 0)
    if not len(usable):
        return usable
    by_row = Groups(row[usable], 0)
    usable = usable[by_row.order]
    column = column[usable].astype(np.int64)
    chosen = _assign(by_row.starts, column, weight[usable].astype(np.float64), int(column.max()) + 1)
    return np.sort(usable[chosen[chosen >= 0]])


def assign_in_steps(
    step: Ints, row: Ints, column: Ints, weight: Floats, previous: Ints, bonus: float, pairs: Ints, is_chosen: Bools
) -> None:
    """Set `is_chosen` for the best assignment among these `pairs` in each step. No row or column is in two steps.

    A pair weighs `bonus` more if its `previous` one was chosen. All weights are above 0.
    """
    pairs = pairs[np.argsort(step[pairs], kind="stable")]
    rows, columns = (pd.factorize(side[pairs])[0] for side in (row, column))
    by_row = Groups(rows, 0)
    pairs, starts = pairs[by_row.order], by_row.starts
    first_rows = np.append(np.flatnonzero(np.diff(step[pairs[starts[:-1]]], prepend=-1)), len(starts) - 1)
    _assign_steps(first_rows, starts, columns[by_row.order], weight[pairs], previous[pairs], bonus, pairs, is_chosen)


@kernel
def _assign_steps(
    first_rows: Ints,
    starts: Ints,
    column: Ints,
    weight: Floats,
    previous: Ints,
    bonus: float,
    pairs: Ints,
    is_chosen: Bools,
) -> None:
    for step in range(len(first_rows) - 1):
        own_starts = starts[first_rows[step] : first_rows[step + 1] + 1]
        first, stop = own_starts[0], own_starts[-1]
        own_column, own_weight = column[first:stop] - column[first:stop].min(), weight[first:stop].copy()
        for pair in range(first, stop):
            own_weight[pair - first] += bonus * is_chosen[previous[pair]]
        for pair in _assign(own_starts - first, own_column, own_weight, own_column.max() + 1):
            if pair >= 0:
                is_chosen[pairs[first + pair]] = True


@kernel
def _assign(starts: Ints, column: Ints, weight: Floats, columns: int) -> Ints:
    """Each row's pair, or -1: the Hungarian method on sparse pairs, adding one row at a time.

    Profits and prices keep `profit[row] + price[column] >= weight`, with equality for the chosen pairs.
    """
    rows = len(starts) - 1
    chosen, owner = np.full(rows, -1), np.full(columns, -1)
    profit, price = np.zeros(rows), np.zeros(columns)
    loss = np.full(columns, np.inf)  # of the cheapest chain of swaps that hands this column on
    via_pair, via_row, seen = np.empty(columns, np.int64), np.empty(columns, np.int64), np.empty(columns, np.int64)
    is_settled = np.zeros(columns, np.bool_)
    for new in range(rows):
        # `seen[:settled]` have their final loss. A chain ends at a free column, or with a row that goes without.
        current, so_far, settled, found = new, 0.0, 0, 0
        least, loser, free = np.inf, new, -1
        while True:
            if so_far + profit[current] < least:
                least, loser = so_far + profit[current], current
            for pair in range(starts[current], starts[current + 1]):
                c = column[pair]
                through = so_far + profit[current] + price[c] - weight[pair]
                if through < loss[c] and not is_settled[c]:
                    if loss[c] == np.inf:
                        seen[found] = c
                        found += 1
                    loss[c], via_pair[c], via_row[c] = through, pair, current
            best = settled
            for place in range(settled + 1, found):
                if loss[seen[place]] < loss[seen[best]]:
                    best = place
            if best == found or loss[seen[best]] >= least:
                break
            c = seen[best]
            if owner[c] < 0:
                least, free = loss[c], c
                break
            seen[best], seen[settled], is_settled[c] = seen[settled], c, True
            current, so_far, settled = owner[c], loss[c], settled + 1

        profit[new] = -least
        for place in range(found):
            c = seen[place]
            if place < settled:
                price[c] += least - loss[c]
                profit[owner[c]] -= least - loss[c]
            loss[c], is_settled[c] = np.inf, False
        if free < 0 and loser != new:
            free, chosen[loser] = column[chosen[loser]], -1
        while free >= 0:
            taker = via_row[free]
            given_up = column[chosen[taker]] if chosen[taker] >= 0 else -1
            owner[free], chosen[taker] = taker, via_pair[free]
            free = given_up
    return chosen

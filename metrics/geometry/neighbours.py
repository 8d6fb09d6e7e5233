"""Finding which objects of the same group lie close together."""

import numpy as np

from bevlens.metrics.data import limits
from bevlens.metrics.data.arrays import Floats, Groups, Ints
from bevlens.metrics.data.parallel import in_chunks, kernel


def touching(extents: Floats, group: Ints, other_extents: Floats, others: Groups) -> tuple[Ints, Ints]:
    """The pairs (i, j) within a group whose extents meet, sorted by i and then j.

    An extent is a row of least x, least y, greatest x, greatest y.
    """
    grouped = other_extents.take(others.order, axis=0)
    counts = np.zeros(len(extents), np.int64)
    nowhere = np.empty(0, np.int32)
    in_chunks(lambda part: _scan(extents[part], group[part], grouped, others.starts, counts[part], nowhere), len(group))
    limits.PAIRS.check(int(counts.sum()))

    found = np.empty(counts.sum(), np.int32)
    cursors = np.cumsum(counts) - counts
    in_chunks(lambda part: _scan(extents[part], group[part], grouped, others.starts, cursors[part], found), len(group))
    return np.repeat(np.arange(len(extents), dtype=np.int32), counts), others.order[found]


@kernel
def _scan(extents: Floats, group: Ints, grouped: Floats, starts: Ints, cursors: Ints, found: Ints) -> None:
    """Advance each object's cursor by its neighbours, and write them there unless `found` is empty."""
    for i in range(len(extents)):
        left, bottom, right, top = extents[i, 0], extents[i, 1], extents[i, 2], extents[i, 3]
        for j in range(starts[group[i]], starts[group[i] + 1]):
            if (grouped[j, 0] <= right) & (grouped[j, 2] >= left) & (grouped[j, 1] <= top) & (grouped[j, 3] >= bottom):
                if len(found):
                    found[cursors[i]] = j
                cursors[i] += 1


@kernel
def nearest(points: Floats, group: Ints, other_points: Floats, order: Ints, starts: Ints) -> Ints:
    """For each 3D point, the nearest of the others in its group, however far; -1 if the group is empty."""
    best = np.full(len(points), -1, np.int32)
    for i in range(len(points)):
        least = np.inf
        for place in range(starts[group[i]], starts[group[i] + 1]):
            squared = 0.0
            for axis in range(3):
                squared += (points[i, axis] - other_points[order[place], axis]) ** 2
            if squared < least:
                least, best[i] = squared, order[place]
    return best

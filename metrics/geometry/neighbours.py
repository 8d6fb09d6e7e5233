"""Finding which objects of the same group lie close together."""

import numpy as np

from bevlens.metrics.data.arrays import Floats, Groups, Ints
from bevlens.metrics.runtime import limits
from bevlens.metrics.runtime.parallel import in_chunks, kernel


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


def nearest(points: Floats, group: Ints, other_points: Floats, others: Groups) -> Ints:
    """For each 3D point, the nearest of the others in its group, however far; -1 if the group is empty."""
    grouped = other_points.take(others.order, axis=0)
    places = in_chunks(lambda part: _nearest(points[part], group[part], grouped, others.starts), len(group))
    found: Ints = np.append(others.order, np.int32(-1))[np.concatenate(places)]
    return found


@kernel
def _nearest(points: Floats, group: Ints, grouped: Floats, starts: Ints) -> Ints:
    best = np.full(len(points), -1, np.int32)
    for i in range(len(points)):
        x, y, z, least = points[i, 0], points[i, 1], points[i, 2], np.inf
        for j in range(starts[group[i]], starts[group[i] + 1]):
            squared = (x - grouped[j, 0]) ** 2 + (y - grouped[j, 1]) ** 2 + (z - grouped[j, 2]) ** 2
            if squared < least:
                least, best[i] = squared, j
    return best

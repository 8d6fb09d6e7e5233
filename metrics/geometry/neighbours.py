"""Finding which objects of the same group lie close together."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bevlens.metrics.data.arrays import Floats, Groups, Ints
from bevlens.metrics.runtime import limits
from bevlens.metrics.runtime.parallel import in_chunks, kernel, thread_map

_USUAL_NEIGHBOURS = 4  # for each object. With more, the search is made twice


class _Found(NamedTuple):
    part: slice
    total: int
    pairs: tuple[Ints, Ints] | None  # if there was room for all


def touching(extents: Floats, group: Ints, other_extents: Floats, others: Groups) -> tuple[Ints, Ints]:
    """The pairs (i, j) within a group whose extents meet, sorted by i and then j.

    An extent is a row of least x, least y, greatest x, greatest y.
    """
    return touching_in_parts(lambda part: (extents[part], group[part]), len(group), other_extents, others)


def touching_in_parts(
    of_part: Callable[[slice], tuple[Floats, Ints]], count: int, other_extents: Floats, others: Groups
) -> tuple[Ints, Ints]:
    """The same for `count` objects whose extents and groups are worked out a part at a time, to save room."""
    grouped = other_extents.take(others.order, axis=0)

    def tried(part: slice, room: int = 0) -> _Found:
        room = room or _USUAL_NEIGHBOURS * (part.stop - part.start)
        counts, other = _scan(*of_part(part), grouped, others.starts, others.order, room)
        if (total := int(counts.sum())) > room:
            return _Found(part, total, None)
        return _Found(part, total, (np.repeat(np.arange(part.start, part.stop, dtype=np.int32), counts), other))

    found = in_chunks(tried, count)
    limits.PAIRS.check(sum(each.total for each in found))
    again = thread_map(lambda each: tried(each.part, each.total), [each for each in found if each.pairs is None])
    found = [each if each.pairs else next(again) for each in found]
    own, other = zip(*(each.pairs for each in found if each.pairs), strict=True)
    return np.concatenate(own), np.concatenate(other)


@kernel
def _scan(extents: Floats, group: Ints, grouped: Floats, starts: Ints, order: Ints, room: int) -> tuple[Ints, Ints]:
    """How many neighbours each object has, and as many of them as there is room for."""
    counts, found, total = np.empty(len(extents), np.int32), np.empty(room + 1, np.int32), 0
    for i in range(len(extents)):
        left, bottom, right, top, before = extents[i, 0], extents[i, 1], extents[i, 2], extents[i, 3], total
        # Without a branch, so that the processor fetches the next objects' groups meanwhile.
        for j in range(np.uint64(starts[group[i]]), np.uint64(starts[group[i] + 1])):
            found[np.uint64(min(total, room))] = j
            other = grouped[j]
            total += (other[0] <= right) & (other[2] >= left) & (other[1] <= top) & (other[3] >= bottom)
        counts[i] = total - before
    return counts, order[found[: min(total, room)]]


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

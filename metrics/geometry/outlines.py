"""The outlines of the regions in a map of class ids, and how far two maps' outlines lie apart."""

import numpy as np

from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.grids import NO_CLASS, Ids
from bevlens.metrics.runtime.parallel import kernel


def outline(ids: Ids) -> Ints:
    """The cells with a 4-neighbour of another class or beyond the map, as rising indices into (class, row, column)."""
    inner = np.zeros(ids.shape, bool)
    middle = ids[1:-1, 1:-1]
    inner[1:-1, 1:-1] = (
        (middle == ids[:-2, 1:-1]) & (middle == ids[2:, 1:-1]) & (middle == ids[1:-1, :-2]) & (middle == ids[1:-1, 2:])
    )
    cells = np.flatnonzero(~inner & (ids != NO_CLASS))
    classes = ids.ravel()[cells]
    order = np.argsort(classes, kind="stable")
    return classes[order].astype(np.int64) * ids.size + cells[order]


def outline_distances(own: Ints, other: Ints, shape: tuple[int, ...], step: tuple[float, ...], reach: float) -> Floats:
    """From each cell of one outline to the nearest of its class in the other; `reach` if that is no nearer."""
    height, width = shape
    line_count = (own.max(initial=0) // (height * width) + 1) * height
    starts = np.searchsorted(other, np.arange(line_count + 1) * width)
    return _distances(own, other % width, starts, height, width, step[0], step[1], reach)


@kernel
def _distances(
    own: Ints, columns: Ints, starts: Ints, height: int, width: int, row_step: float, column_step: float, reach: float
) -> Floats:
    distances = np.empty(len(own))
    for i in range(len(own)):
        line, column = divmod(own[i], width)
        row, best = line % height, reach**2
        for turn in range(2 * height):
            offset = (turn + 1) // 2 * (1 if turn % 2 else -1)  # 0, 1, -1, 2, -2 ...
            across = (offset * row_step) ** 2
            if across >= best:
                break
            if 0 <= row + offset < height:
                start, stop = starts[line + offset], starts[line + offset + 1]
                after = start + np.searchsorted(columns[start:stop], column)
                for near in range(max(after - 1, start), min(after + 1, stop)):
                    best = min(best, across + ((columns[near] - column) * column_step) ** 2)
        distances[i] = np.sqrt(best)
    return distances

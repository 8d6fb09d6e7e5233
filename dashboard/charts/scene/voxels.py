"""The faces of a grid's cells that can be seen, merged into few rectangles."""

import numpy as np

from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.grids import Ids

# As an axis and a direction along it. The camera stays above the ground, so undersides are left out.
_SIDES = ((0, -1), (0, 1), (1, -1), (1, 1), (2, 1))


def visible_faces(codes: Ids) -> tuple[Floats, Ints]:
    """Rectangles (n, 4, 3) in cells, anticlockwise from outside, and each one's code. Cells of code 0 are empty."""
    quads, found = [], []
    for axis, way in _SIDES:
        order = [axis, (axis + 1) % 3, (axis + 2) % 3]
        cells = codes.transpose(order)
        faces = cells.copy()
        inner, outer = (slice(None, -1), slice(1, None))[::way]
        faces[inner] *= cells[outer] == 0
        layer, top, bottom, left, right, code = _rectangles(faces)
        corners = [(top, left), (bottom, left), (bottom, right), (top, right)][::way]
        quad = np.array([(layer + (way > 0), row, column) for row, column in corners], float).transpose(2, 0, 1)
        quads.append(quad[..., np.argsort(order)])
        found.append(code)
    return np.concatenate(quads), np.concatenate(found)


def _rectangles(faces: Ids) -> tuple[Ints, Ints, Ints, Ints, Ints, Ints]:
    """Runs of one code along each row, joined with equal runs in the rows that follow."""
    padded = np.pad(faces, ((0, 0), (0, 0), (1, 1)))
    changes = padded[..., 1:] != padded[..., :-1]
    layer, row, column = np.unravel_index(np.flatnonzero(changes), changes.shape)
    code = padded[layer, row, column + 1].astype(np.int64)
    runs = np.flatnonzero(code)  # a run ends at the next change, which its row is sure to have
    table = np.stack([row[runs], layer[runs], column[runs], column[runs + 1], code[runs]])
    table = table[:, np.lexsort(table)]
    is_first = np.ones(len(runs), bool)
    is_first[1:] = (np.diff(table) != [[1], [0], [0], [0], [0]]).any(axis=0)
    top, layer, left, right, code = table[:, is_first]
    return layer, top, table[0, np.roll(is_first, -1)] + 1, left, right, code

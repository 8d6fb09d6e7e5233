"""Overlap of upright rectangles, given as rows of left, top, right, bottom."""

import numpy as np

from bevlens.metrics.data.arrays import Floats, Ints


def areas(corners: Floats) -> Floats:
    """Width times height. Edges are continuous: no pixel is added to either."""
    return (corners[:, 2] - corners[:, 0]) * (corners[:, 3] - corners[:, 1])


def intersections(first: Floats, second: Floats, i: Ints, j: Ints) -> Floats:
    """The area that each pair `first[i]`, `second[j]` has in common."""
    one, other = first.take(i, axis=0), second.take(j, axis=0)
    width = np.minimum(one[:, 2], other[:, 2]) - np.maximum(one[:, 0], other[:, 0])
    height = np.minimum(one[:, 3], other[:, 3]) - np.maximum(one[:, 1], other[:, 1])
    shared: Floats = np.maximum(width, 0.0) * np.maximum(height, 0.0)
    return shared


def rectangle_iou(first: Floats, second: Floats, i: Ints, j: Ints) -> Floats:
    """The IoU of each pair `first[i]`, `second[j]`."""
    shared = intersections(first, second, i, j)
    return share_of(shared, areas(first.take(i, axis=0)) + areas(second.take(j, axis=0)) - shared)


def covered_share(first: Floats, second: Floats, i: Ints, j: Ints) -> Floats:
    """The share of each `first[i]` that lies inside `second[j]`."""
    return share_of(intersections(first, second, i, j), areas(first.take(i, axis=0)))


def share_of(part: Floats, whole: Floats) -> Floats:
    """0 where the part is empty, even if the whole is too."""
    share: Floats = np.divide(part, whole, out=np.zeros(len(part)), where=part > 0)
    return share

"""Overlap of upright rectangles, given as rows of left, top, right, bottom."""

import numpy as np

from bevlens.metrics.data.arrays import Floats, Ints


def areas(corners: Floats) -> Floats:
    """Width times height. Edges are continuous: no pixel is added to either."""
    return (corners[:, 2] - corners[:, 0]) * (corners[:, 3] - corners[:, 1])


def rectangle_iou(first: Floats, second: Floats, i: Ints, j: Ints) -> Floats:
    """The IoU of each pair `first[i]`, `second[j]`."""
    one, other = first.take(i, axis=0), second.take(j, axis=0)
    shared = _intersections(one, other)
    return _share(shared, areas(one) + areas(other) - shared)


def covered_share(first: Floats, second: Floats, i: Ints, j: Ints) -> Floats:
    """The share of each `first[i]` that lies inside `second[j]`."""
    one = first.take(i, axis=0)
    return _share(_intersections(one, second.take(j, axis=0)), areas(one))


def _intersections(one: Floats, other: Floats) -> Floats:
    width = np.minimum(one[:, 2], other[:, 2]) - np.maximum(one[:, 0], other[:, 0])
    height = np.minimum(one[:, 3], other[:, 3]) - np.maximum(one[:, 1], other[:, 1])
    shared: Floats = np.maximum(width, 0.0) * np.maximum(height, 0.0)
    return shared


def _share(part: Floats, whole: Floats) -> Floats:
    share: Floats = np.divide(part, whole, out=np.zeros(len(part)), where=part > 0)
    return share

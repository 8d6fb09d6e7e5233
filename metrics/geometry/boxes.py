"""Overlaps and distances between pairs of upright boxes."""

import numpy as np

from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.runtime.parallel import in_chunks, kernel

BoxArrays = tuple[Floats, Floats, Floats]  # centres (n, 3), sizes (n, 3) and yaws (n,)


def box_iou(first: BoxArrays, second: BoxArrays, i: Ints, j: Ints, *, volume: bool = False) -> Floats:
    """The IoU of `first[i]` with `second[j]`, of their footprints or of their volumes."""
    iou = np.concatenate(in_chunks(lambda part: _iou(first, second, i[part], j[part], volume), len(i)))
    # Without this, a box against itself could miss a threshold of 1 by the last bit.
    return iou.round(12)


def center_distance(first: Floats, second: Floats, i: Ints, j: Ints, axes: int = 2) -> Floats:
    return np.concatenate(in_chunks(lambda part: _distance(first, second, i[part], j[part], axes), len(i)))


def aligned_iou(first: Floats, second: Floats) -> Floats:
    """The IoU of sizes alone, as if centres and headings agreed. The last axis holds the sides."""
    shared = np.minimum(first, second).prod(axis=-1)
    iou: Floats = shared / (first.prod(axis=-1) + second.prod(axis=-1) - shared)
    return iou


def angle_between(first: Floats, second: Floats, period: Floats | float = 2 * np.pi) -> Floats:
    """The smallest turn from one angle to the other, in 0..period/2."""
    turn: Floats = np.abs((first - second + period / 2) % period - period / 2)
    return turn


def footprints(center: Floats, size: Floats, yaw: Floats) -> Floats:
    """Corners (n, 4, 2): front left, rear left, rear right, front right."""
    ahead = np.column_stack([np.cos(yaw), np.sin(yaw)])
    along, across = ahead * size[:, :1] / 2, ahead[:, ::-1] * [-1, 1] * size[:, 1:2] / 2
    corners: Floats = center[:, None, :2] + np.stack(
        [along + across, across - along, -along - across, along - across], 1
    )
    return corners


@kernel
def squares_around(center: Floats, size: Floats, least_side: float) -> Floats:
    """(n, 4): the least and greatest x and y of squares that hold the footprints at any heading."""
    squares = np.empty((len(center), 4))
    for i in range(len(center)):
        half = max(np.sqrt(size[i, 0] * size[i, 0] + size[i, 1] * size[i, 1]), least_side) / 2
        squares[i, 0], squares[i, 1] = center[i, 0] - half, center[i, 1] - half
        squares[i, 2], squares[i, 3] = center[i, 0] + half, center[i, 1] + half
    return squares


@kernel
def _distance(first: Floats, second: Floats, i: Ints, j: Ints, axes: int) -> Floats:
    distance = np.empty(len(i))
    for pair in range(len(i)):
        squared = 0.0
        for axis in range(axes):
            squared += (first[i[pair], axis] - second[j[pair], axis]) ** 2
        distance[pair] = np.sqrt(squared)
    return distance


@kernel
def _iou(first: BoxArrays, second: BoxArrays, i: Ints, j: Ints, volume: bool) -> Floats:
    (center_a, size_a, yaw_a), (center_b, size_b, yaw_b) = first, second
    iou = np.zeros(len(i))
    polygon, clipped = np.empty((16, 2)), np.empty((16, 2))
    for pair in range(len(i)):
        a, b = i[pair], j[pair]
        length_a, width_a, length_b, width_b = size_a[a, 0], size_a[a, 1], size_b[b, 0], size_b[b, 1]
        dx, dy = center_b[b, 0] - center_a[a, 0], center_b[b, 1] - center_a[a, 1]
        diagonals = np.sqrt(length_a**2 + width_a**2) + np.sqrt(length_b**2 + width_b**2)
        if 4 * (dx * dx + dy * dy) >= diagonals**2:
            continue

        # In A's own axes, A is four bounds on x and y. No two edges are intersected, so shared edges are harmless.
        cos, sin = np.cos(yaw_a[a]), np.sin(yaw_a[a])
        x, y = cos * dx + sin * dy, cos * dy - sin * dx
        cos, sin = np.cos(yaw_b[b] - yaw_a[a]), np.sin(yaw_b[b] - yaw_a[a])
        for corner, (along, across) in enumerate(((0.5, 0.5), (-0.5, 0.5), (-0.5, -0.5), (0.5, -0.5))):
            polygon[corner, 0] = x + cos * along * length_b - sin * across * width_b
            polygon[corner, 1] = y + sin * along * length_b + cos * across * width_b
        count = _clip(polygon, 4, clipped, 0, 1.0, length_a / 2)
        count = _clip(clipped, count, polygon, 0, -1.0, length_a / 2)
        count = _clip(polygon, count, clipped, 1, 1.0, width_a / 2)
        count = _clip(clipped, count, polygon, 1, -1.0, width_a / 2)

        shared, whole_a, whole_b = _area(polygon, count), length_a * width_a, length_b * width_b
        if volume:
            height_a, height_b = size_a[a, 2], size_b[b, 2]
            gap = abs(center_a[a, 2] - center_b[b, 2])
            shared *= max(0.0, min(height_a, height_b, (height_a + height_b) / 2 - gap))
            whole_a, whole_b = whole_a * height_a, whole_b * height_b
        iou[pair] = min(1.0, shared / (whole_a + whole_b - shared))
    return iou


@kernel
def _clip(polygon: Floats, count: int, result: Floats, axis: int, sign: float, bound: float) -> int:
    """Keep the part where sign · coordinate <= bound, and return its number of corners."""
    kept, previous = 0, count - 1
    for corner in range(count):
        before, now = bound - sign * polygon[previous, axis], bound - sign * polygon[corner, axis]
        if (before < 0) != (now < 0):
            share = before / (before - now)
            result[kept, axis] = sign * bound
            other = 1 - axis
            result[kept, other] = polygon[previous, other] + share * (polygon[corner, other] - polygon[previous, other])
            kept += 1
        if now >= 0:
            result[kept, 0], result[kept, 1] = polygon[corner, 0], polygon[corner, 1]
            kept += 1
        previous = corner
    return kept


@kernel
def _area(polygon: Floats, count: int) -> float:
    twice, previous = 0.0, count - 1
    for corner in range(count):
        twice += polygon[previous, 0] * polygon[corner, 1] - polygon[corner, 0] * polygon[previous, 1]
        previous = corner
    return abs(twice) / 2

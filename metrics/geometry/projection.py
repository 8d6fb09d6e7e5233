"""Boxes, lines and points as a camera sees them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.poses import pose_matrices, yaw_of
from bevlens.metrics.data.sensors import Camera
from bevlens.metrics.geometry.boxes import footprints

NEAR_M = 0.1
# Between corners 0..3 at the bottom and 4..7 at the top.
EDGES = np.array([(0, 1), (1, 2), (2, 3), (3, 0), (4, 5), (5, 6), (6, 7), (7, 4), (0, 4), (1, 5), (2, 6), (3, 7)])
_CURVE_PIECES = 16  # a lens bends a straight segment, which is then drawn in this many pieces

# Keeps the points with normal · (u·w, v·w, w) >= least.
_Bound = tuple[tuple[float, float, float], float]


def box_corners(center: Floats, size: Floats, yaw: Floats) -> Floats:
    """(n, 8, 3): the footprint at the bottom, then at the top. A box without a height is flat."""
    z = np.nan_to_num(center[:, 2:]) + np.nan_to_num(size[:, 2:]) * np.repeat([-0.5, 0.5], 4)
    return np.dstack([np.tile(footprints(center, size, yaw), (1, 2, 1)), z])


def ego_corners(boxes: Boxes) -> Floats:
    """`box_corners` in the ego frame, with the pitch and roll of box and vehicle, which a photograph shows."""
    origin = np.zeros((len(boxes), 3))
    offsets = box_corners(origin, boxes.size, boxes.yaw)
    if boxes.quaternion is not None:
        level = box_corners(origin, boxes.size, boxes.yaw - yaw_of(boxes.quaternion))
        offsets = level @ pose_matrices(origin, boxes.quaternion)[:, :3, :3].transpose(0, 2, 1)
    corners = np.nan_to_num(boxes.center)[:, None] + offsets
    rows = np.repeat(np.arange(len(boxes)), 8)
    return replace(boxes[rows], center=corners.reshape(-1, 3)).in_space("ego").center.reshape(-1, 8, 3)


def projected_points(points: Floats, camera: Camera) -> Floats:
    """(n, 2) pixels, or NaN for a point that is out of view."""
    scaled = _scaled(points, camera.projection)
    pixels = scaled[:, :2] / np.where(scaled[:, 2:] >= _near(camera.projection)[1], scaled[:, 2:], np.nan)
    pixels = camera.lens.distorted(pixels) if camera.lens else pixels
    return np.where(((pixels >= 0) & (pixels <= camera.size)).all(axis=1, keepdims=True), pixels, np.nan)


def projected_lines(lines: Sequence[Floats], camera: Camera) -> tuple[Floats, Ints]:
    """The pieces in view, (s, 2, 2) in pixels, and the line that each belongs to. A line without heights is at 0."""
    points = np.concatenate([np.empty((0, 3)), *map(with_heights, lines)])
    line = np.repeat(np.arange(len(lines), dtype=np.int32), [len(each) for each in lines])
    first = np.flatnonzero(line[:-1] == line[1:])
    pieces = projected_segments(np.stack([points[first], points[first + 1]], axis=1), camera)
    segment, piece = np.nonzero(~np.isnan(pieces).any(axis=(2, 3)))
    return pieces[segment, piece], line[first[segment]]


def projected_segments(segments: Floats, camera: Camera) -> Floats:
    """From (..., 2, 3) to (..., pieces, 2, 2), cut at the near plane and at the picture's borders."""
    scaled, near = _scaled(segments, camera.projection), _near(camera.projection)
    borders = _borders(0, 0, *camera.size)
    if camera.lens is None:
        return _cut(scaled, [near, *borders])[..., None, :, :]
    # The lens draws in what lies outside the pinhole picture, so the first cut is wider.
    focal, centre = camera.lens.intrinsics.diagonal()[:2], camera.lens.intrinsics[:2, 2]
    half = np.minimum(camera.lens.reach * focal, 1.5 * max(camera.size))
    ends = _cut(scaled, [near, *_borders(*(centre - half), *(centre + half))])
    shares = np.linspace(0, 1, _CURVE_PIECES + 1)[:, None]
    curve = camera.lens.distorted(ends[..., :1, :] * (1 - shares) + ends[..., 1:, :] * shares)
    curve = np.concatenate([curve, np.ones_like(curve[..., :1])], axis=-1)
    return _cut(np.stack([curve[..., :-1, :], curve[..., 1:, :]], axis=-2), borders)


def outlines(edges: Floats) -> Floats:
    """(n, 4) left, top, right and bottom around each object's projected edges (n, ..., 2); NaN if out of view."""
    points = edges.reshape(len(edges), math.prod(edges.shape[1:-1]), 2)
    return np.hstack([np.fmin.reduce(points, axis=1), np.fmax.reduce(points, axis=1)])


def with_heights(points: Floats) -> Floats:
    """(k, 3) from (k, 2) or (k, 3). A point without a height lies at 0."""
    heights = np.nan_to_num(points[:, 2]) if points.shape[1] > 2 else np.zeros(len(points))
    return np.column_stack([points[:, :2], heights])


def _scaled(points: Floats, projection: Floats) -> Floats:
    """(u·w, v·w, w), where w grows with depth."""
    return points @ projection[:, :3].T + projection[:, 3]


def _near(projection: Floats) -> _Bound:
    return (0, 0, 1), NEAR_M * float(np.linalg.norm(projection[2, :3]))


def _borders(left: float, top: float, right: float, bottom: float) -> list[_Bound]:
    return [(normal, 0.0) for normal in ((1, 0, -left), (0, 1, -top), (-1, 0, right), (0, -1, bottom))]


def _cut(segments: Floats, bounds: list[_Bound]) -> Floats:
    """Segments (..., 2, 3) in pixels. They are cut before the division by depth, which mirrors what lies behind."""
    start, end = segments[..., 0, :], segments[..., 1, :]
    first, last, hidden = np.zeros(start.shape[:-1]), np.ones(start.shape[:-1]), np.zeros(start.shape[:-1], bool)
    with np.errstate(divide="ignore", invalid="ignore"):
        for normal, least in bounds:
            at_start, at_end = start @ normal - least, end @ normal - least
            crossing = at_start / (at_start - at_end)
            first = np.where(at_start < 0, np.maximum(first, crossing), first)
            last = np.where(at_end < 0, np.minimum(last, crossing), last)
            hidden |= (at_start < 0) & (at_end < 0)
        ends = np.stack([start + share[..., None] * (end - start) for share in (first, last)], axis=-2)
        pixels: Floats = ends[..., :2] / ends[..., 2:]
    pixels[hidden | (first > last)] = np.nan
    return pixels

"""Boxes as a camera sees them."""

import numpy as np

from bevlens.metrics.data.arrays import Bools, Floats
from bevlens.metrics.geometry.boxes import footprints

NEAR_M = 0.1
# Between corners 0..3 at the bottom and 4..7 at the top. The last two cross the front face, to show the heading.
EDGES = np.array(
    [(0, 1), (1, 2), (2, 3), (3, 0), (4, 5), (5, 6), (6, 7), (7, 4), (0, 4), (1, 5), (2, 6), (3, 7), (0, 7), (3, 4)]
)


def box_corners(center: Floats, size: Floats, yaw: Floats) -> Floats:
    """(n, 8, 3): the footprint at the bottom, then at the top. A box without a height is flat."""
    z = np.nan_to_num(center[:, 2:]) + np.nan_to_num(size[:, 2:]) * np.repeat([-0.5, 0.5], 4)
    return np.dstack([np.tile(footprints(center, size, yaw), (1, 2, 1)), z])


def projected_edges(corners: Floats, projection: Floats, image_size: tuple[int, int] | None = None) -> Floats:
    """(n, 14, 2, 2): both ends of each edge in pixels, or NaN for an edge that is out of view.

    Edges are cut at the near plane, and at the image's borders if its size is given. They are cut before the division
    by depth, which would mirror whatever lies behind the camera.
    """
    points = corners @ projection[:, :3].T + projection[:, 3]
    start, end = points[:, EDGES[:, 0]], points[:, EDGES[:, 1]]
    # Each bound keeps the points with normal · (u·w, v·w, w) >= least.
    bounds = [((0, 0, 1), NEAR_M * float(np.linalg.norm(projection[2, :3])))]
    if image_size:
        width, height = image_size
        bounds += [(normal, 0.0) for normal in ((1, 0, 0), (0, 1, 0), (-1, 0, width), (0, -1, height))]
    first, last, hidden = np.zeros(start.shape[:2]), np.ones(start.shape[:2]), np.zeros(start.shape[:2], bool)
    with np.errstate(divide="ignore", invalid="ignore"):
        for normal, least in bounds:
            at_start, at_end = start @ normal - least, end @ normal - least
            crossing = at_start / (at_start - at_end)
            first = np.where(at_start < 0, np.maximum(first, crossing), first)
            last = np.where(at_end < 0, np.minimum(last, crossing), last)
            hidden |= (at_start < 0) & (at_end < 0)
        ends = np.stack([start + share[..., None] * (end - start) for share in (first, last)], axis=2)
        pixels: Floats = ends[..., :2] / ends[..., 2:]
    pixels[hidden | (first > last)] = np.nan
    return pixels


def in_view(edges: Floats) -> Bools:
    """Which boxes have an edge to draw."""
    return np.asarray(~np.isnan(edges).all(axis=(1, 2, 3)))


def outlines(edges: Floats) -> Floats:
    """(n, 4) left, top, right and bottom around each box's visible edges; NaN for a box out of view."""
    points = edges.reshape(len(edges), 2 * len(EDGES), 2)
    return np.hstack([np.fmin.reduce(points, axis=1), np.fmax.reduce(points, axis=1)])

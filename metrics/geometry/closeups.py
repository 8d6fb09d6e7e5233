"""What the sensors show of one object: its crop from the best camera, and its lidar points."""

from collections.abc import Iterable
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.sensors import Camera
from bevlens.metrics.geometry.projection import outlines, projected_points, projected_segments, with_heights

_CONTEXT = 1.6  # a crop is this many times as large as its object
_SMALLEST_CROP = 0.15  # of the picture's height, so that a distant object is not a few pixels blown up


class Crop(NamedTuple):
    camera: Camera
    window: tuple[int, int, int, int]  # left, top, right and bottom, inside the picture
    outline: Floats  # the same four, around the part of the object that is in view


class BoxPoints(NamedTuple):
    inside: Floats
    around: Floats


def best_crop(corners: Floats, cameras: Iterable[Camera], aspect: float = 4 / 3) -> Crop | None:
    """For a box's eight corners or a line's points: the photograph that holds most of it, and among equals largest.

    `aspect` is the crop's width over its height. Whether something else hides the object is not known.
    """
    points = with_heights(corners)
    pairs = combinations(range(8), 2) if len(points) == 8 else pairwise([0, *range(len(points))])
    segments = points[np.array(list(pairs))]
    samples = np.linspace(segments[:, 0], segments[:, 1], 9).reshape(-1, 3)
    best, best_rank = None, (-1.0, 0.0)
    for camera in (each for each in cameras if each.image):
        (outline,) = outlines(projected_segments(segments[None], camera))
        share = float(np.isfinite(projected_points(samples, camera)[:, 0]).mean())
        rank = share, float(np.hypot(*(outline[2:] - outline[:2])))
        if not np.isnan(outline).any() and rank > best_rank:
            best, best_rank = Crop(camera, window_around(outline, camera.size, aspect), outline), rank
    return best


def points_near_box(points: Floats, corners: Floats, margin_m: float = 1.5) -> BoxPoints:
    """The points in a box of eight corners, and those within the margin of its faces. A flat box has any height."""
    sides = corners[[0, 0, 4]] - corners[[1, 3, 0]]
    lengths = np.linalg.norm(sides, axis=1)
    sides, lengths = sides[lengths > 0], lengths[lengths > 0]
    beyond_m = (np.abs((points - corners.mean(axis=0)) @ (sides.T / lengths)) - lengths / 2).max(axis=1)
    return BoxPoints(points[beyond_m <= 0], points[(beyond_m > 0) & (beyond_m <= margin_m)])


def window_around(outline: Floats, size: tuple[int, int], aspect: float) -> tuple[int, int, int, int]:
    """The crop for an outline within a picture of that size. Both are left, top, right and bottom."""
    extent = outline[2:] - outline[:2]
    height = max(_CONTEXT * extent[1], _CONTEXT * extent[0] / aspect, _SMALLEST_CROP * size[1], 1)
    # The crop keeps its aspect unless that would cut the object.
    wanted = np.maximum(min(height, size[1], size[0] / aspect) * np.array([aspect, 1]), extent)
    sides = np.minimum(np.ceil(wanted), size)
    left, top = np.clip(np.round((outline[:2] + outline[2:] - sides) / 2), 0, size - sides)
    return int(left), int(top), int(left + sides[0]), int(top + sides[1])

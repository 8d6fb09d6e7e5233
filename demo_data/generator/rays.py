"""Ray casting against upright walls: the lidar sweep and occlusion come from it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from bevlens.demo_data.generator.noise import Floats
from bevlens.demo_data.generator.world import Layer, Pose, footprints

Indices = NDArray[np.intp]

SIGHT_M = 130.0
LIDAR_HEIGHT_M = 1.9
LIDAR_RANGE_M = 52.0
# Most beams are named by the range at which they meet the ground.
LIDAR_SLOPES = np.array([*(-LIDAR_HEIGHT_M / np.array([4.5, 6.5, 9, 12, 15.5, 20, 25, 31, 39, 50, 75, 160])), 0.03])
LIDAR_AZIMUTHS_RAD = np.radians(np.arange(0.4, 360, 0.8))
_FINE_AZIMUTHS_RAD = np.radians(np.arange(-179.875, 180, 0.25))
_WALLS_PER_RAY = 24


@dataclass(frozen=True)
class Walls:
    """Upright rectangles in the ego frame. `owner` is a row of the object table, or -1 for scenery."""

    start: Floats
    end: Floats
    bottom_m: Floats
    top_m: Floats
    owner: Indices

    def crossings_m(self, azimuths_rad: Floats) -> Floats:
        """The range, (rays, walls), at which each ray crosses each wall's base line; infinite if it does not."""
        cos, sin = np.cos(azimuths_rad)[:, None], np.sin(azimuths_rad)[:, None]
        (x, y), (dx, dy) = self.start.T, (self.end - self.start).T
        with np.errstate(divide="ignore", invalid="ignore"):
            range_m = (x * dy - y * dx) / (cos * dy - sin * dx)
            fraction = (x * sin - y * cos) / (cos * dy - sin * dx)
        return np.where((range_m > 0) & (fraction >= 0) & (fraction <= 1), range_m, np.inf)

    def cast(self, azimuths_rad: Floats, slopes: Floats, height_m: float) -> tuple[Floats, Indices]:
        """The range and wall hit, both (azimuths, slopes). Wall -1 is the ground or, at infinite range, the sky."""
        crossings_m = self.crossings_m(azimuths_rad)
        slopes = np.broadcast_to(slopes, (len(azimuths_rad), slopes.shape[-1]))
        range_m = np.divide(-height_m, slopes, out=np.full(slopes.shape, np.inf), where=slopes < 0)
        hit = np.full(slopes.shape, -1)
        for wall in np.argsort(crossings_m, axis=1, kind="stable").T[:_WALLS_PER_RAY, :, None]:
            wall_m = np.take_along_axis(crossings_m, wall, axis=1)
            z = height_m + np.minimum(wall_m, 1e6) * slopes
            nearer = (wall_m < range_m) & (z >= self.bottom_m[wall]) & (z <= self.top_m[wall])
            range_m, hit = np.where(nearer, wall_m, range_m), np.where(nearer, wall, hit)
        return range_m, hit


def walls_around(pose: Pose, layers: list[Layer], objects: pd.DataFrame) -> Walls:
    solids = [layer for layer in layers if layer.top_m > 0]
    shapes = [*(shapely.transform(layer.footprint, pose.to_ego) for layer in solids), *footprints(objects)]
    outlines, shape_of_outline = shapely.get_parts(shapely.boundary(shapes), return_index=True)
    corners, outline = shapely.get_coordinates(outlines, return_index=True)
    first = np.flatnonzero((outline[:-1] == outline[1:]) & (np.hypot(*corners[:-1].T) < SIGHT_M))
    shape = shape_of_outline[outline[first]]
    return Walls(
        start=corners[first],
        end=corners[first + 1],
        bottom_m=np.array([layer.bottom_m for layer in solids] + [0.0] * len(objects))[shape],
        top_m=np.array([*(layer.top_m for layer in solids), *objects["height"]])[shape],
        owner=np.maximum(shape - len(solids), -1),
    )


def lidar_sweep(walls: Walls) -> tuple[NDArray[np.float16], Indices]:
    """The points, (n, 3), and the object that each lies on, or -1."""
    range_m, wall = walls.cast(LIDAR_AZIMUTHS_RAD, LIDAR_SLOPES, LIDAR_HEIGHT_M)
    beam, ray = np.nonzero(range_m.T < LIDAR_RANGE_M)
    directions = np.column_stack([np.cos(LIDAR_AZIMUTHS_RAD[ray]), np.sin(LIDAR_AZIMUTHS_RAD[ray]), LIDAR_SLOPES[beam]])
    points = directions * range_m[ray, beam, None] + [0, 0, LIDAR_HEIGHT_M]
    owner = np.append(walls.owner, -1)[wall[ray, beam]]
    # A little way into an object, or rounding would put a whole face's points outside its box.
    inward = (walls.end - walls.start)[wall[ray, beam][owner >= 0]] @ [[0, 1], [-1, 0]]  # footprints run anticlockwise
    points[owner >= 0, :2] += 0.05 * inward / np.linalg.norm(inward, axis=1, keepdims=True)
    # Sixteenths of a metre, stored axis by axis, compress to about half the size.
    points = np.rint(points * 16).astype(int) / 16
    return np.asfortranarray(points, dtype=np.float16), owner


def hidden_fractions(walls: Walls, object_count: int) -> Floats:
    """How much of each object's width is behind something else, at chest height."""
    crossed = np.isfinite(walls.crossings_m(_FINE_AZIMUTHS_RAD))
    _, wall = walls.cast(_FINE_AZIMUTHS_RAD, np.zeros(1), 1.2)
    owners = np.arange(object_count)
    seen = (np.append(walls.owner, -1)[wall] == owners).sum(axis=0)
    aimed_at = np.array([crossed[:, walls.owner == owner].any(axis=1).sum() for owner in owners])
    return np.asarray(1 - seen / aimed_at)


def in_sight(walls: Walls, xy: Floats) -> NDArray[np.bool_]:
    """Whether positions (..., 2) are seen over the roofs of cars. The first metres of an obstacle count as seen."""
    range_m, _ = walls.cast(_FINE_AZIMUTHS_RAD, np.zeros(1), 2.0)
    # A running median drops the thin shadows of tree trunks.
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(range_m[:, 0], 15, mode="wrap"), 31)
    limit_m = np.interp(
        np.arctan2(xy[..., 1], xy[..., 0]), _FINE_AZIMUTHS_RAD, np.minimum(np.median(windows, axis=1), SIGHT_M)
    )
    return np.asarray(np.hypot(xy[..., 0], xy[..., 1]) < limit_m + 3)

"""The ground within some distance of a set of polygons, as a raster, and which boxes have a corner on it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from bevlens.metrics.data.arrays import Bools, Floats, Ints
from bevlens.metrics.runtime import limits
from bevlens.metrics.runtime.parallel import kernel


class RegionRaster(NamedTuple):
    """The raster spans the polygons' own bounds, so the region ends there, as Argoverse 2's does."""

    least_xy: Floats
    cells_per_m: int
    reach: int  # in cells, under 255
    rows_away: NDArray[np.uint8]  # [y, x]: how far along its column the nearest drawn cell is, up to reach + 1

    @classmethod
    def around(cls, polygons: Sequence[Floats], cells_per_m: int, reach: int) -> Self:
        corners = np.concatenate(polygons)[:, :2]
        least = np.floor(corners.min(axis=0))
        width, height = (cells_per_m * (int(side) + 1) for side in np.ceil(corners.max(axis=0)) - least)
        limits.GRID_CELLS.check(width * height)
        image = Image.new("L", (width, height), reach + 1)
        pen = ImageDraw.Draw(image)
        for polygon in polygons:
            ring = np.round(cells_per_m * (polygon[:, :2] - least))
            pen.polygon([*ring.ravel().tolist(), *ring[0].tolist()], fill=0, outline=0)
        return cls(least, cells_per_m, reach, _spread_along_columns(np.array(image)))

    def touches(self, center: Floats, size: Floats, quaternion: Floats, pose: Ints, poses: Floats) -> Bools:
        """Whether any of each box's eight corners lies in the region, once moved by `poses[pose]`."""
        return _touch(self, center, size, quaternion, pose, poses)


def _spread_along_columns(away: NDArray[np.uint8]) -> NDArray[np.uint8]:
    for rows in (away, away[::-1]):
        for before, row in pairwise(rows):
            np.minimum(row, before + 1, out=row)
    return away


@kernel
def _touch(region: RegionRaster, center: Floats, size: Floats, quaternion: Floats, pose: Ints, poses: Floats) -> Bools:
    least_xy, cells_per_m, reach, rows_away = region
    inside, (rows, columns) = np.zeros(len(center), np.bool_), rows_away.shape
    for i in range(len(center)):
        qw, qx, qy, qz = quaternion[i, 0], quaternion[i, 1], quaternion[i, 2], quaternion[i, 3]
        scale, m = 2 / (qw * qw + qx * qx + qy * qy + qz * qz), poses[pose[i]]
        for corner in range(8):
            a = size[i, 0] * (corner % 2 - 0.5)
            b = size[i, 1] * (corner // 2 % 2 - 0.5)
            c = size[i, 2] * (corner // 4 - 0.5)
            # A quaternion (w, q) turns v into v + w·t + q × t, where t = 2·q × v.
            tx, ty, tz = scale * (qy * c - qz * b), scale * (qz * a - qx * c), scale * (qx * b - qy * a)
            x = center[i, 0] + a + qw * tx + qy * tz - qz * ty
            y = center[i, 1] + b + qw * ty + qz * tx - qx * tz
            z = center[i, 2] + c + qw * tz + qx * ty - qy * tx
            across = cells_per_m * (m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3] - least_xy[0])
            down = cells_per_m * (m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3] - least_xy[1])
            if not (-1 < across < columns and -1 < down < rows):
                continue
            column, away = int(across), rows_away[int(down)]
            inside[i] = away[column] <= reach
            if not inside[i]:
                for other in range(max(column - reach, 0), min(column + reach + 1, columns)):
                    inside[i] |= (other - column) ** 2 + np.int64(away[other]) ** 2 <= reach * reach
            if inside[i]:
                break
    return inside

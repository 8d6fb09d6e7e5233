"""Where a grid's cells lie, and what its values mean."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bevlens.metrics.data.arrays import Floats

Triple = tuple[float, float, float]


@dataclass(frozen=True, kw_only=True)
class GridLayout:
    """A class id is a position in `classes`. Label maps have no shape: each image has its own."""

    shape: tuple[int, ...] | None = None  # x, y, z; a flat grid has one layer
    voxel_size: Triple = (1.0, 1.0, 1.0)
    origin: Triple = (0.0, 0.0, 0.0)  # the grid's lowest corner in the ego frame
    classes: tuple[str, ...]
    values: tuple[int, ...]  # what the files hold for each class
    ignore: tuple[int, ...] = ()  # values in the files that stand for no class
    free: int | None = None  # the id of free space, or of a label map's background
    drivable: tuple[int, ...] = ()
    is_named: bool = True  # False if the classes are merely the values that were found
    ray_origins: tuple[Triple, ...] = ()

    def centres(self, axis: int) -> Floats:
        """Of the cells along x (0), y (1) or z (2), in metres. Occ3D's F-score depends on this order of operations."""
        size = self.voxel_size[axis]
        return (np.arange(self.shape[axis] if self.shape else 1) * size + size / 2) + self.origin[axis]

    @cached_property
    def columns_xy(self) -> Floats:
        """(x, y, 2): the middle of each column."""
        return np.stack(np.meshgrid(self.centres(0), self.centres(1), indexing="ij"), axis=-1)

    def layers(self, height_m: tuple[float, float] | None) -> range:
        """The layers whose middle lies in a height band, ends included."""
        middles = self.centres(2).round(9)
        low, high = height_m or (-np.inf, np.inf)
        return range(np.searchsorted(middles, low), np.searchsorted(middles, high, "right"))


def centred(shape: tuple[int, ...], voxel_size: Triple) -> Triple:
    """The origin of a grid that has the ego vehicle in its middle, and starts a metre under the ground."""
    return -shape[0] * voxel_size[0] / 2, -shape[1] * voxel_size[1] / 2, -1.0 if shape[2] > 1 else 0.0

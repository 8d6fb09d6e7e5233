"""Grids as a list of occupied voxels: a row of x, y, z and class for each, as SurroundOcc has them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bevlens.metrics.data.grids import GridLayout
from bevlens.metrics.readers.files.array_files import Numbers
from bevlens.metrics.runtime.errors import InputError

SURROUNDOCC = GridLayout(
    shape=(200, 200, 16),
    voxel_size=(0.5, 0.5, 0.5),
    origin=(-50.0, -50.0, -5.0),
    classes=(
        *("free", "barrier", "bicycle", "bus", "car", "construction_vehicle", "motorcycle", "pedestrian"),
        *("traffic_cone", "trailer", "truck", "driveable_surface", "other_flat", "sidewalk", "terrain", "manmade"),
        "vegetation",
    ),
    values=tuple(range(17)),
    ignore=(255,),
    free=0,
    drivable=(11,),
)


def has_voxel_rows(values: Numbers) -> bool:
    return values.ndim == 2 and values.shape[1] == 4


def are_sparse(arrays: Sequence[Numbers]) -> bool:
    """Whether these list voxels. A flat grid that is four cells wide has one length, and holds small class ids."""
    if not all(map(has_voxel_rows, arrays)):
        return False
    places = arrays[0][:, :3]
    is_listing = len(np.unique(places, axis=0)) > len(places) / 2 and ((places > 31) & (places != 255)).any()
    return bool(is_listing or len({len(each) for each in arrays}) > 1)


def dense(rows: Numbers, layout: GridLayout, path: Path, zero_is_ignored: bool = False) -> Numbers:
    """Places are indices, or else the voxels' middles in metres. What is not listed is free."""
    assert layout.shape is not None
    if not has_voxel_rows(rows):
        raise InputError("must list voxels as the other files do, with a row of x, y, z and class for each.", path)
    places, value = rows[:, :3], rows[:, 3]
    if (places != places.round()).any():
        places = np.floor(np.subtract(places, layout.origin) / layout.voxel_size)
    if not (inside := ((places >= 0) & (places < layout.shape)).all(axis=1)).all():
        size = " × ".join(map(str, layout.shape))
        problem = f"this voxel lies outside the grid of {size}. Set shape, origin and voxel_size under [occupancy]."
        raise InputError(problem, path, row=inside.argmin() + 1)
    if not (is_id := (value == value.round()) & (np.abs(value) < 2**15)).all():
        raise InputError("the fourth number must be a class id.", path, row=is_id.argmin() + 1)
    grid = np.full(layout.shape, layout.values[layout.free or 0], np.int32)
    is_ignored = zero_is_ignored and layout.ignore
    grid[tuple(places.astype(np.intp).T)] = np.where(value == 0, layout.ignore[0], value) if is_ignored else value
    return grid

"""Casting rays through voxel grids, and finding occupied neighbours in them."""

import numpy as np
from numpy.typing import NDArray

from bevlens.metrics.data.arrays import Bools, Floats, Ints
from bevlens.metrics.data.grids import Ids
from bevlens.metrics.runtime.parallel import kernel


@kernel
def first_hits(occupied: Ids, start: Floats, ends: Floats) -> tuple[Ints, NDArray[np.float32]]:
    """Walk from `start` through each of `ends` (in voxels), in two grids at once: bits 1 and 2 of `occupied`.

    Returns (rays, 2) each: the flat index of the first occupied voxel or -1, and the distance at which the ray
    leaves it. The walk is Amanatides and Woo's; ties step z before y before x.
    """
    size_x, size_y, size_z = occupied.shape
    cells, depths = np.full((len(ends), 2), -1, np.int32), np.zeros((len(ends), 2), np.float32)
    voxels = occupied.ravel()
    for ray in range(len(ends)):
        along_x, along_y, along_z = ends[ray, 0] - start[0], ends[ray, 1] - start[1], ends[ray, 2] - start[2]
        length = np.sqrt(along_x * along_x + along_y * along_y + along_z * along_z)
        x, step_x, next_x, gap_x, stop_x = _axis(start[0], along_x / length, size_x)
        y, step_y, next_y, gap_y, stop_y = _axis(start[1], along_y / length, size_y)
        z, step_z, next_z, gap_z, stop_z = _axis(start[2], along_z / length, size_z)
        wanted = 3 if x != stop_x and y != stop_y and z != stop_z else 0
        is_inside, cell = False, (x * size_y + y) * size_z + z
        while wanted:
            # A ray may start outside the grid. Once it is in, leaving ends the walk.
            is_inside = is_inside or (0 <= x < size_x and 0 <= y < size_y and 0 <= z < size_z)
            found = voxels[np.uint64(cell)] & wanted if is_inside else 0
            if found:
                for grid in range(2):
                    if found >> grid & 1:
                        cells[ray, grid], depths[ray, grid] = cell, min(next_x, next_y, next_z)
                wanted ^= found
            if next_x < next_y and next_x < next_z:
                x, next_x, cell = x + step_x, next_x + gap_x, cell + step_x * size_y * size_z
                if x == stop_x:
                    break
            elif next_y < next_z:
                y, next_y, cell = y + step_y, next_y + gap_y, cell + step_y * size_z
                if y == stop_y:
                    break
            else:
                z, next_z, cell = z + step_z, next_z + gap_z, cell + step_z
                if z == stop_z:
                    break
    return cells, depths


@kernel
def _axis(start: float, direction: float, size: int) -> tuple[int, int, float, float, int]:
    """The first voxel, the step, the distance to the next boundary and between boundaries, and where the walk ends."""
    voxel, step = int(start), 1 if direction >= 0 else -1
    stop = max(size, voxel) if step > 0 else min(-1, voxel)
    if direction == 0:
        return voxel, step, np.inf, np.inf, stop
    return voxel, step, (voxel + (step > 0) - start) / direction, step / direction, stop


@kernel
def count_near(own: Bools, other: Bools, centres: tuple[Floats, Floats, Floats], reach: Ints, limit: float) -> int:
    """How many of one grid's voxels have one of the other's strictly nearer than `limit`, within `reach` voxels."""
    xs, ys, zs = centres
    count = 0
    for x, y, z in np.ndindex(own.shape):
        if not own[x, y, z]:
            continue
        is_near = other[x, y, z]
        for i in range(max(x - reach[0], 0), min(x + reach[0] + 1, len(xs))):
            if is_near:
                break
            for j in range(max(y - reach[1], 0), min(y + reach[1] + 1, len(ys))):
                for k in range(max(z - reach[2], 0), min(z + reach[2] + 1, len(zs))):
                    if other[i, j, k]:
                        is_near |= np.sqrt((xs[i] - xs[x]) ** 2 + (ys[j] - ys[y]) ** 2 + (zs[k] - zs[z]) ** 2) < limit
        count += int(is_near)
    return count

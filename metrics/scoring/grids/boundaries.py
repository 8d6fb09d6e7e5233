"""Boundary F1, as MATLAB's bfscore. Histograms of the distances between outlines answer any tolerance."""

from typing import NamedTuple

import numpy as np

from bevlens.metrics.data.arrays import Bools, Floats, Ints, ratio
from bevlens.metrics.data.grids import NO_CLASS, Ids
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.geometry.outlines import outline, outline_distances
from bevlens.metrics.runtime.disk_cache import NO_CACHE
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.scoring.grids.measured import GridSettings, MeasuredGrids
from bevlens.metrics.scoring.grids.pairs import Cells

DEFAULT_SHARE_OF_DIAGONAL = 0.0075
REACH_CELLS = 32  # tolerances up to here are answered without measuring again


class _Histogram(NamedTuple):
    """How many outline cells of a group lie at each distance. A group is a frame, a class and a side."""

    group: Ints
    distance: Floats
    cells: Ints
    is_within_default: Bools


def boundary_f1(task: MeasuredGrids, settings: GridSettings, subset: Subset, frames: Ints) -> Floats:
    """(frames, classes) for label maps; (frames, 1) for a grid's drivable area. NaN where a frame has no such label."""
    tolerance, classes = settings.tolerance, _outlined_classes(task)
    reach = REACH_CELLS * task.layout.voxel_size[0]
    reach *= 2 ** np.ceil(np.log2(max(1, (tolerance or 0) / reach)))
    if not len(frames):
        return np.empty((0, classes))
    if len(frames) == 1:
        found = _histogram(_maps(task, task.cells(frames[0]), settings.mask, subset), task.layout.voxel_size, reach)
    else:
        found = _histograms(task, settings.mask, subset, reach)
    near = found.is_within_default if tolerance is None else found.distance < tolerance
    matched, total = (
        np.bincount(found.group, counts, 2 * classes * len(frames)).reshape(-1, classes, 2)
        for counts in (found.cells * near, found.cells)
    )
    recall, precision = np.nan_to_num(ratio(matched, total)).transpose(2, 0, 1)
    return np.where(total[..., 0] > 0, np.nan_to_num(ratio(2 * precision * recall, precision + recall)), np.nan)


@memoized(6)
def _histograms(task: MeasuredGrids, mask: str, subset: Subset, reach: float) -> _Histogram:
    """Of all the frames in the subset."""
    frames = np.flatnonzero(subset.keeps_frames(task.frames))

    def measure(frame: int, cells: Cells) -> _Histogram:
        histogram = _histogram(_maps(task, cells, mask, subset), task.layout.voxel_size, reach)
        first_group = np.int32(2 * _outlined_classes(task) * np.searchsorted(frames, frame))
        return histogram._replace(group=histogram.group + first_group)

    def measure_all() -> _Histogram:
        parts = task.pairs.map(measure, frames, "Measuring boundaries")
        return _Histogram(*map(np.concatenate, zip(*parts, strict=True)))

    return (NO_CACHE if subset else task.counts_key).get(("boundaries", mask, reach), measure_all)


def _outlined_classes(task: MeasuredGrids) -> int:
    return len(task.layout.classes) if task.pairs.is_image else 1


def _maps(task: MeasuredGrids, cells: Cells, mask: str, subset: Subset) -> list[Ids]:
    """Labels and predictions seen from above, with no class where nothing is scored."""
    scored, layout = cells.scored(mask), task.layout
    sides = (cells.labels, cells.predictions)
    if task.pairs.is_image:
        return [np.where(scored, side, np.uint8(NO_CLASS))[..., 0] for side in sides]
    kept = subset.keeps_positions(layout.columns_xy)
    areas = ((np.any([side == i for i in layout.drivable], axis=0) & scored).any(axis=2) & kept for side in sides)
    return [np.where(area, np.uint8(0), np.uint8(NO_CLASS)) for area in areas]


def _histogram(maps: list[Ids], step: tuple[float, ...], reach: float) -> _Histogram:
    shape, outlines = maps[0].shape, [outline(each) for each in maps]
    default = DEFAULT_SHARE_OF_DIAGONAL * float(np.hypot(*shape))
    distances = [outline_distances(outlines[i], outlines[1 - i], shape, step, max(reach, default) + 1) for i in (0, 1)]
    groups = np.concatenate([2 * (own // maps[0].size) + side for side, own in enumerate(outlines)])
    # Rounded, so that three cells of 0.7 m are not nearer than 2.1 m.
    steps, step_of = np.unique(np.concatenate(distances).round(9), return_inverse=True)
    keys, counts = np.unique(groups * len(steps) + step_of, return_counts=True)
    group, which = np.divmod(keys, max(len(steps), 1))
    return _Histogram(group.astype(np.int32), steps[which], counts.astype(np.int32), steps[which] < default)

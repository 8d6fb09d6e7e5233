"""Boundary F1, as MATLAB's bfscore. Histograms of the distances between outlines answer any tolerance."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bevlens.metrics.data.arrays import Bools, Floats, Ints, ratio
from bevlens.metrics.data.grids import NO_CLASS, Ids
from bevlens.metrics.geometry.outlines import outline, outline_distances
from bevlens.metrics.runtime.disk_cache import NO_CACHE
from bevlens.metrics.scoring.grids.pairs import Cells

if TYPE_CHECKING:
    from bevlens.metrics.scoring.grids.result import GridResult

DEFAULT_SHARE_OF_DIAGONAL = 0.0075
REACH_CELLS = 32  # tolerances up to here are answered without measuring again


class _Histogram(NamedTuple):
    """How many outline cells of a group lie at each distance. A group is a frame, a class and a side."""

    group: Ints
    distance: Floats
    cells: Ints
    is_within_default: Bools


def boundary_f1(result: "GridResult", frames: Ints) -> Floats:
    """(frames, classes) for label maps; (frames, 1) for a grid's drivable area. NaN where a frame has no such label."""
    task, tolerance = result.task, result.settings.tolerance
    classes = len(task.layout.classes) if task.pairs.is_image else 1
    reach = REACH_CELLS * task.layout.voxel_size[0]
    reach *= 2 ** np.ceil(np.log2(max(1, (tolerance or 0) / reach)))

    def measure(frame: int, cells: Cells) -> _Histogram:
        histogram = _histogram(_maps(result, cells), task.layout.voxel_size, reach)
        return histogram._replace(group=histogram.group + np.int32(2 * classes * np.searchsorted(frames, frame)))

    def measure_all() -> _Histogram:
        parts = task.pairs.map(measure, frames, "Measuring boundaries")
        return _Histogram(*map(np.concatenate, zip(*parts, strict=True)))

    if not len(frames):
        return np.empty((0, classes))
    key = ("boundaries", result.settings.mask, replace(result.subset, classes=()), reach)
    if len(frames) == 1:
        found = measure(frames[0], task.cells(frames[0]))
    else:
        cache_key = NO_CACHE if result.subset else task.cache_key
        found = task.memo.get(key, lambda: cache_key.get(key, measure_all))
    near = found.is_within_default if tolerance is None else found.distance < tolerance
    matched, total = (
        np.bincount(found.group, counts, 2 * classes * len(frames)).reshape(-1, classes, 2)
        for counts in (found.cells * near, found.cells)
    )
    recall, precision = np.nan_to_num(ratio(matched, total)).transpose(2, 0, 1)
    return np.where(total[..., 0] > 0, np.nan_to_num(ratio(2 * precision * recall, precision + recall)), np.nan)


def _maps(result: "GridResult", cells: Cells) -> list[Ids]:
    """Labels and predictions seen from above, with no class where nothing is scored."""
    scored, layout = cells.scored(result.settings.mask), result.task.layout
    sides = (cells.labels, cells.predictions)
    if result.task.pairs.is_image:
        return [np.where(scored, side, np.uint8(NO_CLASS))[..., 0] for side in sides]
    kept = result.subset.keeps_positions(layout.columns_xy)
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

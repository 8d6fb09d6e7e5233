"""SparseOcc's RayIoU: what a lidar would hit in the predicted grid, against what it hits in the labels."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bevlens.metrics.data.arrays import Floats, Ints, defined_mean, ratio
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.grids import NO_CLASS, GridLayout
from bevlens.metrics.data.poses import inverted
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.geometry.rays import first_hits
from bevlens.metrics.protocols.protocol import Official
from bevlens.metrics.scoring.grids.counts import DEFAULT_SCORE
from bevlens.metrics.scoring.grids.pairs import Cells
from bevlens.metrics.scoring.grids.task import GridTask

DEPTHS_M = (1, 2, 4)
LIDAR_M = (0.9858, 0.0, 1.8402)
MOST_ORIGINS = 8
ORIGINS_WITHIN_M = 39
SINGLE_ORIGIN = (
    "RayIoU is single-origin, so it is not the benchmark's metric, which casts from up to eight places along the "
    "drive. Load the nuScenes tables alongside to get those."
)
NO_FLOW = "Flow is not scored, so there is no mAVE and no OccScore."


@cache
def lidar_directions() -> NDArray[np.float32]:
    """(14040, 3): 39 pitches at each whole degree."""
    pitches = [-np.arctan(1 / k) for k in range(1, 11)]
    while pitches[-1] < 0.21:
        pitches.append(pitches[-1] + (pitches[-1] - pitches[-2]))
    pitch, azimuth = (each.ravel() for each in np.meshgrid(pitches, np.radians(np.arange(360)), indexing="ij"))
    directions = [np.cos(pitch) * np.cos(azimuth), np.cos(pitch) * np.sin(azimuth), np.sin(pitch)]
    return np.column_stack(directions).astype(np.float32)


def origins_along_drive(frames: Frames, frame: int) -> Floats:
    """The lidar's place in the frames of this one's scene, in this one's ego coordinates."""
    assert frames.world_from_ego is not None and frames.ego_from_lidar is not None
    scene = np.flatnonzero(frames.scene_index == frames.scene_index[frame])
    if "time" in frames.extra:
        scene = scene[np.argsort(frames.extra["time"][scene], kind="stable")]
    ego_from_world = inverted(frames.world_from_ego[frame])
    places = (ego_from_world @ frames.world_from_ego[scene] @ frames.ego_from_lidar[scene])[:, :3, 3]
    places = places[(np.abs(places[:, :2]) < ORIGINS_WITHIN_M).all(axis=1)]
    chosen: Floats = places[np.linspace(0, len(places) - 1, min(len(places), MOST_ORIGINS)).round().astype(int)]
    return chosen


def ray_counts(cells: Cells, layout: GridLayout, origins: Floats, subset: Subset) -> Ints:
    """(5, classes): labelled rays, predicted rays, and true positives at each depth."""
    grids = cells.labels.ravel(), cells.predicted_ids(DEFAULT_SCORE).ravel()
    is_predicted = (grids[1] != layout.free) & (grids[1] != NO_CLASS)
    occupied = ((grids[0] != layout.free).view(np.uint8) + is_predicted * np.uint8(2)).reshape(cells.labels.shape)
    voxel_m = np.array(layout.voxel_size, np.float32)
    kept = subset.keeps_positions(layout.columns_xy).ravel() if subset.is_by_place else None
    counts = np.zeros((2 + len(DEPTHS_M), NO_CLASS + 1), np.int64)
    for origin in origins:
        # Each rounding to float32 is the official code's; without them the metric moves by up to 5e-6.
        start, ends = (
            ((points - layout.origin) / voxel_m).astype(np.float32).astype(np.float64)
            for points in (origin, origin + lidar_directions())
        )
        hits, depths = first_hits(occupied, start, ends)
        rays = hits[:, 0] >= 0 if kept is None else (hits[:, 0] >= 0) & kept[hits[:, 0] // occupied.shape[2]]
        label, predicted = (
            np.where(rays & (hit >= 0), grid.take(hit), NO_CLASS) for grid, hit in zip(grids, hits.T, strict=True)
        )
        predicted[label == NO_CLASS] = NO_CLASS
        error_m = np.abs(depths[:, 1] * voxel_m[0] - depths[:, 0] * voxel_m[0])
        found = [label[(label == predicted) & (error_m < depth)] for depth in DEPTHS_M]
        counts += [np.bincount(ids, minlength=NO_CLASS + 1) for ids in (label, predicted, *found)]
    return counts[:, : len(layout.classes)]


def ray_iou(task: GridTask, subset: Subset) -> Official:
    result = task.score({}, subset)
    origins_of, notes = _origins(task)
    each = task.pairs.map(
        lambda frame, cells: ray_counts(cells, task.layout, origins_of(frame), subset),
        result.kept_frames,
        "Casting rays",
    )
    labelled, predicted, *found = sum(each, np.zeros((2 + len(DEPTHS_M), len(task.layout.classes)), np.int64))
    by_depth = {
        f"RayIoU@{depth}": ratio(tp, labelled + predicted - tp) for depth, tp in zip(DEPTHS_M, found, strict=True)
    }
    classes = pd.DataFrame(by_depth, pd.Index(task.layout.classes, name="class"))[result.chosen]
    summary = {name: defined_mean(classes[name]) for name in by_depth}
    return Official({"RayIoU": defined_mean(list(summary.values())), **summary}, classes, notes)


def openocc_ray_iou(task: GridTask, subset: Subset) -> Official:
    official = ray_iou(task, subset)
    classes = official.classes.assign(RayIoU=official.classes.mean(axis=1))[["RayIoU", *official.classes]]
    caveat = "cast from a single origin" if SINGLE_ORIGIN in official.notes else ""
    return replace(official, classes=classes, notes=(*official.notes, NO_FLOW), caveat=caveat)


def _origins(task: GridTask) -> tuple[Callable[[int], Floats], tuple[str, ...]]:
    """Where each frame's rays start, and what a reader should know about that."""
    frames, declared = task.labels.frames, task.layout.ray_origins
    if declared:
        note = f"RayIoU is cast from the ray_origins of bevlens.toml ({len(declared)})."
        return lambda _: np.array(declared), (note,)
    if frames.world_from_ego is None or frames.ego_from_lidar is None:
        return lambda _: np.array([LIDAR_M]), (SINGLE_ORIGIN,)
    return lambda frame: origins_along_drive(frames, task.pairs.label_of[frame]), ()

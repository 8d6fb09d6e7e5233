"""Occ3D's mIoU and RayIoU in vectorised numpy: `miou|rayiou FOLDER FRAMES`. Prints the metric and its seconds."""

import json
import sys
import time
import tomllib
from pathlib import Path

import numpy as np

FREE = 17
CORNER = np.array([-40.0, -40.0, -1.0])
VOXEL = np.float32(0.4)


def frames(folder, count):
    for path in sorted(folder.glob("gts/*/*/labels.npz"))[:count]:
        yield np.load(path), np.load(folder / "predictions" / f"{path.parent.name}.npz")["arr_0"]


def miou(folder, count):
    matrix = np.zeros(18 * 18, np.int64)
    for labels, predicted in frames(folder, count):
        mask = labels["mask_camera"].astype(bool)
        matrix += np.bincount(18 * labels["semantics"][mask].astype(int) + predicted[mask], minlength=18 * 18)
    matrix = matrix.reshape(18, 18)
    return np.nanmean((matrix.diagonal() / (matrix.sum(0) + matrix.sum(1) - matrix.diagonal()))[:FREE])


def directions():
    pitches = list(-np.arctan(1 / np.arange(1, 11)))
    while pitches[-1] < 0.21:
        pitches.append(2 * pitches[-1] - pitches[-2])
    pitch, azimuth = np.repeat(pitches, 360), np.tile(np.radians(np.arange(360)), len(pitches))
    return np.float32([np.cos(pitch) * np.cos(azimuth), np.cos(pitch) * np.sin(azimuth), np.sin(pitch)]).T


def cast(grid, origin, rays):
    """All rays take a step at once, and those that are done drop out."""
    start, ends = (np.float32((p - CORNER) / VOXEL).astype(float) for p in (origin, origin + rays))
    along = (ends - start) / np.linalg.norm(ends - start, axis=1, keepdims=True)
    step, voxel = np.where(along >= 0, 1, -1), np.tile(start.astype(int), (len(rays), 1))
    boundary, gap = (np.where(along == 0, np.inf, each / along) for each in (voxel + (step > 0) - start, step))
    classes, depths, active = np.full(len(rays), FREE), np.zeros(len(rays), np.float32), np.arange(len(rays))
    while len(active):
        rows, axis = np.arange(len(active)), 2 - boundary[:, ::-1].argmin(axis=1)
        found = grid[tuple(voxel.T)]
        hit = found != FREE
        classes[active[hit]], depths[active[hit]] = found[hit], boundary[rows[hit], axis[hit]]
        voxel[rows, axis] += step[rows, axis]
        boundary[rows, axis] += gap[rows, axis]
        going = ~hit & ((voxel >= 0) & (voxel < grid.shape)).all(axis=1)
        active, voxel, step, boundary, gap = (each[going] for each in (active, voxel, step, boundary, gap))
    return classes, depths * VOXEL


def rayiou(folder, count):
    origins = np.array(tomllib.loads((folder / "bevlens.toml").read_text())["occupancy"]["ray_origins"])
    rays, counts = directions(), np.zeros((5, 18))
    for labels, predicted in frames(folder, count):
        grids = labels["semantics"], predicted
        for origin in origins:
            (label, depth), (called, called_depth) = (cast(grid, origin, rays) for grid in grids)
            found = [label[(label == called) & (np.abs(depth - called_depth) < limit)] for limit in (1, 2, 4)]
            counts += [np.bincount(ids, minlength=18) for ids in (label, called[label != FREE], *found)]
    return np.nanmean((counts[2:] / (counts[0] + counts[1] - counts[2:]))[:, :FREE])


if __name__ == "__main__":
    start = time.perf_counter()
    with np.errstate(divide="ignore", invalid="ignore"):
        metric = {"miou": miou, "rayiou": rayiou}[sys.argv[1]](Path(sys.argv[2]), int(sys.argv[3]))
    print(json.dumps({"metric": metric, "seconds": time.perf_counter() - start}))

"""Semantic voxel grids, as labelled and as predicted."""

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from bevlens.demo_data.generator.models import Model
from bevlens.demo_data.generator.noise import Floats, random_for, ripple
from bevlens.demo_data.generator.rays import Walls, in_sight
from bevlens.demo_data.generator.world import CLASSES, Layer, Scene, footprints

Grid = NDArray[np.uint8]

VOXEL_M = 0.4
ORIGIN_M = (-40.0, -40.0, -0.4)
SHAPE = (200, 200, 10)

_X, _Y, _Z = (origin + VOXEL_M * (np.arange(count) + 0.5) for origin, count in zip(ORIGIN_M, SHAPE, strict=True))
_COLUMNS_XY = np.stack(np.meshgrid(_X, _Y, indexing="ij"), axis=-1)
_MISTAKEN_FOR = {"pavement": "road", "terrain": "pavement", "vegetation": "free", "barrier": "free"}


def labelled_grid(scene: Scene, step: int, objects: pd.DataFrame) -> Grid:
    return _with_boxes(_scenery(scene.layers, scene.pose(step).to_world(_COLUMNS_XY)), objects)


def camera_mask(walls: Walls) -> Grid:
    return np.repeat(in_sight(walls, _COLUMNS_XY)[..., None], SHAPE[2], axis=2).astype(np.uint8)


def predicted_grid(scene: Scene, model: Model, step: int, detections: pd.DataFrame) -> Grid:
    """Scenery that warps with range, patches of the wrong class, phantom obstacles, and the model's own boxes."""
    world_xy = scene.pose(step).to_world(_COLUMNS_XY)
    difficulty = model.error(scene.weather[step]) * (0.3 + np.hypot(_X[:, None], _Y) / 40)
    # The fields are fixed to the world, so a mistake stays in place while the ego vehicle drives past.
    rng = random_for(scene.name, model.name, "occupancy")
    warp_m = np.stack([ripple(rng, world_xy, 70) for _ in "xy"], axis=-1) * 0.33 * difficulty[..., None]
    scenery = _scenery(scene.layers, world_xy + warp_m)
    grid = scenery.copy()
    for truth, mistake in _MISTAKEN_FOR.items():
        patches = ripple(rng, world_xy, 50) > 2.5 - 0.55 * difficulty
        grid[patches[..., None] & (scenery == CLASSES.index(truth))] = CLASSES.index(mistake)
    phantoms = (ripple(rng, world_xy, 16) > 2.95 - 0.3 * difficulty) & (scenery[..., 0] == CLASSES.index("road"))
    grid[phantoms, 1:3] = CLASSES.index("barrier")
    return _with_boxes(grid, detections[detections["score"] >= 0.45])


def _scenery(layers: list[Layer], world_xy: Floats) -> Grid:
    grid = np.zeros((*world_xy.shape[:-1], SHAPE[2]), np.uint8)
    grid[..., 0] = CLASSES.index("terrain")
    for layer in layers:
        _paint(grid, layer, world_xy)
    return grid


def _with_boxes(grid: Grid, boxes: pd.DataFrame) -> Grid:
    for kind, footprint, height_m in zip(boxes["class"], footprints(boxes), boxes["height"], strict=True):
        west, south, east, north = footprint.bounds
        window = slice(*np.searchsorted(_X, [west, east])), slice(*np.searchsorted(_Y, [south, north]))
        _paint(grid[window], Layer(kind, footprint, 0, height_m), _COLUMNS_XY[window])
    return grid


def _paint(grid: Grid, layer: Layer, xy: Floats) -> None:
    levels = slice(*np.searchsorted(_Z, [layer.bottom_m, layer.top_m]))
    shapely.prepare(layer.footprint)
    grid[shapely.contains_xy(layer.footprint, xy[..., 0], xy[..., 1]), levels] = CLASSES.index(layer.kind)

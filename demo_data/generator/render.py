"""A flat-shaded front camera on the driving world."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from PIL import ImageColor

from bevlens.demo_data.generator.noise import Floats
from bevlens.demo_data.generator.occupancy import Grid, ground_classes
from bevlens.demo_data.generator.rays import Indices, Walls, walls_around
from bevlens.demo_data.generator.world import CLASSES, Scene

WIDTH_PX, HEIGHT_PX = 640, 360
FOCAL_PX = 420.0
CAMERA_HEIGHT_M = 1.9

# One colour per class, with the sky in the place of free space.
_PALETTE = "#b5d5f0 #55585f #a9a6a0 #7d9c62 #3f7a47 #c9ad91 #c8c8c2 #3f6fb5 #e4e1d8 #d9a428 #b8473f #2b8f8a"
_CAR_PAINTS = "#3f6fb5 #b23b36 #e8e8ea #44484f #8f98a3 #2f7560"
_COLOURS, _CAR_COLOURS = (np.array([ImageColor.getrgb(c) for c in names.split()]) for names in (_PALETTE, _CAR_PAINTS))
_GLASS, _RUBBER, _SKIN, _MARKING = (52, 68, 86), (34, 34, 38), (214, 168, 134), (235, 235, 228)
_NIGHT_TINT = (0.42, 0.45, 0.6)


@dataclass(frozen=True)
class View:
    """Per pixel: the colour, the class id (0 is sky) and the row of the object table (-1 for none)."""

    rgb: NDArray[np.uint8]
    class_ids: Grid
    owners: Indices


def render(scene: Scene, step: int, objects: pd.DataFrame) -> View:
    pose = scene.pose(step)
    walls = walls_around(pose, scene.layers, objects)
    azimuths_rad = np.arctan((WIDTH_PX / 2 - 0.5 - np.arange(WIDTH_PX)) / FOCAL_PX)
    slopes = np.outer(np.cos(azimuths_rad), (HEIGHT_PX / 2 - 0.5 - np.arange(HEIGHT_PX)) / FOCAL_PX)
    range_m, wall = walls.cast(azimuths_rad, slopes, CAMERA_HEIGHT_M)
    range_m, wall = range_m.T, wall.T
    solid, ground = wall >= 0, (wall < 0) & np.isfinite(range_m)
    range_m = np.minimum(range_m, 1e4)
    xy = range_m[..., None] * np.column_stack([np.cos(azimuths_rad), np.sin(azimuths_rad)])

    class_ids = np.where(solid, walls.class_id[wall], 0).astype(np.uint8)
    class_ids[ground] = ground_classes(scene.layers, pose.to_world(xy[ground]))
    rgb = _COLOURS[class_ids].astype(float)
    rgb[ground] = np.where(_is_marked(scene, pose.to_world(xy[ground]))[:, None], _MARKING, rgb[ground])
    z = CAMERA_HEIGHT_M + range_m * slopes.T
    rgb[solid] = _wall_colours(walls, wall[solid], xy[solid], z[solid], objects["actor"].to_numpy())
    if scene.light == "night":
        rgb *= _NIGHT_TINT
    return View(rgb.astype(np.uint8), class_ids, np.where(solid, walls.owner[wall], -1))


def _is_marked(scene: Scene, world_xy: Floats) -> NDArray[np.bool_]:
    half_widths_m = {"divider": 0.07, "stop_line": 0.2, "arrow": 0.12, "crossing": 0.15}
    paint = shapely.union_all(
        [
            (shape.boundary if kind == "crossing" else shape).buffer(half_widths_m[kind])
            for kind, shape in scene.map_elements
            if kind in half_widths_m
        ]
    )
    return np.asarray(shapely.contains_xy(paint, world_xy))


def _wall_colours(walls: Walls, wall: Indices, xy: Floats, z: Floats, actors: Indices) -> Floats:
    """Colours for points on walls, with windows, wheels and faces drawn as bands."""
    kind = np.array(CLASSES)[walls.class_id[wall]]
    dx, dy = (walls.end - walls.start)[wall].T
    along_m = np.hypot(*(xy - walls.start[wall]).T)
    inset = 0.5 - np.abs(along_m / np.hypot(dx, dy) - 0.5)
    level = z / walls.top_m[wall]
    vehicle, person = np.isin(kind, ["car", "truck", "bus"]), np.isin(kind, ["pedestrian", "cyclist"])

    rgb = _COLOURS[walls.class_id[wall]].astype(float)
    rgb[kind == "car"] = _CAR_COLOURS[actors[walls.owner[wall[kind == "car"]]] % len(_CAR_COLOURS)]
    rgb[np.isin(kind, ["car", "bus"]) & (level > 0.6) & (level < 0.9) & (inset > 0.08)] = _GLASS
    rgb[(kind == "building") & (z % 3 > 1.2) & (z % 3 < 2.5) & (along_m % 3 > 1.3) & (inset > 0.04)] = _GLASS
    rgb[vehicle & (z < np.where(np.abs(inset - 0.18) < 0.08, 0.5, 0.22))] = _RUBBER
    rgb[person & (level < 0.48)] = _GLASS
    rgb[person & (level > 0.85)] = _SKIN
    rgb[(kind == "vegetation") & (walls.bottom_m[wall] == 0)] = (96, 72, 52)
    return np.asarray(rgb * (0.86 + 0.14 * np.cos(2 * np.arctan2(dy, dx) - 2.6))[:, None])

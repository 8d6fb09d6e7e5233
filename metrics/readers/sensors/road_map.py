"""A map in the world frame, indexed so that a frame's window is quick to cut."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.sensors import RoadKind, RoadLayer
from bevlens.metrics.readers.files.geometries import Geometries, single_parts
from bevlens.metrics.runtime.errors import reading
from bevlens.metrics.runtime.files import stamps
from bevlens.metrics.runtime.memo import Memo

_LINE_KINDS = ("road_divider", "lane_marking")


class RoadMap:
    def __init__(self, shapes: Mapping[RoadKind, Sequence[BaseGeometry]]) -> None:
        """The kinds come in drawing order."""
        self._trees = {
            kind: shapely.STRtree(_parts(shapely.make_valid(np.array(each, object)), kind))
            for kind, each in shapes.items()
        }
        self._has_heights = any(shapely.has_z(tree.geometries).any() for tree in self._trees.values())

    def around(self, world_from_ego: Floats, reach_m: float) -> list[RoadLayer]:
        position, rotation = world_from_ego[:3, 3], world_from_ego[:3, :3]
        if not self._has_heights:  # the map lies level under the vehicle
            yaw = np.arctan2(rotation[1, 0], rotation[0, 0])
            position = position * [1, 1, 0]
            rotation = np.array([[np.cos(yaw), -np.sin(yaw), 0], [np.sin(yaw), np.cos(yaw), 0], [0, 0, 1]])
        bounds = (*(position[:2] - reach_m), *(position[:2] + reach_m))
        window, layers = shapely.box(*bounds), []
        for kind, tree in self._trees.items():
            near = tree.geometries[np.sort(tree.query(window))]
            # Clipping is many times faster on a city's one great polygon of road, but gives new vertices no height.
            cut = shapely.intersection(near, window) if self._has_heights else shapely.clip_by_rect(near, *bounds)
            pieces = _parts(np.asarray(cut), kind)
            paths = pieces if kind in _LINE_KINDS else shapely.get_rings(shapely.orient_polygons(pieces))
            if len(paths):
                points = (np.nan_to_num(shapely.get_coordinates(paths, include_z=True)) - position) @ rotation
                starts = np.cumsum(shapely.get_num_coordinates(paths))[:-1]
                layers.append(RoadLayer(kind, kind not in _LINE_KINDS, np.split(points, starts)))
        return layers


_INDEXED: Memo[object, RoadMap] = Memo(8)


def indexed(path: Path, read: Callable[[Path], RoadMap]) -> RoadMap:
    """The map in a file, which is read again only when it has changed."""
    with reading(path):
        return _INDEXED.get((path, *stamps([path])), lambda: read(path))


def _parts(shapes: Geometries, kind: RoadKind) -> Geometries:
    """Single lines or polygons. Mending and cutting also leave collections, and scraps of a lower dimension."""
    parts = single_parts(shapes)[0]
    dimensions = 1 if kind in _LINE_KINDS else 2
    return np.asarray(parts[(shapely.get_dimensions(parts) == dimensions) & ~shapely.is_empty(parts)])

"""The vector map of an Argoverse 2 log, in its city's frame."""

from pathlib import Path

import msgspec
import shapely
from shapely.geometry.base import BaseGeometry

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.readers.files.json_files import as_array, read_json
from bevlens.metrics.readers.sensors.road_map import RoadMap
from bevlens.metrics.runtime.errors import reading


class _Point(msgspec.Struct, gc=False):
    x: float
    y: float
    z: float


class _Area(msgspec.Struct):
    area_boundary: list[_Point]


class _Crossing(msgspec.Struct):
    edge1: list[_Point]
    edge2: list[_Point]


class _Lane(msgspec.Struct):
    left_lane_boundary: list[_Point]
    left_lane_mark_type: str
    right_lane_boundary: list[_Point]
    right_lane_mark_type: str


class _Areas(msgspec.Struct):
    drivable_areas: dict[str, _Area]


class _Map(_Areas):
    pedestrian_crossings: dict[str, _Crossing] = {}
    lane_segments: dict[str, _Lane] = {}


def map_file(log_folder: Path) -> Path | None:
    return min(log_folder.glob("map/log_map_archive_*.json"), default=None)


def drivable_areas(path: Path) -> list[Floats]:
    """The vertices of each area, (k, 3) and unclosed."""
    with reading(path):
        return [_array(area.area_boundary) for area in read_json(path, _Areas).drivable_areas.values()]


def read(path: Path) -> RoadMap:
    log = read_json(path, _Map)
    marks: dict[BaseGeometry, str] = {}
    for lane in log.lane_segments.values():
        sides = (
            (lane.left_lane_boundary, lane.left_lane_mark_type),
            (lane.right_lane_boundary, lane.right_lane_mark_type),
        )
        # Neighbouring lanes share a boundary, which is kept once.
        marks |= {
            shapely.LineString(_array(line)).normalize(): paint
            for line, paint in sides
            if len(line) > 1 and paint != "NONE"
        }
    # The areas are tiles of one road, and their seams are no kerbs.
    tiles = _polygons([area.area_boundary for area in log.drivable_areas.values()])
    return RoadMap(
        {
            "road": [shapely.union_all(shapely.make_valid(tiles))],
            "crossing": _polygons([each.edge1 + each.edge2[::-1] for each in log.pedestrian_crossings.values()]),
            "road_divider": [line for line, paint in marks.items() if "YELLOW" in paint],
            "lane_marking": [line for line, paint in marks.items() if "YELLOW" not in paint],
        }
    )


def _polygons(rings: list[list[_Point]]) -> list[shapely.Polygon]:
    return [shapely.Polygon(_array(ring)) for ring in rings if len(ring) > 2]


def _array(points: list[_Point]) -> Floats:
    return as_array(map(msgspec.structs.astuple, points), 3)

"""A city of the nuScenes map expansion."""

from collections.abc import Iterable
from pathlib import Path

import msgspec
import shapely

from bevlens.metrics.readers.files.json_files import read_json
from bevlens.metrics.readers.sensors.road_map import RoadMap
from bevlens.metrics.runtime.errors import InputError


class _Node(msgspec.Struct, gc=False):
    token: str
    x: float
    y: float


class _Line(msgspec.Struct):
    node_tokens: list[str]
    token: str = ""  # a hole has none


class _Polygon(msgspec.Struct):
    token: str
    exterior_node_tokens: list[str]
    holes: list[_Line] = []


class _Record(msgspec.Struct):
    """Each layer uses one of the three."""

    polygon_tokens: list[str | None] = []
    polygon_token: str | None = None
    line_token: str | None = None


class _City(msgspec.Struct):
    node: list[_Node]
    line: list[_Line]
    polygon: list[_Polygon]
    drivable_area: list[_Record] = []
    walkway: list[_Record] = []
    carpark_area: list[_Record] = []
    ped_crossing: list[_Record] = []
    stop_line: list[_Record] = []
    road_divider: list[_Record] = []
    lane_divider: list[_Record] = []


def read(path: Path) -> RoadMap:
    city = read_json(path, _City)
    nodes = {node.token: (node.x, node.y) for node in city.node}
    line_of, polygon_of = {line.token: line for line in city.line}, {each.token: each for each in city.polygon}

    def points(tokens: Iterable[str]) -> list[tuple[float, float]]:
        return [nodes[token] for token in tokens]

    def areas(records: list[_Record]) -> list[shapely.Polygon]:
        polygons = [
            polygon_of[token] for each in records for token in (each.polygon_token, *each.polygon_tokens) if token
        ]
        return [
            shapely.Polygon(
                points(each.exterior_node_tokens),
                [points(hole.node_tokens) for hole in each.holes if len(hole.node_tokens) > 2],
            )
            for each in polygons
            if len(each.exterior_node_tokens) > 2
        ]

    def lines(records: list[_Record]) -> list[shapely.LineString]:
        tokens = (line_of[each.line_token].node_tokens for each in records if each.line_token)
        return [shapely.LineString(points(each)) for each in tokens if len(each) > 1]

    try:
        return RoadMap(
            {
                "road": areas(city.drivable_area),
                "pavement": areas(city.walkway),
                "car_park": areas(city.carpark_area),
                "crossing": areas(city.ped_crossing),
                "stop_line": areas(city.stop_line),
                "road_divider": lines(city.road_divider),
                "lane_marking": lines(city.lane_divider),
            }
        )
    except KeyError as token:
        raise InputError(f"no node, line or polygon of the map has the token {token}.", path) from None

import json
import shutil

import numpy as np
import pytest
import shapely
from scipy.spatial.transform import Rotation
from sensor_sets import labels_at, sensors_of

from bevlens.metrics.readers.sensors import av2_map, nuscenes_map
from bevlens.metrics.runtime.errors import InputError

PROBE = shapely.box(-50, -50, 50, 50)
LAYER_NAMES = {
    "road": "drivable_area",
    "crossing": "ped_crossing",
    "pavement": "walkway",
    "lane_marking": "lane_divider",
}


def measured(layer):
    """The area or length within the probe. Holes run clockwise, and so count against the area."""
    if not layer.is_area:
        return sum((shapely.LineString(path) & PROBE).length for path in layer.paths)
    rings = [shapely.LinearRing(path) for path in layer.paths]
    return sum((shapely.Polygon(ring) & PROBE).area * (1 if ring.is_ccw else -1) for ring in rings)


@pytest.mark.parametrize(
    ("scene", "tables"),
    [("scene-0103", "nuscenes_mini"), ("scene-0916", "nuscenes_mini"), ("scene-0061", "nuscenes_sensors")],
)
def test_the_nuscenes_road_equals_the_devkit(shared, tmp_path, scene, tables):
    probe = json.loads((shared / "nuscenes_map/expected.json").read_text())["scenes"][scene]["probe"]
    shutil.copytree(shared / tables / "v1.0-mini", tmp_path / "v1.0-mini", copy_function=shutil.copyfile)
    if tables == "nuscenes_mini":
        shutil.copyfile(shared / "nuscenes_map/log_with_locations.json", tmp_path / "v1.0-mini/log.json")
    sensors = sensors_of(labels_at(tmp_path))
    assert sensors.road(probe["sample_token"]) == []

    (tmp_path / "maps").mkdir()
    (tmp_path / "maps/expansion").symlink_to(shared / "nuscenes_map/expansion")
    layers = sensors.road(probe["sample_token"])
    found = {LAYER_NAMES.get(layer.kind, layer.kind): measured(layer) for layer in layers}
    wanted = {name: value for name, value in (probe["area"] | probe["length"]).items() if name != "lane"}
    assert {name: found.get(name, 0) for name in wanted} == pytest.approx(wanted, rel=1e-6)
    lines = shapely.MultiLineString([path for layer in layers if not layer.is_area for path in layer.paths])
    assert shapely.distance(lines, shapely.points(probe["nearest_divider_in_ego"])).max() < 1e-4


def test_the_argoverse_road_lies_under_the_vehicle_and_its_neighbours(shared):
    labels = labels_at(shared / "av2_roi")
    frame = labels.frames.ids[10]
    layers = {layer.kind: layer for layer in sensors_of(labels).road(frame)}
    assert list(layers) == ["road", "crossing", "road_divider", "lane_marking"]

    (log,) = (shared / "av2_roi").glob("*/map")
    pose = labels.frames.world_from_ego[10]
    into_ego = Rotation.from_matrix(pose[:3, :3]).inv()
    areas = [into_ego.apply(area - pose[:3, 3]) for area in av2_map.drivable_areas(av2_map.map_file(log.parent))]
    road = shapely.union_all([shapely.Polygon(area) for area in areas])
    assert measured(layers["road"]) == pytest.approx((road & PROBE).area, rel=1e-3)
    assert road.contains(shapely.Point(0, 0))
    assert np.nanmax(np.abs(layers["road"].joined()[:, 2])) < 6  # the city is 70 m above the sea


def square_city(path, **changes):
    corners = {"a": (0, 0), "b": (900, 0), "c": (900, 900), "d": (0, 900), "e": (10, 10), "f": (14, 10), "g": (10, 14)}
    holes = [{"node_tokens": list("efg")}, {"node_tokens": []}]
    city = {
        "node": [{"token": token, "x": x, "y": y} for token, (x, y) in corners.items()],
        "line": [],
        "polygon": [{"token": "p", "exterior_node_tokens": list("abcd"), "holes": holes}],
        "drivable_area": [{"polygon_tokens": ["p", None]}],
    }
    path.write_text(json.dumps(city | changes))
    return nuscenes_map.read(path)


def test_a_window_is_cut_from_a_great_polygon_with_its_holes(tmp_path):
    city, pose = square_city(tmp_path / "city.json"), np.eye(4)
    pose[:2, 3] = 20, 20
    (road,) = city.around(pose, 30)
    assert measured(road) == 50 * 50 - 8
    pose[:2, 3] = -100, 0
    assert city.around(pose, 30) == []


def test_a_map_with_a_loose_token_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"city\.json.*'lost'"):
        square_city(tmp_path / "city.json", walkway=[{"polygon_token": "lost"}])

"""The scene's charts, without a browser."""

import base64
import io
import json
import shutil

import numpy as np
import pytest
import shapely
from PIL import Image

from bevlens.dashboard.charts.scene import rasters, road
from bevlens.dashboard.charts.scene.voxels import visible_faces
from bevlens.dashboard.charts.style import INK, as_json, faded, in_theme, themed, tinted
from bevlens.dashboard.launch import Overrides
from bevlens.dashboard.pages.scene.headline import headline, legend
from bevlens.dashboard.pages.scene.model import SceneModel
from bevlens.dashboard.presenters.study import SharedStudy
from bevlens.dashboard.state import Channel, State
from bevlens.dashboard.view import View
from bevlens.demo_data import DEMOS
from bevlens.metrics import load
from bevlens.metrics.analysis.failures.causes import CAUSES, diagnose, diagnose_frame
from bevlens.metrics.data.sensors import RoadLayer
from bevlens.metrics.project.one_side import project_to_view

HEAD = "frame,class,x,y,z,length,width,height,yaw,vx,vy"
LABELS = f"{HEAD}\na,car,10,0,1,4,2,2,0,3,0\na,car,20,6,1,4,2,2,0,0,0\na,pedestrian,30,-9,1,.5,.5,2,0,0,0\n"
PREDICTIONS = (
    f"{HEAD},score\na,car,10.1,0,1,4,2,2,0,3,0,.9\na,car,22,6,1,4,2,2,0,0,0,.8\na,car,-9,-9,1,4,2,2,0,0,0,.1\n"
)


def scene_of(study, **state):
    query = {key.replace("__", "."): json.dumps(value) for key, value in state.items()}
    return SceneModel(View(State(query), SharedStudy(study), Overrides(), Channel()))


def words(chart):
    texts = (shape["label"]["text"] for shape in chart["layout"]["shapes"] if "label" in shape)
    return [text for text in texts if not text.endswith(" m")]


def targets(chart):
    return sorted(target["text"] for target in chart["layout"]["meta"]["targets"])


def paths(chart):
    return [shape["path"] for shape in chart["layout"]["shapes"] if "path" in shape]


def column(trace, name):
    return np.frombuffer(base64.b64decode(trace[name]["bdata"]), trace[name]["dtype"])


def pixels(image):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(image["source"].partition(",")[2]))).convert("RGBA"))


@pytest.fixture
def street(tmp_path):
    """A car that is found, one that is predicted 2 m off, a missed pedestrian, and a ghost with a low score."""
    (tmp_path / "labels.csv").write_text(LABELS)
    (tmp_path / "model.csv").write_text(PREDICTIONS)
    return load(tmp_path / "labels.csv", tmp_path / "model.csv")


@pytest.fixture(scope="module")
def demo():
    return load(next(iter(DEMOS.values())))


def test_a_colour_has_a_side_for_each_theme():
    colour = themed("#000000", "#ffffff")
    assert [in_theme(faded(colour, 0.2), theme) for theme in ("light", "dark")] == ["#00000033", "#ffffff33"]
    assert tinted(colour, 0.2, "#646464") == themed("#505050", "#838383")
    assert b"light-dark" not in in_theme(as_json([INK, faded(INK, 0.5)]).decode(), "dark").encode()


def test_a_match_is_one_outline_and_a_failed_pair_has_a_link_and_one_caption(street):
    chart = scene_of(street, boxes__score=0.5).chart()
    assert targets(chart) == [
        *("car 0.80 · prediction · FP", "car 0.90 · prediction · TP", "car · label · FN", "pedestrian · label · FN")
    ]
    assert words(chart) == ["car · position", "pedestrian · missed"]
    assert "M-6,22L-6,20" in paths(chart)
    rings = [(shape["xanchor"], shape["yanchor"]) for shape in chart["layout"]["shapes"] if shape["type"] == "circle"]
    assert rings == [(9, 30)]


def test_each_option_draws_what_it_names(street):
    def drawn(*extras):
        return scene_of(street, boxes__score=0.5, extras=extras).chart()

    assert words(drawn()) == []
    assert set(targets(drawn("both"))) - set(targets(drawn())) == {"car · label · TP"}
    assert set(targets(drawn("cut"))) - set(targets(drawn())) == {"car 0.10 · prediction · under the score threshold"}
    assert words(drawn("scores")) == ["0.90", "0.80"]
    (arrow,) = set(paths(drawn("velocity"))) - set(paths(drawn()))
    assert arrow.replace("-0,", "0,").startswith("M0,10.1L0,13.1")


def test_the_view_opens_on_what_is_scored(tmp_path, street):
    (tmp_path / "labels.csv").write_text(LABELS + "a,car,78,0,1,4,2,2,0,0,0\n" * 3)
    files = '[labels]\nboxes = "labels.csv"\n[runs.model]\nboxes = "model.csv"\n'
    (tmp_path / "bevlens.toml").write_text(files + "[rules.boxes]\nrange_m = 50\n")
    study = load(tmp_path / "bevlens.toml")
    assert 30 < scene_of(study).chart()["layout"]["yaxis"]["range"][1] < 40
    assert scene_of(study, range=[0, 20]).chart()["layout"]["yaxis"]["range"][1] == 21


@pytest.mark.parametrize(
    ("name", "drawn"), [("labels", ["car", "car", "pedestrian"]), ("model", ["car 0.80", "car 0.90"])]
)
def test_one_side_alone_has_classes_and_no_outcomes(tmp_path, street, name, drawn):
    scene = scene_of(load(project_to_view(tmp_path / f"{name}.csv", ())))
    assert targets(scene.chart()) == targets(scene.chart("3d")) == drawn
    assert words(scene.chart()) == []
    assert "car" in legend(scene) and "FP" not in legend(scene) + headline(scene)
    assert [slider.key for slider in scene.tasks["boxes"].sliders()] == ["boxes.score"] * (name == "model")


def test_a_live_map_names_its_threshold(street):
    assert "mAP at IoU 0.7" in headline(scene_of(street, boxes__iou=0.7))
    assert "mAP at 2 m" in headline(scene_of(street, boxes__measure="distance", boxes__distance=2))
    assert "mAP at class thresholds" in headline(scene_of(street, boxes__classes={"car": {"iou": 0.7}}))


def test_a_frames_causes_agree_with_the_whole_sets(demo):
    result = demo.run().tasks["boxes"].score({"score": 0.4, "angle": 20})
    whole, seen = diagnose(result), 0
    for frame in range(0, len(result.task.frames), 5):
        for (side, row), found in diagnose_frame(result, frame).items():
            cause, partner = (each[row] for each in whole.of(side))
            assert found == (CAUSES[cause], partner)
            seen += 1
    assert seen == result.frame_counts()[::5, 1:].sum() > 100


@pytest.mark.parametrize("seed", range(5))
def test_merged_faces_cover_each_visible_face_once(seed):
    codes = np.random.default_rng(seed).choice([0, 1, 1, 1, 2], (7, 6, 5)).astype(np.uint8) * np.uint8(seed > 0)
    padded, expected, covered = np.pad(codes, 1), [], []
    for cell in np.argwhere(codes):
        for way in (*np.eye(3, dtype=int), *-np.eye(3, dtype=int)[:2]):
            if not padded[tuple(cell + 1 + way)]:
                expected.append((*cell, *way, codes[tuple(cell)]))
    for quad, code in zip(*visible_faces(codes), strict=True):
        way = np.sign(np.cross(quad[1] - quad[0], quad[2] - quad[1])).astype(int)
        low, size = quad.min(axis=0).astype(int) - (way > 0), np.ptp(quad, axis=0).astype(int).clip(1)
        covered += [(*(low + step), *way, code) for step in np.ndindex(*size)]
    assert sorted(covered) == sorted(expected)


def test_a_solid_block_is_five_faces():
    assert len(visible_faces(np.ones((40, 40, 8), np.uint8))[0]) == 5


def test_slice_height_cuts_the_3d_grid(demo):
    def top(level):
        return max(column(trace, "z").max() for trace in scene_of(demo).cells.solids(level).traces)

    assert (top(2), top(-1)) == pytest.approx((0.8, 3.6))


def test_the_cell_legend_has_every_class_and_every_fill(demo):
    classes = demo.run().tasks["occupancy"].classes
    assert tuple(scene_of(demo, cells="labels", off=["boxes"]).cells.legend) == classes
    for entry in ("false", "missed", "wrong class", "road", "not scored", "lidar, 0 to 3 m high"):
        assert f"</i>{entry}</span>" in legend(scene_of(demo))


def test_a_frames_cell_counts_say_that_they_do_not_follow_a_range(demo):
    assert "This frame, cells:" in headline(scene_of(demo))
    assert "Whole frame, cells:" in headline(scene_of(demo, range=[0, 20]))


def test_right_pixels_show_over_a_picture():
    scene = scene_of(load(next(path for path in DEMOS.values() if "camera" in str(path))))
    opacity = pixels(scene.chart()["layout"]["images"][1])[..., 3]
    labels, predictions, _ = (each[..., 0] for each in scene.cells.result.cell_view(scene.cells.frame))
    right = (labels == predictions) & (labels != scene.cells.result.task.layout.free)
    assert right.any() and (opacity[right] > 35).all() and 0 < (opacity[right] > 200).mean() < 0.2


@pytest.mark.parametrize("half_m", [50, 2])
def test_a_lidar_point_stays_small_and_in_place_at_any_zoom(half_m):
    (image,) = rasters.lidar(np.array([[11.0, 4, 0]]), (-4 - half_m, -4 + half_m, 10 - half_m, 10 + half_m)).images
    opacity = pixels(image)[..., 3]
    rows, columns = np.nonzero(opacity)
    step = image["sizex"] / len(opacity)
    assert len(rows) <= 9
    assert (image["x"] + step * columns[0], image["y"] - step * rows[0]) == pytest.approx((-4, 11), abs=1.01 * step)


def test_without_a_map_the_road_is_the_labelled_cells_and_lines(demo):
    scene = scene_of(demo, off=["occupancy", "polylines"])
    area, lines = scene.scenery.road_layers(scene.frame, frozenset(["boxes"]))
    grids, labelled = demo.labels["occupancy"], demo.labels["polylines"]
    grid, frame = (list(table.frames.ids).index("intersection-000") for table in (grids, labelled))
    columns = grids.layout.columns_xy[(grids.read(grid).values == grids.layout.drivable[0]).any(axis=2)]
    covered = shapely.union_all(shapely.polygons(area.paths))
    assert covered.area == pytest.approx(len(columns) * 0.4**2) and shapely.contains_xy(covered, *columns.T).all()
    assert len(lines.paths) == len(labelled.by_frame[frame])
    assert [shape.get("layer") for shape in scene.chart()["layout"]["shapes"]].count("below") == 2


def test_the_road_in_3d_keeps_its_holes():
    area = shapely.orient_polygons([shapely.box(0, 0, 10, 10) - shapely.box(2, 2, 8, 8), shapely.box(4, 4, 5, 5)])
    rings = [shapely.get_coordinates(ring, include_z=True) for ring in shapely.get_rings(shapely.force_3d(area))]
    (trace,) = road.solids([RoadLayer("road", True, rings)], 0).traces
    triangles = shapely.polygons(np.column_stack([column(trace, "x"), column(trace, "y")]).reshape(-1, 3, 2))
    assert shapely.area(triangles).sum() == pytest.approx(100 - 36 + 1)


def test_the_enlarged_camera_shows_boxes_where_the_devkit_does(shared):
    folder = shared / "nuscenes_sensors"
    study = load(folder, folder / "results_synthetic.json")
    for name, expected in json.loads((folder / "expected.json").read_text())["cameras"].items():
        scene = scene_of(study, projection="cameras", camera=name, extras=["both"])
        drawn = [each["points"][[0, 2]].ravel() * 1.6 for each in scene.chart()["layout"]["meta"]["targets"]]
        for box in expected["labels"]:
            corners = np.array(box["corners_px"])
            if ((corners > 0) & (corners < (1600, 900))).all():
                assert np.abs(np.array(drawn) - [*corners.min(axis=0), *corners.max(axis=0)]).max(axis=1).min() < 0.2


def test_a_damaged_sweep_is_named_and_the_scene_is_drawn(shared, tmp_path):
    folder = shutil.copytree(shared / "kitti_sensors", tmp_path / "kitti", copy_function=shutil.copyfile)
    (sweep,) = (folder / "velodyne").iterdir()
    sweep.write_bytes(b"12345")
    scene = scene_of(load(folder / "label_2", folder / "pred_pointpillars"))
    assert sweep.name in headline(scene) and targets(scene.chart())

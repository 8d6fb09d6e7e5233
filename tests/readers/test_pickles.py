import os
import pickle
import shutil
import sys
import types

import numpy as np
import pytest

from bevlens.metrics import InputError, evaluate, load
from bevlens.metrics.readers.files.pickles import unpickled
from bevlens.metrics.readers.recognition import holds_pickle
from bevlens.metrics.readers.source import Source


class Call:
    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


@pytest.fixture
def saved(tmp_path):
    def save(content, name="file.pkl", protocol=4):
        (tmp_path / name).write_bytes(pickle.dumps(content, protocol))
        return tmp_path / name

    return save


def loaded(path):
    return unpickled(Source(path, True))


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_arrays_of_every_layout_survive(saved, protocol):
    cube = np.arange(24.0).reshape(2, 3, 4)
    arrays = [cube, cube.T, cube.transpose(1, 0, 2), cube[:0], cube.astype(">i4"), cube > 3, np.float32(2.5)]
    arrays += [np.array(["car", "bus"]), np.array(["car", 1], object), np.str_("car")]
    for ours, theirs in zip(loaded(saved(arrays, protocol=protocol)), arrays, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("side", [0, 1])
def test_a_pickle_that_names_another_callable_is_refused_without_running_it(saved, tmp_path, side):
    marker = tmp_path / "made-by-the-pickle"
    paths = [saved(kitti_infos(), "infos.pkl")] * 2
    paths[side] = saved([{"boxes_3d": Call(os.mkdir, (str(marker),))}])
    with pytest.raises(InputError, match=r"needs '\w+\.mkdir', and was not loaded"):
        load(*paths)
    assert not marker.exists()


@pytest.mark.parametrize(
    "content",
    [
        Call(np.ndarray, ((1,), np.dtype(object), b"12345678")),
        Call(*np.empty(0).__reduce__()[:2], (1, (1000,), np.dtype(object), False, [1])),
        Call(*np.empty(0).__reduce__()[:2], (1, (1000,), np.dtype(float), False, b"12345678")),
        np.zeros(1, [("a", object)]),
    ],
)
def test_an_array_cannot_reach_beyond_its_content(saved, content):
    with pytest.raises(InputError):
        loaded(saved(content))


@pytest.fixture
def tensor(monkeypatch):
    """Pickles as torch's tensors do."""

    def rebuild():
        raise AssertionError("only its name is wanted")

    rebuild.__module__, rebuild.__qualname__ = "torch._utils", "_rebuild_tensor_v2"
    monkeypatch.setitem(sys.modules, "torch", types.ModuleType("torch"))
    monkeypatch.setitem(sys.modules, "torch._utils", types.SimpleNamespace(_rebuild_tensor_v2=rebuild))
    return lambda *layout: Call(rebuild, (np.arange(6.0), *layout, False, {}))


def test_a_tensor_follows_its_offset_and_strides(saved, tensor):
    assert loaded(saved(tensor(1, (2, 2), (1, 3)))).tolist() == [[1, 4], [2, 5]]


@pytest.mark.parametrize("layout", [(6, (1,), (1,)), (0, (2, 3), (4, 1)), (1, (3,), (-1,)), (0, (10**12,), (0,))])
def test_a_tensor_cannot_reach_beyond_its_storage(saved, tensor, layout):
    with pytest.raises(InputError, match="damaged"):
        loaded(saved(tensor(*layout)))


def test_a_pickle_cut_short_is_refused(saved):
    path = saved(kitti_infos())
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="damaged or incomplete"):
        load(path, path)


def test_a_pickle_is_found_under_any_name_and_in_a_folder(saved, tmp_path):
    (tmp_path / "table.pkl").write_text("frame,class")
    assert not holds_pickle(tmp_path)
    assert holds_pickle(saved(kitti_infos(), "labels.csv"))
    assert holds_pickle(tmp_path)


def kitti_infos():
    columns = {"name": ["Car"], "truncated": [0], "occluded": [0], "alpha": [0], "bbox": [[0, 0, 50, 50]]}
    columns |= {"dimensions": [[4, 1.5, 2]], "location": [[0, 1, 20]], "rotation_y": [0]}
    return [{"point_cloud": {"lidar_idx": "000001"}, "calib": dict.fromkeys(MATRICES, np.eye(4)), "annos": columns}]


MATRICES = ("P2", "R0_rect", "Tr_velo_to_cam")
QUARTER_TURN = [np.sqrt(0.5), 0, 0, np.sqrt(0.5)]


def nuscenes_info(token, box, timestamp=0):
    """The ego vehicle stands at (600, 1600) and faces along y. The lidar is 2 m above it."""
    poses = {"ego2global_translation": [600, 1600, 0], "ego2global_rotation": QUARTER_TURN}
    poses |= {"lidar2ego_translation": [0, 0, 2], "lidar2ego_rotation": [1, 0, 0, 0]}
    boxes = {"gt_boxes": np.array([box]), "gt_names": np.array(["car"]), "gt_velocity": np.array([[5.0, 0]])}
    return {"token": token, "timestamp": timestamp, **poses, **boxes, "num_lidar_pts": np.array([9])}


def result(x, number=0):
    boxes = np.array([[x, 0, -2, 4, 2, 2, 0.3]])
    return {"pts_bbox": {"boxes_3d": boxes, "scores_3d": np.array([0.9]), "labels_3d": np.array([number])}}


@pytest.mark.parametrize("box", [[10, 0, -1, 4, 2, 2, 0.3], [10, 0, -1, 2, 4, 2, -0.3 - np.pi / 2]])
def test_both_box_conventions_give_the_same_box(saved, box):
    study = load(saved({"infos": [nuscenes_info("a", box)]}), saved([result(10)], "results.pkl"))
    labels = study.labels["boxes"]
    assert [*labels.center[0], *labels.size[0], *labels.velocity[0]] == pytest.approx([600, 1610, 1, 4, 2, 2, 0, 5])
    assert labels.yaw[0] == pytest.approx(0.3 + np.pi / 2)
    assert evaluate(study, measure="iou3d", iou=0.999, angle=0.01)["boxes"].summary["tp"] == 1


@pytest.mark.parametrize(("places", "is_by_time"), [((10, 20), False), ((20, 10), True)])
def test_results_follow_the_infos_order_unless_the_boxes_show_order_of_time(saved, places, is_by_time):
    infos = [nuscenes_info("z", [10, 0, -1, 4, 2, 2, 0], 2), nuscenes_info("a", [20, 0, -1, 4, 2, 2, 0], 1)]
    evaluation = evaluate(saved({"infos": infos}), saved([result(x) for x in places], "results.pkl"))
    assert evaluation["boxes"].summary["tp"] == 2
    assert ("order of time" in " ".join(evaluation.warnings)) == is_by_time


def test_a_declared_class_order_replaces_the_default(saved, tmp_path):
    saved({"infos": [nuscenes_info("a", [10, 0, -1, 4, 2, 2, 0.3])]}, "infos.pkl")
    saved([result(10, number=1)], "results.pkl")
    (tmp_path / "bevlens.toml").write_text(
        '[labels]\npath = "infos.pkl"\n[runs.a]\npath = "results.pkl"\nconventions.boxes.classes = ["bus", "car"]\n'
    )
    assert evaluate(tmp_path / "bevlens.toml")["boxes"].summary["tp"] == 1


@pytest.mark.parametrize(
    ("results", "message"),
    [
        ([result(10)] * 2, "2 results name no frames, and the labels hold 1"),
        ([{"boxes_3d": np.zeros((1, 7))}], "frame number 1, field scores_3d"),
        ([{"boxes_3d": np.ones((2, 7)), "scores_3d": [1, 1], "labels_3d": [0]}], "columns differ in length"),
        ([result(np.nan)], "frame a, row 1, field x"),
        ({"weights": [1, 2]}, "no infos or results"),
    ],
)
def test_unusable_results_say_why(saved, results, message):
    with pytest.raises(InputError, match=message):
        load(saved({"infos": [nuscenes_info("a", [10, 0, -1, 4, 2, 2, 0])]}), saved(results, "results.pkl"))


def test_openpcdet_nuscenes_infos_and_results_meet_in_the_world(saved):
    ego_from_world = np.array([[0, 1, 0, -1600], [-1, 0, 0, 600], [0, 0, 1, 0], [0, 0, 0, 1]])
    boxes = np.array([[10, 0, 1, 4, 2, 2, 0.3, 5, 0]])
    info = {"token": "a", "car_from_global": ego_from_world, "ref_from_car": np.eye(4)}
    found = {"frame_id": "sweep", "metadata": {"token": "a"}, "name": ["car"], "score": [0.9], "boxes_lidar": boxes}
    study = load(saved([info | {"gt_boxes": boxes, "gt_names": ["car"]}]), saved([found], "result.pkl"))
    assert study.labels["boxes"].center[0] == pytest.approx([600, 1610, 1])
    errors = evaluate(study)["boxes"].official.classes.loc["car", ["ATE", "AOE", "AVE"]]
    assert errors.tolist() == pytest.approx([0, 0, 0], abs=1e-9)


def same_boxes(ours, theirs, tolerance):
    assert ours.class_names.tolist() == theirs.class_names.tolist()
    for name in ("center", "size", "yaw"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=tolerance)


@pytest.mark.parametrize(
    ("infos", "frame"), [("mmdet3d/v1_kitti_000008_infos.pkl", "000008"), ("openpcdet/kitti_infos_val.pkl", "000001")]
)
def test_kitti_infos_hold_the_label_files_boxes(shared, infos, frame):
    text, results = shared / f"kitti_object/label_2/{frame}.txt", shared / f"kitti_object/pred_pointpillars/{frame}.txt"
    ours, theirs = (evaluate(labels, results) for labels in (shared / infos, text))
    same_boxes(ours.run.tasks["boxes"].labels, theirs.run.tasks["boxes"].labels, 1e-5)
    assert ours["boxes"].official.summary == pytest.approx(theirs["boxes"].official.summary)


def test_lidar_results_get_the_camera_columns_that_openpcdet_gives_them(shared, saved):
    infos, path = shared / "openpcdet/kitti_infos_val.pkl", shared / "openpcdet/result.pkl"
    bare = [{key: np.asarray(loaded(path)[0][key]) for key in ("frame_id", "name", "score", "boxes_lidar")}]
    ours, theirs = (load(infos, each).run().tasks["boxes"].predictions for each in (saved(bare), path))
    same_boxes(ours, theirs, 1e-4)
    for name, tolerance in {"left": 0.1, "top": 0.1, "right": 0.1, "bottom": 0.1, "alpha": 0.02}.items():
        np.testing.assert_allclose(ours.extra[name], theirs.extra[name], atol=tolerance)


def test_lidar_results_meet_label_files_through_their_calibration(shared, saved, tmp_path):
    folder = shared / "kitti_object"
    (tmp_path / "label_2").mkdir()
    (tmp_path / "label_2/000134.txt").write_text("Car 0 0 0 570 170 640 230 1.5 2 4 -0.01 1.6 19.68 -1.57")
    boxes = np.array([[20, 0, -1.75, 4, 2, 1.5, 0]])
    results = saved([{"lidar_path": "velodyne/000134.bin", "boxes_3d": boxes, "scores_3d": [0.9], "labels_3d": [2]}])
    with pytest.raises(InputError, match="need this frame's calibration"):
        load(tmp_path / "label_2", results)
    shutil.copytree(folder / "calib", tmp_path / "calib", copy_function=shutil.copyfile)
    assert evaluate(tmp_path / "label_2", results)["boxes"].summary["tp"] == 1


def test_old_infos_keep_their_bicycle_racks(shared):
    results = shared / "mmdet3d/v0_results_fastbev.pkl"
    labels = load(shared / "mmdet3d/v0_nuscenes_infos_val.pkl", results).labels["boxes"]
    assert labels.is_class("static_object.bicycle_rack").any()
    assert len(labels.frames) == 81


def test_new_infos_and_nested_results_open(shared):
    study = load(shared / "mmdet3d/v1_nuscenes_demo_infos.pkl", shared / "mmdet3d/lyft_results_pts_bbox.pkl")
    task = study.run().tasks["boxes"]
    assert (len(task.labels), len(task.predictions), study.run().protocols["boxes"].name) == (69, 9, "nuscenes")
    assert task.labels.range_m[0] == pytest.approx(np.hypot(18.41, 59.52 + 0.94), abs=0.1)
    assert task.predictions.size[0] == pytest.approx([4.65, 1.93, 1.83], abs=0.01)

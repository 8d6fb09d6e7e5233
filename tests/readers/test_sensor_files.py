import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from bevlens.demo_data import SETS
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.geometry.projection import box_corners, outlines, projected_edges
from bevlens.metrics.geometry.rectangles import rectangle_iou
from bevlens.metrics.readers.recognition import read
from bevlens.metrics.readers.sensors.pictures import file_inside
from bevlens.metrics.readers.sensors.rig import cameras, lidar_points, picture
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.errors import InputError

HALF = 0.5**0.5
TURNED_LEFT = [HALF, 0, 0, HALF]


def labels_at(path):
    return read(Source(path, is_labels=True))[0]


def save_picture(path, size=(8, 6)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size).save(path)
    return path


def bare_labels(path, ids, scenes=None, task="boxes"):
    return SimpleNamespace(frames=Frames.of(ids, scenes), origin=Origin(path, "", task))


def projected(boxes, camera):
    return outlines(projected_edges(box_corners(boxes.center, boxes.size, boxes.yaw), camera.projection, camera.size))


def drawn(boxes):
    return np.column_stack([boxes.extra[edge] for edge in ("left", "top", "right", "bottom")])


def nuscenes(root, image="samples/CAM_FRONT/a.jpg"):
    """The car stands at (100, 200) and faces north; the camera fires half a metre further on."""
    level = {"translation": [0, 0, 0], "rotation": [1, 0, 0, 0]}
    capture = {"sample_token": "s", "is_key_frame": True}
    tables = {
        "scene": [{"token": "scene", "name": "scene-1"}],
        "sample": [{"token": "s", "timestamp": 0, "scene_token": "scene", "prev": "", "next": ""}],
        "sensor": [{"token": "l", "channel": "LIDAR_TOP"}, {"token": "c", "channel": "CAM_FRONT"}],
        "calibrated_sensor": [
            {"token": "l", "sensor_token": "l", "translation": [1, 0, 2], "rotation": [HALF, 0, 0, -HALF]}
            | {"camera_intrinsic": []},
            {"token": "c", "sensor_token": "c", "translation": [1.5, 0, 1], "rotation": [0.5, -0.5, 0.5, -0.5]}
            | {"camera_intrinsic": [[1000, 0, 800], [0, 1000, 450], [0, 0, 1]]},
        ],
        "ego_pose": [
            {"token": "l", "translation": [100, 200, 0], "rotation": TURNED_LEFT},
            {"token": "c", "translation": [100, 200.5, 0], "rotation": TURNED_LEFT},
        ],
        "sample_data": [
            capture | {"token": key, "ego_pose_token": key, "calibrated_sensor_token": key, "filename": file}
            for key, file in (("l", "samples/LIDAR_TOP/a.pcd.bin"), ("c", image))
        ],
        "category": [{"token": "car", "name": "vehicle.car"}],
        "attribute": [],
        "visibility": [{"token": "4", "level": "v80-100"}],
        "instance": [{"token": "i", "category_token": "car"}],
        "sample_annotation": [
            {"token": "a", "sample_token": "s", "instance_token": "i", "attribute_tokens": [], "prev": "", "next": ""}
            | level
            | {"translation": [98, 214, 1], "size": [2, 4, 2], "rotation": TURNED_LEFT, "visibility_token": "4"}
            | {"num_lidar_pts": 5, "num_radar_pts": 0}
        ],
    }
    (root / "v1.0-mini").mkdir(parents=True)
    for name, rows in tables.items():
        (root / "v1.0-mini" / f"{name}.json").write_text(json.dumps(rows))
    return labels_at(root)


def test_kitti_boxes_project_onto_their_image_boxes(shared):
    labels = labels_at(shared / "kitti_object/label_2")
    (camera,) = cameras(labels, {}, "000134")
    boxes = labels[labels.frames.ids[labels.frame] == "000134"]
    rigid = boxes[boxes.is_class("Car", "Cyclist") & (boxes.extra["truncated"] == 0)]
    assert camera.image is None
    assert len(rigid) == 7
    assert np.abs(projected(rigid, camera) - drawn(rigid)).max() < 2
    # People are drawn tighter than their 3D boxes at the sides.
    people = boxes[boxes.is_class("Pedestrian")]
    assert np.abs(projected(people, camera) - drawn(people))[:, [1, 3]].max() < 2


def test_kitti_points_lie_in_the_labelled_boxes(shared):
    labels = labels_at(shared / "kitti_object/label_2")
    points, boxes = lidar_points(labels, {}, "000134"), labels[labels.frames.ids[labels.frame] == "000134"]
    offset = points[None] - boxes.center[:, None]
    turned = (offset[..., 0] + 1j * offset[..., 1]) * np.exp(-1j * boxes.yaw[:, None])
    inside = (np.abs(np.dstack([turned.real, turned.imag, offset[..., 2]])) <= boxes.size[:, None] / 2).all(axis=2)
    assert inside.sum(axis=1)[boxes.is_class("Pedestrian", "Cyclist")].min() > 25
    other = next(name for name in labels.frames.ids if name != "000134") if len(labels.frames) > 1 else "none"
    assert lidar_points(labels, {}, other) is None
    assert cameras(labels, {}, other) == []


def test_kitti_tracking_finds_its_files_by_sequence(shared, tmp_path):
    for folder in ("label_02", "calib"):
        (tmp_path / folder).mkdir()
        for name in ("0012.txt", "0014.txt"):
            shutil.copyfile(shared / "kitti_tracking" / folder / name, tmp_path / folder / name)
    image = save_picture(tmp_path / "image_02/0014/000003.png", (1224, 370))
    labels = labels_at(tmp_path / "label_02")
    (camera,) = cameras(labels, {}, "0014/000003")
    assert (camera.image, camera.size) == (image, (1224, 370))
    assert cameras(labels, {}, "0012/000003")[0].image is None
    cars = labels[(labels.frames.names[labels.frame] == "0014/000003") & labels.is_class("Car")]
    each = np.arange(len(cars))
    assert rectangle_iou(projected(cars, camera), drawn(cars), each, each).min() > 0.9


def test_a_nuscenes_camera_allows_for_the_travel_between_shots(tmp_path):
    labels = nuscenes(tmp_path)
    (camera,) = cameras(labels, {}, "s")
    assert (camera.name, camera.image, camera.size) == ("CAM_FRONT", None, (1600, 900))
    # The box spans 10 to 14 m ahead of the camera, 1 to 3 m to its left, and 1 m above and below it.
    assert projected(labels.in_space("ego"), camera)[0] == pytest.approx([500, 350, 800 - 1000 / 14, 550])
    assert lidar_points(labels, {}, "s") is None


def test_nuscenes_files_are_found_through_a_linked_folder(tmp_path):
    labels = nuscenes(tmp_path / "set")
    save_picture(tmp_path / "disk/CAM_FRONT/a.jpg")
    (tmp_path / "disk/LIDAR_TOP").mkdir()
    np.array([[3, 10, -2, 99, 7]], "<f4").tofile(tmp_path / "disk/LIDAR_TOP/a.pcd.bin")
    (tmp_path / "set/samples").symlink_to(tmp_path / "disk")
    assert lidar_points(labels, {}, "s") == pytest.approx(np.array([[11, -3, 0]]))
    assert cameras(labels, {}, "s")[0].size == (8, 6)


@pytest.mark.parametrize("name", ["../private.jpg", "..\\private.jpg", "v1.0-mini/../../private.jpg", "{}", "link.jpg"])
def test_a_name_in_a_data_file_never_leads_outside(tmp_path, name):
    private = save_picture(tmp_path / "private.jpg")
    labels = nuscenes(tmp_path / "set", name.format(private))
    (tmp_path / "set/link.jpg").symlink_to(private)
    assert cameras(labels, {}, "s")[0].image is None

    images = [{"id": 1, "file_name": name.format(private)}]
    coco = tmp_path / "set/coco.json"
    coco.write_text(json.dumps({"images": images, "categories": [{"id": 1, "name": "car"}], "annotations": []}))
    assert picture(labels_at(coco), {}, "1") is None


@pytest.mark.parametrize("name", ["", "a\0b", "x" * 5000, "C:\\a.jpg", "."])
def test_impossible_names_are_absent_files(tmp_path, name):
    assert file_inside(tmp_path, name) is None


def test_a_frame_id_never_leads_outside(tmp_path):
    np.save(tmp_path / "private.npy", np.ones((2, 3)))
    (tmp_path / "lidar").mkdir()
    assert lidar_points(bare_labels(tmp_path, ["../private"]), {"lidar": tmp_path / "lidar"}, "../private") is None


def test_a_lidar_folder_holds_any_of_three_kinds_of_file(tmp_path):
    points = np.array([[1, 2, 3, 0.5], [np.nan, 0, 0, 0]], "<f4")
    points.tofile(tmp_path / "a.bin")
    np.save(tmp_path / "b.npy", points)
    np.savez(tmp_path / "c.npz", time=np.zeros(2), points=points)
    (tmp_path / "short.bin").write_bytes(bytes(18))
    np.save(tmp_path / "flat.npy", np.zeros(6))
    labels = bare_labels(tmp_path, ["a", "b", "c", "short", "flat"])
    for frame in "abc":
        assert lidar_points(labels, {"lidar": tmp_path}, frame).tolist() == [[1, 2, 3]]
    for frame, problem in (("short", "cut short"), ("flat", "a row of x, y, z")):
        with pytest.raises(InputError, match=problem):
            lidar_points(labels, {"lidar": tmp_path}, frame)


def test_the_demos_have_sweeps_and_pictures():
    sweep = lidar_points(bare_labels(SETS, ["highway-000"]), {"lidar": SETS / "driving/lidar"}, "highway-000")
    assert sweep.shape[1] == 3
    assert len(sweep) > 1000
    assert picture(labels_at(SETS / "camera/labels.json"), {}, "2") == SETS / "camera/images/2.png"


@pytest.mark.parametrize(
    ("labels", "task", "image"),
    [
        ("Annotations", "images", "JPEGImages/a.jpg"),
        ("labels/val", "images", "images/val/a.JPG"),
        ("annotations/instances_val2017.json", "images", "val2017/a.jpg"),
        ("masks", "masks", "images/a.png"),
    ],
)
def test_pictures_are_found_in_the_usual_layouts(tmp_path, labels, task, image):
    save_picture(tmp_path / "masks/a.png")
    table = bare_labels(tmp_path / labels, ["a"], task=task)
    assert picture(table, {}, "a") is None
    assert save_picture(tmp_path / image) == picture(table, {}, "a")
    assert save_picture(tmp_path / "mine/a.png") == picture(table, {"pictures": tmp_path / "mine"}, "a")

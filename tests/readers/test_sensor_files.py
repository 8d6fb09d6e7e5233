import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sensor_sets import bare_labels, labels_at, save_picture, sensors_of

from bevlens.demo_data import SETS
from bevlens.metrics.geometry.closeups import best_crop, points_near_box
from bevlens.metrics.geometry.projection import EDGES, ego_corners, outlines, projected_points, projected_segments
from bevlens.metrics.geometry.rectangles import rectangle_iou
from bevlens.metrics.readers.sensors.pictures import file_inside
from bevlens.metrics.runtime.errors import InputError

HALF = 0.5**0.5
TURNED_LEFT = [HALF, 0, 0, HALF]


def projected(boxes, camera):
    return outlines(projected_segments(ego_corners(boxes)[:, EDGES], camera))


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
    (camera,) = sensors_of(labels).cameras("000134")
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
    points, boxes = sensors_of(labels).lidar("000134"), labels[labels.frames.ids[labels.frame] == "000134"]
    offset = points[None] - boxes.center[:, None]
    turned = (offset[..., 0] + 1j * offset[..., 1]) * np.exp(-1j * boxes.yaw[:, None])
    inside = (np.abs(np.dstack([turned.real, turned.imag, offset[..., 2]])) <= boxes.size[:, None] / 2).all(axis=2)
    assert inside.sum(axis=1)[boxes.is_class("Pedestrian", "Cyclist")].min() > 25
    other = next(name for name in labels.frames.ids if name != "000134") if len(labels.frames) > 1 else "none"
    assert sensors_of(labels).lidar(other) is None
    assert sensors_of(labels).cameras(other) == []


def test_kitti_tracking_finds_its_files_by_sequence(shared, tmp_path):
    for folder in ("label_02", "calib"):
        (tmp_path / folder).mkdir()
        for name in ("0012.txt", "0014.txt"):
            shutil.copyfile(shared / "kitti_tracking" / folder / name, tmp_path / folder / name)
    image = save_picture(tmp_path / "image_02/0014/000003.png", (1224, 370))
    labels = labels_at(tmp_path / "label_02")
    (camera,) = sensors_of(labels).cameras("0014/000003")
    assert (camera.image, camera.size) == (image, (1224, 370))
    assert sensors_of(labels).cameras("0012/000003")[0].image is None
    cars = labels[(labels.frames.names[labels.frame] == "0014/000003") & labels.is_class("Car")]
    each = np.arange(len(cars))
    assert rectangle_iou(projected(cars, camera), drawn(cars), each, each).min() > 0.9


def test_a_nuscenes_camera_allows_for_the_travel_between_shots(tmp_path):
    labels = nuscenes(tmp_path)
    (camera,) = sensors_of(labels).cameras("s")
    assert (camera.name, camera.image, camera.size) == ("CAM_FRONT", None, (1600, 900))
    # The box spans 10 to 14 m ahead of the camera, 1 to 3 m to its left, and 1 m above and below it.
    assert projected(labels, camera)[0] == pytest.approx([500, 350, 800 - 1000 / 14, 550])
    assert sensors_of(labels).lidar("s") is None


def test_nuscenes_files_are_found_through_a_linked_folder(tmp_path):
    labels = nuscenes(tmp_path / "set")
    save_picture(tmp_path / "disk/CAM_FRONT/a.jpg")
    (tmp_path / "disk/LIDAR_TOP").mkdir()
    np.array([[3, 10, -2, 99, 7]], "<f4").tofile(tmp_path / "disk/LIDAR_TOP/a.pcd.bin")
    (tmp_path / "set/samples").symlink_to(tmp_path / "disk")
    assert sensors_of(labels).lidar("s") == pytest.approx(np.array([[11, -3, 0]]))
    assert sensors_of(labels).cameras("s")[0].size == (8, 6)


@pytest.mark.parametrize("name", ["../private.jpg", "..\\private.jpg", "v1.0-mini/../../private.jpg", "{}", "link.jpg"])
def test_a_name_in_a_data_file_never_leads_outside(tmp_path, name):
    private = save_picture(tmp_path / "private.jpg")
    labels = nuscenes(tmp_path / "set", name.format(private))
    (tmp_path / "set/link.jpg").symlink_to(private)
    assert sensors_of(labels).cameras("s")[0].image is None

    images = [{"id": 1, "file_name": name.format(private)}]
    coco = tmp_path / "set/coco.json"
    coco.write_text(json.dumps({"images": images, "categories": [{"id": 1, "name": "car"}], "annotations": []}))
    assert sensors_of(labels_at(coco)).picture("1") is None


@pytest.mark.parametrize("name", ["", "a\0b", "x" * 5000, "C:\\a.jpg", "."])
def test_impossible_names_are_absent_files(tmp_path, name):
    assert file_inside(tmp_path, name) is None


def test_a_frame_id_never_leads_outside(tmp_path):
    np.save(tmp_path / "private.npy", np.ones((2, 3)))
    (tmp_path / "lidar").mkdir()
    assert sensors_of(bare_labels(tmp_path, ["../private"]), {"lidar": tmp_path / "lidar"}).lidar("../private") is None


def test_a_lidar_folder_holds_any_of_three_kinds_of_file(tmp_path):
    points = np.array([[1, 2, 3, 0.5], [np.nan, 0, 0, 0]], "<f4")
    points.tofile(tmp_path / "a.bin")
    np.save(tmp_path / "b.npy", points)
    np.savez(tmp_path / "c.npz", time=np.zeros(2), points=points)
    (tmp_path / "short.bin").write_bytes(bytes(18))
    np.save(tmp_path / "flat.npy", np.zeros(6))
    labels = bare_labels(tmp_path, ["a", "b", "c", "short", "flat"])
    for frame in "abc":
        assert sensors_of(labels, {"lidar": tmp_path}).lidar(frame).tolist() == [[1, 2, 3]]
    for frame, problem in (("short", "cut short"), ("flat", "a row of x, y, z")):
        with pytest.raises(InputError, match=problem):
            sensors_of(labels, {"lidar": tmp_path}).lidar(frame)


def test_the_demos_have_sweeps_and_pictures():
    sweep = sensors_of(bare_labels(SETS, ["highway-000"]), {"lidar": SETS / "driving/lidar"}).lidar("highway-000")
    assert sweep.shape[1] == 3
    assert len(sweep) > 1000
    assert sensors_of(labels_at(SETS / "camera/labels.json")).picture("2") == SETS / "camera/images/2.jpg"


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
    assert sensors_of(table).picture("a") is None
    assert save_picture(tmp_path / image) == sensors_of(table).picture("a")
    assert save_picture(tmp_path / "mine/a.png") == sensors_of(table, {"pictures": tmp_path / "mine"}).picture("a")


def same_points(found, wanted, tolerance):
    """In any order."""
    return np.linalg.norm(found[:, None] - np.array(wanted), axis=2).min(axis=0).max() < tolerance


def unbounded(points, camera):
    scaled = points @ camera.projection[:, :3].T + camera.projection[:, 3]
    return scaled[:, :2] / scaled[:, 2:]


def test_nuscenes_projections_equal_the_devkit(shared):
    root = shared / "nuscenes_sensors"
    expected, labels = json.loads((root / "expected.json").read_text()), labels_at(root)
    tokens = [box["token"] for box in json.loads((root / "v1.0-mini/sample_annotation.json").read_text())]
    sensors, corners = sensors_of(labels), ego_corners(labels)[np.argsort(labels.row)]
    cameras, points = sensors.cameras(expected["sample_token"]), sensors.lidar(expected["sample_token"])
    assert [camera.name[4:] for camera in cameras] == [
        "FRONT_LEFT",
        "FRONT",
        "FRONT_RIGHT",
        "BACK_LEFT",
        "BACK",
        "BACK_RIGHT",
    ]
    for camera in cameras:
        wanted = expected["cameras"][camera.name]
        for box in wanted["labels"]:
            assert same_points(unbounded(corners[tokens.index(box["token"])], camera), box["corners_px"], 1e-3)
        pixels = projected_points(points[points @ camera.projection[2, :3] + camera.projection[2, 3] > 1], camera)
        pixels = pixels[((pixels > 1) & (pixels < [1599, 899])).all(axis=1)]
        assert len(pixels) == wanted["lidar_points_in_image"]
        assert pixels.mean(axis=0) == pytest.approx(wanted["lidar_mean_u_v_depth"][:2], abs=0.01)
    assert [len(points_near_box(points, box).inside) for box in corners] == expected["lidar"]["points_in_each_label"]
    assert all(best_crop(box, cameras) for box in corners)


def test_kitti_projections_equal_the_calibration(shared):
    expected = json.loads((shared / "kitti_sensors/expected.json").read_text())
    labels = labels_at(shared / "kitti_sensors/label_2")
    (camera,), corners = sensors_of(labels).cameras("000008"), ego_corners(labels)
    assert list(camera.size) == expected["image_size"]
    for box in expected["labels"]:
        assert same_points(unbounded(corners[labels.row == box["row"] + 1][0], camera), box["corners_px"], 1e-3)
    pixels = projected_points(sensors_of(labels).lidar("000008"), camera)
    assert np.isfinite(pixels[:, 0]).sum() == expected["lidar"]["points_in_image"]
    assert pixels[[0, 1000, 10000]] == pytest.approx(np.array(expected["lidar"]["px_of_points_0_1000_10000"]), abs=1e-3)


def test_a_lyft_sweep_has_five_floats_whatever_its_lidar_is_called(tmp_path):
    labels = nuscenes(tmp_path)
    captures = labels.context["captures"]
    captures.channel[0], captures.file[0] = "LIDAR_CONCAT", "a.bin"
    np.array([[3, 10, -2, 99, 7]] * 4, "<f4").tofile(tmp_path / "a.bin")
    assert sensors_of(labels).lidar("s") == pytest.approx(np.array([[11, -3, 0]] * 4))


def test_argoverse_boxes_hold_their_counted_points(shared):
    labels = labels_at(shared / "av2_roi")
    frame = "315966265259836000"
    points, boxes = sensors_of(labels).lidar(frame), labels[labels.frames.ids[labels.frame] == frame]
    counts = [len(points_near_box(points, box).inside) for box in ego_corners(boxes)]
    assert len(points) == 99229
    assert counts == boxes.extra["lidar_points"].tolist()


def test_argoverse_cameras_take_the_nearest_shot_and_its_pose(shared, tmp_path):
    (log,) = (shared / "av2_roi").glob("*/calibration")
    shutil.copytree(
        log.parent, tmp_path / "log", copy_function=shutil.copyfile, ignore=shutil.ignore_patterns("sensors")
    )
    (tmp_path / "log").chmod(0o755)
    labels, time = labels_at(tmp_path / "log"), 315966253760553000
    still = sensors_of(labels).cameras(str(time))
    order = "front_left front_center front_right side_left rear_left rear_right side_right"
    assert [camera.name[5:] for camera in still] == order.split()
    assert (still[1].image, still[1].size) == (None, (1550, 2048))

    poses = pd.read_feather(tmp_path / "log/city_SE3_egovehicle.feather").set_index("timestamp_ns")
    shot = poses.index[poses.index > time + 15_000_000][0]
    for each in (shot - 50_000_000, shot):
        image = save_picture(tmp_path / f"log/sensors/cameras/ring_front_center/{each}.jpg")
    moved = sensors_of(labels).cameras(str(time))[1]
    travel_m = np.linalg.norm(poses.loc[shot, ["tx_m", "ty_m"]] - poses.loc[time, ["tx_m", "ty_m"]])
    assert moved.image == image
    assert travel_m > 0.1
    assert still[1].projection[2, 3] - moved.projection[2, 3] == pytest.approx(travel_m, abs=0.01)
    assert sensors_of(labels).cameras(labels.frames.ids[-1])[1].image is None

"""Files built as mmdet3d, OpenPCDet, MapTR, VAD and two labelling tools write them."""

import json
import pickle
import shutil
import sys
import types

import numpy as np
import pandas as pd
import pytest

from bevlens.metrics import InputError, evaluate, load

CAMERA_FROM_LIDAR = np.array([[0, -1, 0, 0], [0, 0, -1, -0.1], [1, 0, 0, -0.3], [0, 0, 0, 1.0]])
PROJECTION = np.array([[700, 0, 620, 0], [0, 700, 180, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]])
CALIBRATION = {"P2": PROJECTION, "R0_rect": np.eye(4), "Tr_velo_to_cam": CAMERA_FROM_LIDAR}
VALIDATION = (1, 4, 5)  # of KITTI's frames 0 to 5
TURN = 0.4  # rotation_y


@pytest.fixture
def write(tmp_path):
    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".pkl"):
            path.write_bytes(pickle.dumps(content, 2))
        else:
            path.write_text(json.dumps(content) if name.endswith(".json") else content)
        return path

    return save


def project(write, labels, predictions, *lines, key="path"):
    return write("bevlens.toml", "\n".join([f'[labels]\n{key} = "{labels}"\n[runs.a]\npath = "{predictions}"', *lines]))


def counts(*files, task="boxes", **thresholds):
    summary = evaluate(*files, **thresholds)[task].summary
    return summary["tp"], summary["fp"], summary["fn"]


def exact(*files):
    return counts(*files, measure="iou3d", iou=0.99, angle=0.1)


def depth(frame):
    return 10.0 + 5 * frame


def kitti_line(frame, name="Car", score="", turn=TURN):
    return f"{name} 0 0 {TURN} 500 150 700 300 1.5 1.6 4 0 1.6 {depth(frame)} {turn} {score}\n"


def kitti_columns(frame):
    columns = {"name": ["Car"], "truncated": [0], "occluded": [0], "alpha": [TURN], "bbox": [[500, 150, 700, 300]]}
    columns |= {"dimensions": [[4, 1.5, 1.6]], "location": [[0, 1.6, depth(frame)]], "rotation_y": [TURN], "score": [1]}
    return {name: np.array(values) for name, values in columns.items()}


def old_info(frame, **further):
    cloud = {"velodyne_path": f"training\\velodyne\\{frame:06d}.bin"}
    return {"point_cloud": cloud, "calib": CALIBRATION, "annos": kitti_columns(frame)} | further


def lidar_result(frame, size=(4, 1.6, 1.5), yaw=-TURN - np.pi / 2, number=2):
    boxes = np.array([[depth(frame) + 0.3, 0, -1.7, *size, yaw]])
    return {"boxes_3d": boxes, "scores_3d": np.array([0.9]), "labels_3d": np.array([number])}


@pytest.fixture
def infos(write):
    return write("infos.pkl", [old_info(frame) for frame in VALIDATION])


@pytest.fixture
def label_2(write):
    for frame in range(6):
        matrices = (f"{name}: {' '.join(map(str, matrix[:3].ravel()))}" for name, matrix in CALIBRATION.items())
        write(f"kitti/training/calib/{frame:06d}.txt", "\n".join(matrices))
        folder = write(f"kitti/training/label_2/{frame:06d}.txt", kitti_line(frame)).parent
    return folder


@pytest.mark.parametrize(
    ("case", "files", "task", "right"),
    [
        ("kitti_own_classes", ("label_2", "pred"), "boxes", (3, 0, 0)),
        ("kitti_2d", ("label_2", "pred"), "images", (1, 0, 0)),
        ("openpcdet_text", ("labels", "pred"), "boxes", (1, 0, 1)),
        ("sustechpoints", ("label", "pred.csv"), "boxes", (1, 0, 0)),
        ("labelcloud", ("labels", "pred.csv"), "boxes", (1, 0, 0)),
    ],
)
def test_small_cases(shared, case, files, task, right):
    paths = [shared.parent / "cases" / case / name for name in files]
    assert counts(*paths, task=task, iou=0.99, **({"angle": 0.01} if task == "boxes" else {})) == right
    assert evaluate(*paths)[task].official is None


@pytest.mark.parametrize(
    ("names", "protocol"), [(["Car", "Van", "Tram"], "kitti"), (["Car", "Bus"], None), (["Car", *["Truck"] * 30], None)]
)
def test_only_kittis_own_labels_imply_its_benchmark(write, names, protocol):
    labels = write("a/0.txt", "".join(kitti_line(0, name) for name in names) + kitti_line(0, "DontCare"))
    origin = load(labels, write("b/0.txt", kitti_line(0, score=1))).labels["boxes"].origin
    assert (origin.protocol, origin.left_out) == (protocol, {"DontCare regions": 1})


def test_a_2d_detector_is_scored_on_the_image_boxes_of_3d_labels(write, label_2):
    flat = write("flat/000001.txt", "Car -1 -1 -10 500 150 700 300 -1 -1 -1 -1000 -1000 -1000 -10 0.9").parent
    with pytest.raises(InputError, match="give the labels as `images`"):
        load(label_2, flat)
    assert counts(project(write, "kitti/training/label_2", "flat", key="images"), task="images") == (1, 0, 0)


def submission(write, folder, frames=VALIDATION):
    paths = [write(f"{folder}/{place:06d}.txt", kitti_line(frame, score=0.9)) for place, frame in enumerate(frames)]
    return paths[0].parent


@pytest.mark.parametrize("folder", ["out/pred_instances_3d", "renamed"])
def test_files_numbered_by_position_meet_their_frames(write, infos, label_2, folder):
    results = submission(write, folder)
    assert exact(infos, results) == (3, 0, 0)
    if folder == "renamed":
        assert "by their position" in " ".join(evaluate(label_2, results).warnings)
    else:
        with pytest.raises(InputError, match="by their position"):
            load(label_2, results.parent)
    write("kitti/ImageSets/train.txt", "000000\n000002\n000003")
    write("kitti/ImageSets/val.txt", "000001\n000004\n000005")
    assert exact(label_2, results) == (3, 0, 0)
    assert "ImageSets/val.txt" in " ".join(evaluate(label_2, results).warnings)


def test_files_named_by_frame_stay_so(write, label_2):
    write("kitti/ImageSets/val.txt", "000001\n000004\n000005")
    assert exact(label_2, submission(write, "results", (0, 1, 2))) == (3, 0, 0)


@pytest.mark.parametrize("numbers", [(0, 1, 2), VALIDATION])
def test_the_pickle_in_kittis_columns_of_either_version(write, infos, numbers):
    results = [
        kitti_columns(frame) | {"sample_idx": np.array([n])} for frame, n in zip(VALIDATION, numbers, strict=True)
    ]
    results[1] = {name: column[:0] for name, column in results[1].items()}
    assert exact(infos, write("pred_instances_3d.pkl", results)) == (2, 0, 1)


def alpha(*files):
    return np.cos(load(*files).run().tasks["boxes"].predictions.extra["alpha"] - TURN)


@pytest.mark.parametrize("box", [{}, {"size": (1.6, 4, 1.5), "yaw": TURN + np.pi}, {"number": 2.0}])
def test_results_on_kitti_of_either_version_point_forwards(write, infos, box):
    results = write("out.pkl", [lidar_result(frame, **box) for frame in VALIDATION])
    assert exact(infos, results) == (3, 0, 0)
    assert alpha(infos, results) == pytest.approx(1)


def test_a_declared_heading_mends_the_viewing_angle_too(write, infos):
    write("out.pkl", [lidar_result(frame, yaw=np.pi / 2 - TURN) for frame in VALIDATION])
    assert alpha(project(write, "infos.pkl", "out.pkl", "conventions.boxes.yaw_offset_deg = 180")) == pytest.approx(1)


def test_a_table_in_the_lidar_frame_goes_through_kittis_calibration(write, label_2):
    rows = [f"1,Car,{x},0,-0.95,4,1.6,1.5,{-TURN - np.pi / 2},0.9" for x in (depth(1) + 0.3, -20)]
    write("lidar.csv", "\n".join(["frame,class,x,y,z,length,width,height,yaw,score", *rows]))
    settings = project(write, "kitti/training/label_2", "lidar.csv", 'conventions.boxes.frame = "lidar"')
    assert exact(settings) == (1, 0, 0)
    assert load(settings).run().origins["boxes"].left_out == {"outside the camera's image": 1}


def test_degrees_in_kittis_layout(write, label_2):
    write("results/000001.txt", kitti_line(1, score=0.9, turn=np.degrees(TURN)))
    settings = project(write, "kitti/training/label_2", "results", 'conventions.boxes.yaw_unit = "degrees"')
    assert exact(settings) == (1, 0, 0)


def test_class_names_that_name_nothing_are_refused(write, label_2):
    submission(write, "results", (0,))
    with pytest.raises(InputError, match="names none of the classes here, which are Car"):
        load(project(write, "kitti/training/label_2", "results", 'conventions.boxes.classes = ["Car"]'))


def test_waymo_infos_are_not_kittis_and_see_all_round(write):
    infos = [old_info(frame, pose=np.eye(4), calib=CALIBRATION | {"P4": PROJECTION}) for frame in (1, -2)]
    results = [lidar_result(frame, (1.6, 4, 1.5), TURN, number=0) for frame in (1, -2)]
    files = write("waymo_infos_val.pkl", infos), write("out.pkl", results)
    assert exact(*files) == (2, 0, 0)
    assert evaluate(*files)["boxes"].official is None


def test_custom_infos_pair_by_their_lidar_files(write):
    def info(frame):
        instances = [{"bbox_3d": lidar_result(frame)["boxes_3d"][0].tolist(), "bbox_label_3d": 1}]
        return {"sample_idx": frame, "lidar_points": {"lidar_path": f"points\\{frame}.bin"}, "instances": instances}

    def result(frame):
        found = lidar_result(frame, number=1.0)
        found["bboxes_3d"] = found.pop("boxes_3d")
        return {"lidar_path": f"C:\\data\\points\\{frame}.bin", "pred_instances_3d": found}

    infos = {"metainfo": {"categories": {"cone": 0, "forklift": 1}}, "data_list": [info(1), info(2), info(3)]}
    files = write("infos.pkl", infos), write("out.pkl", [result(3), result(1)])
    assert exact(*files) == (2, 0, 1)
    assert evaluate(*files)["boxes"].classes.loc["forklift", "tp"] == 2


def test_lyft_infos_are_not_nuscenes(write):
    boxes = np.array([[70, 0, 1, 4, 2, 2, 0.3]])
    poses = dict.fromkeys(["ref_from_car", "ref_to_car", "car_from_global"], np.eye(4))
    infos = [{"lidar_path": "lidar/a.bin", "token": "a", **poses, "gt_boxes": boxes, "gt_names": np.array(["car"])}]
    found = {"frame_id": "a", "metadata": {"token": "a"}, "name": ["car"], "score": [0.9], "boxes_lidar": boxes}
    assert exact(write("infos.pkl", infos), write("result.pkl", [found])) == (1, 0, 0)


@pytest.fixture
def tables(shared, tmp_path):
    """A copy of the synthetic nuScenes tables, with some of their text replaced."""

    def copy(folder, name, old, new):
        (original,) = (shared / "nuscenes_synthetic").glob("v1.0-*")
        shutil.copytree(original, tmp_path / "set" / folder, copy_function=shutil.copyfile)
        path = tmp_path / "set" / folder / f"{name}.json"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        return tmp_path / "set"

    return copy


def test_tables_whose_lidar_has_another_name(shared, tables):
    folder, results = shared / "nuscenes_synthetic", shared / "nuscenes_synthetic/results.json"
    renamed = tables("annotation", "sensor", "LIDAR_TOP", "LIDAR_CONCAT")
    assert evaluate(renamed, results)["boxes"].official.summary == evaluate(folder, results)["boxes"].official.summary


def test_tables_with_lyfts_classes_are_not_nuscenes(shared, tables):
    study = load(tables("v1.01-train", "category", '"vehicle.', '"'), shared / "nuscenes_synthetic/results.json")
    assert study.run().protocols == {}


def test_velocities_that_are_all_unknown_are_warned_of():
    boxes = pd.DataFrame({"frame": [0], "class": "car", "x": 9, "y": 0, "length": 4, "width": 2, "yaw": 0, "vx": 1.0})
    labels = boxes.assign(vy=0.0)
    for vy in (0.0, np.nan):
        warnings = evaluate(labels, boxes.assign(vy=vy, score=0.9), protocol="nuscenes").warnings
        assert ("Without velocities" in " ".join(warnings)) == np.isnan(vy)


LINE = np.array([[2.0, -25], [2, 25]])  # in the lidar's frame: ahead, and 2 m to the right


@pytest.fixture
def mapped(write):
    """Labelled boxes and lines of the sample `a`. The lidar is 1 m ahead of the ego, and its y points forward."""
    poses = {"ego2global_translation": [0, 0, 0], "ego2global_rotation": [1, 0, 0, 0]}
    poses |= {"lidar2ego_translation": [1, 0, 2], "lidar2ego_rotation": [np.sqrt(0.5), 0, 0, -np.sqrt(0.5)]}
    boxes = {"gt_boxes": np.array([[0, 9, -1, 4, 2, 2, np.pi / 2]]), "gt_names": ["car"], "num_lidar_pts": [9]}
    write("labels/infos.pkl", {"infos": [{"token": "a", "timestamp": 0, **poses, **boxes}]})
    vectors = [{"pts": LINE.tolist(), "cls_name": "boundary", "type": 2}]
    return write("labels/map.json", {"GTs": [{"sample_token": "a", "vectors": vectors}]})


def lines_output(prefix=""):
    fields = {
        "boxes_3d": np.zeros((1, 4)),
        "scores_3d": np.array([0.9]),
        "labels_3d": np.array([2]),
        "pts_3d": LINE[None],
    }
    return {prefix + name: values for name, values in fields.items()}


def test_maptrs_output_pairs_by_position_and_takes_a_declared_class_order(write, mapped):
    assert counts(mapped, write("out.pkl", [{"pts_bbox": lines_output()}]), task="polylines", chamfer=0.01) == (1, 0, 0)
    settings = project(write, "labels/map.json", "out.pkl", 'conventions.polylines.classes = ["a", "b", "divider"]')
    assert load(settings).run().tasks["polylines"].predictions.class_names.tolist() == ["divider"]
    with pytest.raises(InputError, match="2 results name no frames"):
        load(mapped, write("out.pkl", [{"pts_bbox": lines_output()}] * 2))


def test_lines_beside_boxes_move_to_the_ego_frame(write, mapped):
    results = write("out.pkl", [{"pts_bbox": lines_output()}])
    for labels, ahead in ((mapped, 0), (mapped.parent, 1)):
        for lines in load(labels, results).run().tasks["polylines"].tables:
            np.testing.assert_allclose(lines.points(0), [[ahead - 25, -2], [ahead + 25, -2]], atol=1e-12)


@pytest.mark.parametrize("name", ["results_nusc.pkl", "results_nusc.json", "out.pkl"])
def test_vads_results_hold_boxes_and_lines(write, mapped, monkeypatch, name):
    config = type("ConfigDict", (dict,), {"__module__": "mmcv.utils.config"})
    for module in ("mmcv", "mmcv.utils", "mmcv.utils.config"):
        monkeypatch.setitem(sys.modules, module, types.SimpleNamespace(ConfigDict=config))
    box = {"sample_token": "a", "translation": [10, 0, 1], "size": [2, 4, 2], "rotation": [1, 0, 0, 0]}
    box |= {"detection_name": "car", "detection_score": 0.9, "fut_traj": [[0.5] * 20_000]}
    vector = {"pts": LINE, "type": np.int64(2), "confidence_level": np.float32(0.5)}
    if name.endswith(".json"):
        vector = {key: value.tolist() for key, value in vector.items()}
    content = {"meta": config(use_camera=True), "results": {"a": [box]}}
    content["map_results"] = {"a": {"sample_token": "a", "vectors": [vector]}}
    if name == "out.pkl":
        boxes = {"boxes_3d": np.array([[0, 9, -2, 4, 2, 2, np.pi / 2]]), "scores_3d": [0.9], "labels_3d": [0]}
        content = {"bbox_results": [{"pts_bbox": boxes | {"trajs_3d": np.zeros(20_000)} | lines_output("map_")}]}
    results = write(name, content)
    assert counts(mapped.parent, results, distance=0.01) == (1, 0, 0)
    for labels in (mapped, mapped.parent):
        assert counts(labels, results, task="polylines", chamfer=0.01) == (1, 0, 0)


@pytest.mark.parametrize(
    ("written", "export", "degrees", "is_sure"),
    [(200, "", 200, True), (-1, "", -57.2958, True), (2, "centroid_abs", 2, True), (2, "", 114.5916, False)],
)
def test_labelclouds_unit_follows_from_its_values_or_its_settings(write, written, export, degrees, is_sure):
    box = {"name": "Car", "centroid": {"x": 9, "y": 0, "z": 1}, "dimensions": {"length": 4, "width": 2, "height": 2}}
    write("labels/0.json", {"filename": "0.pcd", "objects": []})
    write("labels/_classes.json", {"classes": [], "format": export})
    labels = write("labels/1.json", {"objects": [box | {"rotations": {"x": 0, "y": 0, "z": written}}]}).parent
    results = write("results/1.txt", f"9 0 1 4 2 2 {np.radians(degrees)} Car 0.9").parent
    assert exact(labels, results) == (1, 0, 0)
    assert ("read as radians" in " ".join(evaluate(labels, results).warnings)) != is_sure


def test_labelclouds_vertices(write):
    floor = [[10, -2], [8, -2], [8, 2], [10, 2]]  # the length runs along y
    vertices = [[x, y, z] for z in (0, 2) for x, y in floor]
    labels = write("labels/1.json", {"objects": [{"name": "Car", "vertices": vertices}]}).parent
    assert exact(labels, write("results/1.txt", f"9 0 1 4 2 2 {np.pi / 2} Car 0.9")) == (1, 0, 0)


def test_sustechpoints_scenes_keep_their_tracks_and_name_a_bad_box(write, tmp_path):
    def box(length):
        psr = {"position": [9, 0, 1], "scale": [length, 2, 2], "rotation": [0, 0, 0]}
        psr = {name: dict(zip("xyz", values, strict=True)) for name, values in psr.items()}
        return {"obj_id": 7, "obj_type": "Car", "psr": psr}

    write("data/day/label/1.json", [box(4)])
    write("data/night/label/1.json", {"objs": [box(4)]})
    results = write("a.csv", "scene,frame,class,x,y,length,width,yaw,score,track\nnight,1,Car,9,0,4,2,0,0.9,1")
    assert counts(tmp_path / "data", results, task="tracks") == (1, 0, 1)
    write("data/day/label/1.json", [box(4), box(0)])
    with pytest.raises(InputError, match=r"1\.json.*row 2, field length"):
        load(tmp_path / "data", results)

"""A tiny data set in each format, as {relative path: bytes}. The sides are named "labels…" and "predictions…"."""

import io
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
from PIL import Image

LINE = [[0.0, 0.0, 0.0], [4.0, 1.0, 0.0], [9.0, 1.0, 0.0]]
BOXES = "frame,scene,class,x,y,z,length,width,height,yaw,vx,vy,track,score\n" + "".join(
    f"{frame},a,{name},{x + frame},2,1,4,2,1.5,0.1,1,0,{x},0.9\n"
    for frame in (0, 1)
    for name, x in (("car", 5), ("bus", 20))
)
KITTI = "Car 0 0 -1.5 600 150 700 220 1.5 1.6 4 1 1.7 20 -1.5"
GRID = (np.arange(48).reshape(4, 4, 3) % 3).astype(np.uint8)
PROJECT = """format = 1
title = "t"
protocol = "none"
run = "a"
[labels]
boxes = "truth.csv"
frames = "frames.csv"
occupancy = "grids"
[runs.a]
boxes = "truth.csv"
occupancy = "grids"
fps = 10
conventions.boxes.yaw_sign = 1
conventions.boxes.axes = "x,y"
conventions.boxes.frame = "world"
conventions.boxes.classes = { bus = "car" }
[occupancy]
voxel_size = 0.4
origin = [-1.0, -1.0, 0.0]
classes = ["free", "road", "car"]
free = "free"
drivable = ["road"]
[thresholds.boxes]
iou = 0.5
score = 0.1
[subset]
scenes = ["a"]
classes = ["car"]
"""


def written(save):
    file = io.BytesIO()
    save(file)
    return file.getvalue()


def npz(**arrays):
    return written(lambda file: np.savez_compressed(file, **arrays))


def both(name, labels, predictions=None):
    return {f"labels{name}": labels, f"predictions{name}": labels if predictions is None else predictions}


def own_sets():
    table = pd.read_csv(io.StringIO(BOXES))
    flat = [point[:2] for point in LINE]
    vector = {"pts": flat, "pts_num": 3, "cls_name": "divider", "type": 0, "confidence_level": 0.9}
    submission = {"meta": {}, "results": {"1": {"vectors": [flat], "scores": [0.9], "labels": [1]}}}
    lanes = {"lane_centerline": [{"id": 0, "points": LINE, "confidence": 0.9}], "traffic_element": []}
    lanes |= {"topology_lclc": [[0]], "topology_lcte": [[]]}
    box = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [10, 20, 30, 40], "area": 1200, "iscrowd": 0}
    images = [{"id": 1, "file_name": "a.jpg", "width": 640, "height": 480}]
    corners = "<xmin>10</xmin><ymin>20</ymin><xmax>40</xmax><ymax>60</ymax>"
    size = "<size><width>640</width><height>480</height></size>"
    car = f"<object><name>car</name><difficult>0</difficult><bndbox>{corners}</bndbox></object>"
    voc = f"<annotation>{size}{car}</annotation>"
    rows = [(frame, track) for frame in (1, 2, 3) for track in (1, 2)]
    ngsim = "Vehicle_ID,Frame_ID,Local_X,Local_Y,v_Length,v_Width,v_Vel,Lane_ID\n"
    ngsim += "".join(f"{track},{frame},6,{50 * track + frame},15,6,10,1\n" for frame, track in rows)
    occ3d = np.zeros((200, 200, 16), np.uint8)
    challenge = {"segment_id": "a", "timestamp": "1", "annotation": {"divider": [[[*point, 1] for point in LINE]]}}
    psr = dict.fromkeys(("position", "scale", "rotation"), xyz := {"x": 4, "y": 2, "z": 1.5})
    sides = {"length": 4, "width": 2, "height": 1.5}
    cloud_box = {"name": "Car", "centroid": xyz, "dimensions": sides, "rotations": xyz, "score": 0.9}
    sets = {
        "csv": both(".csv", BOXES),
        "parquet": both(".parquet", written(table.to_parquet)),
        "json_lines": both(".jsonl", table.to_json(orient="records", lines=True)),
        "wkt": both(".csv", 'frame,class,geometry,score\n1,divider,"LINESTRING (0 0, 4 1, 9 1)",0.9\n'),
        "points": both(".jsonl", json.dumps({"frame": 1, "class": "divider", "points": LINE, "score": 0.9})),
        "maptr": both(
            ".json",
            {"GTs": [{"sample_token": "a", "vectors": [vector]}]},
            {"meta": {}, "results": [{"sample_token": "a", "vectors": [vector]}]},
        ),
        "hdmap": both(".json", {"a": [challenge]}, submission),
        "streammapnet": both(".pkl", pickle.dumps({"1": {1: [np.array(flat)]}}), pickle.dumps(submission)),
        "openlane": both(".json", {"val/a/1": {"annotation": lanes}}, {"results": {"val/a/1": {"predictions": lanes}}}),
        "coco": both(
            ".json",
            {"images": images, "categories": [{"id": 1, "name": "car"}], "annotations": [box]},
            [box | {"score": 0.9}],
        ),
        "voc": {"labels/a.xml": voc, "predictions/comp4_det_val_car.txt": "a 0.9 10 20 40 60\n"},
        "yolo": both("/a.txt", "0 0.5 0.5 0.2 0.3\n", "0 0.5 0.5 0.2 0.3 0.9\n"),
        "kitti": both("/000001.txt", f"{KITTI}\n", f"{KITTI} 0.9\n"),
        "lidar_text": both("/1.txt", "9 2 1 4 2 1.5 0.1 Car\n", "9 2 1 4 2 1.5 0.1 Car 0.9\n"),
        "sustechpoints": both("/1.json", [{"obj_id": "1", "obj_type": "Car", "psr": psr, "score": 0.9}]),
        "labelcloud": both("/1.json", {"objects": [cloud_box]}),
        "kitti_tracking": both("/0000.txt", f"0 1 {KITTI}\n1 1 {KITTI}\n", f"0 1 {KITTI} 0.9\n1 1 {KITTI} 0.9\n"),
        "mot": both(".txt", "".join(f"{frame},{track},{50 * track},20,30,40,1,-1,-1,-1\n" for frame, track in rows)),
        "ngsim": both(".csv", ngsim),
        "label_maps": both(
            "/a.png", written(lambda file: Image.fromarray(GRID[..., 0] + np.eye(4, dtype=np.uint8)).save(file, "PNG"))
        ),
        "grids": both("/a.npy", written(lambda file: np.save(file, GRID))),
        "occ3d": {
            "labels/scene-1/a/labels.npz": npz(semantics=occ3d, mask_lidar=occ3d + 1, mask_camera=occ3d + 1),
            "predictions/a.npz": npz(arr_0=occ3d),
        },
        "project": {
            "bevlens.toml": PROJECT,
            "frames.csv": "frame,scene,time,ego_x,ego_y,ego_yaw,light\n0,a,0.0,0,0,0,day\n1,a,0.5,1,0,0,day\n",
            "truth.csv": BOXES,
            "grids/0.npz": npz(arr_0=GRID),
        },
    }
    return {name: {path: as_bytes(content) for path, content in files.items()} for name, files in sets.items()}


def as_bytes(content):
    content = json.dumps(content) if isinstance(content, dict | list) else content
    return content.encode() if isinstance(content, str) else content


def cut_nuscenes(shared):
    folder = shared / "nuscenes_synthetic"
    tables = {path.name: json.loads(path.read_bytes()) for path in (folder / "v1.0-mini").glob("*.json")}
    token = tables["sample.json"][0]["token"]
    boxes = [box | {"prev": "", "next": ""} for box in tables["sample_annotation.json"] if box["sample_token"] == token]
    tables["sample_annotation.json"] = boxes[:4]
    used = {box["instance_token"] for box in boxes[:4]}
    tables["instance.json"] = [each for each in tables["instance.json"] if each["token"] in used]
    results = json.loads((folder / "results.json").read_bytes())
    results["results"] = {name: found[: 4 * (name == token)] for name, found in results["results"].items()}
    files = {f"labels/v1.0-mini/{name}": table for name, table in tables.items()} | {"predictions.json": results}
    return {path: as_bytes(content) for path, content in files.items()}


def cut_av2(shared):
    labels = next((shared / "av2_detection").glob("*/annotations.feather"))
    sides = {
        f"labels/{labels.parent.name}/{labels.name}": labels,
        "predictions.feather": labels.parents[1] / "detections.feather",
    }
    return {
        name: written(pd.read_feather(path).sort_values("timestamp_ns")[:4].reset_index(drop=True).to_feather)
        for name, path in sides.items()
    }


def cut_waymo(shared):
    def first_objects(name):
        content, end = (shared / "waymo_objects" / name).read_bytes(), 0
        for _ in range(4):
            size = content[end + 1]
            end += 2 + size if size < 128 else 3 + size - 128 + 128 * content[end + 2]
        return content[:end]

    return both(".bin", first_objects("fake_ground_truths.bin"), first_objects("fake_predictions.bin"))


def cut_semantickitti(shared):
    with zipfile.ZipFile(shared / "semantickitti-ssc/sequences.zip") as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
        frame = names[0].rpartition("/")[2].partition(".")[0]
        sides = {name: "predictions" if "predictions" in name else "labels" for name in names if f"/{frame}." in name}
        return {f"{side}/{name}": archive.read(name) for name, side in sides.items()}


def whole_pickles(labels, predictions):
    return lambda shared: both(".pkl", (shared / labels).read_bytes(), (shared / predictions).read_bytes())


CUT_SETS = {
    "nuscenes": cut_nuscenes,
    "av2": cut_av2,
    "waymo": cut_waymo,
    "semantickitti": cut_semantickitti,
    "openpcdet": whole_pickles("openpcdet/kitti_infos_val.pkl", "openpcdet/result.pkl"),
    "mmdet3d": whole_pickles("mmdet3d/v0_nuscenes_infos_val.pkl", "mmdet3d/v0_results_fastbev.pkl"),
}
OWN_SETS = own_sets()


def saved(files, folder):
    """Writes a set, and returns what to give to `evaluate`."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return [folder] if "bevlens.toml" in files else sorted(folder.iterdir())

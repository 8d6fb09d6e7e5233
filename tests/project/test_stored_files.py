"""What a released bevlens wrote must open for ever. Mend the code, never these fixtures or their values."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scenes import car, counts, scored

from bevlens.metrics import Subset, evaluate, load
from bevlens.metrics.analysis.failures.marks import MarkStore
from bevlens.metrics.analysis.failures.review import Mark
from bevlens.metrics.comparison import compare
from bevlens.metrics.gate import TaskRules, check_gate, gate_rules, verdict
from bevlens.metrics.scoring.task import checked
from bevlens.metrics.stmap.layout import Extraction, MapLayout

FORMAT_1 = Path(__file__).parent / "format_1"
BOX = "frame,class,x,y,z,length,width,height,yaw"
IMAGE_BOX = {"image_id": 1, "category_id": 1, "bbox": [10, 20, 30, 40]}
# The runs fit only under their declared conventions.
TEXTS = {
    "frames.csv": "frame,scene,weather\n1,town,rain\n",
    "labels/boxes.csv": f"{BOX}\n1,car,10,2,0,4,2,2,0\n1,bus,30,0,0,12,3,4,0\n1,car,60,0,0,4,2,2,0\n",
    "new/boxes.csv": f"{BOX},score\n1,1,10,-2,1,2,4,2,90,0.9\n1,0,30,0,2,3,12,4,90,0.9\n",
    "old.csv": "frame,class,x,y,z,length,width,height,qw,qx,qy,qz,score\n1,car,10,2,1,4,2,2,0,0,0,1,0.9\n",
    "labels/map.csv": 'frame,class,geometry\n1,divider,"LINESTRING (5 1, 15 1)"\n',
    "new/map.csv": 'frame,class,geometry,score\n1,lane,"LINESTRING (5 -1, 15 -1)",0.8\n',
    "labels/images.json": json.dumps(
        {"images": [{"id": 1}], "categories": [{"id": 1, "name": "car"}], "annotations": [IMAGE_BOX]}
    ),
    "new/images.json": json.dumps([IMAGE_BOX | {"bbox": [10, 20, 40, 60], "score": 0.7}]),
    "labels/tracks.csv": "Vehicle_ID,Frame_ID,Local_Y,Lane_ID\n1,1,100,2\n",
    "new/tracks.csv": "Vehicle_ID,Frame_ID,Local_Y,Lane_ID\n5,1,102,2\n",
}

OBJECTS, CELLS = "macro_f1 mean_f1 mAP classes_in_mAP", "mIoU fwIoU mean_accuracy global_accuracy"
BOX_ERRORS = "heading_error_deg heading_error_cos position_error_m size_error velocity_error_mps"
LINE_ERRORS = "angle_error_deg chamfer_error_m length_error_m"
TRACK_ERRORS = "detection_rate false_rate mae_m pooled_mae_m rmse_m bias_m"
AREAS = " ".join(
    f"{area}_{name}" for area in ("occupied", "drivable") for name in f"IoU precision recall f1 {CELLS}".split()
)
KEYS = {  # of the summary and of each class, besides the counts and rates
    "boxes": (f"{OBJECTS} mAP_50_95 {BOX_ERRORS}", f"labels AP AP_50_95 {BOX_ERRORS}"),
    "polylines": (f"{OBJECTS} mAP_05_10_15 {LINE_ERRORS}", f"labels AP AP_05_10_15 {LINE_ERRORS}"),
    "images": (f"{OBJECTS} mAP_50_95 position_error_px size_error", "labels AP AP_50_95 position_error_px size_error"),
    "occupancy": (f"{CELLS} {AREAS} drivable_BF", "labels IoU"),
    "masks": (f"{CELLS} mean_BF", "labels IoU BF"),
    "tracks": (TRACK_ERRORS, TRACK_ERRORS),
}


def marks_on(store, task):
    return {place: opinions.mark for place, opinions in store.review(task).opinions.items()}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format_1")
    for side, grid in (("labels", [[1, 2], [7, 9]]), ("new", [[2, 7], [1, 7]])):
        for part in ("grids", "masks"):
            (folder / side / part).mkdir(parents=True)
        cells = np.array(grid, np.uint8)[..., None]
        np.savez(folder / side / "grids/1.npz", semantics=cells, mask_camera=np.ones_like(cells))
        Image.fromarray(np.array([[(0, 0, 255)] * 2, [(90, 60, 90)] * 2], np.uint8)).save(folder / side / "masks/1.png")
    for name, text in TEXTS.items():
        (folder / name).write_text(text)
    return load(shutil.copy(FORMAT_1 / "bevlens.toml", folder))


def test_a_project_of_format_1_names_its_inputs(study):
    project = study.project
    assert (project.title, study.run().name, project.protocols) == ("Every key", "new", ("coco", "none"))
    companions = {key: path.name for key, path in project.companions.items()}
    assert companions == {"frames": "frames.csv", "lidar": "lidar", "pictures": "pictures", "stmap": "stmap.png"}
    facts = {name: run.facts for name, run in study.runs.items()}
    assert facts == {"old": {"latency_ms": 50}, "new": {"fps": 25, "gflops": 180, "parameters_m": 32.5}}
    assert counts(evaluate(study, run="old", subset=Subset())["boxes"]) == (1, 0, 2)


def test_a_project_of_format_1_gives_its_figures(study):
    evaluation = evaluate(study)
    assert evaluation.subset == Subset(
        ("town",), ("1",), ("car", "bus", "divider", "road", "sky", "lane 2"), (0, 50), (-45, 45)
    )
    assert {name: counts(part) for name, part in evaluation.tasks.items()} == {
        "boxes": (1, 0, 1),  # the bus is under its own score threshold, and one car is out of range
        "polylines": (1, 0, 0),
        "occupancy": (2, 0, 0),
        "images": (1, 0, 0),
        "masks": (4, 0, 0),
        "tracks": (1, 0, 0),
    }
    assert evaluation["boxes"].summary["mAP"] == 1
    assert evaluation["images"].official.summary["AP"] == pytest.approx(1)
    assert evaluation["tracks"].summary["mae_m"] == pytest.approx(0.6096)


def test_a_project_of_format_1_sets_its_thresholds(study):
    settings = {name: part["settings"] for name, part in evaluate(study).to_dict().items() if name in study.tasks}
    assert settings["boxes"] == {
        **{"measure": "iou3d", "iou": 0.7, "score": 0.4, "angle": 30, "angle_method": "heading"},
        **{"nms": 0.6, "nms_across_classes": True, "classes": {"bus": {"iou": 0.25, "score": 0.95}}},
    }
    lines = {"measure": "frechet", "chamfer": 0.5, "angle": 10, "length": 2, "score": 0.3}
    assert settings["polylines"].items() >= (lines | {"classes": {"divider": {"chamfer": 0.25}}}).items()
    assert settings["occupancy"].items() >= {"mask": "camera", "height": [0, 0.5], "tolerance": 1.5}.items()
    assert (settings["images"]["iou"], settings["masks"]["tolerance"]) == (0.75, 2)
    assert settings["tracks"] == {"mae": 1, "overlap": 0.5}


def test_a_project_of_format_1_lays_out_its_grids_and_its_map(study):
    grid, masks, stmap = study.labels["occupancy"].layout, study.labels["masks"].layout, study.project.layouts["stmap"]
    assert (grid.classes, grid.values, grid.ignore) == (("air", "road", "car"), (7, 1, 2), (9,))
    assert (grid.free, grid.drivable, masks.classes, masks.free) == (0, (1,), ("sky", "road"), 0)
    assert (grid.voxel_size, grid.origin, grid.ray_origins) == ((1, 1, 0.5), (4, -1, 0), ((0, 0, 1.5),))
    assert checked(stmap, MapLayout, "stmap") == MapLayout(
        scanline=((0, 0), (0, 9)),
        calibration=((0, 0, 0, 0), (9, 0, 3, 0), (0, 9, 0, 18), (9, 9, 3, 18)),
        metres_per_row=0.25,
        first_metre=5,
        first_frame=11,
        fps=25,
        lane=2,
    )
    assert checked(stmap, Extraction, "stmap") == Extraction("dmd", rank=3, threshold=0.1, fill=6, speck=2, join=15)


def test_a_project_of_format_1_sets_its_gate(study):
    assert gate_rules(study.project.gate, ["boxes", "masks"]) == {
        "boxes": TaskRules(0.02, classes={"car": 0.005, "*": 0.05}, slices={"weather": {"rain": 0.03}}),
        "masks": TaskRules(0.01),
    }


def test_marks_of_format_1_find_their_objects(study, tmp_path):
    store = MarkStore(tmp_path / "marks.sqlite")
    with closing(sqlite3.connect(store.path)) as database:
        database.executescript((FORMAT_1 / "marks.sql").read_text())
    boxes, lines, images = (study.run().tasks[name] for name in ("boxes", "polylines", "images"))
    assert marks_on(store, boxes) == {("label", 0): Mark("label error", "behind the bus")}
    assert marks_on(store, lines) == {("prediction", 0): Mark("not important")}
    assert marks_on(store, images) == {("prediction", 0): Mark("model error")}
    store.set(boxes, "label", 1, Mark("model error"))
    assert store.table([boxes])[["class", "verdict"]].values.tolist() == [
        ["bus", "model error"],
        ["car", "label error"],
    ]


def has_keys(document, names):
    """Later versions may add keys, but take none away."""
    return set(names.split()) - document.keys() == set()


def test_the_keys_of_a_result(study):
    result = evaluate(study).to_dict()
    assert result["format"] == 1
    assert has_keys(result, "warnings subset boxes polylines occupancy images masks tracks")
    assert has_keys(result["images"]["official"], "protocol is_subset summary classes notes")
    for task, (summary, classes) in KEYS.items():
        assert has_keys(result[task], "settings summary classes")
        assert has_keys(result[task]["summary"], f"tp fp fn precision recall f1 {summary}")
        assert all(has_keys(row, f"tp fp fn precision recall f1 {classes}") for row in result[task]["classes"].values())
    official = scored([car()], [car()], protocol="nuscenes").to_dict()["boxes"]["official"]
    assert has_keys(official["summary"], "mAP NDS mATE mASE mAOE mAVE mAAE")


def test_the_keys_of_a_comparison(study):
    comparisons = compare(study, ["old", "new"], subset=Subset(), draws=10)
    result = verdict(comparisons, check_gate(comparisons, gate_rules({}, ["boxes"], 0.01)))
    assert (result["format"], result["baseline"], result["gate"]["passed"]) == (1, "old", True)
    assert has_keys(result["gate"]["checks"][0], "run task scope figure baseline candidate max_drop drop passed")
    assert has_keys(result["boxes"], "settings headline leaderboard intervals candidates")
    candidate = result["boxes"]["candidates"]["new"]
    assert has_keys(candidate, "headline summary classes worse slices causes objects")
    assert has_keys(candidate["summary"]["mAP"], "labels baseline candidate difference low high chance")


def test_the_threshold_of_layers_that_were_taken_for_occupancy_still_holds(tmp_path):
    for side, cells in (("labels", np.uint8([1, 1, 0, 0])), ("new", np.float32([0.9, 0.6, 0.8, 0.1]))):
        (tmp_path / side).mkdir()
        np.save(tmp_path / side / "1.npy", cells.reshape(1, 2, 2))
    (tmp_path / "layers.txt").write_text("road")
    (tmp_path / "bevlens.toml").write_text(
        'format = 1\n[labels]\npath = "labels"\n[runs.new]\npath = "new"\n'
        '[thresholds.occupancy]\nmask = "none"\nscore = 0.7\n'
    )
    evaluation = evaluate(tmp_path / "bevlens.toml")
    assert counts(evaluation["layers"]) == (1, 1, 1)
    assert "These files hold layers, so [thresholds.occupancy] is read as [thresholds.layers]." in evaluation.warnings

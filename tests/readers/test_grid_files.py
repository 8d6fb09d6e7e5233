"""Grids and label maps as toolkits lay them out."""

import json
import pickle
import shutil

import numpy as np
import pytest
from PIL import Image

from bevlens.metrics import InputError, Subset, evaluate, load
from bevlens.metrics.project.one_side import project_to_view

FRAMES = [("scene-0003", "bb"), ("scene-0003", "aa"), ("scene-0001", "cc")]  # in order of time


def grid(frame, cars=4):
    """Road everywhere in one row, and cars at a place of the frame's own."""
    values = np.full((200, 200, 16), 17, np.uint8)
    values[0, :4, 0], values[10 + frame, :cars, 1] = 11, 4
    return values


@pytest.fixture
def gts(tmp_path):
    for frame, (scene, token) in enumerate(FRAMES):
        (folder := tmp_path / "data/gts" / scene / token).mkdir(parents=True)
        seen = np.ones((200, 200, 16), np.uint8)
        np.savez_compressed(folder / "labels.npz", semantics=grid(frame), mask_camera=seen, mask_lidar=seen)
    return tmp_path / "data/gts"


def project(folder, labels, run, *lines):
    text = ["[labels]", f'path = "{labels}"', "[runs.model]", f'path = "{run}"', *lines]
    (folder / "bevlens.toml").write_text("\n".join(text))
    return folder


def miou(*paths, task="occupancy"):
    return evaluate(*paths)[task].summary["mIoU"]


def flashocc(folder):
    for frame, (scene, token) in enumerate(FRAMES):
        (place := folder / scene / token).mkdir(parents=True)
        np.savez_compressed(place / "pred.npz", pred=grid(frame, 2), gt=grid(frame), sample_token=token)
    return folder


def test_a_tree_of_predictions_as_a_folder_or_zipped(gts, tmp_path):
    results = flashocc(tmp_path / "results")
    zipped = [shutil.make_archive(tmp_path / name, "zip", each) for name, each in (("gt", gts), ("run", results))]
    assert miou(gts, results) == miou(*zipped) == 0.75


def test_one_folder_gives_boxes_and_occupancy(shared, gts, tmp_path):
    tables = next((shared / "nuscenes_mini").glob("**/v1.0-*"))
    (gts.parent / tables.name).symlink_to(tables)
    study = load(gts.parent, flashocc(tmp_path / "results"))
    assert list(study.labels) == ["boxes", "occupancy"]


def test_a_pickled_list_is_paired_in_order_of_time_or_refused(gts, tmp_path):
    path = tmp_path / "results.pkl"
    path.write_bytes(pickle.dumps([grid(frame, 2) for frame in range(3)]))
    with pytest.raises(InputError, match="not in the labels' order"):
        miou(gts, path)
    infos = {scene: {} for scene, _ in FRAMES}
    for time, (scene, token) in enumerate(FRAMES):
        infos[scene][token] = {"timestamp": str(1531883530437525 + time)}
    (gts.parent / "annotations.json").write_text(json.dumps({"val_split": ["scene-0003"], "scene_infos": infos}))
    assert miou(gts, path) == 0.75
    path.write_bytes(pickle.dumps([{"pred_occ": grid(frame, 2)} for frame in range(2)]))
    assert miou(gts, path) == 0.75
    path.write_bytes(pickle.dumps({"cc": grid(2, 2)}))
    assert miou(gts, path) == 0.75
    path.write_bytes(pickle.dumps([grid(0)]))
    with pytest.raises(InputError, match="holds 1 grids without frame ids, but the labels have 3"):
        miou(gts, path)


def test_listed_voxels(tmp_path):
    """SurroundOcc's labels are indices, with 0 for noise. It writes predictions in metres."""
    labels = np.array([[100, 90, 3, 4], [101, 90, 3, 4], [50, 50, 2, 11], [7, 7, 7, 0]])
    predicted = labels[[0, 2, 3]].astype(np.float32)
    predicted[:, :3], predicted[2, 3] = (predicted[:, :3] + 0.5) * 0.5 + [-50, -50, -5], 4
    name = "n008__LIDAR_TOP__1533151603547590.pcd.bin"
    (tmp_path / "samples").mkdir()
    np.save(tmp_path / f"samples/{name}.npy", labels)
    (folder := tmp_path / f"visual_dir/{name}.").mkdir(parents=True)
    np.save(folder / "pred.npy", predicted)
    (folder / "pred.ply").touch()
    classes = evaluate(tmp_path / "samples", tmp_path / "visual_dir")["occupancy"].classes
    assert classes["IoU"].dropna().to_dict() == {"car": 0.5, "driveable_surface": 1}
    np.save(tmp_path / f"samples/{name}.npy", labels * [3, 1, 1, 1])
    with pytest.raises(InputError, match="row 1: this voxel lies outside the grid of 200 × 200 × 16"):
        miou(tmp_path / "samples", tmp_path / "visual_dir")


@pytest.mark.parametrize("line", ["", 'conventions.occupancy.axes = "y,-x"'])
def test_surroundocc_s_voxels_are_turned_so_that_x_is_forward(tmp_path, line):
    for side in ("labels", "run"):
        (tmp_path / side).mkdir()
        np.save(tmp_path / side / "a.npy", np.array([[90, 140, 8, 4]]))  # 20 m ahead of the lidar, 5 m to its left
    (tmp_path / "bevlens.toml").write_text(f'[labels]\npath = "labels"\n{line}\n[runs.a]\npath = "run"\n{line}')
    summary = evaluate(tmp_path, subset=Subset(sector_deg=(5, 20)))["occupancy"].summary
    assert (summary["tp"], summary["mIoU"]) == (1, 1)


def test_a_class_that_is_declared_as_255_is_scored_on_a_benchmark_s_tree(gts, tmp_path):
    flashocc(tmp_path / "run")
    lines = "[occupancy]", 'classes = ["car", "road", "free", "other"]', "values = [4, 11, 17, 255]"
    assert load(project(tmp_path, "data/gts", "run", *lines)).labels["occupancy"].layout.ignore == ()


def test_layers_are_not_taken_for_voxels(tmp_path):
    for side in ("labels", "run"):
        (tmp_path / side).mkdir()
        np.save(tmp_path / side / "a.npy", np.random.default_rng(0).random((3, 20, 20)) < 0.3)
    with pytest.raises(InputError, match=r"3 × 20 × 20, which may be \[layers, H, W\]"):
        miou(tmp_path / "labels", tmp_path / "run")
    axes = 'conventions.occupancy.axes = "z,y,x"'
    assert miou(project(tmp_path, f'labels"\n{axes[:-1]}', "run", axes)) == 1


def test_a_declared_layout_takes_effect_on_a_benchmark_s_tree(gts, tmp_path):
    flashocc(tmp_path / "run")
    run = load(project(tmp_path, "data/gts", "run", "[occupancy]", "voxel_size = 0.5", 'drivable = "car"')).run()
    layout = run.tasks["occupancy"].layout
    assert (layout.voxel_size, layout.drivable, run.official("occupancy")) == ((0.5, 0.5, 0.5), (4,), None)
    assert load(project(tmp_path, "data/gts", "run", "[occupancy]", "voxel_size = 0.4")).run().official("occupancy")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["[occupancy]", "voxelsize = 1"], "Did you mean voxel_size"),
        (["[occupancy]", "colours = [[0, 0, 0]]"], r"belongs under \[masks\]"),
        (["[occupancy]", "shape = [1, 1, 1]"], "the labels' grids are 2 × 2"),
        (['conventions.occupancy.classes = ["free", "occupied", "free"]'], "lists 3 classes"),
        (['conventions.occupancy.classes = { fre = "occupied" }'], "Did you mean 'free'"),
        (['conventions.occupancy.columns = { x = "a" }'], "unknown field `columns`"),
    ],
)
def test_what_cannot_take_effect_is_refused(tmp_path, lines, message):
    (tmp_path / "grids").mkdir()
    np.save(tmp_path / "grids/a.npy", np.eye(2, dtype=np.uint8))
    with pytest.raises(InputError, match=message):
        load(project(tmp_path, "grids", "grids", *lines))


def picture(path, *values):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.array([values], np.uint8)).save(path)


@pytest.mark.parametrize("predicted", [(0, 13, 13, 0), (7, 26, 26, 7)])
@pytest.mark.parametrize("has_train_ids", [True, False])
def test_cityscapes_in_either_numbering(tmp_path, predicted, has_train_ids):
    for town in ("bonn", "ulm"):
        stem = tmp_path / f"gtFine/val/{town}/{town}_000000_000019_gtFine"
        kinds = {"labelIds": (7, 7, 26, 3), "color": (9, 9, 9, 9), "instanceIds": (1, 2, 3, 4)}
        for kind, values in (kinds | ({"labelTrainIds": (0, 0, 13, 255)} if has_train_ids else {})).items():
            picture(stem.with_name(f"{stem.name}_{kind}.png"), *values)
        picture(tmp_path / f"pred/{town}_000000_000019_leftImg8bit.png", *predicted)
    part = evaluate(tmp_path / "gtFine/val", tmp_path / "pred")["masks"]
    assert part.classes["IoU"].dropna().to_dict() == {"road": 0.5, "car": 0.5}


def test_names_that_end_differently_are_paired_and_that_is_said(tmp_path):
    for name, values in {"gt/1_L": (0, 1), "gt/2_L": (1, 0), "run/1_pred": (0, 1), "run/2_pred": (1, 0)}.items():
        picture(tmp_path / f"{name}.png", *values)
    evaluation = evaluate(tmp_path / "gt", tmp_path / "run")
    assert evaluation["masks"].summary["mIoU"] == 1
    assert any("1_pred with 1_L" in text for text in evaluation.warnings)


@pytest.mark.parametrize("has_probabilities", [False, True])
def test_predicted_grids_are_viewed_without_labels(tmp_path, has_probabilities):
    (folder := tmp_path / "results/scene-0003/aa").mkdir(parents=True)
    found = np.where(grid(0) == 17, 0.2, 0.7) if has_probabilities else grid(0)
    np.savez_compressed(folder / "pred.npz", pred=found, gt=grid(1))
    study = load(project_to_view(tmp_path / "results"))
    task = study.run().tasks["occupancy"]
    assert (study.alone, task.layout.shape, task.score().summary()["mIoU"]) == ("prediction", (200, 200, 16), 1)
    assert np.count_nonzero(task.cells(0).labels != task.layout.free) == 8


@pytest.mark.parametrize("key", ["ignore_mask", "mask_invalid", "invalid"])
def test_a_mask_of_cells_to_ignore_leaves_them_out(tmp_path, key):
    np.savez(tmp_path / "0.npz", semantics=np.eye(8, dtype=int), **{key: np.diag(np.arange(8) < 3)})
    assert evaluate(tmp_path, tmp_path)["occupancy"].summary["tp"] == 5

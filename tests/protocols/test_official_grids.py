import json
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from bevlens.metrics import evaluate
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.subset import EVERYTHING, Subset
from bevlens.metrics.geometry.rays import first_hits
from bevlens.metrics.protocols.ray_iou import LIDAR_M, origins_along_drive, ray_iou
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.scoring.grids.task import GridTask
from bevlens.metrics.study import load

REAL = "29796060110c4163b07f06eff4af0753"
SUBSETS = {"both_frames": EVERYTHING, "real_frame_only": Subset(scenes=("scene-real",))}


def close(expected):
    return pytest.approx(np.array(expected, float), abs=1e-9, nan_ok=True)


@pytest.fixture(scope="module")
def occ3d(shared):
    return shared / "occ3d-nuscenes"


@pytest.fixture(scope="module")
def expected(occ3d):
    return json.loads((occ3d / "expected.json").read_text())


@pytest.mark.parametrize("model", ["pred_noisy", "pred_thick"])
@pytest.mark.parametrize("part", SUBSETS)
def test_occ3d_equals_the_challenge_under_every_mask(occ3d, expected, model, part):
    run = load(occ3d, occ3d / model).run()
    assert run.warnings == []
    for mask in ("camera", "lidar", "none"):
        wanted, result = (
            expected[model][part][f"mask_{mask}"],
            run.tasks["occupancy"].score({"mask": mask}, SUBSETS[part]),
        )
        assert [result.summary()[key] for key in ("mIoU", "occupied_IoU")] == close(
            [wanted["mIoU"], wanted["geometry_iou"]]
        )
        assert result.classes()["IoU"].to_numpy() == close(list(wanted["class_iou"].values())[:-1])
        assert result.confusion().to_numpy().sum() == wanted["voxels"]
    wanted, official = (
        expected[model][part]["mask_camera"],
        run.official("occupancy", SUBSETS[part], ["fscore"]).summary,
    )
    assert [official["mIoU"], official["geometry_IoU"]] == close([wanted["mIoU"], wanted["geometry_iou"]])
    assert list(official.values())[2:] == close([v for at in wanted["fscore"].values() for v in at.values()])


@pytest.mark.parametrize("model", ["pred_noisy", "pred_thick"])
@pytest.mark.parametrize("origins", ["one_origin", "eight_origins"])
def test_ray_iou_equals_sparseocc(occ3d, expected, tmp_path, model, origins):
    declared = f"ray_origins = {expected['origins']['eight']}" if origins == "eight_origins" else ""
    sides = f"[labels]\noccupancy = '{occ3d / 'gts'}'\n[runs.model]\noccupancy = '{occ3d / model}'\n"
    (tmp_path / "bevlens.toml").write_text(f"{sides}[occupancy]\n{declared}")
    for part, subset in SUBSETS.items():
        official = evaluate(tmp_path, subset=subset, on_request=["rayiou"])["occupancy"].official
        wanted = expected[model][part][f"rayiou_{origins}"]
        for key in ("RayIoU", "RayIoU@1", "RayIoU@2", "RayIoU@4"):
            assert official.summary[key] == close(wanted[key])
        assert official.classes["RayIoU@2"].to_numpy() == close(list(wanted["class_iou"]["2"].values()))
        assert any("single-origin" in note for note in official.notes) == (not declared)


def drive(ids, x_m, scenes):
    poses, lidar = np.tile(np.eye(4), (2, len(x_m), 1, 1))
    poses[:, 0, 3], lidar[:, :3, 3] = x_m, LIDAR_M
    return Frames.of(ids, scenes, world_from_ego=poses, ego_from_lidar=lidar, extra={"time": np.array(x_m, float)})


def test_rays_start_at_eight_nearby_places_of_the_scene_in_time_order():
    x_m = np.random.default_rng(0).permutation(np.arange(0, 100, 5))
    frames = drive(range(21), [*x_m, 51], ["a"] * 20 + ["b"])
    origins = origins_along_drive(frames, list(x_m).index(50))
    assert origins == close([[x + LIDAR_M[0], *LIDAR_M[1:]] for x in range(-35, 36, 10)])


def test_ray_iou_takes_its_origins_from_poses(occ3d):
    task = load(occ3d, occ3d / "pred_noisy").run().tasks["occupancy"]
    posed = replace(task.labels, frames=drive(task.frames.ids, [0, 7], ["one", "one"]))
    found = ray_iou(GridTask(posed, task.predictions, None), Subset(frames=(REAL,)))
    placed = replace(task.labels, layout=replace(task.layout, ray_origins=((LIDAR_M[0] - 7, *LIDAR_M[1:]), LIDAR_M)))
    assert found.summary == pytest.approx(
        ray_iou(GridTask(placed, task.predictions, None), Subset(frames=(REAL,))).summary
    )
    assert found.notes == ()


def test_a_ray_from_outside_enters_the_grid_or_misses_it():
    occupied = np.zeros((4, 1, 1), np.uint8)
    occupied[1], occupied[3] = 1, 2
    start = np.array([-2.5, 0.5, 0.5])
    cells, depths = first_hits(occupied, start, start + np.array([[1.0, 0, 0], [-1, 0, 0], [0, 1, 0]]))
    assert cells.tolist() == [[1, 3], [-1, -1], [-1, -1]]
    assert depths[0].tolist() == [4.5, 6.5]


def test_a_zipped_submission_is_read_in_place(occ3d, expected, tmp_path):
    archive = shutil.make_archive(tmp_path / "submission", "zip", occ3d, "pred_noisy")
    found = evaluate(occ3d, archive)["occupancy"].official.summary["mIoU"]
    assert found == close(expected["pred_noisy"]["both_frames"]["mask_camera"]["mIoU"])


def test_a_split_is_whole_scenes(occ3d, tmp_path):
    shutil.copytree(occ3d / "gts", tmp_path / "gts", copy_function=shutil.copyfile)
    (tmp_path / "predictions").mkdir()
    shutil.copyfile(occ3d / "gts/scene-real" / REAL / "labels.npz", tmp_path / "predictions" / f"{REAL}.npz")
    alone = evaluate(tmp_path, tmp_path)
    assert alone["occupancy"].summary["recall"] == 1 and "1 of 2 scenes" in alone.warnings[0]
    (tmp_path / "gts/scene-real").chmod(0o755)
    shutil.copytree(tmp_path / "gts/scene-real" / REAL, tmp_path / "gts/scene-real/unpredicted")
    halved = evaluate(tmp_path, tmp_path)
    assert halved["occupancy"].summary["recall"] == 0.5 and "unpredicted" in halved.warnings[1]


def test_openocc_is_not_taken_for_occ3d(tmp_path):
    grid = np.full((200, 200, 16), 16, np.int32)
    grid[:9] = 0
    for folder in ("labels/scene/token", "predictions"):
        (tmp_path / folder).mkdir(parents=True)
    np.savez_compressed(tmp_path / "labels/scene/token/labels.npz", semantics=grid, instances=grid, flow=grid)
    np.savez_compressed(tmp_path / "predictions/token.npz", pred=grid.ravel())
    scored = evaluate(tmp_path / "labels", tmp_path / "predictions")["occupancy"]
    assert scored.official.summary["RayIoU"] == 1
    assert scored.classes["IoU"].dropna().to_dict() == {"car": 1}


@pytest.fixture
def kitti(shared, tmp_path):
    with zipfile.ZipFile(shared / "semantickitti-ssc/sequences.zip") as archive:
        archive.extractall(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "paths", [("", ""), ("sequences", "sequences/08"), ("sequences/08/voxels", "sequences/08/predictions")]
)
def test_semantickitti_equals_its_api(shared, kitti, paths):
    wanted = json.loads((shared / "semantickitti-ssc/expected.json").read_text())
    shutil.copytree(kitti / "sequences/08/voxels", kitti / "sequences/00/voxels")
    evaluation = evaluate(*(kitti / path for path in paths))
    scored = evaluation["occupancy"]
    keys = ("iou_mean", "iou_completion", "precision", "recall")
    assert list(scored.official.summary.values()) == close([wanted[key] for key in keys])
    assert scored.official.classes["IoU"].to_numpy() == close([wanted[f"iou_{name}"] for name in scored.classes.index])
    assert scored.result.confusion().T.to_numpy().tolist() == wanted["confusion_rows_pred_cols_label"]
    assert evaluation.run.findings == []


def test_semantickitti_refuses_training_ids_and_short_files(kitti):
    path = kitti / "sequences/08/predictions/000005.label"
    np.full(2**21, 9, "<u2").tofile(path)
    with pytest.raises(InputError, match="raw ids"):
        evaluate(kitti, kitti)
    path.write_bytes(b"\0" * 10)
    with pytest.raises(InputError, match=r"000005.label: has 10 bytes"):
        evaluate(kitti, kitti)

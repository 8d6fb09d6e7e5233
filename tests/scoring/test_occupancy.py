import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from bevlens.metrics import evaluate
from bevlens.metrics.analysis.checks.findings import toml_lines
from bevlens.metrics.analysis.checks.grids import check
from bevlens.metrics.data.subset import EVERYTHING, Subset
from bevlens.metrics.readers.grids.occ3d import CLASSES
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.scoring.grids.confusion import mean_iou
from bevlens.metrics.scoring.grids.result import CellOutcome

OCC3D = f"classes = {list(CLASSES)}\nvoxel_size = 0.4\norigin = [-40, -40, -1]"
STREET = 'classes = ["free", "road", "car", "tree"]\nvoxel_size = [2, 2, 0.5]\norigin = [-12, -9, 0]'


def row(*values):
    return np.array([values], np.uint8)


def test_free_space_counts_against_a_class_but_is_not_averaged(grid_task):
    result = grid_task({"a": row(4, 4, 17, 17)}, {"a": row(4, 4, 4, 17)}, OCC3D).score()
    assert result.summary()["mIoU"] == result.classes().loc["car", "IoU"] == pytest.approx(2 / 3)
    assert result.summary()["global_accuracy"] == 0.75


def test_the_mask_is_applied_and_named(grid_task):
    labels = {"semantics": row(4, 4, 17, 17), "mask_camera": row(1, 1, 0, 1)}
    task = grid_task({"a": labels}, {"a": row(4, 4, 4, 17)}, OCC3D)
    assert (task.score().summary()["mIoU"], task.score().options) == (1, {"mask": "camera"})
    assert task.score().cell_view(0)[2][0, 2, 0] == CellOutcome.IGNORED
    assert task.score({"mask": "none"}).summary()["mIoU"] == pytest.approx(2 / 3)
    with pytest.raises(InputError, match="no mask 'lidar'"):
        task.score({"mask": "lidar"})


def test_only_labels_can_exempt_a_cell(grid_task):
    assert grid_task({"a": row(4, 4, 255, 17)}, {"a": row(4, 4, 4, 17)}, OCC3D).score().summary()["mIoU"] == 1
    task = grid_task({"a": row(4, 4, 17, 17)}, {"a": row(4, 255, 17, 17)}, OCC3D)
    assert task.score().summary()["mIoU"] == 0.5 and "ignore value" in task.warnings[0]


def test_frames_are_pooled_and_an_unpredicted_one_is_missed(grid_task):
    task = grid_task({"f1": row(4, *[17] * 8), "f2": row(*[4] * 9)}, {"f1": row(4, *[17] * 8)}, OCC3D)
    assert task.score().summary()["mIoU"] == pytest.approx(0.1)
    assert task.score().frame_counts().tolist() == [[1, 0, 0], [0, 0, 9]]
    assert len(task.warnings) == 1 and "f2" in task.warnings[0]


def test_a_voxel_lies_where_its_indices_say(grid_task):
    grid = np.full((200, 200, 16), 17, np.uint8)
    grid[125, 100, 5] = 4
    task = grid_task({"a": grid}, {"a": grid}, OCC3D)
    assert [task.layout.centres(axis)[i] for axis, i in enumerate((125, 100, 5))] == pytest.approx([10.2, 0.2, 1.2])
    assert task.score({"height": [1.2, 1.2]}, Subset(range_m=(10, 15))).summary()["tp"] == 1
    (finding,) = check(grid_task({"a": grid}, {"a": grid.transpose(1, 0, 2)}, OCC3D)).findings
    assert finding.conventions == {"axes": "y,x"} and "0.00 to 1.00" in finding.message
    with pytest.raises(InputError, match=r"a.npz: its grid is 16 × 200 × 200, but the labels' is 200 × 200 × 16"):
        grid_task({"a": grid}, {"a": grid.transpose(2, 0, 1)}, OCC3D)
    turned = grid_task({"a": grid}, {"a": grid.transpose(2, 0, 1)}, OCC3D, 'conventions.occupancy.axes = "y,z,x"')
    assert turned.score().summary()["mIoU"] == 1


def street(seed, shape=(3, 12, 10, 5)):
    rng = np.random.default_rng(seed)
    labels = rng.choice([0, 1, 2, 3, 255], shape, p=[0.7, 0.08, 0.1, 0.1, 0.02]).astype(np.uint8)
    predictions = np.where((rng.random(shape) < 0.3) | (labels == 255), rng.integers(0, 4, shape), labels)
    return labels, predictions, rng.random((2, *shape)) < 0.6


@pytest.mark.parametrize(
    ("options", "subset"),
    [
        ({}, EVERYTHING),
        ({"mask": "lidar", "height": [0.5, 1.75]}, Subset(range_m=(5, 10))),
        ({"mask": "none"}, Subset(range_m=(5, np.inf), frames=("0", "2"))),
        ({"height": [1, 9]}, Subset(range_m=(3.3, 11), sector_deg=(-60, 100))),
    ],
)
def test_every_view_agrees_with_counting_cell_by_cell(grid_task, options, subset):
    labels, predictions, (camera, lidar) = street(0)
    files = {i: {"semantics": labels[i], "mask_lidar": lidar[i], "mask_camera": camera[i]} for i in range(3)}
    result = grid_task(files, dict(enumerate(predictions)), STREET).score(options, subset)
    x, y, z = np.meshgrid(np.arange(-11, 12, 2), np.arange(-8, 11, 2), np.arange(0.25, 2.5, 0.5), indexing="ij")
    seen = {"camera": camera, "lidar": lidar, "none": True}[options.get("mask", "camera")] & (labels != 255)
    seen &= subset.keeps_positions(np.stack([x, y], axis=-1))
    seen[1] &= not subset.frames
    low, high = options.get("height", (0, 9))
    kept = seen & (z >= low) & (z <= high)

    matrix = np.bincount(4 * labels[kept] + predictions[kept]).reshape(4, 4)
    assert result.confusion().to_numpy().tolist() == matrix.tolist()
    iou = matrix.diagonal() / (matrix.sum(0) + matrix.sum(1) - matrix.diagonal())
    summary = result.summary()
    assert summary["mIoU"] == pytest.approx(iou[1:].mean()) == mean_iou(result.class_counts_by_frame().sum(axis=0))
    assert summary["fwIoU"] == pytest.approx(np.average(iou[1:], weights=matrix.sum(1)[1:]))
    assert summary["mean_accuracy"] == pytest.approx((matrix.diagonal() / matrix.sum(1))[1:].mean())
    assert summary["occupied_IoU"] == pytest.approx(matrix[1:, 1:].sum() / (matrix.sum() - matrix[0, 0]))
    road, called_road = ((seen & (side == 1)).any(axis=3) for side in (labels, predictions))
    assert summary["drivable_IoU"] == pytest.approx((road & called_road).sum() / (road | called_road).sum())
    assert summary["drivable_global_accuracy"] == pytest.approx((road == called_road)[seen.any(axis=3)].mean())
    unseen_obstacles = (kept & (labels > 0) & (predictions == 0)).any(axis=3)
    assert result.wrongly_free_m2().tolist() == (4 * unseen_obstacles.sum(axis=(1, 2))).tolist()

    one_frame = result.task.score(result.options, replace(result.subset, frames=(result.task.frames.ids[2],)))
    cells, figures = np.bincount(result.cell_view(2)[2].ravel(), minlength=7), one_frame.summary()
    wrong = cells[CellOutcome.WRONG_CLASS]
    from_cells = [cells[CellOutcome.TP], cells[CellOutcome.FP] + wrong, cells[CellOutcome.FN] + wrong]
    assert (
        from_cells == [figures[key] for key in ("tp", "fp", "fn")] == result.class_counts_by_frame()[2].sum(0).tolist()
    )
    assert cells[CellOutcome.IGNORED] == (~kept[2]).sum()


def test_sums_need_no_files_and_a_vanished_file_is_named(grid_task, tmp_path):
    labels, predictions, _ = street(1)
    task = grid_task(dict(enumerate(labels)), dict(enumerate(predictions)), STREET)
    (tmp_path / "labels/1.npz").unlink()
    result = task.score({"height": [0, 1]}, Subset(range_m=(0, 10), classes=("car",)))
    assert result.summary()["mIoU"] == result.classes()["IoU"].item() > 0
    with pytest.raises(InputError, match=r"1.npz: cannot be read"):
        task.cells(1)


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
def test_a_probability_threshold_is_exact_on_and_between_hundredths(grid_task, kind):
    labels = street(2)[0]
    probabilities = (np.random.default_rng(0).integers(0, 201, labels.shape) / 200).astype(kind)
    task = grid_task(dict(enumerate(labels)), dict(enumerate(probabilities)), STREET)
    assert task.takes("score", 0.5) and task.classes == ("occupied",)
    for score in [*np.arange(101) / 100, 0.555, 0.003]:
        result, called = task.score({"score": score}), (probabilities >= float(score)) & (labels != 255)
        wanted = [(called & (labels > 0)).sum(), (called & (labels == 0)).sum()]
        assert [result.summary()["tp"], result.summary()["fp"]] == wanted
        assert result.class_counts_by_frame().sum(axis=0)[0, :2].tolist() == wanted
        assert result.summary()["AP"] == task.score().summary()["AP"]


def test_average_precision_of_a_worked_case(grid_task):
    result = grid_task({"a": row(1, 0, 1, 0)}, {"a": np.array([[0.9, 0.8, 0.3, 0.1]])}).score()
    assert result.summary()["AP"] == pytest.approx((1 + 2 / 3) / 2)
    assert result.wrongly_free_m2() == pytest.approx([0.16])


def test_boundary_f1_of_the_drivable_area_is_strict_and_in_metres(grid_task):
    labels, predictions = np.zeros((2, 9, 9), np.uint8)
    labels[2], predictions[5] = 1, 1
    task = grid_task({"a": labels}, {"a": predictions}, 'classes = ["free", "road"]\nvoxel_size = 0.7')
    assert "drivable_BF" not in task.score().summary()
    assert [task.score({"tolerance": metres}).summary()["drivable_BF"] for metres in (2.1, 2.11, 99)] == [0, 1, 1]


@pytest.mark.parametrize(
    ("labels", "predictions", "iou"),
    [
        (row(0, 255, 255), row(0, 255, 0), {"occupied": 0.5}),
        (row(0, 255, 255), row(0, 1, 0), {"occupied": 0.5}),
        (row(0, 1, 1) > 0, row(0, 1, 0) > 0, {"occupied": 0.5}),
        (row(0, 1, 1, 255), row(0, 1, 0, 1), {"occupied": 0.5}),
        (np.array([[0, 3, 3, -1]]), np.array([[7.0, 3.0, 0.0, 3.0]]), {"3": 0.5, "7": 0}),
        (row(0, 4, 17, 17, 17).reshape(1, 1, 5), row(0, 17, 17, 17, 17).reshape(1, 1, 5), {"0": 1, "4": 0}),
    ],
)
def test_without_a_layout_the_classes_are_found_and_the_assumptions_stated(tmp_path, labels, predictions, iou):
    for side, grid in {"labels": labels, "predictions": predictions}.items():
        (tmp_path / side).mkdir()
        np.save(tmp_path / side / "a.npy", np.asfortranarray(grid))
    evaluation = evaluate(tmp_path, tmp_path)
    assert evaluation["occupancy"].classes["IoU"].to_dict() == iou
    assert "is free space" in evaluation.warnings[0]


@pytest.mark.parametrize(
    ("prediction", "message"),
    [
        (row(0, 9), r"a.npz: cell \[0, 1\] holds 9"),
        (np.array([[0.5, np.nan]]), r"cell \[0, 1\] holds nan; it must be a probability"),
        (np.array([[0.5, 1.5]]), "holds 1.5"),
        (np.array([[{}, {}]]), "never loaded"),
        (np.zeros((4, 1, 2, 1)), "argmax"),
        ({"one": row(0, 1), "two": row(0, 1)}, r"which array is the grid \(one, two\)"),
    ],
)
def test_a_bad_prediction_is_named_at_load(grid_task, prediction, message):
    with pytest.raises(InputError, match=message):
        grid_task({"a": row(0, 2)}, {"a": prediction}, STREET)


def test_a_huge_grid_is_refused_before_it_is_unpacked(write_grids):
    folder, header = write_grids({"a": row(0, 2)}, {}, STREET), io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "|u1", "fortran_order": False, "shape": (10**4,) * 3})
    with zipfile.ZipFile(folder / "predictions/a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("arr_0.npy", header.getvalue())
    with pytest.raises(InputError, match="cells in one grid; the limit"):
        evaluate(folder)


@pytest.mark.parametrize("save", [np.savez_compressed, np.save])
def test_a_damaged_file_gives_a_table_or_a_message(write_grids, save):
    folder, whole = write_grids({"a": row(0, 2)}, {}, STREET), io.BytesIO()
    save(whole, row(0, 2))
    rng, refused = np.random.default_rng(0), 0
    for place in range(whole.tell()):
        mutated = bytearray(whole.getvalue())
        mutated[place] = rng.integers(256)
        (folder / "predictions/a.npz").write_bytes(mutated if place % 4 else mutated[:place])
        try:
            evaluate(folder)
        except InputError as error:
            refused += "a.npz" in str(error)
    assert refused > whole.tell() / 2


@pytest.mark.parametrize(
    "mistake",
    [lambda g: g[:, ::-1], lambda g: np.rot90(g), lambda g: g[..., ::-1], lambda g: (g + 1) % 4, lambda g: g * 3 % 4],
)
@pytest.mark.parametrize("declared", ["", 'conventions.occupancy.axes = "-y,x"'])
def test_declaring_each_finding_restores_the_score(grid_task, mistake, declared):
    labels, predictions, _ = street(3, (2, 12, 12, 5))
    labels, stored = dict(enumerate(labels)), (lambda g: g[::-1].transpose(1, 0, 2)) if declared else (lambda g: g)
    right = grid_task(labels, dict(enumerate(predictions)), STREET)
    assert check(right).findings == []
    wrong = {i: stored(mistake(grid)) for i, grid in enumerate(predictions)}
    (finding,) = check(grid_task(labels, wrong, STREET, declared)).findings
    lines = toml_lines(finding) + [declared] * ("axes" not in finding.conventions)
    assert grid_task(labels, wrong, STREET, "\n".join(lines)).score().summary() == right.score().summary()

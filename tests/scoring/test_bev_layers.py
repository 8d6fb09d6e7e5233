import json
import shutil

import numpy as np
import pandas as pd
import pytest
import shapely

from bevlens.metrics import InputError, Subset, evaluate, load
from bevlens.metrics.project.one_side import project_to_view
from bevlens.metrics.stored import compare_with_stored

NAMES = ["road", "crossing", "divider"]


def rasters(seed=0, frames=4, size=(40, 30)):
    """Overlapping blobs, and probabilities in hundredths that mostly follow them."""
    random = np.random.default_rng(seed)
    coarse = random.random((frames, len(NAMES), size[0] // 5, size[1] // 5)) < 0.4
    labels = coarse.repeat(5, 2).repeat(5, 3)
    return labels, np.clip(labels * 0.5 + random.normal(0.25, 0.2, labels.shape), 0, 1).round(2).astype(np.float32)


def saved(folder, labels, predictions, names=NAMES):
    for side, frames in {"labels": labels, "model": predictions}.items():
        (folder / side).mkdir()
        for index, values in enumerate(frames):
            np.save(folder / side / f"{index}.npy", values)
    if names:
        (folder / "layers.txt").write_text("\r\n".join([*names, ""]), "utf-8-sig")
    return folder / "labels", folder / "model"


def by_numpy(labels, found):
    return np.stack([(labels & found), (~labels & found), (labels & ~found)], -1).sum(axis=(0, 2, 3))


def counts(result):
    return result.classes()[["tp", "fp", "fn"]].to_numpy()


def layers(*sides):
    return load(*sides).run().tasks["layers"]


def polygons(folder, labels, predictions, toml=""):
    for name, rows in {"labels": labels, "model": predictions}.items():
        pd.DataFrame(rows, columns=["frame", "class", "geometry", "score"][: len(rows[0])]).to_csv(
            folder / f"{name}.csv", index=False
        )
    (folder / "bevlens.toml").write_text(f'{toml}\n[labels]\nlayers = "labels.csv"\n[runs.a]\nlayers = "model.csv"\n')
    return layers(folder)


def test_bevfusion_equals_its_own_evaluator_without_flags(shared):
    folder = shared / "bev_layers"
    expected = json.loads((folder / "expected.json").read_text())["bevfusion"]
    official = load(folder / "labels", folder / "predictions").run().official("layers")
    found = {
        f"map/{layer}/{column.lower() if '@' in column else 'iou@max'}": value
        for layer, row in official.classes.drop(columns="labels").iterrows()
        for column, value in row.items()
    }
    assert found | {"map/mean/iou@max": official.summary["mIoU"]} == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("score", [0.0, 0.35, 0.5, 0.567, 1.0])
def test_counts_equal_numpy_at_any_threshold(tmp_path, score):
    labels, predictions = rasters()
    result = layers(*saved(tmp_path, labels, predictions)).score({"score": score})
    expected = by_numpy(labels, predictions >= score)
    assert counts(result).tolist() == expected.tolist()
    assert result.summary()["mIoU"] == pytest.approx(np.mean(expected[:, 0] / expected.sum(axis=1)))


def test_each_layer_may_have_its_own_threshold(tmp_path):
    labels, predictions = rasters()
    task = layers(*saved(tmp_path, labels, predictions))
    result = task.score({"score": 0.4, "classes": {"Divider": {"score": 0.715}}})
    assert (
        counts(result).tolist()
        == by_numpy(labels, predictions >= np.float32([0.4, 0.4, 0.715])[:, None, None]).tolist()
    )
    assert task.score(result.options) == result
    with pytest.raises(InputError, match="dividers"):
        task.score({"classes": {"dividers": {"score": 0.7}}})


@pytest.mark.parametrize("range_m", [(0, 5), (3, 8.2)])
def test_a_range_counts_the_cells_whose_middle_lies_in_it(tmp_path, range_m):
    labels, predictions = rasters()
    away = np.hypot(*np.meshgrid(np.arange(40) / 2 - 9.75, np.arange(30) / 2 - 7.25, indexing="ij"))
    kept = (away >= range_m[0]) & (away < range_m[1])
    result = layers(*saved(tmp_path, labels, predictions)).score({}, Subset(range_m=range_m))
    assert counts(result).tolist() == by_numpy(labels & kept, (predictions >= 0.5) & kept).tolist()


def test_rasters_that_may_be_voxels_are_asked_about(tmp_path):
    with pytest.raises(InputError, match=r"may be \[layers, H, W\].*layers\.txt"):
        load(*saved(tmp_path, *rasters(), names=None))
    (tmp_path / "bevlens.toml").write_text('[labels]\nlayers = "labels"\n[runs.a]\nlayers = "model"\n')
    assert layers(tmp_path).classes == ("layer 0", "layer 1", "layer 2")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda values: values * 8 - 4, "apply a sigmoid"),
        (lambda values: values[:, :2], "have 2 layers"),
        (lambda values: values[..., :20], "must be 3 × 40 × 30"),
        (lambda values: values.transpose(0, 2, 3, 1), r"must be \[layers, H, W\]"),
        (lambda values: np.where(values > 0.9, np.nan, values), "probabilities lie in 0 to 1"),
        (lambda values: (values * 255).astype(np.uint8), "only 0 and 1"),
    ],
)
def test_bad_predictions_are_named(tmp_path, change, message):
    labels, predictions = rasters()
    with pytest.raises(InputError, match=f"model.*{message}"):
        load(*saved(tmp_path, labels, change(predictions)))


def test_swapped_sides_are_refused(tmp_path):
    with pytest.raises(InputError, match="only 0 and 1"):
        load(*saved(tmp_path, *rasters())[::-1])


@pytest.mark.parametrize(
    ("change", "conventions"),
    [
        (lambda values: values[:, :, ::-1, ::-1], {"axes": "-x,-y"}),
        (lambda values: values[:, [1, 2, 0]], {"classes": ["crossing", "divider", "road"]}),
    ],
)
def test_the_checks_find_what_mends_the_predictions(tmp_path, change, conventions):
    labels, predictions = rasters()
    sides = saved(tmp_path, labels, change(predictions))
    assert [finding.conventions for finding in load(*sides).run().findings] == [conventions]
    mended = load(*sides, conventions={"layers": conventions}).run()
    assert counts(mended.tasks["layers"].score()).tolist() == by_numpy(labels, predictions >= 0.5).tolist()
    assert mended.findings == []


def test_a_frame_without_predictions_is_all_missed(tmp_path):
    labels, predictions = rasters()
    task = layers(*saved(tmp_path, labels, predictions[:3]))
    predictions[3] = 0
    assert counts(task.score()).tolist() == by_numpy(labels, predictions >= 0.5).tolist()
    assert "cover 3 of 4" in task.warnings[0]


def test_a_folder_of_both_sides_opens_by_its_names(shared, tmp_path):
    shutil.copytree(shared / "bev_layers", tmp_path / "set")
    assert evaluate(tmp_path / "set", tmp_path / "set").flat()["layers/mIoU"] > 0.5


def test_paving_over_an_obstacle_costs_its_area(tmp_path):
    square = shapely.box(0, 0, 20, 10)
    result = polygons(tmp_path, [(1, "free", square - shapely.box(5, 2, 10, 6))], [(1, "free", square)]).score()
    assert counts(result).tolist() == [[180, 20, 0]]
    assert result.summary()["mIoU"] == 0.9


def test_overlapping_polygons_count_once_and_follow_their_scores(tmp_path):
    labels = [(1, "free", shapely.box(0, 0, 10, 10)), (2, "free", shapely.box(0, 0, 2, 2))]
    predictions = [
        (1, "Free", shapely.box(0, 0, 6, 10), 0.9),
        (1, "free", shapely.box(4, 0, 12, 10), 0.4),
        (3, "free", shapely.box(0, 0, 1, 1), 0.6),
    ]
    task = polygons(tmp_path, labels, predictions)
    assert [counts(task.score({"score": score}))[0].tolist() for score in (0.5, 0.4, 0.905)] == [
        [60, 1, 44],
        [100, 21, 4],
        [0, 0, 104],
    ]
    quarter_circle = task.score({"score": 0.4}, Subset(frames=["1"], range_m=(0, 5))).summary()["tp"]
    assert quarter_circle == pytest.approx(np.pi * 25 / 4, rel=1e-5)


@pytest.mark.parametrize("geometry", ["LINESTRING (0 0, 1 1)", "POLYGON ((0 0, 1", "POLYGON ((0 0, 1 0, nan 1, 0 0))"])
def test_a_row_that_is_no_area_is_named(tmp_path, geometry):
    with pytest.raises(InputError, match=r"labels\.csv, row 3, field geometry"):
        polygons(
            tmp_path,
            [(1, "free", shapely.box(0, 0, 1, 1)), (1, "free", geometry)],
            [(1, "free", shapely.box(0, 0, 1, 1))],
        )


def test_the_protocol_says_that_rasters_are_layers(tmp_path):
    labels, predictions = rasters()
    result = load(*saved(tmp_path, labels, predictions, names=()), protocol="bevfusion").run().tasks["layers"].score()
    assert counts(result).tolist() == by_numpy(labels, predictions >= 0.5).tolist()


def test_predictions_alone_are_asked_about_too(tmp_path):
    _, model = saved(tmp_path, *rasters(), names=())
    with pytest.raises(InputError, match=r"may be \[layers, H, W\]"):
        project_to_view(model)
    (tmp_path / "layers.txt").write_text("\n".join(NAMES))
    study = load(project_to_view(model))
    assert (study.alone, study.labels["layers"].classes) == ("prediction", tuple(NAMES))
    result = study.run().tasks["layers"].score()
    assert (result.summary()["mIoU"], len(study.run().warnings)) == (1, 1)  # the assumed size of its cells


def test_a_faulty_polygon_is_named_by_its_shard(tmp_path):
    (tmp_path / "areas").mkdir()
    for part, shape in enumerate([shapely.box(0, 0, 2, 2), shapely.Point(0, 0)]):
        rows = pd.DataFrame({"frame": [part], "class": "free", "geometry": shape.wkt})
        rows.to_parquet(tmp_path / "areas" / f"part-{part}.parquet")
    (tmp_path / "bevlens.toml").write_text('[labels]\nlayers = "areas"\n[runs.a]\nlayers = "areas"\n')
    with pytest.raises(InputError, match=r"part-1\.parquet, row 1, field geometry"):
        layers(tmp_path)


def test_cells_are_refused_for_polygons(tmp_path):
    rows = [(1, "free", shapely.box(0, 0, 2, 2).wkt)]
    with pytest.raises(InputError, match=r"layers\.voxel_size: this would have no effect"):
        polygons(tmp_path, rows, rows, "[layers]\nvoxel_size = 1")


def test_stored_masks_are_a_baseline_for_probabilities(tmp_path):
    labels, predictions = rasters()
    (tmp_path / "old").mkdir()
    (stored := tmp_path / "old.json").write_text(
        json.dumps(evaluate(*saved(tmp_path / "old", labels, predictions >= 0.5)).to_dict())
    )
    board = compare_with_stored(load(*saved(tmp_path, labels, predictions)), stored)["layers"]
    assert [change.difference for change in board.ranking_changes("model")] == [0]
    assert (board.class_metric, board.class_changes("model")["difference"].tolist()) == ("IoU", [0, 0, 0])

import json

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from bevlens.metrics import Subset, evaluate
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.scoring.grids.result import CellOutcome
from bevlens.metrics.study import load

COLOURS = np.array([[0, 0, 0], [255, 255, 255], [200, 30, 0]], np.uint8)


def palette(ids):
    image = Image.fromarray(ids)
    image.putpalette(COLOURS.tobytes())
    return image


def colour(ids):
    return Image.fromarray(COLOURS[ids])


def written(folder, labels, predictions, layout=""):
    for side, images in {"labels": labels, "predictions": predictions}.items():
        (folder / side).mkdir(exist_ok=True)
        for index, image in enumerate(images):
            (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(folder / side / f"{index}.png")
    (folder / "bevlens.toml").write_text(
        f'[labels]\nmasks = "labels"\n[runs.a]\nmasks = "predictions"\n[masks]\n{layout}'
    )
    return folder


def blobs(seed, shape):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 4)
    return np.digitize(noise, np.quantile(noise, [0.6, 0.95])).astype(np.uint8)


def test_strand_masks_equal_the_reference_figures(shared):
    folder = shared / "stmap_i80"
    expected, run = json.loads((folder / "expected.json").read_text()), load(folder, folder).run()
    task, pooled = run.tasks["masks"], expected["pooled"]
    assert run.warnings == []
    assert task.score().confusion().to_numpy().tolist() == pooled["confusion"]
    names = {"mIoU": "mean_iou", "fwIoU": "weighted_iou", "mean_BF": "mean_bf_default"}
    for ours in (*names, "global_accuracy", "mean_accuracy"):
        assert task.score().summary()[ours] == pytest.approx(pooled[names.get(ours, ours)], abs=1e-9)
    assert task.score({"tolerance": 2}).summary()["mean_BF"] == pytest.approx(pooled["mean_bf_2px"], abs=1e-9)
    for name in task.frames.ids[:3]:
        assert task.score({}, Subset(frames=(name,))).summary()["mean_BF"] == pytest.approx(
            np.mean(expected["tiles"][name]["bf_default"])
        )


def test_boundary_f1_equals_matlab(shared):
    folder = shared / "stmap_bfscore_matlab"
    expected = json.loads((folder / "expected.json").read_text())
    evaluation = evaluate(folder / "gt.png", folder / "pred.png", tolerance=2)
    found = evaluation["masks"].classes["BF"]
    assert found.drop("0").dropna().to_dict() == pytest.approx(expected["recomputed_full_precision"], abs=1e-9)
    assert found[["1", "10", "18"]].isna().all() and evaluation.warnings == []


@pytest.mark.parametrize("tolerance", [1, 5, 40])
def test_boundary_f1_equals_distance_transforms_on_images_of_differing_sizes(tmp_path, tolerance):
    labels, predictions = ([blobs(seed, shape) for shape in ((40, 130), (90, 31))] for seed in (0, 1))

    def f1(*masks):
        edges = [mask & ~ndimage.binary_erosion(mask) for mask in masks]
        near = [(ndimage.distance_transform_edt(~b)[a] < tolerance).mean() for a, b in (edges, edges[::-1])]
        return 2 * near[0] * near[1] / (sum(near) or 1)

    wanted = np.mean([[f1(a == i, b == i) for i in range(3)] for a, b in zip(labels, predictions, strict=True)], axis=0)
    scored = evaluate(written(tmp_path, labels, predictions), tolerance=tolerance)["masks"]
    assert scored.classes["BF"].to_numpy() == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("as_labels", "as_predictions", "layout"),
    [
        (palette, Image.fromarray, ""),
        (colour, palette, ""),
        (palette, colour, f'classes = ["a", "b", "c"]\ncolours = {COLOURS.tolist()}'),
        (lambda ids: ids * np.uint16(1000), lambda ids: ids * np.uint16(1000), ""),
        (lambda ids: np.dstack([ids] * 3), Image.fromarray, 'classes = ["a", "b", "c"]'),
    ],
)
def test_every_kind_of_png_gives_the_same_figures(tmp_path, as_labels, as_predictions, layout):
    labels, predictions = blobs(0, (30, 40)), np.roll(blobs(0, (30, 40)), 2)
    wanted = evaluate(written(tmp_path, [labels], [predictions]))["masks"].summary
    assert (
        evaluate(written(tmp_path, [as_labels(labels)], [as_predictions(predictions)], layout))["masks"].summary
        == wanted
    )


def test_background_is_a_class_and_an_unpredicted_image_misses_it_too(tmp_path):
    labels, predictions = np.array([[[0, 0, 255, 255]], [[0, 255, 255, 0]]], np.uint8)
    scored = evaluate(written(tmp_path, [labels, labels], [predictions], 'classes = ["road", "strand"]'))["masks"]
    assert scored.classes["IoU"].to_dict() == {"road": 0.2, "strand": 0.2}
    outcomes = [CellOutcome.FREE, CellOutcome.FP, CellOutcome.TP, CellOutcome.FN]
    assert scored.result.cell_view(0)[2].ravel().tolist() == outcomes


def test_bad_label_maps_are_named(tmp_path):
    ids = blobs(0, (30, 40))
    with pytest.raises(InputError, match=r"0.png: its grid is 40 × 30, but the labels' is 30 × 40"):
        evaluate(written(tmp_path, [ids], [ids.T]))
    with pytest.raises(InputError, match="holds colours"):
        evaluate(written(tmp_path, [palette(ids)], [colour(ids)]))
    path = written(tmp_path, [ids], [ids]) / "predictions/0.png"
    whole = path.read_bytes()
    for size in range(0, len(whole) - 30, 9):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match=r"0.png: is damaged"):
            evaluate(tmp_path)


def test_255_among_several_classes_is_ignored_openly_unless_declared(tmp_path):
    labels, predictions = np.array([[[0, 128, 255]], [[0, 128, 0]]], np.uint8)
    assumed = evaluate(written(tmp_path, [labels], [predictions]))
    assert assumed["masks"].summary["mIoU"] == 1 and "255 are not scored" in assumed.warnings[0]
    declared = evaluate(written(tmp_path, [labels], [predictions], "ignore = []"))
    assert declared["masks"].summary["mIoU"] == 0.5 and declared.warnings == []

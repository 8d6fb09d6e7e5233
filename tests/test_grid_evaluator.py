import pickle
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from bevlens.metrics import Evaluator, InputError, evaluate, load

CLASSES = ["free", "road", "car", "wall"]


def grids(shape, frames=5, classes=4):
    random = np.random.default_rng(0)
    labels = random.integers(classes, size=(frames, *shape), dtype=np.uint8).repeat(4, 1).repeat(4, 2)
    return labels, np.where(random.random(labels.shape) < 0.8, labels, np.roll(labels, 3, 1))


def probable(masks):
    return (masks * 0.4 + np.random.default_rng(1).random(masks.shape) * 0.6).astype(np.float32)


def from_files(folder, task, labels, predictions, toml):
    for side, frames in {"labels": labels, "model": predictions}.items():
        (folder / side).mkdir()
        for index, values in enumerate(frames):
            if task == "masks":
                Image.fromarray(values).save(folder / side / f"{index}.png")
            else:
                np.savez(folder / side / f"{index}.npz", **(values if isinstance(values, dict) else {"grid": values}))
    (folder / "bevlens.toml").write_text(f'{toml}\n[labels]\n{task} = "labels"\n[runs.model]\n{task} = "model"\n')
    return load(folder)


LABELS, PREDICTIONS = grids((5, 6, 4))
MASKED = [{"semantics": grid, "mask_camera": grid[::-1] > 0} for grid in LABELS]
LAYERS = np.moveaxis(LABELS, 3, 1) > 1
CASES = {
    "ids": ("occupancy", LABELS, PREDICTIONS, CLASSES, {}),
    "masked": ("occupancy", MASKED, PREDICTIONS, CLASSES, {"height": [-0.5, 0.1], "tolerance": 0.5}),
    "probabilities": ("occupancy", LABELS, probable(LABELS > 0), CLASSES, {"score": 0.555}),
    "masks": ("masks", LABELS[..., 0], PREDICTIONS[..., 0], CLASSES, {}),
    "layers": ("layers", LAYERS, probable(LAYERS), CLASSES, {"score": 0.555}),
    "layer masks": ("layers", LAYERS, np.roll(LAYERS, 1, 2), CLASSES, {}),
}


@pytest.mark.parametrize(("task", "labels", "predictions", "classes", "thresholds"), CASES.values(), ids=CASES)
def test_arrays_score_as_files_do_across_ranks(tmp_path, task, labels, predictions, classes, thresholds):
    study = from_files(tmp_path, task, labels, predictions, f"[{task}]\nclasses = {classes}")
    ranks = [Evaluator(task, classes, **thresholds) for _ in range(2)]
    ranks[0].update(labels[:3], predictions[:3], range(3))
    ranks[1].update(labels[2:], predictions[2:], range(2, 5))
    merged = ranks[0].merge(pickle.loads(pickle.dumps(ranks[1])))
    evaluation = pickle.loads(pickle.dumps(merged.compute()))
    assert evaluation.flat() == pytest.approx(evaluate(study, thresholds={task: thresholds}).flat(), nan_ok=True)
    assert 0 < evaluation.flat()[f"{task}/mIoU"] < 1
    assert evaluation.to_dict()[task]["labels_digest"]


def test_occ3d_is_scored_under_its_camera_mask(shared):
    study = load(shared / "occ3d-nuscenes", shared / "occ3d-nuscenes" / "pred_noisy")
    task, evaluator = study.run().tasks["occupancy"], Evaluator("occupancy", protocol="occ3d")
    for cells in map(task.cells, range(len(task.frames))):
        evaluator.update([{"semantics": cells.labels, "mask_camera": cells.masks["camera"]}], [cells.predictions])
    assert evaluator.study().run().official("occupancy").summary == study.run().official("occupancy").summary


def test_conventions_apply_before_counting():
    evaluator = Evaluator("layers", CLASSES, conventions={"axes": "y,x", "classes": CLASSES[::-1]})
    evaluator.update(LAYERS, LAYERS[:, ::-1].swapaxes(2, 3))
    assert evaluator.compute().flat()["layers/mIoU"] == 1


@pytest.mark.parametrize("task", ["occupancy", "layers"])
def test_memory_stays_far_below_the_cells(task):
    frame = np.zeros((200, 200, 16) if task == "occupancy" else (4, 400, 400), np.uint8)
    evaluator = Evaluator(task, CLASSES)
    evaluator.update([frame], [frame])
    tracemalloc.start()
    evaluator.update([frame] * 40, [frame] * 40)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < frame.nbytes


@pytest.mark.parametrize(
    ("task", "classes", "labels", "predictions", "message"),
    [
        ("masks", CLASSES, LABELS[..., 0], np.zeros((5, 4, 20, 24)), "argmax"),
        ("masks", CLASSES[:3], LABELS[..., 0], LABELS[..., 0], "holds 3"),
        ("masks", ["road", "car"], (LABELS[..., 0] > 1) * 255, LABELS[..., 0] > 1, r"values=\[0, 255\]"),
        ("occupancy", CLASSES, LABELS, LABELS[:, :8], "8 × 24 × 4"),
        ("occupancy", CLASSES, LABELS[:2], [LABELS[0], probable(LABELS[1] > 0)], "must be alike"),
        ("layers", CLASSES, LAYERS, probable(LAYERS) - 0.5, "sigmoid"),
        ("layers", CLASSES[:3], LAYERS, LAYERS, "must be 3 × 20 × 24"),
        ("layers", CLASSES, ["a.npz"], ["b.npz"], "array of numbers"),
    ],
)
def test_bad_frames_are_named(task, classes, labels, predictions, message):
    evaluator = Evaluator(task, classes)
    with pytest.raises(InputError, match=message):
        evaluator.update(labels, predictions)
        evaluator.compute()

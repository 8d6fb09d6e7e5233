import numpy as np
import pytest
from image_files import scattered, write_coco, write_folder

from bevlens.metrics.analysis.checks.images import check
from bevlens.metrics.project.file import Inputs, Project
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.study import load

CLASSES = ("van", "car", "truck", "bus")
BOXES = scattered()


def run_of(labels, predictions, **conventions):
    return load(
        Project(Inputs({"path": labels}), {"run": Inputs({"path": predictions}, {"images": conventions})})
    ).run()


def findings(run):
    return check(run.tasks["images"]).findings


def records(boxes):
    return [{"image_id": image, "category_id": cls + 1, "bbox": box} for image, cls, *box in boxes.tolist()]


def assert_found_and_cured(files, keys):
    (finding,) = findings(run_of(*files))
    assert set(finding.conventions) == keys
    assert "to 1.00" in finding.message
    cured = run_of(*files, **finding.conventions)
    assert cured.official("images").summary["AP"] == pytest.approx(1)
    assert not findings(cured)


def changed(boxes, corners=False, classes=range(4)):
    boxes = boxes.copy()
    boxes[:, 4:] += boxes[:, 2:4] * corners
    boxes[:, 1] = np.array(classes)[boxes[:, 1]]
    return boxes


@pytest.mark.parametrize(
    ("mistake", "keys"),
    [
        ({"corners": True}, {"box_format"}),
        ({"classes": (-1, 0, 1, 2)}, {"classes"}),
        ({"classes": (3, 1, 2, 0)}, {"classes"}),
        ({"classes": (2, 0, 3, 1)}, {"classes"}),
        ({"corners": True, "classes": (-1, 0, 1, 2)}, {"box_format", "classes"}),
    ],
)
def test_mistakes_in_coco_results(tmp_path, mistake, keys):
    boxes = scattered(images=60)
    files = write_coco(tmp_path, records(boxes), records(changed(boxes, **mistake)), CLASSES, range(1, 61))
    assert_found_and_cured(files, keys)


@pytest.mark.parametrize(
    ("line", "keys"),
    [
        (lambda x, y, w, h: (0.9, x, y, w, h), {"box_format"}),
        (lambda x, y, w, h: (0.9, (x + w / 2) / 640, (y + h / 2) / 480, w / 640, h / 480), {"score_column"}),
    ],
)
def test_mistakes_in_text_files(tmp_path, line, keys):
    labels, _ = write_coco(tmp_path, records(BOXES), [], CLASSES, range(1, 7))
    files = {f"{image}.txt": "" for image in range(1, 7)}
    for image, cls, *box in BOXES.tolist():
        files[f"{image}.txt"] += " ".join(map(str, (cls, *line(*box)))) + "\n"
    assert_found_and_cured((labels, write_folder(tmp_path / "run", files)), keys)


def test_a_large_set_is_judged_on_a_sample(tmp_path):
    boxes = scattered(2000, images=900)
    files = write_coco(tmp_path, records(boxes), records(changed(boxes, corners=True)), CLASSES, range(1, 901))
    assert_found_and_cured(files, {"box_format"})


def test_a_poor_model_is_not_taken_for_a_mistake(tmp_path):
    boxes, random = scattered(300, images=100), np.random.default_rng(1)
    poor = boxes.copy()
    poor[:, 2:4] += random.integers(-60, 60, (300, 2))
    poor[::2, 1] = random.integers(4, size=150)
    assert not findings(run_of(*write_coco(tmp_path, records(boxes), records(poor), CLASSES, range(1, 101))))


@pytest.mark.parametrize("conventions", [{"box_format": "round"}, {"boxformat": "xywh"}, {"classes": 3}])
def test_an_unknown_convention_is_refused(tmp_path, conventions):
    with pytest.raises(InputError, match="conventions for images"):
        run_of(*write_coco(tmp_path, records(BOXES[:1]), [], images=range(1, 7)), **conventions)

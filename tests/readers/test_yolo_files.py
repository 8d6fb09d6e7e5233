"""What Ultralytics and Roboflow write."""

import json

import pytest
from image_files import scored, write_folder
from PIL import Image
from scenes import counts

from bevlens.metrics import InputError, evaluate

NAMES = ["zebra", "no", *(f"kind {letter}" for letter in "jihgfedcba")]
LABELS = {"000007": [2, 10], "000020": [1, 9]}  # neither the first class nor the last


def place(number):
    return 10 + 50 * number, 20, 40, 30


def data_set(root, labels=LABELS, names=NAMES):
    """labels/val, images/val and data.yaml. Each image is 200 x 100."""
    rows = {
        f"{stem}.txt": "".join(f"{cls} {(place(n)[0] + 20) / 200} 0.35 0.2 0.3\n" for n, cls in enumerate(classes))
        for stem, classes in labels.items()
    }
    (root / "images/val").mkdir(parents=True)
    for stem in labels:
        Image.new("L", (200, 100)).save(root / f"images/val/{stem}.png")
    if names:
        listed = "".join(f"  {number}: {name}\n" for number, name in enumerate(names))
        (root / "data.yaml").write_text(f"path: ../elsewhere\ntrain: images/train\nval: images/val\nnames:\n{listed}")
    return write_folder(root / "labels/val", rows)


def predictions_json(root, category_id, has_file_name=False, labels=LABELS):
    """As DetectionValidator.pred_to_json writes it."""
    records = [
        {"image_id": int(stem) if stem.isnumeric() else stem, "category_id": category_id(cls), "bbox": place(n)}
        | {"score": 0.9}
        | ({"file_name": f"{stem}.png"} if has_file_name else {})
        for stem, classes in labels.items()
        for n, cls in enumerate(classes)
    ]
    (root / "predictions.json").write_text(json.dumps(records))
    return root / "predictions.json"


@pytest.mark.parametrize("names", [NAMES, None])
@pytest.mark.parametrize(("first", "has_file_name"), [(0, False), (1, False), (1, True)])
def test_results_may_count_classes_from_0_or_1(tmp_path, names, first, has_file_name):
    labels = data_set(tmp_path, names=names)
    evaluation = evaluate(labels, predictions_json(tmp_path, lambda cls: cls + first, has_file_name))
    assert evaluation["images"].official.summary["AP"] == pytest.approx(1)
    assert list(evaluation["images"].classes.index) == [names[n] if names else str(n) for n in (1, 2, 9, 10)]
    assert any(f"counted from {first}" in text for text in evaluation.warnings)


def test_results_on_coco_have_its_ids(tmp_path):
    labels = {"a": [0, 11], "b": [79]}
    data_set(tmp_path, labels, [f"class {n}" for n in range(80)])
    results = predictions_json(tmp_path, {0: 1, 11: 13, 79: 90}.get, labels=labels)
    assert counts(scored(tmp_path / "data.yaml", results)) == (3, 0, 0)


def coco_labels(root, categories, classes):
    """Its image ids are not the numbers in its file names, and its category ids have gaps."""
    document = {
        "images": [
            {"id": n, "file_name": f"val/{stem}.png", "width": 200, "height": 100}
            for n, stem in ((20, "000007"), (7, "000020"))
        ],
        "categories": categories,
        "annotations": [
            {"image_id": image, "category_id": each, "bbox": place(n)}
            for image in (20, 7)
            for n, each in enumerate(classes[image])
        ],
    }
    (root / "labels.json").write_text(json.dumps(document))
    return root / "labels.json"


def test_a_file_name_outranks_an_id_that_was_made_of_it(tmp_path):
    labels = coco_labels(tmp_path, [{"id": 3, "name": "car"}, {"id": 8, "name": "bus"}], {20: [3, 8], 7: [8]})
    results = predictions_json(tmp_path, lambda cls: cls + 1, True, {"000007": [0, 1], "000020": [1]})
    assert counts(scored(labels, results)) == (3, 0, 0)


def test_a_class_name_outranks_its_number(tmp_path):
    labels = data_set(tmp_path, {"a": [1]})
    record = {"image_id": "a", "category_id": 5, "category_name": "no", "bbox": place(0), "score": 0.9}
    (tmp_path / "sliced.json").write_text(json.dumps([record]))
    assert counts(scored(labels, tmp_path / "sliced.json")) == (1, 0, 0)


def test_yolo_numbers_skip_an_empty_parent_category(tmp_path):
    kinds = [("vehicles", "none"), ("bus", "vehicles"), ("car", "vehicles")]
    categories = [{"id": n, "name": name, "supercategory": parent} for n, (name, parent) in enumerate(kinds)]
    run = write_folder(tmp_path / "run", {"000007.txt": "0 .15 .35 .2 .3 .9\n1 .4 .35 .2 .3 .9"})
    assert counts(scored(coco_labels(tmp_path, categories, {20: [1, 2], 7: []}), run)) == (2, 0, 0)


def test_a_roboflow_export_is_read_by_its_data_file(tmp_path):
    write_folder(tmp_path / "valid/labels", {"a.txt": "1 .2 .2 .2 .2"})
    (tmp_path / "data.yaml").write_text("val: ../valid/images\nnc: 2\nnames: ['bus', 'car']\n")
    run = write_folder(tmp_path / "runs/predict/labels", {"a.txt": "1 .2 .2 .2 .2 .9"})
    for labels in ("data.yaml", "valid/labels"):
        assert scored(tmp_path / labels, run).classes.loc["car", "tp"] == 1
    (tmp_path / "data.yaml").write_text("names: [bus,\nval: ]]")
    with pytest.raises(InputError, match=r"data\.yaml, row 2: is not valid YAML"):
        scored(tmp_path / "valid/labels", run)


BOXES = "0 .2 .2 .2 .2\n0 .7 .7 .2 .2\n"
SQUARE, TRIANGLE = "0 .6 .6 .8 .6 .8 .8 .6 .8", "0 .1 .1 .3 .1 .2 .3"


@pytest.mark.parametrize(
    ("labels", "predictions", "scores"),
    [
        (BOXES, "0 .2 .2 .2 .2 .9 1\n0 .7 .7 .2 .2 .3 17", [0.9, 0.3]),
        (BOXES, "0 .2 .2 .2 .2 .9 1\n0 .7 .7 .2 .2 .3", [0.9, 0.3]),
        (BOXES, "0 .2 .2 .2 .2 1\n0 .7 .7 .2 .2 17", [1, 1]),
        (BOXES, "0 .2 .2 .2 .2 1\n0 .7 .7 .2 .2 .5", [1, 0.5]),
        (BOXES, "0 .2 .2 .2 .2\n0 .7 .7 .2 .2 2", [1, 1]),
        (f"0 .2 .2 .2 .2\n{SQUARE}", "0 .2 .2 .2 .2 .9\n0 .7 .7 .2 .2 .3", [0.9, 0.3]),
        (f"{TRIANGLE}\n{SQUARE}", f"{TRIANGLE} .9\n{SQUARE} .3", [0.9, 0.3]),
        (BOXES, f"{TRIANGLE} .9 1\n{SQUARE} .3 2", [0.9, 0.3]),
        (
            "0 .2 .2 .2 .2 .2 .25 2 0 0 0\n0 .7 .7 .2 .2 .7 .7 1 .65 .7 2",
            "0 .2 .2 .2 .2 .9\n0 .7 .7 .2 .2 .3",
            [0.9, 0.3],
        ),
    ],
)
def test_rows_with_ids_polygons_or_keypoints(tmp_path, labels, predictions, scores):
    folders = [write_folder(tmp_path / name, {"a.txt": text}) for name, text in (("gt", labels), ("run", predictions))]
    evaluation = evaluate(*folders, iou=0.999)
    assert counts(evaluation["images"]) == (2, 0, 0)
    assert evaluation.run.tasks["images"].predictions.score.tolist() == scores


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("10 10 50 12 48 30 8 28 ship 0\n100 100 140 100 140 120 100 120 ship 0", "oriented image boxes"),
        ("imagesource:GoogleEarth\ngsd:0.1\n10 10 50 12 48 30 8 28 3 0", "oriented image boxes"),
        ("0 .1 .2 .2 .1 .4 .3 .3 .4", "oriented image boxes"),
        ("".join(f"{n * 37 % 101},{n * 53 % 103},40,20,1,4,0,0\n" for n in range(20)), "text that starts with"),
        ("0 .2 .2 .2 .2\n0 .2 .2 .2 .2\n0 .2 .2 .2 .2 .9", "row 3: expected .* without a score"),
        ("0 .2 .2 .2 .2 .9 4", "Give the labels first"),
    ],
)
def test_other_rows_are_refused(tmp_path, rows, message):
    folder = write_folder(tmp_path / "labels", {"a.txt": rows})
    with pytest.raises(InputError, match=message):
        evaluate(folder, folder)


def test_results_may_count_the_labels_own_classes(tmp_path):
    """Although these are two of VOC's twenty."""
    labels = write_folder(tmp_path / "gt", {"a.txt": "car 10 20 50 50\nperson 60 20 100 50"})
    assert counts(scored(labels, predictions_json(tmp_path, lambda cls: cls + 1, labels={"a": [0, 1]}))) == (2, 0, 0)

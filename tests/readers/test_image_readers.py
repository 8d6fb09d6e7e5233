import numpy as np
import pytest
from image_files import scored, write_coco, write_folder
from PIL import Image
from scenes import counts

from bevlens.metrics import evaluate
from bevlens.metrics.runtime.errors import InputError

CAR = {"bbox": [64, 48, 128, 96]}
BOX = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"


def annotation(name="traffic light", corners=(64, 48, 192, 144), more=""):
    size = "<size><width>640</width><height>480</height></size>"
    return f"<annotation>{size}<object><name>{name}</name>{more}{BOX.format(*corners)}</object></annotation>"


@pytest.fixture
def voc(tmp_path):
    head = f"<part><name>head</name>{BOX.format(1, 1, 2, 2)}</part>"
    return write_folder(tmp_path / "Annotations", {"a.xml": annotation(more=head)})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "traffic light .9 64 48 192 144"),
        ("a.txt", "\ufeff\r\n  Traffic Light\t0.9\t64  48 192 144 \r\n\r\n"),
        ("a.txt", "traffic light 64 48 192 144 0.9\r"),
        ("a.txt", "0.000e+00 9e-1 64 48 192 144\n"),
        ("a.txt", "0 0.2 0.2 0.2 0.2 0.9\n"),
        ("a.txt", "0 90 0.2 0.2 0.2 0.2\n"),
        ("comp4_det_test_traffic light.txt", "a 0.9 64 48 192 144\n"),
        ("traffic light.txt", "a 0.9 64 48 192 144\n"),
    ],
)
def test_every_way_to_write_a_detection_gives_the_same_match(voc, tmp_path, name, text):
    assert counts(scored(voc, write_folder(tmp_path / "run", {name: text}), iou=0.999)) == (1, 0, 0)


@pytest.mark.parametrize(
    "line", ["car 0.9 1 2 3", "car 0.9 1 2 3 4 5", "car 0,9 1 2 3 4", "car 0.9 1 x 3 4", "car nan 1 2 3 4"]
)
def test_a_bad_line_is_named(voc, tmp_path, line):
    with pytest.raises(InputError, match=r"a\.txt, row 4: expected a name and 5 numbers"):
        scored(voc, write_folder(tmp_path / "run", {"a.txt": "car 0.9 10 20 30 40\n" * 2 + f"\n{line}"}))


def test_sizes_are_read_only_where_corners_are_impossible_and_the_reading_is_said(voc, tmp_path):
    good, inverted = "car 0.9 10 20 30 40\n", "car 0.9 50 20 30 40\n"
    warnings = evaluate(voc, write_folder(tmp_path / "sizes", {"a.txt": good + inverted})).warnings
    assert any("left, top, width, height. As corners, 1 of 2" in text for text in warnings)
    with pytest.raises(InputError, match=r"row 10, field width: found -20"):
        evaluate(voc, write_folder(tmp_path / "corners", {"a.txt": good * 9 + inverted}))


def test_a_detector_may_find_nothing(voc, tmp_path):
    assert counts(scored(voc, write_folder(tmp_path / "run", {"a.txt": ""}))) == (0, 0, 1)


def test_a_difficult_label_excuses_every_box_on_it(tmp_path):
    run = write_folder(tmp_path / "run", {"a.txt": "car 0.9 64 48 192 144\n" * 2})
    xml = write_folder(tmp_path / "xml", {"a.xml": annotation("car", more="<difficult>1</difficult>")})
    text = write_folder(tmp_path / "text", {"a.txt": "car 64 48 192 144 difficult"})
    assert counts(scored(xml, run)) == counts(scored(text, run)) == (0, 0, 0)


def test_an_image_set_chooses_the_split(voc, tmp_path):
    (voc / "b.xml").write_text(annotation())
    split = write_folder(tmp_path / "ImageSets/Main", {"val.txt": "a\n"}) / "val.txt"
    write_folder(
        tmp_path / "results/VOC2012/Main",
        {"comp3_det_val_traffic light.txt": "a 0.9 64 48 192 144", "comp1_cls_val_car.txt": "a 0.9"},
    )
    assert counts(scored(split, tmp_path)) == (1, 0, 0)
    assert counts(scored(tmp_path, tmp_path)) == (1, 0, 1)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('<!DOCTYPE annotation [<!ENTITY name "car">]>' + annotation("&name;"), "declares XML entities"),
        (annotation()[:-5], "not valid XML"),
        (annotation(corners=(1, "", 3, 4)), r"b\.xml, frame b, row 1, field ymin"),
        (annotation(""), "row 1, field name"),
    ],
)
def test_bad_xml_is_refused(voc, text, problem):
    (voc / "b.xml").write_text(text)
    with pytest.raises(InputError, match=problem):
        evaluate(voc, voc)


def test_yolo_takes_sizes_from_the_pictures_and_does_without_them(tmp_path):
    labels = write_folder(tmp_path / "labels/val", {"a.txt": "1 0.5 0.5 0.1 0.1", "classes.txt": "car\nbus\n"})
    run = write_folder(tmp_path / "run", {"a.txt": "1 0.5 0.5 0.1 0.1 0.9", "background.txt": "1 .5 .5 .1 .1 .2"})
    part = scored(labels, run)
    assert (counts(part), part.official.classes.loc["bus", "AP"]) == ((1, 1, 0), 1)
    assert np.isnan(part.official.summary["APs"])
    with pytest.raises(InputError, match="each image's size is needed"):
        scored(labels, write_folder(tmp_path / "pixels", {"a.txt": "1 0.9 90 45 110 55"}))

    (tmp_path / "images/val").mkdir(parents=True)
    Image.new("L", (200, 100)).save(tmp_path / "images/val/a.png")
    assert scored(labels, run).official.summary["APs"] == 1
    assert counts(scored(labels, tmp_path / "pixels", iou=0.999)) == (1, 0, 0)


@pytest.mark.parametrize("ids", [{"image_id": "1"}, {"image_id": 1.0, "category_id": 1.0}, {"image_id": "photo1"}])
def test_coco_ids_may_be_spelled_otherwise(tmp_path, ids):
    assert counts(scored(*write_coco(tmp_path, [CAR], [CAR | ids]))) == (1, 0, 0)


def test_yolo_predictions_meet_coco_labels_by_file_name_and_class_order(tmp_path):
    labels, _ = write_coco(tmp_path, [CAR | {"category_id": 2}], [])
    assert counts(scored(labels, write_folder(tmp_path / "run", {"photo1.txt": "1 .2 .2 .2 .2 .9"}))) == (1, 0, 0)


def test_what_coco_does_not_list_is_reported(tmp_path):
    evaluation = evaluate(*write_coco(tmp_path, [CAR, CAR | {"image_id": 7}], [CAR, CAR | {"category_id": 9}]))
    assert counts(evaluation["images"]) == (1, 1, 0)
    assert evaluation["images"].official.summary["AP"] == 1
    assert "1 labels are left out" in evaluation.warnings[0]
    assert "predicted numbers 9" in evaluation.warnings[1]


@pytest.mark.parametrize(
    "change",
    [{"bbox": [1, 2, 3]}, {"bbox": [1, 2, -3, 4]}, {"bbox": [1, np.nan, 3, 4]}, {"score": "high"}, {"score": None}],
)
def test_a_bad_coco_result_is_named(tmp_path, change):
    with pytest.raises(InputError, match=rf"results\.json.*row 2, field {next(iter(change))}"):
        scored(*write_coco(tmp_path, [CAR], [CAR, CAR | change]))


def test_swapped_sides_are_named(tmp_path, voc):
    for paths in (
        write_coco(tmp_path, [CAR], [CAR]),
        (voc, write_folder(tmp_path / "run", {"a.txt": "0 .9 1 2 30 40"})),
    ):
        with pytest.raises(InputError, match="Give the labels first"):
            evaluate(*reversed(paths))

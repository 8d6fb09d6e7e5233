import numpy as np
import pytest
from image_files import write_coco
from scenes import car, labelled, predicted

from bevlens.metrics.analysis.label_statistics import Sizes, anchor_shapes, label_sizes, size_distributions
from bevlens.metrics.geometry.boxes import aligned_iou
from bevlens.metrics.study import load


def sizes_of(sides):
    return Sizes(sides, ("width", "height"), "px", np.zeros(len(sides), int), ("car",))


def test_sizes_leave_out_crowds_and_empty_boxes(tmp_path):
    labels = [{"bbox": [5, 5, width, 20]} for width in (0, 10, 20, 60)] + [{"bbox": [0, 0, 400, 400], "iscrowd": 1}]
    table = size_distributions(label_sizes(load(*write_coco(tmp_path, labels, [])).labels["images"]))
    assert list(table.index) == [("car", "width"), ("car", "height")]
    assert table.loc[("car", "width"), ["labels", "mean", "median", "75%"]].tolist() == [3, 30, 20, 40]


def test_3d_boxes_get_no_more_anchors_than_they_have_sizes():
    sizes = label_sizes(load(labelled(car(), car(), car(cls="bus", length=12.0)), predicted(car())).labels["boxes"])
    anchors = anchor_shapes(sizes, 5)
    assert anchors.shapes.to_numpy() == pytest.approx(np.array([[4, 2, 2, 2, 1], [12, 2, 2, 1, 1]]))
    assert anchor_shapes(sizes.of_class("bus"), 1).shapes["length"].tolist() == [12]


def test_anchors_find_planted_shapes_and_report_their_true_fit():
    planted, random = np.array([[10, 12], [20, 60], [90, 30], [200, 180]]), np.random.default_rng(0)
    sides = planted[random.integers(4, size=20_000)] * random.lognormal(0, 0.1, (20_000, 2))
    anchors = anchor_shapes(sizes_of(sides), 4)
    found = anchors.shapes[["width", "height"]].to_numpy()
    assert found == pytest.approx(planted, rel=0.03)
    assert anchors.mean_iou == pytest.approx(aligned_iou(sides[:, None], found).max(axis=1).mean())
    assert anchors.shapes.equals(anchor_shapes(sizes_of(sides), 4).shapes)


def test_no_labels_give_no_anchors():
    nothing = sizes_of(np.empty((0, 2)))
    assert size_distributions(nothing).empty
    assert anchor_shapes(nothing, 3).shapes.empty

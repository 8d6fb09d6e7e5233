import numpy as np
import pytest
import shapely
from image_files import scored, write_coco
from scenes import counts

from bevlens.metrics.data.subset import Subset
from bevlens.metrics.geometry.rectangles import covered_share, rectangle_iou


def box(*bbox, **more):
    return {"bbox": list(bbox), **more}


def test_rectangle_overlaps_equal_shapely():
    random = np.random.default_rng(0)
    least = random.integers(0, 10, (60, 2))
    corners = np.hstack([least, least + random.integers(1, 8, (60, 2))]).astype(float)
    i, j = np.indices((60, 60)).reshape(2, -1)
    shapes = shapely.box(*corners.T)
    shared = shapely.area(shapely.intersection(shapes[i], shapes[j]))
    assert rectangle_iou(corners, corners, i, j) == pytest.approx(shared / shapely.area(shapes[i] | shapes[j]))
    assert covered_share(corners, corners, i, j) == pytest.approx(shared / shapely.area(shapes[i]))
    assert rectangle_iou(np.zeros((1, 4)), np.zeros((1, 4)), i[:1], j[:1]) == 0


def test_a_crowd_excuses_any_number_of_boxes_inside_it_but_an_ordinary_label_comes_first(tmp_path):
    labels = [box(0, 0, 200, 200, iscrowd=1), box(0, 0, 20, 20)]
    results = [box(0, 0, 20, 14), box(50, 50, 10, 10), box(90, 90, 10, 10), box(195, 195, 10, 10, score=0.1)]
    files = write_coco(tmp_path, labels, results)
    assert counts(scored(*files)) == (1, 1, 0)
    assert counts(scored(*files, protocol="none")) == (1, 3, 1)


def test_coco_falls_back_to_the_second_best_label_and_voc_does_not(tmp_path):
    files = write_coco(tmp_path, [box(0, 0, 100, 100), box(10, 0, 100, 100)], [box(0, 0, 100, 100)] * 2)
    assert counts(scored(*files)) == (2, 0, 0)
    assert counts(scored(*files, protocol="voc")) == (1, 1, 1)


def test_of_two_equally_close_labels_coco_takes_the_later(tmp_path):
    labels = [box(0, 0, 100, 100), box(40, 0, 100, 100)]
    assert counts(scored(*write_coco(tmp_path, labels, [box(20, 0, 100, 100), box(0, 0, 100, 100)]))) == (2, 0, 0)


def test_voc_counts_the_last_pixel(tmp_path):
    files = write_coco(tmp_path, [box(0, 0, 1, 9)], [box(0, 0, 0, 9)])
    assert counts(scored(*files, protocol="voc")) == (1, 0, 0)
    assert counts(scored(*files)) == (0, 1, 1)


def test_the_cap_of_100_is_per_image_and_class(tmp_path):
    labels = [box(0, 0, 50, 50), box(0, 0, 50, 50, category_id=2)]
    results = [box(300, 300, 9, 9)] * 100 + [label | {"score": 0.1} for label in labels]
    official = scored(*write_coco(tmp_path, labels, results)).official
    assert official.classes["AR100"].to_dict() == {"car": 0, "bus": 1}


def test_size_ranges_use_the_mask_area_and_include_both_ends(tmp_path):
    labels = [box(0.1, 0.7, 32, 32), box(0, 0, 200, 200, category_id=2, area=100)]
    classes = scored(*write_coco(tmp_path, labels, labels)).official.classes
    assert classes[["APs", "APm", "APl"]].fillna(-1).to_numpy().tolist() == [[1, 1, -1], [1, -1, -1]]


def test_equal_scores_go_by_image_id_whatever_the_files_order(tmp_path):
    results = [box(0, 0, 50, 50, image_id=10), box(0, 0, 50, 50, image_id=9)]
    files = write_coco(tmp_path, results[:1], results, images=(10, 9))
    assert scored(*files).official.summary["AP"] == 0.5


def test_labels_fed_back_are_perfect_even_at_an_iou_of_1(tmp_path):
    labels = [box(*numbers) for numbers in np.random.default_rng(0).uniform(1, 300, (40, 4)).round(2).tolist()]
    path, _ = write_coco(tmp_path, labels, [])
    part = scored(path, path, iou=1.0)
    assert counts(part) == (40, 0, 0)
    assert part.summary["size_error"] == part.summary["position_error_px"] == 0


@pytest.mark.parametrize("protocol", ["coco", "voc", "voc07"])
def test_official_figures_honour_the_subset(tmp_path, protocol):
    labels = [box(0, 0, 50, 50), box(0, 0, 50, 50, image_id=2), box(0, 0, 50, 50, category_id=2)]
    part = scored(*write_coco(tmp_path, labels, labels[:1]), protocol=protocol, subset=Subset((), ("1",), ("car",)))
    assert part.official.summary[part.protocol.headline] == 1
    assert list(part.official.classes.index) == ["car"]


@pytest.mark.parametrize("protocol", ["coco", "voc", "voc07"])
def test_either_side_may_be_empty(tmp_path, protocol):
    part = scored(*write_coco(tmp_path, [box(0, 0, 50, 50)], []), protocol=protocol)
    assert (counts(part), part.official.summary[part.protocol.headline]) == ((0, 0, 1), 0)
    part = scored(*write_coco(tmp_path, [], [box(0, 0, 50, 50)]), protocol=protocol)
    assert counts(part) == (0, 1, 0)
    assert np.isnan(part.official.summary[part.protocol.headline])

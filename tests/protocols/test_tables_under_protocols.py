import json

import pytest
from scenes import car, counts, scored

from bevlens.metrics import evaluate


@pytest.mark.parametrize("empty", ["", None])
def test_a_label_without_an_attribute_is_left_out_of_the_attribute_error(empty):
    boxes = [car(attribute="vehicle.parked"), car(x=20, attribute=empty)]
    official = scored(boxes, [boxes[0], boxes[1] | {"score": 0.5}], protocol="nuscenes")["boxes"].official
    assert official.classes.loc["car", "AAE"] == 0


def test_a_label_without_lidar_points_is_dropped_where_radar_points_are_not_given():
    labels = [car(lidar_points=0, radar_points=None), car(x=20, lidar_points=0, radar_points=2)]
    assert counts(scored(labels, [], protocol="nuscenes")["boxes"]) == (0, 0, 1)


def test_point_counts_in_words_drop_no_label():
    assert counts(scored([car(lidar_points="few")], [car()], protocol="nuscenes")["boxes"]) == (1, 0, 0)


def test_coco_says_how_many_predictions_its_cap_dropped(tmp_path):
    box = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 10, 10]}
    labels = {"images": [{"id": 1}], "categories": [{"id": 1, "name": "car"}], "annotations": [box]}
    results = [box | {"bbox": [50, 50, 10, 10], "score": 0.9}] * 102 + [box | {"score": 0.1}]
    for name, content in (("labels.json", labels), ("results.json", results)):
        (tmp_path / name).write_text(json.dumps(content))
    evaluation = evaluate(tmp_path / "labels.json", tmp_path / "results.json")
    assert counts(evaluation["images"]) == (0, 100, 1)
    assert "COCO keeps the 100 best predictions per class and frame; that dropped 3." in evaluation.warnings

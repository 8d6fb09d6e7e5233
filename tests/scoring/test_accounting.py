"""Every row and frame is scored, or left out for a reason that is given."""

import json

import pandas as pd
import pytest
from scenes import car, labelled, predicted, scored

from bevlens.demo_data import DEMOS
from bevlens.metrics import Goal, Subset, evaluate, load, solve


def test_rows_are_counted_by_reason():
    labels, predictions = [car(), car(x=60)], [car(), car(x=60), car(x=20, score=0.1), car(x=25)]
    rows = scored(labels, predictions, score=0.5, subset=Subset(range_m=(0, 50))).to_dict()["boxes"]["rows"]
    assert rows["labels"] == {"read": 2, "scored": 1, "left_out": {"outside the chosen subset": 1}}
    assert rows["predictions"]["left_out"] == {"outside the chosen subset": 1, "under the score threshold": 1}
    assert (rows["predictions"]["read"], rows["predictions"]["scored"]) == (4, 2)


def assert_rows_add_up(evaluation):
    for name, part in evaluation.items():
        assert all(reason and count > 0 for side in part.rows for reason, count in side.left_out.items())
        if name in ("boxes", "polylines", "images") or ("MOTA" in part.summary and "pooled_mae_m" not in part.summary):
            tp, fp, fn = (part.summary[key] for key in ("tp", "fp", "fn"))
            assert (part.rows.labels.scored, part.rows.predictions.scored) == (tp + fn, tp + fp), name


@pytest.mark.parametrize("demo", DEMOS.values(), ids=lambda path: path.parent.name)
def test_the_scored_rows_of_a_demo_are_its_counts(demo):
    assert_rows_add_up(evaluate(demo))


@pytest.mark.parametrize(
    "paths",
    [
        ("nuscenes_mini", "nuscenes_mini/results_fastbev.json"),
        ("kitti_object/label_2", "kitti_object/pred_pointpillars"),
        ("kitti_tracking/label_02", "kitti_tracking/tracker"),
        ("coco_val2014_100/gt.json", "coco_val2014_100/results_bbox.json"),
        ("mot_tud_campus/gt.txt", "mot_tud_campus/tracker.txt"),
    ],
    ids=lambda paths: paths[0],
)
def test_the_scored_rows_of_a_benchmark_are_its_counts(shared, paths):
    assert_rows_add_up(evaluate(*(shared / path for path in paths), score=0.3))


def test_a_class_of_one_side_is_named_with_the_line_that_joins_it(tmp_path):
    labels, predictions = [car(), car(cls="traffic_cone", x=20)], [car(), car(cls="traffic cone", x=20)]
    false, missed = scored(labels, predictions).warnings
    assert "traffic cone (1)" in false
    assert "traffic_cone (1)" in missed
    labelled(*labels).to_csv(tmp_path / "l.csv", index=False)
    predicted(*predictions).to_csv(tmp_path / "p.csv", index=False)
    line = false.partition("bevlens.toml: ")[2]
    (tmp_path / "bevlens.toml").write_text(f'[labels]\npath = "l.csv"\n[runs.a]\npath = "p.csv"\n{line}\n')
    joined = evaluate(tmp_path)
    assert (joined["boxes"].summary["tp"], joined.warnings) == (2, [])


def test_a_class_that_a_protocol_drops_is_named():
    warnings = scored([car(), car(cls="tram")], [car(), car(cls="TrafficCone")], protocol="nuscenes").warnings
    assert any("predictions are not scored: TrafficCone (1). If TrafficCone is traffic_cone" in w for w in warnings)
    assert any("labels are not scored: tram (1)." in text for text in warnings)


def test_a_table_of_frames_adds_the_empty_ones(tmp_path):
    labelled(*(car(frame=n) for n in range(0, 100, 5))).to_csv(tmp_path / "l.csv", index=False)
    predictions = [car(frame=n, x=x) for n in range(0, 100, 5) for x in (10, 40)]
    predicted(*predictions).to_csv(tmp_path / "p.csv", index=False)
    pd.DataFrame({"frame": range(100)}).to_csv(tmp_path / "frames.csv", index=False)
    (tmp_path / "bevlens.toml").write_text('[labels]\npath = "l.csv"\nframes = "frames.csv"\n[runs.a]\npath = "p.csv"')
    study = load(tmp_path)
    assert list(study.frames.ids) == [str(n) for n in range(100)]
    assert solve(study.run().tasks["boxes"].score().matches, Goal()).fitted["fp_per_frame"].iloc[0] == 0.2
    assert evaluate(study).warnings == []


def test_background_images_are_not_called_missed(tmp_path):
    box = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 10, 10]}
    labels = {"images": [{"id": 1}, {"id": 2}], "categories": [{"id": 1, "name": "car"}], "annotations": [box]}
    (tmp_path / "gt.json").write_text(json.dumps(labels))
    (tmp_path / "dt.json").write_text(json.dumps([box | {"score": 0.9}]))
    assert evaluate(tmp_path / "gt.json", tmp_path / "dt.json").warnings == []


def test_a_partly_covered_scene_is_a_subset(shared, tmp_path):
    folder = shared / "nuscenes_mini"
    submission = json.loads((folder / "results_fastbev.json").read_text())
    whole = evaluate(folder, folder / "results_fastbev.json").to_dict()["boxes"]["official"]
    assert (whole["is_subset"], whole["frames"]) == (False, 81)
    submission["results"] = dict(list(submission["results"].items())[:3])
    (tmp_path / "three.json").write_text(json.dumps(submission))
    part = evaluate(folder, tmp_path / "three.json").to_dict()["boxes"]["official"]
    assert (part["is_subset"], part["frames"]) == (True, 3)

"""Each benchmark's figures on public files, against those of its own evaluator."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from bevlens.metrics import Subset, evaluate, load
from bevlens.metrics.protocols import av2

KITTI_KINDS = {"bbox": "2D", "bev": "BEV", "3d": "3D", "aos": "AOS"}
WAYMO_RANGES = {"": "", "_[0, 30)": " 0-30 m", "_[30, 50)": " 30-50 m", "_[50, +inf)": " 50+ m"}


def expected(folder):
    return json.loads((folder / "expected.json").read_text())


@pytest.mark.parametrize("run", ["pred_pointpillars", "pred_pointpillars_first50", "pred_wrong_size_order"])
def test_kitti_equals_the_devkit_and_its_port(shared, tmp_path, run):
    folder = shared / "kitti_object"
    predictions = folder / run
    if not predictions.exists():
        predictions = tmp_path
        for path in sorted((folder / "pred_pointpillars").iterdir())[:50]:
            shutil.copy(path, tmp_path)
    official, figures = evaluate(folder, predictions)["boxes"].official, expected(folder)[run]
    wanted = {
        (name, f"{KITTI_KINDS[kind]} {recalls} {level}{suffix}"): percent / 100
        for suffix, classes in (("", figures["devkit_cpp"]), (" loose", figures["python_port"]["loose"]))
        for name, kinds in classes.items()
        for kind in (("bev", "3d") if suffix else kinds)
        for recalls in ("R11", "R40")
        for level, percent in kinds[kind][recalls].items()
    }
    assert len(wanted) == 108
    assert {key: official.classes.loc[key] for key in wanted} == pytest.approx(wanted, abs=1e-9)
    assert official.summary["mAP"] == pytest.approx(
        np.mean([wanted[name, "3D R40 moderate"] for name in official.classes.index])
    )


@pytest.mark.parametrize("variation", ["roi_on", "roi_off"])
def test_argoverse_filters_by_its_map_or_says_that_it_could_not(shared, tmp_path, variation):
    folder = labels = shared / "av2_roi"
    if variation == "roi_off":
        labels = shutil.copytree(folder, tmp_path / "logs", ignore=shutil.ignore_patterns("map", "sensors"))
    official = evaluate(labels, folder / "detections.feather")["boxes"].official
    assert_equals_av2(official, expected(folder)[variation])
    assert official.is_benchmarks == (variation == "roi_on")


@pytest.mark.parametrize("variation", ["default", "max_range_m=50", "max_num_dts_per_category=20", "score>=0.3"])
def test_argoverse_equals_av2(shared, tmp_path, monkeypatch, variation):
    folder = shared / "av2_detection"
    predictions, subset = folder, Subset(range_m=(0, 50)) if variation == "max_range_m=50" else None
    if variation == "max_num_dts_per_category=20":
        monkeypatch.setattr(av2, "MOST_PER_CLASS", 20)
    if variation == "score>=0.3":
        predictions = tmp_path / "confident.feather"
        pd.read_feather(folder / "detections.feather").query("score >= 0.3").to_feather(predictions)
    assert_equals_av2(evaluate(folder, predictions, subset=subset)["boxes"].official, expected(folder)[variation])


def assert_equals_av2(official, figures):
    wanted = pd.DataFrame(figures["metrics"]).T
    means = wanted.loc["AVERAGE_METRICS"].rename(lambda name: name if name == "CDS" else f"m{name}")
    assert official.summary == pytest.approx(means.to_dict(), abs=1e-9)
    np.testing.assert_allclose(official.classes[wanted.columns], wanted.loc[official.classes.index], atol=1e-9)
    assert official.classes["labels"].sum() == figures["labels_evaluated"]
    assert official.classes["predictions"].sum() == figures.get(
        "predictions_evaluated", figures.get("detections_evaluated")
    )
    assert ("region-of-interest filter is not applied" in official.notes[0]) == bool(official.caveat)


def waymo_metrics(folder):
    return {
        (kind.lower(), f"{name} L{level}{band}"): value
        for kind in ("VEHICLE", "PEDESTRIAN", "SIGN", "CYCLIST")
        for level in (1, 2)
        for suffix, band in WAYMO_RANGES.items()
        for name, value in expected(folder)["metrics"][
            f"{'RANGE' if band else 'OBJECT_TYPE'}_TYPE_{kind}{suffix}_LEVEL_{level}"
        ].items()
    }


def test_waymo_equals_its_evaluator_with_correct_geometry(shared):
    folder = shared / "waymo_objects"
    classes = evaluate(folder, folder)["boxes"].official.classes
    # Waymo's code finds no overlap between one vehicle and the same box turned by pi, 30 to 50 m away.
    wanted = {key: value for key, value in waymo_metrics(folder).items() if key[0] != "vehicle" or "30-" not in key[1]}
    corrected = {"AP L1": 0.20968173, "APH L1": 0.16353967, "AP L2": 0.20680953, "APH L2": 0.16123013}
    wanted |= {("vehicle", name): value for name, value in corrected.items()}
    assert {key: classes.loc[key] for key in wanted} == pytest.approx(wanted, abs=1e-6)


def test_waymo_equals_its_evaluator_throughout_without_the_pair_that_it_gets_wrong(shared):
    folder = shared / "waymo_objects"
    run = load(folder / "fake_ground_truths.bin", folder / "fake_predictions.bin").run()
    task = run.tasks["boxes"]
    pairs = task.pairs()
    pairs["iou3d"][(task.predictions.row[pairs.prediction] == 1893) & (task.labels.row[pairs.label] == 837)] = 0
    classes, wanted = run.official("boxes").classes, waymo_metrics(folder)
    assert {key: classes.loc[key] for key in wanted} == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize("labels", ["mmdet3d/v0_nuscenes_infos_val.pkl", "nuscenes_mini"])
def test_mmdet3d_results_equal_the_nuscenes_devkit_on_their_export(shared, labels):
    official = evaluate(shared / labels, shared / "mmdet3d/v0_results_fastbev.pkl")["boxes"].official
    figures = expected(shared / "nuscenes_mini")["results_fastbev.json"]
    errors = {"mATE": "trans_err", "mASE": "scale_err", "mAOE": "orient_err", "mAVE": "vel_err"}
    wanted = {"mAP": figures["mean_ap"], **{ours: figures["tp_errors"][theirs] for ours, theirs in errors.items()}}
    if labels == "nuscenes_mini":  # infos hold no attributes
        wanted |= {"mAAE": figures["tp_errors"]["attr_err"], "NDS": figures["nd_score"]}
    assert {key: official.summary[key] for key in wanted} == pytest.approx(wanted, abs=1e-6)
    assert official.classes["AP"].to_dict() == pytest.approx(figures["mean_dist_aps"], abs=1e-6)

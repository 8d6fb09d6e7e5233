import json
from dataclasses import replace

import numpy as np
import pytest

from bevlens.demo_data import SETS
from bevlens.metrics import evaluate
from bevlens.metrics.project.file import Project
from bevlens.metrics.protocols.protocol import protocol_named
from bevlens.metrics.study import load
from bevlens.metrics.tasks import build_task

COCO_SETS = [
    ("coco_val2014_100", "gt.json", "results_bbox.json"),
    ("coco_val2017_efficientdet", "gt.json", "results_bbox.json"),
    ("yolo_voc_60", "labels", "predictions"),
]
VOC_SETS = [
    ("voc_2012_60", "Annotations", "results"),
    ("voc_2012_60", "Annotations", "detections"),
    ("voc_worked_example", "ground_truth", "detections"),
]


def expected(folder):
    return json.loads((folder / "expected.json").read_text())


def undefined_as_coco(figures):
    return {name: -1 if np.isnan(value) else value for name, value in figures.items()}


@pytest.mark.parametrize(("name", "labels", "predictions"), COCO_SETS)
def test_coco_figures_and_counts_equal_pycocotools(shared, name, labels, predictions):
    wanted = expected(shared / name)["bbox"]
    run = load(shared / name / labels, shared / name / predictions).run()
    task, official, coco = run.tasks["images"], run.official("images"), protocol_named("coco")

    assert list(official.summary) == list(wanted["stats"])
    assert official.summary == pytest.approx(wanted["stats"], abs=1e-12)
    for cls, figures in wanted["per_class"].items():
        assert undefined_as_coco(official.classes.loc[cls, list(figures)]) == pytest.approx(figures, abs=1e-12)
    for least, cut in wanted["by_min_score"].items():
        kept = build_task(task.labels, task.predictions[task.predictions.score >= float(least)], coco)
        assert undefined_as_coco(coco.score(kept, task.score().matches.subset).summary) == pytest.approx(cut["stats"])
        for iou, counts in cut["counts"].items():
            live = task.score({"iou": float(iou.removeprefix("iou_")), "score": float(least)}).headline_metrics()
            assert [live[key] for key in ("tp", "fp", "fn")] == [counts[key] for key in ("tp", "fp", "fn")]
    assert not run.findings


@pytest.mark.parametrize(("protocol", "rule"), [("voc", "all_point"), ("voc07", "eleven_point")])
@pytest.mark.parametrize(("name", "labels", "predictions"), VOC_SETS)
def test_voc_figures_equal_the_devkit(shared, name, labels, predictions, protocol, rule):
    run = load(shared / name / labels, shared / name / predictions, protocol=protocol).run()
    official = run.official("images")
    by_iou = {key.removeprefix("iou_"): each[rule] for key, each in expected(shared / name).items() if "iou_" in key}
    assert len(by_iou) == 2
    for iou, wanted in by_iou.items():
        column = "AP" if iou == "0.5" else f"AP@{iou}"
        assert official.summary[f"m{column}"] == pytest.approx(wanted["mAP"], abs=1e-12)
        assert official.classes[column].dropna().to_dict() == pytest.approx(wanted["per_class"], abs=1e-12)
    assert not run.findings


@pytest.mark.parametrize(
    ("name", "figure", "value"),
    [
        ("coco_val2014_100", "AP", 0.5045807),
        ("coco_val2017_efficientdet", "AP", 0.3577696),
        ("yolo_voc_60", "AP", 0.4367597),
        ("voc_2012_60", "mAP", 0.7170542),
        ("voc_worked_example", "mAP", 0.0222222),
    ],
)
def test_one_tree_may_hold_both_sides(shared, name, figure, value):
    assert evaluate(shared / name, shared / name)["images"].official.summary[figure] == pytest.approx(value, abs=1e-6)


def test_yolo_predictions_take_their_scale_from_voc_labels(shared):
    part = evaluate(shared / "voc_2012_60/Annotations", shared / "yolo_voc_60/predictions")["images"]
    assert part.official.summary["mAP"] == pytest.approx(0.717, abs=0.005)


def test_the_demo_opens_without_warnings():
    project = Project.of(SETS / "camera")

    def only_boxes(side):
        return replace(side, sources={"images": side.sources["images"]})

    runs = {name: only_boxes(side) for name, side in project.runs.items()}
    evaluation = evaluate(load(replace(project, labels=only_boxes(project.labels), runs=runs, layouts={})))
    assert 0.2 < evaluation["images"].official.summary["AP"] < 0.9
    assert evaluation.warnings == []

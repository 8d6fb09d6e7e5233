import json

import numpy as np
import pytest

from bevlens.metrics import InputError, evaluate

ERRORS = {"trans_err": "ATE", "scale_err": "ASE", "orient_err": "AOE", "vel_err": "AVE", "attr_err": "AAE"}
SAMPLES = [
    ("nuscenes_mini", "results_lidar.json"),
    ("nuscenes_mini", "results_fastbev.json"),
    ("nuscenes_synthetic", "results.json"),
]


def assert_equals_devkit(official, expected):
    assert official["summary"]["mAP"] == pytest.approx(expected["mean_ap"], abs=1e-9)
    assert official["summary"]["NDS"] == pytest.approx(expected["nd_score"], abs=1e-9)
    for theirs, ours in ERRORS.items():
        assert official["summary"][f"m{ours}"] == pytest.approx(expected["tp_errors"][theirs], abs=1e-9)
    for name, row in official["classes"].items():
        assert [row[f"AP@{m}"] for m in (0.5, 1, 2, 4)] == pytest.approx(list(expected["label_aps"][name].values()))
        assert {theirs: row[ours] for theirs, ours in ERRORS.items()} == pytest.approx(
            expected["label_tp_errors"][name]
        )
        assert row["labels"] == expected["labels_after_filters"].get(name, 0)
        assert row["predictions"] == expected["predictions_after_filters"].get(name, 0)


@pytest.fixture
def edited(shared, tmp_path):
    """Scores the synthetic submission after a change to its results."""

    def score(change, **options):
        submission = json.loads((shared / "nuscenes_synthetic/results.json").read_text())
        change(submission["results"])
        (tmp_path / "results.json").write_text(json.dumps(submission))
        return evaluate(shared / "nuscenes_synthetic", tmp_path / "results.json", **options)

    return score


def first_boxes(results):
    return next(boxes for boxes in results.values() if len(boxes) > 2)


@pytest.mark.parametrize(("folder", "results"), SAMPLES)
def test_official_figures_equal_the_devkit_at_any_thresholds(shared, folder, results):
    expected = json.loads((shared / folder / "expected.json").read_text())[results]
    evaluation = evaluate(shared / folder, shared / folder / results, iou=0.7, angle=10, score=0.5)
    assert_equals_devkit(evaluation.to_dict()["boxes"]["official"], expected)


def test_a_submission_cut_at_a_score(shared, edited):
    def cut(results):
        for boxes in results.values():
            boxes[:] = [box for box in boxes if box["detection_score"] >= 0.3]

    expected = json.loads((shared / "nuscenes_synthetic/expected.json").read_text())["results.json@0.3"]
    assert_equals_devkit(edited(cut).to_dict()["boxes"]["official"], expected)


def test_the_split_is_the_submission_and_opens_at_two_metres(edited):
    evaluation = edited(lambda results: [results.popitem() for _ in range(5)])
    assert any("15 of 20 frames" in warning for warning in evaluation.warnings)
    assert len(evaluation.run.tasks["boxes"].frames) == 15
    assert evaluation["boxes"].settings["distance"] == 2


def test_a_bare_nan_velocity_is_read(edited):
    assert edited(lambda results: first_boxes(results)[0].update(velocity=[np.nan, np.nan]))["boxes"].summary["tp"] > 0


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("translation", [np.nan, 0, 0]),
        ("translation", [1, 2]),
        ("size", [1, -4, 1]),
        ("rotation", [0, 0, 0, 0]),
        ("detection_score", None),
        ("detection_score", "high"),
    ],
)
def test_a_corrupt_box_is_named(edited, field, value):
    with pytest.raises(InputError, match=rf"results\.json, frame \w+, row 2, field {field}"):
        edited(lambda results: first_boxes(results)[1].update({field: value}))


def test_a_sample_given_twice_is_named(shared, tmp_path):
    token = json.loads((shared / "nuscenes_synthetic/v1.0-mini/sample.json").read_text())[0]["token"]
    (tmp_path / "twice.json").write_text(f'{{"results": {{"{token}": [], "{token}": []}}}}')
    with pytest.raises(InputError, match=f"twice: {token}"):
        evaluate(shared / "nuscenes_synthetic", tmp_path / "twice.json")


@pytest.mark.parametrize("layout", [{}, {"indent": 2, "sort_keys": True}, {"separators": (",", ":")}])
def test_a_submission_is_the_same_however_it_is_cut_into_blocks(shared, tmp_path, monkeypatch, layout):
    folder = shared / "nuscenes_synthetic"
    submission = json.loads((folder / "results.json").read_text())
    (tmp_path / "results.json").write_text(json.dumps({"results": submission["results"], "meta": {}}, **layout))
    whole = evaluate(folder, tmp_path / "results.json").to_dict()
    monkeypatch.setattr("bevlens.metrics.readers.json_blocks.BLOCK_BYTES", 3000)
    assert evaluate(folder, tmp_path / "results.json").to_dict() == whole

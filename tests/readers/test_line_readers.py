"""Vector-map files in each form that people save, and the messages for broken ones."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scenes import counts

from bevlens.metrics import InputError, evaluate

LINE = [[0.0, 0.0], [10.0, 0.0]]
LABELS = {"GTs": [{"sample_token": "a", "vectors": [{"pts": LINE, "type": 0}]}]}
KEY = ("val", "segment", "a")


def maptr(*tokens, **changes):
    vectors = [{"pts": LINE, "type": 0, "confidence_level": 0.9}]
    vectors.append(vectors[0] | changes)
    return {"meta": {}, "results": [{"sample_token": token, "vectors": vectors} for token in tokens or "a"]}


def submission(**changes):
    return {"meta": {}, "results": {"a": {"vectors": [LINE, LINE], "scores": [0.9, 0.8], "labels": [1, 1]} | changes}}


def openlane(**lane):
    return {"results": {KEY: {"predictions": {"lane_centerline": [{"id": 0, "points": np.array(LINE)} | lane]}}}}


def scored(folder, labels, predictions):
    """Each side is bytes, or a document to be written as JSON."""
    for name, content in (("labels", labels), ("predictions", predictions)):
        (folder / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return evaluate(folder / "labels", folder / "predictions")


@pytest.mark.parametrize("version", [2, 3, 4, 5])
def test_streammapnets_pickles(tmp_path, version):
    labels = {"a": {0: [], 1: [np.array(LINE)], 2: []}, "b": {0: [np.array(LINE)], 1: [], 2: []}}
    predictions = submission(
        vectors=[np.array(LINE, np.float32)] * 2, scores=np.array([0.9, 0.8]), labels=[np.int64(1), np.int64(2)]
    )
    result = scored(tmp_path, pickle.dumps(labels, version), pickle.dumps(predictions, version))["polylines"]
    assert result.protocol.name == "streammapnet"
    assert result.classes["tp"].to_dict() == {"divider": 1, "ped_crossing": 0, "boundary": 0}
    assert counts(result) == (1, 1, 1)


def test_indented_json_from_windows(tmp_path):
    for predictions in (maptr(), submission()):
        saved = (json.dumps(side, indent=2, sort_keys=True).replace("\n", "\r\n") for side in (LABELS, predictions))
        assert counts(scored(tmp_path, *(text.encode("utf-8-sig") for text in saved))["polylines"]) == (1, 1, 0)


def test_a_file_without_lines_misses_everything(tmp_path):
    for predictions in ({"results": []}, submission(vectors=[], scores=[], labels=[])):
        result = scored(tmp_path, LABELS, predictions)["polylines"]
        assert (counts(result), result.official.summary["mAP"]) == ((0, 0, 1), 0)


def test_maptr_leaves_out_an_unknown_type_and_says_so(tmp_path):
    evaluation = scored(tmp_path, LABELS, maptr(type=7))
    assert counts(evaluation["polylines"]) == (1, 0, 0)
    assert any("type 7" in warning for warning in evaluation.warnings)


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        (maptr(pts=[[0, 0], [np.nan, 1]]), "frame a, row 2, field pts: point 2"),
        (maptr(pts=[[0, 0], [1, 1, 1]]), "frame a, row 2, field pts: point 2 has 3 numbers"),
        (maptr(pts=[[0, "1"]]), "frame a, row 2, field pts"),
        (maptr(pts=[]), "frame a, row 2, field pts"),
        (maptr(confidence_level=None), "frame a, row 2, field confidence_level"),
        (maptr(type="divider"), "frame a, row 2, field type"),
        (maptr("a", "a"), "given twice: a"),
        (json.dumps(maptr()).encode()[:-9], "complete"),
        (LABELS, "holds labels, but is given as predictions"),
        (submission(labels=[1, 3]), "frame a, row 2, field labels: found 3"),
        (submission(scores=[0.9]), "frame a, field scores: has 1 entries for 2 lines"),
        (submission(vectors=[[[0]], [[1]]]), "frame a, row 1, field vectors: point 1 has 1 numbers"),
        (pickle.dumps(submission(vectors=[LINE, np.full((2, 2), np.nan)])), "frame a, row 2, field vectors"),
        (pickle.dumps({"results": ["vectors"]}), "expected a dict"),
        (pickle.dumps(openlane()), "frame a, row 1: .*confidence"),
        (pickle.dumps(openlane(confidence=0.5, points=np.zeros(3))), "frame a, row 1, field points"),
        (pickle.dumps({"results": {KEY: {"predictions": ["lane_centerline"]}}}), "field lane_centerline: is missing"),
        (pickle.dumps(openlane(confidence=print)), "was not loaded"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_gets_a_message_naming_the_place(tmp_path, predictions, message):
    with pytest.raises(InputError, match=f"predictions.*{message}"):
        scored(tmp_path, LABELS, predictions)


@pytest.mark.parametrize("count", [1, 15, 16, 1000])
@pytest.mark.parametrize("width", [2, 3])
def test_points_are_read_to_the_last_bit(tmp_path, count, width):
    points = np.random.default_rng(count).normal(size=(count, width))
    points[0, 0] = 3
    written = [[3, *points[0, 1:]], *points[1:].tolist()]
    labels = {"GTs": [{"sample_token": "a", "vectors": [{"pts": written, "type": 0}]}]}
    np.testing.assert_array_equal(scored(tmp_path, labels, maptr()).run.tasks["polylines"].labels.points(0), points)


def test_a_short_point_is_not_made_up_for_by_a_long_one(tmp_path):
    with pytest.raises(InputError, match="point 2 has 1 numbers"):
        scored(tmp_path, LABELS, maptr(pts=[[0.0, 0.0], [1.0], [2.0, 0.0, 0.0]]))


def test_a_hole_is_a_line_of_its_own():
    outer, island, kerb = "(0 0, 30 0, 30 30, 0 0)", "(20 5, 25 5, 25 10, 20 5)", "LINESTRING (0 40, 9 40)"
    labels = pd.DataFrame({"frame": [1, 2], "class": "boundary", "geometry": [f"POLYGON ({outer}, {island})", kerb]})
    found = [f"LINESTRING {island}", f"LINESTRING {outer}", kerb]
    evaluation = evaluate(
        labels, pd.DataFrame({"frame": [1, 1, 2], "class": "boundary", "geometry": found, "score": 1})
    )
    summary = evaluation["polylines"].summary
    assert (summary["tp"], summary["fp"], summary["fn"], evaluation.warnings) == (3, 0, 0, [])

"""The figures of the official evaluators, on the shared sample files."""

import json

import numpy as np
import pytest

from bevlens.metrics import Subset, evaluate, load

PROTOCOLS = {"maptr": "maptr", "streammapnet": "streammapnet", "challenge2023": "hdmap"}
PAIRS = {
    "maptr": ("maptr-av2/gt.json", "maptr-av2/pred.json"),
    "challenge": ("hdmap-av2/annotations.json", "hdmap-av2/submission_vector.json"),
    "mixed": ("maptr-av2/gt.json", "hdmap-av2/submission_vector.json"),
    "mixed back": ("hdmap-av2/annotations.json", "maptr-av2/pred.json"),
}


def expected(shared, folder):
    return json.loads((shared / folder / "expected.json").read_text())


def assert_equal_metrics(study, wanted):
    official = evaluate(study)["polylines"].official
    assert official.summary["mAP"] == pytest.approx(wanted["mAP"], abs=1e-6)
    assert official.classes["AP"].to_dict() == pytest.approx(wanted["class_ap"], abs=1e-6)
    for threshold, by_class in wanted["by_threshold"].items():
        live = evaluate(study, chamfer=float(threshold))["polylines"].classes
        for name, figures in by_class.items():
            assert live.loc[name, "AP"] == pytest.approx(figures["ap"], abs=1e-6)
            assert live.loc[name, "tp"] == figures.get("tp", live.loc[name, "tp"])
            assert official.classes.loc[name, "labels"] == figures["num_gts"]
            assert official.classes.loc[name, "predictions"] == figures["num_preds"]
            if f"AP@{threshold}" in official.classes:
                assert official.classes.loc[name, f"AP@{threshold}"] == live.loc[name, "AP"]


@pytest.mark.parametrize("files", PAIRS)
@pytest.mark.parametrize("evaluator", PROTOCOLS)
def test_each_protocol_gives_its_evaluators_figures_from_any_format(shared, files, evaluator):
    study = load(*(shared / name for name in PAIRS[files]), protocol=PROTOCOLS[evaluator])
    assert_equal_metrics(study, expected(shared, "hdmap-av2" if files == "challenge" else "maptr-av2")[evaluator])


def test_labels_imply_their_protocol(shared):
    assert evaluate(*(shared / name for name in PAIRS["maptr"]))["polylines"].protocol.name == "maptr"
    assert evaluate(shared / "hdmap-av2", shared / "hdmap-av2")["polylines"].protocol.name == "hdmap"


def test_the_wide_streammapnet_setting_has_wider_thresholds(shared):
    study = load(*(shared / name for name in PAIRS["maptr"]), protocol="streammapnet_100x50")
    assert_equal_metrics(study, expected(shared, "maptr-av2")["streammapnet_100x50_thresholds"])


def test_lines_with_z_are_measured_as_maptrv2_does(shared):
    study = load(shared / "maptr-av2/gt_3d.json", shared / "maptr-av2/pred_3d.json")
    assert_equal_metrics(study, expected(shared, "maptr-av2")["maptrv2_3d_files"])


def test_a_file_without_its_low_scores(shared, tmp_path):
    document = json.loads((shared / "maptr-av2/pred.json").read_text())
    for sample in document["results"]:
        sample["vectors"] = [vector for vector in sample["vectors"] if vector["confidence_level"] >= 0.3]
    (tmp_path / "pred.json").write_text(json.dumps(document))
    study = load(shared / "maptr-av2/gt.json", tmp_path / "pred.json")
    assert_equal_metrics(study, expected(shared, "maptr-av2")["maptr_scores_at_least_0.3"])


def test_files_in_the_lidar_frame_are_turned_forward_and_score_the_same(shared, tmp_path):
    for name, key in (("gt.json", "GTs"), ("pred.json", "results")):
        document = json.loads((shared / "maptr-av2" / name).read_text())
        for vector in (vector for sample in document[key] for vector in sample["vectors"]):
            vector["pts"] = [[-y, x] for x, y in vector["pts"]]
        (tmp_path / name).write_text(json.dumps(document))
    turned, original = load(tmp_path, tmp_path), load(*(shared / name for name in PAIRS["maptr"]))
    for side in ("labels", "predictions"):
        ours, theirs = (getattr(study.run().tasks["polylines"], side) for study in (turned, original))
        assert (ours.vertices.xyz == theirs.vertices.xyz).all()
        assert "turned" in ours.origin.format
        assert "turned" not in theirs.origin.format


@pytest.mark.parametrize("evaluator", PROTOCOLS)
def test_edge_cases(shared, evaluator):
    for case, by_evaluator in expected(shared, "maptr-edge").items():
        # MapTR pairs frames by position, which is a fault; the others pair them by token.
        by_position = evaluator == "maptr" and case in ("frames_out_of_order", "missing_frame")
        wanted = by_evaluator["streammapnet" if by_position else evaluator]
        folder = shared / "maptr-edge" / case
        official = evaluate(folder, folder, protocol=PROTOCOLS[evaluator])["polylines"].official
        if "error" in wanted:
            assert "one point" in official.warnings[0]
            continue
        assert official.summary["mAP"] == pytest.approx(wanted["mAP"], abs=1e-6), case
        for name, aps in wanted["ap_at_thresholds"].items():
            assert list(official.classes.loc[name, ["AP@0.5", "AP@1.0", "AP@1.5"]]) == pytest.approx(aps), case


@pytest.mark.parametrize("names", [("gt.pkl", "pred.pkl"), ("gt.json", "pred.json"), ("gt.pkl", "pred.json"), ("", "")])
def test_openlane_lane_detection(shared, names):
    wanted = expected(shared, "openlane-av2")
    summary = evaluate(*(shared / "openlane-av2" / name for name in names))["polylines"].official.summary
    aps = {f"AP@{threshold}": ap for threshold, ap in wanted["ap_by_threshold"].items()}
    assert summary == pytest.approx({"DET_l": wanted["DET_l"], **aps}, abs=1e-6)


def test_openlane_gives_no_figure_for_an_empty_subset(shared):
    run = load(shared / "openlane-av2/gt.pkl", shared / "openlane-av2/pred.pkl").run()
    for subset in (Subset(classes=("car",)), Subset(range_m=(900, 1000))):
        assert np.isnan(run.official("polylines", subset).summary["DET_l"])

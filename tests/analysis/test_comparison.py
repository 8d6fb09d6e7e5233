import json

import numpy as np
import pandas as pd
import pytest
from scenes import car, labelled, predicted
from tuned_scenes import synthetic_labels, synthetic_run

from bevlens.demo_data import DEMOS
from bevlens.metrics import InputError, Subset, evaluate, load
from bevlens.metrics.analysis.changes import frame_changes
from bevlens.metrics.comparison import compare
from bevlens.metrics.gate import check_gate, gate_rules

CANDIDATE = "predictions 2"


@pytest.fixture(scope="module")
def demo():
    return load(DEMOS["Synthetic driving demo"])


def small(labels, before, after, **options):
    return compare(load(labelled(*labels), predicted(*before), predicted(*after)), draws=20, **options)


def failures(comparisons, saved, max_drop=None):
    checks = check_gate(comparisons, gate_rules(saved, list(comparisons), max_drop))
    return [(check.task, check.scope) for check in checks if not check.passed]


def test_objects_fixed_and_broken_by_hand():
    labels = [car(x=10), car(x=20), car(x=30), car(x=40)]
    before = [car(x=10), car(x=20, score=0.7), car(y=20), car(y=30), car(y=40, cls="bus"), car(frame="empty")]
    after = [car(y=40, cls="van"), car(y=21.5, score=0.8), car(x=10), car(x=30), car(x=20, score=0.1)]
    comparison = small(labels, before, after, score=0.5)["boxes"]
    changes = comparison.changes(CANDIDATE)
    assert changes.counts() == {"broken": 1, "fixed": 1, "new_fp": 1, "vanished_fp": 3}
    assert changes.table("broken").to_numpy().tolist() == [["f1", "car", 0.7, 20.0]]
    assert changes.table("fixed")["range_m"].tolist() == [30]
    assert changes.table("new_fp")["class"].tolist() == ["van"]
    assert frame_changes(*comparison.results.values()).to_numpy().tolist() == [["f1", 5, 4, -1]]
    causes = comparison.differences(CANDIDATE).causes["difference"]
    assert causes[causes != 0].to_dict() == {"background": -2, "low_score": 1, "missed": -1}


@pytest.mark.parametrize("task", ["boxes", "polylines", "occupancy"])
def test_the_demo_is_found_worse_in_the_rain(demo, task):
    comparison = compare(demo)[task]
    worse = comparison.differences("candidate").worse
    assert worse.loc[0, ["dimension", "bin"]].tolist() == ["weather", "rain"]
    assert not worse["bin"].isin(["clear", "day"]).any()
    rainy = Subset(frames=tuple(demo.frames.ids[demo.frames.extra["weather"] == "rain"]))
    for run in ("baseline", "candidate"):
        alone = demo.run(run).tasks[task].score({}, rainy).headline_metrics()
        assert worse.loc[0, run] == pytest.approx(alone[worse.loc[0, "metric"]])


def test_runs_that_differ_by_luck_are_seldom_called_worse():
    labels = synthetic_labels(0, scenes=12)
    comparison = compare(load(labels, *(synthetic_run(labels, seed) for seed in range(13))), draws=100)["boxes"]
    assert sum(len(comparison.differences(name).worse) > 0 for name in comparison.candidates) <= 1


@pytest.mark.parametrize("name", DEMOS)
def test_every_task_is_compared_at_the_figures_of_eval(name):
    study = load(DEMOS[name])
    evaluation = evaluate(study, run="candidate")
    for task, comparison in compare(study, draws=20).items():
        found = json.loads(json.dumps(comparison.to_dict(), allow_nan=False))["candidates"]["candidate"]
        for figure, row in found["summary"].items():
            assert row["candidate"] == pytest.approx(evaluation[task].summary[figure])
        if "objects" in found:
            before, after = (np.sum(result.counts, axis=1) for result in comparison.results.values())
            counts = found["objects"]
            assert [counts["fixed"] - counts["broken"], counts["new_fp"] - counts["vanished_fp"]] == [
                *(after - before)[:2]
            ]


def test_leaderboard_ranks_runs_and_carries_their_facts(demo):
    board = compare(demo)["boxes"].leaderboard()
    assert board["mAP"].is_monotonic_decreasing
    assert board.loc["candidate", ["fps", "gflops", "parameters_m"]].tolist() == [19, 245, 47]
    assert "latency_ms" not in board


def test_gate_allows_a_drop_of_exactly_the_limit():
    labels = [car(x=10 * place) for place in range(10)]
    comparisons = small(labels, labels[:8], labels[:7])
    assert failures(comparisons, {}, 0.1) == []
    assert (
        failures(comparisons, {"max_drop": 0.5}, 0.09) == failures(comparisons, {"max_drop": 0.09}) == [("boxes", "")]
    )
    check = check_gate(comparisons, gate_rules({}, ["boxes"], 0.01))[0]
    assert str(check) == f"{CANDIDATE}: boxes mAP fell by 0.1000, from 0.8000 to 0.7000; the limit is 0.01."


def test_gate_rules_by_class_and_slice(demo):
    near, far = car(cls="van", x=5), car(x=40)
    comparisons = small([near, far], [near], [far])
    assert failures(comparisons, {"max_drop": 0, "boxes": {"classes": {"*": 0.1}}}) == [("boxes", "class van")]
    assert failures(comparisons, {"boxes": {"classes": {"*": 0.1, "Van": 1}}}) == []
    rules = {"occupancy": {"slices": {"weather": {"*": 0.01}}}}
    assert failures(compare(demo), rules) == [("occupancy", "weather rain")]


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ({"maxdrop": 0.1}, "found 'maxdrop'"),
        ({"max_drop": -1}, "max_drop"),
        ({"max_drop": float("nan")}, "max_drop"),
        ({"boxes": 0.1}, "must be a table"),
        ({"boxes": {"classes": {"cars": 0.1}}}, "class 'cars'"),
        ({"boxes": {"slices": {"weather": {"rain": 0.1}}}}, "slice 'weather'"),
        ({"boxes": {"slices": {"range": {"near": 0.1}}}}, "10 to 20 m"),
    ],
)
def test_a_rule_that_names_nothing_is_refused(saved, message):
    with pytest.raises(InputError, match=message):
        failures(small([car()], [car()], [car()]), saved)


def test_gate_does_not_pass_on_nothing_though_the_benchmark_scores_it_zero():
    study = load(labelled(car()), predicted(car()), predicted(car()), protocol="nuscenes")
    with pytest.raises(InputError, match="no labels count"):
        failures(compare(study, subset=Subset(range_m=(20, 30))), {}, 0.01)


def test_runs_on_different_frames_are_refused_unless_allowed():
    labels = [car(), car(frame="f2")]
    with pytest.raises(InputError, match=r"predictions 2 lacks 1 of 2 \(f2\)"):
        small(labels, labels, labels[:1])
    assert small(labels, labels, labels[:1], allow_different_frames=True)["boxes"].headline(CANDIDATE).value == 0.5
    assert small(labels, labels, labels[:1], subset=Subset(frames=("f1",)))["boxes"].coverage == ""


def test_nuscenes_is_gated_on_its_official_map(shared):
    folder = shared / "nuscenes_mini"
    study = load(folder, folder / "results_lidar.json", folder / "results_fastbev.json")
    comparison = compare(study, allow_different_frames=True, draws=20)["boxes"]
    official = {name: run.official("boxes", comparison.subset).summary["mAP"] for name, run in study.runs.items()}
    assert comparison.leaderboard()["nuScenes mAP"].to_dict() == official
    [check] = check_gate({"boxes": comparison}, gate_rules({}, ["boxes"], 0.01))
    assert (check.baseline, check.candidate) == tuple(official.values())


def test_splits_of_different_size_are_compared_on_the_frames_of_both(shared, tmp_path):
    folder = shared / "nuscenes_mini"
    document = json.loads((folder / "results_lidar.json").read_text())
    document["results"] = dict(list(document["results"].items())[3:])
    (tmp_path / "fewer.json").write_text(json.dumps(document))
    study = load(folder, folder / "results_lidar.json", tmp_path / "fewer.json")
    comparison = compare(study, allow_different_frames=True, draws=20)["boxes"]
    assert "fewer lacks 3 of" in comparison.coverage
    assert not any(comparison.changes("fewer").counts().values())
    pd.testing.assert_series_equal(*(row for _, row in comparison.leaderboard().iterrows()), check_names=False)

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scenes import car, labelled, predicted
from tuned_scenes import synthetic_labels, synthetic_run

from bevlens.demo_data import DEMOS
from bevlens.metrics import InputError, Subset, evaluate, load
from bevlens.metrics.analysis.changes import CELL_CAUSES, Condition, frame_changes
from bevlens.metrics.comparison import compare
from bevlens.metrics.gate import check_gate, gate_rules
from bevlens.metrics.stored import compare_with_stored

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
        ({"maxdrop": 0.1}, "Did you mean max_drop"),
        ({"metrics": {"mAP": {"min": 0}}}, r"write \[gate.boxes.metrics\]"),
        ({"Boxes": {}}, "Did you mean boxes"),
        ({"boxes": {"metric": {}}}, "Did you mean metrics"),
        ({"boxes": {"metrics": {"recall": 0.7}}}, "must give a limit"),
        ({"boxes": {"metrics": {"recall": {}}}}, "must give a limit"),
        ({"boxes": {"metrics": {"recall": {"max_fall": 0.1}}}}, "recall.max_fall"),
        ({"boxes": {"metrics": {"recal": {"min": 0.1}}}}, "Did you mean recall"),
        ({"boxes": {"metrics": {"NDS": {"min": 0.1}}}}, "Choose from tp"),
        ({"boxes": {"metrics": {"recall": {"min": 0.9, "max": 0.1}}}}, "no run could pass"),
        ({"boxes": {"metrics": {"velocity_error_mps": {"max_rise": 1}}}}, "has no value"),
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


@pytest.mark.parametrize(
    ("limits", "said"),
    [
        ({"recall": {"min": 0.7, "max_drop": 0.1}}, None),
        ({"recall": {"min": 0.71}}, "recall is 0.7000; the floor is 0.71."),
        ({"fn": {"max": 2}}, "fn is 3; the ceiling is 2."),
        ({"fn": {"max_rise": 1}}, None),
        ({"live": {"fn": {"max_rise": 0}}}, "fn rose by 1, from 2 to 3; the limit is 0."),
        ({"velocity_error_mps": {"max": 1}}, "velocity_error_mps is undefined; the ceiling is 1."),
    ],
)
def test_any_metric_is_gated_by_fall_rise_floor_or_ceiling(limits, said):
    labels = [car(x=10 * place) for place in range(10)]
    checks = check_gate(small(labels, labels[:8], labels[:7]), gate_rules({"boxes": {"metrics": limits}}, ["boxes"]))
    assert checks and [str(each) for each in checks if not each.passed] == [f"{CANDIDATE}: boxes {said}"] * bool(said)


def test_the_changes_of_one_class_slice_or_cause():
    labels = [car(x=5), car(x=15, cls="van"), car(x=25), car(x=35)]
    before, after = [*labels[:3], car(y=45, cls="van")], [labels[3], car(x=5, score=0.1), car(x=-12)]
    changes = small(labels, before, after, score=0.5)["boxes"].changes(CANDIDATE)

    def counts(*where):
        return list(changes.counts(Condition(*where)).values())

    assert list(changes.counts().values()) == [3, 1, 1, 1]
    assert counts("class", "van") == [1, 0, 0, 1]
    assert counts("range", "10 to 20 m") == [1, 0, 1, 0]
    assert counts("cause", "low_score") == [1, 0, 0, 0]
    assert counts("cause", "missed") == [2, 1, 0, 0]


def test_the_changed_frames_of_grids_add_up_by_slice_and_cause(demo):
    runs = [run.tasks["occupancy"].score() for run in demo.runs.values()][:2]
    parts = {"weather": set(demo.frames.extra["weather"]), "cause": CELL_CAUSES}
    for dimension, bins in parts.items():
        each = [frame_changes(*runs, Condition(dimension, name))["difference"].sum() for name in bins]
        assert sum(each) == frame_changes(*runs)["difference"].sum() != each[0]


def test_checkpoints_come_in_order_and_a_class_that_fell_from_its_best_is_named(tmp_path):
    labels = [car(), *(car(cls="pedestrian", y=5.0 * place) for place in range(1, 5))]
    labelled(*labels).to_csv(tmp_path / "labels.csv", index=False)
    found = {"epoch_1": 1, "epoch_10": 2, "epoch_2": 5}
    for name, count in found.items():
        predicted(*labels[:count]).to_csv(tmp_path / f"{name}.csv", index=False)
    board = compare(load(tmp_path / "labels.csv", *(tmp_path / f"{name}.csv" for name in found)))["boxes"]
    assert board.by_class.loc["pedestrian"].to_dict() == {"epoch_1": 0, "epoch_2": 1, "epoch_10": 0.25}
    assert list(board.by_step.index) == ["epoch_1", "epoch_2", "epoch_10"]
    assert board.fallen_classes().to_dict("index") == {"pedestrian": {"best_run": "epoch_2", "best": 1, "last": 0.25}}

    runs = (f'runs.{name} = {{ path = "{name}.csv", step = {step} }}' for step, name in enumerate(found))
    (tmp_path / "bevlens.toml").write_text("\n".join(['labels.path = "labels.csv"', *runs]))
    board = compare(load(tmp_path))["boxes"]
    assert board.in_order == list(found) and board.fallen_classes().empty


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
    check, *_ = check_gate({"boxes": comparison}, gate_rules({}, ["boxes"], 0.01))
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


def test_a_comparison_is_pickled_and_shows_its_leaderboard():
    boxes = small([car(), car(x=30)], [car(), car(x=30)], [car()], iou=0.7)["boxes"]
    again = pickle.loads(pickle.dumps(boxes))
    assert again.to_dict() == boxes.to_dict()
    assert repr(again).splitlines()[-1].split()[-4:] == ["0.500", "0.667", "1.000", "0.500"]


def test_a_stored_result_comes_first_and_holds_for_its_own_zones(tmp_path):
    def study(reach):
        outline = [[40, -5], [reach, -5], [reach, 5], [40, 5], [40, -5]]
        (tmp_path / "zone.json").write_text(json.dumps({"type": "Polygon", "coordinates": [outline]}))
        runs = dict.fromkeys(("b", "a"), predicted(car(), car(x=60)))
        return load(labelled(car()), runs, rules={"boxes": {"zones": tmp_path / "zone.json"}})

    (stored := tmp_path / "release.json").write_text(json.dumps(evaluate(study(50)).to_dict()))
    assert compare_with_stored(study(50), stored)["boxes"].in_order == ["release", "a", "b"]
    with pytest.raises(InputError, match="other settings: for boxes, rules"):
        compare_with_stored(study(70), stored)


def test_classes_of_tracks_are_not_said_to_lack_scenes():
    labels = labelled(*(car(frame=frame) for frame in range(60)))
    labels = labels.assign(scene=np.arange(60) // 10, track=1)
    runs = {"old": labels.assign(score=1.0), "new": labels.assign(score=1.0, track=np.arange(60) // 3)}
    differences = compare(load(labels, runs), draws=20)["tracks"].differences("new")
    assert differences.can_tell and differences.classes["difference"].max() < -0.1 and differences.unjudged.empty


def test_a_candidate_that_has_lost_its_track_ids_is_named():
    labels = labelled(car()).assign(track=1)
    comparisons = compare(load(labels, old=labels.assign(score=1.0), new=predicted(car())), draws=20)
    assert comparisons["boxes"].warnings == ["new has no tracks, so they are neither compared with old's nor gated."]
    with pytest.raises(InputError, match="needs tracks in the labels and in every run"):
        gate_rules({"tracks": {"max_drop": 0.01}}, list(comparisons))

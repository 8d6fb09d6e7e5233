import numpy as np
import pytest
from scenes import car, labelled, predicted
from tuned_scenes import synthetic_labels, synthetic_run

from bevlens.dashboard.presenters.steps import STEPS, score_steps
from bevlens.metrics import InputError, Subset, load
from bevlens.metrics.analysis.solver import ALL_CLASSES, Goal, solve
from bevlens.metrics.analysis.tuning.suppressed import suppression_effect
from bevlens.metrics.analysis.tuning.sweeps import against_score, angle_sweep, match_sweep, reliability

SCORES = np.arange(101) / 100


def task_of(labels, predictions):
    return load(labels, predictions).run().tasks["boxes"]


def small(labels, predictions):
    return task_of(labelled(*labels), predicted(*predictions))


@pytest.fixture(scope="module")
def task():
    labels = synthetic_labels(1, scenes=5)
    return task_of(labels, synthetic_run(labels, 2))


def figures(task, options, subset=Subset()):  # noqa: B008
    found = task.score(options, subset).headline_metrics()
    return found | {"fp_per_frame": found["fp"] / subset.keeps_frames(task.frames).sum()}


def test_figures_against_score_are_those_of_the_slider(task):
    subset = Subset(scenes=("s0", "s3"), range_m=(0, 40))
    table = against_score(task.score({}, subset).matches, SCORES)
    for score, row in table.iloc[::7].iterrows():
        expected = figures(task, {"score": score}, subset)
        assert row.to_dict() == pytest.approx({name: expected[name] for name in row.index}, nan_ok=True)


def test_sweeps_match_afresh_under_the_other_gates(task):
    matches = task.score({"angle": 5, "iou": 0.3}).matches
    by_iou, by_angle = match_sweep(matches, STEPS["iou"], SCORES), angle_sweep(matches, STEPS["angle"], SCORES)
    assert by_iou.mean_ap() == pytest.approx([figures(task, {"iou": v, "angle": 5})["mAP"] for v in by_iou.values])
    assert by_angle.mean_ap() == pytest.approx(
        [figures(task, {"iou": 0.3, "angle": v})["mAP"] for v in by_angle.values]
    )
    there = task.score({"iou": 0.6, "angle": 5, "score": 0.57})
    assert by_iou.f1_grid().loc[0.6, 0.57] == there.headline_metrics()["f1"]
    assert by_iou.f1_grid(1).loc[0.6, 0.57] == there.classes()["f1"].iloc[1]


@pytest.mark.parametrize("goal", [Goal(), Goal("f_score", 0.5), Goal("precision", 0.8), Goal("fp_per_frame", 0.7)])
@pytest.mark.parametrize("subset", [Subset(), Subset(classes=("van",), range_m=(0, 30), scenes=("s1", "s2", "s4"))])
def test_solver_equals_trying_every_score(task, goal, subset):
    def merit(found):
        if goal.kind == "f_score":
            weight = goal.value**2
            return (1 + weight) * found["tp"] / ((1 + weight) * found["tp"] + weight * found["fn"] + found["fp"])
        allowed = found["precision"] >= goal.value if goal.kind == "precision" else found["fp_per_frame"] <= goal.value
        return found["recall"] if allowed else 0

    solution = solve(task.score({}, subset).matches, goal)
    chosen = figures(task, solution.applied_to({}), subset)
    best = max(merit(figures(task, {"score": score}, subset)) for score in np.unique(task.predictions.score))
    assert merit(chosen) == pytest.approx(best) and best > 0
    assert solution.fitted.loc[ALL_CLASSES, ["tp", "fp", "fn"]].tolist() == [chosen[k] for k in ("tp", "fp", "fn")]


def test_each_class_is_solved_as_if_alone(task):
    solution = solve(task.score().matches, Goal("precision", 0.8), per_class=True)
    scored = task.score(solution.applied_to({"score": 0.99})).classes()
    for name in ("car", "van"):
        alone = solve(task.score({}, Subset(classes=(name,))).matches, Goal("precision", 0.8)).fitted
        assert scored.loc[name, ["tp", "fp"]].tolist() == alone.loc[ALL_CLASSES, ["tp", "fp"]].tolist()


def test_one_threshold_replaces_class_scores_but_not_class_overlaps(task):
    options = solve(task.score().matches, Goal()).applied_to({"classes": {"car": {"score": 0.9, "iou": 0.7}}})
    assert options["classes"] == {"car": {"iou": 0.7}}


def test_threshold_is_short_but_keeps_the_same_boxes():
    task = small([car()], [car(score=0.43219), car(x=30, score=0.4312)])
    assert solve(task.score().matches, Goal()).applied_to({})["score"] == 0.432


def test_solver_says_why_a_goal_cannot_be_met():
    matches = small([car()], [car(x=30, score=0.9), car(score=0.5)]).score().matches
    precise, quiet = solve(matches, Goal("precision", 0.9)), solve(matches, Goal("fp_per_frame", 0.5))
    assert precise.unmet == {ALL_CLASSES: "no threshold gives a precision above 0.500"}
    assert "1 false positives per frame" in quiet.unmet[ALL_CLASSES]
    assert precise.applied_to({"score": 0.2}) == {"score": 0.2}
    assert precise.held_out is None
    with pytest.raises(InputError, match="precision in 0"):
        Goal("precision", 90)


@pytest.mark.parametrize("per_class", [False, True])
def test_solver_on_nothing(per_class):
    solution = solve(small([car()], []).score({}, Subset(range_m=(90, 99))).matches, Goal(), per_class=per_class)
    assert solution.fitted["score"].isna().all()


def test_held_out_scenes_are_scored_at_the_threshold_of_the_others(task):
    goal, scenes, total = Goal("precision", 0.8), task.frames.scenes, np.zeros(3)
    for scene in scenes:
        others = Subset(scenes=tuple(name for name in scenes if name != scene))
        options = solve(task.score({}, others).matches, goal).applied_to({})
        total += np.sum(task.score(options, Subset(scenes=(scene,))).counts, axis=1)
    solution = solve(task.score().matches, goal)
    assert (solution.held_out_by, solution.parts) == ("scenes", 5)
    assert solution.held_out.loc[ALL_CLASSES, ["tp", "fp", "fn"]].tolist() == total.tolist()


def test_calibration_error_by_hand():
    guesses = [car(score=0.9), car(x=30, score=1.0), car(x=50, score=0.3), car(x=70, score=0.3)]
    found = reliability(small([car(), car(x=50)], guesses).score({"score": 0.95}).matches)
    assert found.bins["predictions"].tolist() == [0, 0, 0, 2, 0, 0, 0, 0, 0, 2]
    assert found.error == pytest.approx((abs(0.95 - 0.5) + abs(0.3 - 0.5)) / 2)


def test_logits_have_no_calibration_but_can_be_swept():
    matches = small([car()], [car(score=3.5), car(x=30, score=-1.2)]).score().matches
    table = against_score(matches, score_steps(matches.task))
    assert reliability(matches) is None
    assert table.loc[[-1.2, 0, 3.5], ["tp", "fp"]].to_numpy().tolist() == [[1, 1], [1, 0], [1, 0]]


def test_suppression_names_the_boxes_that_go():
    guesses = [car(), car(x=10.5, score=0.8), car(cls="van", score=0.7), car(x=10.2, score=0.1)]
    outcomes = small([car(), car(cls="van")], guesses).score({"score": 0.5, "nms": 0.9})
    within, across = suppression_effect(outcomes, 0.5), suppression_effect(outcomes, 0.5, across_classes=True)
    assert outcomes.task.predictions.score[within.removed].tolist() == [0.8]
    assert within.metrics().loc["fp"].tolist() == [1, 0]
    assert (len(across.removed), across.were_right, across.frames().tolist()) == (2, 1, [0])


def test_a_frame_without_labels_is_held_out_with_its_neighbours():
    """Frames 0 and 2 need a low threshold. With frame 1 between them, each is fitted on the other."""
    labels = [car(frame=i) for i in range(10) if i != 1]
    predictions = [car(frame=i, score=0.9 if i > 2 else 0.2) for i in range(10) if i != 1]
    task = small(labels, [*predictions, car(frame=1, score=0.1)])
    assert solve(task.score().matches, Goal()).held_out.loc[ALL_CLASSES, "tp"] == 9

import pytest
from scenes import car, counts, labelled, predicted, scored

from bevlens import metrics
from bevlens.metrics import InputError, Subset, evaluate, load
from bevlens.metrics.analysis.failures.causes import diagnose
from bevlens.metrics.analysis.object_table import object_table
from bevlens.metrics.analysis.solver import Goal, solve
from bevlens.metrics.comparison import compare

SCENE = [car(), car(cls="bus", x=30), car(x=60)]


def test_a_subset_may_be_given_in_lists():
    subset = Subset(classes=["car"], range_m=[0, 50])
    assert counts(scored(SCENE, SCENE, subset=subset)["boxes"]) == (1, 0, 0)
    study = load(labelled(*SCENE), predicted(*SCENE), predicted(car()))
    assert compare(study, subset=subset)["boxes"].leaderboard()["recall"].tolist() == [1, 1]


def test_thresholds_for_no_task_are_refused():
    with pytest.raises(InputError, match=r"'box' is none\. Choose from boxes"):
        scored(SCENE, SCENE, thresholds={"box": {"iou": 0.7}})


@pytest.mark.parametrize("given", [{"protocol": "nuscenes"}, {"predictions": predicted(car())}])
def test_a_loaded_study_takes_no_other_inputs(given):
    with pytest.raises(InputError, match="loaded study"):
        evaluate(load(labelled(*SCENE), predicted(*SCENE)), **given)


def test_an_evaluation_is_a_mapping_by_task():
    evaluation = scored(SCENE, SCENE)
    assert ("boxes" in evaluation, "masks" in evaluation, evaluation.get("masks")) == (True, False, None)
    assert dict(evaluation) == {"boxes": evaluation["boxes"]}


def test_the_public_names_are_those_of_the_documented_modules():
    assert (metrics.compare, metrics.solve, metrics.Goal, metrics.object_table) == (compare, solve, Goal, object_table)
    assert all(hasattr(metrics, name) for name in metrics.__all__)


def test_results_at_the_same_thresholds_share_their_diagnosis():
    task = load(labelled(*SCENE), predicted(car())).run().tasks["boxes"]
    assert diagnose(task.score({"iou": 0.5})) is diagnose(task.score())
    assert diagnose(task.score({"score": 0.1})) is not diagnose(task.score())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda study: compare("bevlens.toml"), "takes a loaded study"),
        (lambda study: compare(study)["boxes"].differences("newer"), "Choose from old, new"),
        (lambda study: evaluate(study, thresholds=0.5), "where a dict belongs"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call(load(labelled(*SCENE), old=predicted(*SCENE), new=predicted(*SCENE)))

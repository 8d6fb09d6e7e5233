import pytest
from scenes import car, counts, labelled, predicted, scored

from bevlens.metrics import InputError, Subset, evaluate, load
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

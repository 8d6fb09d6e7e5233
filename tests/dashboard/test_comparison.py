import re

import pytest
from scenes import car, labelled, predicted

from bevlens.dashboard.charts.comparison import difference_chart
from bevlens.dashboard.presenters import wording
from bevlens.dashboard.presenters.study import SharedStudy
from bevlens.metrics import compare
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.study import load

CLASSES = ("bus", "car", "truck", "van")


@pytest.fixture
def study(tmp_path):
    boxes = [car(cls=name, x=10.0 * n) for n, name in enumerate(CLASSES, 1)]
    labelled(*boxes).to_csv(tmp_path / "labels.csv", index=False)
    predicted(*boxes).to_csv(tmp_path / "old.csv", index=False)
    predicted(*boxes[1:]).to_csv(tmp_path / "new.csv", index=False)
    return load(tmp_path / "labels.csv", tmp_path / "old.csv", tmp_path / "new.csv")


def compared(study, own):
    classes = {name: {"score": 0.7} for name in own}
    options = {"old": {"score": 0.3, "classes": classes}, "new": {"score": 0.4, "classes": classes}}
    return SharedStudy(study).comparison("boxes", options, Subset())


@pytest.mark.parametrize(
    ("own", "said"),
    [
        ((), ("≥ 0.3", "≥ 0.4")),
        (("car",), ("≥ 0.3 (car 0.7)", "≥ 0.4 (car 0.7)")),
        (CLASSES, ()),
    ],
)
def test_the_leaderboard_gives_each_runs_score_where_those_in_force_differ(study, own, said):
    presenter = compared(study, own)
    assert presenter.settings_note() == f"BEV IoU ≥ 0.5, {'each run at its own score' if said else 'score by class'}"
    assert tuple(re.findall(r"<td>(≥.*?)</td>", presenter.leaderboard())) == said


def test_many_exceptions_are_counted(study):
    result = compared(study, CLASSES[:3]).comparison.results["old"]
    assert wording.score_text(result.task, result.options) == "≥ 0.3 (3 classes have their own)"


def test_a_change_of_one_failure_has_whole_ticks(study):
    causes = compared(study, ()).comparison.differences("new").causes
    assert difference_chart(causes, "", whole=True)["layout"]["xaxis"]["dtick"] == 1


def test_the_rounding_errors_between_equal_runs_do_not_fill_the_chart():
    labels, run = labelled(*(car(frame=n, scene=n) for n in range(9))), predicted(*(car(frame=n) for n in range(8)))
    classes = compare(load(labels, {"old": run, "new": run}))["boxes"].differences("new").classes
    assert 0 < classes["high"].max() < 1e-6
    assert difference_chart(classes, "")["layout"]["xaxis"]["range"] == [-0.01, 0.01]

"""The Compare page and the report show each run at its own thresholds, against the chosen baseline."""

import html
import json
import re

import numpy as np
import pytest
from drives import drive, model
from scenes import car, labelled, predicted

from bevlens.dashboard.charts.comparison import class_trends, run_colours
from bevlens.dashboard.components import run_pair
from bevlens.dashboard.components.failure_list import FailureList
from bevlens.dashboard.components.tuner import Tuner
from bevlens.dashboard.html import comparison as words
from bevlens.dashboard.launch import Overrides
from bevlens.dashboard.presenters.study import SharedStudy
from bevlens.dashboard.presenters.wording import subset_note
from bevlens.dashboard.state import Channel, State
from bevlens.dashboard.view import View
from bevlens.demo_data import SETS
from bevlens.metrics import Subset, compare, load


def viewing(study, **query):
    return View(State(query), SharedStudy(study), Overrides(), Channel())


def said(view):
    """The words of the report on the candidate."""
    report = run_pair.report(view, run_pair.candidate_of(view))
    return html.unescape(re.sub(r"<[^>]*>", " ", report.partition("<body>")[2].partition("<script>")[0]))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("alice"), np.random.default_rng(0)
    labels = drive(random, 8, frames=2)
    old, new = model(random, labels, 0.4), model(random, labels, 0.95)
    for name, table in {"labels": labels, "old": old.assign(score=old["score"] / 2), "new": new}.items():
        table.drop(columns="object").to_csv(folder / f"{name}.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def study(folder):
    return load(*(folder / f"{name}.csv" for name in ("labels", "old", "new")))


def test_the_report_has_the_pages_baseline_and_subset_and_no_folder(study, folder):
    text = said(viewing(study))
    assert "new against old. Better overall" in text and "Over the whole set" in text
    assert 'path = "labels.csv"' in text and folder.name not in text
    text = said(viewing(study, baseline="new", range="[0,40]"))
    assert "old against new. Worse overall" in text and "whole set" not in text and "Newly broken" in text
    assert "within 20 m" in said(viewing(study, range="[0,20]"))


def test_inputs_in_memory_get_a_report_too():
    assert "It finds 100 of every 100 cars" in said(viewing(load(labelled(car()), predicted(car()))))


def test_the_reports_legend_and_table_heads_fit_its_task():
    text = said(viewing(load(SETS / "camera"), classes='["road","car"]'))
    assert "wrong class" in text and "COCO Before" in " ".join(text.split())


def test_a_task_in_the_picture_claims_no_range():
    subset = Subset(classes=("car",), range_m=(0, 20))
    assert subset_note(subset, "masks") == "; subset: classes car" and "20 m" in subset_note(subset, "boxes")


def test_a_list_of_matches_is_not_taken_for_false_positives(study):
    def listed(*cell):
        return FailureList(viewing(study, **{"only.cell": json.dumps(["boxes", *cell])}), "boxes")

    assert listed("car", "car").holds_others and not listed("car", "background").holds_others


def test_the_score_slider_shows_the_span_of_the_runs_until_it_is_moved(study):
    def slider(view):
        return run_pair.for_all_runs(view, view.presenter("boxes").score_slider())

    view = viewing(study)
    low, high = (view.options("boxes", run)["score"] for run in study.runs.values())
    assert low < high and slider(view).text == f"{low:g} to {high:g}"
    assert slider(viewing(study, **{"boxes.score": "0.3"})).text == "≥ 0.30"


def test_a_classes_score_stays_with_its_run_and_its_overlap_is_shared(study):
    view = viewing(study)
    for name, values in (("old", {"score": 0.2, "iou": 0.7}), ("new", {"score": 0.6})):
        view = view.afresh()
        Tuner(view, view.presenter("boxes", study.run(name)), "car").set(**values)
        if name == "old":
            assert view.options("boxes", study.run("new"))["classes"] == {"car": {"iou": 0.7}}
    results = run_pair.compared(view.afresh(), "boxes").comparison.results
    assert [each.options["classes"]["car"] for each in results.values()] == [
        {"iou": 0.7, "score": 0.2},
        {"iou": 0.7, "score": 0.6},
    ]


def test_ten_checkpoints_have_ten_colours_and_their_fallen_class_is_a_weak_spot():
    labels = [car(), *(car(cls="pedestrian", y=5.0 * place) for place in range(1, 5))]
    runs = [predicted(*labels[:count]) for count in (1, 2, 3, 4, 5, 4, 3, 2, 2, 1)]
    board = compare(load(labelled(*labels), *runs))["boxes"]
    assert len(set(run_colours(board).values())) == 10
    assert words.checkpoint_table(board)["pedestrian"].tolist()[3:6] == ["0.750", "★ 1.000", "0.750"]
    assert list(class_trends(board).chart["data"][1]["marker"]["symbol"]).index("star") == 4
    assert "pedestrian 1.000 in predictions 5 → 0.000" in words.weak_spot_card(board, "predictions 10")

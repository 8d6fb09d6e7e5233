"""Is the new model better, and what did it break?"""

from functools import partial

import streamlit as st

from bevlens.dashboard import terms
from bevlens.dashboard.charts.comparison import DIFFERENCE_KEY, accuracy_against_speed, class_chart, difference_chart
from bevlens.dashboard.charts.style import Chart
from bevlens.dashboard.components import live_parts, widgets
from bevlens.dashboard.components.chart import chart
from bevlens.dashboard.components.tuner import ALL, Tuner
from bevlens.dashboard.html import markup
from bevlens.dashboard.html.comparison import verdict_card, worse_card
from bevlens.dashboard.pages.compare import side_by_side
from bevlens.dashboard.presenters.base import of_family
from bevlens.dashboard.presenters.objects import ObjectPresenter
from bevlens.dashboard.presenters.study import ComparisonPresenter, family_of
from bevlens.dashboard.view import View
from bevlens.metrics import Comparison

_SECTIONS = {"overview": "Overview", "differences": "Differences", "frames": "Side by side"}
_SPEED_HINT = "Runs that have an fps or a latency_ms in bevlens.toml are also plotted against speed."


def show(view: View) -> None:
    runs = view.study.runs
    tasks = [task for task in view.study.tasks if sum(task in run.tasks for run in runs.values()) > 1]
    if not tasks:
        st.html(markup.heading("Nothing to compare yet"))
        st.info("Comparing needs two runs of one task. Name both, or list them under [runs] in a bevlens.toml:")
        st.code("bevlens view LABELS BASELINE CANDIDATE", "bash")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        task = widgets.task_and_room(view.state, tasks)
        sections = {
            key: title for key, title in _SECTIONS.items() if key != "frames" or "Scene" in family_of(task).pages
        }
        section = widgets.segments(view.state, "compare", "Section", sections)
        baseline, candidate = _pair(view, [name for name, run in runs.items() if task in run.tasks])
    compared = _compared(view, task, baseline)
    comparison = compared.comparison
    if not comparison.has_labels:
        st.info("No labels are scored, so there is nothing to compare. Widen the filters in the sidebar.")
        return
    if comparison.coverage:
        fate = "Those that only some runs score are left out; others count as all missed."
        st.warning(widgets.literal(f"{comparison.coverage} {fate}"))
    {"overview": _overview, "differences": _differences, "frames": side_by_side.show}[section](
        view, compared, candidate
    )


def _pair(view: View, names: list[str]) -> tuple[str, str]:
    with st.popover("Runs"):
        baseline = widgets.select(view.state, "baseline", "Baseline", names)
        return baseline, widgets.select(view.state, "candidate", "Candidate", [n for n in names if n != baseline])


def _compared(view: View, task: str, baseline: str) -> ComparisonPresenter:
    runs = {name: view.study.runs[name] for name in (baseline, *view.study.runs)}
    options = {name: view.presenter(task, run).result.options for name, run in runs.items() if task in run.tasks}
    return view.shared.comparison(task, options, view.subset)


def _verdict(comparison: Comparison, candidate: str) -> str:
    return markup.cards([verdict_card(comparison, candidate), worse_card(comparison, candidate)], "halves")


def _overview(view: View, compared: ComparisonPresenter, candidate: str) -> None:
    comparison, verdict = compared.comparison, st.container()
    live_parts.html(view, "leaderboard", partial(_leaderboard, comparison))
    height = f"clamp(200px, calc(100vh - {400 + 30 * len(comparison.runs)}px), 420px)"
    has_curves, speed = bool(compared.pr_curves()), accuracy_against_speed(comparison)
    columns = iter(st.columns(2 if has_curves or speed else 1, gap="medium"))
    if has_curves:
        with next(columns), st.container(gap="xsmall"):
            _curves(view, compared, candidate, height)
    if not (has_curves and speed):
        with next(columns), st.container(gap="xsmall"):
            _heading("By class", f"{candidate} against {comparison.baseline}")
            by_class = class_chart(comparison.differences(candidate))
            live_parts.chart(view, "by-class", live_parts.at_rest(view, by_class), height)
    if speed:
        with next(columns), st.container(gap="xsmall"):
            _heading("Accuracy against speed", "up and to the right is better")
            live_parts.chart(
                view, "speed", lambda now: accuracy_against_speed(_moved(comparison, now).comparison), height
            )
    st.html(markup.remark(comparison.note))
    with verdict:  # last, since on a large set the search takes seconds
        live_parts.html(view, "verdict", live_parts.at_rest(view, _verdict(comparison, candidate)))


def _moved(comparison: Comparison, view: View) -> ComparisonPresenter:
    """The same comparison at the view's thresholds."""
    return _compared(view, comparison.task, comparison.baseline)


def _leaderboard(at_rest: Comparison, view: View) -> str:
    compared = _moved(at_rest, view)
    note = compared.settings_note()
    return markup.heading("Leaderboard", note, f"{note}. {_SPEED_HINT}") + compared.leaderboard()


def _curves(view: View, compared: ComparisonPresenter, candidate: str, height: str) -> None:
    objects = of_family(ObjectPresenter, compared.runs).get(candidate)
    if objects is None:
        _heading("PR curves", "occupied against free")
        live_parts.chart(view, "overlaid", lambda now: _moved(compared.comparison, now).pr_curves(), height)
        return
    with st.container(horizontal=True, height=40, border=False, vertical_alignment="center"):
        st.html(markup.heading("PR curves", "a click sets every run's score"))
        names = {ALL: "All classes, pooled"} | {name: name for name in objects.labelled_classes}
        name = widgets.select(view.state, "curve", "Class", names, label_visibility="collapsed", width=180)

    def curves(now: View) -> Chart:
        return _moved(compared.comparison, now).pr_curves(name) or {}

    tuner = Tuner(view, objects, name)
    live_parts.chart(
        view, "overlaid", curves, height, on_click=lambda click: tuner.set_score_on_curve(curves(view), click)
    )


def _heading(title: str, note: str = "") -> None:
    """As tall as a select box, so that charts in a row line up."""
    with st.container(height=40, border=False, vertical_alignment="center"):
        st.html(markup.heading(title, note))


def _differences(view: View, compared: ComparisonPresenter, candidate: str) -> None:
    comparison = compared.comparison
    st.html(_verdict(comparison, candidate))
    differences, height = comparison.differences(candidate), "clamp(250px, calc(100vh - 385px), 480px)"
    columns = iter(st.columns(3 if differences.dimensions else 2, gap="medium"))

    with next(columns), st.container(gap="xsmall"):
        _heading("By class")
        chart(class_chart(differences), "by-class", height)
    if differences.dimensions:
        with next(columns), st.container(gap="xsmall"):
            titles = {name: f"By {title.lower()}" for name, title in differences.dimensions.items()}
            worst = next((name for name in differences.worse["dimension"] if name in titles), None)
            dimension = widgets.select(view.state, "versus", "Slice", titles, worst, label_visibility="collapsed")
            title = f"Change in {terms.title(differences.slice_metric(dimension))}"
            chart(difference_chart(differences.slices(dimension), title), "by-slice", height)
    with next(columns), st.container(gap="xsmall"):
        _heading("By cause", "fewer is better")
        chart(difference_chart(differences.causes, "Change in failures", whole=True), "by-cause", height)
    st.html(markup.legend(DIFFERENCE_KEY) + markup.remark(comparison.note))

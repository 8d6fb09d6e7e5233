"""Is the new model better, and what did it break?"""

from functools import partial

import pandas as pd
import streamlit as st

from bevlens.dashboard import terms
from bevlens.dashboard.charts import comparison as charts
from bevlens.dashboard.charts.style import Chart
from bevlens.dashboard.components import live_parts, run_pair, widgets
from bevlens.dashboard.components.chart import Click, chart
from bevlens.dashboard.components.picker import picker
from bevlens.dashboard.components.tuner import ALL, Tuner
from bevlens.dashboard.html import comparison as words
from bevlens.dashboard.html import markup
from bevlens.dashboard.pages.compare import side_by_side
from bevlens.dashboard.pages.compare.side_by_side import open_cases
from bevlens.dashboard.presenters.base import of_family
from bevlens.dashboard.presenters.comparison import ComparisonPresenter
from bevlens.dashboard.presenters.objects import ObjectPresenter
from bevlens.dashboard.presenters.study import family_of
from bevlens.dashboard.view import View
from bevlens.metrics import Comparison
from bevlens.metrics.analysis.changes import CAUSE, CLASS, Condition

MANY_RUNS = 5  # with these the page opens on their trends
_SPEED_HINT = "Runs that have an fps or a latency_ms in bevlens.toml are also plotted against speed."


def show(view: View) -> None:
    tasks = [task for task in view.study.tasks if len(run_pair.runs_of(view, task)) > 1]
    if not tasks:
        st.info("No two of these runs predict the same task, so there is nothing to compare.")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        task = widgets.task_and_room(view.state, tasks)
        section, candidate = _section(view, task), _candidate(view, task)
    compared = run_pair.compared(view, task)
    comparison = compared.comparison
    if not comparison.has_labels:
        st.info("No labels are scored, so there is nothing to compare. Widen the filters in the sidebar.")
        return
    if comparison.coverage:
        fate = "Those that only some runs score are left out; others count as all missed."
        st.warning(widgets.literal(f"{comparison.coverage} {fate}"))
    sections = {"overview": _overview, "trend": _checkpoints, "differences": _differences, "frames": side_by_side.show}
    sections[section](view, compared, candidate)


def _section(view: View, task: str) -> str:
    runs = len(run_pair.runs_of(view, task))
    titles = {"overview": "Overview", **({"trend": "Checkpoints"} if runs > 2 else {}), "differences": "Differences"}
    titles |= {"frames": "Side by side"} if _has_cases(task) else {}
    return widgets.segments(view.state, "compare", "Section", titles, "trend" if runs >= MANY_RUNS else None)


def _has_cases(task: str) -> bool:
    return "Scene" in family_of(task).pages


def _candidate(view: View, task: str) -> str:
    names = [name for name, run in view.study.runs.items() if task in run.tasks]
    with st.popover("Runs"):
        baseline = widgets.select(view.state, "baseline", "Baseline", names)
        others = [name for name in names if name != baseline]
        return widgets.select(view.state, "candidate", "Candidate", others, run_pair.candidate_of(view, task).name)


def _verdict(view: View, comparison: Comparison, candidate: str) -> None:
    """The verdict follows a slider. The search for weak spots takes seconds on a large set, so it waits."""

    def card(now: View) -> str:
        return run_pair.compared(now, comparison.task).verdict_card(candidate)

    def picked(position: int) -> None:
        if _has_cases(comparison.task):
            open_cases(view, words.weak_spots(comparison, candidate)[position].condition)

    left, right = st.container(key="verdict").columns(2, gap="xsmall")
    with left:
        live_parts.html(view, "verdict", card)
    with right:
        view.live_parts['[data-live="weak-spots"]'] = lambda now: None
        spots = words.weak_spot_card(comparison, candidate, "click one for its cases" * _has_cases(comparison.task))
        picker(f'<div data-live="weak-spots" data-moves="{view.channel.moves}">{spots}</div>', "weak-spots", picked)


def _overview(view: View, compared: ComparisonPresenter, candidate: str) -> None:
    comparison, verdict = compared.comparison, st.container()
    live_parts.html(view, "leaderboard", partial(_leaderboard, comparison.task))
    height = f"clamp(200px, calc(100vh - {420 + 30 * len(comparison.runs)}px), 420px)"
    has_curves, speed = bool(compared.pr_curves(candidate)), charts.accuracy_against_speed(comparison)
    columns = iter(st.columns(2 if has_curves or speed else 1, gap="medium"))
    if has_curves:
        with next(columns), st.container(gap="xsmall"):
            _curves(view, compared, candidate, height)
    if not (has_curves and speed):
        with next(columns), st.container(gap="xsmall"):
            _heading("By class", f"{candidate} against {comparison.baseline}")
            differences = comparison.differences(candidate)
            by_class = live_parts.at_rest(view, charts.class_chart(differences))
            on_click = partial(_open_row, view, comparison, CLASS, differences.classes)
            live_parts.chart(view, "by-class", by_class, height, on_click=on_click)
    if speed:
        with next(columns), st.container(gap="xsmall"):
            _heading("Accuracy against speed", "up and to the right is better")
            live_parts.chart(view, "speed", partial(_speed, comparison.task), height)
    st.html(markup.remark(comparison.note))
    with verdict:  # last, since on a large set the search takes seconds
        _verdict(view, comparison, candidate)


def _speed(task: str, view: View) -> Chart | None:
    return charts.accuracy_against_speed(run_pair.compared(view, task).comparison)


def _leaderboard(task: str, view: View) -> str:
    compared = run_pair.compared(view, task)
    note = compared.settings_note()
    return markup.heading("Leaderboard", note, f"{note}. {_SPEED_HINT}") + compared.leaderboard()


def _curves(view: View, compared: ComparisonPresenter, candidate: str, height: str) -> None:
    task, objects = compared.comparison.task, of_family(ObjectPresenter, compared.runs)
    if not objects:
        _heading("PR curves", compared.runs[candidate].curve_note)
        live_parts.chart(view, "overlaid", lambda now: run_pair.compared(now, task).pr_curves(candidate), height)
        return
    with st.container(horizontal=True, height=40, border=False, vertical_alignment="center"):
        st.html(markup.heading("PR curves", "a click sets every run's score"))
        names = {ALL: "All classes, pooled"} | {name: name for name in objects[candidate].labelled_classes}
        name = widgets.select(view.state, "curve", "Class", names, label_visibility="collapsed", width=180)

    def curves(now: View) -> Chart:
        return run_pair.compared(now, task).pr_curves(candidate, name) or {}

    def clicked(click: Click) -> None:
        drawn = curves(view)
        for presenter in objects.values():
            Tuner(view, presenter, name).set_score_on_curve(drawn, click)

    live_parts.chart(view, "overlaid", curves, height, on_click=clicked)


def _heading(title: str, note: str = "") -> None:
    """As tall as a select box, so that charts in a row line up."""
    with st.container(height=40, border=False, vertical_alignment="center"):
        st.html(markup.heading(title, note))


def _checkpoints(view: View, compared: ComparisonPresenter, candidate: str) -> None:
    comparison, height = compared.comparison, "clamp(200px, calc(50vh - 130px), 320px)"
    if fallen := words.fallen_sentence(comparison):
        st.warning(widgets.literal(fallen))
    trends = {"trend-metrics": ("Overall", compared.settings_note(), charts.metric_trends(comparison))}
    trends["trend-classes"] = (f"{comparison.class_metric} by class", "", charts.class_trends(comparison))
    for column, (key, (title, note, trend)) in zip(st.columns(2, gap="medium"), trends.items(), strict=True):
        with column, st.container(gap="xsmall"):
            st.html(markup.heading(title, note))
            chart(trend.chart, key, height)
            st.html(markup.legend(trend.colours))
    st.html(words.checkpoint_section(comparison, charts.run_colours(comparison)))


def _differences(view: View, compared: ComparisonPresenter, candidate: str) -> None:
    comparison = compared.comparison
    _verdict(view, comparison, candidate)
    differences, height = comparison.differences(candidate), "clamp(250px, calc(100vh - 405px), 480px)"
    columns = iter(st.columns(3 if differences.dimensions else 2, gap="medium"))

    def rows(key: str, dimension: str, table: pd.DataFrame, drawn: Chart) -> None:
        on_click = partial(_open_row, view, comparison, dimension, table)
        live_parts.chart(view, key, live_parts.at_rest(view, drawn), height, on_click=on_click)

    with next(columns), st.container(gap="xsmall"):
        _heading("By class", "click a row for its cases" * _has_cases(comparison.task))
        rows("by-class", CLASS, differences.classes, charts.class_chart(differences))
    if differences.dimensions:
        with next(columns), st.container(gap="xsmall"):
            titles = {name: f"By {title.lower()}" for name, title in differences.dimensions.items()}
            spots = (spot.condition.dimension for spot in words.weak_spots(comparison, candidate))
            worst = next((name for name in spots if name in titles), None)
            dimension = widgets.select(view.state, "versus", "Slice", titles, worst, label_visibility="collapsed")
            table, title = differences.slices(dimension), terms.title(differences.slice_metric(dimension))
            rows("by-slice", dimension, table, charts.difference_chart(table, f"Change in {title}"))
    with next(columns), st.container(gap="xsmall"):
        _heading("By cause", "fewer is better")
        causes = differences.causes
        rows("by-cause", CAUSE, causes, charts.difference_chart(causes, "Change in failures", whole=True))
    st.html(markup.legend(charts.DIFFERENCE_KEY) + markup.remark(comparison.note))
    live_parts.html(view, "metrics", live_parts.at_rest(view, words.metric_section(comparison, candidate)))


def _open_row(view: View, comparison: Comparison, dimension: str, table: pd.DataFrame, click: Click) -> None:
    names = charts.charted_rows(table).index
    if _has_cases(comparison.task) and 0 <= round(click.y) < len(names):
        open_cases(view, Condition(dimension, names[round(click.y)]))

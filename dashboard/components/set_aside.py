"""The switch that shows a run's metrics with its marked label errors set aside."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import streamlit as st

from bevlens.dashboard.html import markup
from bevlens.dashboard.presenters.study import SharedStudy
from bevlens.dashboard.presenters.tracks import source_of
from bevlens.dashboard.view import View
from bevlens.metrics import InputError, ObjectResult, Run, Subset
from bevlens.metrics.analysis.failures.review import Place
from bevlens.metrics.analysis.failures.set_aside import rules_setting_aside
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.scoring.objects.task import ObjectTask
from bevlens.metrics.scoring.task import SIDES, Options
from bevlens.metrics.tasks import Tasks

_KEY = "set_aside"  # the thresholds when it was switched on, by task; they decide what each entry holds
_EXPLANATION = (
    "Ignore each failure that all its reviewers call a label error. "
    "Official metrics and Compare keep every label, and so does the command line."
)


class _Marked(NamedTuple):
    result: ObjectResult
    label_errors: frozenset[Place]
    others: frozenset[Place]


class _WithoutLabelErrors(SharedStudy):
    """The study, with one run's label errors ignored."""

    def __init__(self, whole: SharedStudy, run: Run, marked: tuple[_Marked, ...]) -> None:
        rules = {each.result.task.name: rules_setting_aside(*each) for each in marked}
        predictions, labels = (sum(int(each.set_aside[side].sum()) for each in rules.values()) for side in SIDES)
        self.note = (
            f"Marked label errors are set aside: the live metrics of {run.name} ignore "
            f"{labels:,} label{'s' * (labels != 1)} and {predictions:,} prediction{'s' * (predictions != 1)}."
        )
        own = {name: rules.get(source_of(task) or name) for name, task in run.tasks.items()}
        tasks = Tasks({name: run.tasks[name].under(each) if each else run.tasks[name] for name, each in own.items()})
        runs = {**whole.study.runs, run.name: replace(run, tasks=tasks, notes=(self.note, *run.notes))}
        super().__init__(replace(whole.study, runs=runs))
        self.whole, self.scenery = whole, whole.scenery

    def opening_options(self, run: Run, task: str, flags: Options, subset: Subset) -> dict[str, Any]:
        """The switch moves no threshold."""
        return self.whole.opening_options(self.whole.study.runs[run.name], task, flags, subset)


def apply(view: View, page: str) -> None:
    """Call it before anything is scored. A comparison would favour the run that was reviewed, so it is left alone."""
    marks = _marks(view) if view.study.runs and page not in ("Compare", "Data") else {}
    chosen = view.state.get(_KEY, None, dict[str, dict[str, Any]])
    notice = st.container(key="set-aside")
    if marks:
        view.finally_shown.append(lambda: _switch(view, chosen is not None))
    if not marks or chosen is None:
        return
    marked = []
    for name, (task, *places) in marks.items():
        try:
            result = task.score(chosen.get(name) or view.options(name))
        except InputError:  # an address made for other files
            result = task.score(view.options(name))
        marked.append(_Marked(result, *places))
    view.shared = shared = _without_label_errors(view.shared, view.run, tuple(marked))
    notice.html(markup.remark(shared.note))


def _marks(view: View) -> Mapping[str, tuple[ObjectTask, frozenset[Place], frozenset[Place]]]:
    """For each task with label errors: those, and the objects with another verdict."""
    found = {}
    for name, task in view.run.tasks.items():
        with suppress(InputError):  # the pages that show marks say why they cannot be read
            if isinstance(task, ObjectTask) and (review := view.store.review(task)).label_errors:
                judged = frozenset(place for place, opinions in review.opinions.items() if opinions.verdicts)
                found[name] = task, review.label_errors, judged - review.label_errors
    return found


@memoized(2)
def _without_label_errors(whole: SharedStudy, run: Run, marked: tuple[_Marked, ...]) -> _WithoutLabelErrors:
    return _WithoutLabelErrors(whole, run, marked)


def _switch(view: View, is_on: bool) -> None:
    def turn() -> None:
        view.state.set(_KEY, None if is_on else {name: view.options(name) for name in view.objects})

    st.session_state[_KEY] = is_on
    st.sidebar.toggle("Set label errors aside", key=_KEY, on_change=turn, help=_EXPLANATION)

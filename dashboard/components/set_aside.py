"""The switch that shows a run's metrics with its marked label errors set aside."""

import streamlit as st

from bevlens.dashboard.html import markup
from bevlens.dashboard.presenters.review import Marked, label_errors, markable_tasks, without_label_errors
from bevlens.dashboard.view import View
from bevlens.metrics import InputError

_KEY = "set_aside"  # the thresholds when it was switched on, by task; they decide what each entry holds
_EXPLANATION = (
    "Ignore each failure that all its reviewers call a label error. "
    "Official metrics and Compare keep every label, and so does the command line."
)


def apply(view: View, page: str) -> None:
    """Call it before anything is scored. A comparison would favour the run that was reviewed, so it is left alone."""
    marks = label_errors(view.run, view.store) if view.study.runs else {}
    chosen = view.state.get(_KEY, None, dict[str, dict[str, object]])
    notice = st.container(key="set-aside")
    if page in ("Compare", "Data"):
        if marks and chosen is not None:
            notice.html(markup.remark("This page keeps every label. The others set marked label errors aside."))
        return
    if marks and not (page == "Scene" and view.state.get("present", False)):  # Present has no sidebar
        view.finally_shown.append(lambda: _switch(view, chosen is not None))
    if not marks or chosen is None:
        return
    marked = []
    for name, places in marks.items():
        task = markable_tasks(view.run)[name]
        try:
            result = task.score(chosen.get(name) or view.options(name))
        except InputError:  # an address made for other files
            result = task.score(view.options(name))
        marked.append(Marked(result, *places))
    view.shared = shared = without_label_errors(view.shared, view.run, tuple(marked))
    notice.html(markup.remark(shared.note))


def _switch(view: View, is_on: bool) -> None:
    def turn() -> None:
        view.state.set(_KEY, None if is_on else {name: view.options(name) for name in view.objects})

    st.session_state[_KEY] = is_on
    st.sidebar.toggle("Set label errors aside", key=_KEY, on_change=turn, help=_EXPLANATION)

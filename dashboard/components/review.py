"""Review marks: the widget on the object card, and the marks of a whole task."""

from typing import Any

import streamlit as st

from bevlens.dashboard.components.widgets import literal
from bevlens.metrics import InputError, Side
from bevlens.metrics.analysis.failures.marks import VERDICTS, Mark, MarkStore, identity_of
from bevlens.metrics.scoring.objects.measured import MeasuredObjects

LONGEST_NOTE = 2_000


def show_mark(task: MeasuredObjects, side: Side, row: int) -> None:
    """The mark is read from its file each time, so another viewer's change appears here too."""
    store, name = MarkStore(), hash(identity_of(task, side, row))
    try:
        mark = store.get(task, side, row)
    except InputError as error:
        st.warning(literal(error))
        return

    def bound(field: str, value: str | None) -> dict[str, Any]:
        key = f"mark-{field}-{name}"
        if st.session_state.get(key) != value:
            st.session_state[key] = value

        def save() -> None:
            try:
                store.set(task, side, row, store.get(task, side, row)._replace(**{field: st.session_state[key] or ""}))
            except InputError as error:
                st.session_state["unsaved_mark"] = f"Not saved. {error}"

        return {"key": key, "on_change": save, "label_visibility": "collapsed"}

    with st.container(key="review", gap="xsmall"):
        st.pills("Mark", VERDICTS, **bound("verdict", mark.verdict or None))
        st.text_input("Note", max_chars=LONGEST_NOTE, placeholder="Add a note", **bound("note", mark.note))
        if problem := st.session_state.pop("unsaved_mark", None):
            st.error(literal(problem))


def marks_of(task: MeasuredObjects) -> tuple[dict[tuple[Side, int], Mark], str]:
    """The marks, and why they could not be read if so. The failures can be browsed without them."""
    try:
        return MarkStore().of_task(task), ""
    except InputError as error:
        return {}, str(error)

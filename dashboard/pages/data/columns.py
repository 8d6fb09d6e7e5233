"""Pointing at the columns of a plain table whose headers were not recognised."""

from contextlib import suppress
from pathlib import Path

import streamlit as st

from bevlens.dashboard import workspace
from bevlens.dashboard.components.widgets import literal
from bevlens.dashboard.html import markup
from bevlens.dashboard.presenters.tasks import STYLES
from bevlens.dashboard.state import State
from bevlens.metrics import InputError
from bevlens.metrics.project.file import Inputs, Project
from bevlens.metrics.readers.table_columns import MissingColumns

_IN_A_ROW = 8


def side_of(paths: workspace.Paths, error: Exception) -> tuple[str | None, Inputs] | None:
    """The run, or None for the labels, that has the table which lacks columns."""
    if not isinstance(error, MissingColumns) or not paths:
        return None
    with suppress(InputError):  # a file on its own belongs to no side yet
        project = Project.of(paths[0], paths[1:])
        for name, side in [(None, project.labels)] if error.is_labels else project.runs.items():
            if any(isinstance(path, Path) and error.path.is_relative_to(path) for path in side.sources.values()):
                return name, side
    return None


def show(state: State, error: MissingColumns, run: str | None, side: Inputs) -> None:
    edits = workspace.edits(state)
    whose = "labels" if run is None else f"run {run}"
    question = f"Which column is which in {error.path.name}?"
    st.html(markup.heading(question, f"{whose}; lengths in metres, yaw in radians"))
    tasks = [error.task] if error.task in side.sources else [task for task in error.wanted if task in side.sources]
    titles = {task: STYLES[task].title for task in tasks or list(error.wanted)[:2]}
    task = error.task
    if len(titles) > 1:
        task = st.segmented_control("It holds", titles, default=task, format_func=titles.__getitem__) or task
    # A run's table is most likely headed as those before it.
    earlier = [own.get(task, {}).get("columns", {}) for own in (edits.label_conventions, *edits.conventions.values())]
    likely = {name: header for columns in earlier for name, header in columns.items()} | error.recognised
    with st.form(f"columns-{run}-{task}", border=False):
        chosen = _choices(error.wanted[task].needed, error, likely)
        with st.expander("Optional columns"):
            chosen |= _choices(error.wanted[task].optional, error, likely)
        if not st.form_submit_button("Read the table", type="primary"):
            return
    if missing := [name for name in error.wanted[task].needed if name not in chosen and name in error.missing]:
        st.error(f"Choose a column for {', '.join(missing)}.")
    elif twice := [header for header in chosen.values() if list(chosen.values()).count(header) > 1]:
        st.error(literal(f"{twice[0]} is chosen twice."))
    else:
        declared = (edits.conventions.get(run, {}) if run else edits.label_conventions).get(task)
        declared = dict(declared or side.conventions.get(task, {}))
        pointed = {name: header for name, header in chosen.items() if error.recognised.get(name) != header}
        declared["columns"] = declared.get("columns", {}) | pointed
        edits.with_conventions(run, task, declared).store(state)
        st.rerun()


def _choices(names: tuple[str, ...], error: MissingColumns, likely: dict[str, str]) -> dict[str, str]:
    chosen = {}
    for first in range(0, len(names), _IN_A_ROW):
        for name, cell in zip(names[first : first + _IN_A_ROW], st.columns(_IN_A_ROW), strict=False):
            index = error.columns.index(likely[name]) if likely.get(name) in error.columns else None
            if header := cell.selectbox(name, error.columns, index, placeholder="Not there"):
                chosen[name] = header
    return chosen

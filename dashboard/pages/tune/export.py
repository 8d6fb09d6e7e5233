"""The thresholds and filters as a bevlens.toml."""

import shlex
from pathlib import Path

import streamlit as st

from bevlens.dashboard import workspace
from bevlens.dashboard.components.widgets import literal
from bevlens.dashboard.html import markup
from bevlens.dashboard.presenters.base import Presenter
from bevlens.dashboard.presenters.review import sets_aside
from bevlens.dashboard.view import View
from bevlens.demo_data import SETS
from bevlens.metrics import InputError
from bevlens.metrics.project.export import exported_toml, save_toml
from bevlens.metrics.project.file import FILE_NAME


def show(view: View, presenter: Presenter) -> None:
    if view.study.project.is_in_memory:
        st.info(f"There is no {FILE_NAME} to export: it names files, and this data was given in memory.")
        return
    options = view.all_options(view.run)
    text = exported_toml(view.study, options, view.subset, run=view.run.name)
    left, right = st.columns([0.4, 0.6], gap="medium")
    with left:
        metrics = "the metrics with no label error set aside" if sets_aside(view.run) else "these metrics"
        about = f"It holds the inputs, the filters and every task's thresholds. bevlens eval on it gives {metrics}."
        st.html(markup.heading(f"Export as {FILE_NAME}") + markup.remark(about))
        st.download_button("Download", text, FILE_NAME, "application/toml", on_click="ignore")
        if workspace.is_owner():
            with st.form("save", border=False):
                explanation = "If the file exists, its other keys and its comments stay."
                path = st.text_input("Or save it as", str(_suggested_path(view)), help=explanation)
                if st.form_submit_button("Save", type="primary"):
                    try:
                        saved = save_toml(path.strip(), view.study, options, view.subset, run=view.run.name)
                    except InputError as error:
                        st.error(literal(error))
                    else:
                        st.success(f"Saved. This gives {metrics}:")
                        st.code(f"bevlens eval {shlex.quote(str(saved))}", "bash", wrap_lines=True)
    with right:
        st.code(text, "toml", height=480)


def _suggested_path(view: View) -> Path:
    own = view.study.project.file
    return own.resolve() if own and not own.resolve().is_relative_to(SETS.resolve()) else Path.cwd() / FILE_NAME

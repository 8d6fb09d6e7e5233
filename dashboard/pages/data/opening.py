"""Choosing what to look at: a demo, paths on this machine, or uploads."""

from pathlib import Path

import streamlit as st

from bevlens.dashboard import uploads, workspace
from bevlens.dashboard.components import problems
from bevlens.dashboard.edits import Edits
from bevlens.dashboard.launch import located
from bevlens.dashboard.pages.data import columns
from bevlens.dashboard.state import State
from bevlens.demo_data import DEMOS
from bevlens.metrics import InputError
from bevlens.metrics.readers.recognition import holds_pickle
from bevlens.metrics.readers.table_columns import MissingColumns


def show(state: State) -> None:
    titles = ["By upload", "Synthetic demos"]
    *by_path, by_upload, demos = st.tabs(["By path", *titles] if workspace.is_owner() else titles)
    try:
        if by_path:
            with by_path[0]:
                _by_path(state)
        with by_upload:
            _by_upload(state)
        with demos, st.container(horizontal=True):
            choices: dict[str, tuple[str, ...]] = {title: (str(folder),) for title, folder in DEMOS.items()}
            if workspace.launch.first_paths not in choices.values():
                choices["Back to the first data"] = workspace.launch.first_paths
            for title, paths in choices.items():
                if st.button(title):
                    _open(state, paths)
        st.caption("Labels, predictions or a spatial-temporal map also open on their own.")
    except Exception as error:
        problems.show(error)


def show_failure(state: State, error: Exception) -> None:
    problems.show(error)
    if isinstance(error, MissingColumns) and (side := columns.side_of(workspace.paths_of(state), error)):
        columns.show(state, error, *side)
    if workspace.edits(state):
        st.button("Read the files as they are", on_click=Edits().store, args=(state,))
    st.subheader("Open other files")
    show(state)


def _by_path(state: State) -> None:
    with st.form("paths", border=False):
        left, right = st.columns(2)
        labels = left.text_input("Labels, or a bevlens.toml", placeholder="A file or folder on this machine")
        predictions = right.text_area("Predictions", placeholder="One path on each line, for each run", height=68)
        if st.form_submit_button("Open", type="primary"):
            # "Copy as path" on Windows adds quotes.
            paths = [line.strip().strip("\"'") for line in (labels, *predictions.splitlines()) if line.strip()]
            _check_sides(bool(labels.strip()), len(paths))
            _open(state, tuple(map(located, paths)))


def _check_sides(has_labels: bool, count: int) -> None:
    if not count:
        raise InputError("Give labels, predictions or both.")
    if not has_labels and count > 1:
        raise InputError("Several runs need labels. Without labels, give one file of predictions.")


def _by_upload(state: State) -> None:
    with st.form("uploads", border=False):
        left, right = st.columns(2)
        labels = left.file_uploader("Labels: a file, or a folder as .zip")
        predictions = right.file_uploader("Predictions: a file or .zip for each run", accept_multiple_files=True)
        if st.form_submit_button("Open the uploads", type="primary"):
            files = [(file.name, file) for file in (labels, *predictions) if file]
            _check_sides(labels is not None, len(files))
            upload = uploads.Upload(files)
            if not workspace.is_owner() and any(holds_pickle(Path(path)) for path in upload.paths):
                raise InputError("This server takes no pickle files from visitors. Open them on your own machine.")
            try:
                _open(state, upload.paths)
            except InputError as error:
                raise InputError(upload.shortened(str(error))) from None


def _open(state: State, paths: workspace.Paths) -> None:
    """Switch only once the files have loaded, so that a mistake loses nothing."""
    try:
        if not workspace.opened(paths).study.runs:
            st.session_state["next_page"] = "Map"
    except MissingColumns as error:
        if not columns.side_of(paths, error):  # otherwise the page asks for them next
            raise
    state.clear()
    state.set("files", None if paths == workspace.launch.first_paths else paths)
    st.session_state.update(opened=None, upload=uploads.kept(paths))
    st.rerun()

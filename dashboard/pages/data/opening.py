"""Choosing what to look at: a demo, paths on this machine, or uploads."""

import shutil
import tempfile
import zipfile
from pathlib import Path

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from bevlens.dashboard import workspace
from bevlens.dashboard.components.widgets import literal
from bevlens.dashboard.state import State
from bevlens.demo_data import DEMOS
from bevlens.metrics import InputError
from bevlens.metrics.project.file import MAP_FORMATS
from bevlens.metrics.readers.recognition import holds_pickle
from bevlens.metrics.runtime import limits

_MOST_ZIPPED_FILES = limits.Limit(200_000, "files in one archive")


def show(state: State) -> None:
    titles = ["By upload", "Synthetic demos"]
    *by_path, by_upload, demos = st.tabs(["By path", *titles] if workspace.launch.is_private else titles)
    try:
        if by_path:
            with by_path[0]:
                _by_path(state)
        with by_upload:
            _by_upload(state)
        with demos, st.container(horizontal=True):
            choices: dict[str, tuple[str, ...]] = {title: (str(folder),) for title, folder in DEMOS.items()}
            if workspace.launch.paths:
                choices["Back to the command line's files"] = workspace.launch.paths
            for title, paths in choices.items():
                if st.button(title):
                    _open(state, paths)
        st.caption("A spatial-temporal map opens on its own: give it in place of the labels.")
    except InputError as error:
        st.error(literal(str(error)))


def show_failure(state: State, error: InputError) -> None:
    st.error(literal(str(error)))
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
            if not labels.strip():
                raise InputError("Give the path of the labels, or of a bevlens.toml.")
            _open(state, tuple(str(Path(path).expanduser().absolute()) for path in paths))


def _by_upload(state: State) -> None:
    with st.form("uploads", border=False):
        left, right = st.columns(2)
        labels = left.file_uploader("Labels: a file, or a folder as .zip")
        predictions = right.file_uploader("Predictions: a file or .zip for each run", accept_multiple_files=True)
        if st.form_submit_button("Open the uploads", type="primary"):
            if not labels or not (predictions or Path(labels.name).suffix.lower() in MAP_FORMATS):
                raise InputError("Upload both labels and predictions.")
            # The folder is deleted when the viewer's session ends, or at their next upload.
            folder = tempfile.TemporaryDirectory(prefix="bevlens-")
            places = (Path(folder.name, str(number)) for number in range(len(predictions) + 1))
            paths = tuple(
                str(_stored(upload, place)) for upload, place in zip([labels, *predictions], places, strict=True)
            )
            if not workspace.launch.is_private and any(holds_pickle(Path(path)) for path in paths):
                raise InputError("A shared server takes no pickle files. Open them with bevlens on your own machine.")
            try:
                _open(state, paths, uploads=folder)
            except InputError as error:
                raise InputError(str(error).replace(f"{folder.name}/", "upload ")) from None


def _stored(upload: UploadedFile, folder: Path) -> Path:
    folder.mkdir()
    path = folder / Path(upload.name).name
    if path.suffix.lower() != ".zip":
        with path.open("wb") as file:
            shutil.copyfileobj(upload, file)
        return path
    try:
        with zipfile.ZipFile(upload) as archive:
            _MOST_ZIPPED_FILES.check(len(archive.infolist()), upload.name)
            limits.UNPACKED_BYTES.check(sum(member.file_size for member in archive.infolist()), upload.name)
            archive.extractall(path.with_suffix(""))
    except (zipfile.BadZipFile, OSError, RuntimeError, EOFError) as error:
        raise InputError(f"cannot be unpacked: {error}.", upload.name) from None
    inside = [child for child in path.with_suffix("").iterdir() if child.name != "__MACOSX"]
    return inside[0] if len(inside) == 1 and inside[0].is_dir() else path.with_suffix("")


def _open(state: State, paths: tuple[str, ...], uploads: tempfile.TemporaryDirectory[str] | None = None) -> None:
    """Switch only once the files have loaded, so that a mistake loses nothing."""
    if not workspace.opened(paths).study.runs:
        st.session_state["next_page"] = "Map"
    state.clear()
    state.set("files", None if paths == workspace.launch.first_paths else paths)
    st.session_state.update(granted_files=paths, opened=None, upload_folder=uploads)
    st.rerun()

"""What every page has around it: navigation, the sidebar, progress and errors."""

from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import streamlit as st

from bevlens.dashboard import workspace
from bevlens.dashboard.commands.flags import Flags
from bevlens.dashboard.components import sidebar
from bevlens.dashboard.components.sliders import mirror_address
from bevlens.dashboard.components.widgets import literal
from bevlens.dashboard.figures import markup
from bevlens.dashboard.state import State
from bevlens.dashboard.view import View, current_data, current_files, current_state
from bevlens.metrics.data import progress
from bevlens.metrics.data.errors import InputError

HERE = Path(__file__).parent
STYLE = "".join((HERE / name).read_text("utf-8") for name in ("figures/markup.css", "figures/failures.css", "page.css"))
LOGO = (HERE / "logo.svg").read_text("utf-8")


def show() -> None:
    st.set_page_config("bevlens", "🚘", layout="wide", initial_sidebar_state=280)
    st.logo(LOGO)
    st.html(f"<style>{STYLE}</style>")
    state = current_state()
    status = st.container(key="status").empty()
    with progress.listening(lambda step, done: status.html(markup.progress(step, done)) and None):
        try:
            _show_page(state)
        except InputError as error:
            st.error(literal(str(error)))
            st.button("Reload the files", on_click=_reload)
    status.empty()


def _show_page(state: State) -> None:
    try:
        loaded = current_data(state)
    except InputError as error:
        from bevlens.dashboard.pages.opening import show_failure

        show_failure(state, error)
        return
    flags = workspace.launch.flags if current_files(state) == workspace.launch.first_paths else Flags()
    view = View(state, loaded.study, flags)
    view.pages = {
        name: st.Page(partial(_run_page, name, view), title=name, url_path=name.lower(), default=not position)
        for position, name in enumerate(_page_names(view))
    }
    page = st.navigation(list(view.pages.values()), position="top")
    if (wanted := st.session_state.pop("next_page", page.title)) != page.title and wanted in view.pages:
        st.switch_page(view.pages[wanted])

    notices = st.container(key="notices")
    if changed := loaded.changed_files():
        notices.warning(
            literal(f"{changed[0]} has changed or gone since it was loaded. These are the earlier figures.")
        )
        notices.button("Reload the files", on_click=_reload, key="reload")
    sidebar.show(view, page.title)
    page.run()
    for element in view.finally_shown:
        element()
    with st.sidebar:
        mirror_address(state, page.title)


def _page_names(view: View) -> list[str]:
    has_frames, has_objects = len(view.study.frames) > 0, bool(view.object_tasks)
    wanted = {
        "Scene": has_frames,
        "Tracks": not has_frames,
        "Metrics": True,
        "Failures": has_frames,
        "Tune": has_objects,
        "Compare": True,
    }
    names = [name for name, is_wanted in wanted.items() if is_wanted]
    return [*names, *["Tracks"] * (has_frames and "tracks" in view.run.tasks), "Data"]


def _run_page(name: str, view: View) -> Any:
    return import_module(f"bevlens.dashboard.pages.{name.lower()}").show(view)


def _reload() -> None:
    st.session_state.pop("opened", None)

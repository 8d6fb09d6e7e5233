"""What every page has around it: navigation, the sidebar, progress and errors."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from bevlens.dashboard.components import sidebar
from bevlens.dashboard.components.rehearsal import rehearsing
from bevlens.dashboard.components.widgets import literal
from bevlens.dashboard.html import markup
from bevlens.dashboard.overrides import Overrides
from bevlens.dashboard.pages.scene import page as scene
from bevlens.dashboard.server import workspace
from bevlens.dashboard.server.live import Channel
from bevlens.dashboard.state import State
from bevlens.dashboard.view import View, current_data, current_files, current_state
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.errors import InputError

HERE = Path(__file__).parent
STYLE = "".join((HERE / name).read_text("utf-8") for name in ("../html/markup.css", "../html/failures.css", "page.css"))
LOGO = (HERE / "logo.svg").read_text("utf-8")


def show() -> None:
    st.set_page_config("bevlens", "🚘", layout="wide", initial_sidebar_state=280)
    st.logo(LOGO)
    st.html(f"<style>{STYLE}</style>")
    state = current_state()
    with _showing_progress():
        try:
            with rehearsing("channel" not in st.session_state and workspace.is_loading()):
                view = _view(state)
        except InputError as error:
            from bevlens.dashboard.pages.data.opening import show_failure

            show_failure(state, error)
            return
        with _showing_errors():
            page = _navigation(view)
            _show_changes(state)
            # Outside the page, so that the browser keeps the sidebar's widgets when the page changes.
            sidebar.show(view, page.title)
            page.run()
        for element in view.finally_shown:
            element()
        view.channel.view = view


def prepare() -> None:
    """Work out the first view while the browser is still loading Streamlit."""
    view = View(State({}), workspace.opened(workspace.launch.first_paths).study, workspace.launch.overrides, Channel())
    if _page_names(view)[0] == "Scene":
        with suppress(InputError):  # the page will show it
            scene.prepare(view)


def _navigation(view: View) -> Any:
    pages = {
        name: st.Page(partial(_show_page, name, view), title=name, url_path=name.lower(), default=not position)
        for position, name in enumerate(_page_names(view))
    }
    if (wanted := pages.get(st.session_state.pop("next_page", ""))) and (context := get_script_run_ctx()):
        context.pages_manager.set_script_intent("", wanted.url_path)  # st.switch_page would run the script again
    return st.navigation(list(pages.values()), position="top")


def _show_page(name: str, view: View) -> None:
    import_module(f"bevlens.dashboard.pages.{name.lower()}.page").show(view)


@contextmanager
def _showing_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        st.error(literal(str(error)))
        st.button("Reload the files", on_click=_reload)


@contextmanager
def _showing_progress() -> Iterator[None]:
    status = st.container(key="status").empty()

    def show_step(step: str, done: float | None) -> None:
        status.html(markup.progress(step, done))

    try:
        with progress.listening(show_step):
            yield
    finally:
        status.empty()


def _view(state: State) -> View:
    overrides = workspace.launch.overrides if current_files(state) == workspace.launch.first_paths else Overrides()
    if "channel" not in st.session_state:
        st.session_state["channel"] = Channel()
    return View(state, current_data(state).study, overrides, st.session_state["channel"])


def _show_changes(state: State) -> None:
    notices = st.container(key="notices")
    if changed := current_data(state).changed_files():
        notices.warning(
            literal(f"{changed[0]} has changed or gone since it was loaded. These are the earlier figures.")
        )
        notices.button("Reload the files", on_click=_reload, key="reload")


def _page_names(view: View) -> list[str]:
    """Those that the chosen run has something for. The first one opens."""
    if list(view.run.tasks) == ["tracks"]:
        return ["Tracks", "Metrics", "Compare", "Data"]
    wanted = {
        "Scene": len(view.study.frames) > 0,
        "Metrics": True,
        "Failures": len(view.study.frames) > 0,
        "Tune": bool(view.object_tasks),
        "Compare": True,
        "Tracks": "tracks" in view.run.tasks,
        "Data": True,
    }
    return [name for name, is_wanted in wanted.items() if is_wanted]


def _reload() -> None:
    st.session_state.pop("opened", None)

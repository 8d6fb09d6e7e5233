"""What every page has around it: navigation, the sidebar, progress and errors."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from pathlib import Path

import streamlit as st

from bevlens.dashboard import uploads, workspace
from bevlens.dashboard.charts.style import as_json
from bevlens.dashboard.components import problems, set_aside, sidebar
from bevlens.dashboard.components.chart import load_plotly
from bevlens.dashboard.components.sliders import sliders
from bevlens.dashboard.components.widgets import literal, note_page
from bevlens.dashboard.html import markup
from bevlens.dashboard.pages.data.opening import show_failure
from bevlens.dashboard.pages.scene import page as scene
from bevlens.dashboard.presenters.study import SharedStudy
from bevlens.dashboard.server.ahead import measure_ahead
from bevlens.dashboard.state import Channel, State
from bevlens.dashboard.view import View
from bevlens.metrics import InputError
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.memo import memoized

HERE = Path(__file__).parent
STYLE = "".join(
    (HERE / name).read_text("utf-8")
    for name in ("../html/markup.css", "../html/failures.css", "page.css", "connection.css")
)
LOGO = (HERE / "logo.svg").read_text("utf-8")


def show() -> None:
    # Streamlit's menu holds the switch between light and dark, and shows only if it has an item of ours.
    about = "bevlens shows what a driving perception model found, and what it got wrong."
    st.set_page_config("bevlens", "🚘", layout="wide", initial_sidebar_state=280, menu_items={"About": about})
    st.logo(LOGO)
    st.html(f"<style>{STYLE}</style>")
    if "state" not in st.session_state:
        st.session_state.update(state=State(st.query_params.to_dict()), channel=Channel())
    state: State = st.session_state["state"]
    with _showing_progress():
        try:
            loaded = _loaded(state)
        except Exception as error:
            show_failure(state, error)
            return
        view = View(state, _shared(loaded), loaded.overrides, st.session_state["channel"])
        with _showing_errors():
            page = _navigation(view)
            _show_notices(state, loaded)
            set_aside.apply(view, page.title)
            # Outside the page, so that the browser keeps the sidebar's widgets when the page changes.
            if view.study.runs:
                sidebar.show(view, page.title)
            else:
                sliders(view, "address", [], mirrors=page.title)
            page.run()
        for element in view.finally_shown:
            element()
        view.channel.answer = partial(_live_answer, view)
        measure_ahead(view)


def prepare(loaded: workspace.Loaded) -> None:
    """Work out the first view while the browser is still loading Streamlit."""
    view = View(State({}), _shared(loaded), loaded.overrides, Channel())
    if view.pages[0] == "Scene":
        with suppress(InputError):  # the page will show it
            scene.prepare(view)


def _live_answer(view: View, group: str, positions: Mapping[str, float]) -> bytes:
    """Move a group of sliders, and return the page's live parts as JSON. This runs outside the script."""
    if group not in view.live_moves:
        raise InputError("the page has changed.")
    with view.channel.moving():
        view.live_moves[group](view.afresh(), positions)
    now = view.afresh()
    return as_json({key: part(now) for key, part in view.live_parts.items()})


@memoized()
def _shared(loaded: workspace.Loaded) -> SharedStudy:
    return SharedStudy(loaded.study)


def _loaded(state: State) -> workspace.Loaded:
    """A viewer keeps the data that they opened, even if the files change, until they reload it."""
    paths, edits = wanted = workspace.paths_of(state), workspace.edits(state)
    if st.session_state.get("opened") != wanted:
        st.session_state.update(upload=uploads.kept(paths), loaded=workspace.opened(paths, edits), opened=wanted)
    loaded: workspace.Loaded = st.session_state["loaded"]
    return loaded


def _navigation(view: View) -> st.Page:
    def page(name: str, url_path: str, is_first: bool = False, is_hidden: bool = False) -> st.Page:
        show = partial(_show_page, name, view)
        return st.Page(
            show, title=name, url_path=url_path, default=is_first, visibility="hidden" if is_hidden else "visible"
        )

    first, *others = view.pages
    pages = {first: page(first, "first", is_first=True)} | {name: page(name, name.lower()) for name in others}
    # Streamlit serves the first page only at the root, so its name leads there.
    current = st.navigation([*pages.values(), page(first, first.lower(), is_hidden=True)], position="top")
    wanted = pages.get(st.session_state.pop("next_page", ""), pages[current.title])
    if wanted.url_path != current.url_path:
        st.switch_page(wanted, query_params=st.query_params.to_dict())
    note_page(current.title)
    return current


def _show_page(name: str, view: View) -> None:
    import_module(f"bevlens.dashboard.pages.{name.lower()}.page").show(view)


@contextmanager
def _showing_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        problems.show(error)
        st.button("Reload the files", on_click=_reload)


@contextmanager
def _showing_progress() -> Iterator[None]:
    corner = st.container(key="status")
    status = corner.empty()
    if "loaded" not in st.session_state:  # the browser would sit idle while the files load
        with corner:
            load_plotly()

    def show_step(step: str, done: float | None) -> None:
        status.html(markup.progress(step, done))

    try:
        with progress.listening(show_step):
            yield
    finally:
        status.empty()


def _show_notices(state: State, loaded: workspace.Loaded) -> None:
    notices = st.container(key="notices")
    if (named := state.get("files", (), workspace.Paths)) and named != workspace.paths_of(state):
        notices.warning(
            "This address names other files than those shown. They open only on the server's own machine, "
            "after the link with the token that bevlens printed."
        )
    if changed := loaded.changed_files():
        notices.warning(
            literal(f"{changed[0]} has changed or gone since it was loaded. These are the earlier metrics.")
        )
        notices.button("Reload the files", on_click=_reload, key="reload")


def _reload() -> None:
    st.session_state.pop("opened", None)

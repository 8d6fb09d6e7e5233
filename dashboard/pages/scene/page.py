"""What did the model see here, and what did it get wrong? scene.css fits the page's containers to the window."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import streamlit as st

from bevlens.dashboard.charts.scene.cameras import WIDTH
from bevlens.dashboard.charts.style import Chart
from bevlens.dashboard.components import failure_walk, live_parts, review, sidebar
from bevlens.dashboard.components.chart import Click
from bevlens.dashboard.components.sliders import sliders
from bevlens.dashboard.controls import Slider
from bevlens.dashboard.html import markup
from bevlens.dashboard.html.markup import Panel
from bevlens.dashboard.pages.scene import controls
from bevlens.dashboard.pages.scene.headline import headline, large_cards, legend
from bevlens.dashboard.pages.scene.model import ABOVE, CAMERAS, SceneModel, Selection, scene_model
from bevlens.dashboard.presenters.base import FramePresenter
from bevlens.dashboard.view import View

_SIDE_CUT_PX, _TIMELINE_PX = 104, 32
_SCENE_STYLE, _PRESENT_STYLE = (
    Path(__file__).with_name(f"{name}.css").read_text("utf-8") for name in ("scene", "present")
)


def show(view: View) -> None:
    scene = scene_model(view)
    st.html(f"<style>{_style(scene)}</style>")
    controls.show_top(scene)
    with st.container(key="scene-page", gap="xsmall"):
        live_parts.html(view, "headline", lambda now: headline(scene_model(now)))
        with st.container(key="scene-body", horizontal=True, gap="xsmall"):
            with st.container(key="scene-main", gap="xxsmall"):
                _main(scene)
            if scene.has_side_view or scene.selected or not scene.alone:
                with st.container(key="scene-side", gap="xsmall"):
                    _side(scene)
        if scene.is_presenting:
            sidebar.show_thresholds_in_a_row(view)


def prepare(view: View) -> None:
    """Compute the costly parts without showing them, which fills the caches."""
    scene = scene_model(view)
    headline(scene)
    scene.chart()
    _timeline(view)


def _main(scene: SceneModel) -> None:
    view = scene.view
    if not scene.is_presenting:
        controls.show_tools(scene)
    with st.container(key="viewport", gap=None):
        with st.container(key="main-view"):
            _view(scene, "scene", scene.projection, "100cqh")
        live_parts.chart(view, "side-cut", lambda now: scene_model(now).side_cut(), _SIDE_CUT_PX)
        live_parts.html(view, "legend", lambda now: legend(scene_model(now)))
    if not scene.is_presenting and not scene.alone:
        live_parts.chart(view, "timeline", _timeline, _TIMELINE_PX, on_click=partial(_jump, scene))
    sliders(view, "frame", _transport)


def _style(scene: SceneModel) -> str:
    side = "39%" if scene.has_side_view and not scene.is_presenting else "30%"
    dark = "--view-scheme: dark" if scene.state.get("dark", True) else ""
    return f"{_SCENE_STYLE}{_PRESENT_STYLE * scene.is_presenting}:root {{ --side-width: {side}; {dark} }}"


def _side(scene: SceneModel) -> None:
    view = scene.view
    if scene.has_side_view and scene.projection == CAMERAS:
        _view(scene, "beside", ABOVE, "30cqh" if scene.selected else "min(100cqw, 58cqh)")
    elif scene.has_side_view:
        _view(scene, "cameras", CAMERAS, f"min({100 * scene.mosaic.height / WIDTH:.1f}cqw, 68cqh)")
    if scene.is_presenting:
        live_parts.html(view, "large-cards", lambda now: large_cards(scene_model(now)))
        return
    failure_walk.show(view)
    if scene.selected:
        _card(view, scene.selected)
    if not scene.alone:
        with st.container(key="curves", horizontal=scene.has_side_view, gap="xsmall"):
            _curves(view, [scene.selected.presenter] if scene.selected else scene.in_view)


def _view(scene: SceneModel, key: str, projection: str, height: str) -> None:
    """The cameras beside the main view stay as they are: a click enlarges them."""
    is_fixed = projection == CAMERAS != scene.projection

    def chart(now: View) -> Chart | None:
        model = scene_model(now)
        if projection not in model.projections:  # playback has reached a frame without cameras
            return None
        content = model.chart(projection)
        return content | {"layout": content["layout"] | {"dragmode": False}} if is_fixed else content

    live_parts.chart(
        scene.view,
        key,
        chart,
        height,
        on_click=partial(_click, scene, projection),
        view=(projection, st.session_state.get("jumps"), st.session_state.get("opened")),
        zoom=None if is_fixed else scene.zoom(projection),
        on_zoom=None if is_fixed else partial(scene.state.set, scene.zoom_key(projection)),
    )


def _click(scene: SceneModel, projection: str, click: Click) -> None:
    state, tiles = scene.state, scene.mosaic.tiles if projection == CAMERAS and not click.target else []
    if tile := next((each for each in tiles if each.holds(click.x, click.y)), None):
        state.set("camera", tile.camera.name)
        if tile.is_large or not any(each.is_large for each in tiles):
            state.set("projection", CAMERAS)
        return
    state.set("object", click.target)
    if projection != CAMERAS and click.target:
        state.set("camera", None)  # so that the one which sees the object is enlarged


def _transport(view: View) -> list[Slider]:
    scene = scene_model(view)
    layout = f"{bool(scene.selected)} {scene.has_side_view} {list(scene.projections)} {list(scene.layer_titles)}"
    return [scene.playlist.transport(layout, loops=scene.is_presenting)]


def _timeline(view: View) -> Chart:
    scene = scene_model(view)
    return scene.playlist.timeline(scene.objects or scene.shown)


def _jump(scene: SceneModel, click: Click) -> None:
    if click.target is not None:
        scene.playlist.go_to(click.target)


def _card(view: View, selected: Selection) -> None:
    def card(now: View) -> str:
        chosen = scene_model(now).selected
        return chosen.presenter.evidence.card(chosen.subject.side, chosen.subject.row) if chosen else ""

    with st.container(key="object-card", gap="xsmall"):
        live_parts.html(view, "card", card)
        if not view.study.alone:
            review.show_mark(view, selected.presenter.name, *selected.subject)


def _curves(view: View, tasks: Sequence[FramePresenter]) -> None:
    curved = [each.name for each in tasks if each.scene_curves]
    for name in curved:
        with st.container(gap=None):
            _headed_curves(view, name)
    for each in () if curved else tasks:
        st.html(markup.heading(f"{each.title} by class") + markup.table(each.class_table()[["IoU", "recall"]]))


def _headed_curves(view: View, name: str) -> None:
    def panel(now: View) -> Panel:
        task = now.drawn[name]
        curves = task.scene_curves or Panel("")
        explanation = "Precision against recall over the whole set. A dot marks the score threshold."
        heading = markup.heading(f"{task.title}: PR curves", task.threshold_text, explanation)
        return curves._replace(heading=heading + curves.heading)

    live_parts.html(view, f"pr-{name}", lambda now: panel(now).heading)
    with st.container(key=f"plot-{name}"):
        live_parts.chart(view, f"pr-{name}", lambda now: panel(now).chart, "min(100cqh, 340px)")

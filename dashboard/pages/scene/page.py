"""What did the model see here, and what did it get wrong?"""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from bevlens.dashboard.charts.style import Chart
from bevlens.dashboard.components import failure_walk, live_parts, review
from bevlens.dashboard.components.chart import Click
from bevlens.dashboard.components.sliders import sliders
from bevlens.dashboard.html import markup
from bevlens.dashboard.html.markup import Panel
from bevlens.dashboard.pages.scene import controls, object_card
from bevlens.dashboard.pages.scene.model import ABOVE, PICTURE, SceneModel, scene_model
from bevlens.dashboard.presenters.base import FramePresenter
from bevlens.dashboard.view import View

_AROUND_VIEW_PX = 352  # headline, tools, legend and timeline
_NOTICE_PX, _SIDE_CUT_PX, _TIMELINE_PX = 22, 104, 44


def show(view: View) -> None:
    scene = scene_model(view)
    live_parts.html(view, "headline", _headline)
    controls.show(scene)
    main, side = (st.container(), None) if scene.is_presenting else st.columns([0.72, 0.28])
    with main, st.container(gap="xsmall"):
        _main_view(view, scene)
        live_parts.html(view, "legend", _legend)
        if not scene.is_presenting:
            live_parts.chart(view, "timeline", _timeline, _TIMELINE_PX, on_click=partial(_jump, scene))
        sliders(view, "frame", lambda now: [scene_model(now).playlist.transport()])
    if side:
        with side, st.container(gap="xsmall", height="stretch"):
            failure_walk.show(view)
            if scene.selected:
                _selection(view, scene.selected)
            else:
                _curves(view, scene.in_view)


def prepare(view: View) -> None:
    """Compute the costly parts without showing them, which fills the caches."""
    for part in (_headline, _timeline, lambda now: scene_model(now).chart()):
        part(view)


def _headline(view: View) -> str:
    scene = scene_model(view)
    room = 6 // len(scene.tasks) if scene.is_presenting else {1: 9, 2: 5}.get(len(scene.tasks), 4)
    cards = [each.card(view.subset, room, _this_frame(scene, each)) for each in scene.tasks.values()]
    return markup.cards(cards, "large" if scene.is_presenting else "") + "".join(map(markup.remark, _notices(view)))


def _this_frame(scene: SceneModel, task: FramePresenter) -> str:
    if scene.is_presenting:
        return ""
    unit, counts = task.counted_unit and f", {task.counted_unit}", task.count_badges(scene.frame) or "not scored"
    return f'<div class="this-frame">This frame{unit}: {counts}</div>'


def _notices(view: View) -> list[str]:
    notices = [f"Only a subset is scored: {view.subset}."] if view.subset else []
    findings = view.run.findings or view.run.further_findings(each.result for each in view.objects.values())
    return notices + [f"⚠ {finding.message} See the Data page." for finding in findings[:1]]


def _main_view(view: View, scene: SceneModel) -> None:
    taken = _AROUND_VIEW_PX + _NOTICE_PX * len(_notices(view))
    taken += _SIDE_CUT_PX if scene.side_cut() else -_TIMELINE_PX if scene.is_presenting else 0
    # Only the view from above has its zoom in the address: a camera's is in other units.
    is_above = scene.projection == ABOVE
    live_parts.chart(
        view,
        "scene",
        lambda now: scene_model(now).chart(),
        f"max(260px, calc(100vh - {taken}px))",
        on_click=lambda click: view.state.set("object", click.target),
        view=(scene.projection, st.session_state.get("jumps"), st.session_state.get("opened")),
        zoom=view.state.get("zoom", None, tuple[float, float, float, float]) if is_above else None,
        on_zoom=partial(view.state.set, "zoom") if is_above else None,
    )
    live_parts.chart(view, "side-cut", lambda now: scene_model(now).side_cut(), _SIDE_CUT_PX)


def _legend(view: View) -> str:
    scene = scene_model(view)
    if scene.camera:
        return markup.outcome_legend({} if scene.photograph else {"no image file for this camera": "transparent"})
    cells = scene.cells.legend if scene.cells else {}
    if cells and not scene.objects:
        return markup.legend(cells)
    if scene.layers.cells == "difference":  # the other cells have the objects' colours
        unit = "pixel" if scene.projection == PICTURE else "cell"
        cells = {f"{name} {unit}": colour for name, colour in cells.items() if name in ("wrong class", "not scored")}
    return markup.outcome_legend(cells)


def _timeline(view: View) -> Chart:
    scene = scene_model(view)
    return scene.playlist.timeline(scene.objects or scene.shown)


def _jump(scene: SceneModel, click: Click) -> None:
    if click.target is not None:
        scene.playlist.go_to(click.target)


def _selection(view: View, selected: object_card.Selection) -> None:
    with st.container(key="object-card", gap="xsmall"):
        live_parts.html(view, "card", lambda now: object_card.card(scene_model(now).selected))
        review.show_mark(selected.presenter.task, selected.side, selected.row)
    with st.container(key="under-card", gap="xsmall", height="stretch"):  # page.css hides it if too little is left
        _headed_curves(view, selected.presenter.name, "clamp(110px, 100cqh - 70px, 330px)")


def _curves(view: View, tasks: Sequence[FramePresenter]) -> None:
    curved = [each.name for each in tasks if each.scene_curves]
    for name in curved:
        _headed_curves(view, name, f"clamp(130px, calc((100vh - 236px) / {len(curved)} - 78px), 330px)")
    for each in () if curved else tasks:
        st.html(markup.heading(f"{each.title} by class") + markup.table(each.class_table()[["IoU", "recall"]]))


def _headed_curves(view: View, name: str, height: str) -> None:
    def panel(now: View) -> Panel:
        task, explanation = (
            now.drawn[name],
            "Precision against recall over the whole set. A dot marks the score threshold.",
        )
        curves = task.scene_curves or Panel("")
        heading = markup.heading(f"{task.title}: PR curves", task.threshold_text, explanation)
        return curves._replace(heading=heading + curves.heading)

    live_parts.html(view, f"pr-{name}", lambda now: panel(now).heading)
    live_parts.chart(view, f"pr-{name}", lambda now: panel(now).chart, height)

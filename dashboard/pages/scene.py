"""What did the model see here, and what did it get wrong?"""

from dataclasses import replace
from typing import Any

import streamlit as st

from bevlens.dashboard import terms
from bevlens.dashboard.components import failure_walk, object_card, scene_layers, sensor_views, widgets
from bevlens.dashboard.components.chart import Click, chart
from bevlens.dashboard.components.sensor_views import ABOVE, PICTURE
from bevlens.dashboard.components.timeline import Playlist
from bevlens.dashboard.figures import curves, drawing, headline, markup
from bevlens.dashboard.figures.scene import GROUND_TASKS, PICTURE_TASKS, Layers, coloured_cells, frame_figure
from bevlens.dashboard.view import View
from bevlens.metrics.analysis.causes import remembered
from bevlens.metrics.scoring.outcomes import Outcomes

_AROUND_VIEW_PX = 346  # headline, tools, legend and timeline


def show(view: View) -> None:
    playlist, is_presenting = Playlist(view), view.state.get("present", False)
    tasks = [name for name in view.run.tasks if name != "tracks"]
    _headline(view, tasks, playlist.frame, is_presenting)
    selected = object_card.selection(view, playlist.frame)

    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        playlist.show_scene_choice()
        projection = sensor_views.choose(view, playlist.frame, is_presenting)
        in_view = [name for name in tasks if name in (PICTURE_TASKS if projection == PICTURE else GROUND_TASKS)]
        shown, layers = scene_layers.choose(view, in_view, playlist.frame, is_presenting)
        st.space("stretch")
        widgets.toggle(view.state, "present", "Present")
    results = {name: view.result(name) for name in shown}
    layers = replace(layers, under=layers.under + (selected.halo() if selected else drawing.highlight([])))

    main, side = (st.container(), None) if is_presenting else st.columns([0.72, 0.28])
    with main, st.container(gap="xsmall"):
        _main_view(view, results, playlist.frame, layers, projection, is_presenting)
        if not is_presenting:
            playlist.show_timeline([name for name in shown if name in view.object_tasks] or shown)
        playlist.show_transport()
    if side:
        with side, st.container(gap="xsmall"):
            failure_walk.show(view)
            if selected:
                object_card.show(view, selected)
            _curves(view, [selected.outcomes.task.name] if selected else in_view, is_short=bool(selected))


def _headline(view: View, tasks: list[str], frame: int, is_presenting: bool) -> None:
    room = 6 // len(tasks) if is_presenting else {1: 9, 2: 5}.get(len(tasks), 4)
    footers = {name: "" if is_presenting else _this_frame(view, name, frame) for name in tasks}
    cards = [headline.task_card(view.run, name, view.result(name), view.subset, room, footers[name]) for name in tasks]
    notice = markup.remark(f"Only a subset is scored: {view.subset}.") if view.subset else ""
    if findings := view.run.findings:
        notice += markup.remark(f"⚠ {findings[0].message} See the Data page.")
    st.html(markup.cards(cards, "large" * is_presenting) + notice)


def _this_frame(view: View, task: str, frame: int) -> str:
    own = view.study.frames_in(view.run.tasks[task])[frame : frame + 1]
    counts = markup.count_badges(view.result(task).frame_counts(own)[0]) if own[0] >= 0 else "not scored"
    return f'<div class="this-frame">This frame{"" if task in view.object_tasks else ", cells"}: {counts}</div>'


def _main_view(
    view: View, results: dict[str, Any], frame: int, layers: Layers, projection: str, is_presenting: bool
) -> None:
    state, study = view.state, view.study
    cells = coloured_cells(study, results.get("occupancy") or results.get("masks"), frame, layers.cells)
    cut = scene_layers.side_cut(view, cells) if projection == ABOVE and not is_presenting else None
    taken = (
        _AROUND_VIEW_PX + 110 * bool(cut) - 50 * is_presenting + 22 * bool(view.subset) + 22 * bool(view.run.findings)
    )
    height = f"max(260px, calc(100vh - {taken}px))"

    def select(click: Click) -> None:
        state.set("object", click.target)

    if projection in (ABOVE, PICTURE):
        chart(
            frame_figure(study, results, frame, layers),
            "scene",
            height,
            on_click=select,
            view=(projection, st.session_state.get("jumps"), st.session_state.get("opened")),
            zoom=state.get("zoom", None, tuple[float, float, float, float]),
            on_zoom=lambda zoom: state.set("zoom", zoom),
        )
    else:
        sensor_views.show(view, projection, results, frame, layers, height, select)
    if cut:
        chart(cut, "side-cut", 104)
    further = cells.legend if cells else {}
    if cells and layers.cells == "difference":
        further = {f"{name} cell": colour for name, colour in further.items() if name == "wrong class"}
    st.html(markup.outcome_legend(further))


def _curves(view: View, tasks: list[str], is_short: bool) -> None:
    results = {name: view.result(name) for name in reversed(GROUND_TASKS + PICTURE_TASKS) if name in tasks}
    curved = [result for result in results.values() if isinstance(result, Outcomes) or result.curve]
    for result in curved:
        _curve(result, "180px" if is_short else f"clamp(130px, calc((100vh - 232px) / {len(curved)} - 74px), 330px)")
    for name, result in () if curved else results.items():
        classes = result.classes()[["IoU", "recall"]].dropna(subset="IoU")
        st.html(markup.heading(f"{terms.TASK_TITLES[name]} by class") + markup.table(classes))


def _curve(result: Any, height: str) -> None:
    name, threshold = result.task.name, terms.threshold_text(result.task, result.options)
    explanation = "Precision against recall over the whole set. A dot marks the score threshold."
    heading = markup.heading(f"{terms.TASK_TITLES[name]}: PR curves", threshold, explanation)
    if isinstance(result, Outcomes):
        st.html(heading + markup.legend(curves.class_colours(result)))
        chart(remembered(result, "curves", lambda: curves.pr_curves(result, hover=False)), f"pr-{name}", height)
    else:
        st.html(heading)
        chart(curves.single_pr_curve(result.curve, "occupied", result.headline_figures()), f"pr-{name}", height)

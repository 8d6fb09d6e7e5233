"""Were whole vehicles followed, and did they keep their identities?"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from bevlens.dashboard.charts import tracks
from bevlens.dashboard.charts.style import ACCENT, MUTED
from bevlens.dashboard.components import live_parts, widgets
from bevlens.dashboard.components.chart import Click
from bevlens.dashboard.components.live_parts import at_rest
from bevlens.dashboard.components.pager import PAGE_SIZE, pager
from bevlens.dashboard.components.picker import live_picker
from bevlens.dashboard.html import markup
from bevlens.dashboard.pages.tracks import traffic_map
from bevlens.dashboard.pages.tracks.controls import scene_frames, window
from bevlens.dashboard.presenters.tracks import TrackPresenter
from bevlens.dashboard.view import View
from bevlens.metrics import Outcome, Side
from bevlens.metrics.data.arrays import Bools
from bevlens.metrics.scoring.task import SIDES, Sides, other_side
from bevlens.metrics.scoring.tracks.motion import IMPOSSIBLE_MPS2
from bevlens.metrics.scoring.tracks.points import TrackPoints

WINDOW_FRAMES = 600
_PAGE = "track_page"
_HEIGHT = "max(310px, 100vh - 450px)"  # leaves room for the list, so that a click there is seen in the diagram


def show(view: View) -> None:
    presenter = _presenter(view)
    points = presenter.points
    live_parts.html(view, "cards", lambda now: markup.cards(_presenter(now).cards()))
    bar = st.container(horizontal=True, vertical_alignment="center")
    with bar:
        section = widgets.segments(view.state, "plot", "View", {"diagram": "Diagram", "map": "Spatial-temporal map"})
    if section == "map":
        traffic_map.show(view, points, bar)
        return
    with bar:
        frames = scene_frames(view, points)
        is_of_kind, times = _kind(view, points, frames), points.clock.times
        if is_of_kind is None:
            st.info("Nothing is labelled or predicted here. Choose another scene, or widen the filters.")
            return
        length, unit = _window_length(points, frames), "s" if points.clock.unit == "s" else ""
        span = window(view, "from", times[frames].min(), times[frames].max(), length, unit)
    frames &= (times >= span[0]) & (times <= span[1])
    _diagram(view, points, Sides(*(points.of_frames(side, frames).loc[is_of_kind] for side in SIDES)), span)
    left, right = st.columns([1, 1], gap="medium")
    with left, st.container(gap="xsmall"):
        _failures(view, presenter)
    with right:
        title = "By lane" if points.result.task.is_road else "By class"
        live_parts.html(view, "classes", lambda now: markup.heading(title) + markup.table(_presenter(now).main_table()))


def _presenter(view: View) -> TrackPresenter:
    (presenter,) = view.presenters(TrackPresenter).values()
    return presenter


def _failures(view: View, presenter: TrackPresenter) -> None:
    """The list of missed and false trajectories and of identity switches. A click shows one in the diagram."""
    kinds = presenter.failure_kinds
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="track-bar"):
        titles = {name: name.capitalize() for name in kinds}
        kind = widgets.segments(
            view.state, "track_failures", "Failures", titles, on_change=lambda _: view.state.set(_PAGE, None)
        )
        side, table = presenter.failures(kind)
        st.html(markup.heading(f"{len(table):,}", kinds[kind]), width="stretch")
        if table.empty:
            return
        first = pager(view.state, _PAGE, len(table))
    listed = presenter.failure_table(side, table[first : first + PAGE_SIZE])
    live_picker(view, "track-failures", at_rest(view, listed), partial(_go_to, view, presenter.points, side))


def _window_length(points: TrackPoints, frames: Bools) -> float:
    return float(WINDOW_FRAMES * np.ptp(points.clock.times[frames]) / max(frames.sum() - 1, 1))


def _go_to(view: View, points: TrackPoints, side: Side, row: int) -> None:
    """Select an object's track, in the scene, lane or class and span of time that hold the object."""
    task, objects = points.result.task, points.result.task.tables.of(side)
    frame, lanes = objects.frame[row], getattr(objects, "lane", None)
    length = _window_length(points, task.frames.scene_index == task.frames.scene_index[frame])
    kind = objects.classes[objects.cls[row]] if lanes is None else f"Lane {lanes[row]}"
    view.state.set("from", points.clock.times[frame] - length / 2)
    view.jump(recording=task.frames.scene[frame] or None, kind=kind, track=(side, task.identities.of(side).track[row]))


def _kind(view: View, points: TrackPoints, frames: Bools) -> Callable[[pd.DataFrame], "pd.Series[bool] | slice"] | None:
    """Let the viewer choose a lane or a class, and return its filter for points; None if there are no points."""
    task = points.result.task
    by_lane = task.is_road and task.labels.lane is not None and task.predictions.lane is not None
    sides = zip((task.predictions, task.labels), points.counted, strict=True)
    kinds = [(each.lane if by_lane else each.cls)[counted & frames[each.frame]] for each, counted in sides]
    commonest = pd.Series(np.concatenate(kinds)).value_counts().index
    if len(commonest) < 2 or task.is_road != by_lane:
        return (lambda table: slice(None)) if len(commonest) else None
    names = {kind: f"Lane {kind}" if by_lane else task.labels.classes[kind] for kind in sorted(commonest)}
    options, default = list(names.values()), None if by_lane else names[commonest[0]]
    if by_lane and len(names) <= 4:
        name = widgets.segments(view.state, "kind", "Lane", options)
    else:
        name = widgets.select(
            view.state, "kind", "Lane or class", options, default, label_visibility="collapsed", width=140
        )
    return lambda table: table["y" if by_lane else "cls"] == list(names)[options.index(name)]


def _diagram(view: View, points: TrackPoints, shown: Sides[pd.DataFrame], span: tuple[float, float]) -> None:
    def select(click: Click) -> None:
        if click.target:
            view.state.set("track", click.target)

    selected = _selected(view, shown)
    left, right = st.columns([2.3, 1], gap="medium")
    with left:
        place = [view.state.get(key, "") for key in ("recording", "kind")], span, st.session_state.get("jumps")
        diagram = at_rest(view, tracks.time_distance(points, shown, span, selected))
        live_parts.chart(view, "tracks", diagram, _HEIGHT, on_click=select, view=place)
        st.html(markup.outcome_legend({"identity switch": tracks.SWITCH_COLOUR}))
    with right:
        if selected:
            _one_track(view, points, *selected)


def _selected(view: View, shown: Sides[pd.DataFrame]) -> tuple[Side, int] | None:
    """The clicked track while it is in view; else the one that is matched longest, or the longest."""
    clicked: tuple[Side, int] | None = view.state.get("track", None, tuple[Side, int])
    if clicked and (shown.of(clicked[0])["track"] == clicked[1]).any():
        return clicked
    found = shown.labels.loc[lambda table: table["outcome"] == Outcome.TP]
    for table in (found, shown.labels, shown.predictions):
        if len(table):
            return "prediction" if table is shown.predictions else "label", int(table["track"].mode().iloc[0])
    return None


def _one_track(view: View, points: TrackPoints, side: Side, track: int) -> None:
    history = points.of_track(side, track)
    matched = history[history["partner"] >= 0]
    partner = points.of_track(other_side(side), int(matched["partner"].mode().iloc[0])) if len(matched) else None
    note = markup.remark(_presenter(view).track_sentence(side, history))
    heading = markup.heading(tracks.track_name(points, side, track), "click a line for another")
    live_parts.html(view, "track", at_rest(view, heading + note))
    panels = at_rest(view, tracks.track_history(points, side, history, partner))
    live_parts.chart(view, "track", panels, f"calc({_HEIGHT} - 70px)")
    impossible = {f"impossible: > {IMPOSSIBLE_MPS2:.2f} m/s²": tracks.IMPOSSIBLE_COLOUR} if points.is_on_ground else {}
    st.html(markup.legend({"label": MUTED, "prediction": ACCENT} | impossible))

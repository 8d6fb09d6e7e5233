"""Were whole vehicles followed, and did they keep their identities?"""

from collections.abc import Callable

import numpy as np
import pandas as pd
import streamlit as st

from bevlens.dashboard.charts import tracks
from bevlens.dashboard.charts.style import ACCENT, MUTED
from bevlens.dashboard.charts.tracks import SWITCH_COLOUR
from bevlens.dashboard.components import widgets
from bevlens.dashboard.components.chart import Click, chart
from bevlens.dashboard.html import markup
from bevlens.dashboard.pages.tracks import traffic_map
from bevlens.dashboard.pages.tracks.controls import HEIGHT, scene_frames, window
from bevlens.dashboard.presenters.tracks import TrackPresenter
from bevlens.dashboard.view import View
from bevlens.metrics import Outcome, Side
from bevlens.metrics.data.arrays import Bools
from bevlens.metrics.scoring.task import SIDES, Sides, other_side
from bevlens.metrics.scoring.tracks.motion import IMPOSSIBLE_MPS2
from bevlens.metrics.scoring.tracks.points import TrackPoints

WINDOW_FRAMES = 600
_MOST_SWITCHES = 200


def show(view: View) -> None:
    (presenter,) = view.presenters(TrackPresenter).values()
    points = presenter.points
    st.html(markup.cards(presenter.cards()))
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
        first, last = times[frames].min(), times[frames].max()
        length = WINDOW_FRAMES * (last - first) / max(frames.sum() - 1, 1)
        span = window(view, "from", first, last, length, "s" if points.clock.unit == "s" else "")
    frames &= (times >= span[0]) & (times <= span[1])
    _diagram(view, points, Sides(*(points.of_frames(side, frames).loc[is_of_kind] for side in SIDES)), span)
    _tables(presenter)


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
        place = [view.state.get(key, "") for key in ("recording", "kind")], span
        chart(
            tracks.time_distance(points, shown, span, selected),
            "tracks",
            HEIGHT.format(260),
            on_click=select,
            view=place,
        )
        st.html(markup.outcome_legend({"identity switch": SWITCH_COLOUR}))
    with right:
        if selected:
            _one_track(points, *selected)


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


def _one_track(points: TrackPoints, side: Side, track: int) -> None:
    history = points.of_track(side, track)
    matched = history[history["partner"] >= 0]
    partner = points.of_track(other_side(side), int(matched["partner"].mode().iloc[0])) if len(matched) else None
    note = markup.remark(_story(points, side, history, matched))
    st.html(markup.heading(tracks.track_name(points, side, track), "click a line for another") + note)
    chart(tracks.track_history(points, side, history, partner), "track", HEIGHT.format(345))
    impossible = {f"impossible: > {IMPOSSIBLE_MPS2:.2f} m/s²": tracks.IMPOSSIBLE_COLOUR} if points.is_on_ground else {}
    st.html(markup.legend({"label": MUTED, "prediction": ACCENT} | impossible))


def _story(points: TrackPoints, side: Side, history: pd.DataFrame, matched: pd.DataFrame) -> str:
    task = points.result.task
    story = "Missed." if side == "label" else "False."
    if len(matched):
        ids = task.identities.opposite(side).ids[matched["partner"].unique()]
        partners = f"{other_side(side)} {' then '.join(ids)}" if len(ids) < 4 else f"{len(ids)} tracks"
        verdict = "Matches" if (history["outcome"] == Outcome.TP).any() else f"{story} The closest is"
        error = f"{matched['error'].abs().mean():.2f} {'m' if task.has_trajectories else 'px'}"
        story = f"{verdict} {partners}: {error} off on average, in {len(matched):,} of {len(history):,} frames."
    if task.is_from_boxes and not points.is_on_ground:
        story += " Motion is as seen from the ego vehicle."
    return story


def _tables(presenter: TrackPresenter) -> None:
    task, switches = presenter.result.task, presenter.result.switches
    left, right = st.columns([1.4, 1], gap="medium")
    left.html(markup.heading("By lane" if task.is_road else "By class") + markup.table(presenter.main_table()))
    if len(switches):
        listed = switches.head(_MOST_SWITCHES)
        rows = listed[["class", "track", "old", "new"]].set_axis(
            pd.Index(task.frames.names[listed["frame"]], name="frame")
        )
        rows.columns = pd.Index(["Lane" if task.is_road else "Class", "Label", "From", "To"])
        note = f"the first {len(rows)} of {len(switches):,}" if len(rows) < len(switches) else ""
        right.html(markup.heading("Identity switches", note) + markup.table(rows, kind="words"))

"""Were whole vehicles followed, and did they keep their identities?"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from bevlens.dashboard import terms
from bevlens.dashboard.charts import tracks
from bevlens.dashboard.charts.scene.trails import SWITCH_COLOUR
from bevlens.dashboard.charts.style import ACCENT, MUTED
from bevlens.dashboard.components import widgets
from bevlens.dashboard.components.chart import Click, chart
from bevlens.dashboard.components.track_controls import window
from bevlens.dashboard.html import headline, markup
from bevlens.dashboard.view import View
from bevlens.metrics.data.arrays import Bools
from bevlens.metrics.scoring.objects.matching import Outcome
from bevlens.metrics.scoring.tracks.motion import IMPOSSIBLE_MPS2
from bevlens.metrics.scoring.tracks.points import LABELLED, PREDICTED, TrackPoints
from bevlens.metrics.scoring.tracks.result import TrackResult

WINDOW_FRAMES = 600
HEIGHT = "max(240px, 100vh - {}px)"  # less what lies above and below a chart
_WHOLE = ("detection_rate", "false_rate", "mae_m")
_BY_FRAME = ("HOTA", "MOTA", "IDF1", "MOTP", "IDSW")
_COUNTS = ("tp", "fp", "fn")
_MOST_SWITCHES = 200


def show(view: View) -> None:
    points = TrackPoints(view.result("tracks"))
    _headline(view, points.result)
    bar = st.container(horizontal=True, vertical_alignment="center")
    with bar:
        section = widgets.segments(view.state, "plot", "View", {"diagram": "Diagram", "map": "Spatial-temporal map"})
    if section == "map":
        from bevlens.dashboard.pages.tracks import traffic_map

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
    _diagram(view, points, [points.of_frames(side, frames).loc[is_of_kind] for side in (PREDICTED, LABELLED)], span)
    _tables(points)


def scene_frames(view: View, points: TrackPoints) -> Bools:
    """The frames of the scene that the viewer chooses."""
    frames = points.result.task.frames
    scenes = [name for name in frames.scenes if name in (view.subset.scenes or frames.scenes)]
    scenes = scenes or list(frames.scenes[:1]) or [""]
    if len(scenes) > 1:
        scenes = [widgets.select(view.state, "recording", "Scene", scenes, label_visibility="collapsed", width=190)]
    chosen: Bools = frames.scene == scenes[0]
    return chosen


def _headline(view: View, result: TrackResult) -> None:
    task, options, summary = result.task, result.options, result.summary()
    cards = []
    if result.by_frame:
        own = {key: value for key, value in options.items() if key not in ("mae", "overlap")}
        keys = (*_BY_FRAME[:3], "IDSW") if task.is_road else (*_BY_FRAME, *_COUNTS[1:])
        tiles = markup.live_tiles("tracks", summary, keys) + headline.pinned_tiles(view.run, "tracks", view.subset, 1)
        cards.append(markup.card("Frame by frame", terms.settings_text(task, own), markup.tiles(tiles)))
    if result.whole:
        own = {key: options[key] for key in ("mae", "overlap") if key == "mae" or options[key]}
        tiles = markup.live_tiles("tracks", summary, (*_WHOLE, *_COUNTS) if task.is_road else _WHOLE[:2])
        card = markup.card("Whole trajectories", terms.settings_text(task, own), markup.tiles(tiles))
        cards.insert(0 if task.is_road else 1, card)
    st.html(markup.cards(cards))


def _kind(view: View, points: TrackPoints, frames: Bools) -> Callable[[pd.DataFrame], Any] | None:
    """Let the viewer choose a lane or a class, and return its filter for points; None if there are no points."""
    task = points.result.task
    by_lane = task.is_road and task.labels.lane is not None and task.predictions.lane is not None
    sides = zip((task.predictions, task.labels), points.counted, strict=True)
    kinds = [(each.lane if by_lane else each.cls)[counted & frames[each.frame]] for each, counted in sides]
    commonest = pd.Series(np.concatenate(kinds)).value_counts().index
    if len(commonest) < 2 or task.is_road != by_lane:
        return (lambda table: table.index) if len(commonest) else None
    names = {kind: f"Lane {kind}" if by_lane else task.labels.classes[kind] for kind in sorted(commonest)}
    options, default = list(names.values()), None if by_lane else names[commonest[0]]
    if by_lane and len(names) <= 4:
        name = widgets.segments(view.state, "kind", "Lane", options)
    else:
        name = widgets.select(
            view.state, "kind", "Lane or class", options, default, label_visibility="collapsed", width=140
        )
    return lambda table: table["y" if by_lane else "cls"] == list(names)[options.index(name)]


def _diagram(view: View, points: TrackPoints, shown: list[pd.DataFrame], span: tuple[float, float]) -> None:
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


def _selected(view: View, shown: list[pd.DataFrame]) -> tuple[int, int] | None:
    """The clicked track while it is in view; else the one that is matched longest, or the longest."""
    side, track = view.state.get("track", (LABELLED, -1), tuple[int, int])
    if side in (PREDICTED, LABELLED) and (shown[side]["track"] == track).any():
        return side, track
    found = shown[LABELLED].loc[lambda table: table["outcome"] == Outcome.TP]
    for side, table in ((LABELLED, found), (LABELLED, shown[LABELLED]), (PREDICTED, shown[PREDICTED])):
        if len(table):
            return side, int(table["track"].mode().iloc[0])
    return None


def _one_track(points: TrackPoints, side: int, track: int) -> None:
    history = points.of_track(side, track)
    matched = history[history["partner"] >= 0]
    partner = points.of_track(1 - side, int(matched["partner"].mode().iloc[0])) if len(matched) else None
    note = markup.remark(_story(points, side, history, matched))
    st.html(markup.heading(tracks.track_name(points, side, track), "click a line for another") + note)
    chart(tracks.track_history(points, side, history, partner), "track", HEIGHT.format(345))
    impossible = {f"impossible: > {IMPOSSIBLE_MPS2:.2f} m/s²": tracks.IMPOSSIBLE_COLOUR} if points.is_on_ground else {}
    st.html(markup.legend({"label": MUTED, "prediction": ACCENT} | impossible))


def _story(points: TrackPoints, side: int, history: pd.DataFrame, matched: pd.DataFrame) -> str:
    task = points.result.task
    story = "Missed." if side == LABELLED else "False."
    if len(matched):
        ids = task.sides[1 - side].ids[matched["partner"].unique()]
        partners = f"{tracks.SIDE_NAMES[1 - side]} {' then '.join(ids)}" if len(ids) < 4 else f"{len(ids)} tracks"
        verdict = "Matches" if (history["outcome"] == Outcome.TP).any() else f"{story} The closest is"
        error = f"{matched['error'].abs().mean():.2f} {'m' if task.has_trajectories else 'px'}"
        story = f"{verdict} {partners}: {error} off on average, in {len(matched):,} of {len(history):,} frames."
    if task.is_from_boxes and not points.is_on_ground:
        story += " Motion is as seen from the ego vehicle."
    return story


def _tables(points: TrackPoints) -> None:
    result = points.result
    task, switches = result.task, result.switches
    left, right = st.columns([1.4, 1], gap="medium")
    keys = [*_COUNTS, *_WHOLE] if task.is_road else [*_COUNTS, *_BY_FRAME]
    table = result.classes().rename_axis("lane" if task.is_road else "class")[keys]
    left.html(markup.heading("By lane" if task.is_road else "By class") + markup.table(table))
    if len(switches):
        listed = switches.head(_MOST_SWITCHES)
        rows = listed[["class", "track", "old", "new"]].set_axis(
            pd.Index(task.frames.names[listed["frame"]], name="frame")
        )
        rows.columns = pd.Index(["Lane" if task.is_road else "Class", "Label", "From", "To"])
        note = f"the first {len(rows)} of {len(switches):,}" if len(rows) < len(switches) else ""
        right.html(markup.heading("Identity switches", note) + markup.table(rows, kind="words"))

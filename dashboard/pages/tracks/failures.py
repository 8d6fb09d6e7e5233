"""The list of missed and false trajectories and of identity switches. A click shows one in the diagram."""

from collections.abc import Callable

import streamlit as st

from bevlens.dashboard.components import widgets
from bevlens.dashboard.components.live_parts import at_rest
from bevlens.dashboard.components.pager import PAGE_SIZE, pager
from bevlens.dashboard.components.picker import live_picker
from bevlens.dashboard.html import failures, markup
from bevlens.dashboard.view import View
from bevlens.metrics import Side
from bevlens.metrics.analysis.failures.tracks import MOSTLY_LOST, unmatched_tracks
from bevlens.metrics.scoring.tracks.points import TrackPoints

_PAGE = "track_page"


def show(view: View, points: TrackPoints, go_to: Callable[[Side, int], None]) -> None:
    """`go_to` gets the side and the row of an object."""
    result, task = points.result, points.result.task
    tables = {"missed": unmatched_tracks(points, "label"), "false": unmatched_tracks(points, "prediction")}
    tables |= {"switches": result.switches.rename(columns={"label": "row"})} if result.by_frame else {}
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="track-bar"):
        titles = {name: name.capitalize() for name in tables}
        kind = widgets.segments(
            view.state, "track_failures", "Failures", titles, on_change=lambda _: view.state.set(_PAGE, None)
        )
        table = tables[kind]
        rule = "unmatched" if result.whole else f"matched in under {MOSTLY_LOST:.0%} of their frames"
        note = "identity switches" if kind == "switches" else rule
        st.html(markup.heading(f"{len(table):,}", note), width="stretch")
        if table.empty:
            return
        first = pager(view.state, _PAGE, len(table))
    side: Side = "prediction" if kind == "false" else "label"
    tracks, objects, rows = task.identities.of(side), task.tables.of(side), {}
    for each in table[first : first + PAGE_SIZE].to_dict("records"):
        row, frame = each["row"], objects.frame[each["row"]]
        time = f"{points.clock.times[frame]:,.1f} s" if points.clock.unit == "s" else f"frame {task.frames.ids[frame]}"
        detail = f"{each['old']} to {each['new']}" if kind == "switches" else f"{each['frames']:,}"
        place = f"{task.frames.scene[frame]} {time}".strip()
        rows[row] = [place, objects.classes[objects.cls[row]], tracks.ids[tracks.track[row]], detail]
    head = ("Where", "Lane" if task.is_road else "Class", "Track", "Followed as" if kind == "switches" else "Frames")
    live_picker(view, "track-failures", at_rest(view, failures.pick_table(head, rows)), lambda row: go_to(side, row))

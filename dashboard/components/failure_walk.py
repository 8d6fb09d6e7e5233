"""Stepping through the listed failures, or the worst frames, on the Scene page."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import streamlit as st

from bevlens.dashboard.components.failure_list import PAGE, FailureList
from bevlens.dashboard.components.pager import PAGE_SIZE
from bevlens.dashboard.html import markup
from bevlens.dashboard.view import View
from bevlens.metrics import Side
from bevlens.metrics.analysis.failures.ranking import worst_frames
from bevlens.metrics.data.arrays import Ints

Unit = Literal["failure", "frame"]


class Stop(NamedTuple):
    """The viewer's position in a ranking. It includes the total, so that the Scene page need not rank again."""

    task: str
    unit: Unit
    position: int
    total: int
    visited: int  # the row of the failure, or the frame
    selected: tuple[str, Side, int] | None = None


def errors_by_frame(view: View, task: str) -> pd.DataFrame:
    if task in view.objects:
        return FailureList(view, task).selection.by_frame()
    return view.drawn[task].errors_by_frame()


def visit(view: View, task: str, unit: Unit, position: int) -> None:
    """Open the Scene page at this position of the ranking."""
    ranked = _ranked(view, task, unit)
    if not len(ranked):
        return
    position = min(max(position, 0), len(ranked) - 1)
    frame, selected, zoom = int(ranked[position]), None, None
    if unit == "failure":
        listed = FailureList(view, task)
        if listed.kind == "switches":
            view.state.set("trails", True)
        (shown,) = listed.shown(ranked[position : position + 1])
        (side, row), frame = listed.failures.objects.object_at(shown), listed.failures.objects.frame[shown]
        selected, zoom = (task, side, row), listed.presenter.zoom(side, row)
    name = view.study.frames.names[view.drawn[task].study_frame(frame)]
    view.jump(frame=name, object=selected, zoom=zoom, projection=None)
    hidden_layers: list[str] = view.state.get("off", [], list[str])
    view.state.set("off", [name for name in hidden_layers if name != task] or None)
    view.state.set("walk", Stop(task, unit, position, len(ranked), int(ranked[position]), selected))
    view.go("Scene")


def step(view: View, by: int) -> None:
    if stop := _stop(view):
        # An entry that was just marked may have left the list; the next one is then in its place.
        (found,) = np.nonzero(_ranked(view, stop.task, stop.unit) == stop.visited)
        visit(view, stop.task, stop.unit, int(found[0]) + by if len(found) else stop.position + min(by, 0))


def is_at(view: View, task: str, side: Side, row: int) -> bool:
    """Whether the walk has come to this object, and the viewer has not clicked on another."""
    stop = _stop(view)
    return stop is not None and stop.selected == (task, side, row)


def show(view: View) -> None:
    """Buttons to the list and to either neighbour; nothing unless the viewer came from the Failures page."""
    if (stop := _stop(view)) is None:
        return

    def back() -> None:
        view.state.update(task=stop.task, walk=None, **{PAGE: stop.position // PAGE_SIZE or None})
        view.go("Failures")

    with st.container(key="walk", horizontal=True, vertical_alignment="center", gap="xxsmall"):
        st.html(markup.heading(f"{stop.unit.capitalize()} {stop.position + 1:,} of {stop.total:,}"), width="stretch")
        st.button("List", key="walk-back", shortcut="L", on_click=back)
        for label, key, by, end in (("Previous", "P", -1, 0), ("Next", "N", 1, stop.total - 1)):
            st.button(label, f"walk-{key}", shortcut=key, on_click=step, args=(view, by), disabled=stop.position == end)


def _stop(view: View) -> Stop | None:
    stop = view.state.get("walk", None, Stop)
    return stop if stop and stop.task in (view.objects if stop.unit == "failure" else view.drawn) else None


def _ranked(view: View, task: str, unit: Unit) -> Ints:
    if unit == "failure":
        return FailureList(view, task).ranked
    return worst_frames(errors_by_frame(view, task)).index.to_numpy()

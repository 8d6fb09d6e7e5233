"""Stepping through the listed failures, or the worst frames, on the Scene page."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import streamlit as st

from bevlens.dashboard.charts.scene import drawing
from bevlens.dashboard.components.failure_list import PAGE, FailureList
from bevlens.dashboard.html import markup
from bevlens.dashboard.view import View
from bevlens.metrics.analysis.failures.worst import worst_frames
from bevlens.metrics.analysis.slices.grids import grid_errors_by_frame
from bevlens.metrics.data.arrays import Ints

PAGE_SIZE = 12
Unit = Literal["failure", "frame"]


class Stop(NamedTuple):
    """Where the viewer is. It holds all that the Scene page shows, so that a slider move there ranks nothing."""

    task: str
    unit: Unit
    position: int
    total: int
    visited: int  # the place of the failure, or the frame


def errors_by_frame(view: View, task: str) -> pd.DataFrame:
    if task in view.object_tasks:
        return FailureList(view, task).selection.by_frame()
    return grid_errors_by_frame(view.result(task))


def visit(view: View, task: str, unit: Unit, position: int) -> None:
    """Open the Scene page at this position of the ranking."""
    ranked = _ranked(view, task, unit)
    if not len(ranked):
        return
    position = min(max(position, 0), len(ranked) - 1)
    if unit == "frame":
        view.point_at(task, int(ranked[position]))
    else:
        listed = FailureList(view, task)
        objects = listed.failures.objects
        if listed.kind == "switches":
            view.state.set("trails", True)
        side, row = objects.object_at(ranked[position])
        table = objects.task.labels if side == "label" else objects.task.predictions
        zoom = objects.task.positions and drawing.window_around(drawing.outlines(task, table, np.array([row]))[0])
        view.point_at(task, objects.frame[ranked[position]], (side, row), zoom)
    hidden_layers: list[str] = view.state.get("off", [], list[str])
    view.state.set("off", [name for name in hidden_layers if name != task] or None)
    view.state.set("walk", Stop(task, unit, position, len(ranked), int(ranked[position])))
    view.go("Scene")


def show(view: View) -> None:
    """The way back, and the steps to either side; nothing unless the viewer came from the Failures page."""
    stop = view.state.get("walk", None, Stop)
    if stop is None or stop.task not in view.run.tasks or stop.task == "tracks":
        return
    if stop.unit == "failure" and stop.task not in view.object_tasks:
        return

    def step(by: int) -> None:
        # An entry that was just marked may have left the list; the next one is then in its place.
        has_left = stop.visited not in _ranked(view, stop.task, stop.unit)[stop.position : stop.position + 1]
        visit(view, stop.task, stop.unit, stop.position + min(by, 0 if has_left else 1))

    def back() -> None:
        view.state.set("task", stop.task)
        view.state.set(PAGE, stop.position // PAGE_SIZE or None)
        view.state.set("walk", None)
        view.go("Failures")

    with st.container(key="walk", gap="xxsmall"):
        st.html(markup.heading(f"{stop.unit.capitalize()} {stop.position + 1:,} of {stop.total:,}"))
        with st.container(horizontal=True, gap="xxsmall"):
            st.button("List", key="walk-back", shortcut="L", on_click=back, width="stretch")
            for label, key, by, end in (("Previous", "P", -1, 0), ("Next", "N", 1, stop.total - 1)):
                st.button(
                    label,
                    key=f"walk-{key}",
                    shortcut=key,
                    on_click=step,
                    args=(by,),
                    disabled=stop.position == end,
                    width="stretch",
                )


def _ranked(view: View, task: str, unit: Unit) -> Ints:
    if unit == "failure":
        return FailureList(view, task).ranked
    return worst_frames(errors_by_frame(view, task)).index.to_numpy()

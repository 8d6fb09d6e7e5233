"""The section of the Failures page that ranks whole frames and scenes."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from bevlens.dashboard import terms
from bevlens.dashboard.components.failure_walk import PAGE_SIZE, errors_by_frame, visit
from bevlens.dashboard.components.picker import picker
from bevlens.dashboard.html import failures, markup
from bevlens.dashboard.pages.failures.pager import pager
from bevlens.dashboard.view import View
from bevlens.metrics.analysis.failures.worst import worst_frames, worst_scenes

_BADNESS = {"risk": "Risk", "wrongly_free_m2": "Wrongly free (m²)", "wrong_pixels": "FP + FN"}


def show(view: View, task: str) -> None:
    frames, by_frame = view.run.tasks[task].frames, errors_by_frame(view, task)
    ranked, badness = worst_frames(by_frame), _BADNESS[str(by_frame.columns[-1])]
    if ranked.empty:
        st.info("No frame has a mistake here. Widen the filters, or tighten the thresholds in the sidebar.")
        return
    unit = "" if task in view.object_tasks else f" {terms.cell_name(task)}s"
    head = (f"FP{unit}", f"FN{unit}", badness)
    left, right = st.columns(2, gap="medium") if frames.has_scenes else (st.container(), None)
    with left, st.container(gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            st.html(markup.heading("Worst frames"), width="stretch")
            first = pager(view, len(ranked))
        rows = _rows(ranked[first : first + PAGE_SIZE], partial(failures.frame_title, frames), first)
        picker(failures.pick_table(("Frame", *head), rows), "frames", partial(visit, view, task, "frame"))
    if right is None:
        return
    scenes = worst_scenes(by_frame, frames)

    def open_scene(place: int) -> None:
        visit(view, task, "frame", int(np.argmax(frames.scene_index[ranked.index] == scenes.index[place])))

    with right, st.container(gap="xsmall"):
        with st.container(key="scenes-heading"):
            st.html(markup.heading("Worst scenes", "mean per frame", "A click opens the scene's worst frame."))
        rows = _rows(scenes[:PAGE_SIZE], frames.scenes.__getitem__, 0)
        picker(failures.pick_table(("Scene", *head), rows), "scenes", open_scene)


def _rows(table: pd.DataFrame, name: Callable[[int], str], first: int) -> dict[int, list[str]]:
    digits = [int(column.dtype.kind == "f" and column.max() < 1_000) for _, column in table.items()]
    return {
        position: [name(index), *(f"{value:,.{shown}f}" for value, shown in zip(values, digits, strict=True))]
        for position, (index, *values) in enumerate(table.itertuples(name=None), first)
    }

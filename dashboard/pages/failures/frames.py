"""The worst frames and scenes."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from bevlens.dashboard.components.failure_list import PAGE
from bevlens.dashboard.components.failure_walk import errors_by_frame, visit
from bevlens.dashboard.components.live_parts import at_rest
from bevlens.dashboard.components.pager import PAGE_SIZE, pager
from bevlens.dashboard.components.picker import live_picker
from bevlens.dashboard.html import failures, markup
from bevlens.dashboard.view import View
from bevlens.metrics.analysis.failures.ranking import worst_frames, worst_scenes

_BADNESS = {"risk": "Risk", "wrongly_free_m2": "Wrongly free (m²)", "wrong_pixels": "FP + FN", "wrong_m2": "Wrong (m²)"}


def show(view: View, task: str, holds_others: bool = False) -> None:
    frames, by_frame = view.run.tasks[task].frames, errors_by_frame(view, task)
    ranked, badness = worst_frames(by_frame), _BADNESS[str(by_frame.columns[-1])]
    if ranked.empty:
        st.info("No frame has a mistake here. Widen the filters, or tighten the thresholds in the sidebar.")
        return
    if view.subset.classes and "wrongly_free_m2" in by_frame:
        st.html(markup.remark("FP and FN are of the chosen classes. The area wrongly called free is of all classes."))
    unit = view.drawn[task].counted_unit
    sides = ("Predictions", "Labels") if holds_others else (f"FP {unit}".strip(), f"FN {unit}".strip())
    head = (*sides, badness)
    left, right = st.columns(2, gap="medium") if frames.has_scenes else (st.container(), None)
    with left, st.container(gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            st.html(markup.heading("Worst frames"), width="stretch")
            first = pager(view.state, PAGE, len(ranked))
        rows = _rows(ranked[first : first + PAGE_SIZE], partial(failures.frame_title, frames), first)
        table = failures.pick_table(("Frame", *head), rows)
        live_picker(view, "frames", at_rest(view, table), partial(visit, view, task, "frame"))
    if right is None:
        return
    scenes = worst_scenes(by_frame, frames)

    def open_scene(position: int) -> None:
        visit(view, task, "frame", int(np.argmax(frames.scene_index[ranked.index] == scenes.index[position])))

    with right, st.container(gap="xsmall"):
        with st.container(key="scenes-heading"):
            st.html(markup.heading("Worst scenes", "mean per frame", "A click opens the scene's worst frame."))
        rows = _rows(scenes[:PAGE_SIZE], frames.scenes.__getitem__, 0)
        live_picker(view, "scenes", at_rest(view, failures.pick_table(("Scene", *head), rows)), open_scene)


def _rows(table: pd.DataFrame, name: Callable[[int], str], first: int) -> dict[int, list[str]]:
    digits = [int(column.dtype.kind == "f" and column.max() < 1_000) for _, column in table.items()]
    digits[:2] = [min(digits[:2])] * 2  # FP and FN are written alike
    return {
        position: [name(index), *(f"{value:,.{shown}f}" for value, shown in zip(values, digits, strict=True))]
        for position, (index, *values) in enumerate(table.itertuples(name=None), first)
    }

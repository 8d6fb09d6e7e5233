"""What are the worst mistakes, and why did they happen?"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from bevlens.dashboard import terms
from bevlens.dashboard.components import failure_filters, widgets
from bevlens.dashboard.components.chart import Click, chart
from bevlens.dashboard.components.failure_list import FILTERS, ORDERS, PAGE, FailureList
from bevlens.dashboard.components.failure_walk import PAGE_SIZE, errors_by_frame, visit
from bevlens.dashboard.components.picker import picker
from bevlens.dashboard.figures import causes, failures, markup
from bevlens.dashboard.figures.crops import crops
from bevlens.dashboard.figures.style import OUTCOME_COLOURS
from bevlens.dashboard.view import View
from bevlens.metrics.analysis.marks import MarkStore
from bevlens.metrics.analysis.object_table import object_table
from bevlens.metrics.analysis.table_files import table_bytes
from bevlens.metrics.analysis.worst import worst_frames, worst_scenes
from bevlens.metrics.scoring.matching import Outcome
from bevlens.metrics.scoring.object_task import ObjectTask

HEAT_CELLS = 24
_LISTINGS = {"list": "List", "gallery": "Gallery", "frames": "Frames and scenes"}
_RANKED_BY = {
    "confidence": "By the prediction's score. A miss has the score of the prediction that was meant for it.",
    "narrowness": "By the share of its threshold that each failure fell short by; those without a threshold come last.",
}
_BADNESS = {"risk": "Risk", "wrongly_free_m2": "Wrongly free (m²)", "wrong_pixels": "FP + FN"}


def show(view: View) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        tasks = [name for name in view.run.tasks if name != "tracks"]
        task = widgets.task_choice(view.state, tasks)
        note = terms.settings_text(view.run.tasks[task], view.result(task).options)
        note += terms.subset_note(view.subset)
        st.html(markup.heading(terms.TASK_TITLES[task] if len(tasks) == 1 else "", note), width="stretch")
        if task in view.object_tasks:
            listings = _LISTINGS | ({} if view.run.tasks[task].frames.has_scenes else {"frames": "Frames"})
            listing = widgets.segments(
                view.state, "listing", "View", listings, on_change=lambda _: view.state.set(PAGE, None)
            )
            _export(view, task)
    if task not in view.object_tasks:
        _frames_and_scenes(view, task)
        return
    listed = FailureList(view, task)
    side, main = st.columns([0.31, 0.69], gap="medium")
    with main, st.container(gap="xsmall"):
        failure_filters.show(listed)
        if listed.marks_problem:
            st.warning(widgets.literal(listed.marks_problem))
        if listing == "frames":
            _bar(listed, f"{len(listed.selection.places):,} objects", 0)
            _frames_and_scenes(view, task)
        else:
            _entries(listed, listing == "gallery")
    with side, st.container(gap="xsmall"):
        _causes(listed)
        if listed.task.positions:
            _heat_map(listed)


def _causes(listed: FailureList) -> None:
    state, diagnosis, chosen = listed.view.state, listed.failures.diagnosis, listed.filters.causes
    counts = diagnosis.counts()

    def choose(click: Click) -> None:
        if click.target is not None:
            failure_filters.clear(state)
            state.set(FILTERS + "causes", None if chosen == (click.target,) else [click.target])

    explanation = f"The mAP regained if one cause alone were repaired; costs do not add up.\n\n{causes.meanings()}"
    totals = {f"{counts[key].sum():,} {key.upper()}": OUTCOME_COLOURS[Outcome[key.upper()]] for key in ("fp", "fn")}
    note = f"mAP is {terms.shown('mAP', listed.outcomes.matches.mean_ap)}; click a cause to list it"
    st.html(markup.heading("Causes", note, explanation) + markup.legend(totals))
    if occurring := np.count_nonzero(counts.sum(axis=1)):
        chart(causes.cause_bars(counts, diagnosis.costs(), chosen), "causes", 20 + 28 * int(occurring), on_click=choose)


def _heat_map(listed: FailureList) -> None:
    reach_m = listed.failures.lineup.reach_m
    false, missed = listed.selection.heat_map(reach_m, HEAT_CELLS)
    heading = st.empty()
    kinds = {"missed": "Misses", "false": "False positives"}
    kind = widgets.segments(listed.view.state, "heat", "Map", kinds, "missed" if missed.any() else "false")
    counts, outcome = (missed, Outcome.FN) if kind == "missed" else (false, Outcome.FP)
    note = f"up to {counts.max():,} in a {2 * reach_m / HEAT_CELLS:g} m square" if counts.any() else "none in view"
    heading.html(
        markup.heading("Where", note, "The failures that pass the filters, around the vehicle. Forward is up.")
    )
    chart(causes.heat_map(counts, reach_m, outcome), "heat", "clamp(200px, calc(100vh - 480px), 330px)")


def _entries(listed: FailureList, as_gallery: bool) -> None:
    view, total = listed.view, len(listed.ranked)
    first = _bar(listed, f"{total:,} {'entry' if total == 1 else 'entries'}", total)
    if not total:
        st.info(_nothing_listed(listed))
        return
    items = listed.items(first, PAGE_SIZE)
    if as_gallery:
        pictures = crops(view.study, view.run, listed.outcomes, [item.entry for item in items])
        html = failures.gallery(items, pictures) + markup.outcome_legend()
    else:
        html = failures.rows(items)
    picker(html, "failures", partial(visit, view, listed.task.name, "failure"))
    ranked_by = _RANKED_BY.get(listed.order, listed.failures.lineup.risk_formula)
    st.html(markup.remark(f"{ranked_by} Review marks are kept in {MarkStore().path}."))


def _nothing_listed(listed: FailureList) -> str:
    return {
        "marked": "Nothing here is marked. Open a failure, and mark it on the Scene page.",
        "suspects": "No confident prediction without a label persists for three frames or recurs in another run.",
    }.get(listed.kind, "Nothing passes these filters. Clear them, or tighten the thresholds in the sidebar.")


def _bar(listed: FailureList, title: str, entries: int) -> int:
    """What is listed, in which order, and which page of it."""
    state = listed.view.state
    explanation = "A miss and its false positive are one entry, and so is a track that fails in consecutive frames."
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="list-bar"):
        st.html(markup.heading(title, failure_filters.summary(listed), explanation), width="stretch")
        if any(state.under(FILTERS).values()):
            st.button("Clear filters", type="tertiary", on_click=failure_filters.clear, args=(state,))
        if not entries:
            return 0
        restart = partial(state.set, PAGE, None)
        widgets.select(
            state, "order", "Order", ORDERS, on_change=lambda _: restart(), label_visibility="collapsed", width=185
        )
        return _pager(listed.view, entries)


def _pager(view: View, count: int) -> int:
    """Returns the position of the page's first row."""
    last = (count - 1) // PAGE_SIZE
    page = min(max(view.state.get(PAGE, 0), 0), last)
    st.html(markup.heading("", f"{page + 1:,} / {last + 1:,}", "The page"), width="content")
    for label, by, end in (("Previous page", -1, 0), ("Next page", 1, last)):
        icon = f":material/chevron_{'left' if by < 0 else 'right'}:"
        turn = partial(view.state.set, PAGE, page + by or None)
        st.button("", key=label.lower().replace(" ", "-"), icon=icon, help=label, disabled=page == end, on_click=turn)
    return page * PAGE_SIZE


def _frames_and_scenes(view: View, task: str) -> None:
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
            first = _pager(view, len(ranked))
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


def _export(view: View, task: str) -> None:
    export = st.popover("Export", key="export", on_change="rerun")
    if not export.open:
        return
    outcomes, store = view.result(task), MarkStore()
    tasks = [each for run in view.study.runs.values() for each in run.tasks.values() if isinstance(each, ObjectTask)]
    files = {
        "Every object, CSV": (f"{task}.csv", lambda: table_bytes([object_table(outcomes)])),
        "Every object, Parquet": (f"{task}.parquet", lambda: table_bytes([object_table(outcomes)], ".parquet")),
        "Review marks, CSV": ("marks.csv", lambda: table_bytes([store.table(tasks)])),
    }
    with export:
        for label, (name, make) in files.items():
            st.download_button(label, make, f"bevlens-{name}", on_click="ignore", width="stretch")
        st.html(markup.remark(f"Review marks are kept in {store.path}."))

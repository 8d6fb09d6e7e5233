"""Exporting the list, the worst frames, every object or the marks, and importing marks."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from bevlens.dashboard import workspace
from bevlens.dashboard.components import widgets
from bevlens.dashboard.components.failure_list import FailureList, failure_list
from bevlens.dashboard.components.failure_walk import errors_by_frame
from bevlens.dashboard.html import markup
from bevlens.dashboard.presenters.review import add_marks, uploaded_marks
from bevlens.dashboard.view import View
from bevlens.metrics import InputError, object_table
from bevlens.metrics.analysis.failures import handover
from bevlens.metrics.analysis.failures.marks import MarkStore, unknown_among
from bevlens.metrics.analysis.failures.ranking import worst_frames
from bevlens.metrics.analysis.table_files import table_bytes
from bevlens.metrics.readers.sensors.rig import Sensors

_FORMATS = {".csv": "CSV", ".parquet": "Parquet"}
_WORST_FRAMES = 100


def show(view: View, task: str) -> None:
    listed = failure_list(view, task) if task in view.objects else None
    if listed and (importing := st.popover("Import", key="import", on_change="rerun")).open:
        with importing, st.container(gap="xsmall", width=340):
            _import(view, listed)
    if (exporting := st.popover("Export", key="export", on_change="rerun")).open:
        with exporting, st.container(gap="xsmall", width=340):
            _export(view, task, listed)


def _export(view: View, task: str, listed: FailureList | None) -> None:
    suffix = widgets.segments(view.state, "export_as", "Format", _FORMATS)
    sensors, frames = Sensors.of(view.study.labels[task], view.study.project), view.run.tasks[task].frames

    def offer(label: str, name: str, make: Callable[[], pd.DataFrame], explanation: str = "") -> None:
        file, content = f"bevlens-{name}{suffix}", lambda: table_bytes([make()], suffix)
        st.download_button(label, content, file, help=explanation, on_click="ignore", width="stretch")

    if listed and len(ranked := listed.ranked):
        selection, ranks = listed.selection, np.arange(1, len(ranked) + 1)

        def every_object() -> pd.DataFrame:
            rank_of = pd.Series(ranks, selection.entry[ranked])[selection.entry[selection.rows]].to_numpy()
            order = np.lexsort((selection.failures.objects.frame[selection.rows], rank_of))
            return handover.listed_objects(selection, selection.rows[order], rank_of[order], listed.review, sensors)

        offer(
            f"This list ({len(ranked):,})",
            f"{task}-list",
            lambda: handover.listed_objects(selection, listed.shown(ranked), ranks, listed.review, sensors),
            "A row for each entry, in this order, with ids, sensor files and marks.",
        )
        if len(selection.rows) > len(ranked):
            explanation = "The same with a row for each frame of a track, and for both a miss and its false positive."
            offer(f"All its objects ({len(selection.rows):,})", f"{task}-list-objects", every_object, explanation)
    if len(worst := worst_frames(errors_by_frame(view, task))):
        with st.container(horizontal=True, gap="xsmall"):
            compact: widgets.Extras = {"label_visibility": "collapsed", "width": 130}
            count = int(widgets.number(view.state, "worst", "Frames", _WORST_FRAMES, 1, len(worst), **compact))

            def worst_table() -> pd.DataFrame:
                chosen = worst[:count]
                if listed and listed.holds_others:
                    chosen = chosen.rename(columns={"fp": "predictions", "fn": "labels"})
                chosen = chosen.join(handover.marks_by_frame(listed.task, listed.review)) if listed else chosen
                return handover.listed_frames(chosen, frames, sensors)

            offer("Worst frames", f"{task}-frames", worst_table, "By the failures that pass the filters.")
    if not listed:
        return
    store = None if listed.marks_problem else view.store
    offer("Every object", task, partial(object_table, listed.presenter.result, store))
    if listed.marks_problem:
        st.warning(widgets.literal(f"These exports hold no marks. {listed.marks_problem}"))
        return
    # Read now, since a failure during the download could not be shown.
    marks, history = (view.store.table(view.shared.object_tasks, history=each) for each in (False, True))
    with st.container(horizontal=True, gap="xsmall"):
        offer("Review marks", "marks", lambda: marks, "Of every run and task. They can be imported.")
        offer("Their history", "marks-history", lambda: history, "Every change. It can be imported too.")


def _import(view: View, listed: FailureList) -> None:
    store = view.store
    st.html(markup.remark(f"Exported marks join those in {store.path}. Each reviewer's latest mark stands."))
    upload = st.file_uploader("Exported marks", label_visibility="collapsed", max_upload_size=200)
    try:
        if upload and st.session_state.get("imported", (None,))[0] != upload.file_id:
            report = add_marks(view.shared, store, uploaded_marks(upload.name, upload.getvalue()))
            st.session_state["imported"] = upload.file_id, report
            st.rerun()
        if upload:
            st.success(st.session_state["imported"][1])
        if store != MarkStore() and workspace.is_owner() and not listed.marks_problem:
            own = unknown_among(MarkStore().concerning(view.shared.object_tasks), store.changes())
            if own and st.button(f"Bring in {len(own):,} from your data folder", help=str(MarkStore().path)):
                store.add(own)
                st.rerun()
    except InputError as error:
        st.error(widgets.literal(f"Nothing was imported. {error}"))

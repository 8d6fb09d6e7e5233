"""What are the worst mistakes, and why did they happen?"""

from functools import partial

import numpy as np
import streamlit as st

from bevlens.dashboard import terms
from bevlens.dashboard.charts import causes
from bevlens.dashboard.charts.style import OUTCOME_COLOURS
from bevlens.dashboard.components import widgets
from bevlens.dashboard.components.chart import Click, chart
from bevlens.dashboard.components.failure_list import BY_MARK, FILTERS, ORDERS, PAGE, FailureList, failure_list
from bevlens.dashboard.components.failure_walk import PAGE_SIZE, visit
from bevlens.dashboard.components.picker import picker
from bevlens.dashboard.html import failures, markup
from bevlens.dashboard.pages.failures import filters, frames, handover
from bevlens.dashboard.presenters import sentences, wording
from bevlens.dashboard.presenters.tasks import STYLES
from bevlens.dashboard.view import View
from bevlens.metrics import Outcome
from bevlens.metrics.analysis.failures.identity import file_of
from bevlens.metrics.analysis.failures.review import opinions_by_identity
from bevlens.metrics.scoring.objects.measured import MeasuredObjects
from bevlens.metrics.scoring.task import SIDES

HEAT_CELLS = 24
_LISTINGS = {"list": "List", "gallery": "Gallery", "frames": "Frames and scenes"}
_RANKED_BY = {
    "confidence": "By the prediction's score. A miss has the score of the prediction that was meant for it.",
    "narrowness": "By the share of its threshold that each failure fell short by; those without a threshold come last.",
}


def show(view: View) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        tasks = view.tasks_on("Failures")
        task = widgets.task_choice(view.state, tasks)
        note = view.presenter(task).settings_text + wording.subset_note(view.subset)
        st.html(markup.heading(STYLES[task].title if len(tasks) == 1 else "", note), width="stretch")
        if task in view.objects:
            listings = _LISTINGS | ({} if view.run.tasks[task].frames.has_scenes else {"frames": "Frames"})
            listing = widgets.segments(
                view.state, "listing", "View", listings, on_change=lambda _: view.state.set(PAGE, None)
            )
        handover.show(view, task)
    if task not in view.objects:
        frames.show(view, task)
        return
    listed = failure_list(view, task)
    side, main = st.columns([0.31, 0.69], gap="medium")
    with main, st.container(gap="xsmall"):
        filters.show(listed)
        if listed.marks_problem:
            st.warning(widgets.literal(listed.marks_problem))
        if listed.kind in BY_MARK and not listed.marks_problem:
            _marks_elsewhere(listed)
        if listing == "frames":
            _bar(listed, f"{len(listed.selection.rows):,} objects", 0)
            frames.show(view, task)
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
            filters.clear(state)
            state.set(FILTERS + "causes", None if chosen == (click.target,) else [click.target])

    meanings = "\n".join(f"{terms.cause_title(cause)}: {meaning}" for cause, meaning in sentences.MEANINGS.items())
    explanation = f"The mAP regained if one cause alone were repaired; costs do not add up.\n\n{meanings}"
    totals = {f"{counts[key].sum():,} {key.upper()}": OUTCOME_COLOURS[Outcome[key.upper()]] for key in ("fp", "fn")}
    note = f"mAP is {terms.shown('mAP', listed.presenter.result.matches.mean_ap)}; click a cause to list it"
    st.html(markup.heading("Causes", note, explanation) + markup.legend(totals))
    if occurring := np.count_nonzero(counts.sum(axis=1)):
        chart(causes.cause_bars(counts, diagnosis.costs(), chosen), "causes", 20 + 28 * int(occurring), on_click=choose)


def _heat_map(listed: FailureList) -> None:
    reach_m = listed.failures.objects.reach_m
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
    html = listed.presenter.gallery(items) if as_gallery else failures.rows(items)
    picker(html, "failures", partial(visit, view, listed.task.name, "failure"))
    ranked_by = _RANKED_BY.get(listed.order, listed.presenter.risk_formula)
    st.html(markup.remark(f"{ranked_by} Review marks are kept in {view.store.path}."))


def _marks_elsewhere(listed: FailureList) -> None:
    """Account for the marks that this list leaves out."""
    view, is_wanted, parts = listed.view, BY_MARK[listed.kind], []
    if filtered := len(listed.marked_rows) - len(listed.selection.rows):
        parts.append(f"{filtered:,} outside the filters")
    counted = {change for history in listed.review.history.values() for change in history}
    for run in (view.run, *view.study.runs.values()):
        for name, task in run.tasks.items():
            if isinstance(task, MeasuredObjects):
                review = view.store.review(task)
                if count := sum(
                    is_wanted(each) and counted.isdisjoint(each.changes) for each in review.opinions.values()
                ):
                    parts.append(f"{count:,} on the {STYLES[name].title.lower()} of {run.name}")
                counted.update(*review.history.values())
    files = {file_of(listed.task, side) for side in SIDES}
    astray = [change for change in listed.review.changes if change.file in files and change not in counted]
    if gone := sum(map(is_wanted, opinions_by_identity(astray))):
        parts.append(f"{gone:,} on objects that have changed since, which the export of marks still holds")
    if parts:
        st.html(markup.remark(f"Not listed here: {'; '.join(parts)}."))


def _nothing_listed(listed: FailureList) -> str:
    return {
        "marked": "Nothing here is marked. Open a failure, and mark it on the Scene page.",
        "label_errors": "Nothing here is marked as a label error.",
        "disputed": "No two reviewers give one object here different verdicts.",
        "suspects": "No confident prediction without a label persists for three frames or recurs in another run.",
    }.get(listed.kind, "Nothing passes these filters. Clear them, or tighten the thresholds in the sidebar.")


def _bar(listed: FailureList, title: str, entries: int) -> int:
    """What is listed, in which order, and which page of it."""
    state = listed.view.state
    explanation = "A miss and its false positive are one entry, and so is a track that fails in consecutive frames."
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="list-bar"):
        st.html(markup.heading(title, filters.summary(listed), explanation), width="stretch")
        if any(state.under(FILTERS).values()):
            st.button("Clear filters", type="tertiary", on_click=filters.clear, args=(state,))
        if not entries:
            return 0
        restart = partial(state.set, PAGE, None)
        widgets.select(
            state, "order", "Order", ORDERS, on_change=lambda _: restart(), label_visibility="collapsed", width=185
        )
        return frames.pager(listed.view, entries)

"""What are the worst mistakes, and why did they happen?"""

from collections.abc import Callable
from functools import partial
from threading import Thread

import numpy as np
import streamlit as st

from bevlens.dashboard import terms
from bevlens.dashboard.charts import causes
from bevlens.dashboard.charts.style import OUTCOME_COLOURS
from bevlens.dashboard.components import live_parts, widgets
from bevlens.dashboard.components.chart import Click
from bevlens.dashboard.components.failure_list import BY_MARK, FILTERS, ORDERS, PAGE, FailureList, failure_list
from bevlens.dashboard.components.failure_walk import visit
from bevlens.dashboard.components.live_parts import at_rest
from bevlens.dashboard.components.pager import PAGE_SIZE, first_row, pager
from bevlens.dashboard.components.picker import live_picker
from bevlens.dashboard.html import failures, markup
from bevlens.dashboard.pages.failures import filters, frames, handover
from bevlens.dashboard.presenters import sentences, wording
from bevlens.dashboard.presenters.review import marks_elsewhere
from bevlens.dashboard.presenters.tasks import STYLES
from bevlens.dashboard.view import View
from bevlens.metrics import Outcome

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
        with st.container(width="stretch"):
            live_parts.html(view, "settings", partial(_settings, task, STYLES[task].title if len(tasks) == 1 else ""))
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
            _bar(listed, lambda now: f"{len(now.selection.rows):,} objects", 0)
            frames.show(view, task, listed.holds_others)
        else:
            _entries(listed, listing == "gallery")
    with side, st.container(gap="xsmall"):
        _causes(listed)
        if listed.task.positions:
            _heat_map(listed)


def _settings(task: str, title: str, view: View) -> str:
    return markup.heading(title, view.presenter(task).settings_text + wording.subset_note(view.subset, task))


def _causes(listed: FailureList) -> None:
    state, diagnosis, chosen = listed.view.state, listed.failures.diagnosis, listed.filters.causes
    counts = diagnosis.counts()

    def choose(click: Click) -> None:
        if click.target is not None:
            filters.clear(state)
            state.set(FILTERS + "causes", None if chosen == (click.target,) else [click.target])

    live_parts.html(listed.view, "causes", partial(_causes_heading, listed.task.name))
    if occurring := np.count_nonzero(counts.sum(axis=1)):
        bars = at_rest(listed.view, causes.cause_bars(counts, diagnosis.costs(), chosen))
        live_parts.chart(listed.view, "causes", bars, 20 + 28 * int(occurring), on_click=choose)


def _causes_heading(task: str, view: View) -> str:
    meanings = "\n".join(f"{terms.cause_title(cause)}: {meaning}" for cause, meaning in sentences.MEANINGS.items())
    explanation = f"The mAP regained if one cause alone were repaired; costs do not add up.\n\n{meanings}"
    metrics = view.presenter(task).result.headline_metrics()
    totals = {f"{metrics[key]:,.0f} {key.upper()}": OUTCOME_COLOURS[Outcome[key.upper()]] for key in ("fp", "fn")}
    note = f"mAP is {terms.shown('mAP', metrics['mAP'])}; click a cause to list it"
    return markup.heading("Causes", note, explanation) + markup.legend(totals)


def _heat_map(listed: FailureList) -> None:
    reach_m = listed.failures.objects.reach_m
    false, missed = listed.selection.heat_map(reach_m, HEAT_CELLS)
    heading = st.container()
    titles = ("Labels", "Predictions") if listed.holds_others else ("Misses", "False positives")
    kinds = dict(zip(("missed", "false"), titles, strict=True))
    kind = widgets.segments(listed.view.state, "heat", "Map", kinds, "missed" if missed.any() else "false")
    counts, outcome = (missed, Outcome.FN) if kind == "missed" else (false, Outcome.FP)
    note = f"up to {counts.max():,} in a {2 * reach_m / HEAT_CELLS:g} m square" if counts.any() else "none in view"
    explanation = "The objects that pass the filters, around the vehicle. Forward is up."
    with heading:
        live_parts.html(listed.view, "where", at_rest(listed.view, markup.heading("Where", note, explanation)))
    cells = at_rest(listed.view, causes.heat_map(counts, reach_m, outcome))
    live_parts.chart(listed.view, "heat", cells, "clamp(200px, calc(100vh - 480px), 330px)")


def _entries(listed: FailureList, as_gallery: bool) -> None:
    view, task = listed.view, listed.task.name
    _bar(
        listed, lambda now: f"{len(now.ranked):,} {'entry' if len(now.ranked) == 1 else 'entries'}", len(listed.ranked)
    )
    if not len(listed.ranked):
        st.info(_nothing_listed(listed))
        return

    def page(now: View) -> str | None:
        if now is not view and (as_gallery or not listed.follows_a_drag):
            return None
        current = failure_list(now, task)
        items = current.items(first_row(now.state, PAGE, len(current.ranked)), PAGE_SIZE)
        return current.presenter.gallery(items) if as_gallery else failures.rows(items)

    def prepare_next_page() -> None:
        listed.presenter.gallery(listed.items(first + PAGE_SIZE, PAGE_SIZE))

    first = first_row(view.state, PAGE, len(listed.ranked))
    if as_gallery and first + PAGE_SIZE < len(listed.ranked):
        view.finally_shown.append(Thread(target=prepare_next_page, daemon=True).start)
    live_picker(view, "failures", page, partial(visit, view, task, "failure"))
    ranked_by = _RANKED_BY.get(listed.order, listed.presenter.risk_formula)
    place = view.study.project.marks or "the data folder of the user who runs bevlens"
    st.html(markup.remark(f"{ranked_by} Review marks are kept in {place}."))


def _marks_elsewhere(listed: FailureList) -> None:
    """Account for the marks that this list leaves out."""
    view, filtered = listed.view, len(listed.marked_rows) - len(listed.selection.rows)
    parts = [f"{filtered:,} outside the filters"] if filtered else []
    parts += marks_elsewhere(view.study, view.store, view.run, listed.task.name, BY_MARK[listed.kind])
    if parts:
        st.html(markup.remark(f"Not listed here: {'; '.join(parts)}."))


def _nothing_listed(listed: FailureList) -> str:
    return {
        "marked": "Nothing here is marked. Open a failure, and mark it on the Scene page.",
        "label_errors": "Nothing here is marked as a label error.",
        "disputed": "No two reviewers give one object here different verdicts.",
        "suspects": "No confident prediction without a label persists for three frames or recurs in another run.",
    }.get(listed.kind, "Nothing passes these filters. Clear them, or tighten the thresholds in the sidebar.")


def _bar(listed: FailureList, title: Callable[[FailureList], str], entries: int) -> None:
    """What is listed, in which order, and which page of it."""
    state = listed.view.state
    explanation = "A miss and its false positive are one entry, and so is a track that fails in consecutive frames."

    def heading(now: View) -> str | None:
        if now is not listed.view and not listed.follows_a_drag:
            return None
        return markup.heading(title(failure_list(now, listed.task.name)), filters.summary(listed), explanation)

    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="list-bar"):
        with st.container(width="stretch"):
            live_parts.html(listed.view, "entries", heading)
        if any(state.under(FILTERS).values()):
            st.button("Clear filters", type="tertiary", on_click=filters.clear, args=(state,))
        if not entries:
            return
        restart = partial(state.set, PAGE, None)
        widgets.select(
            state, "order", "Order", ORDERS, on_change=lambda _: restart(), label_visibility="collapsed", width=185
        )
        pager(state, PAGE, entries)

"""The section of the Metrics page that asks: under which conditions is it weak?"""

import streamlit as st

from bevlens.dashboard.charts.slices import MOST_BINS, slice_bars
from bevlens.dashboard.components import widgets
from bevlens.dashboard.components.chart import Click, chart
from bevlens.dashboard.components.failure_list import list_failures
from bevlens.dashboard.components.picker import picker
from bevlens.dashboard.html import markup
from bevlens.dashboard.html.failures import pick_table
from bevlens.dashboard.presenters.base import FramePresenter
from bevlens.dashboard.view import View
from bevlens.metrics import ObjectResult
from bevlens.metrics.analysis.slices.objects import FEWEST_OBJECTS, weakest_slices

_MOST_BUTTONS = 11


def show(view: View, presenter: FramePresenter) -> None:
    if not (titles := presenter.dimensions()):
        st.info("There is nothing to slice by. Name a table of frames with scenes or conditions in bevlens.toml.")
        return
    dimension, objects = _choose(view, titles), view.objects.get(presenter.name)
    table, note, remark = presenter.slices(dimension)
    if table.empty:
        st.info("Nothing is labelled or predicted here. Widen the filters in the sidebar.")
        return

    def list_bin(click: Click) -> None:
        if click.target is not None:
            list_failures(view, presenter.name, column=dimension, bins=[click.target])

    columns = st.columns([0.63, 0.37], gap="medium") if objects else [st.container()]
    with columns[0]:
        note = f"the weakest {MOST_BINS}; {note}" if len(table) > MOST_BINS else note
        st.html(markup.heading(f"By {titles[dimension].lower()}", note))
        chart(slice_bars(table), "slices", 250, on_click=list_bin if objects else None)
        st.html(markup.table(table.rename_axis(titles[dimension])) + (remark and markup.remark(remark)))
    if objects:
        with columns[1]:
            _weakest(view, objects.result)


def _weakest(view: View, result: ObjectResult) -> None:
    weakest = weakest_slices(result, 8).to_dict("records")
    explanation = f"Bins of {FEWEST_OBJECTS} objects or more whose whole 95% interval lies under the overall metric."
    st.html(markup.heading("Weakest slices", "click one to list its failures" if weakest else "", explanation))
    rows = {
        position: (
            f"{row['title']}: {row['bin']}",
            f"{row['metric']} {row['value']:.2f}",
            f"{row['overall']:.2f}",
            f"{row['count']:,}",
        )
        for position, row in enumerate(weakest)
    }

    def list_slice(position: int) -> None:
        row = weakest[position]
        kind = "label" if row["metric"] == "recall" else "prediction"
        list_failures(view, result.task.name, column=row["dimension"], bins=[row["bin"]], kind=kind)

    if weakest:
        picker(pick_table(("Slice", "Here", "Overall", "n"), rows), "weakest", list_slice)
    st.html(markup.remark(explanation if weakest else f"None stands out. This lists {explanation.lower()}"))


def _choose(view: View, titles: dict[str, str]) -> str:
    if len(titles) > _MOST_BUTTONS:
        return widgets.select(view.state, "slice_by", "Slice by", titles, width=280)
    return widgets.segments(view.state, "slice_by", "Slice by", titles)

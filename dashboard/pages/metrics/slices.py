"""The section of the Metrics page that asks: under which conditions is it weak?"""

import pandas as pd
import streamlit as st

from bevlens.dashboard import terms
from bevlens.dashboard.charts.slices import MOST_BINS, slice_bars
from bevlens.dashboard.components import widgets
from bevlens.dashboard.components.chart import Click, chart
from bevlens.dashboard.components.failure_list import list_failures
from bevlens.dashboard.components.picker import picker
from bevlens.dashboard.html import markup
from bevlens.dashboard.html.failures import pick_table
from bevlens.dashboard.view import View
from bevlens.metrics.analysis.slices.dimensions import slice_dimensions
from bevlens.metrics.analysis.slices.grids import grid_dimensions, grid_slice_table
from bevlens.metrics.analysis.slices.objects import FEWEST_OBJECTS, slice_table, weakest_slices
from bevlens.metrics.scoring.grids.result import GridResult
from bevlens.metrics.scoring.objects.result import ObjectResult

_MOST_BUTTONS = 11


def show(view: View, task: str) -> None:
    result = view.result(task)
    if isinstance(result, ObjectResult):
        _objects(view, result)
    else:
        _grids(view, result)


def _objects(view: View, outcomes: ObjectResult) -> None:
    task, dimensions = outcomes.task.name, slice_dimensions(outcomes.task)
    dimension = dimensions[_choose(view, {name: each.title for name, each in dimensions.items()})]
    table = slice_table(outcomes, dimension).dropna(axis=1, how="all")
    if not _has_rows(table):
        return

    def list_bin(click: Click) -> None:
        if click.target is not None:
            list_failures(view, task, column=dimension.name, bins=[click.target])

    main, side = st.columns([0.63, 0.37], gap="medium")
    with main:
        counted = "labels" if "labels" in table else "predictions"
        _heading(dimension.title, table, f"n counts {counted}; click a bin to list its failures")
        chart(slice_bars(table), "slices", 250, on_click=list_bin)
        rule = "A match counts in the bin of its label, and a false positive in its own, so bins add up to the total."
        st.html(markup.table(table.rename_axis(dimension.title)) + markup.remark(dimension.note or rule))
    with side:
        _weakest(view, outcomes)


def _weakest(view: View, outcomes: ObjectResult) -> None:
    weakest = weakest_slices(outcomes, 8).to_dict("records")
    explanation = f"Bins of {FEWEST_OBJECTS} objects or more whose whole 95% interval lies under the overall figure."
    st.html(markup.heading("Weakest slices", "click one to list its failures" if weakest else "", explanation))
    rows = {
        place: (
            f"{row['title']}: {row['bin']}",
            f"{row['metric']} {row['value']:.2f}",
            f"{row['overall']:.2f}",
            f"{row['count']:,}",
        )
        for place, row in enumerate(weakest)
    }

    def list_slice(place: int) -> None:
        row = weakest[place]
        kind = "label" if row["metric"] == "recall" else "prediction"
        list_failures(view, outcomes.task.name, column=row["dimension"], bins=[row["bin"]], kind=kind)

    if weakest:
        picker(pick_table(("Slice", "Here", "Overall", "n"), rows), "weakest", list_slice)
    st.html(markup.remark(explanation if weakest else f"None stands out. This lists {explanation.lower()}"))


def _grids(view: View, result: GridResult) -> None:
    if not (titles := grid_dimensions(result)):
        st.info("There is nothing to slice by. Name a table of frames with scenes or conditions in bevlens.toml.")
        return
    name = _choose(view, titles)
    table = grid_slice_table(result, name)
    if _has_rows(table):
        _heading(titles[name], table, f"n counts labelled cells; {terms.threshold_text(result.task, result.options)}")
        chart(slice_bars(table), "slices", 250)
        st.html(markup.table(table.rename_axis(titles[name])))


def _choose(view: View, titles: dict[str, str]) -> str:
    if len(titles) > _MOST_BUTTONS:
        return widgets.select(view.state, "slice_by", "Slice by", titles, width=280)
    return widgets.segments(view.state, "slice_by", "Slice by", titles)


def _heading(title: str, table: pd.DataFrame, note: str) -> None:
    if len(table) > MOST_BINS:
        note = f"the weakest {MOST_BINS}; {note}"
    st.html(markup.heading(f"By {title.lower()}", note))


def _has_rows(table: pd.DataFrame) -> bool:
    if table.empty:
        st.info("Nothing is labelled or predicted here. Widen the filters in the sidebar.")
    return not table.empty

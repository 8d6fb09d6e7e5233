"""The charts under the Metrics page's class table."""

from functools import partial

import streamlit as st

from bevlens.dashboard import terms
from bevlens.dashboard.charts import counts, curves
from bevlens.dashboard.components import live_parts
from bevlens.dashboard.components.chart import Click
from bevlens.dashboard.components.failure_list import list_failures
from bevlens.dashboard.components.live_parts import Panel, Panels
from bevlens.dashboard.html import markup
from bevlens.dashboard.view import View
from bevlens.metrics.scoring.grids.result import GridResult
from bevlens.metrics.scoring.objects.result import ObjectResult

_UNITS = {"_px": " (px)", "_deg": " (°)", "_m": " (m)", "_mps": " (m/s)"}
_CONFUSION = "A miss and a false positive of different classes are one confusion if they would otherwise match."


def show(view: View, name: str) -> None:
    if isinstance(view.result(name), ObjectResult):
        _show_objects(view, name)
    elif isinstance(view.result(name), GridResult):
        _show_grids(view, name)


def _show_objects(view: View, name: str) -> None:
    def list_cell(click: Click) -> None:
        if click.point:
            list_failures(view, name, cell=[name, *click.point["customdata"]])

    panels = Panels(view, partial(_object_panels, name))
    left, right = st.columns(2, gap="medium")
    with left:
        panels.show("curves", 280)
    with right:
        panels.show("confusion", 280, on_click=list_cell)
    errors = [key for key in panels if key.startswith("errors-")]
    for column, key in zip(st.columns(len(errors)) if errors else (), errors, strict=True):
        with column:
            panels.show(key, 140)


def _object_panels(name: str, view: View) -> dict[str, Panel]:
    outcomes, summary = view.result(name), view.summary(name)
    note = f"{terms.threshold_text(outcomes.task, outcomes.options)}; a dot marks the score threshold"
    panels = {
        "curves": Panel(markup.heading("PR curves", note, terms.explanation("AP")), curves.pr_curves(outcomes)),
        "confusion": Panel(
            markup.heading("Confusion", "shaded by share of the row; click a cell to list it", _CONFUSION),
            counts.confusion_matrix(outcomes.confusion()),
        ),
    }
    for key, values in outcomes.errors.items():
        if summary[key] == summary[key] and "_cos" not in key:
            note = f"mean {terms.shown(key, summary[key])}"
            note += f", 1 − cos {summary['heading_error_cos']:.3f}" if key == "heading_error_deg" else ""
            unit = next((unit for ending, unit in _UNITS.items() if key.endswith(ending)), " (1 − IoU)")
            heading = markup.heading(terms.title(key), note, terms.explanation(key))
            panels[f"errors-{key}"] = Panel(heading, counts.histogram(values, terms.title(key) + unit))
    return panels


def _show_grids(view: View, name: str) -> None:
    panels = Panels(view, partial(_grid_panels, name))
    left, right = st.columns(2, gap="medium")
    with left:
        for prefix, title in (("occupied_", "Free against occupied"), ("drivable_", "Drivable area, from above")):
            if f"{prefix}IoU" in view.summary(name):
                live_parts.html(view, prefix, partial(_two_class_card, name, prefix, title))
        panels.show(*(("curves", 280) if "curves" in panels else ("errors-frames", 170)))
    with right:
        panels.show("confusion", 420)


def _two_class_card(name: str, prefix: str, title: str, view: View) -> str:
    summary = view.summary(name)
    keys = [key for key in summary if key.startswith(prefix)]
    tiles = zip(keys, markup.live_tiles(name, summary, keys), strict=True)
    retitled = [tile._replace(title=terms.title(key.removeprefix(prefix))) for key, tile in tiles]
    return markup.card(title, "", markup.tiles(retitled))


def _grid_panels(name: str, view: View) -> dict[str, Panel]:
    result: GridResult = view.result(name)
    matrix = result.confusion()
    confusion = Panel(
        markup.heading("Confusion", f"{terms.cell_name(name)}s, shaded by share of the row"),
        counts.confusion_matrix(matrix.reindex(matrix.columns, fill_value=0)),
    )
    if result.curve:
        note = "occupied against free; the dot marks the threshold"
        curve = curves.single_pr_curve(result.curve, "occupied", view.summary(name))
        return {
            "confusion": confusion,
            "curves": Panel(markup.heading("PR curve", note, terms.explanation("AP")), curve),
        }
    tp, fp, fn = result.frame_counts().T
    wrong = ((fp + fn) / (tp + fp + fn).clip(1))[tp + fp + fn > 0]
    heading = markup.heading("Error per frame", "1 − IoU of all classes together")
    return {"confusion": confusion, "errors-frames": Panel(heading, counts.histogram(wrong, "1 − IoU", "Frames"))}

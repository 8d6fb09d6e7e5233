"""How good is it, per class, range and condition?"""

from typing import Any

import streamlit as st

from bevlens.dashboard import terms
from bevlens.dashboard.components import widgets
from bevlens.dashboard.components.chart import Click, chart
from bevlens.dashboard.components.failure_list import list_failures
from bevlens.dashboard.figures import counts, curves, headline, markup
from bevlens.dashboard.figures.style import class_palette
from bevlens.dashboard.pages import slices
from bevlens.dashboard.view import View
from bevlens.metrics.scoring.grid_result import GridResult
from bevlens.metrics.scoring.outcomes import Outcomes

_UNITS = {"_px": " (px)", "_deg": " (°)", "_m": " (m)", "_mps": " (m/s)"}
_COSTLY = {"rayiou": "RayIoU", "fscore": "F-score"}


def show(view: View) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        name = widgets.task_choice(view.state, list(view.run.tasks))
        st.space("stretch")
        sections = {"classes": "By class"}
        sections |= {"slices": "By condition"} if name != "tracks" else {}
        sections |= {"official": "Official table"} if name in view.run.protocols else {}
        section = widgets.segments(view.state, "section", "Section", sections)
    result = view.result(name)
    _headline(view, name, result)
    if section == "slices":
        slices.show(view, name)
    elif section == "official":
        _official(view, name)
    else:
        _classes(view, name, result)


def _headline(view: View, name: str, result: Any) -> None:
    task, summary = view.run.tasks[name], result.summary()
    keys = [task.headline, *(key for key in summary if "error" not in key and key != "classes_in_mAP")]
    if isinstance(result, GridResult):
        keys = [key for key in keys if not key.startswith(("occupied_", "drivable_")) and key not in ("tp", "fp", "fn")]
    note = terms.settings_text(task, result.options)
    if "classes_in_mAP" in summary:
        note += f"; mAP over {summary['classes_in_mAP']} of {len(task.classes)} classes"
    note += terms.subset_note(view.subset)
    cards = [markup.card("Live", note, markup.tiles(markup.live_tiles(name, summary, dict.fromkeys(keys))))]
    if pinned := headline.pinned_tiles(view.run, name, view.subset, 7, _requested(view)):
        standing = (
            "rule on a subset: not the benchmark's figures" if view.subset else "official; no threshold moves these"
        )
        cards.append(markup.card(view.run.protocols[name].title, standing, markup.tiles(pinned)))
    st.html(markup.cards(cards, "wrapping"))


def _classes(view: View, name: str, result: Any) -> None:
    table, task = result.classes(), view.run.tasks[name]
    if isinstance(result, Outcomes):
        table = table[(table["labels"] + table["fp"] > 0)].dropna(axis=1, how="all")
    elif isinstance(result, GridResult):
        table = table[table["IoU"].notna()]
    if table.empty:
        st.info("Nothing is labelled or predicted here. Widen the filters in the sidebar.")
        return
    st.html(markup.table(table, class_palette(task.classes)))
    if isinstance(result, Outcomes):
        _object_charts(view, result)
    elif isinstance(result, GridResult):
        _grid_charts(result)


def _object_charts(view: View, outcomes: Outcomes) -> None:
    def list_cell(click: Click) -> None:
        if click.point:
            list_failures(view, outcomes.task.name, cell=[outcomes.task.name, *click.point["customdata"]])

    left, right = st.columns(2, gap="medium")
    threshold = terms.threshold_text(outcomes.task, outcomes.options)
    with left:
        st.html(markup.heading("PR curves", f"{threshold}; a dot marks the score threshold", terms.explanation("AP")))
        chart(curves.pr_curves(outcomes), "curves", 280)
    with right:
        explanation = (
            "A miss and a false positive of different classes are one confusion if they would otherwise match."
        )
        st.html(markup.heading("Confusion", "shaded by share of the row; click a cell to list it", explanation))
        chart(counts.confusion_matrix(outcomes.confusion()), "confusion", 280, on_click=list_cell)
    summary = outcomes.summary()
    errors = {
        key: values for key, values in outcomes.errors.items() if summary[key] == summary[key] and "_cos" not in key
    }
    for column, (key, values) in zip(st.columns(len(errors)) if errors else (), errors.items(), strict=True):
        with column:
            note = f"mean {terms.shown(key, summary[key])}"
            note += f", 1 − cos {summary['heading_error_cos']:.3f}" if key == "heading_error_deg" else ""
            st.html(markup.heading(terms.title(key), note, terms.explanation(key)))
            unit = next((unit for ending, unit in _UNITS.items() if key.endswith(ending)), " (1 − IoU)")
            chart(counts.histogram(values, terms.title(key) + unit), f"errors-{key}", 140)


def _grid_charts(result: GridResult) -> None:
    left, right = st.columns(2, gap="medium")
    summary = result.summary()
    with left:
        for prefix, title in (("occupied_", "Free against occupied"), ("drivable_", "Drivable area, from above")):
            keys = [key for key in summary if key.startswith(prefix) and key[len(prefix) :] not in ("tp", "fp", "fn")]
            tiles = markup.live_tiles(result.task.name, summary, keys)
            if tiles:
                retitled = [
                    tile._replace(title=terms.title(key[len(prefix) :])) for key, tile in zip(keys, tiles, strict=True)
                ]
                st.html(markup.card(title, "", markup.tiles(retitled)))
        if result.curve:
            st.html(
                markup.heading(
                    "PR curve", "occupied against free; the dot marks the threshold", terms.explanation("AP")
                )
            )
            chart(curves.single_pr_curve(result.curve, "occupied", summary), "curves", 280)
        else:
            tp, fp, fn = result.frame_counts().T
            wrong = ((fp + fn) / (tp + fp + fn).clip(1))[tp + fp + fn > 0]
            st.html(markup.heading("Error per frame", "1 − IoU of all classes together"))
            chart(counts.histogram(wrong, "1 − IoU", "Frames"), "errors-frames", 170)
    with right:
        st.html(markup.heading("Confusion", "cells, shaded by share of the row"))
        matrix = result.confusion()
        chart(counts.confusion_matrix(matrix.reindex(matrix.columns, fill_value=0)), "confusion", 420)


def _requested(view: View) -> list[str]:
    return view.state.get("with", [], list[str])


def _official(view: View, name: str) -> None:
    protocol = view.run.protocols[name]
    if protocol.on_request:
        costly = {key: _COSTLY.get(key, key) for key in protocol.on_request}
        widgets.several(view.state, "with", "Also compute (slower)", costly, pills=True, label_visibility="visible")
    official = view.run.official(name, view.subset, _requested(view))
    assert official is not None
    figures = [(key, terms.shown("", value)) for key, value in official.summary.items()]
    remarks = "".join(markup.remark(text) for text in (*official.warnings, *official.notes))
    tiles = markup.tiles(markup.Tile(key, value, protocol.explanations.get(key, "")) for key, value in figures)
    about = protocol.explanations
    explained = {key: about.get(key) or about.get(f"m{key}", "") for key in map(str, official.classes)}
    st.html(markup.table(official.classes, explanations=explained) + remarks)
    if len(figures) > 7:
        st.html(markup.card("Every figure", protocol.title, tiles))

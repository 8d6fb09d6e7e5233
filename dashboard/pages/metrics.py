"""How good is it, per class, range and condition?"""

import numpy as np
import pandas as pd
import streamlit as st

from bevlens.dashboard import terms
from bevlens.dashboard.components import widgets
from bevlens.dashboard.components.chart import Click, chart
from bevlens.dashboard.components.failure_list import list_failures
from bevlens.dashboard.figures import counts, curves, headline, markup
from bevlens.dashboard.figures.markup import Tile
from bevlens.dashboard.figures.style import class_palette
from bevlens.dashboard.pages import slices
from bevlens.dashboard.view import View
from bevlens.metrics.scoring.grid_result import GridResult
from bevlens.metrics.scoring.grid_task import GridTask
from bevlens.metrics.scoring.object_task import ObjectTask
from bevlens.metrics.scoring.outcomes import Outcomes
from bevlens.metrics.scoring.task import Task

_UNITS = {"_px": " (px)", "_deg": " (°)", "_m": " (m)", "_mps": " (m/s)"}
_COSTLY = {"rayiou": "RayIoU", "fscore": "F-score"}
_LEADING = {"tracks": ("HOTA", "MOTA", "IDF1", "IDSW", "detection_rate", "false_rate", "mae_m")}
_HEADLINE_FIGURES, _OFFICIAL_FIGURES, _MOST_COLUMNS = 7, 3, 15


def show(view: View) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        name = widgets.task_and_room(view.state, list(view.run.tasks))
        sections = {"classes": "By class"}
        sections |= {"slices": "By condition"} if name != "tracks" else {}
        sections |= {"official": "Official table"} if name in view.run.protocols else {}
        section = widgets.segments(view.state, "section", "Section", sections)
    if section == "official":
        _official(view, name)
        return
    main, further = _figures(view.run.tasks[name], view.result(name).summary())
    _headline(view, name, main)
    if section == "slices":
        slices.show(view, name)
    else:
        _classes(view, name, further)


def _figures(task: Task, summary: dict[str, float]) -> tuple[list[Tile], list[Tile]]:
    """The few of the headline, and the others that no chart or card of this page shows."""
    keys = [key for key in summary if not key.startswith(("occupied_", "drivable_")) and key != "classes_in_mAP"]
    if isinstance(task, ObjectTask):
        keys = [key for key in keys if "error" not in key]
    elif isinstance(task, GridTask):
        keys = [key for key in keys if key not in ("tp", "fp", "fn")]
    leading = (task.headline, *_LEADING.get(task.name, ()), "f1", "precision", "recall", *keys)
    tiles = markup.live_tiles(task.name, summary, dict.fromkeys(key for key in leading if key in keys))
    room = len(tiles) if len(tiles) <= _HEADLINE_FIGURES + 1 else _HEADLINE_FIGURES
    return tiles[:room], tiles[room:]


def _headline(view: View, name: str, tiles: list[Tile]) -> None:
    task, result = view.run.tasks[name], view.result(name)
    note = terms.settings_text(task, result.options)
    if (counted := result.summary().get("classes_in_mAP", len(task.classes))) < len(task.classes):
        note += f"; mAP over {counted} of {len(task.classes)} classes"
    cards = [markup.card("Live", note + terms.subset_note(view.subset), markup.tiles(tiles))]
    if pinned := headline.pinned_tiles(view.run, name, view.subset, _OFFICIAL_FIGURES, _requested(view)):
        cards.append(markup.card(view.run.protocols[name].title, terms.standing(view.subset), markup.tiles(pinned)))
    st.html(markup.cards(cards, "wrapping"))


def _classes(view: View, name: str, further: list[Tile]) -> None:
    result, task = view.result(name), view.run.tasks[name]
    table = result.classes()
    if isinstance(result, Outcomes):
        table = table[(table["labels"] + table["fp"] > 0)].dropna(axis=1, how="all")
    elif isinstance(result, GridResult):
        table = table[table["IoU"].notna()]
    if table.empty:
        st.info("Nothing is labelled or predicted here. Widen the filters in the sidebar.")
        return
    st.html("".join(markup.table(part, class_palette(task.classes)) for part in _narrow_parts(table)))
    if isinstance(result, Outcomes):
        _object_charts(view, result)
    elif isinstance(result, GridResult):
        _grid_charts(result)
    if further:
        st.html(markup.card("More figures", "of all classes", markup.tiles(further)))


def _narrow_parts(table: pd.DataFrame) -> list[pd.DataFrame]:
    """A table too wide for the page, as several of equal width."""
    parts = np.array_split(np.arange(table.shape[1]), max(-(-table.shape[1] // _MOST_COLUMNS), 1))
    return [table.iloc[:, columns] for columns in parts]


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
        st.html(markup.heading("Confusion", f"{terms.cell_name(result.task.name)}s, shaded by share of the row"))
        matrix = result.confusion()
        chart(counts.confusion_matrix(matrix.reindex(matrix.columns, fill_value=0)), "confusion", 420)


def _requested(view: View) -> list[str]:
    return view.state.get("with", [], list[str])


def _official(view: View, name: str) -> None:
    protocol = view.run.protocols[name]
    official, about = view.run.official(name, view.subset, _requested(view)), protocol.explanations
    assert official is not None
    tiles = (
        Tile(key.replace("_", " "), terms.shown("", value), about.get(key, ""), f"{name}.official.{key}", pinned=True)
        for key, value in official.summary.items()
    )
    st.html(markup.card(protocol.title, terms.standing(view.subset), markup.tiles(tiles)))
    if protocol.on_request:
        costly = {key: _COSTLY.get(key, key) for key in protocol.on_request}
        widgets.several(view.state, "with", "Also compute (slower)", costly, pills=True, label_visibility="visible")
    explained = {key: about.get(key) or about.get(f"m{key}", "") for key in map(str, official.classes)}
    parts = _narrow_parts(headline.official_classes(official))
    tables = (markup.table(part, explanations=explained, kind="narrow" if part.shape[1] < 4 else "") for part in parts)
    st.html("".join([*tables, *map(markup.remark, (*official.warnings, *official.notes))]))

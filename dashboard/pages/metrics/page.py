"""How good is it, per class, range and condition?"""

from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from bevlens.dashboard import terms
from bevlens.dashboard.charts.style import class_palette
from bevlens.dashboard.components import live_parts, widgets
from bevlens.dashboard.html import headline, markup
from bevlens.dashboard.html.markup import Tile
from bevlens.dashboard.pages.metrics import panels as metrics_charts
from bevlens.dashboard.pages.metrics import slices
from bevlens.dashboard.view import View
from bevlens.metrics.scoring.grids.result import GridResult
from bevlens.metrics.scoring.grids.task import GridTask
from bevlens.metrics.scoring.objects.result import ObjectResult
from bevlens.metrics.scoring.objects.task import ObjectTask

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
    if section == "slices":
        st.html(_headline(name, view))
        slices.show(view, name)
    else:
        _by_class(view, name)


def _by_class(view: View, name: str) -> None:
    live_parts.html(view, "headline", partial(_headline, name))
    if _class_table(name, view).empty:
        st.info("Nothing is labelled or predicted here. Widen the filters in the sidebar.")
        return
    live_parts.html(view, "classes", partial(_class_tables, name))
    metrics_charts.show(view, name)
    if _metrics(name, view)[1]:
        live_parts.html(view, "more", partial(_more_metrics, name))


def _more_metrics(name: str, view: View) -> str:
    return markup.card("More figures", "of all classes", markup.tiles(_metrics(name, view)[1]))


def _metrics(name: str, view: View) -> tuple[list[Tile], list[Tile]]:
    """The few of the headline, and the others that no chart or card of this page shows."""
    task, summary = view.run.tasks[name], view.summary(name)
    keys = [key for key in summary if not key.startswith(("occupied_", "drivable_")) and key != "classes_in_mAP"]
    if isinstance(task, ObjectTask):
        keys = [key for key in keys if "error" not in key]
    elif isinstance(task, GridTask):
        keys = [key for key in keys if key not in ("tp", "fp", "fn")]
    leading = (task.headline, *_LEADING.get(task.name, ()), "f1", "precision", "recall", *keys)
    tiles = markup.live_tiles(task.name, summary, dict.fromkeys(key for key in leading if key in keys))
    room = len(tiles) if len(tiles) <= _HEADLINE_FIGURES + 1 else _HEADLINE_FIGURES
    return tiles[:room], tiles[room:]


def _headline(name: str, view: View) -> str:
    task, result = view.run.tasks[name], view.result(name)
    note = terms.settings_text(task, result.options)
    if (counted := view.summary(name).get("classes_in_mAP", len(task.classes))) < len(task.classes):
        note += f"; mAP over {counted} of {len(task.classes)} classes"
    cards = [markup.card("Live", note + terms.subset_note(view.subset), markup.tiles(_metrics(name, view)[0]))]
    if pinned := headline.pinned_tiles(view.run, name, view.subset, _OFFICIAL_FIGURES, _requested(view)):
        cards.append(markup.card(view.run.protocols[name].title, terms.standing(view.subset), markup.tiles(pinned)))
    return markup.cards(cards, "wrapping")


def _class_table(name: str, view: View) -> pd.DataFrame:
    result = view.result(name)
    table: pd.DataFrame = view.memo.get(("classes", name), result.classes)
    if isinstance(result, ObjectResult):
        return table[(table["labels"] + table["fp"] > 0)].dropna(axis=1, how="all")
    return table[table["IoU"].notna()] if isinstance(result, GridResult) else table


def _class_tables(name: str, view: View) -> str:
    colours = class_palette(view.run.tasks[name].classes)
    return "".join(markup.table(part, colours) for part in _narrow_parts(_class_table(name, view)))


def _narrow_parts(table: pd.DataFrame) -> list[pd.DataFrame]:
    """A table too wide for the page, as several of equal width."""
    parts = np.array_split(np.arange(table.shape[1]), max(-(-table.shape[1] // _MOST_COLUMNS), 1))
    return [table.iloc[:, columns] for columns in parts]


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

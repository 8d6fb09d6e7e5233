"""How good is it, per class, range and condition?"""

from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from bevlens.dashboard import terms
from bevlens.dashboard.charts.style import class_palette
from bevlens.dashboard.components import live_parts, widgets
from bevlens.dashboard.components.failure_list import list_failures
from bevlens.dashboard.components.live_parts import Panels
from bevlens.dashboard.html import markup
from bevlens.dashboard.html.confusion import picked_cell
from bevlens.dashboard.html.markup import Tile
from bevlens.dashboard.pages.metrics import slices
from bevlens.dashboard.presenters import wording
from bevlens.dashboard.presenters.base import Presenter, official_classes
from bevlens.dashboard.view import View

_COSTLY = {"rayiou": "RayIoU", "fscore": "F-score"}
_HEADLINE_TILES, _OFFICIAL_TILES, _MOST_COLUMNS = 7, 3, 15


def show(view: View) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        name = widgets.task_and_room(view.state, list(view.run.tasks))
        sections = {"classes": "By class"}
        sections |= {"slices": "By condition"} if name in view.tasks_on("Scene") else {}
        sections |= {"official": "Official table"} if name in view.run.protocols else {}
        section = widgets.segments(view.state, "section", "Section", sections)
    if section == "official":
        _official(view, name)
        return
    if section == "slices":
        st.html(_headline(name, view))
        slices.show(view, view.drawn[name])
    else:
        _by_class(view, name)


def _by_class(view: View, name: str) -> None:
    live_parts.html(view, "headline", partial(_headline, name))
    if view.presenter(name).class_table().empty:
        st.info("Nothing is labelled or predicted here. Widen the filters in the sidebar.")
        return
    live_parts.html(view, "classes", partial(_class_tables, name))
    _panels(view, name)
    if _tiles(view.presenter(name))[1]:
        live_parts.html(view, "more", partial(_more_metrics, name))


def _more_metrics(name: str, view: View) -> str:
    return markup.card("More metrics", "of all classes", markup.tiles(_tiles(view.presenter(name))[1]))


def _panels(view: View, name: str) -> None:
    def list_cell(number: int) -> None:
        list_failures(view, name, cell=[name, *picked_cell(view.objects[name].result.confusion(), number)])

    panels, live = view.presenter(name).panels(), Panels(view, lambda now: now.presenter(name).panels())
    columns = dict(zip(("left", "right"), st.columns(2, gap="medium"), strict=True))
    below = sum(panel.place == "below" for panel in panels.values())
    cells = iter(st.columns(below) if below else ())
    for key, panel in panels.items():
        with next(cells) if panel.place == "below" else columns[panel.place]:
            live.show(key, panel.height, on_pick=list_cell if name in view.objects else None)


def _tiles(presenter: Presenter) -> tuple[list[Tile], list[Tile]]:
    """Those of the headline, and the rest."""
    keys = (presenter.result.task.headline, *presenter.leading_metrics, "f1", "precision", "recall", *presenter.summary)
    tiles = presenter.live_tiles(presenter.summary, filter(presenter.is_tile, dict.fromkeys(keys)))
    room = len(tiles) if len(tiles) <= _HEADLINE_TILES + 1 else _HEADLINE_TILES
    return tiles[:room], tiles[room:]


def _headline(name: str, view: View) -> str:
    task, presenter = view.run.tasks[name], view.presenter(name)
    note = presenter.settings_text
    if (counted := presenter.summary.get("classes_in_mAP", len(task.classes))) < len(task.classes):
        note += f"; mAP over {counted} of {len(task.classes)} classes"
    cards = [markup.card("Live", note + wording.subset_note(view.subset, name), markup.tiles(_tiles(presenter)[0]))]
    if pinned := presenter.official_tiles(view.subset, _OFFICIAL_TILES, _requested(view)):
        standing = wording.standing(view.run.official(name, view.subset))
        cards.append(markup.card(view.run.protocols[name].title, standing, markup.tiles(pinned)))
    note = presenter.official_note(view.subset)
    return markup.cards(cards, "wrapping") + (markup.remark(note) if note else "")


def _class_tables(name: str, view: View) -> str:
    colours = class_palette(view.run.tasks[name].classes)
    return "".join(markup.table(part, colours) for part in _narrow_parts(view.presenter(name).class_table()))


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
        Tile(
            terms.official_title(key), terms.shown("", value), about.get(key, ""), f"{name}.official.{key}", pinned=True
        )
        for key, value in official.summary.items()
    )
    st.html(markup.card(protocol.title, wording.standing(official), markup.tiles(tiles)))
    if protocol.on_request:
        costly = {key: _COSTLY.get(key, key) for key in protocol.on_request}
        widgets.several(view.state, "with", "Also compute (slower)", costly, pills=True, label_visibility="visible")
    explained = {key: about.get(key) or about.get(f"m{key}", "") for key in map(str, official.classes)}
    parts = _narrow_parts(official_classes(official))
    tables = (markup.table(part, explanations=explained, kind="narrow" if part.shape[1] < 4 else "") for part in parts)
    st.html("".join([*tables, *map(markup.remark, (*official.warnings, *official.notes))]))

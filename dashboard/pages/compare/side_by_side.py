"""What changed, object by object or frame by frame, with both runs side by side."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import streamlit as st

from bevlens.dashboard.charts.scene import drawing
from bevlens.dashboard.charts.scene.drawing import Layers
from bevlens.dashboard.components import widgets
from bevlens.dashboard.components.chart import chart
from bevlens.dashboard.components.sliders import sliders
from bevlens.dashboard.controls import Slider
from bevlens.dashboard.html import markup
from bevlens.dashboard.html.comparison import CHANGE_MEANINGS, CHANGE_TITLES
from bevlens.dashboard.html.failures import frame_title
from bevlens.dashboard.presenters import sentences
from bevlens.dashboard.presenters.base import FramePresenter, of_family
from bevlens.dashboard.presenters.objects import ObjectPresenter
from bevlens.dashboard.presenters.scene import frame_chart
from bevlens.dashboard.presenters.study import ComparisonPresenter
from bevlens.dashboard.terms import signed
from bevlens.dashboard.view import View
from bevlens.metrics import Side
from bevlens.metrics.analysis.changes import Changes, frame_changes

MOST_LISTED = 1000
PAGE = 14
_FRAME_KINDS = {"worse": "Frames that got worse", "better": "Frames that got better"}
_HEIGHT = "max(260px, calc(100vh - 310px))"


class Pair(NamedTuple):
    before: FramePresenter
    after: FramePresenter


def show(view: View, compared: ComparisonPresenter, candidate: str) -> None:
    runs = of_family(FramePresenter, compared.runs)  # type: ignore[type-abstract]
    pair = Pair(runs[compared.comparison.baseline], runs[candidate])
    if changes := compared.comparison.changes(candidate):
        _objects(view, pair, changes, of_family(ObjectPresenter, runs))
    else:
        _frames(view, pair)


def _objects(view: View, pair: Pair, changes: Changes, runs: Mapping[str, ObjectPresenter]) -> None:
    kind = _kind(view, {kind: f"{CHANGE_TITLES[kind]}: {count:,}" for kind, count in changes.counts().items()})
    table, (result, objects) = changes.table(kind, MOST_LISTED), changes.source(kind)
    if table.empty:
        st.info(f"There are none at these thresholds. {CHANGE_MEANINGS[kind]}")
        return
    names = [
        f"{row['class']} · {row['score']:.2f}" + (f" · {row['range_m']:.0f} m" if "range_m" in row else "")
        for row in table.to_dict("records")
    ]
    listing, charts = st.columns([0.19, 0.81])
    with listing:
        position = _listed(view, names, markup.heading("Surest first", "", CHANGE_MEANINGS[kind]))
    owner = next(each for each in runs.values() if each.task is result.task)
    side: Side = "prediction" if kind.endswith("_fp") else "label"
    row = int(table.index[position])
    with charts:
        frame, halo = objects.frame[row], Layers(under=drawing.highlight([owner.outline(side, row)]))
        note = f"{owner.run.name}: {sentences.sentence(result, side, row)}"
        st.html(markup.heading(f"Frame {frame_title(result.task.frames, frame)}", note))
        _side_by_side(pair, owner.study_frame(frame), halo, owner.zoom(side, row), (kind, row))
        _transport(view, position, len(names), changes.counts()[kind])


def _frames(view: View, pair: Pair) -> None:
    after = pair.after.result
    table = frame_changes(pair.before.result, after)
    by_kind = {"worse": table[table["difference"] > 0], "better": table[table["difference"] < 0][::-1]}
    table = by_kind[_kind(view, {kind: f"{title}: {len(by_kind[kind]):,}" for kind, title in _FRAME_KINDS.items()})]
    if table.empty:
        st.info("There are none at these settings.")
        return
    listing, charts = st.columns([0.19, 0.81])
    with listing:
        names = [
            f"{signed(change, True)} · {name}" for name, change in zip(table["frame"], table["difference"], strict=True)
        ]
        position = _listed(view, names, markup.heading("Change in errors"))
    with charts:
        note = f"errors are false and missed {pair.after.counted_unit} of the whole frame"
        st.html(markup.heading(f"Frame {frame_title(after.task.frames, table.index[position])}", note))
        frame = pair.after.study_frame(table.index[position])
        _side_by_side(pair, frame, Layers(), None, frame)
        _transport(view, position, len(names), len(names))


def _kind(view: View, titles: dict[str, str]) -> str:
    return widgets.segments(view.state, "changed", "Kind", titles, on_change=lambda _: view.state.set("change", None))


def _listed(view: View, names: Sequence[str], heading: str) -> int:
    """One page of the list: the one that holds the chosen entry."""
    position = int(np.clip(view.state.get("change", 0.0), 0, len(names) - 1))
    first = position - position % PAGE
    st.html(heading)
    with st.container(key="changes", gap=None):
        for index, name in enumerate(names[first : first + PAGE], first):
            st.button(
                widgets.literal(name),
                key=f"change-{index - first}",
                on_click=view.state.set,
                args=("change", index),
                type="secondary" if index == position else "tertiary",
                width="stretch",
            )
    return position


def _transport(view: View, position: int, listed: int, total: int) -> None:
    text = f"{position + 1:,} / {listed:,}" + (f" surest of {total:,}" if total > listed else "")
    sliders(view, "change", [Slider("change", "Change", position, 0, listed - 1, 1, text, transport=True)])


def _side_by_side(pair: Pair, frame: int, layers: Layers, zoom: list[float] | None, identity: object) -> None:
    """`frame` is a position in the study's frames. The zoom lasts until `identity` changes."""
    for column, key, run in zip(st.columns(2, gap="xsmall"), pair._fields, pair, strict=True):
        with column, st.container(gap="xxsmall"):
            st.html(f'<div class="keyed">{markup.heading(run.run.name)}<div>{run.count_badges(frame)}</div></div>')
            drawn = frame_chart(run.scenery, [run], frame, layers)
            chart(drawn, key, _HEIGHT, view=(run.name, pair.after.run.name, identity), zoom=zoom, link="runs")
    cells = pair.after.cells(frame, layers.cells)
    st.html(markup.legend(cells.legend) if cells else markup.outcome_legend())

"""What changed, object by object or frame by frame, with both runs side by side."""

from collections.abc import Sequence

import numpy as np
import streamlit as st

from bevlens.dashboard import terms
from bevlens.dashboard.charts.scene import drawing
from bevlens.dashboard.charts.scene.frame import Layers, coloured_cells, frame_chart
from bevlens.dashboard.components import widgets
from bevlens.dashboard.components.chart import chart
from bevlens.dashboard.components.sliders import Slider, sliders
from bevlens.dashboard.html import markup
from bevlens.dashboard.html.comparison import CHANGE_TITLES, signed
from bevlens.dashboard.html.failures import frame_title
from bevlens.dashboard.view import View
from bevlens.metrics.analysis.changes import KINDS, Changes, frame_changes
from bevlens.metrics.analysis.failures.causes import describe
from bevlens.metrics.comparison import Comparison

MOST_LISTED = 1000
PAGE = 14
_FRAME_KINDS = {"worse": "Frames that got worse", "better": "Frames that got better"}
_HEIGHT = "max(260px, calc(100vh - 310px))"


def show(view: View, comparison: Comparison, candidate: str) -> None:
    if changes := comparison.changes(candidate):
        _objects(view, comparison, candidate, changes)
    else:
        _frames(view, comparison, candidate)


def _objects(view: View, comparison: Comparison, candidate: str, changes: Changes) -> None:
    kind = _kind(view, {kind: f"{CHANGE_TITLES[kind]}: {count:,}" for kind, count in changes.counts().items()})
    table, (outcomes, objects) = changes.table(kind, MOST_LISTED), changes.source(kind)
    if table.empty:
        st.info(f"There are none at these thresholds. {KINDS[kind]}")
        return
    names = [
        f"{row['class']} · {row['score']:.2f}" + (f" · {row['range_m']:.0f} m" if "range_m" in row else "")
        for row in table.to_dict("records")
    ]
    listing, pair = st.columns([0.19, 0.81])
    with listing:
        place = _listed(view, names, markup.heading("Surest first", "", KINDS[kind]))
    row = np.array([table.index[place]])
    outline = drawing.outlines(comparison.task, objects, row)
    with pair:
        sentence = describe(outcomes, "prediction" if kind.endswith("_fp") else "label", int(row[0])).sentence
        whose = comparison.baseline if outcomes is changes.baseline else candidate
        frame, halo = objects.frame[row[0]], Layers(under=drawing.highlight(outline))
        st.html(markup.heading(f"Frame {frame_title(outcomes.task.frames, frame)}", f"{whose}: {sentence}"))
        window = None if outcomes.task.positions is None else drawing.window_around(outline[0])
        _side_by_side(view, comparison, candidate, view.position_of(outcomes.task, frame), halo, window, (kind, *row))
        _transport(view, place, len(names), changes.counts()[kind])


def _frames(view: View, comparison: Comparison, candidate: str) -> None:
    after = comparison.results[candidate]
    table = frame_changes(comparison.results[comparison.baseline], after)
    by_kind = {"worse": table[table["difference"] > 0], "better": table[table["difference"] < 0][::-1]}
    table = by_kind[_kind(view, {kind: f"{title}: {len(by_kind[kind]):,}" for kind, title in _FRAME_KINDS.items()})]
    if table.empty:
        st.info("There are none at these settings.")
        return
    listing, pair = st.columns([0.19, 0.81])
    with listing:
        names = [
            f"{signed(change, True)} · {name}" for name, change in zip(table["frame"], table["difference"], strict=True)
        ]
        place = _listed(view, names, markup.heading("Change in errors"))
    with pair:
        note = f"errors are false and missed {terms.cell_name(comparison.task)}s of the whole frame"
        st.html(markup.heading(f"Frame {frame_title(after.task.frames, table.index[place])}", note))
        position = view.position_of(after.task, table.index[place])
        _side_by_side(view, comparison, candidate, position, Layers(), None, position)
        _transport(view, place, len(names), len(names))


def _kind(view: View, titles: dict[str, str]) -> str:
    return widgets.segments(view.state, "changed", "Kind", titles, on_change=lambda _: view.state.set("change", None))


def _listed(view: View, names: Sequence[str], heading: str) -> int:
    """One page of the list: the one that holds the chosen entry."""
    place = int(np.clip(view.state.get("change", 0.0), 0, len(names) - 1))
    first = place - place % PAGE
    st.html(heading)
    with st.container(key="changes", gap=None):
        for index, name in enumerate(names[first : first + PAGE], first):
            st.button(
                widgets.literal(name),
                key=f"change-{index - first}",
                on_click=view.state.set,
                args=("change", index),
                type="secondary" if index == place else "tertiary",
                width="stretch",
            )
    return place


def _transport(view: View, place: int, listed: int, total: int) -> None:
    text = f"{place + 1:,} / {listed:,}" + (f" surest of {total:,}" if total > listed else "")
    sliders(view, "change", [Slider("change", "Change", place, 0, listed - 1, 1, text, transport=True)])


def _side_by_side(
    view: View,
    comparison: Comparison,
    candidate: str,
    frame: int,
    layers: Layers,
    zoom: list[float] | None,
    identity: object,
) -> None:
    """`frame` is a position in the study's frames. The zoom lasts until `identity` changes."""
    task, runs = comparison.task, {"before": comparison.baseline, "after": candidate}
    for column, (key, run) in zip(st.columns(2, gap="xsmall"), runs.items(), strict=True):
        result = comparison.results[run]
        own = view.study.frames_in(result.task)[frame : frame + 1]
        counts = markup.count_badges(result.frame_counts(own)[0]) if own[0] >= 0 else ""
        with column, st.container(gap="xxsmall"):
            st.html(f'<div class="keyed">{markup.heading(run)}<div>{counts}</div></div>')
            figure = frame_chart(view.study, {task: result}, frame, layers)
            chart(figure, key, _HEIGHT, view=(task, candidate, identity), zoom=zoom, link="runs")
    cells = coloured_cells(view.study, None if comparison.changes(candidate) else result, frame, layers.cells)
    st.html(markup.legend(cells.legend) if cells else markup.outcome_legend())

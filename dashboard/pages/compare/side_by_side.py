"""What changed, object by object or frame by frame, with both runs side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from bevlens.dashboard import terms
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
from bevlens.dashboard.presenters.comparison import ComparisonPresenter
from bevlens.dashboard.presenters.objects import ObjectPresenter
from bevlens.dashboard.presenters.scene import frame_chart
from bevlens.dashboard.terms import signed
from bevlens.dashboard.view import View
from bevlens.metrics import Side
from bevlens.metrics.analysis.bootstrap.differences import Differences
from bevlens.metrics.analysis.changes import CAUSE, CLASS, Changes, Condition, frame_changes
from bevlens.metrics.analysis.slices.dimensions import frame_dimensions
from bevlens.metrics.data.frames import Frames

MOST_LISTED = 1000
PAGE = 14
_FRAME_KINDS = {"worse": "Frames that got worse", "better": "Frames that got better"}
_HEIGHT = "max(260px, calc(100vh - 335px - var(--notice, 0px)))"
_HEIGHT_WITH_EVIDENCE = "max(190px, calc(72vh - 335px - var(--notice, 0px)))"


class Pair(NamedTuple):
    before: FramePresenter
    after: FramePresenter


def show(view: View, compared: ComparisonPresenter, candidate: str) -> None:
    comparison, runs = compared.comparison, compared.runs
    where, title = _condition(view, comparison.differences(candidate))
    changes = comparison.changes(candidate)
    if where and where.dimension == CLASS and not changes:  # grids count a class's cells by leaving out the others
        subset, where = replace(comparison.subset, classes=(where.bin,)), None
        runs = {
            name: view.shared.presenter(each.run, each.name, each.result.options, subset) for name, each in runs.items()
        }
    drawn = of_family(FramePresenter, runs)  # type: ignore[type-abstract]
    pair = Pair(drawn[comparison.baseline], drawn[candidate])
    controls = st.container(horizontal=True, vertical_alignment="center")
    if changes:
        _objects(view, controls, pair, changes, compared, where)
    else:
        _frames(view, controls, pair, where)
    if title:
        lift = partial(open_cases, view, None)
        controls.button(widgets.literal(title), icon=":material/close:", help="Show all changes", on_click=lift)


def open_cases(view: View, condition: Condition | None) -> None:
    """Show only the changes of one class, slice or cause. Call it from a callback."""
    view.state.update(compare="frames", where=condition, changed=None, change=None)


def _condition(view: View, differences: Differences) -> tuple[Condition, str] | tuple[None, None]:
    """The chosen one and its title, if this task has it."""
    where = view.state.get("where", None, Condition)
    if where is None:
        return None, None
    if where.dimension == CLASS and where.bin in differences.classes.index:
        return where, f"Class: {where.bin}"
    if where.dimension == CAUSE and where.bin in differences.causes.index:
        return where, f"Cause: {terms.cause_title(where.bin)}"
    if where.dimension in differences.dimensions and where.bin in differences.baseline.dimensions[where.dimension].bins:
        return where, f"{differences.dimensions[where.dimension]}: {where.bin}"
    return None, None


def _objects(
    view: View,
    controls: DeltaGenerator,
    pair: Pair,
    changes: Changes,
    compared: ComparisonPresenter,
    where: Condition | None,
) -> None:
    counts = changes.counts(where)
    kind = _kind(view, controls, CHANGE_TITLES, counts)
    table, (result, objects) = changes.table(kind, MOST_LISTED, where), changes.source(kind)
    if table.empty:
        st.info(f"There are none at these thresholds. {CHANGE_MEANINGS[kind]}")
        return
    names = [
        f"{row['class']} · {row['score']:.2f}" + (f" · {row['range_m']:.0f} m" if "range_m" in row else "")
        for row in table.to_dict("records")
    ]
    listing, charts = st.columns([0.19, 0.81])
    with listing:
        position = _listed(view, names, markup.heading("Most confident first", "", CHANGE_MEANINGS[kind]))
    owner = next(each for each in of_family(ObjectPresenter, compared.runs).values() if each.task is result.task)
    side: Side = "prediction" if kind.endswith("_fp") else "label"
    row = int(table.index[position])
    with charts:
        frame, halo = objects.frame[row], Layers(lidar=True, under=drawing.highlight([owner.outline(side, row)]))
        note = f"{owner.run.name}: {sentences.sentence(result, side, row)}"
        st.html(_frame_heading(result.task.frames, frame, note))
        frame, scenery = owner.study_frame(frame), owner.scenery
        is_sensed = not owner.style.in_picture and (scenery.cameras(frame) or scenery.lidar_points(frame) is not None)
        evidence = compared.evidence(pair.after.run.name, kind, row) if is_sensed else {}
        _side_by_side(pair, frame, halo, owner.zoom(side, row), (kind, row), evidence)
        _transport(view, position, len(names), counts[kind])


def _frames(view: View, controls: DeltaGenerator, pair: Pair, where: Condition | None) -> None:
    after = pair.after.result
    table = frame_changes(pair.before.result, after, where)
    by_kind = {"worse": table[table["difference"] > 0], "better": table[table["difference"] < 0][::-1]}
    table = by_kind[_kind(view, controls, _FRAME_KINDS, {kind: len(rows) for kind, rows in by_kind.items()})]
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
        note = f"errors are false and missed {pair.after.counted_unit}"
        note += " within the filters; each run's counts are of the whole frame" * pair.after.counts_whole_frames
        st.html(_frame_heading(after.task.frames, table.index[position], note))
        frame = pair.after.study_frame(table.index[position])
        _side_by_side(pair, frame, Layers(), None, frame, {})
        _transport(view, position, len(names), len(names))


def _kind(view: View, controls: DeltaGenerator, titles: Mapping[str, str], counts: Mapping[str, int]) -> str:
    """It opens on the first kind of harm that occurs."""
    counted = {kind: f"{title}: {counts[kind]:,}" for kind, title in titles.items()}
    opening = next((kind for kind in ("broken", "new_fp", *titles) if counts.get(kind)), None)
    with controls:
        return widgets.segments(
            view.state, "changed", "Kind", counted, opening, on_change=lambda _: view.state.set("change", None)
        )


def _frame_heading(frames: Frames, frame: int, note: str) -> str:
    """With the frame's conditions, such as its weather."""
    own = {
        each.title: frames.extra[name][frame] for name, each in frame_dimensions(frames).items() if name in frames.extra
    }
    conditions = " · ".join(f"{title}: {terms.written(value)}" for title, value in own.items() if pd.notna(value))
    return markup.heading(f"Frame {frame_title(frames, frame)}", conditions) + markup.remark(note)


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
    text = f"{position + 1:,} / {listed:,}" + (f" most confident of {total:,}" if total > listed else "")
    sliders(view, "change", [Slider("change", "Change", position, 0, listed - 1, 1, text, transport=True)])


def _side_by_side(
    pair: Pair, frame: int, layers: Layers, zoom: list[float] | None, identity: object, evidence: Mapping[str, str]
) -> None:
    """`frame` is a position in the study's frames. The zoom lasts until `identity` changes."""
    height = _HEIGHT_WITH_EVIDENCE if evidence else _HEIGHT
    for column, key, run in zip(st.columns(2, gap="xsmall"), pair._fields, pair, strict=True):
        with column, st.container(gap="xxsmall"):
            st.html(f'<div class="keyed">{markup.heading(run.run.name)}<div>{run.count_badges(frame)}</div></div>')
            drawn = frame_chart(run.scenery, [run], frame, replace(layers, zoom=tuple(zoom or ()) or None))
            chart(drawn, key, height, view=(run.name, pair.after.run.name, identity), zoom=zoom, link="runs")
            if run.run.name in evidence:
                st.html(f'<div class="changed">{evidence[run.run.name]}</div>')
    cells = pair.after.cells(frame, layers.cells)
    st.html(markup.legend(cells.legend) if cells else markup.outcome_legend())

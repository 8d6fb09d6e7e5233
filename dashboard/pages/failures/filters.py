"""The filters above the list of failures. Unlike the sidebar's, they do not change any metric."""

import math
from collections.abc import Sequence

import streamlit as st

from bevlens.dashboard import terms
from bevlens.dashboard.components import widgets
from bevlens.dashboard.components.failure_list import FILTERS, PAGE, FailureList
from bevlens.dashboard.components.sliders import sliders
from bevlens.dashboard.controls import Slider
from bevlens.dashboard.presenters.steps import score_steps
from bevlens.dashboard.state import State
from bevlens.metrics.analysis.failures.causes import CAUSES

RANGES_M = (*range(0, 60, 5), 60, 70, 80, 100, 150, 1e6)
_OWN_CONTROL = ("range", "scene")


def show(listed: FailureList) -> None:
    state = listed.view.state
    plain: widgets.Extras = {"label_visibility": "collapsed", "on_change": lambda _: state.set(PAGE, None)}
    with st.container(horizontal=True, gap="xsmall", key="failure-filters"):
        widgets.select(state, FILTERS + "kind", "Show", listed.kinds, **plain)
        causes = {name: terms.cause_title(name) for name in CAUSES}
        widgets.several(state, FILTERS + "causes", "Cause", causes, **plain | {"placeholder": "Any cause"})
        widgets.several(
            state, FILTERS + "classes", "Class", listed.task.classes, **plain | {"placeholder": "Any class"}
        )
        more = st.popover("More filters", key="more-filters", on_change="rerun")
        if more.open:
            with more:
                _more(listed)


def summary(listed: FailureList) -> str:
    """The active filters whose controls are folded away."""
    filters, parts = listed.filters, []
    if filters.cell:
        parts.append("labelled {}, predicted as {}".format(*filters.cell))
    if filters.range_m:
        near, far = filters.range_m
        parts.append(f"{near:g} to {far:g} m" if far < RANGES_M[-1] else f"{near:g} m or more")
    if filters.score:
        ends = (
            f"{word} {end:g}" for word, end in zip(("from", "to"), filters.score, strict=True) if math.isfinite(end)
        )
        parts.append(" ".join(["score", *ends]))
    parts += [f"{listed.dimensions[name].title.lower()}: {', '.join(bins)}" for name, bins in filters.bins]
    return "; ".join(parts)


def clear(state: State) -> None:
    state.clear(FILTERS)
    state.set(PAGE, None)


def _more(listed: FailureList) -> None:
    state, dimensions, range_m = listed.view.state, listed.dimensions, listed.failures.objects.range_m

    def restart(_: object) -> None:
        state.set(PAGE, None)

    group = [] if range_m is None else _span(state, "range", "Range", listed.filters.range_m, RANGES_M, " m")
    group += _span(state, "score", "Score", listed.filters.score, [float(s) for s in score_steps(listed.task)], "")
    sliders(listed.view, "failure-spans", group, "Failures")
    if "scene" in dimensions:
        widgets.several(
            state, FILTERS + "scenes", "Scene", dimensions["scene"].bins, placeholder="Any", on_change=restart
        )
    titles = {
        name: each.title
        for name, each in dimensions.items()
        if name not in _OWN_CONTROL or name == state.get(FILTERS + "column", "")
    }
    column = widgets.select(
        state, FILTERS + "column", "Column", titles, on_change=lambda _: state.set(FILTERS + "bins", None)
    )

    def choose_bins(_: object) -> None:
        state.set(FILTERS + "column", column)
        state.set(PAGE, None)

    widgets.several(state, FILTERS + "bins", "Value", dimensions[column].bins, placeholder="Any", on_change=choose_bins)


def _span(
    state: State, name: str, title: str, chosen: tuple[float, float] | None, stops: Sequence[float], unit: str
) -> list[Slider]:
    """Two sliders that cannot cross. The whole span is no filter."""
    low, high = (min(max(end, stops[0]), stops[-1]) for end in chosen or (stops[0], stops[-1]))

    def store(*span: float) -> None:
        state.set(FILTERS + name, None if span == (stops[0], stops[-1]) else span)
        state.set(PAGE, None)

    ends = {"from": (low, lambda at: store(at, max(at, high))), "to": (high, lambda at: store(min(at, low), at))}
    return [
        Slider(
            f"{name}-{end}",
            f"{title} {end}",
            at,
            text="any" if at == RANGES_M[-1] else f"{at:g}{unit}",
            stops=stops,
            on_move=move,
        )
        for end, (at, move) in ends.items()
    ]

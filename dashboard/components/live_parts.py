"""Words and charts that follow a slider without a run of the script; see `server/live.py`."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import streamlit as st

from bevlens.dashboard.charts.style import Chart
from bevlens.dashboard.components.chart import chart as plain_chart
from bevlens.dashboard.html.markup import Panel
from bevlens.dashboard.view import View
from bevlens.metrics.runtime.memo import memoized

Value = TypeVar("Value")


def at_rest(view: View, value: Value) -> Callable[[View], Value | None]:
    """A part that takes too long to follow a slider. It is dimmed until the slider rests."""
    return lambda now: value if now is view else None


def html(view: View, key: str, make: Callable[[View], str | None]) -> None:
    view.live_parts[f'[data-live="{key}"]'] = make
    # Streamlit redraws only what differs from its last run, and knows nothing of the moves since.
    st.html(f'<div data-live="{key}" data-moves="{view.channel.moves}">{make(view)}</div>')


def chart(view: View, key: str, make: Callable[[View], Chart | None], height: int | str, /, **options: Any) -> None:
    if content := make(view):
        view.live_parts[f".st-key-chart-{key} .chart"] = make
        plain_chart(content, key, height, moves=view.channel.moves, **options)


class Panels:
    """Headed charts that one function works out together. A live answer may leave out one that takes too long."""

    def __init__(self, view: View, make: Callable[[View], Mapping[str, Panel]]) -> None:
        self.view, self._make = view, make

    def __iter__(self) -> Iterator[str]:
        return iter(self._of(self.view))

    def show(self, key: str, height: int | str, **options: Any) -> None:
        missing = self._of(self.view)[key].heading, None
        html(self.view, f"heading-{key}", lambda now: self._of(now).get(key, missing)[0])
        chart(self.view, key, lambda now: self._of(now).get(key, missing)[1], height, **options)

    def _of(self, view: View) -> Mapping[str, Panel]:
        return _panels(view, self._make)


@memoized(8)
def _panels(view: View, make: Callable[[View], Mapping[str, Panel]]) -> Mapping[str, Panel]:
    return make(view)

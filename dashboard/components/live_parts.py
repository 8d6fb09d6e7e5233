"""Words and charts that follow a slider without a run of the script; see `server/live.py`."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar, Unpack

import streamlit as st

from bevlens.dashboard.charts.style import Chart
from bevlens.dashboard.components.chart import OnClick, Options
from bevlens.dashboard.components.chart import chart as plain_chart
from bevlens.dashboard.components.picker import live_picker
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


def chart(
    view: View, key: str, make: Callable[[View], Chart | None], height: int | str, /, **options: Unpack[Options]
) -> None:
    if content := make(view):
        view.live_parts[f".st-key-chart-{key} .chart"] = make
        plain_chart(content, key, height, view.channel.moves, **options)


class Panels:
    """Headed charts that one function works out together. A live answer may leave out one that takes too long."""

    def __init__(self, view: View, make: Callable[[View], Mapping[str, Panel]]) -> None:
        self.view, self._make = view, make

    def __iter__(self) -> Iterator[str]:
        return iter(self._of(self.view))

    def show(
        self, key: str, height: int | str, on_click: OnClick = None, on_pick: Callable[[int], None] | None = None
    ) -> None:
        """`on_click` is for a panel's chart, and `on_pick` for its table."""
        left_out = Panel(self._of(self.view)[key].heading)

        def panel(now: View) -> Panel:
            return self._of(now).get(key, left_out)

        is_picked = bool(on_pick and panel(self.view).table)
        html(self.view, f"heading-{key}", lambda now: panel(now).heading + ("" if is_picked else panel(now).table))
        if on_pick and is_picked:
            live_picker(self.view, key, lambda now: panel(now).table, on_pick)
        chart(self.view, key, lambda now: panel(now).chart, height, on_click=on_click)

    def _of(self, view: View) -> Mapping[str, Panel]:
        return _panels(view, self._make)


@memoized(8)
def _panels(view: View, make: Callable[[View], Mapping[str, Panel]]) -> Mapping[str, Panel]:
    return make(view)

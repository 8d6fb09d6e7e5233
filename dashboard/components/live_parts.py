"""Words and charts that follow a slider without a run of the script; see `dashboard.live`."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from bevlens.dashboard.components import chart as charts
from bevlens.dashboard.figures.style import Figure
from bevlens.dashboard.view import View


def html(view: View, key: str, make: Callable[[View], str]) -> None:
    view.live_parts[f'[data-live="{key}"]'] = make
    # Streamlit redraws only what differs from its last run, and knows nothing of the moves since.
    st.html(f'<div data-live="{key}" data-moves="{view.channel.moves}">{make(view)}</div>')


def chart(view: View, key: str, make: Callable[[View], Figure | None], height: int | str, /, **options: Any) -> None:
    if figure := make(view):
        view.live_parts[f".st-key-chart-{key} .chart"] = make
        charts.chart(figure, key, height, moves=view.channel.moves, **options)

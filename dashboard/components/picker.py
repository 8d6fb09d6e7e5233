"""HTML whose parts can be clicked: rows of a list, cards of a gallery. A widget for each would be far slower."""

from collections.abc import Callable
from pathlib import Path

import streamlit as st

from bevlens.dashboard.view import View

_component = st.components.v2.component(
    "bevlens_picker",
    html='<div class="picker"></div>',
    js=Path(__file__).with_suffix(".js").read_text("utf-8"),
    isolate_styles=False,
)


def live_picker(view: View, key: str, make: Callable[[View], str | None], on_pick: Callable[[int], None]) -> None:
    """One that follows a slider; see `live_parts`."""
    view.live_parts[f".st-key-picker-{key} .picker"] = make
    picker(f"{make(view)}<!--{view.channel.moves}-->", key, on_pick)


def picker(html: str, key: str, on_pick: Callable[[int], None]) -> None:
    """`on_pick` gets the number in the `data-pick` attribute of what was clicked. Users' text must be escaped."""
    key = f"picker-{key}"

    def picked() -> None:
        if event := st.session_state[key].get("picked"):
            on_pick(int(event["number"]))

    _component(key=key, data=html.encode(), on_picked_change=picked)

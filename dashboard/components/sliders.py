"""Sliders that report during a drag; `st.slider` reports only on release."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypedDict

import msgspec
import streamlit as st

from bevlens.dashboard.controls import Slider
from bevlens.dashboard.view import View

_component = st.components.v2.component(
    "bevlens_sliders",
    html='<div class="sliders"></div>',
    js=Path(__file__).with_suffix(".js").read_text("utf-8"),
    isolate_styles=False,
)


class _Moved(TypedDict):
    values: dict[str, float]
    seq: int


Group = Sequence[Slider] | Callable[[View], Sequence[Slider]]


def sliders(view: View, key: str, group: Group, name: str = "", *, mirrors: str = "") -> None:
    """Keep this place for a group of sliders. `name` goes before each label for screen readers.

    A group that is a function of the view moves the page's live parts, if it has any, without a run of the script.
    One group names the page that it `mirrors`, and writes the viewer's state into that page's address.
    """
    place, key = st.container(), f"sliders-{key}"
    listed = group if callable(group) else lambda _: group

    def spec(now: View) -> dict[str, object]:
        address = {"query": now.state.query, "page": mirrors} if mirrors else {}
        return {"sliders": [slider.spec(name) for slider in listed(now)], **address}

    def move(now: View, positions: Mapping[str, float]) -> None:
        for slider in listed(now):
            if slider.key in positions:
                slider.take(positions[slider.key], now.state)

    def moved() -> _Moved:
        return st.session_state.get(key, {}).get("moved") or _Moved(values={}, seq=0)

    def rested() -> None:
        # Counted too: a slow live answer may have been drawn over the last run, even on another page.
        with view.channel.moving():
            move(view, moved()["values"])

    def mount() -> None:
        data = spec(view) | {"seq": moved()["seq"], "moves": view.channel.moves, "session": view.channel.token}
        if callable(group) and view.live_parts:
            view.live_parts[f".st-key-{key} .sliders"], view.live_moves[key] = spec, move
            data |= {"live": f"live/{view.channel.token}", "group": key}
        with place:
            _component(key=key, data=msgspec.json.encode(data), on_moved_change=rested)

    # Mounted last, so that the echo of a move tells the browser that its charts have been sent.
    view.finally_shown.append(mount)

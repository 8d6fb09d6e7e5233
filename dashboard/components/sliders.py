"""Sliders that report during a drag; `st.slider` reports only on release."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import streamlit as st

from bevlens.dashboard.state import State
from bevlens.dashboard.view import View
from bevlens.metrics.scoring.measures import Measure
from bevlens.metrics.scoring.objects.pairs import REACH_M

_component = st.components.v2.component(
    "bevlens_sliders",
    html='<div class="sliders"></div>',
    js=Path(__file__).with_suffix(".js").read_text("utf-8"),
    isolate_styles=False,
)


@dataclass(frozen=True)
class Slider:
    """A move is stored under `key` in the viewer's state, unless `on_move` takes it."""

    key: str
    label: str
    value: float
    low: float = 0.0
    high: float = 1.0
    step: float = 0.01
    text: str = ""  # the value as shown, with its unit
    help: str = ""
    stops: Sequence[float] = ()  # uneven steps, in place of low, high and step
    on_move: Callable[[float], None] | None = None
    transport: bool = False  # with buttons and keys to step and play
    section: str = ""  # a heading, shown where it changes

    def spec(self, group: str) -> dict[str, Any]:
        scale = {"min": self.low, "max": self.high, "step": self.step, "position": self.value}
        if len(self.stops):
            nearest = np.abs(np.asarray(self.stops) - self.value).argmin()
            scale = {"min": 0, "max": len(self.stops) - 1, "step": 1, "position": nearest}
        words = {
            "label": self.label,
            "text": self.text or f"{self.value:g}",
            "help": self.help,
            "section": self.section,
        }
        named = {"key": self.key, "name": f"{group or self.section} {self.label}".strip(), "transport": self.transport}
        return {name: float(value) for name, value in scale.items()} | words | named

    def take(self, position: float, state: State) -> None:
        value = self.stops[int(np.clip(position, 0, len(self.stops) - 1))] if len(self.stops) else position
        if self.on_move:
            self.on_move(value)
        else:
            state.set(self.key, value)


def closeness_scale(measure: Measure, threshold: float) -> tuple[float, float, float]:
    """Lowest, highest and step of a slider for a match threshold."""
    return (0.01, 1.0, 0.01) if measure.is_overlap else (0.05, max(REACH_M, threshold), 0.05)


Group = Sequence[Slider] | Callable[[View], Sequence[Slider]]


def sliders(view: View, key: str, group: Group, name: str = "", *, mirrors: str = "") -> None:
    """Keep this place for a group of sliders. `name` goes before each label for screen readers.

    A group that is a function of the view moves the page's live parts, if it has any, without a run of the script.
    One group names the page that it `mirrors`, and writes the viewer's state into that page's address.
    """
    place, key = st.container(), f"sliders-{key}"
    listed = group if callable(group) else lambda _: group

    def spec(now: View) -> dict[str, Any]:
        address = {"query": now.state.query, "page": mirrors} if mirrors else {}
        return {"sliders": [slider.spec(name) for slider in listed(now)], **address}

    def move(now: View, positions: Mapping[str, float]) -> None:
        for slider in listed(now):
            if slider.key in positions:
                slider.take(positions[slider.key], now.state)

    def moved() -> dict[str, Any]:
        return dict(st.session_state.get(key, {}).get("moved") or {"values": {}, "seq": 0})

    def rested() -> None:
        # Counted too: a slow live answer may have been drawn over the last run, even on another page.
        with view.channel.moving():
            move(view, moved()["values"])

    def mount() -> None:
        data = spec(view) | {"seq": moved()["seq"], "moves": view.channel.moves}
        if callable(group) and view.live_parts:
            view.live_parts[f".st-key-{key} .sliders"], view.live_moves[key] = spec, move
            data |= {"live": f"/live/{view.channel.token}", "group": key}
        with place:
            _component(key=key, data=msgspec.json.encode(data), on_moved_change=rested)

    # Mounted last, so that the echo of a move tells the browser that its charts have been sent.
    view.finally_shown.append(mount)

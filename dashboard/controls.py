"""Sliders and select boxes as plain data. Presenters describe them, and components show them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bevlens.dashboard.state import State
from bevlens.metrics.scoring.measures import Measure
from bevlens.metrics.scoring.objects.pairs import REACH_M


class Playback(NamedTuple):
    per_second: int = 10
    loops: bool = False  # from the slider's end back to its start
    layout: str = ""  # playback never rests, so it runs the script whenever this changes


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
    off_at: float | None = None  # this value stores False, which lifts a limit
    transport: bool = False  # with buttons and keys to step and play
    playback: Playback = field(default_factory=Playback)
    section: str = ""  # a heading, shown where it changes

    def spec(self, group: str) -> dict[str, object]:
        """For sliders.js."""
        scale = self.low, self.high, self.step, self.value
        if len(self.stops):
            scale = 0, len(self.stops) - 1, 1, int(np.abs(np.asarray(self.stops) - self.value).argmin())
        return {
            **dict(zip(("min", "max", "step", "position"), map(float, scale), strict=True)),
            **{name: getattr(self, name) for name in ("key", "label", "help", "section", "transport")},
            "text": self.text or f"{self.value:g}",
            "name": f"{group or self.section} {self.label}".strip(),
            "playback": self.playback._asdict(),
        }

    def take(self, position: float, state: State) -> None:
        value = self.stops[int(np.clip(position, 0, len(self.stops) - 1))] if len(self.stops) else position
        if self.on_move:
            self.on_move(value)
        else:
            state.set(self.key, False if value == self.off_at else value)


def closeness_scale(measure: Measure, threshold: float) -> tuple[float, float, float]:
    """Lowest, highest and step of a slider for a match threshold."""
    return (0.01, 1.0, 0.01) if measure.is_overlap else (0.05, max(REACH_M, threshold), 0.05)


class Choice(NamedTuple):
    """A select box, stored under `key` in the viewer's state."""

    key: str
    label: str
    titles: Mapping[str, str]  # by value
    value: str

"""What the scene's charts are made of: shapes, images and traces, and the options that choose them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bevlens.dashboard.charts.style import HALO, Spec, faded, path_shape
from bevlens.metrics import Side
from bevlens.metrics.data.arrays import Floats


@dataclass
class Drawing:
    shapes: list[Spec] = field(default_factory=list)
    targets: list[Spec] = field(default_factory=list)  # outlines that answer hover and click
    images: list[Spec] = field(default_factory=list)
    traces: list[Spec] = field(default_factory=list)  # in 3D

    def __add__(self, other: "Drawing") -> "Drawing":
        return Drawing(
            self.shapes + other.shapes,
            self.targets + other.targets,
            self.images + other.images,
            self.traces + other.traces,
        )


class Look(NamedTuple):
    """How objects are drawn."""

    hidden: tuple[str, ...] = ()  # of "labels", "predictions", "TP" and "ignored"
    extras: tuple[str, ...] = ("captions",)  # also "both" outlines of a match, "scores", "velocity" and "cut"
    by_class: bool = False
    has_outcomes: bool = True  # False where there is nothing to compare with
    selected: tuple[tuple[str, Side, int], ...] = ()  # task, side and row


class CellLook(NamedTuple):
    """How a grid is drawn."""

    mode: str = "difference"  # or "labels" or "predictions"
    boxed: tuple[str, ...] = ()  # classes that are drawn as boxes, which their cells would hide
    is_backdrop: bool = False  # whether it lies under objects


@dataclass(frozen=True)
class Layers:
    """The display options of one view of a frame."""

    lidar: bool = False
    road: bool = True
    look: Look = field(default_factory=Look)
    cells: CellLook = field(default_factory=CellLook)
    level: int = -1  # the height index of a grid; outside its range, the highest cell of each column is drawn
    zoom: tuple[float, ...] | None = None  # lidar and captions are drawn to suit it
    under: Drawing = field(default_factory=Drawing)  # halos and trails, which go under the objects


def on_screen(ego_xy: Floats) -> Floats:
    """Forward is up, so left is to the left."""
    across_and_up: Floats = ego_xy[..., [1, 0]] * np.array([-1.0, 1.0])
    return across_and_up


def window_around(stroke: Floats) -> list[float]:
    """Left, right, bottom and top on the ground: near enough to see how a small object's outlines differ."""
    low, high = stroke.min(axis=0), stroke.max(axis=0)
    margin_m = min(5 + (high - low).max(), 8)
    (left, bottom), (right, top) = low - margin_m, high + margin_m
    return [round(float(edge), 2) for edge in (left, right, bottom, top)]


def around(rectangles: Floats) -> list[Floats]:
    """Rows of left, top, right and bottom as closed outlines."""
    return list(rectangles[:, [[0, 1], [2, 1], [2, 3], [0, 3], [0, 1]]])


def bounding(points: Floats) -> Floats:
    """The closed outline of the upright rectangle around these points."""
    return around(np.array([[*points.min(axis=0), *points.max(axis=0)]]))[0]


def highlight(strokes: Sequence[Floats]) -> Drawing:
    """A halo, to be drawn under the objects that it marks."""
    return stroked(strokes, HALO, 0.55, 8)


def stroked(strokes: Sequence[Floats], colour: str, opacity: float, width: float = 1) -> Drawing:
    return Drawing([path_shape(strokes, faded(colour, opacity), width)])

"""What the scene's charts are made of: shapes, images and traces, and the options that choose them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from bevlens.dashboard.charts.style import (
    HALO,
    INK,
    MUTED,
    OUTCOME_COLOURS,
    OUTCOME_DASHES,
    OUTCOME_NAMES,
    Spec,
    faded,
    path,
    tinted,
)
from bevlens.metrics import ObjectResult, Outcome, Side
from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.scoring.task import SIDES

Table = TypeVar("Table", bound=Objects)

DRAWING_ORDER = (Outcome.IGNORED, Outcome.TP, Outcome.FN, Outcome.FP)
_PENS = {  # the line's width and opacity, and the opacity of a prediction's fill
    Outcome.TP: (1.2, 0.9, 0.11),
    Outcome.FP: (2.0, 1.0, 0.16),
    Outcome.FN: (2.0, 1.0, 0.16),
    Outcome.IGNORED: (1.0, 0.55, 0.0),
    Outcome.CUT: (1.0, 0.6, 0.0),
}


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

    hidden: tuple[str, ...] = ()  # see `batches`
    extras: tuple[str, ...] = ("captions",)  # also "both" outlines of a match, "scores", "velocity" and "cut"
    by_class: bool = False
    has_outcomes: bool = True  # False where there is nothing to compare with
    selected: tuple[tuple[str, Side, int], ...] = ()  # task, side and row


@dataclass(frozen=True)
class Layers:
    """The display options of one view of a frame."""

    lidar: bool = False
    road: bool = True
    look: Look = field(default_factory=Look)
    cells: str = "difference"
    level: int = -1  # the height index of a grid; outside its range, the highest cell of each column is drawn
    boxed: tuple[str, ...] = ()  # classes whose cells are left out, as they are drawn as boxes
    is_backdrop: bool = False  # whether cells lie under objects
    zoom: tuple[float, ...] | None = None  # lidar and captions are drawn to suit it
    under: Drawing = field(default_factory=Drawing)  # halos and trails, which go under the objects


class Batch(NamedTuple, Generic[Table]):
    """The objects of one side that share an outcome."""

    side: Side
    outcome: Outcome
    table: Table
    rows: Ints

    def name(self, row: int) -> str:
        score = f" {self.table.score[row]:.2f}" if self.side == "prediction" else ""
        return f"{self.table.classes[self.table.cls[row]]}{score}"

    def caption(self, row: int) -> str:
        return f"{self.name(row)} · {self.side} · {OUTCOME_NAMES.get(self.outcome, 'under the score threshold')}"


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


def batches(
    result: ObjectResult, frame: int, hidden: Sequence[str] = (), *, with_cut: bool = False
) -> Iterator[Batch[Objects]]:
    """`frame` is a position in the task's frames, or -1. `hidden` may name "labels", "predictions", "ignored", "TP"."""
    for side in reversed(SIDES):
        table = result.task.tables.of(side)
        rows = table.by_frame[frame] if frame >= 0 and f"{side}s" not in hidden else np.empty(0, np.int32)
        rows = rows[result.subset.keeps_classes(table.classes)[table.cls[rows]]]
        codes = result.of_side(side, rows)
        if with_cut and side == "prediction":
            yield Batch(side, Outcome.CUT, table, rows[codes == Outcome.CUT])
        for outcome in DRAWING_ORDER:
            if outcome != (Outcome.FP if side == "label" else Outcome.FN):
                yield Batch(side, outcome, table, rows[(codes == outcome) & (OUTCOME_NAMES[outcome] not in hidden)])


def highlight(strokes: Sequence[Floats]) -> Drawing:
    """A halo, to be drawn under the objects that it marks."""
    return stroked(strokes, HALO, 0.55, 8)


def stroked(strokes: Sequence[Floats], colour: str = INK, opacity: float = 0.35, width: float = 1) -> Drawing:
    line = {"color": faded(colour, opacity), "width": width}
    return Drawing([{"type": "path", "path": path(strokes), "line": line}])


def styled(outline: str, batch: Batch[Table], is_line: bool, colour: str = "") -> list[Spec]:
    """Mistakes are bold. Labels are filled or broad, and predictions are lines."""
    outcome, shape = batch.outcome, {"type": "path", "path": outline}
    colour, is_label = colour or OUTCOME_COLOURS[outcome], batch.side == "label"
    width, opacity, fill = _PENS[outcome]
    if is_line and colour == OUTCOME_COLOURS[Outcome.TP]:  # right lines are the road, and stay in the background
        colour, opacity = tinted(colour, 0.45, MUTED), 0.7
    line = {"color": faded(colour, opacity), "width": width, "dash": OUTCOME_DASHES[outcome]}
    if not is_line:
        edge = line | {"width": 0.6} if is_label and outcome == Outcome.TP else line
        return [shape | {"fillcolor": faded(colour, fill * (1 + is_label)), "fillrule": "nonzero", "line": edge}]
    band = shape | {"line": {"color": faded(colour, 0.16), "width": 6}}
    return [band, shape | {"line": line}] if is_label and outcome == Outcome.TP else [shape | {"line": line}]

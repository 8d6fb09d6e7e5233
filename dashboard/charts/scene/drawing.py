"""A frame's objects as outlines in their outcome's colour. Labels are filled or broad; predictions are thin lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from bevlens.dashboard.charts.style import HALO, INK, OUTCOME_COLOURS, OUTCOME_DASHES, OUTCOME_NAMES, Spec, faded, path
from bevlens.metrics import ObjectResult, Outcome, Side
from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.scoring.task import SIDES

Table = TypeVar("Table", bound=Objects)

EMPTY_PATH = "M-9999,-9999"  # an empty shape keeps its place in the list, so that Plotly redraws the least
DRAWING_ORDER = (Outcome.IGNORED, Outcome.TP, Outcome.FN, Outcome.FP)


@dataclass
class Drawing:
    shapes: list[Spec] = field(default_factory=list)
    targets: list[Spec] = field(default_factory=list)  # outlines that answer hover and click
    images: list[Spec] = field(default_factory=list)

    def __add__(self, other: "Drawing") -> "Drawing":
        return Drawing(self.shapes + other.shapes, self.targets + other.targets, self.images + other.images)


@dataclass(frozen=True)
class Layers:
    """The display options of one view of a frame."""

    lidar: bool = False
    hidden: tuple[str, ...] = ()  # see `batches`
    cells: str = "difference"
    level: int = -1  # the height index of a grid; outside its range, the highest cell of each column is drawn
    under: Drawing = field(default_factory=Drawing)  # halos and trails, which go under the objects


class Batch(NamedTuple, Generic[Table]):
    """The objects of one side that share an outcome."""

    side: Side
    outcome: Outcome
    table: Table
    rows: Ints

    def caption(self, row: int) -> str:
        score = f" {self.table.score[row]:.2f}" if self.side == "prediction" else ""
        return f"{self.table.classes[self.table.cls[row]]}{score} · {self.side} · {OUTCOME_NAMES[self.outcome]}"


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


def batches(result: ObjectResult, frame: int, hidden: Sequence[str] = ()) -> Iterator[Batch[Objects]]:
    """`frame` is a position in the task's frames, or -1. `hidden` may name "labels", "predictions", "ignored", "TP"."""
    for side in reversed(SIDES):
        table = result.task.tables.of(side)
        rows = table.by_frame[frame] if frame >= 0 and f"{side}s" not in hidden else np.empty(0, np.int32)
        rows = rows[result.subset.keeps_classes(table.classes)[table.cls[rows]]]
        codes = result.of_side(side, rows)
        for outcome in DRAWING_ORDER:
            if outcome != (Outcome.FP if side == "label" else Outcome.FN):
                yield Batch(side, outcome, table, rows[(codes == outcome) & (OUTCOME_NAMES[outcome] not in hidden)])


def highlight(strokes: Sequence[Floats]) -> Drawing:
    """A halo, to be drawn under the objects that it marks."""
    return stroked(strokes, HALO, 0.75, 9)


def stroked(strokes: Sequence[Floats], colour: str = INK, opacity: float = 0.35, width: float = 1) -> Drawing:
    line = {"color": faded(colour, opacity), "width": width}
    return Drawing([{"type": "path", "path": path(strokes) or EMPTY_PATH, "line": line}])


def styled(outline: str, batch: Batch[Table], is_line: bool) -> list[Spec]:
    side, outcome = batch.side, batch.outcome
    colour, shape = OUTCOME_COLOURS[outcome], {"type": "path", "path": outline}
    width = {Outcome.TP: 1.4, Outcome.IGNORED: 1.0}.get(outcome, 1.9)
    line = {"color": colour, "width": width, "dash": OUTCOME_DASHES[outcome]}
    if side == "prediction":
        return [shape | {"line": line}]
    if is_line:
        band = shape | {"line": {"color": faded(colour, 0.22), "width": 6}}
        return [band] if outcome == Outcome.TP else [band, shape | {"line": line}]
    edge = line | {"color": faded(colour, 0.4), "width": 0.8} if outcome == Outcome.TP else line
    return [shape | {"fillcolor": faded(colour, 0.3), "fillrule": "nonzero", "line": edge}]

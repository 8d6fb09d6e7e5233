"""A frame's objects as outlines in their outcome's colour. Labels are filled or broad; predictions are thin lines."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bevlens.dashboard.charts.style import HALO, INK, OUTCOME_COLOURS, OUTCOME_DASHES, OUTCOME_NAMES, faded, path
from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.geometry.boxes import footprints
from bevlens.metrics.scoring.objects.matching import Outcome
from bevlens.metrics.scoring.objects.result import ObjectResult

MOST_POINTS = 120
NO_CACHE = "M-9999,-9999"  # an empty shape keeps its place in the list, so that Plotly redraws the least
DRAWING_ORDER = (Outcome.IGNORED, Outcome.TP, Outcome.FN, Outcome.FP)


@dataclass
class Drawing:
    shapes: list[dict[str, Any]] = field(default_factory=list)
    targets: list[dict[str, Any]] = field(default_factory=list)  # outlines that answer hover and click
    images: list[dict[str, Any]] = field(default_factory=list)

    def __add__(self, other: "Drawing") -> "Drawing":
        return Drawing(self.shapes + other.shapes, self.targets + other.targets, self.images + other.images)


class Batch(NamedTuple):
    """The objects of one side that share an outcome."""

    side: str  # "label" or "prediction"
    outcome: Outcome
    table: Any
    rows: Ints


def on_screen(ego_xy: Floats) -> Floats:
    """Forward is up, so left is to the left."""
    across_and_up: Floats = ego_xy[..., [1, 0]] * np.array([-1.0, 1.0])
    return across_and_up


def outlines(task: str, table: Any, rows: Ints) -> Sequence[Floats]:
    """Each object as one stroke, in the units of the plot."""
    if task == "polylines":
        lines = (table.points(row)[:, :2] for row in rows)
        return [
            on_screen(line[np.linspace(0, len(line) - 1, min(len(line), MOST_POINTS)).astype(int)]) for line in lines
        ]
    if task == "images":
        return list(table.corners[rows][:, [[0, 1], [2, 1], [2, 3], [0, 3], [0, 1]]])
    boxes = table[rows].in_space("ego")
    corners = footprints(boxes.center, boxes.size, boxes.yaw)
    nose = (corners[:, :1] + corners[:, 3:]) / 2
    # The stroke starts inside the box and runs to its front, which marks the heading.
    return list(on_screen(np.concatenate([0.35 * nose + 0.65 * boxes.center[:, None, :2], nose, corners, nose], 1)))


def window_around(stroke: Floats) -> list[float]:
    """Left, right, bottom and top on the ground: near enough to see how a small object's outlines differ."""
    low, high = stroke.min(axis=0), stroke.max(axis=0)
    margin_m = min(5 + (high - low).max(), 8)
    (left, bottom), (right, top) = low - margin_m, high + margin_m
    return [round(float(edge), 2) for edge in (left, right, bottom, top)]


def batches(outcomes: ObjectResult, frame: int, hidden: Sequence[str] = ()) -> Iterator[Batch]:
    """`hidden` may name "labels", "predictions", "ignored" and "TP"."""
    task = outcomes.task
    sides: list[tuple[str, Any, Callable[[Ints], Ints]]] = [
        ("label", task.labels, outcomes.of_labels),
        ("prediction", task.predictions, outcomes.of_predictions),
    ]
    for side, table, outcome_of in sides:
        rows = table.by_frame[frame] if frame >= 0 and f"{side}s" not in hidden else np.empty(0, np.int32)
        rows = rows[outcomes.matches.subset.keeps_classes(table.classes)[table.cls[rows]]]
        codes = outcome_of(rows)
        for outcome in DRAWING_ORDER:
            if outcome != (Outcome.FP if side == "label" else Outcome.FN):
                yield Batch(side, outcome, table, rows[(codes == outcome) & (OUTCOME_NAMES[outcome] not in hidden)])


def objects(outcomes: ObjectResult, frame: int, hidden: Sequence[str] = ()) -> Drawing:
    """`frame` is a position in the task's frames, or -1. A target's id is [task, side, row]."""
    name, drawing = outcomes.task.name, Drawing()
    for batch in batches(outcomes, frame, hidden):
        strokes = outlines(name, batch.table, batch.rows)
        drawing.shapes += styled(path(strokes) or NO_CACHE, batch, is_line=name == "polylines")
        for row, stroke in zip(batch.rows.tolist(), strokes, strict=True):
            drawing.targets.append(target(name, batch, row, stroke[1:] if name == "boxes" else stroke))
    return drawing


def target(task: str, batch: Batch, row: int, points: Floats) -> dict[str, Any]:
    side, outcome, table, _ = batch
    score = f" {table.score[row]:.2f}" if side == "prediction" else ""
    text = f"{table.classes[table.cls[row]]}{score} · {side} · {OUTCOME_NAMES[outcome]}"
    return {"id": [task, side, row], "text": text, "points": points.round(3), "solid": task != "polylines"}


def highlight(strokes: Sequence[Floats]) -> Drawing:
    """A halo, to be drawn under the objects that it marks."""
    return Drawing(
        [{"type": "path", "path": path(strokes) or NO_CACHE, "line": {"color": faded(HALO, 0.75), "width": 9}}]
    )


def thin_lines(strokes: Sequence[Floats], colour: str = INK, opacity: float = 0.35) -> Drawing:
    line = {"color": faded(colour, opacity), "width": 1}
    return Drawing([{"type": "path", "path": path(strokes) or NO_CACHE, "line": line}])


def styled(outline: str, batch: Batch, is_line: bool) -> list[dict[str, Any]]:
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

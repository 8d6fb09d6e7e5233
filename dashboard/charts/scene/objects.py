"""One task's objects in one frame: from above or in their picture, through cameras, and in 3D."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bevlens.dashboard.charts import style
from bevlens.dashboard.charts.scene import geometry, notes, solid
from bevlens.dashboard.charts.scene.cameras import Tile
from bevlens.dashboard.charts.scene.drawing import Drawing, Look, bounding, highlight, stroked
from bevlens.dashboard.charts.style import HALO, INK, OUTCOME_COLOURS, OUTCOME_NAMES, Spec, faded, in_theme, tinted
from bevlens.metrics import ObjectResult, Outcome, Side
from bevlens.metrics.analysis.failures.causes import diagnose_frame
from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.geometry.projection import projected_segments

_MISTAKES = (Outcome.FP, Outcome.FN)
_FROM_THE_BOTTOM: dict[Side, tuple[Outcome, ...]] = {
    "label": (Outcome.IGNORED, Outcome.TP, Outcome.FN),
    "prediction": (Outcome.CUT, Outcome.IGNORED, Outcome.TP, Outcome.FP),
}
_PENS = {  # the line's width and opacity, and the opacity of a prediction's fill
    Outcome.TP: (1.2, 0.9, 0.11),
    Outcome.FP: (2.0, 1.0, 0.16),
    Outcome.FN: (2.0, 1.0, 0.16),
    Outcome.IGNORED: (1.0, 0.55, 0.0),
    Outcome.CUT: (1.0, 0.6, 0.0),
}
_LINE_LIFT_M = 0.25  # in 3D, so that the road's cells do not bury a line


class Group(NamedTuple):
    """The objects of one side that share an outcome and a colour."""

    side: Side
    table: Objects
    rows: Ints
    outcome: Outcome  # sets the line's weight and dashes
    colour: str
    is_second: bool  # the labels of matches whose predictions are drawn over them


class FrameObjects:
    """`frame` is a position in the task's frames, or -1."""

    def __init__(self, result: ObjectResult, frame: int, look: Look) -> None:
        self.result, self.frame, self.look = result, frame, look
        self.name, self.is_line = result.task.name, geometry.is_line(result.task.labels)
        self._chosen = [(side, row) for task, side, row in look.selected if task == self.name]
        self._selected = [(result.task.tables.of(side), np.array([row])) for side, row in self._chosen]

    @cached_property
    def groups(self) -> list[Group]:
        """From the bottom up."""
        return [group for side in _FROM_THE_BOTTOM for group in self._groups(side) if len(group.rows)]

    @cached_property
    def flat(self) -> Drawing:
        drawn = highlight([geometry.outlines(*each)[0] for each in self._selected])
        for group, strokes in zip(self.groups, self._strokes, strict=True):
            outlines = [geometry.hit_outline(group.table, each) for each in strokes]
            drawn += Drawing(self._shapes(group, strokes), self._targets(group, group.rows, outlines))
            if "velocity" in self.look.extras:
                drawn += stroked(geometry.arrows(group.table, group.rows), group.colour, 0.9, 1.2)
        return drawn

    def notes(self, window: Sequence[float]) -> Drawing:
        """Scores, and the rings, captions and links that point out mistakes. `window` is what the chart shows."""
        marks = [
            notes.Mark(side, row, table, stroke, INK if self.look.by_class else colour, outcome in _MISTAKES)
            for (side, table, rows, outcome, colour, _), strokes in zip(self.groups, self._strokes, strict=True)
            if not self.is_line
            for row, stroke in zip(rows.tolist(), strokes, strict=True)
        ]
        drawn = notes.scores(marks, window) if "scores" in self.look.extras else Drawing()
        mistakes = [mark for mark in marks if mark.is_mistake]
        if mistakes and "captions" in self.look.extras:
            drawn += notes.pointers(mistakes, diagnose_frame(self.result, self.frame), window)
        return drawn

    def through(self, tiles: Sequence[Tile]) -> Drawing:
        """In the units of a mosaic. Only the enlarged camera has targets, and the lines that are right."""
        edges = [geometry.edges(*each) for each in self._selected] + self._edges
        owner = np.repeat(np.arange(len(edges)), [len(rows) for _, rows in edges])
        if not len(owner):
            return Drawing()
        segments, rows = (np.concatenate(column) for column in zip(*edges, strict=True))
        drawn = Drawing()
        for is_large in sorted({tile.is_large for tile in tiles}):
            seen = [_seen(segments, tile) for tile in tiles if tile.is_large == is_large]
            pieces, source = (np.concatenate(column) for column in zip(*seen, strict=True))
            place = owner[source] - len(self._selected)
            drawn += stroked(list(pieces[place < 0]), in_theme(HALO, "dark"), 0.85, 6 if is_large else 4)
            for index, group in enumerate(self.groups):
                own = place == index
                drawn += self._in_photograph(group, pieces[own], rows[source[own]], is_large)
        return drawn

    @cached_property
    def solids(self) -> Drawing:
        drawn, lift = Drawing(), np.array([0, 0, _LINE_LIFT_M * self.is_line])
        for group, (edges, _) in zip(self.groups, self._edges, strict=True):
            points, colour = geometry.in_space(group.table, group.rows), group.colour
            targets = [self._target(group, row) for row in group.rows.tolist()]
            keys, is_quiet = [each["id"] for each in targets], group.outcome not in _MISTAKES and not self.look.by_class
            if self.is_line:
                lines = [line + lift for line in points]
                trace = solid.lines(lines, tinted(colour, 0.6) if is_quiet else colour, 3 if is_quiet else 7, keys)
            elif group.is_second or group.outcome in (Outcome.IGNORED, Outcome.CUT):
                trace = solid.lines(list(edges), INK if group.is_second else tinted(colour, 0.6), 2)
            else:
                trace = solid.boxes(np.array(points), tinted(colour, 0.72) if is_quiet else colour, keys)
            drawn += Drawing(targets=targets, traces=[trace])
        marked = [edge + lift for each in self._selected for edge in geometry.edges(*each)[0]]
        return drawn + Drawing(traces=[solid.lines(marked, HALO, 9)] if marked else [])

    def _groups(self, side: Side) -> Iterator[Group]:
        """A match is drawn as its prediction alone, unless it is selected or both outlines are asked for."""
        look, table = self.look, self.result.task.tables.of(side)
        if self.frame < 0 or f"{side}s" in look.hidden:
            return
        rows = table.by_frame[self.frame]
        rows = rows[self.result.subset.keeps_classes(table.classes)[table.cls[rows]]]
        codes, palette = self.result.of_side(side, rows), style.class_palette(self.result.task.classes)
        for outcome in _FROM_THE_BOTTOM[side]:
            if OUTCOME_NAMES[outcome] in look.hidden or (outcome == Outcome.CUT and "cut" not in look.extras):
                continue
            own = rows[codes == outcome]
            is_second = (side, outcome) == ("label", Outcome.TP) and "predictions" not in look.hidden
            if is_second and "both" not in look.extras:
                own = own[np.isin(own, [row for each, row in self._chosen if each == side])]
            drawn_as = outcome if look.has_outcomes or outcome == Outcome.CUT else Outcome.TP
            group = Group(side, table, own, drawn_as, OUTCOME_COLOURS[outcome], is_second)
            if not look.by_class:
                yield group
            for cls in np.unique(table.cls[own]) if look.by_class else ():
                yield group._replace(rows=own[table.cls[own] == cls], colour=palette[table.classes[cls]])

    @cached_property
    def _strokes(self) -> list[list[Floats]]:
        return [geometry.outlines(group.table, group.rows) for group in self.groups]

    @cached_property
    def _edges(self) -> list[tuple[Floats, Ints]]:
        return [geometry.edges(group.table, group.rows) for group in self.groups]

    def _shapes(self, group: Group, strokes: Sequence[Floats]) -> list[Spec]:
        """Mistakes are bold. Labels are filled or broad, and predictions are lines."""
        (width, opacity, fill), colour = _PENS[group.outcome], group.colour
        if self.is_line and colour == OUTCOME_COLOURS[Outcome.TP]:  # right lines are the road, and stay quiet
            colour, opacity = tinted(colour, 0.45, style.MUTED), 0.7
        width = 0.6 if group.is_second and not self.is_line else width
        shape = style.path_shape(strokes, faded(colour, opacity), width, dash=style.OUTCOME_DASHES[group.outcome])
        if self.is_line:
            return [shape | {"line": {"color": faded(colour, 0.16), "width": 6}}] * group.is_second + [shape]
        fill *= 2 if group.is_second or group.outcome == Outcome.FN else 1
        return [shape | {"fillcolor": faded(colour, fill), "fillrule": "nonzero"}]

    def _in_photograph(self, group: Group, pieces: Floats, rows: Ints, is_large: bool) -> Drawing:
        is_mistake, is_right_box = group.outcome in _MISTAKES, group.outcome == Outcome.TP and not self.is_line
        if not len(pieces) or not (is_large or is_mistake or is_right_box):
            return Drawing()
        # Photographs are the same in both themes, and dashes on short edges would only blur them.
        opacity, width = (1, 1.8) if is_mistake else (0.95 if is_right_box else 0.45, 1.1)
        drawn = stroked(list(pieces), in_theme(group.colour, "dark"), opacity, width * (1 if is_large else 0.7))
        shown = np.unique(rows) if is_large else rows[:0]
        points = [pieces[rows == row].reshape(-1, 2) for row in shown]
        return Drawing(drawn.shapes, self._targets(group, shown, points if self.is_line else [*map(bounding, points)]))

    def _targets(self, group: Group, rows: Ints, outlines: Sequence[Floats]) -> list[Spec]:
        return [
            self._target(group, row) | {"points": points.round(3), "solid": not self.is_line}
            for row, points in zip(rows.tolist(), outlines, strict=True)
        ]

    def _target(self, group: Group, row: int) -> Spec:
        side, table, _, outcome, *_ = group
        text = table.classes[table.cls[row]] + (f" {table.score[row]:.2f}" if side == "prediction" else "")
        if self.look.has_outcomes:
            text += f" · {side} · {'under the score threshold' if outcome == Outcome.CUT else OUTCOME_NAMES[outcome]}"
        return {"id": [self.name, side, row], "text": text}


def _seen(segments: Floats, tile: Tile) -> tuple[Floats, Ints]:
    """The pieces that a tile's camera sees, and the segment that each is part of."""
    pieces = projected_segments(segments, tile.camera)
    segment, piece = np.nonzero(~np.isnan(pieces).any(axis=(2, 3)))
    return tile.placed(pieces[segment, piece]).round(1), segment

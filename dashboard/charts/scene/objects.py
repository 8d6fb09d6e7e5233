"""One task's objects in one frame: from above or in their picture, through cameras, and in 3D."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bevlens.dashboard.charts.scene import notes, solid
from bevlens.dashboard.charts.scene.cameras import Tile
from bevlens.dashboard.charts.scene.drawing import Batch, Drawing, Look, batches, highlight, stroked, styled
from bevlens.dashboard.charts.scene.painters import Painter, around
from bevlens.dashboard.charts.style import (
    HALO,
    INK,
    OUTCOME_COLOURS,
    Spec,
    class_palette,
    faded,
    in_theme,
    path,
    tinted,
)
from bevlens.metrics import ObjectResult, Outcome
from bevlens.metrics.analysis.failures.causes import diagnose_frame
from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.geometry.projection import projected_segments

_MISTAKES = (Outcome.FP, Outcome.FN)
_LINE_LIFT_M = 0.25  # in 3D, so that the road's cells do not bury a line


class Group(NamedTuple):
    """Objects that are drawn with one pen."""

    batch: Batch[Objects]
    colour: str
    outcome: Outcome  # that sets the pen's weight and dashes


class FrameObjects:
    """`frame` is a position in the task's frames, or -1."""

    def __init__(self, painter: Painter[Any], result: ObjectResult, frame: int, look: Look) -> None:
        self.painter, self.result, self.frame, self.look = painter, result, frame, look
        self.name = result.task.name
        self.selected = [
            Batch(side, Outcome.TP, result.task.tables.of(side), np.array([row]))
            for task, side, row in look.selected
            if task == self.name
        ]

    @cached_property
    def groups(self) -> list[Group]:
        """From the bottom up."""
        if not self.look.by_class:
            return [
                Group(each, OUTCOME_COLOURS[each.outcome], each.outcome) for each in self._batches() if len(each.rows)
            ]
        groups, palette = [], class_palette(self.result.task.classes)
        for batch in self._batches():
            cls = batch.table.cls[batch.rows]
            pen = batch.outcome if self.look.has_outcomes or batch.outcome == Outcome.CUT else Outcome.TP
            groups += [
                Group(batch._replace(rows=batch.rows[cls == code]), palette[batch.table.classes[code]], pen)
                for code in np.unique(cls)
            ]
        return groups

    @cached_property
    def flat(self) -> Drawing:
        drawn = highlight([self.painter.outlines(each.table, each.rows)[0] for each in self.selected])
        for (batch, colour, pen), strokes in zip(self.groups, self._strokes, strict=True):
            # A found label is drawn softly only where its prediction goes over it.
            side = "prediction" if pen == Outcome.TP and (batch.side, batch.outcome) != self._second else batch.side
            shapes = styled(path(strokes), batch._replace(side=side, outcome=pen), self.painter.is_line, colour)
            drawn += Drawing(shapes, self._targets(batch, [self.painter.hit_outline(each) for each in strokes]))
            if "velocity" in self.look.extras:
                drawn += stroked(self.painter.arrows(batch.table, batch.rows), colour, 0.9, 1.2)
        return drawn

    def notes(self, window: Sequence[float]) -> Drawing:
        """Scores, and the rings, captions and links that point out mistakes. `window` is what the chart shows."""
        marks = [
            notes.Mark(batch.side, row, batch.table, stroke, INK if self.look.by_class else colour, pen in _MISTAKES)
            for (batch, colour, pen), strokes in zip(self.groups, self._strokes, strict=True)
            if not self.painter.is_line
            for row, stroke in zip(batch.rows.tolist(), strokes, strict=True)
        ]
        drawn = notes.scores(marks, window) if "scores" in self.look.extras else Drawing()
        mistakes = [mark for mark in marks if mark.is_mistake]
        if mistakes and "captions" in self.look.extras:
            drawn += notes.pointers(mistakes, diagnose_frame(self.result, self.frame), window)
        return drawn

    def through(self, tiles: Sequence[Tile]) -> Drawing:
        """In the units of a mosaic. Only the enlarged camera has targets, and the lines that are right."""
        edges = [self.painter.edges(each.table, each.rows) for each in self.selected] + self._edges
        owner = np.repeat(np.arange(len(edges)), [len(rows) for _, rows in edges])
        if not len(owner):
            return Drawing()
        segments, rows = (np.concatenate(column) for column in zip(*edges, strict=True))
        drawn = Drawing()
        for is_large in (False, True):
            seen = [_seen(segments, tile) for tile in tiles if tile.is_large == is_large]
            if not seen:
                continue
            pieces, source = (np.concatenate(column) for column in zip(*seen, strict=True))
            place = owner[source] - len(self.selected)
            drawn += stroked(list(pieces[place < 0]), in_theme(HALO, "dark"), 0.85, 6 if is_large else 4)
            for index, group in enumerate(self.groups):
                own = place == index
                drawn += self._in_photograph(group, pieces[own], rows[source[own]], is_large)
        return drawn

    @cached_property
    def solids(self) -> Drawing:
        drawn = Drawing()
        for (batch, colour, pen), (edges, _) in zip(self.groups, self._edges, strict=True):
            points = self.painter.in_space(batch.table, batch.rows)
            keys = [[self.name, batch.side, row] for row in batch.rows.tolist()]
            is_quiet = pen not in _MISTAKES and not self.look.by_class
            if self.painter.is_line:
                lines = [line + np.array([0, 0, _LINE_LIFT_M]) for line in points]
                trace = solid.lines(lines, tinted(colour, 0.6) if is_quiet else colour, 3 if is_quiet else 7, keys)
            elif pen in (Outcome.IGNORED, Outcome.CUT) or (batch.side, batch.outcome) == self._second:
                trace = solid.lines(list(edges), INK if pen == Outcome.TP else tinted(colour, 0.6), 2)
            else:
                trace = solid.boxes(np.array(points), tinted(colour, 0.72) if is_quiet else colour, keys)
            targets = [{"id": key, "text": self._caption(batch, key[2])} for key in keys]
            drawn += Drawing(targets=targets, traces=[trace])
        lift = np.array([0, 0, _LINE_LIFT_M * self.painter.is_line])
        marked = [edge + lift for each in self.selected for edge in self.painter.edges(each.table, each.rows)[0]]
        return drawn + Drawing(traces=[solid.lines(marked, HALO, 9)] if marked else [])

    @property
    def _second(self) -> tuple[str, Outcome] | None:
        """The side and outcome of a match's second outline, unless predictions are hidden. In 3D it is a wire frame."""
        return None if "predictions" in self.look.hidden else ("label", Outcome.TP)

    def _batches(self) -> Iterator[Batch[Objects]]:
        """A match is drawn as its prediction alone, unless it is selected or both outlines are asked for."""
        extras, hidden = self.look.extras, self.look.hidden
        for batch in batches(self.result, self.frame, hidden, with_cut="cut" in extras):
            if (batch.side, batch.outcome) == self._second and "both" not in extras:
                selected = [each.rows[0] for each in self.selected if each.side == "label"]
                yield batch._replace(rows=batch.rows[np.isin(batch.rows, selected)])
            else:
                yield batch

    @cached_property
    def _strokes(self) -> list[Sequence[Floats]]:
        return [self.painter.outlines(group.batch.table, group.batch.rows) for group in self.groups]

    @cached_property
    def _edges(self) -> list[tuple[Floats, Ints]]:
        return [self.painter.edges(group.batch.table, group.batch.rows) for group in self.groups]

    def _in_photograph(self, group: Group, pieces: Floats, rows: Ints, is_large: bool) -> Drawing:
        batch, colour, pen = group
        is_line, is_mistake = self.painter.is_line, pen in _MISTAKES
        if not len(pieces) or not (is_large or is_mistake or (pen == Outcome.TP and not is_line)):
            return Drawing()
        # Photographs are the same in both themes, and dashes on short edges would only blur them.
        opacity = 1 if is_mistake else 0.95 if pen == Outcome.TP and not is_line else 0.45
        width = (1.8 if is_mistake else 1.1) * (1 if is_large else 0.7)
        line = {"color": faded(in_theme(colour, "dark"), opacity), "width": width}
        shape = {"type": "path", "path": path(list(pieces)), "line": line}
        if not is_large:
            return Drawing([shape])
        shown = np.unique(rows)
        points = [pieces[rows == row].reshape(-1, 2) for row in shown]
        outlines = points if is_line else around(np.array([[*each.min(axis=0), *each.max(axis=0)] for each in points]))
        return Drawing([shape], self._targets(batch._replace(rows=shown), outlines))

    def _targets(self, batch: Batch[Objects], outlines: Sequence[Floats]) -> list[Spec]:
        return [
            {
                "id": [self.name, batch.side, row],
                "text": self._caption(batch, row),
                "points": points.round(3),
                "solid": not self.painter.is_line,
            }
            for row, points in zip(batch.rows.tolist(), outlines, strict=True)
        ]

    def _caption(self, batch: Batch[Objects], row: Any) -> str:
        return batch.caption(row) if self.look.has_outcomes else batch.name(row)


def _seen(segments: Floats, tile: Tile) -> tuple[Floats, Ints]:
    """The pieces that a tile's camera sees, and the segment that each is part of."""
    pieces = projected_segments(segments, tile.camera)
    segment, piece = np.nonzero(~np.isnan(pieces).any(axis=(2, 3)))
    return tile.placed(pieces[segment, piece]).round(1), segment

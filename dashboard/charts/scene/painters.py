"""The geometry of each shape of object: its flat outline, and its edges in space."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic

import numpy as np

from bevlens.dashboard.charts.scene.drawing import Table, on_screen
from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.image_boxes import ImageBoxes
from bevlens.metrics.data.polylines import Polylines
from bevlens.metrics.geometry import projection
from bevlens.metrics.geometry.boxes import footprints

MOST_POINTS = 120  # of a line
BOX_EDGES = projection.EDGES[:12]


class Painter(ABC, Generic[Table]):
    is_line = False

    @abstractmethod
    def outlines(self, table: Table, rows: Ints) -> Sequence[Floats]:
        """Each object as one stroke, in the units of the plot."""

    def hit_outline(self, stroke: Floats) -> Floats:
        """The part of a stroke that answers hover and click."""
        return stroke

    def in_space(self, table: Table, rows: Ints) -> Sequence[Floats]:
        """Each object's points in the ego frame: a box's eight corners, or a line's vertices."""
        return []

    def edges(self, table: Table, rows: Ints) -> tuple[Floats, Ints]:
        """(n, 2, 3) in the ego frame, and the row that each belongs to."""
        return np.empty((0, 2, 3)), rows[:0]

    def arrows(self, table: Table, rows: Ints) -> Sequence[Floats]:
        """From each moving object to where it will be in a second."""
        return []


class BoxPainter(Painter[Boxes]):
    def outlines(self, table: Boxes, rows: Ints) -> Sequence[Floats]:
        boxes = table[rows].in_space("ego")
        corners = footprints(boxes.center, boxes.size, boxes.yaw)
        nose = (corners[:, :1] + corners[:, 3:]) / 2
        # The stroke starts inside the box and runs to its front, which marks the heading.
        return list(on_screen(np.concatenate([0.45 * nose + 0.55 * boxes.center[:, None, :2], nose, corners, nose], 1)))

    def hit_outline(self, stroke: Floats) -> Floats:
        return stroke[1:]

    def in_space(self, table: Boxes, rows: Ints) -> Sequence[Floats]:
        return list(projection.ego_corners(table[rows]))

    def edges(self, table: Boxes, rows: Ints) -> tuple[Floats, Ints]:
        corners = np.reshape(self.in_space(table, rows), (-1, 8, 3))
        return corners[:, BOX_EDGES].reshape(-1, 2, 3), rows.repeat(len(BOX_EDGES))

    def arrows(self, table: Boxes, rows: Ints) -> Sequence[Floats]:
        boxes = table[rows].in_space("ego")
        if boxes.velocity is None:
            return []
        speed = np.hypot(*boxes.velocity.T)[:, None]
        moving = speed[:, 0] > 0.5
        start, ahead = boxes.center[moving, :2], boxes.velocity[moving] / speed[moving]
        tip, left = start + boxes.velocity[moving], ahead[:, ::-1] * [-0.35, 0.35]
        return list(on_screen(np.stack([start, tip, tip - 0.6 * ahead + left, tip, tip - 0.6 * ahead - left], 1)))


class LinePainter(Painter[Polylines]):
    is_line = True

    def outlines(self, table: Polylines, rows: Ints) -> Sequence[Floats]:
        return [on_screen(_thinned(table.points(row))) for row in rows]

    def in_space(self, table: Polylines, rows: Ints) -> Sequence[Floats]:
        return [projection.with_heights(_thinned(table.points(row))) for row in rows]

    def edges(self, table: Polylines, rows: Ints) -> tuple[Floats, Ints]:
        lines = self.in_space(table, rows)
        points, line = np.concatenate([np.empty((0, 3)), *lines]), rows.repeat([len(each) for each in lines])
        first = np.flatnonzero(line[:-1] == line[1:])
        return np.stack([points[first], points[first + 1]], 1), line[first]


class RectanglePainter(Painter[ImageBoxes]):
    def outlines(self, table: ImageBoxes, rows: Ints) -> Sequence[Floats]:
        return around(table.corners[rows])


PAINTERS: dict[str, Painter[Any]] = {"box": BoxPainter(), "line": LinePainter(), "rectangle": RectanglePainter()}


def around(rectangles: Floats) -> list[Floats]:
    """Rows of left, top, right and bottom as closed outlines."""
    return list(rectangles[:, [[0, 1], [2, 1], [2, 3], [0, 3], [0, 1]]])


def _thinned(line: Floats) -> Floats:
    return line if len(line) <= MOST_POINTS else line[np.linspace(0, len(line) - 1, MOST_POINTS).astype(int)]

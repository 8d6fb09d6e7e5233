"""How each shape of object is drawn: flat, in 3D and through a camera."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, Generic

import numpy as np

from bevlens.dashboard.charts.scene.drawing import EMPTY_PATH, Batch, Drawing, Table, on_screen, styled
from bevlens.dashboard.charts.style import Spec, path
from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.image_boxes import ImageBoxes
from bevlens.metrics.data.polylines import Polylines
from bevlens.metrics.data.sensors import Camera
from bevlens.metrics.geometry import projection
from bevlens.metrics.geometry.boxes import footprints

MOST_POINTS = 120  # of a line


class Painter(ABC, Generic[Table]):
    is_line = False

    @abstractmethod
    def outlines(self, table: Table, rows: Ints) -> Sequence[Floats]:
        """Each object as one stroke, in the units of the plot."""

    def hit_outline(self, stroke: Floats) -> Floats:
        """The part of a stroke that answers hover and click."""
        return stroke

    def wires(self, table: Table, rows: Ints) -> tuple[Sequence[Floats], Ints]:
        """Strokes in 3D, and the row that each belongs to."""
        return [], rows[:0]

    def flat(self, task: str, batch: Batch[Table]) -> Drawing:
        strokes = self.outlines(batch.table, batch.rows)
        targets = self._targets(task, batch, map(self.hit_outline, strokes))
        return Drawing(styled(path(strokes) or EMPTY_PATH, batch, self.is_line), targets)

    def projected(self, task: str, batch: Batch[Table], camera: Camera) -> Drawing:
        return Drawing()

    def _targets(self, task: str, batch: Batch[Table], outlines: Iterable[Floats]) -> list[Spec]:
        return [
            {
                "id": [task, batch.side, row],
                "text": batch.caption(row),
                "points": points.round(3),
                "solid": not self.is_line,
            }
            for row, points in zip(batch.rows.tolist(), outlines, strict=True)
        ]


class BoxPainter(Painter[Boxes]):
    def outlines(self, table: Boxes, rows: Ints) -> Sequence[Floats]:
        boxes = table[rows].in_space("ego")
        corners = footprints(boxes.center, boxes.size, boxes.yaw)
        nose = (corners[:, :1] + corners[:, 3:]) / 2
        # The stroke starts inside the box and runs to its front, which marks the heading.
        return list(on_screen(np.concatenate([0.35 * nose + 0.65 * boxes.center[:, None, :2], nose, corners, nose], 1)))

    def hit_outline(self, stroke: Floats) -> Floats:
        return stroke[1:]

    def wires(self, table: Boxes, rows: Ints) -> tuple[Sequence[Floats], Ints]:
        return list(_corners(table[rows])[:, projection.EDGES].reshape(-1, 2, 3)), rows.repeat(len(projection.EDGES))

    def projected(self, task: str, batch: Batch[Boxes], camera: Camera) -> Drawing:
        edges = projection.projected_edges(_corners(batch.table[batch.rows]), camera.projection, camera.size)
        seen = projection.in_view(edges)
        strokes = [edge for edge in edges.reshape(-1, 2, 2) if np.isfinite(edge).all()]
        targets = self._targets(task, batch._replace(rows=batch.rows[seen]), _around(projection.outlines(edges)[seen]))
        return Drawing(styled(path(strokes) or EMPTY_PATH, batch, is_line=True), targets)


class LinePainter(Painter[Polylines]):
    is_line = True

    def outlines(self, table: Polylines, rows: Ints) -> Sequence[Floats]:
        lines = (table.points(row)[:, :2] for row in rows)
        return [
            on_screen(line[np.linspace(0, len(line) - 1, min(len(line), MOST_POINTS)).astype(int)]) for line in lines
        ]

    def wires(self, table: Polylines, rows: Ints) -> tuple[Sequence[Floats], Ints]:
        return [np.pad(table.points(row), ((0, 0), (0, 1)))[:, :3] for row in rows], rows


class RectanglePainter(Painter[ImageBoxes]):
    def outlines(self, table: ImageBoxes, rows: Ints) -> Sequence[Floats]:
        return _around(table.corners[rows])


PAINTERS: dict[str, Painter[Any]] = {"box": BoxPainter(), "line": LinePainter(), "rectangle": RectanglePainter()}


def _corners(boxes: Boxes) -> Floats:
    boxes = boxes.in_space("ego")
    return projection.box_corners(boxes.center, boxes.size, boxes.yaw)


def _around(rectangles: Floats) -> list[Floats]:
    """Rows of left, top, right and bottom as closed outlines."""
    return list(rectangles[:, [[0, 1], [2, 1], [2, 3], [0, 3], [0, 1]]])

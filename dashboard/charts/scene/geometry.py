"""The geometry of each shape of object: its flat outline, and its edges in space."""

import numpy as np

from bevlens.dashboard.charts.scene.drawing import around, on_screen
from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.image_boxes import ImageBoxes
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.data.polylines import Polylines
from bevlens.metrics.geometry import projection
from bevlens.metrics.geometry.boxes import footprints

MOST_POINTS = 120  # of a line
BOX_EDGES = projection.EDGES


def is_line(table: Objects) -> bool:
    return isinstance(table, Polylines)


def outlines(table: Objects, rows: Ints) -> list[Floats]:
    """Each object as one stroke, in the units of the plot."""
    if isinstance(table, ImageBoxes):
        return around(table.corners[rows])
    if not isinstance(table, Boxes):
        return [on_screen(line) for line in in_space(table, rows)]
    boxes = table[rows].in_space("ego")
    corners = footprints(boxes.center, boxes.size, boxes.yaw)
    nose = (corners[:, :1] + corners[:, 3:]) / 2
    # The stroke starts inside the box and runs to its front, which marks the heading.
    return list(on_screen(np.concatenate([0.45 * nose + 0.55 * boxes.center[:, None, :2], nose, corners, nose], 1)))


def hit_outline(table: Objects, stroke: Floats) -> Floats:
    """The part of a stroke that answers hover and click."""
    return stroke[1:] if isinstance(table, Boxes) else stroke


def in_space(table: Objects, rows: Ints) -> list[Floats]:
    """Each object's points in the ego frame: a box's eight corners, or a line's vertices. Image boxes have none."""
    if isinstance(table, Polylines):
        return [projection.with_heights(_thinned(table.points(row))) for row in rows]
    return list(projection.ego_corners(table[rows])) if isinstance(table, Boxes) else []


def edges(table: Objects, rows: Ints) -> tuple[Floats, Ints]:
    """(n, 2, 3) in the ego frame, and the row that each belongs to."""
    each = in_space(table, rows)
    if isinstance(table, Boxes):
        return np.reshape(each, (-1, 8, 3))[:, BOX_EDGES].reshape(-1, 2, 3), rows.repeat(len(BOX_EDGES))
    points, line = np.concatenate([np.empty((0, 3)), *each]), rows[: len(each)].repeat([len(own) for own in each])
    first = np.flatnonzero(line[:-1] == line[1:])
    return np.stack([points[first], points[first + 1]], 1), line[first]


def arrows(table: Objects, rows: Ints) -> list[Floats]:
    """From each moving box to where it will be in a second."""
    if not isinstance(table, Boxes) or (boxes := table[rows].in_space("ego")).velocity is None:
        return []
    speed = np.hypot(*boxes.velocity.T)[:, None]
    moving = speed[:, 0] > 0.5
    start, ahead = boxes.center[moving, :2], boxes.velocity[moving] / speed[moving]
    tip, left = start + boxes.velocity[moving], ahead[:, ::-1] * [-0.35, 0.35]
    return list(on_screen(np.stack([start, tip, tip - 0.6 * ahead + left, tip, tip - 0.6 * ahead - left], 1)))


def _thinned(line: Floats) -> Floats:
    return line if len(line) <= MOST_POINTS else line[np.linspace(0, len(line) - 1, MOST_POINTS).astype(int)]

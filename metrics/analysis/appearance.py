"""The few things that analysis needs to know about each kind of object."""

from typing import NamedTuple

import numpy as np

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.image_boxes import EDGES, ImageBoxes
from bevlens.metrics.data.polylines import Polylines
from bevlens.metrics.geometry.lines import lengths
from bevlens.metrics.scoring.objects.polylines import arrays_of

Shaped = Boxes | Polylines | ImageBoxes


class SizeScale(NamedTuple):
    title: str
    edges: tuple[float, ...]
    unit: str


def size_of(objects: Shaped) -> Floats:
    """The length in metres; in an image, the side of a square of the same area."""
    if isinstance(objects, Boxes):
        return objects.size[:, 0]
    return lengths(*arrays_of(objects)) if isinstance(objects, Polylines) else np.sqrt(objects.area)


def size_scale(objects: Shaped) -> SizeScale:
    if not isinstance(objects, ImageBoxes):
        return SizeScale("Length", (0, 1, 2.5, 5, 8) if isinstance(objects, Boxes) else (0, 5, 10, 20, 40), " m")
    # In pixels, COCO's small, medium and large.
    return (
        SizeScale("Size", (0, 0.05, 0.15), " of the image")
        if objects.is_relative
        else SizeScale("Size", (0, 32, 96), " px")
    )


def geometry_columns(objects: Shaped) -> dict[str, Floats]:
    """Place and shape, in the labels' coordinates."""
    if isinstance(objects, Boxes):
        names = ("x", "y", "z", "length", "width", "height", "yaw")
        return dict(zip(names, (*objects.center.T, *objects.size.T, objects.yaw), strict=True))
    if isinstance(objects, ImageBoxes):
        return dict(zip(EDGES, objects.corners.T, strict=True))
    first, last = (objects.vertices.xyz[ends, :2].T for ends in (objects.span[:, 0], objects.span[:, 1] - 1))
    names_of_lines = ("start_x", "start_y", "end_x", "end_y", "length")
    return dict(zip(names_of_lines, (*first, *last, size_of(objects)), strict=True))

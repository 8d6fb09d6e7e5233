"""How 3D boxes are measured."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.geometry.boxes import aligned_iou, angle_between, box_iou, center_distance, squares_around
from bevlens.metrics.scoring.measures import Measure
from bevlens.metrics.scoring.objects.shape import IOU_SWEEP, Shape, SizeScale


def overlap(predictions: Boxes, labels: Boxes, i: Ints, j: Ints, volume: bool = False) -> Floats:
    first, second = ((boxes.center, boxes.size, boxes.yaw) for boxes in (predictions, labels))
    return box_iou(first, second, i, j, volume=volume)


def distance(predictions: Boxes, labels: Boxes, i: Ints, j: Ints, axes: int = 2) -> Floats:
    return center_distance(predictions.center, labels.center, i, j, axes)


def heading_measures(class_periods: Mapping[str, float]) -> dict[str, Measure]:
    """The heading errors. A period of pi marks a class with no front, and NaN one with no heading at all."""

    def error_deg(predictions: Boxes, labels: Boxes, i: Ints, j: Ints, period: float) -> Floats:
        periods = np.minimum(labels.per_class(class_periods, period), period)[j] if class_periods else period
        # Rounded, so that 179° against -179° passes a limit of 2°.
        return np.degrees(angle_between(predictions.yaw[i], labels.yaw[j], periods)).round(10)

    def one_minus_cos(predictions: Boxes, labels: Boxes, i: Ints, j: Ints) -> Floats:
        return 1 - np.cos(np.radians(error_deg(predictions, labels, i, j, 2 * np.pi)))

    return {
        "heading": Measure("Heading error", "°", "angle", partial(error_deg, period=2 * np.pi)),
        "axis": Measure("Heading error, blind to flips", "°", "angle", partial(error_deg, period=np.pi)),
        "heading_cos": Measure("Heading error, 1 − cos", "", "error", one_minus_cos),
    }


def size_error(predictions: Boxes, labels: Boxes, i: Ints, j: Ints) -> Floats:
    sides = 3 if predictions.has_height and labels.has_height else 2
    return 1 - aligned_iou(predictions.size.take(i, axis=0)[:, :sides], labels.size.take(j, axis=0)[:, :sides])


def velocity_error(predictions: Boxes, labels: Boxes, i: Ints, j: Ints) -> Floats:
    if predictions.velocity is None or labels.velocity is None:
        return np.full(len(i), np.nan)
    return center_distance(predictions.velocity, labels.velocity, i, j)


def _columns(boxes: Boxes) -> dict[str, Floats]:
    names = ("x", "y", "z", "length", "width", "height", "yaw")
    return dict(zip(names, (*boxes.center.T, *boxes.size.T, boxes.yaw), strict=True))


BOXES = Shape[Boxes](
    task="boxes",
    measures={
        "iou": Measure("BEV IoU", "", "iou", overlap),
        "iou3d": Measure("3D IoU", "", "iou", partial(overlap, volume=True), available=lambda boxes: boxes.has_height),
        "distance": Measure("Centre distance", " m", "distance", distance),
        **heading_measures({}),
        "size": Measure("Size error, 1 − IoU", "", "error", size_error),
        "velocity": Measure("Velocity error", " m/s", "error", velocity_error),
    },
    extents=lambda boxes, reach_m: squares_around(boxes.center, boxes.size, reach_m + 1e-6),
    positions=lambda boxes: boxes.ego_xy,
    sweep=IOU_SWEEP,
    errors={
        "heading_error_deg": "angle",
        "heading_error_cos": "heading_cos",
        "position_error_m": "distance",
        "size_error": "size",
        "velocity_error_mps": "velocity",
    },
    size=lambda boxes: boxes.size[:, 0],
    size_scale=lambda boxes: SizeScale("Length", (0, 1, 2.5, 5, 8), " m"),
    columns=_columns,
    velocity=lambda boxes: boxes.velocity,
)

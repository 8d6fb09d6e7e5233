"""How boxes in images are measured."""

import numpy as np

from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.image_boxes import EDGES, ImageBoxes
from bevlens.metrics.geometry.boxes import center_distance
from bevlens.metrics.geometry.rectangles import intersections, rectangle_iou, share_of
from bevlens.metrics.scoring.measures import Measure
from bevlens.metrics.scoring.objects.shape import IOU_SWEEP, Shape, SizeScale

_COCO_SIZES = SizeScale("Size", (0, 32, 96), " px")  # small, medium and large
_RELATIVE_SIZES = SizeScale("Size", (0, 0.05, 0.15), " of the image")


def overlap(predictions: ImageBoxes, labels: ImageBoxes, i: Ints, j: Ints, crowds: bool = False) -> Floats:
    """The IoU. With `crowds`, a prediction on a crowd is measured by the share of it that the crowd covers."""
    if labels.is_inclusive:
        return rectangle_iou(predictions.outline, labels.outline, i, j)
    shared, own = intersections(predictions.corners, labels.corners, i, j), predictions.area.take(i)
    union = own + labels.area.take(j) - shared
    iou = share_of(shared, np.where(labels.flagged("crowd").take(j), own, union) if crowds else union)
    # Without this, a box against itself could miss a threshold of 1 by the last bit.
    iou[iou >= 1 - 1e-10] = 1.0
    return iou


def _offset_px(predictions: ImageBoxes, labels: ImageBoxes, i: Ints, j: Ints) -> Floats:
    if labels.is_relative:
        return np.full(len(i), np.nan)
    first, second = ((each[:, :2] + each[:, 2:]) / 2 for each in _corners(predictions, labels, i, j))
    pairs = np.arange(len(i), dtype=np.int32)
    return center_distance(first, second, pairs, pairs)


def _size_error(predictions: ImageBoxes, labels: ImageBoxes, i: Ints, j: Ints) -> Floats:
    first, second = (each[:, 2:] - each[:, :2] for each in _corners(predictions, labels, i, j))
    width, height = np.minimum(first, second).T
    return 1 - share_of(width * height, predictions.area[i] + labels.area[j] - width * height).round(12)


def _corners(predictions: ImageBoxes, labels: ImageBoxes, i: Ints, j: Ints) -> tuple[Floats, Floats]:
    return predictions.corners.take(i, axis=0), labels.corners.take(j, axis=0)


IMAGES = Shape[ImageBoxes](
    task="images",
    measures={
        "iou": Measure("IoU", "", "iou", overlap),
        "offset": Measure("Centre offset", " px", "error", _offset_px),
        "size": Measure("Size error, 1 − IoU", "", "error", _size_error),
    },
    extents=lambda boxes, reach_m: boxes.outline,
    positions=None,
    sweep=IOU_SWEEP,
    errors={"position_error_px": "offset", "size_error": "size"},
    size=lambda boxes: np.sqrt(boxes.area),  # the side of a square of the same area
    size_scale=lambda boxes: _RELATIVE_SIZES if boxes.is_relative else _COCO_SIZES,
    columns=lambda boxes: dict(zip(EDGES, boxes.corners.T, strict=True)),
    prepare_labels=ImageBoxes.in_pixels,
)

"""What mmdet3d and OpenPCDet do to their results on the way to a nuScenes submission.

It depends on each box's class, so it waits until any declared class order has been applied.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.objects import encode

MOVING_MPS = 0.2
AT_REST_AND_MOVING = {
    **dict.fromkeys(("car", "truck", "trailer", "construction_vehicle"), ("vehicle.parked", "vehicle.moving")),
    **dict.fromkeys(("bicycle", "motorcycle"), ("cycle.without_rider", "cycle.with_rider")),
    "bus": ("vehicle.stopped", "vehicle.moving"),
    "pedestrian": ("pedestrian.standing", "pedestrian.moving"),
}


def with_guessed_attributes(boxes: Boxes) -> Boxes:
    if not boxes.context.get("guess_attributes"):
        return boxes
    is_moving = False if boxes.velocity is None else np.linalg.norm(boxes.velocity, axis=1) > MOVING_MPS
    codes, names = encode(name for cls in boxes.classes for name in AT_REST_AND_MOVING.get(cls.casefold(), ("", "")))
    attribute = pd.Categorical.from_codes(codes[2 * boxes.cls + is_moving], pd.Index(names))
    return replace(boxes, extra={**boxes.extra, "attribute": attribute})


def limited_range_m(boxes: Boxes) -> Floats:
    """mmdet3d applies the range limit in the tilted ego frame first, which drops a few boxes more."""
    if not boxes.context.get("limit_ego_range"):
        return boxes.range_m
    farther: Floats = np.maximum(boxes.range_m, np.linalg.norm(boxes.ego_xy, axis=1))
    return farther

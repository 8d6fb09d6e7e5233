"""Results that lack KITTI's own columns, as the toolkits export them: in the camera's frame, with image boxes."""

import hashlib
from dataclasses import replace

import numpy as np

from bevlens.metrics.data.arrays import Bools, Floats, Ints
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.image_boxes import EDGES
from bevlens.metrics.data.poses import transformed
from bevlens.metrics.readers.boxes.kitti_columns import EGO_FROM_CAMERA, Calibration, calibration_of, is_kitti

IN_CAMERA = "in_camera"  # in the context of results that have the labels' axes already, and lack only the image columns
ALL_ROUND = "all_round"  # in the context of labels that are not confined to one camera's view
_BEHIND_M = -5.0
_UNKNOWN = Calibration(EGO_FROM_CAMERA.T, np.zeros((3, 4)))


def for_kitti_labels(boxes: Boxes, labels: Boxes | None) -> Boxes:
    """This follows any declared conventions, since the viewing angle and the image box depend on them."""
    if labels is None or not is_kitti(labels) or not (boxes.space == "lidar" or IN_CAMERA in boxes.context):
        return boxes
    boxes.check()
    labelled = np.where(np.diff(boxes.by_frame.starts) > 0, labels.frames.locate(boxes.frames), -1)
    calibrations = [calibration_of(labels, frame) if frame >= 0 else _UNKNOWN for frame in labelled]
    mounts, projections, sizes = (np.array(each, float) for each in zip(*calibrations, _UNKNOWN, strict=True))
    key = boxes.origin.cache_key.under(hashlib.sha256(mounts.tobytes() + projections.tobytes()).hexdigest())
    if boxes.space == "lidar":
        # As in the toolkits, a box's floor is moved, and it stays upright.
        lift = boxes.size[:, 2:] / 2 * [0, 0, 1]
        center = transformed(EGO_FROM_CAMERA @ mounts, boxes.frame, boxes.center - lift, True) + lift
        boxes = replace(boxes, center=center, quaternion=None, space="ego")
    if ALL_ROUND in labels.context or (labels.center[:, 0] < _BEHIND_M).any():
        return replace(boxes, origin=replace(boxes.origin, cache_key=key))
    corners, shows = _image_boxes(boxes, projections @ EGO_FROM_CAMERA.T, sizes, boxes.frame)
    shows |= labelled[boxes.frame] < 0  # those are accounted for when frames are paired
    alpha = np.arctan2(boxes.center[:, 1], boxes.center[:, 0]) - boxes.yaw - np.pi / 2
    extra = {**boxes.extra, "alpha": alpha, **dict(zip(EDGES, np.ascontiguousarray(corners.T), strict=True))}
    hidden = {} if shows.all() else {"outside the camera's image": int(np.count_nonzero(~shows))}
    origin = replace(boxes.origin, left_out={**boxes.origin.left_out, **hidden}, cache_key=key)
    return replace(boxes, origin=origin, extra=extra)[shows]


def _image_boxes(boxes: Boxes, image_from_ego: Floats, image_size: Floats, frame: Ints) -> tuple[Floats, Bools]:
    """(n, 4) left, top, right and bottom, and which boxes show in the image."""
    signs = np.array(np.meshgrid(*[[-0.5, 0.5]] * 3)).reshape(3, 8)
    along, across, up = (side[:, None] * sign for side, sign in zip(boxes.size.T, signs, strict=True))
    cos, sin = np.cos(boxes.yaw)[:, None], np.sin(boxes.yaw)[:, None]
    corners = np.stack([along * cos - across * sin, along * sin + across * cos, up], axis=-1) + boxes.center[:, None]
    projected = transformed(image_from_ego, frame.repeat(8), corners.reshape(-1, 3), True).reshape(-1, 8, 3)
    with np.errstate(divide="ignore", invalid="ignore"):
        pixels = projected[..., :2] / projected[..., 2:]
    least, most = (np.clip(edge, 0, image_size[frame]) for edge in (pixels.min(axis=1), pixels.max(axis=1)))
    return np.column_stack([least, most]), (most > least).all(axis=1) & (boxes.center[:, 0] > 0)

"""KITTI's label columns and calibration, which text files and pickles share.

The ego frame is the rectified camera's, with its axes renamed: x forward, y left, z up.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bevlens.metrics.data.arrays import Bools, Column, Floats, Ints
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.image_boxes import EDGES
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.poses import transformed
from bevlens.metrics.readers.files.text_files import read_text
from bevlens.metrics.runtime.errors import InputError

IMAGE_COLUMNS = ("truncated", "occluded", "alpha", *EDGES)
COLUMNS = (*IMAGE_COLUMNS, "height", "width", "length", "x", "y", "z", "rotation_y", "score")
FIELD_NAMES = {"x": "z", "y": "x", "z": "y", "yaw": "rotation_y"}
# The three that the benchmark scores come first, in mmdet3d's order.
TYPES = ("Pedestrian", "Cyclist", "Car", "Van", "Truck", "Person_sitting", "Tram", "Misc")
DONT_CARE = "DontCare regions"
YAW_AT_ZERO = -np.pi / 2  # of a box whose rotation_y is 0
NO_ALPHA = -10.0
IMAGE_SIZE = (1242, 375)  # of most frames; the others differ by a few pixels
EGO_FROM_CAMERA = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
_UNSCORED_TYPES = ("truck", "tram", "misc")
_ENOUGH_TO_TELL = 20
IN_CAMERA = "in_camera"  # in the context of results that have the labels' axes already, and lack only the image columns
ALL_ROUND = "all_round"  # in the context of labels that are not confined to one camera's view
_BEHIND_M = -5.0


class DontCare(NamedTuple):
    """Unlabelled regions of the image, kept as `context["dont_care"]`."""

    frames: Frames
    frame: Ints
    corners: Floats  # (n, 4) left, top, right, bottom

    def on(self, frames: Frames) -> "DontCare":
        """The regions of these frames, numbered as they are."""
        frame = frames.locate(self.frames)[self.frame]
        return DontCare(frames, frame[frame >= 0], self.corners[frame >= 0])


class Calibration(NamedTuple):
    camera_from_lidar: Floats  # (4, 4), rectified
    image_from_camera: Floats  # (3, 4)
    image_size: Sequence[float] = IMAGE_SIZE

    @classmethod
    def of(cls, matrices: Mapping[str, ArrayLike], image_size: Sequence[float] = IMAGE_SIZE) -> "Calibration":
        """From the matrices under KITTI's own names, in any of their usual shapes."""
        rectify, mount, project = (_square(matrices[name]) for name in ("R0_rect", "Tr_velo_to_cam", "P2"))
        return cls(rectify @ mount, project[:3], (float(image_size[0]), float(image_size[1])))


def read_calibration(path: Path) -> Calibration:
    rows = [line.replace(":", " ").split() for line in read_text(path).splitlines()]
    tracking_names = {"R_rect": "R0_rect", "Tr_velo_cam": "Tr_velo_to_cam"}
    try:
        return Calibration.of({tracking_names.get(row[0], row[0]): row[1:] for row in rows if row})
    except (KeyError, ValueError):
        raise InputError("a KITTI calibration needs the matrices P2, R0_rect and Tr_velo_to_cam.", path) from None


def kitti_boxes(
    origin: Origin,
    frames: Frames,
    frame: Ints,
    row: Ints,
    types: tuple[Ints, Sequence[str]],
    values: Floats,
    extra: Mapping[str, Column] | None = None,
    context: Mapping[str, object] | None = None,
) -> Boxes:
    """`values` has the `COLUMNS`. `types` is each row's code, and the names."""
    codes, names = types
    is_region = np.array([name.casefold() == "dontcare" for name in names], bool)
    column = dict(zip(COLUMNS, np.ascontiguousarray(values.T), strict=True))
    corners = np.column_stack([column[side] for side in EDGES])
    classes = tuple(name for name, region in zip(names, is_region, strict=True) if not region)
    cls, regions = np.where(is_region, -1, np.cumsum(~is_region) - 1).astype(np.int32)[codes], is_region[codes]
    origin = replace(
        origin,
        protocol=origin.protocol if _are_kittis(classes, cls[~regions]) else None,
        field_names=FIELD_NAMES,
        left_out={DONT_CARE: int(regions.sum())} if regions.any() else {},
        z_is_floor=True,
    )
    return Boxes(
        origin=origin,
        frames=frames,
        classes=classes,
        frame=frame,
        cls=cls,
        score=column["score"],
        row=row,
        center=np.column_stack([column["z"], -column["x"], column["height"] / 2 - column["y"]]),
        size=np.column_stack([column["length"], column["width"], column["height"]]),
        yaw=YAW_AT_ZERO - column["rotation_y"],
        extra={
            "type": pd.Categorical.from_codes(cls, pd.Index(classes)),
            **{name: column[name] for name in IMAGE_COLUMNS},
            **(extra or {}),
        },
        context={"dont_care": DontCare(frames, frame[regions], corners[regions]), **(context or {})},
    )[~regions]


def _are_kittis(classes: Sequence[str], cls: Ints) -> bool:
    """Many data sets borrow the layout, and the benchmark's rules would leave their own classes out."""
    names = [name.casefold() for name in classes]
    unscored = int(np.array([name in _UNSCORED_TYPES for name in names], bool)[cls].sum())
    is_mostly_scored = unscored < _ENOUGH_TO_TELL or 2 * unscored < len(cls)
    return is_mostly_scored and set(names) <= {"person", *map(str.casefold, TYPES)}


def is_kitti(labels: Boxes | None) -> bool:
    """Whether these labels are in the camera's frame, so that boxes in the lidar's need a calibration."""
    return labels is not None and "dont_care" in labels.context


def calibration_of(labels: Boxes, frame: int) -> Calibration:
    """From the infos, or from the folder `calib` beside the label folder."""
    if known := labels.context.get("calibrations", {}).get(labels.frames.ids[frame]):
        return Calibration(*known)
    file = labels.origin.file_of(labels.frames.ids[frame], labels.frames.scene[frame]).absolute()
    path = labels.origin.path.absolute().parent / "calib" / file.name
    if not labels.origin.file_pattern or not path.is_file():
        raise InputError(
            "results without KITTI's own columns need this frame's calibration. "
            "Put the folder calib beside the label folder, or give infos that hold it as labels.",
            path if labels.origin.file_pattern else file,
            frame=labels.frames.names[frame],
        )
    return read_calibration(path)


def _square(matrix: ArrayLike) -> Floats:
    numbers = np.asarray(matrix, np.float64)
    block = numbers.reshape(3, 3) if numbers.size == 9 else numbers.reshape(-1, 4)
    square = np.eye(4)
    square[:3, : block.shape[1]] = block[:3]
    return square


def for_kitti_labels(boxes: Boxes, labels: Boxes | None) -> Boxes:
    """Results that lack KITTI's columns, as the toolkits export them: in the camera's frame, with image boxes.

    This follows any declared conventions, since the viewing angle and the image box depend on them.
    """
    if labels is None or not is_kitti(labels) or not (boxes.space == "lidar" or IN_CAMERA in boxes.context):
        return boxes
    boxes.check()
    labelled = np.where(np.diff(boxes.by_frame.starts) > 0, labels.frames.locate(boxes.frames), -1)
    unknown = Calibration(EGO_FROM_CAMERA.T, np.zeros((3, 4)))
    calibrations = [calibration_of(labels, frame) if frame >= 0 else unknown for frame in labelled]
    mounts, projections, sizes = (np.array(each, float) for each in zip(*calibrations, unknown, strict=True))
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

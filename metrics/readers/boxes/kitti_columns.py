"""KITTI's label columns and calibration, which text files and pickles share.

The ego frame is the rectified camera's, with its axes renamed: x forward, y left, z up.
"""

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
from bevlens.metrics.runtime.errors import InputError

IMAGE_COLUMNS = ("truncated", "occluded", "alpha", *EDGES)
COLUMNS = (*IMAGE_COLUMNS, "height", "width", "length", "x", "y", "z", "rotation_y", "score")
FIELD_NAMES = {"x": "z", "y": "x", "z": "y", "yaw": "rotation_y"}
NO_ALPHA = -10.0
IMAGE_SIZE = (1242, 375)  # of most frames; the others differ by a few pixels
EGO_FROM_CAMERA = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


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
    rows = [line.replace(":", " ").split() for line in path.read_text("utf-8-sig", "replace").splitlines()]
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
    return Boxes(
        origin=replace(origin, field_names=FIELD_NAMES, z_is_floor=True),
        frames=frames,
        classes=classes,
        frame=frame,
        cls=cls,
        score=column["score"],
        row=row,
        center=np.column_stack([column["z"], -column["x"], column["height"] / 2 - column["y"]]),
        size=np.column_stack([column["length"], column["width"], column["height"]]),
        yaw=-column["rotation_y"] - np.pi / 2,
        extra={
            "type": pd.Categorical.from_codes(cls, pd.Index(classes)),
            **{name: column[name] for name in IMAGE_COLUMNS},
            **(extra or {}),
        },
        context={"dont_care": DontCare(frames, frame[regions], corners[regions]), **(context or {})},
    )[~regions]


def is_kitti(labels: Boxes | None) -> bool:
    """Whether these labels are in the camera's frame, so that boxes in the lidar's need a calibration."""
    return labels is not None and "dont_care" in labels.context


def calibration_folder(labels: Boxes) -> Path:
    return labels.origin.path.absolute().parent / "calib"


def calibration_of(labels: Boxes, frame: int) -> Calibration:
    """From the infos, or from the folder `calib` beside the label folder."""
    if known := labels.context.get("calibrations", {}).get(labels.frames.ids[frame]):
        return Calibration(*known)
    file = labels.origin.file_of(labels.frames.ids[frame], labels.frames.scene[frame]).absolute()
    path = calibration_folder(labels) / file.name
    if not labels.origin.file_pattern or not path.is_file():
        raise InputError(
            "results without KITTI's own columns need this frame's calibration. "
            "Put the folder calib beside the label folder, or give infos that hold it as labels.",
            path if labels.origin.file_pattern else file,
            frame=labels.frames.names[frame],
        )
    return read_calibration(path)


def in_camera(center: Floats, size: Floats, yaw: Floats, calibration: Calibration) -> Floats:
    """Lidar boxes as rows of height, width, length, x, y, z, rotation_y. As in the toolkits, they stay upright."""
    floor = np.column_stack([center[:, :2], center[:, 2] - size[:, 2] / 2, np.ones(len(center))])
    return np.column_stack([size[:, ::-1], floor @ calibration.camera_from_lidar[:3].T, -yaw - np.pi / 2])


def with_image_columns(boxes: Floats, score: Floats, calibration: Calibration) -> tuple[Floats, Bools]:
    """All `COLUMNS` for the rows of `in_camera`, and which boxes show in the image."""
    height, width, length, x, y, z, turn = (column[:, None] for column in boxes.T)
    along, across, up = np.array(np.meshgrid([-0.5, 0.5], [-0.5, 0.5], [0, 1])).reshape(3, 8)
    along, across, cos, sin = along * length, across * width, np.cos(turn), np.sin(turn)
    corners = [x + along * cos + across * sin, y - up * height, z - along * sin + across * cos, np.ones_like(along)]
    projected = np.stack(corners, axis=-1) @ calibration.image_from_camera.T
    with np.errstate(divide="ignore", invalid="ignore"):
        pixels = projected[..., :2] / projected[..., 2:]
    least, most = (np.clip(edge, 0, calibration.image_size) for edge in (pixels.min(axis=1), pixels.max(axis=1)))
    values = np.column_stack([np.zeros((len(boxes), 2)), turn - np.arctan2(x, z), least, most, boxes, score])
    # Written so that a NaN stays in, to be reported.
    return values, ~((most <= least).any(axis=1) | (z[:, 0] <= 0))


def _square(matrix: ArrayLike) -> Floats:
    numbers = np.asarray(matrix, np.float64)
    block = numbers.reshape(3, 3) if numbers.size == 9 else numbers.reshape(-1, 4)
    square = np.eye(4)
    square[:3, : block.shape[1]] = block[:3]
    return square

"""YOLO rows that hold more than a box and a score.

Ultralytics writes a class, then a box, a box with keypoints or a polygon, then a score if asked, then any track id.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from bevlens.metrics.data.arrays import Bools, Floats, Ints
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.files.text_files import TextLines, as_floats
from bevlens.metrics.readers.images.box_lines import HOLDS_SCORES, per_image
from bevlens.metrics.readers.images.columns import LARGEST_SHARE, Columns
from bevlens.metrics.runtime.errors import InputError

_BOX = 4


def read_rows(files: Sequence[Path], origin: Origin, is_labels: bool, is_score_declared: bool) -> Columns:
    """Each row as centre and size, followed by the score where the files have one."""
    text = TextLines.of(files)
    wanted = "expected a class number and a box or a polygon, with spaces between and decimal points"
    count = pc.list_value_length(text.words).to_numpy() - 1
    text.require(count >= _BOX, wanted)
    values, start = as_floats(pc.list_slice(text.words, 1).flatten()), np.cumsum(count) - count
    text.require(~np.isnan(np.add.reduceat(values, start)), wanted)

    has_id = _ends_in_id(values[start + count - 1], count, is_score_declared)
    count = count - has_id
    shape = _pose_length(values, start, count)
    has_score = count > shape if shape else count % 2 == 1
    if is_labels and has_score.mean() > 0.5:
        raise InputError(HOLDS_SCORES, origin.path)
    is_scored = not is_labels and has_score.mean() >= 0.5
    text.require(has_score == is_scored, f"{wanted}, {'and then a' if is_scored else 'without a'} score")

    boxes = values[start[:, None] + np.arange(_BOX)]
    is_polygon = (count - has_score > _BOX) & (not shape)
    warnings = []
    if is_polygon.any():
        corners = (count - has_score)[is_polygon] // 2
        if is_polygon.all() and (corners == 4).all():
            _refuse_oriented(values[start[:, None] + np.arange(8)].reshape(-1, 4, 2), origin.path)
        boxes[is_polygon] = _bounding_boxes(values, start[is_polygon], corners)
        warnings.append(f"{is_polygon.sum():,} polygons in {origin.path.name} stand for their bounding boxes.")
    if has_id.any() and not is_scored and not is_labels:
        warnings.append(
            f"The rows of {origin.path.name} end in whole numbers, which are taken for track ids. "
            'If they are scores, declare conventions.images.score_column = "last".'
        )
    numbers = np.column_stack([boxes, values[start + count - 1]]) if is_scored else boxes
    return per_image(text, pc.list_element(text.words, 0), numbers, replace(origin, warnings=tuple(warnings)))


def _ends_in_id(last: Floats, count: Ints, is_score_declared: bool) -> Bools:
    """Ids count from 1, which a share or a score may reach too. So it takes all rows to tell."""
    may_be_id = (last == last.round()) & (last >= 1) & (count > _BOX + is_score_declared)
    like_these = np.isin(count, count[may_be_id])
    is_sure = (last[may_be_id] > 1).any() or (count[may_be_id] == _BOX + 2).all()
    is_ragged = count.max() > _BOX + 2 and count.min() < count.max()
    is_sure = is_sure and (may_be_id[like_these].all() or (is_ragged and may_be_id.mean() > 0.5))
    ends_in_id: Bools = may_be_id & is_sure
    return ends_in_id


def _pose_length(values: Floats, start: Ints, count: Ints) -> int:
    """How many numbers a box and its keypoints take; 0 unless all rows are alike, with their points in their box."""
    if count.min() < count.max() or count[0] < _BOX + 4:
        return 0
    rows = values[start[:1000, None] + np.arange(count[0])]
    for width in (3, 2):  # with or without each point's visibility
        length = int(count[0] - (count[0] - _BOX) % width)
        points = rows[:, _BOX:length].reshape(len(rows), -1, width)
        is_inside = (np.abs(points[..., :2] - rows[:, None, :2]) - 0.6 * rows[:, None, 2:4]).max(axis=2) <= 0
        # A polygon's second point lies by its first, which read as a size would make a box that leaves the image.
        is_box = (rows[:, :2] + rows[:, 2:4] / 2 <= 1.01).all() and (rows[:, :2] >= rows[:, 2:4] / 2 - 0.01).all()
        is_apart = np.median(np.abs(rows[:, :2] - rows[:, 2:4]).max(axis=1)) > 0.1
        is_flagged = width == 3 and np.isin(points[..., 2], (0, 1, 2)).all()
        is_placed = is_box and is_apart and count[0] > 9 and is_inside[points[..., :2].any(axis=2)].mean() > 0.9
        if is_flagged or is_placed:
            return length
    return 0


def _bounding_boxes(values: Floats, start: Ints, corners: Ints) -> Floats:
    first = np.cumsum(corners) - corners
    x = np.repeat(start - 2 * first, corners) + 2 * np.arange(corners.sum())
    points = np.column_stack([values[x], values[x + 1]])
    low, high = np.minimum.reduceat(points, first), np.maximum.reduceat(points, first)
    return np.column_stack([(low + high) / 2, high - low])


def _refuse_oriented(corners: Floats, folder: Path) -> None:
    is_upright = np.abs(corners - np.roll(corners, 1, axis=1)).min(axis=2).max(axis=1) < 1e-3
    is_parallelogram = np.abs(corners[:, 0] + corners[:, 2] - corners[:, 1] - corners[:, 3]).max(axis=1) < 1e-2
    if not is_upright.all() and is_parallelogram.mean() > 0.5 and corners.max() <= LARGEST_SHARE:
        raise InputError("holds oriented image boxes, which bevlens does not score.", folder)

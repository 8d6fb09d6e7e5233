"""Upright boxes in images."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bevlens.metrics.data.arrays import Bools, Floats
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.runtime.errors import InputError

EDGES = ("left", "top", "right", "bottom")


@dataclass(frozen=True, eq=False, kw_only=True)
class ImageBoxes(Objects):
    """Labels may have the extra columns "crowd", "difficult" and "mask_area".

    Their `context` may hold "files", each frame's picture by frame id, and "class_ids", each class by its number.
    """

    corners: Floats  # (n, 4) left, top, right, bottom
    area: Floats  # from the file's own numbers: right − left can miss the width by a bit, and so miss a threshold
    is_relative: bool = False  # shares of the image's width and height, because its size in pixels is unknown
    is_inclusive: bool = False  # the right and bottom edges name the last pixel inside, as VOC has it

    @cached_property
    def size(self) -> Floats:
        """(n, 2) width and height."""
        return self.corners[:, 2:] - self.corners[:, :2]

    @cached_property
    def outline(self) -> Floats:
        """The corners of the area that counts for overlaps."""
        return self.corners + np.array([0, 0, 1, 1]) if self.is_inclusive else self.corners

    def flagged(self, name: str) -> Bools:
        return np.asarray(self.extra[name], bool) if name in self.extra else np.zeros(len(self), bool)

    def in_pixels(self) -> Self:
        """In pixels, if every image's size is known."""
        sizes = image_sizes(self.frames)
        return self._scaled(sizes) if self.is_relative and len(sizes) and (sizes > 0).all() else self

    def aligned_with(self, labels: Self) -> Self:
        if self.is_relative == labels.is_relative or not len(self):
            return replace(self, is_relative=labels.is_relative)
        sizes = image_sizes(self.frames)
        known = sizes.min(axis=1) > 0
        if labels.is_relative or not known.any() or not known[np.intersect1d(self.frame, labels.frame)].all():
            raise InputError(
                "one side is in pixels and the other in shares of the image, so each image's size is needed. "
                "Put image_sizes.csv (image, width, height) beside the labels' folder.",
                labels.origin.path,
            )
        # A prediction in an image without labels is false at any scale.
        return self._scaled(np.where(known[:, None], sizes, np.median(sizes[known], axis=0)))

    def check(self) -> None:
        super().check()
        self.require_numbers(self.corners, EDGES)
        for axis, name in enumerate(("width", "height")):
            side = self.corners[:, axis + 2] - self.corners[:, axis]
            self.require(side >= 0, side, name, "0 or more. If the columns mean something else, declare box_format")

    def _scaled(self, sizes: Floats) -> Self:
        scale = sizes.take(self.frame, axis=0)
        corners, area = self.corners * np.tile(scale, 2), self.area * scale.prod(axis=1)
        return replace(self, corners=corners, area=area, is_relative=False)


def image_sizes(frames: Frames) -> Floats:
    """(frames, 2) width and height in pixels; NaN where unknown."""
    unknown = np.full(len(frames), np.nan)
    columns = (frames.extra.get(name, unknown) for name in ("width", "height"))
    return np.column_stack([column if column.dtype.kind in "iuf" else unknown for column in columns]).astype(float)

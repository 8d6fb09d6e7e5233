"""Upright 3D boxes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.data.poses import inverted, transformed
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.memo import memoized

Space = Literal["ego", "world", "lidar"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Boxes(Objects):
    """Boxes stay in their labels' coordinates: turning them would round a distance that is exactly on a threshold."""

    center: Floats  # (n, 3) metres, the middle of the box
    size: Floats  # (n, 3) length, width, height; the height is NaN for footprints
    yaw: Floats  # radians, anticlockwise from x
    velocity: Floats | None = None  # (n, 2) m/s, NaN where unknown
    quaternion: Floats | None = None  # (n, 4) as the file has it, if it has
    space: Space = "ego"

    @cached_property
    def has_height(self) -> bool:
        return not np.isnan(self.size[:, 2]).any()

    @cached_property
    def range_m(self) -> Floats:
        """Distance from the ego vehicle, seen from above."""
        x, y = self.center[:, 0], self.center[:, 1]
        if self.space == "world" and (poses := self.frames.world_from_ego) is not None:
            x, y = x - poses[:, 0, 3][self.frame], y - poses[:, 1, 3][self.frame]
        return np.sqrt(x * x + y * y)

    @cached_property
    def range_3d_m(self) -> Floats:
        """Distance from the ego vehicle, height included."""
        center = self.in_space("ego").center
        distance: Floats = np.sqrt(np.einsum("ij,ij->i", center, center))
        return distance

    @cached_property
    def ego_xy(self) -> Floats:
        if self.space == "ego":
            return self.center[:, :2]
        return transformed(self._poses_to("ego"), self.frame, self.center, True)[:, :2]

    @property
    def rotation(self) -> Floats:
        """(n, 4) quaternions: the file's, or else upright ones."""
        if self.quaternion is not None:
            return self.quaternion
        return np.column_stack([np.cos(self.yaw / 2), np.zeros((len(self), 2)), np.sin(self.yaw / 2)])

    def in_space(self, space: Space) -> Self:
        if space == self.space:
            return self
        poses = self._poses_to(space)
        heading = transformed(poses, self.frame, np.column_stack([np.cos(self.yaw), np.sin(self.yaw)]), False)
        return replace(
            self,
            center=transformed(poses, self.frame, self.center, True),
            yaw=np.arctan2(heading[:, 1], heading[:, 0]),
            velocity=None if self.velocity is None else transformed(poses, self.frame, self.velocity, False),
            quaternion=None,
            space=space,
        )

    def aligned_with(self, labels: Self) -> Self:
        return self.in_space(labels.space)

    def check(self) -> None:
        super().check()
        self.require_numbers(self.center, "xyz")
        self.require_numbers(self.yaw, ["yaw"])
        sides = ["length", "width"] if np.isnan(self.size[:, 2]).all() else ["length", "width", "height"]
        self.require_numbers(self.size[:, : len(sides)], sides)
        for side, name in zip(self.size.T, sides, strict=False):
            self.require(side > 0, side, name, "above 0")

    def _poses_to(self, space: Space) -> Floats:
        if "world" in (space, self.space) and self.frames.world_from_ego is None:
            raise InputError("boxes in the world frame need labels that hold ego poses.", self.origin.path)
        return _poses_between(self.frames, self.space, space)


@memoized(6)
def _poses_between(frames: Frames, source: Space, target: Space) -> Floats:
    return inverted(_ego_from(frames, target)) @ _ego_from(frames, source)


def _ego_from(frames: Frames, space: Space) -> Floats:
    if space == "world" and frames.world_from_ego is not None:
        return inverted(frames.world_from_ego)
    if space == "lidar" and frames.ego_from_lidar is not None:
        return frames.ego_from_lidar
    return np.tile(np.eye(4), (len(frames), 1, 1))  # without a calibration, the lidar's frame is the ego frame

"""Map elements as polylines in the ego frame. A ring repeats its first point at the end."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.objects import Objects, rows_of
from bevlens.metrics.data.poses import transformed
from bevlens.metrics.runtime import limits


class Vertices(NamedTuple):
    """The points of many lines, end to end. Slicing a table of lines leaves them where they are."""

    xyz: Floats  # (m, 2) or (m, 3), metres


@dataclass(frozen=True, eq=False, kw_only=True)
class Polylines(Objects):
    vertices: Vertices
    span: Ints  # (n, 2) int64: line i is vertices.xyz[span[i, 0] : span[i, 1]]
    # Measured from nuScenes' lidar, and turned a quarter so that x is forward. The lidar is about 1 m ahead of the ego.
    is_from_lidar: bool = False
    was_moved: bool = False  # from there to the ego frame

    @property
    def point_counts(self) -> Ints:
        return self.span[:, 1] - self.span[:, 0]

    def points(self, index: int) -> Floats:
        return self.vertices.xyz[self.span[index, 0] : self.span[index, 1]]

    def packed(self) -> Self:
        """Without the points of lines that were sliced away."""
        counts = self.point_counts
        if counts.sum() == len(self.vertices.xyz):
            return self
        span = spans_of(counts)
        points = np.repeat(self.span[:, 0] - span[:, 0], counts) + np.arange(counts.sum())
        return replace(self, vertices=Vertices(self.vertices.xyz.take(points, axis=0)), span=span)

    def in_ego_frame(self) -> Self:
        """Where boxes of the same frames tell the lidar's place. Only x and y move, so no distance changes."""
        if not self.is_from_lidar or (mounts := self.frames.ego_from_lidar) is None:
            return self
        turn = np.arctan2(mounts[:, 1, 0], mounts[:, 0, 0]) + np.pi / 2
        poses = np.tile(np.eye(4), (len(mounts), 1, 1))
        poses[:, 0, 0], poses[:, 1, 0], poses[:, :2, 3] = np.cos(turn), np.sin(turn), mounts[:, :2, 3]
        poses[:, 0, 1], poses[:, 1, 1] = -poses[:, 1, 0], poses[:, 0, 0]
        line, place = rows_of(counts := self.point_counts)
        xyz = transformed(poses, self.frame[line], self.vertices.xyz[self.span[line, 0] + place - 1], True)
        return replace(self, vertices=Vertices(xyz), span=spans_of(counts), is_from_lidar=False, was_moved=True)

    def aligned_with(self, labels: Self) -> Self:
        """Predictions of any format move with the labels, so that loading boxes beside them changes no metric."""
        return replace(self, is_from_lidar=True).in_ego_frame() if labels.was_moved and not self.was_moved else self

    def check(self) -> None:
        super().check()
        counts = self.point_counts
        self.require(counts > 0, counts, "points", "a line of one point or more")
        most = limits.POINTS_PER_LINE.most
        self.require(counts <= most, counts, "points", f"a line of {most:,} points at most")
        usable = np.abs(self.vertices.xyz) <= limits.LARGEST_COORDINATE
        if not usable.all():
            line, place = rows_of(counts)
            bad = np.flatnonzero(~usable[self.span[line, 0] + place - 1].all(axis=1))
            if len(bad):
                raise self.error(line[bad[0]], "points", f"point {place[bad[0]]} must be numbers within ±1e9.")


def spans_of(counts: Ints | list[int]) -> Ints:
    """The spans of lines that lie end to end with these numbers of points."""
    ends = np.cumsum(counts, dtype=np.int64)
    return np.column_stack([ends - np.asarray(counts, np.int64), ends])

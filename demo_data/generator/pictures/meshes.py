"""Coloured triangles, and the simple solids made of them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray
from PIL import ImageColor
from shapely.geometry.base import BaseGeometry

from bevlens.demo_data.generator.noise import Floats
from bevlens.demo_data.generator.rays import Indices
from bevlens.demo_data.generator.world import CLASSES

Span = tuple[float, float]


@dataclass(frozen=True)
class Mesh:
    """A row per triangle. `owner` is a row of the object table, or -1 for scenery."""

    corners: Floats  # (n, 3, 3)
    rgb: Floats
    glow: Floats  # how brightly it shines at night, from 0 to 1
    class_id: Indices
    owner: Indices

    def __getitem__(self, rows: NDArray[np.bool_]) -> "Mesh":
        return Mesh(*(column[rows] for column in vars(self).values()))

    def named(self, kind: str, owner: int = -1) -> "Mesh":
        count = len(self.corners)
        return replace(self, class_id=np.full(count, CLASSES.index(kind)), owner=np.full(count, owner))

    def placed(self, x: float, y: float, yaw_rad: float = 0, scale: ArrayLike = 1) -> "Mesh":
        cos, sin = np.cos(yaw_rad), np.sin(yaw_rad)
        rotation = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        return replace(self, corners=(self.corners * np.asarray(scale)) @ rotation + [x, y, 0])

    def with_mirror_image(self) -> "Mesh":
        """This and its twin on the other side of the x axis."""
        return joined([self, self.placed(0, 0, scale=[1, -1, 1])])


def joined(meshes: Iterable[Mesh]) -> Mesh:
    return Mesh(*map(np.concatenate, zip(*(vars(mesh).values() for mesh in meshes), strict=True)))


def rgb_of(colour: str) -> Floats:
    return np.array(ImageColor.getrgb(colour), float)


def triangles(corners: Floats, colour: str, glow: float = 0) -> Mesh:
    count = len(corners)
    rgb = np.tile(rgb_of(colour), (count, 1))
    return Mesh(corners, rgb, np.full(count, float(glow)), np.zeros(count, np.intp), np.full(count, -1))


def quads(corners: ArrayLike, colour: str, glow: float = 0) -> Mesh:
    """From corners (..., 4, 3)."""
    halves = np.asarray(corners, float).reshape(-1, 4, 3)[:, [[0, 1, 2], [0, 2, 3]]]
    return triangles(halves.reshape(-1, 3, 3), colour, glow)


def loft(rings: ArrayLike, colour: str, glow: float = 0) -> Mesh:
    """A closed skin over convex cross-sections, (sections, corners, 3)."""
    ring = np.asarray(rings, float)
    turned = np.roll(ring, -1, axis=1)
    sides = np.stack([ring[:-1], turned[:-1], turned[1:], ring[1:]], axis=2)
    fan = [[0, corner, corner + 1] for corner in range(1, ring.shape[1] - 1)]
    return joined([quads(sides, colour, glow), *(triangles(end[fan], colour, glow) for end in ring[[0, -1]])])


def block(x: Span, y: Span, z: Span, colour: str, glow: float = 0) -> Mesh:
    outline = [(x[0], y[0]), (x[1], y[0]), (x[1], y[1]), (x[0], y[1])]
    return loft([[(*corner, level) for corner in outline] for level in z], colour, glow)


def rod(start: ArrayLike, end: ArrayLike, radius: float, colour: str, sides: int = 6) -> Mesh:
    ends = np.array([start, end], float)
    axis = (ends[1] - ends[0]) / np.linalg.norm(ends[1] - ends[0])
    first = np.cross(axis, np.eye(3)[np.abs(axis).argmin()])
    first /= np.linalg.norm(first)
    return loft(ends[:, None] + radius * _circle(sides) @ [first, np.cross(axis, first)], colour)


def ball(centre: ArrayLike, radii: ArrayLike, colour: str, sides: int = 8) -> Mesh:
    circle = _circle(sides)
    rings = [np.column_stack([np.cos(up) * circle, np.full(sides, np.sin(up))]) for up in np.linspace(-1.25, 1.25, 5)]
    return loft(np.array(rings) * np.asarray(radii) + np.asarray(centre), colour)


def sheet(shape: BaseGeometry, z: float, colour: str) -> Mesh:
    """A flat area at one height."""
    pieces = shapely.get_parts(shapely.constrained_delaunay_triangles(shape))
    xy = shapely.get_coordinates(pieces).reshape(-1, 4, 2)[:, :3]
    return triangles(np.dstack([xy, np.full(xy.shape[:2], z)]), colour)


def upright(starts: Floats, ends: Floats, z: Span, colour: str, glow: float = 0) -> Mesh:
    """Walls between two heights, over base lines (n, 2)."""
    xy = np.stack([starts, ends, ends, starts], axis=1)
    return quads(np.dstack([xy, np.tile(np.repeat(z, 2), (len(xy), 1))]), colour, glow)


def _circle(sides: int) -> Floats:
    angles = np.arange(sides) * 2 * np.pi / sides
    return np.column_stack([np.cos(angles), np.sin(angles)])

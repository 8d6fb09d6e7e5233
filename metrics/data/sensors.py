"""A frame's cameras, and the road around it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from bevlens.metrics.data.arrays import Floats

RoadKind = Literal["road", "pavement", "car_park", "crossing", "stop_line", "road_divider", "lane_marking"]


@dataclass(frozen=True, eq=False)
class Lens:
    """OpenCV's model of distortion."""

    intrinsics: Floats  # (3, 3)
    coefficients: Floats  # k1, k2, p1, p2, k3, k4, k5, k6

    def distorted(self, pixels: Floats) -> Floats:
        """Where the lens puts a pinhole camera's pixels (..., 2); NaN beyond `reach`."""
        focal, centre = self.intrinsics[:2, :2], self.intrinsics[:2, 2]
        x, y = np.moveaxis((pixels - centre) @ np.linalg.inv(focal).T, -1, 0)
        squared, (p1, p2) = x * x + y * y, self.coefficients[2:4]
        gain = self._gain(np.where(squared <= self.reach**2, squared, np.nan))
        shift = p1 * 2 * x * y + p2 * (squared + 2 * x * x), p2 * 2 * x * y + p1 * (squared + 2 * y * y)
        return np.asarray(np.stack([x * gain + shift[0], y * gain + shift[1]], axis=-1) @ focal.T + centre)

    @cached_property
    def reach(self) -> float:
        """The tangent of the widest angle at which the model holds. Further out it folds back into the picture."""
        radii = np.tan(np.radians(np.arange(0, 85, 0.1)))
        folds = np.diff(radii * self._gain(radii**2)) <= 0
        return float(radii[folds.argmax() if folds.any() else -1])

    def _gain(self, squared: Floats) -> Floats:
        k1, k2, _, _, k3, k4, k5, k6 = self.coefficients
        return np.asarray(np.polyval([k3, k2, k1, 1], squared) / np.polyval([k6, k5, k4, 1], squared))


class Camera(NamedTuple):
    name: str
    image: Path | None
    size: tuple[int, int]  # width and height in pixels; the usual ones if there is no image
    projection: Floats  # (3, 4), from the ego frame to a pinhole camera's pixels
    lens: Lens | None = None

    @property
    def yaw_rad(self) -> float:
        """The direction of view, anticlockwise from straight ahead."""
        return float(np.arctan2(self.projection[2, 1], self.projection[2, 0]))

    @property
    def is_forward(self) -> bool:
        """Whether it belongs in the front row. Cameras that look sideways join the back row."""
        return bool(abs(self.yaw_rad) < np.radians(80))


class RoadLayer(NamedTuple):
    """One kind of thing on the map, in the ego frame."""

    kind: RoadKind
    is_area: bool
    paths: list[Floats]  # each (k, 3); an area's rings are closed, anticlockwise, and clockwise around holes

    def joined(self) -> Floats:
        """All paths as (m, 3), with a row of NaN between one and the next."""
        gap = np.full((1, 3), np.nan)
        return np.concatenate([part for path in self.paths for part in (gap, path)])[1:]


def in_driving_order(cameras: list[Camera]) -> list[Camera]:
    """The front row, then the back row, each from the vehicle's left to its right."""
    front = sorted((each for each in cameras if each.is_forward), key=lambda each: -each.yaw_rad)
    back = sorted((each for each in cameras if not each.is_forward), key=lambda each: each.yaw_rad % (2 * np.pi))
    return front + back

"""Pinhole cameras, and which triangle each of their pixels sees."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bevlens.demo_data.generator.noise import Floats
from bevlens.metrics.runtime.parallel import kernel

WIDTH_PX, HEIGHT_PX = 640, 360
MOUNT_HEIGHT_M = 1.8
HORIZON_PX = 170


@dataclass(frozen=True)
class Camera:
    """A level camera on the roof of the ego vehicle."""

    name: str
    yaw_deg: float
    focal_px: float = 460.0

    @property
    def intrinsics(self) -> Floats:
        return np.array([[self.focal_px, 0, WIDTH_PX / 2], [0, self.focal_px, HORIZON_PX], [0, 0, 1]])

    @property
    def camera_to_ego(self) -> Floats:
        cos, sin = np.cos(np.radians(self.yaw_deg)), np.sin(np.radians(self.yaw_deg))
        pose = [[sin, 0, cos, 0.5 * cos], [-cos, 0, sin, 0.5 * sin], [0, -1, 0, MOUNT_HEIGHT_M], [0, 0, 0, 1]]
        return np.asarray(np.array(pose, float).round(6) + 0.0)

    def rays(self) -> Floats:
        """The direction of each pixel in the ego frame, (height, width, 3), one metre deep."""
        v, u = np.indices((HEIGHT_PX, WIDTH_PX)) + 0.5
        ego_from_pixels = self.camera_to_ego[:3, :3] @ np.linalg.inv(self.intrinsics)
        return np.asarray(np.dstack([u, v, np.ones_like(u)]) @ ego_from_pixels.T)

    def sees(self, corners: Floats, scale: int = 1) -> NDArray[np.int32]:
        """The nearest triangle at each pixel, or -1, in a picture `scale` times as fine."""
        pose = self.camera_to_ego
        to_pixels = np.diag([scale, scale, 1]) @ self.intrinsics @ pose[:3, :3].T
        projected = (corners.reshape(-1, 3) - pose[:3, 3]) @ to_pixels.T
        return _nearest(projected.reshape(-1, 3, 3), WIDTH_PX * scale, HEIGHT_PX * scale)


RIG = (
    Camera("front_left", 58),
    Camera("front", 0),
    Camera("front_right", -58),
    Camera("back_left", 116),
    Camera("back", 180, focal_px=400),
    Camera("back_right", -116),
)


@kernel
def _nearest(corners: Floats, width: int, height: int) -> NDArray[np.int32]:
    """A depth buffer over corners (u·w, v·w, w). Nothing is divided by w, so nothing needs clipping."""
    seen, nearness = np.full((height, width), -1, np.int32), np.zeros((height, width))
    edges = np.empty((3, 3))
    for index in range(len(corners)):
        u, v, w = corners[index, :, 0], corners[index, :, 1], corners[index, :, 2]
        for edge in range(3):
            a, b = (edge + 1) % 3, (edge + 2) % 3
            edges[edge] = v[a] * w[b] - w[a] * v[b], w[a] * u[b] - u[a] * w[b], u[a] * v[b] - v[a] * u[b]
        volume = edges[0, 0] * u[0] + edges[0, 1] * v[0] + edges[0, 2] * w[0]
        if max(w[0], w[1], w[2]) <= 0 or abs(volume) < 1e-9:
            continue
        # Each edge's function is now positive inside the triangle, and their sum is 1 / depth.
        edges /= volume
        per_column, per_row, at_origin = edges[0] + edges[1] + edges[2]
        top, bottom = 0.0, float(height)
        if min(w[0], w[1], w[2]) > 0:
            top = max(top, min(v[0] / w[0], v[1] / w[1], v[2] / w[2]))
            bottom = min(bottom, max(v[0] / w[0], v[1] / w[1], v[2] / w[2]) + 1)
        for row in range(int(top), int(bottom)):
            left, right = 0.0, float(width)
            for edge in range(3):
                gain, offset = edges[edge, 0], edges[edge, 1] * (row + 0.5) + edges[edge, 2]
                if gain > 0:
                    left = max(left, -offset / gain)
                elif gain < 0:
                    right = min(right, -offset / gain)
                elif offset < 0:
                    right = 0.0
            if left < right:
                for column in range(int(left + 0.5), int(right + 0.5)):
                    near = per_column * (column + 0.5) + per_row * (row + 0.5) + at_origin
                    if near > nearness[row, column]:
                        seen[row, column], nearness[row, column] = index, near
    return seen

"""What a synthetic scene is made of, and how it looks from the ego vehicle."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from bevlens.demo_data.generator.noise import Floats

FRAMES_PER_SCENE = 40
FRAME_INTERVAL_S = 0.5
LABEL_RANGE_M = 50.0

# Length, width and height.
TYPICAL_SIZE_M = {
    "car": (4.5, 1.9, 1.55),
    "truck": (8.5, 2.45, 3.2),
    "bus": (11.5, 2.55, 3.1),
    "pedestrian": (0.75, 0.7, 1.72),
    "cyclist": (1.8, 0.7, 1.68),
}
CLASSES = ("free", "road", "pavement", "terrain", "vegetation", "building", "barrier", *TYPICAL_SIZE_M)


@dataclass(frozen=True)
class Layer:
    """A footprint raised between two heights. The defaults make it ground."""

    kind: str
    footprint: BaseGeometry
    bottom_m: float = -0.5
    top_m: float = 0.0


@dataclass(frozen=True)
class Pose:
    """Where the ego vehicle stands in the world."""

    position: Floats
    yaw_rad: float

    @property
    def rotation(self) -> Floats:
        cos, sin = np.cos(self.yaw_rad), np.sin(self.yaw_rad)
        return np.array([[cos, -sin], [sin, cos]])

    def to_ego(self, world_xy: Floats) -> Floats:
        return (world_xy - self.position) @ self.rotation

    def to_world(self, ego_xy: Floats) -> Floats:
        return ego_xy @ self.rotation.T + self.position


@dataclass(frozen=True)
class Actor:
    """A road user that follows a route at a steady speed."""

    kind: str
    size_m: tuple[float, float, float]
    route: shapely.LineString
    start_m: float
    speed_mps: float
    labelled: bool = True

    def states(self, times_s: Floats) -> dict[str, Floats]:
        """The box in the world at each time."""
        along_m = self.start_m + self.speed_mps * times_s
        # Both axles stay on the route, so long vehicles take bends naturally.
        rear, front = (
            shapely.get_coordinates(shapely.line_interpolate_point(self.route, np.maximum(along_m + axle_m, 0)))
            for axle_m in (-0.3 * self.size_m[0], 0.3 * self.size_m[0])
        )
        x, y = (front + rear).T / 2
        length, width, height = np.outer(self.size_m, np.ones_like(x))
        yaw = np.arctan2(front[:, 1] - rear[:, 1], front[:, 0] - rear[:, 0])
        return {"x": x, "y": y, "z": height / 2, "length": length, "width": width, "height": height, "yaw": yaw}


@dataclass(frozen=True, eq=False)
class Scene:
    """A stretch of road with its map and its traffic. Later layers cover earlier ones."""

    name: str
    light: str
    weather: list[str]  # of each frame
    layers: list[Layer]
    map_elements: list[tuple[str, BaseGeometry]]
    ego: Actor
    actors: list[Actor]

    @property
    def steps(self) -> range:
        return range(len(self.weather))

    def frame_id(self, step: int) -> str:
        return f"{self.name}-{step:03d}"

    def pose(self, step: int) -> Pose:
        state = self.ego.states(np.array([step * FRAME_INTERVAL_S]))
        return Pose(np.concatenate([state["x"], state["y"]]), float(state["yaw"][0]))

    def objects(self, step: int) -> pd.DataFrame:
        """Every road user in range, labelled or not, in the ego frame. `actor` indexes `actors`."""
        pose, time_s = self.pose(step), np.array([step * FRAME_INTERVAL_S])
        table = pd.DataFrame([{key: row[0] for key, row in actor.states(time_s).items()} for actor in self.actors])
        table[["x", "y"]] = pose.to_ego(table[["x", "y"]].to_numpy())
        table["yaw"] = wrap(table["yaw"].to_numpy() - pose.yaw_rad)
        speed_mps = np.array([actor.speed_mps for actor in self.actors])
        table["vx"], table["vy"] = speed_mps * np.cos(table["yaw"]), speed_mps * np.sin(table["yaw"])
        table["labelled"] = [actor.labelled for actor in self.actors]
        table.insert(0, "class", [actor.kind for actor in self.actors])
        return table[np.hypot(table["x"], table["y"]) <= LABEL_RANGE_M].reset_index(names="actor")


def wrap(angle_rad: Floats) -> Floats:
    return (angle_rad + np.pi) % (2 * np.pi) - np.pi


def footprints(boxes: pd.DataFrame | dict[str, Floats]) -> NDArray[np.object_]:
    """The polygon under each box."""
    x, y, length, width, yaw = (np.asarray(boxes[key])[:, None] for key in ("x", "y", "length", "width", "yaw"))
    corners = x + 1j * y + np.exp(1j * yaw) * (length * [1, -1, -1, 1] + 1j * width * [1, 1, -1, -1]) / 2
    return np.asarray(shapely.polygons(np.stack([corners.real, corners.imag], axis=-1)))

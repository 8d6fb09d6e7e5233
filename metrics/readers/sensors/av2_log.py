"""The sweeps, ring cameras and map in the folder of an Argoverse 2 log."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.poses import inverted, pose_matrices
from bevlens.metrics.data.sensors import Camera
from bevlens.metrics.readers.boxes.av2 import CENTER, ROTATION, Log
from bevlens.metrics.readers.files.arrow_files import numbers, read_feather
from bevlens.metrics.readers.sensors import av2_map
from bevlens.metrics.readers.sensors.pictures import file_inside
from bevlens.metrics.readers.sensors.recording import Recording, Sweep, camera_of
from bevlens.metrics.readers.sensors.road_map import RoadMap, indexed
from bevlens.metrics.runtime.errors import reading
from bevlens.metrics.runtime.memo import memoized

_INTRINSICS, _MOUNTS = "calibration/intrinsics.feather", "calibration/egovehicle_SE3_sensor.feather"
_PINHOLE = ("fx_px", "fy_px", "cx_px", "cy_px", "width_px", "height_px")  # the pictures come undistorted
_SHOT_GAP_NS = 50_000_000  # the ring cameras fire at 20 Hz


class _RingCamera(NamedTuple):
    name: str
    size: tuple[float, float]
    projection: Floats
    shots: dict[int, str]  # each picture's name, by its time


class Av2Recording(Recording):
    def sweep(self, frame: int) -> Sweep | None:
        path = file_inside(self._folder(frame), f"sensors/lidar/{self.frames.ids[frame]}.feather")
        return super().sweep(frame) or (Sweep(path, np.eye(4)) if path else None)

    def cameras(self, frame: int) -> list[Camera]:
        folder, time = self._folder(frame), int(self.frames.ids[frame])
        log: Log | None = self.context["logs"].get(folder.absolute().name)
        cameras = []
        for camera in self._rig(folder):
            shot = min(camera.shots, key=lambda each: abs(each - time), default=None)
            image, projection = None, camera.projection
            if shot is not None and abs(shot - time) <= _SHOT_GAP_NS:
                image = file_inside(folder, camera.shots[shot])
                projection = projection @ log.travel(time, shot) if log and len(log.poses) else projection
            cameras.append(camera_of(camera.name, image, camera.size, projection))
        return cameras

    def road_map(self, frame: int) -> RoadMap | None:
        path = av2_map.map_file(self._folder(frame))
        return indexed(path, av2_map.read) if path else None

    def _folder(self, frame: int) -> Path:
        return self.labels.origin.file_of("", self.frames.scene[frame]).parent

    @memoized(8)
    def _rig(self, folder: Path) -> list[_RingCamera]:
        with reading(folder):
            return _ring_cameras(folder) if all((folder / name).is_file() for name in (_INTRINSICS, _MOUNTS)) else []


def _ring_cameras(folder: Path) -> list[_RingCamera]:
    lenses, mounts = (
        read_feather(folder / name, {"sensor_name": pa.large_string(), **dict.fromkeys(columns, pa.float64())})
        for name, columns in ((_INTRINSICS, _PINHOLE), (_MOUNTS, CENTER + ROTATION))
    )
    poses = pose_matrices(numbers(mounts, CENTER), numbers(mounts, ROTATION))
    camera_from_ego = dict(zip(mounts["sensor_name"].to_pylist(), inverted(poses), strict=True))
    cameras = []
    for name, (fx, fy, cx, cy, *size) in zip(lenses["sensor_name"].to_pylist(), numbers(lenses, _PINHOLE), strict=True):
        if name.startswith("ring_") and name.isidentifier() and name in camera_from_ego:
            stems = (path.stem for path in (folder / "sensors/cameras" / name).glob("*.jpg"))
            shots = {int(stem): f"sensors/cameras/{name}/{stem}.jpg" for stem in stems if stem.isdecimal()}
            projection = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]) @ camera_from_ego[name][:3]
            cameras.append(_RingCamera(name, (size[0], size[1]), projection, shots))
    return cameras

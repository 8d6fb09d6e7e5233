"""The sweeps, cameras and map that nuScenes-style tables name."""

from functools import cached_property

import msgspec
import numpy as np

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.frames import Captures
from bevlens.metrics.data.poses import inverted
from bevlens.metrics.data.sensors import Camera
from bevlens.metrics.readers.files.json_files import read_json
from bevlens.metrics.readers.sensors import nuscenes_map
from bevlens.metrics.readers.sensors.pictures import file_inside, first_file
from bevlens.metrics.readers.sensors.recording import Recording, Sweep, camera_of
from bevlens.metrics.readers.sensors.road_map import RoadMap, indexed
from bevlens.metrics.readers.sensors.sweeps import SUFFIXES
from bevlens.metrics.runtime.errors import reading

IMAGE_SIZE = (1600, 900)
_FLOATS_PER_POINT = 5  # also in Lyft's files, which end in a plain .bin


class _Scene(msgspec.Struct):
    name: str
    log_token: str | None = None


class _Log(msgspec.Struct):
    token: str
    location: str | None = None


class NuScenesRecording(Recording):
    def sweep(self, frame: int) -> Sweep | None:
        if named := super().sweep(frame):
            return named
        captures = self._captures
        lidars = [
            row
            for row in self._rows[self.frames.ids[frame]]
            if captures.file[row].endswith(SUFFIXES) and "RADAR" not in captures.channel[row].upper()
        ]
        row = min(lidars, key=lambda row: (captures.channel[row] != "LIDAR_TOP", captures.channel[row]), default=None)
        if row is None or not (path := file_inside(captures.root, captures.file[row])):
            return None
        return Sweep(path, self._ego_from_sensor(frame, row), _FLOATS_PER_POINT)

    def cameras(self, frame: int) -> list[Camera]:
        captures = self._captures
        return [
            camera_of(
                captures.channel[row],
                file_inside(captures.root, captures.file[row]),
                IMAGE_SIZE,
                captures.intrinsic[row] @ inverted(self._ego_from_sensor(frame, row))[:3],
            )
            for row in self._rows[self.frames.ids[frame]]
            if captures.intrinsic[row].any()
        ]

    def road_map(self, frame: int) -> RoadMap | None:
        maps = self._captures.root / "maps"
        location = self._locations.get(self.frames.scene[frame]) if maps.is_dir() else None
        path = first_file([maps / "expansion", maps], [f"{location}.json"]) if location else None
        return indexed(path, nuscenes_map.read) if path else None

    def listed_sources(self, frame: int) -> dict[str, str]:
        captures, token = self._captures, self.frames.ids[frame]
        return {"sample_token": token} | {
            f"{captures.channel[row]}_path": captures.file[row] for row in self._rows[token]
        }

    def _ego_from_sensor(self, frame: int, row: int) -> Floats:
        """Each shot has its own pose in the world, which allows for the vehicle's travel between the shots."""
        poses = self.frames.world_from_ego
        return np.asarray(
            inverted(np.eye(4) if poses is None else poses[frame]) @ self._captures.world_from_sensor[row]
        )

    @property
    def _captures(self) -> Captures:
        captures: Captures = self.context["captures"]
        return captures

    @cached_property
    def _rows(self) -> dict[str, list[int]]:
        """The captures of each frame."""
        rows: dict[str, list[int]] = {frame_id: [] for frame_id in self.frames.ids}
        for row, frame_id in enumerate(self._captures.frame_id):
            rows.setdefault(frame_id, []).append(row)
        return rows

    @cached_property
    def _locations(self) -> dict[str, str | None]:
        """The city of each scene."""
        tables = self.labels.origin.path.parent
        if not (tables / "log.json").is_file():
            return {}
        with reading(tables):
            logs, scenes = read_json(tables / "log.json", list[_Log]), read_json(tables / "scene.json", list[_Scene])
        location = {log.token: log.location for log in logs}
        return {scene.name: location.get(scene.log_token or "") for scene in scenes}

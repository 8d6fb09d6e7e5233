"""The lidar sweep, cameras, road and picture of a frame. They are context only, so an absent file is no error."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Protocol

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.sensors import Camera, RoadLayer, in_driving_order
from bevlens.metrics.data.table import Table
from bevlens.metrics.readers.boxes.kitti_columns import is_kitti
from bevlens.metrics.readers.sensors.av2_log import Av2Recording
from bevlens.metrics.readers.sensors.declared import DeclaredCamera, declared_cameras
from bevlens.metrics.readers.sensors.kitti_recording import KittiRecording
from bevlens.metrics.readers.sensors.nuscenes_recording import NuScenesRecording
from bevlens.metrics.readers.sensors.pictures import first_file, is_picture, picture_folders, picture_names
from bevlens.metrics.readers.sensors.recording import Recording
from bevlens.metrics.readers.sensors.sweeps import SUFFIXES, read_points
from bevlens.metrics.runtime.errors import InputError, some_of
from bevlens.metrics.runtime.files import stamps
from bevlens.metrics.runtime.memo import Memo, memoized


class Declarations(Protocol):
    """What a project says about sensors."""

    @property
    def file(self) -> Path | None: ...

    @property
    def companions(self) -> Mapping[str, Path]: ...

    @property
    def cameras(self) -> Mapping[str, Mapping[str, object]]: ...


class Sensors:
    """The sensors behind a table of labels. A frame is given by its name, and all geometry is in its ego frame."""

    def __init__(self, labels: Table, project: Declarations) -> None:
        self._labels, self._project = labels, project
        self._recording = _recording_kind(labels)(labels, project.companions)
        self._sweeps: Memo[object, Floats] = Memo(16)

    @staticmethod
    @memoized(4)
    def of(labels: Table, project: Declarations) -> "Sensors":
        """One that is shared by all callers, and so are its caches."""
        return Sensors(labels, project)

    def cameras(self, frame: str) -> list[Camera]:
        """In driving order. Declared cameras take the place of the data set's own."""
        if (index := self._index.get(frame)) is None:
            return []
        declared = [camera.at(self._labels.frames, index) for camera in self._declared]
        return in_driving_order(declared or self._recording.cameras(index))

    def lidar(self, frame: str) -> Floats | None:
        """(n, 3), read-only."""
        if (index := self._index.get(frame)) is None:
            return None
        if (sweep := self._recording.sweep(index)) is None:
            if example := self._recording.unmatched_sweep:  # some frames may lack their sweep, but not all
                problem = f"no frame has a sweep. A file like {example} must be named for a frame, such as {frame}"
                raise InputError(f"{problem}, and end in one of {some_of(SUFFIXES, 10)}.", field="labels.lidar")
            return None

        def read() -> Floats:
            pose = sweep.ego_from_lidar
            points: Floats = read_points(sweep.path, sweep.floats_per_point) @ pose[:3, :3].T + pose[:3, 3]
            points.flags.writeable = False
            return points

        return self._sweeps.get((index, *stamps([sweep.path])), read)

    def road(self, frame: str, reach_m: float = 80.0) -> list[RoadLayer]:
        """The map in drawing order, cut to a square that holds everything within the reach."""
        index, poses = self._index.get(frame), self._labels.frames.world_from_ego
        if index is None or poses is None or (road_map := self._recording.road_map(index)) is None:
            return []
        return road_map.around(poses[index], reach_m)

    def picture(self, frame: str) -> Path | None:
        """The picture behind a frame's image boxes or mask."""
        if (index := self._index.get(frame)) is None:
            return None
        recording, origin = self._recording, self._labels.origin
        written = recording.context.get("files", {}).get(self._labels.frames.ids[index], "")
        names = [written, PureWindowsPath(written).name] if written else []
        names += picture_names(*recording.stems(index))
        # The pictures in a folder of masks are the masks themselves.
        masks = origin.path.absolute() if origin.task == "masks" else None
        usual = [folder for folder in picture_folders(origin.path) if folder != masks]
        return first_file([*recording.named("pictures"), *usual], filter(is_picture, names))

    def sources(self, frame: str) -> dict[str, str]:
        """For an export: the data set's own id of a frame, and the path of each of its sensor files."""
        if (index := self._index.get(frame)) is None:
            return {}
        sweep, listed = self._recording.sweep(index), self._recording.listed_sources(index)
        files = {camera.name: camera.image for camera in self.cameras(frame)} if self._declared or not listed else {}
        files |= {"lidar": sweep and sweep.path, "picture": None if files or listed else self.picture(frame)}
        return listed | {f"{name}_path": str(path.absolute()) for name, path in files.items() if path}

    @cached_property
    def _index(self) -> dict[str, int]:
        frames = self._labels.frames
        return {
            name: index for names in (frames.scene + "/" + frames.ids, frames.names) for index, name in enumerate(names)
        }

    @cached_property
    def _declared(self) -> list[DeclaredCamera]:
        cameras = declared_cameras(self._project.cameras, self._project.file)
        for camera in cameras:
            camera.require_pictures(self._labels.frames)
        return cameras


def _recording_kind(labels: Table) -> type[Recording]:
    if not isinstance(labels, Boxes):
        return Recording
    if is_kitti(labels):
        return KittiRecording
    if "captures" in labels.context:
        return NuScenesRecording
    return Av2Recording if labels.origin.protocol == "av2" else Recording

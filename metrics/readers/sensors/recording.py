"""Where a data set keeps its sensor files."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.data.sensors import Camera, Lens
from bevlens.metrics.data.table import Table
from bevlens.metrics.readers.sensors.pictures import first_file, is_picture, picture_size
from bevlens.metrics.readers.sensors.road_map import RoadMap
from bevlens.metrics.readers.sensors.sweeps import SUFFIXES

_SWEEP_FOLDERS = ("points", "lidar", "pointclouds")  # of OpenPCDet, SUSTechPOINTS and labelCloud


class Sweep(NamedTuple):
    path: Path
    ego_from_lidar: Floats
    floats_per_point: int | None = None  # of a .bin file, where the data set says


class Recording:
    """Any labels: a folder of sweeps, named by frame. Data sets with a layout of their own extend this."""

    def __init__(self, labels: Table, companions: Mapping[str, Path]) -> None:
        self.labels, self.frames, self._companions = labels, labels.frames, companions
        self.context: Mapping[str, Any] = labels.context if isinstance(labels, Objects) else {}

    def sweep(self, frame: int) -> Sweep | None:
        origin, poses = self.labels.origin, self.frames.ego_from_lidar
        beside = [origin.path.absolute().parent / name for name in _SWEEP_FOLDERS if "{frame}" in origin.file_pattern]
        path = self.sweep_file(frame, beside)
        pose = np.eye(4) if poses is None else poses[frame]
        return Sweep(path, pose, self.context.get("floats_per_point")) if path else None

    def cameras(self, frame: int) -> list[Camera]:
        return []

    def road_map(self, frame: int) -> RoadMap | None:
        return None

    def listed_sources(self, frame: int) -> dict[str, str]:
        """What the labels themselves say of a frame's id and files, which need not exist here."""
        return {}

    def sweep_file(self, frame: int, usual_folders: Sequence[Path]) -> Path | None:
        names = [stem + each for stem in self.stems(frame) for suffix in SUFFIXES for each in (suffix, suffix.upper())]
        if written := self.context.get("sweeps", {}).get(self.frames.ids[frame]):
            names += [written, PurePosixPath(written).name]
        return first_file([*self.named("lidar"), *usual_folders], names)

    @cached_property
    def unmatched_sweep(self) -> str | None:
        """A file in the project's folder of sweeps, if not one there is a sweep that is named for a frame."""
        if self.context.get("sweeps"):  # the labels name them, at any depth
            return None
        places = product(self.named("lidar"), ("[!.]*.*", "*/[!.]*.*"))
        files = [path.name for folder, pattern in places for path in folder.glob(pattern)]
        stems = {PurePosixPath(name).name.partition(".")[0] for name in self.frames.ids}
        is_used = any(name.partition(".")[0] in stems and name.lower().endswith(SUFFIXES) for name in files)
        return None if is_used else min(files, default=None)

    def named(self, key: str) -> list[Path]:
        """The folder that the project names, if it does."""
        return [self._companions[key]] if key in self._companions else []

    def stems(self, frame: int) -> list[str]:
        """A frame's file without its suffix. The id alone will do only where no other scene has it too."""
        scene = self.frames.scene[frame]
        return [*([f"{scene}/{self.frames.ids[frame]}"] if scene else []), self.frames.names[frame]]


def camera_of(
    name: str, image: Path | None, usual_size: Sequence[float], projection: Floats, lens: Lens | None = None
) -> Camera:
    """The size is the picture's own. A file that is no picture counts as absent."""
    size = picture_size(image) if image and is_picture(image.name) else None
    width, height = size or usual_size
    return Camera(name, image if size else None, (int(width), int(height)), projection, lens)

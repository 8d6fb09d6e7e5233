"""What lies behind a study's objects: its extent, road, lidar sweeps, cameras and photographs."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from bevlens.dashboard.charts.scene import geometry, rasters, road, solid
from bevlens.dashboard.charts.scene.cameras import Mosaic, Tile
from bevlens.dashboard.charts.scene.drawing import Drawing, on_screen
from bevlens.dashboard.charts.style import Spec
from bevlens.dashboard.presenters.tasks import STYLES
from bevlens.metrics import InputError, Study
from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.grids import Grids
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.data.polylines import Polylines
from bevlens.metrics.data.sensors import Camera, RoadLayer
from bevlens.metrics.readers.sensors.photographs import data_url, shrunk
from bevlens.metrics.readers.sensors.pictures import picture_size
from bevlens.metrics.readers.sensors.rig import Sensors
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.runtime.parallel import thread_map
from bevlens.metrics.scoring.objects.measured import MeasuredObjects

Value = TypeVar("Value")
_PICTURE_PX = 1400
_SAMPLE = 5_000  # objects, from which the extent is judged


class Scenery:
    """Sensor files are read when first shown, and the last few are kept. A frame is a position in `study.frames`."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.faults: dict[int, str] = {}  # by frame: why one of its sensor files cannot be read

    @cached_property
    def window(self) -> list[float]:
        """Left, right, bottom and top on screen: around the ego vehicle and nearly all that is scored."""
        tables = [table for name, table in self.study.labels.items() if not STYLES[name].in_picture]
        grids = [table.layout.columns_xy[[0, -1], [0, -1]] for table in tables if isinstance(table, Grids)]
        points = [np.array([[-8.0, -8.0], [8.0, 8.0]]), *grids]
        for table in self._samples():
            if isinstance(table, Boxes) and not grids:
                points.append(np.quantile(table.ego_xy, [0.02, 0.98], axis=0).clip(-80, 80) * 1.1)
            elif isinstance(table, Polylines):
                points.append(np.quantile(table.packed().vertices.xyz[:, :2], [0.01, 0.99], axis=0) * 1.05)
        return [
            round(float(edge), 1) for side in on_screen(np.concatenate(points)).T for edge in (side.min(), side.max())
        ]

    @cached_property
    def reach_m(self) -> float:
        """How far the road and the 3D view extend."""
        return float(np.clip(np.ceil(1.7 * max(map(abs, self.window))), 60, 160))

    @cached_property
    def ground_m(self) -> float:
        """The road's height in the ego frame: where most boxes stand."""
        for table in self._samples():
            if isinstance(table, Boxes) and table.has_height:
                return round(float(np.median(table.in_space("ego").center[:, 2] - table.size[:, 2] / 2)), 1)
        return 0.0

    @memoized(4)
    def lidar_points(self, frame: int) -> Floats | None:
        return self._read(frame, Sensors.lidar)

    @memoized(32)
    def lidar(self, frame: int, window: Sequence[float]) -> Drawing:
        points = self.lidar_points(frame)
        return Drawing() if points is None else rasters.lidar(points, window)

    @memoized(4)
    def solid_lidar(self, frame: int) -> Drawing:
        points = self.lidar_points(frame)
        return Drawing() if points is None else solid.lidar(points)

    @memoized(8)
    def road_layers(self, frame: int, drawn: frozenset[str]) -> list[RoadLayer]:
        """The data set's map. Without one, the labelled drivable cells and lines of the tasks that are not `drawn`."""
        if layers := self._read(frame, partial(Sensors.road, reach_m=self.reach_m)):
            return layers
        layers = []
        for name in (name for name in STYLES if name in self.study.labels and name not in drawn):
            table = self.study.labels[name]
            if isinstance(table, Grids) and table.layout.drivable and (own := self._own_frames(name)[frame]) >= 0:
                layers.append(road.of_cells(table.read(own).values, table.layout))
            elif isinstance(table, Polylines) and (own := self._own_frames(name)[frame]) >= 0:
                layers.append(RoadLayer("lane_marking", False, geometry.in_space(table, table.by_frame[own])))
        return [layer for layer in layers if layer.paths]

    @memoized(32)
    def road(self, frame: int, drawn: frozenset[str]) -> Drawing:
        return road.from_above(self.road_layers(frame, drawn))

    @memoized(4)
    def solid_road(self, frame: int, drawn: frozenset[str]) -> Drawing:
        return road.solids(self.road_layers(frame, drawn), self.ground_m)

    @memoized(32)
    def cameras(self, frame: int) -> dict[str, Camera]:
        """In driving order."""
        return {camera.name: camera for camera in self._read(frame, Sensors.cameras) or []}

    def camera_pictures(self, mosaic: Mosaic, width_px: int) -> list[str | None]:
        """A data URL for each tile; None for a file that is absent or damaged."""

        def picture(tile: Tile) -> str | None:
            try:
                # A JPEG is quickest to decode at a half, a quarter or an eighth of its width.
                file, width = tile.camera.image, width_px if tile.is_large else width_px // 4
                return data_url(shrunk(file, width)) if file else None
            except InputError:
                return None

        return list(thread_map(picture, mosaic.tiles))

    @memoized(64)
    def picture_file(self, frame: int) -> Path | None:
        """The image that a frame's image boxes and masks lie on."""
        study = self.study
        tables = (study.labels[name] for name in study.tasks if STYLES[name].in_picture)
        files = (Sensors.of(labels, study.project).picture(study.frames.names[frame]) for labels in tables)
        return next(filter(None, files), None)

    def photograph(self, frame: int) -> Spec | None:
        """That image for a chart, sized in its own pixels."""
        try:
            if (file := self.picture_file(frame)) and (jpeg := shrunk(file, _PICTURE_PX)):
                return rasters.image(data_url(jpeg), 0, 0, *(picture_size(file) or (1, 1)))
        except InputError as error:
            self.faults[frame] = str(error)
        return None

    @memoized(8)
    def _own_frames(self, task: str) -> Ints:
        return self.study.labels[task].frames.locate(self.study.frames)

    def _read(self, frame: int, read: Callable[[Sensors, str], Value]) -> Value | None:
        """Sensors are context only, so the scene is drawn without a damaged one."""
        labels = self.study.labels
        try:
            sensors = Sensors.of(labels.get("boxes", next(iter(labels.values()))), self.study.project)
            return read(sensors, self.study.frames.names[frame])
        except InputError as error:
            self.faults[frame] = str(error)
            return None

    def _samples(self) -> Iterator[Objects]:
        """Of each task, some of the labels that count; without any, some of its predictions."""
        for task in self.study.run().tasks.values():
            if isinstance(task, MeasuredObjects):
                table, rows = task.labels, np.flatnonzero(task.benchmark_roles.labels.counts)
                if not len(rows):
                    table, rows = task.predictions, np.arange(len(task.predictions))
                if len(rows):
                    yield table[rows[:: 1 + len(rows) // _SAMPLE]]

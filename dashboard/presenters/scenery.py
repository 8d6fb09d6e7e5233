"""What lies behind a study's objects: its extent, lidar sweeps, cameras and photographs."""

from functools import cached_property
from pathlib import Path

import numpy as np

from bevlens.dashboard.charts.scene import rasters
from bevlens.dashboard.charts.scene.drawing import Drawing, on_screen
from bevlens.dashboard.charts.style import Spec
from bevlens.dashboard.presenters.tasks import STYLES
from bevlens.metrics import Study
from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.grids import Grids
from bevlens.metrics.data.polylines import Polylines
from bevlens.metrics.data.sensors import Camera
from bevlens.metrics.readers.sensors.rig import Sensors
from bevlens.metrics.runtime.memo import memoized


class Scenery:
    """Sensor files are read when first shown, and the last few are kept. A frame is a position in `study.frames`."""

    def __init__(self, study: Study) -> None:
        self.study = study

    @cached_property
    def window(self) -> list[float]:
        """Left, right, bottom and top on screen: around the ego vehicle and nearly all the labels."""
        tables = [table for name, table in self.study.labels.items() if not STYLES[name].in_picture]
        grids = [table.layout.columns_xy[[0, -1], [0, -1]] for table in tables if isinstance(table, Grids)]
        points = [np.array([[-8.0, -8.0], [8.0, 8.0]]), *grids]
        for table in tables:
            if isinstance(table, Boxes) and len(table) and not grids:
                sample = table[:: 1 + len(table) // 20_000]
                points.append(np.quantile(sample.ego_xy, [0.03, 0.97], axis=0).clip(-80, 80) * 1.05)
            elif isinstance(table, Polylines) and len(table):
                points.append(np.quantile(table.vertices.xyz[:20_000, :2], [0.01, 0.99], axis=0) * 1.05)
        return [
            round(float(edge), 1) for side in on_screen(np.concatenate(points)).T for edge in (side.min(), side.max())
        ]

    @memoized(4)
    def lidar_points(self, frame: int) -> Floats | None:
        labels = self.study.labels.get("boxes", next(iter(self.study.labels.values())))
        return Sensors.of(labels, self.study.project).lidar(self.study.frames.names[frame])

    @memoized(32)
    def lidar(self, frame: int) -> Drawing:
        points = self.lidar_points(frame)
        return Drawing() if points is None else rasters.lidar(points, self.window)

    @memoized(32)
    def cameras(self, frame: int) -> dict[str, Camera]:
        study = self.study
        if "boxes" not in study.tasks:
            return {}
        found = Sensors.of(study.labels["boxes"], study.project).cameras(study.frames.names[frame])
        return {camera.name: camera for camera in found}

    @memoized(64)
    def picture_file(self, frame: int) -> Path | None:
        """The image that a frame's image boxes and masks lie on."""
        study = self.study
        tables = (study.labels[name] for name in study.tasks if STYLES[name].in_picture)
        files = (Sensors.of(labels, study.project).picture(study.frames.names[frame]) for labels in tables)
        return next(filter(None, files), None)

    @memoized(48)
    def photograph(self, file: Path | None, longest_side: int = 1400) -> Spec | None:
        return None if file is None else rasters.photograph(file, longest_side)

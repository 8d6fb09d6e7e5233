"""What the Scene page shows for a viewer's state: which frame, seen how, with which layers."""

from functools import cached_property
from typing import Any

import numpy as np

from bevlens.dashboard import terms
from bevlens.dashboard.charts.scene import drawing, rasters
from bevlens.dashboard.charts.scene.bev import picture_chart
from bevlens.dashboard.charts.scene.cells import MODES, ColouredCells
from bevlens.dashboard.charts.scene.drawing import Drawing
from bevlens.dashboard.charts.scene.frame import (
    GROUND_TASKS,
    PICTURE_TASKS,
    Layers,
    coloured_cells,
    frame_chart,
    lidar_points,
)
from bevlens.dashboard.charts.scene.sensors import projected_boxes, solid_chart
from bevlens.dashboard.charts.scene.trails import trails
from bevlens.dashboard.charts.style import Chart
from bevlens.dashboard.pages.scene import object_card
from bevlens.dashboard.pages.scene.timeline import Playlist
from bevlens.dashboard.view import View
from bevlens.metrics.readers.sensors.rig import Camera, cameras
from bevlens.metrics.scoring.tracks.points import TrackPoints

ABOVE, SOLID, PICTURE = "above", "3d", "picture"  # any other projection is the name of a camera
KINDS = {"labels": "Labels", "predictions": "Predictions", "TP": "True positives", "ignored": "Ignored"}
LIDAR = "lidar"


def scene_model(view: View) -> "SceneModel":
    return view.memo.get("stage", lambda: SceneModel(view))


def slice_layer(view: View) -> int | None:
    """The layer of the occupancy grid that is drawn; None for the highest cell of each column."""
    layer = view.state.get("slice", -1)
    return layer if 0 <= layer < len(view.result("occupancy").task.layout.centres(2)) else None


class SceneModel:
    """It shows no widget, so it can answer a slider in mid-drag."""

    def __init__(self, view: View) -> None:
        self.view, self.state, self.study = view, view.state, view.study
        self.playlist = Playlist(view)
        self.frame = self.playlist.frame
        self.is_presenting = self.state.get("present", False)
        self.tasks = [name for name in view.run.tasks if name != "tracks"]
        self.selected = object_card.selection(view, self.frame)
        chosen = self.state.get("projection", "")
        self.projection = chosen if chosen in self.projections else next(iter(self.projections))
        seen = PICTURE_TASKS if self.projection == PICTURE else GROUND_TASKS
        self.tasks_in_view = [name for name in self.tasks if name in seen]
        # Stored as what is switched off, so that a layer which only some frames have comes back with them.
        self.off: list[str] = self.state.get("off", [], list[str])
        self.results = {name: view.result(name) for name in self.tasks_in_view if name not in self.off}

    @cached_property
    def projections(self) -> dict[str, str]:
        offered = {ABOVE: "From above", SOLID: "3D"} if set(self.tasks) & set(GROUND_TASKS) else {}
        offered |= {PICTURE: "Image"} if set(self.tasks) & set(PICTURE_TASKS) else {}
        return offered | {name: name for name in self._cameras}

    @cached_property
    def layer_titles(self) -> dict[str, str]:
        titles = {name: terms.TASK_TITLES[name] for name in self.tasks_in_view}
        return titles | {LIDAR: "Lidar"} if self.projection in (ABOVE, SOLID) and self._has_lidar else titles

    @property
    def has_trails(self) -> bool:
        return "boxes" in self.results and self.view.has_tracked_boxes

    @cached_property
    def layers(self) -> Layers:
        mode, kinds = self.state.get("cells", ""), self.state.get("kinds", list(KINDS), list[str])
        under = self.selected.halo() if self.selected else drawing.highlight([])
        if self.has_trails and self.state.get("trails", False) and self._own_frame("boxes") >= 0:
            under = trails(TrackPoints(self.view.result("tracks")), self._own_frame("boxes")) + under
        return Layers(
            lidar=LIDAR in self.layer_titles and LIDAR not in self.off,
            hidden=[kind for kind in KINDS if kind not in kinds],
            cells=mode if mode in MODES else "difference",
            layer=slice_layer(self.view) if "occupancy" in self.results else None,
            under=under,
        )

    @cached_property
    def cells(self) -> ColouredCells | None:
        result = self.results.get("occupancy") or self.results.get("masks")
        return coloured_cells(self.study, result, self.frame, self.layers.cells)

    def figure(self) -> Chart:
        if self.projection in (ABOVE, PICTURE):
            return frame_chart(self.study, self.results, self.frame, self.layers)
        objects = {name: (self.results[name], self._own_frame(name)) for name in self.object_tasks}
        if self.projection == SOLID:
            lidar = lidar_points(self.study, self.frame) if self.layers.lidar else None
            return solid_chart(objects, self.cells, lidar, self.layers.hidden)
        camera = self._cameras[self.projection]
        drawn = Drawing(images=[self.photograph[0]] if self.photograph else [])
        if "boxes" in objects:
            drawn += projected_boxes(*objects["boxes"], camera, self.layers.hidden)
        return picture_chart(drawn, *camera.size)

    def side_cut(self) -> Chart | None:
        along = self.state.get("cut", "none")
        if not self.cells or along not in ("x", "y") or self.projection != ABOVE or self.is_presenting:
            return None
        across = self.cells.result.task.layout.centres("yx".index(along))
        return self.cells.side_cut("xy".index(along), int(np.abs(across - self.state.get("cut_at", 0.0)).argmin()))

    @property
    def object_tasks(self) -> list[str]:
        return [name for name in self.results if name in self.view.object_tasks]

    @cached_property
    def photograph(self) -> Any:
        """Of the camera in use, if there is one and its image is there."""
        image = self._cameras[self.projection].image if self.projection in self._cameras else None
        return image and self.study.memo.get(("photograph", image), lambda: rasters.photograph(image))

    def _own_frame(self, task: str) -> int:
        return int(self.study.frames_in(self.view.run.tasks[task])[self.frame])

    @cached_property
    def _has_lidar(self) -> bool:
        return self.study.memo.get(("has lidar", self.frame), lambda: lidar_points(self.study, self.frame) is not None)

    @cached_property
    def _cameras(self) -> dict[str, Camera]:
        study = self.study

        def found() -> dict[str, Camera]:
            each = cameras(study.labels["boxes"], study.project.companions, study.frames.names[self.frame])
            return {camera.name: camera for camera in each}

        return study.memo.get(("cameras", self.frame), found) if "boxes" in self.tasks else {}

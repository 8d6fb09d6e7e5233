"""What the Scene page shows for a viewer's state: which frame, seen how, with which layers."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bevlens.dashboard.charts.scene.cameras import Mosaic, mosaic
from bevlens.dashboard.charts.scene.cells import MODES, PaintedCells
from bevlens.dashboard.charts.scene.drawing import CellLook, Drawing, Layers, Look
from bevlens.dashboard.charts.style import Chart
from bevlens.dashboard.charts.tracks import trails
from bevlens.dashboard.pages.scene.playlist import Playlist
from bevlens.dashboard.presenters import scene
from bevlens.dashboard.presenters.evidence import Subject
from bevlens.dashboard.presenters.objects import ObjectPresenter
from bevlens.dashboard.presenters.tracks import TrackPresenter
from bevlens.dashboard.view import Edge, View
from bevlens.metrics import Side
from bevlens.metrics.data.sensors import Camera
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.scoring.task import other_side

ABOVE, SOLID, CAMERAS, PICTURE = "above", "3d", "cameras", "picture"
KINDS = {"labels": "Labels", "predictions": "Predictions", "TP": "True positives", "ignored": "Ignored"}
EXTRAS = {
    "captions": "Rings and captions",
    "both": "Both outlines of a match",
    "scores": "Scores",
    "velocity": "Velocity",
    "cut": "Under the score threshold",
}
COLOURINGS = {"outcome": "Outcome", "class": "Class"}
LIDAR, ROAD = "lidar", "road"
_LARGE_PX, _SIDE_PX = 1600, 800  # of photographs, in the main view and beside it


class Selection(NamedTuple):
    presenter: ObjectPresenter
    subject: Subject


class SceneModel:
    """It calls no widget, so it can be built for a live slider request."""

    def __init__(self, view: View) -> None:
        self.view, self.state, self.scenery, self.tasks = view, view.state, view.shared.scenery, view.drawn
        self.playlist = Playlist(view)
        self.frame, self.alone = self.playlist.frame, view.study.alone
        self.is_presenting = self.state.get("present", False)
        on_ground = [name for name, each in self.tasks.items() if not each.style.in_picture]
        self.cameras = self.scenery.cameras(self.frame) if on_ground else {}
        self.projections = {ABOVE: "Above", SOLID: "3D"} if on_ground else {}
        self.projections |= {CAMERAS: "Cameras"} if self.cameras else {}
        self.projections |= {PICTURE: "Image"} if len(on_ground) < len(self.tasks) else {}
        chosen = self.state.get("projection", "")
        self.projection = chosen if chosen in self.projections else next(iter(self.projections))
        self.in_view = [each for each in self.tasks.values() if each.style.in_picture == (self.projection == PICTURE)]
        # Stored as what is switched off, so that a layer which only some frames have comes back with them.
        self.off: list[str] = self.state.get("off", [], list[str])
        self.shown = [each for each in self.in_view if each.name not in self.off]
        self.objects = [view.objects[each.name] for each in self.shown if each.name in view.objects]
        has_photographs = any(camera.image for camera in self.cameras.values())
        self.has_side_view = self.projection == CAMERAS or (has_photographs and self.projection != PICTURE)

    @cached_property
    def selected(self) -> Selection | None:
        """The object that the viewer clicked, if it is on this frame."""
        clicked: tuple[str, Side, int] = ("", "label", 0)
        task, side, row = self.state.get("object", clicked, tuple[str, Side, int])
        if (presenter := self.view.objects.get(task)) is None:
            return None
        table = presenter.task.tables.of(side)
        is_here = 0 <= row < len(table) and table.frame[row] == presenter.own_frame(self.frame)
        return Selection(presenter, presenter.evidence.subject(side, row)) if is_here else None

    @cached_property
    def layer_titles(self) -> dict[str, str]:
        titles = {each.name: each.title for each in self.in_view}
        if self.projection != PICTURE:
            titles |= {ROAD: "Road"} if self.scenery.road_layers(self.frame, scene.names_of(self.shown)) else {}
            titles |= {} if self.scenery.lidar_points(self.frame) is None else {LIDAR: "Lidar"}
        return titles

    @property
    def sensor_fault(self) -> str | None:
        """Why a sensor file of this frame is not drawn. That is known only once the files are read."""
        _ = self.scenery.photograph(self.frame) if self.projection == PICTURE else self.layer_titles
        return self.scenery.faults.get(self.frame)

    @cached_property
    def tracks(self) -> tuple[TrackPresenter, int] | None:
        """The tracks that shown objects make up, with the frame's position in their task."""
        found = ((self.view.tracks_from(each.name), each.own_frame(self.frame)) for each in self.objects)
        return next(((tracks, frame) for tracks, frame in found if tracks), None)

    @cached_property
    def look(self) -> Look:
        kinds = self.state.get("kinds", list(KINDS), list[str])
        extras = self.state.get("extras", ["captions"], list[str])
        selected: list[tuple[str, Side, int]] = []
        if self.selected:
            presenter, (side, row, partner) = self.selected
            selected = [(presenter.name, *each) for each in ((side, row), (other_side(side), partner)) if each[1] >= 0]
        return Look(
            hidden=tuple(kind for kind in KINDS if kind not in kinds and not self.alone),
            extras=tuple(extra for extra in EXTRAS if extra in extras),
            by_class=bool(self.alone) or self.state.get("colour", "") == "class",
            has_outcomes=not self.alone,
            selected=tuple(selected),
        )

    @cached_property
    def layers(self) -> Layers:
        mode = "labels" if self.alone else self.state.get("cells", "")
        has_trails = self.state.get("trails", False) and self.tracks and self.tracks[1] >= 0
        layers = Layers(
            lidar=LIDAR in self.layer_titles and LIDAR not in self.off,
            road=ROAD not in self.off,
            look=self.look,
            cells=CellLook(mode if mode in MODES else "difference"),
            level=self.state.get("slice", -1),
            under=trails(self.tracks[0].points, self.tracks[1]) if has_trails and self.tracks else Drawing(),
        )
        return scene.together(self.shown, layers)

    @cached_property
    def cells(self) -> PaintedCells | None:
        return next(filter(None, (each.cells(self.frame, self.layers.cells) for each in self.shown)), None)

    @cached_property
    def mosaic(self) -> Mosaic:
        """Beside the main view, the enlarged camera makes room for a selected object's card."""
        has_room = self.projection == CAMERAS or self.is_presenting or not self.selected
        return mosaic(list(self.cameras.values()), self._enlarged() if has_room else None)

    def zoom_key(self, projection: str) -> str:
        """Each view keeps its own zoom, in its own units."""
        return "zoom" if projection == ABOVE else f"zoom_{projection}"

    def zoom(self, projection: str) -> tuple[float, ...] | None:
        """Left, right, bottom and top; in 3D, the camera's eye and the point that it looks at."""
        edges = self.state.get(self.zoom_key(projection), None, tuple[Edge, ...])
        return edges if edges and len(edges) == (6 if projection == SOLID else 4) else None

    def chart(self, projection: str = "") -> Chart:
        """The main view, or another view of the same frame."""
        projection = projection or self.projection
        drawn = self.scenery, self.shown, self.frame
        if projection == SOLID:
            return scene.space_chart(*drawn, self.layers)
        if projection == CAMERAS:
            width_px = _LARGE_PX if self.projection == CAMERAS else _SIDE_PX
            return scene.cameras_chart(*drawn, self.layers, self.mosaic, width_px)
        layers = replace(self.layers, zoom=self.zoom(projection))
        if projection == PICTURE:
            return scene.picture_chart(*drawn, layers)
        if self.cells and self._cut:
            layers = replace(layers, under=layers.under + self.cells.cut_line(*self._cut))
        return scene.frame_chart(*drawn, layers)

    def side_cut(self) -> Chart | None:
        """It has no boxes, so it shows every cell."""
        if not self.cells or not self._cut:
            return None
        return replace(self.cells, look=CellLook(self.cells.look.mode)).side_cut(*self._cut)

    @cached_property
    def _cut(self) -> tuple[int, int] | None:
        """The axis that the side cut runs along, and its index on the other."""
        along = self.state.get("cut", "none")
        if not self.cells or along not in ("x", "y") or self.projection != ABOVE or self.is_presenting:
            return None
        across = self.cells.result.task.layout.centres("yx".index(along))
        return "xy".index(along), int(np.abs(across - self.state.get("cut_at", 0.0)).argmin())

    def _enlarged(self) -> Camera:
        """The camera that the viewer chose; else the one that sees the selected object best; else the front one."""
        if camera := self.cameras.get(self.state.get("camera", "")):
            return camera
        if (chosen := self.selected) and (best := chosen.presenter.evidence.best_camera(chosen.subject, self.frame)):
            return best
        return min(self.cameras.values(), key=lambda each: abs(each.yaw_rad))


@memoized()
def scene_model(view: View) -> SceneModel:
    return SceneModel(view)

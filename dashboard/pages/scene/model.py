"""What the Scene page shows for a viewer's state: which frame, seen how, with which layers."""

from functools import cached_property

import numpy as np

from bevlens.dashboard.charts.scene import drawing
from bevlens.dashboard.charts.scene.bev import picture_chart
from bevlens.dashboard.charts.scene.cells import MODES, ColouredCells
from bevlens.dashboard.charts.scene.drawing import Drawing, Layers
from bevlens.dashboard.charts.scene.solid import solid_chart
from bevlens.dashboard.charts.style import Chart, Spec
from bevlens.dashboard.charts.tracks import trails
from bevlens.dashboard.pages.scene import object_card
from bevlens.dashboard.pages.scene.playlist import Playlist
from bevlens.dashboard.presenters.scene import frame_chart
from bevlens.dashboard.presenters.tracks import TrackPresenter
from bevlens.dashboard.view import View
from bevlens.metrics.runtime.memo import memoized

ABOVE, SOLID, PICTURE = "above", "3d", "picture"  # any other projection is the name of a camera
KINDS = {"labels": "Labels", "predictions": "Predictions", "TP": "True positives", "ignored": "Ignored"}
LIDAR = "lidar"


class SceneModel:
    """It calls no widget, so it can be built for a live slider request."""

    def __init__(self, view: View) -> None:
        self.view, self.state, self.scenery, self.tasks = view, view.state, view.shared.scenery, view.drawn
        self.playlist = Playlist(view)
        self.frame = self.playlist.frame
        self.is_presenting = self.state.get("present", False)
        self.selected = object_card.selection(view, self.frame)
        on_ground = [name for name, each in self.tasks.items() if not each.style.in_picture]
        cameras = self.scenery.cameras(self.frame) if set(on_ground) & set(view.objects) else {}
        self.projections = {ABOVE: "From above", SOLID: "3D"} if on_ground else {}
        self.projections |= {PICTURE: "Image"} if len(on_ground) < len(self.tasks) else {}
        self.projections |= {name: name for name in cameras}
        chosen = self.state.get("projection", "")
        self.projection = chosen if chosen in self.projections else next(iter(self.projections))
        self.camera = cameras.get(self.projection)
        self.in_view = [each for each in self.tasks.values() if each.style.in_picture == (self.projection == PICTURE)]
        # Stored as what is switched off, so that a layer which only some frames have comes back with them.
        self.off: list[str] = self.state.get("off", [], list[str])
        self.shown = [each for each in self.in_view if each.name not in self.off]
        self.objects = [each for each in self.shown if each.name in view.objects]

    @cached_property
    def layer_titles(self) -> dict[str, str]:
        has_lidar = self.projection in (ABOVE, SOLID) and self.scenery.lidar_points(self.frame) is not None
        return {each.name: each.title for each in self.in_view} | ({LIDAR: "Lidar"} if has_lidar else {})

    @cached_property
    def tracks(self) -> tuple[TrackPresenter, int] | None:
        """The tracks that shown objects make up, with the frame's position in their task."""
        found = ((self.view.tracks_from(each.name), each.own_frame(self.frame)) for each in self.objects)
        return next(((tracks, frame) for tracks, frame in found if tracks), None)

    @cached_property
    def layers(self) -> Layers:
        mode, kinds = self.state.get("cells", ""), self.state.get("kinds", list(KINDS), list[str])
        under = self.selected.halo() if self.selected else drawing.highlight([])
        if self.state.get("trails", False) and self.tracks and self.tracks[1] >= 0:
            under = trails(self.tracks[0].points, self.tracks[1]) + under
        return Layers(
            lidar=LIDAR in self.layer_titles and LIDAR not in self.off,
            hidden=tuple(kind for kind in KINDS if kind not in kinds),
            cells=mode if mode in MODES else "difference",
            level=self.state.get("slice", -1),
            under=under,
        )

    @cached_property
    def cells(self) -> ColouredCells | None:
        return next(filter(None, (each.cells(self.frame, self.layers.cells) for each in self.shown)), None)

    @property
    def photograph(self) -> Spec | None:
        """Of the camera in use, if there is one and its image file exists."""
        return self.scenery.photograph(self.camera.image) if self.camera else None

    def chart(self) -> Chart:
        frame, layers = self.frame, self.layers
        if self.projection == SOLID:
            traces = [trace for each in self.shown for trace in each.solids(frame, layers)]
            return solid_chart(traces, self.scenery.lidar_points(frame) if layers.lidar else None)
        if camera := self.camera:
            backdrop = Drawing(images=[self.photograph] if self.photograph else [])
            drawn = sum((each.through_camera(frame, layers, camera) for each in self.shown), backdrop)
            return picture_chart(drawn, *camera.size)
        return frame_chart(self.scenery, self.shown, frame, layers)

    def side_cut(self) -> Chart | None:
        along = self.state.get("cut", "none")
        if not self.cells or along not in ("x", "y") or self.projection != ABOVE or self.is_presenting:
            return None
        across = self.cells.result.task.layout.centres("yx".index(along))
        return self.cells.side_cut("xy".index(along), int(np.abs(across - self.state.get("cut_at", 0.0)).argmin()))


@memoized()
def scene_model(view: View) -> SceneModel:
    return SceneModel(view)

"""The Scene page's other views of a frame: in 3D, and through each camera."""

from collections.abc import Callable, Mapping
from typing import Any

import streamlit as st

from bevlens.dashboard.components import widgets
from bevlens.dashboard.components.chart import Click, chart
from bevlens.dashboard.figures import markup, rasters
from bevlens.dashboard.figures.bev import picture_figure
from bevlens.dashboard.figures.drawing import Drawing
from bevlens.dashboard.figures.scene import GROUND_TASKS, PICTURE_TASKS, Layers, coloured_cells, lidar_points
from bevlens.dashboard.figures.sensors import projected_boxes, solid_figure
from bevlens.dashboard.view import View
from bevlens.metrics.readers.sensors import Camera, cameras

ABOVE, SOLID, PICTURE = "above", "3d", "picture"


def choose(view: View, frame: int, is_presenting: bool) -> str:
    """One of the three constants, or the name of a camera."""
    tasks = view.run.tasks
    offered = {ABOVE: "From above", SOLID: "3D"} if any(name in tasks for name in GROUND_TASKS) else {}
    offered |= {PICTURE: "Image"} if any(name in tasks for name in PICTURE_TASKS) else {}
    offered |= {name: name for name in _cameras(view, frame)}
    if is_presenting or len(offered) == 1:
        return next(name for name in (view.state.get("projection", ""), *offered) if name in offered)
    return widgets.select(view.state, "projection", "View", offered, label_visibility="collapsed", width=128)


def show(
    view: View,
    projection: str,
    results: Mapping[str, Any],
    frame: int,
    layers: Layers,
    height: str,
    on_click: Callable[[Click], None],
) -> None:
    study = view.study
    objects = {
        name: (results[name], int(study.frames_in(results[name].task)[frame]))
        for name in view.object_tasks
        if name in results
    }
    if projection == SOLID:
        cells = coloured_cells(study, results.get("occupancy"), frame, layers.cells)
        chart(
            solid_figure(objects, cells, lidar_points(study, frame) if layers.lidar else None, layers.hidden),
            "solid",
            height,
        )
        return
    camera = _cameras(view, frame)[projection]
    photograph = study.memo.get(
        ("camera", frame, projection), lambda: camera.image and rasters.photograph(camera.image)
    )
    drawn = Drawing(images=[photograph[0]] if photograph else [])
    if "boxes" in objects:
        drawn += projected_boxes(*objects["boxes"], camera, layers.hidden)
    chart(picture_figure(drawn, *camera.size), "camera", height, on_click=on_click, view=projection)
    if not photograph:
        st.html(markup.remark("This camera's image is not there, so the boxes are drawn on a blank canvas."))


def _cameras(view: View, frame: int) -> dict[str, Camera]:
    study = view.study

    def found() -> dict[str, Camera]:
        each = cameras(study.labels["boxes"], study.project.companions, study.frames.names[frame])
        return {camera.name: camera for camera in each}

    return study.memo.get(("cameras", frame), found) if "boxes" in study.labels else {}

"""One frame with every task's layer on it. The Scene page, the comparison and the report all draw with this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bevlens.dashboard.charts.scene import drawing, rasters
from bevlens.dashboard.charts.scene.bev import bev_chart, picture_chart
from bevlens.dashboard.charts.scene.cells import ColouredCells
from bevlens.dashboard.charts.scene.drawing import Drawing
from bevlens.dashboard.charts.style import Chart
from bevlens.metrics.analysis.failures.causes import derived
from bevlens.metrics.data.image_boxes import image_sizes
from bevlens.metrics.readers.sensors import rig as sensors
from bevlens.metrics.scoring.objects.result import ObjectResult
from bevlens.metrics.study import Study

GROUND_TASKS = ("occupancy", "polylines", "boxes")  # in drawing order
PICTURE_TASKS = ("masks", "images")


@dataclass(frozen=True)
class Layers:
    lidar: bool = False
    hidden: Sequence[str] = ()  # see `drawing.batches`
    cells: str = "difference"
    layer: int | None = None  # of the occupancy grid; else the highest cell of each column
    under: Drawing = field(default_factory=Drawing)  # halos and trails, which go under the objects


def frame_chart(study: Study, results: Mapping[str, Any], frame: int, layers: Layers | None = None) -> Chart:
    """`results` are by task, and `frame` is a position in `study.frames`."""
    on_ground = not results or any(task in GROUND_TASKS for task in results)
    return (ground_chart if on_ground else camera_chart)(study, results, frame, layers or Layers())


def ground_chart(study: Study, results: Mapping[str, Any], frame: int, layers: Layers) -> Chart:
    window, drawn = opening_window(study), Drawing()
    if cells := coloured_cells(study, results.get("occupancy"), frame, layers.cells):
        drawn += cells.from_above(layers.layer, 1.0 if len(results) > 1 else 2.0)  # a backdrop, unless it is alone
    if layers.lidar:
        drawn += study.memo.get(("lidar", frame), lambda: _lidar(study, frame, window))
    drawn += layers.under
    for task in ("polylines", "boxes"):
        if task in results:
            drawn += _objects(study, results[task], frame, layers)
    return bev_chart(drawn, window)


def camera_chart(study: Study, results: Mapping[str, Any], frame: int, layers: Layers) -> Chart:
    cells = coloured_cells(study, results.get("masks"), frame, layers.cells)
    boxes = _objects(study, results["images"], frame, layers) if "images" in results else Drawing()
    photograph = study.memo.get(("photograph", frame), lambda: _photograph(study, frame))
    width, height = image_sizes(study.frames[frame : frame + 1])[0]
    if "images" in results and results["images"].task.labels.is_relative:
        width = height = 1.0
    elif not width > 0:
        corners = np.array([[64, 64], *(target["points"].max(axis=0) for target in boxes.targets)])
        width, height = cells.codes.shape[1::-1] if cells else photograph[1] if photograph else corners.max(axis=0)
    drawn = Drawing(images=[photograph[0] | {"sizex": width, "sizey": height}] if photograph else [])
    drawn += cells.over_picture(width, height) if cells else Drawing()
    return picture_chart(drawn + layers.under + boxes, float(width), float(height))


def coloured_cells(study: Study, result: Any, frame: int, mode: str) -> ColouredCells | None:
    index = -1 if result is None else int(study.frames_in(result.task)[frame])
    return ColouredCells.of(result, index, mode) if index >= 0 else None


def opening_window(study: Study) -> list[float]:
    """Left, right, bottom and top on screen: around the ego vehicle and nearly all the labels."""

    def window() -> list[float]:
        points = [np.array([[-8.0, -8.0], [8.0, 8.0]])]
        if grids := study.labels.get("occupancy"):
            points.append(grids.layout.columns_xy[[0, -1], [0, -1]])
        elif boxes := study.labels.get("boxes"):
            sample = boxes[:: 1 + len(boxes) // 20_000]
            points.append(np.quantile(sample.ego_xy, [0.03, 0.97], axis=0).clip(-80, 80) * 1.05)
        if lines := study.labels.get("polylines"):
            points.append(np.quantile(lines.vertices.xyz[:20_000, :2], [0.01, 0.99], axis=0) * 1.05)
        screen = drawing.on_screen(np.concatenate(points))
        return [round(float(edge), 1) for side in screen.T for edge in (side.min(), side.max())]

    return study.memo.get("window", window)


def _objects(study: Study, outcomes: ObjectResult, frame: int, layers: Layers) -> Drawing:
    """Remembered, since a slider moves one task and leaves the others as they are."""
    own = int(study.frames_in(outcomes.task)[frame])
    return derived(outcomes, "drawings", lambda: drawing.objects(outcomes, own, layers.hidden), (own, *layers.hidden))


def lidar_points(study: Study, frame: int) -> Any:
    labels = study.labels.get("boxes", next(iter(study.labels.values())))
    return sensors.lidar_points(labels, study.project.companions, study.frames.names[frame])


def _lidar(study: Study, frame: int, window: Sequence[float]) -> Drawing:
    points = lidar_points(study, frame)
    return Drawing() if points is None else rasters.lidar(points, window)


def _photograph(study: Study, frame: int) -> tuple[dict[str, Any], tuple[int, int]] | None:
    tables = (study.labels[task] for task in ("images", "masks") if task in study.labels)
    paths = (sensors.picture(labels, study.project.companions, study.frames.names[frame]) for labels in tables)
    path = next(filter(None, paths), None)
    return None if path is None else rasters.photograph(path)

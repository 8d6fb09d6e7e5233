"""Boxes through a camera, and boxes with voxels in 3D."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bevlens.dashboard.charts.scene import drawing
from bevlens.dashboard.charts.scene.cells import UNSCORED, ColouredCells
from bevlens.dashboard.charts.scene.drawing import Drawing
from bevlens.dashboard.charts.style import GRID, INK, OUTCOME_COLOURS, PAPER, Chart, escaped, figure, path, tinted
from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.geometry import projection
from bevlens.metrics.readers.sensors.rig import Camera
from bevlens.metrics.scoring.objects.result import ObjectResult

MOST_POINTS = 25_000


def projected_boxes(outcomes: ObjectResult, frame: int, camera: Camera, hidden: Sequence[str] = ()) -> Drawing:
    drawn = Drawing()
    for batch in drawing.batches(outcomes, frame, hidden):
        edges = projection.projected_edges(_corners(batch), camera.projection, camera.size)
        seen = projection.in_view(edges)
        strokes = [edge for edge in edges.reshape(-1, 2, 2) if np.isfinite(edge).all()]
        drawn.shapes += drawing.styled(path(strokes) or drawing.NO_CACHE, batch, is_line=True)
        for row, (left, top, right, bottom) in zip(batch.rows[seen], projection.outlines(edges)[seen], strict=True):
            around = np.array([[left, top], [right, top], [right, bottom], [left, bottom], [left, top]])
            drawn.targets.append(drawing.target("boxes", batch, int(row), around))
    return drawn


def solid_chart(
    results: dict[str, tuple[ObjectResult, int]],
    cells: ColouredCells | None,
    lidar: Floats | None,
    hidden: Sequence[str],
) -> Chart:
    """`results` holds each object task's outcomes with the frame's position in that task."""
    traces = [] if cells is None else _voxels(cells)
    if lidar is not None:
        traces.append(_points(lidar, tinted(INK, 0.5), 1))
    for name, (outcomes, frame) in results.items():
        traces += [_wires(name, batch) for batch in drawing.batches(outcomes, frame, hidden) if len(batch.rows)]
    ego = projection.box_corners(np.array([[0, 0, 0.8]]), np.array([[4.5, 1.9, 1.6]]), np.zeros(1))[0, projection.EDGES]
    traces.append(_lines(list(ego), {"color": INK, "width": 4}) | {"hoverinfo": "skip"})
    side = {"showbackground": False, "gridcolor": GRID, "zeroline": False, "showspikes": False}
    scene = {
        **{f"{name}axis": side | {"title": {"text": f"{name} (m)"}} for name in "xy"},
        "zaxis": {"visible": False},
        "aspectmode": "data",
        "bgcolor": PAPER,
        "camera": {"eye": {"x": -1.8, "y": -0.4, "z": 1.7}},
    }
    return figure(traces, scene=scene, margin=dict.fromkeys("lrtb", 0), dragmode="turntable")


def _corners(batch: drawing.Batch) -> Floats:
    boxes = batch.table[batch.rows].in_space("ego")
    return projection.box_corners(boxes.center, boxes.size, boxes.yaw)


def _wires(task: str, batch: drawing.Batch) -> dict[str, Any]:
    if task == "boxes":
        strokes = list(_corners(batch)[:, projection.EDGES].reshape(-1, 2, 3))
        owners = batch.rows.repeat(len(projection.EDGES))
    else:
        strokes, owners = [np.pad(batch.table.points(row), ((0, 0), (0, 1)))[:, :3] for row in batch.rows], batch.rows
    colour, is_label = OUTCOME_COLOURS[batch.outcome], batch.side == "label"
    line = {"color": tinted(colour, 0.55) if is_label else colour, "width": 6 if is_label else 3}
    names = [escaped(drawing.target(task, batch, int(row), np.empty((0, 2)))["text"]) for row in owners]
    hover = np.repeat(names, [len(stroke) + 1 for stroke in strokes]).tolist()
    return _lines(strokes, line) | {"hovertext": hover, "hoverinfo": "text"}


def _lines(strokes: Sequence[Floats], line: dict[str, Any]) -> dict[str, Any]:
    gap = np.full((1, 3), np.nan)
    x, y, z = np.concatenate([part for stroke in strokes for part in (stroke, gap)]).round(2).T
    return {"type": "scatter3d", "mode": "lines", "x": x, "y": y, "z": z, "line": line}


def _points(xyz: Floats, colour: str, size: float) -> dict[str, Any]:
    x, y, z = xyz[:: 1 + len(xyz) // MOST_POINTS, :3].astype(float).round(2).T
    marker = {"color": colour, "size": size, "symbol": "square"}
    return {"type": "scatter3d", "mode": "markers", "x": x, "y": y, "z": z, "marker": marker, "hoverinfo": "skip"}


def _voxels(cells: ColouredCells) -> list[dict[str, Any]]:
    layout, traces = cells.result.task.layout, []
    for code, (_, colour, opacity) in cells.styles.items():
        where = np.argwhere(cells.codes == code)
        if code > UNSCORED and len(where):
            centres = np.column_stack([layout.centres(axis)[where[:, axis]] for axis in range(3)])
            traces.append(_points(centres, tinted(colour, 0.06 + 1.2 * opacity), 2.2))
    return traces

"""Objects, voxels and lidar points in 3D."""

from collections.abc import Sequence

import numpy as np

from bevlens.dashboard.charts.scene.cells import UNSCORED, ColouredCells
from bevlens.dashboard.charts.scene.drawing import Batch, Table
from bevlens.dashboard.charts.style import GRID, INK, OUTCOME_COLOURS, PAPER, Chart, Spec, escaped, make_chart, tinted
from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.geometry import projection

MOST_POINTS = 25_000


def solid_chart(traces: Sequence[Spec], lidar: Floats | None) -> Chart:
    traces = [*traces] if lidar is None else [_points(lidar, tinted(INK, 0.5), 1), *traces]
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
    return make_chart(traces, scene=scene, margin=dict.fromkeys("lrtb", 0), dragmode="turntable")


def wire_trace(batch: Batch[Table], strokes: Sequence[Floats], rows: Ints) -> Spec:
    colour, is_label = OUTCOME_COLOURS[batch.outcome], batch.side == "label"
    line = {"color": tinted(colour, 0.55) if is_label else colour, "width": 6 if is_label else 3}
    hover = np.repeat([escaped(batch.caption(row)) for row in rows], [len(stroke) + 1 for stroke in strokes]).tolist()
    return _lines(strokes, line) | {"hovertext": hover, "hoverinfo": "text"}


def _lines(strokes: Sequence[Floats], line: Spec) -> Spec:
    gap = np.full((1, 3), np.nan)
    x, y, z = np.concatenate([part for stroke in strokes for part in (stroke, gap)]).round(2).T
    return {"type": "scatter3d", "mode": "lines", "x": x, "y": y, "z": z, "line": line}


def _points(xyz: Floats, colour: str, size: float) -> Spec:
    x, y, z = xyz[:: 1 + len(xyz) // MOST_POINTS, :3].astype(float).round(2).T
    marker = {"color": colour, "size": size, "symbol": "square"}
    return {"type": "scatter3d", "mode": "markers", "x": x, "y": y, "z": z, "marker": marker, "hoverinfo": "skip"}


def voxel_traces(cells: ColouredCells) -> list[Spec]:
    layout, traces = cells.result.task.layout, []
    for code, (_, colour, opacity) in cells.styles.items():
        where = np.argwhere(cells.codes == code)
        if code > UNSCORED and len(where):
            centres = np.column_stack([layout.centres(axis)[where[:, axis]] for axis in range(3)])
            traces.append(_points(centres, tinted(colour, 0.06 + 1.2 * opacity), 2.2))
    return traces

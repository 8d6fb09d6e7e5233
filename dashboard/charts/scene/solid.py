"""The 3D view: solid, lit and seen from behind the vehicle."""

import base64
from collections.abc import Sequence

import numpy as np

from bevlens.dashboard.charts.scene.drawing import Drawing
from bevlens.dashboard.charts.scene.rasters import HEIGHT_COLOURS, height_bands
from bevlens.dashboard.charts.style import MUTED, PAPER, Chart, Spec, make_chart, themed, tinted
from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.geometry.projection import box_corners

MOST_POINTS = 12_000  # of lidar: without a graphics card, each thousand takes some 10 ms to draw
_UNIT_M, _HALF_HEIGHT_M = 40.0, 30.0  # the camera's unit of length, and how far the view reaches up and down
_EYE_M, _CENTRE_M = (-27.0, 0.0, 21.0), (6.0, 0.0, 0.0)
_BOX_FACES = np.array([(4, 5, 6, 7), (0, 1, 5, 4), (1, 2, 6, 5), (2, 3, 7, 6), (3, 0, 4, 7)])
_LIGHT = {"ambient": 0.6, "diffuse": 0.62, "specular": 0, "fresnel": 0, "facenormalsepsilon": 0}
_EGO_COLOUR = themed("#56627a", "#f2f4f8")


def solid_chart(drawing: Drawing, reach_m: float, ground_m: float) -> Chart:
    """The axes are fixed, so the same camera shows the same place in every frame."""
    turn = np.linspace(0, 2 * np.pi, 91)
    circle = np.column_stack([np.cos(turn), np.sin(turn), 0 * turn])
    rings = [radius * circle + [0, 0, ground_m - 0.05] for radius in np.arange(20, min(reach_m, 200), 20)]
    centres, sizes = np.array([[0, 0, 0.55], [-0.3, 0, 1.2]]), np.array([[4.5, 1.9, 0.8], [2.4, 1.7, 0.5]])
    ego = boxes(box_corners(centres + np.array([0, 0, ground_m]), sizes, np.zeros(2)), _EGO_COLOUR)
    ranges = {
        "x": (-reach_m, reach_m),
        "y": (-reach_m, reach_m),
        "z": (ground_m - _HALF_HEIGHT_M, ground_m + _HALF_HEIGHT_M),
    }
    eye, centre = ({name: at / _UNIT_M for name, at in zip("xyz", each, strict=True)} for each in (_EYE_M, _CENTRE_M))
    scene = {
        **{f"{name}axis": {"visible": False, "showspikes": False, "range": span} for name, span in ranges.items()},
        "aspectmode": "manual",
        "aspectratio": {name: (high - low) / _UNIT_M for name, (low, high) in ranges.items()},
        "bgcolor": PAPER,
        "camera": {"eye": eye, "center": centre, "up": {"x": 0, "y": 0, "z": 1}},
        "dragmode": "turntable",
    }
    return make_chart(
        [ego, lines(rings, tinted(MUTED, 0.22), 1), *drawing.traces],
        scene=scene,
        margin=dict.fromkeys("lrtb", 0),
        paper_bgcolor=PAPER,
        meta={"targets": drawing.targets},
    )


def faces(polygons: Floats, colour: str, *, is_lit: bool = True) -> Spec:
    """`polygons` are (n, 3 or 4, 3), anticlockwise from outside."""
    count, corners, _ = polygons.shape
    triangles = (corners * np.arange(count)[:, None, None] + [[0, 1, 2], [0, 2, 3]][: corners - 2]).reshape(-1, 3)
    surface = {
        "type": "mesh3d",
        "color": colour,
        "flatshading": True,
        "lighting": _LIGHT if is_lit else _LIGHT | {"ambient": 1, "diffuse": 0},
        "lightposition": {"x": -30_000, "y": 20_000, "z": 100_000},
        "hoverinfo": "skip",
    }
    return _columns("xyz", polygons.reshape(-1, 3), "f4") | _columns("ijk", triangles, "i4") | surface


def boxes(corners: Floats, colour: str, keys: Sequence[object] = ()) -> Spec:
    """`corners` are (n, 8, 3). A key is the id of a box's target."""
    corners = corners.copy()
    corners[:, 4:, 2] = np.maximum(corners[:, 4:, 2], corners[:, :4, 2] + 0.4)  # a footprint becomes a slab
    return faces(corners[:, _BOX_FACES].reshape(-1, 4, 3), colour) | _picked(keys, [_BOX_FACES.size] * len(keys))


def lines(strokes: Sequence[Floats], colour: str, width: float = 2, keys: Sequence[object] = ()) -> Spec:
    gap = np.full((1, 3), np.nan)
    points = np.concatenate([gap, *(part for stroke in strokes for part in (stroke, gap))])[1:]
    trace = {"type": "scatter3d", "mode": "lines", "line": {"color": colour, "width": width}, "hoverinfo": "skip"}
    return _columns("xyz", points, "f4") | trace | _picked(keys, [len(stroke) + 1 for stroke in strokes])


def lidar(points: Floats) -> Drawing:
    """A trace for each band of height: Plotly takes far longer over a colour for each point."""
    kept = _thinned(points)
    points, bands = points[kept], height_bands(points)[kept]
    trace = {"type": "scatter3d", "mode": "markers", "hoverinfo": "skip"}
    return Drawing(
        traces=[
            _columns("xyz", points[bands == band], "f4")
            | trace
            | {"marker": {"color": tinted(colour, opacity), "size": 1.3, "symbol": "square"}}
            for band, (colour, opacity) in enumerate(HEIGHT_COLOURS)
        ]
    )


def _thinned(points: Floats) -> Ints:
    """The rows of one point in each small cube, which thins the dense rings near the sensor and keeps far objects."""
    if len(points) <= MOST_POINTS:
        return np.arange(len(points))
    cubes = np.floor(np.nan_to_num(points).clip(-500, 500) / 0.25).astype(np.int64) @ np.array([2**26, 2**13, 1])
    rows = np.unique(cubes, return_index=True)[1]
    return rows.take(np.linspace(0, len(rows) - 1, min(len(rows), MOST_POINTS)).astype(int))


def _picked(keys: Sequence[object], counts: Sequence[int]) -> Spec:
    """Plotly reports the vertex under the pointer, and chart.js looks up whose it is."""
    return {"hoverinfo": "none", "meta": {"ids": keys, "ends": np.cumsum(counts)}} if keys else {}


def _columns(names: str, rows: Floats | Ints, dtype: str) -> Spec:
    """In Plotly's binary form, which is quicker to write and to read than JSON's numbers."""
    columns = (base64.b64encode(column.astype(f"<{dtype}").tobytes()).decode() for column in rows.T)
    return {name: {"dtype": dtype, "bdata": text} for name, text in zip(names, columns, strict=True)}

"""The road map under a scene, in quiet tones."""

from collections.abc import Sequence

import numpy as np
import shapely

from bevlens.dashboard.charts.scene import solid
from bevlens.dashboard.charts.scene.drawing import Drawing, on_screen
from bevlens.dashboard.charts.scene.voxels import visible_faces
from bevlens.dashboard.charts.style import path, themed
from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.grids import GridLayout, Ids
from bevlens.metrics.data.sensors import RoadLayer

COLOURS = {
    "road": themed("#e2e6ee", "#272d3b"),
    "pavement": themed("#eff1f5", "#181d28"),
    "car_park": themed("#e7ebf2", "#1f2533"),
    "crossing": themed("#d0d6e2", "#384052"),
    "stop_line": themed("#d9dee8", "#2f3646"),
    "road_divider": themed("#a9a488", "#8a8468"),
    "lane_marking": themed("#a7b0c0", "#687389"),
}


def of_cells(ids: Ids, layout: GridLayout) -> RoadLayer:
    """The columns that hold a drivable cell, as rectangles."""
    quads, _ = visible_faces(np.asarray(np.isin(ids, layout.drivable).any(axis=2, keepdims=True), np.uint8))
    tops = quads[(quads[..., 2] == 1).all(axis=1)]
    return RoadLayer("road", True, list(tops[:, [0, 1, 2, 3, 0]] * layout.voxel_size + layout.origin))


def from_above(layers: Sequence[RoadLayer]) -> Drawing:
    shapes = []
    for layer in layers:
        outline = {"type": "path", "path": path([on_screen(each).round(2) for each in layer.paths]), "layer": "below"}
        fill = {"fillcolor": COLOURS[layer.kind], "fillrule": "nonzero", "line": {"width": 0}}
        shapes.append(outline | (fill if layer.is_area else {"line": {"color": COLOURS[layer.kind], "width": 1}}))
    return Drawing(shapes)


def solids(layers: Sequence[RoadLayer], ground_m: float) -> Drawing:
    """Level, and each layer a little over the one before it."""
    traces = []
    for place, layer in enumerate(layers):
        height, colour = ground_m - 0.03 * (len(layers) - place), COLOURS[layer.kind]
        paths = [np.column_stack([each[:, :2], np.full(len(each), height)]) for each in layer.paths]
        traces.append(
            solid.faces(_triangles(paths), colour, is_lit=False) if layer.is_area else solid.lines(paths, colour)
        )
    return Drawing(traces=traces)


def _triangles(rings: Sequence[Floats]) -> Floats:
    """(n, 3, 3). An anticlockwise ring is followed by its holes."""
    outlines = np.array([shapely.LinearRing(ring) for ring in rings])
    polygons = shapely.polygons(outlines, indices=np.maximum(np.cumsum(shapely.is_ccw(outlines)) - 1, 0))
    triangles = shapely.constrained_delaunay_triangles(shapely.make_valid(polygons, method="structure"))
    return shapely.get_coordinates(triangles, include_z=True).reshape(-1, 4, 3)[:, :3]

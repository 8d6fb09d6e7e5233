"""The road map under a scene, in quiet tones."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from bevlens.dashboard.charts.scene import solid
from bevlens.dashboard.charts.scene.drawing import Drawing, on_screen
from bevlens.dashboard.charts.scene.voxels import visible_faces
from bevlens.dashboard.charts.style import path, themed
from bevlens.metrics.data.arrays import Floats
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
_KERB = themed("#bcc4d2", "#465065")
_CELL_M = 0.25


def from_above(layers: Sequence[RoadLayer]) -> Drawing:
    shapes = []
    for layer in layers:
        outline = {"type": "path", "path": path([on_screen(each).round(2) for each in layer.paths]), "layer": "below"}
        fill = {"fillcolor": COLOURS[layer.kind], "fillrule": "nonzero", "line": {"width": 0}}
        shapes.append(outline | (fill if layer.is_area else {"line": {"color": COLOURS[layer.kind], "width": 1}}))
    return Drawing(shapes)


def solids(layers: Sequence[RoadLayer], reach_m: float, ground_m: float) -> Drawing:
    """Areas become cells, which need no triangulation. Their outlines hide the cells' steps."""
    side, areas = round(2 * reach_m / _CELL_M), [layer for layer in layers if layer.is_area]
    plan = np.zeros((side, side), np.uint8)
    for code, layer in enumerate(areas, 1):
        mask = Image.new("1", (side, side))
        pen, signed_areas = ImageDraw.Draw(mask), [_signed_area(ring) for ring in layer.paths]
        # The largest first, so that a hole is cut from its own area and not from an island inside it.
        for place in np.argsort(-np.abs(signed_areas)):
            cells = (layer.paths[place][:, 1::-1] + reach_m) / _CELL_M - 0.5
            pen.polygon(cells.round().ravel().tolist(), int(signed_areas[place] > 0))
        plan[np.asarray(mask)] = code
    quads, codes = visible_faces(plan[..., None], [(2, 1)])
    quads = quads * [_CELL_M, _CELL_M, 0] + [-reach_m, -reach_m, ground_m - 0.1]
    traces = [
        solid.faces(quads[codes == code], COLOURS[areas[code - 1].kind], is_lit=False) for code in np.unique(codes)
    ]
    for layer in layers:
        if not layer.is_area or layer.kind == "road":
            lines = [each * [1, 1, 0] + [0, 0, ground_m] for each in layer.paths]
            traces.append(solid.lines(lines, _KERB if layer.is_area else COLOURS[layer.kind], 2))
    return Drawing(traces=traces)


def _signed_area(ring: Floats) -> float:
    return float(ring[:-1, 0] @ ring[1:, 1] - ring[1:, 0] @ ring[:-1, 1]) / 2

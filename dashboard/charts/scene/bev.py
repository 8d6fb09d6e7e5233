"""The flat views: from above, and in a picture."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from bevlens.dashboard.charts.scene.drawing import Drawing, stroked
from bevlens.dashboard.charts.style import GRID, INK, MUTED, PAPER, Chart, Spec, make_chart

EGO = "M-0.95,-2.2L0.95,-2.2L0.95,1.3L0,2.5L-0.95,1.3Z"
_HIDDEN = {"visible": False}


def bev_chart(drawing: Drawing, window: Sequence[float]) -> Chart:
    """`window` is left, right, bottom and top in metres on screen; the plot widens it to keep the scale equal."""
    ego = {"type": "path", "path": EGO, "fillcolor": INK, "line": {"color": PAPER, "width": 1}}
    return flat_chart(_rings(max(map(abs, window))) + Drawing([ego]) + drawing, window)


def flat_chart(drawing: Drawing, window: Sequence[float]) -> Chart:
    """A window whose top is less than its bottom has y downward, as a picture does."""
    # Images go over the road and under the other shapes. Plotly drops one of two that have the same place and size.
    images = [image | {"x": image["x"] + 1e-6 * place, "layer": "above"} for place, image in enumerate(drawing.images)]
    return make_chart(
        [],
        shapes=[shape for shape in drawing.shapes if shape.get("path") != ""],
        images=images,
        xaxis=_HIDDEN | {"range": list(window[:2])},
        yaxis=_HIDDEN | {"range": list(window[2:]), "scaleanchor": "x"},
        margin=dict.fromkeys("lrtb", 0),
        plot_bgcolor=PAPER,
        paper_bgcolor=PAPER,
        dragmode="pan",
        hovermode=False,
        meta={"targets": drawing.targets},
    )


def outline_of(left: float, right: float, bottom: float, top: float) -> Spec:
    return {"type": "rect", "x0": left, "x1": right, "y0": bottom, "y1": top, "line": {"color": GRID, "width": 1}}


@lru_cache(32)
def _rings(reach_m: float) -> Drawing:
    spacing = 10.0 if reach_m <= 25 else 20.0 if reach_m <= 90 else 50.0
    radii = [spacing * ring for ring in range(1, min(int(reach_m / spacing) + 2, 6))]
    turn = np.linspace(0, 2 * np.pi, 73)
    circle = np.column_stack([np.cos(turn), np.sin(turn)])
    # On a diagonal, where they seldom lie on the road.
    captions = [
        {"type": "line", "line": {"width": 0}, "label": {"text": f"{radius:g} m", "font": {"size": 11, "color": MUTED}}}
        | dict.fromkeys(("x0", "x1", "y0", "y1"), round(-radius * 0.5**0.5, 2))
        for radius in radii[:3]
    ]
    return stroked([radius * circle for radius in radii], MUTED, 0.16) + Drawing(captions)

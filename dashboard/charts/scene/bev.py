"""The view from above, and the view through a camera."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from bevlens.dashboard.charts.scene.drawing import Drawing, stroked
from bevlens.dashboard.charts.style import INK, MUTED, PAPER, Chart, make_chart

EGO = "M-0.95,-2.2L0.95,-2.2L0.95,1.3L0,2.5L-0.95,1.3Z"
_HIDDEN = {"visible": False}


def bev_chart(drawing: Drawing, window: Sequence[float]) -> Chart:
    """`window` is left, right, bottom and top in metres on screen; the plot widens it to keep the scale equal."""
    reach = max(map(abs, window))
    radii = _ring_radii(reach)
    ego = {"type": "path", "path": EGO, "fillcolor": INK, "line": {"color": PAPER, "width": 1}}
    # Shapes' own labels cost less to redraw than annotations.
    label = {"type": "line", "line": {"width": 0}}
    captions = [
        label
        | {"x0": at, "x1": at, "y0": 0, "y1": 0, "label": {"text": f"{at:g} m", "font": {"size": 10, "color": MUTED}}}
        for at in radii[1::2]
    ]
    return _canvas(_rings(radii) + Drawing(captions) + drawing + Drawing([ego]), window[:2], window[2:])


def picture_chart(drawing: Drawing, width: float, height: float) -> Chart:
    """In pixels, with y downward."""
    border = {"type": "rect", "x0": 0, "x1": width, "y0": 0, "y1": height, "line": {"color": MUTED, "width": 0.5}}
    return _canvas(Drawing([border]) + drawing, [0, width], [height, 0])


def _canvas(drawing: Drawing, across: Sequence[float], upward: Sequence[float]) -> Chart:
    return make_chart(
        [],
        shapes=drawing.shapes,
        # Plotly drops one of two images that have the same place and size.
        images=[image | {"x": image["x"] + 1e-6 * place} for place, image in enumerate(drawing.images)],
        xaxis=_HIDDEN | {"range": list(across)},
        yaxis=_HIDDEN | {"range": list(upward), "scaleanchor": "x"},
        margin=dict.fromkeys("lrtb", 0),
        plot_bgcolor=PAPER,
        dragmode="pan",
        hovermode=False,
        meta={"targets": drawing.targets},
    )


def _ring_radii(reach_m: float) -> tuple[float, ...]:
    spacing = 10.0 if reach_m <= 90 else 25.0
    return tuple(spacing * ring for ring in range(1, min(int(reach_m / spacing) + 2, 9)))


@cache
def _rings(radii: tuple[float, ...]) -> Drawing:
    turn = np.linspace(0, 2 * np.pi, 61)
    return stroked([radius * np.column_stack([np.cos(turn), np.sin(turn)]) for radius in radii], MUTED, 0.18)

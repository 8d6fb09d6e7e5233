"""The sizes of labelled boxes."""

import numpy as np

from bevlens.dashboard.charts.style import INK, Chart, axis, class_palette, escaped, make_chart
from bevlens.metrics.analysis.label_statistics import Anchors, Sizes

MOST_POINTS = 2_500


def size_scatter(sizes: Sizes, anchors: Anchors) -> Chart:
    """An even sample of the labels by their first two sides, with the anchors as crosses."""
    stride = 1 + len(sizes.cls) // MOST_POINTS
    sides, cls = sizes.sides[::stride].round(3), sizes.cls[::stride]
    traces = [
        {
            "x": sides[cls == code, 0],
            "y": sides[cls == code, 1],
            "name": escaped(sizes.classes[code]),
            "mode": "markers",
        }
        | {"marker": {"color": class_palette(sizes.classes)[sizes.classes[code]], "size": 5, "opacity": 0.55}}
        for code in np.unique(cls)
    ]
    across, upward = sizes.names[:2]
    crosses = {
        "x": anchors.shapes[across].tolist(),
        "y": anchors.shapes[upward].tolist(),
        "name": "anchors",
        "mode": "markers",
    }
    return make_chart(
        [
            *traces,
            crosses | {"marker": {"color": INK, "size": 11, "symbol": "x", "line": {"color": "white", "width": 1}}},
        ],
        showlegend=len(traces) <= 14,
        xaxis=axis(f"{across.capitalize()} ({sizes.unit})", rangemode="tozero"),
        yaxis=axis(f"{upward.capitalize()} ({sizes.unit})", rangemode="tozero"),
    )

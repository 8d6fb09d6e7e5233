"""The sizes of labelled boxes."""

from bevlens.dashboard.charts.style import INK, PAGE, Chart, axis, class_palette, dot_trace, escaped, make_chart
from bevlens.metrics.analysis.label_statistics import Anchors, Sizes

MOST_POINTS = 2_500


def size_scatter(sizes: Sizes, anchors: Anchors) -> Chart:
    """An even sample of the labels by their first two sides, with the anchors as crosses."""
    stride = 1 + len(sizes.cls) // MOST_POINTS
    sides, cls = sizes.sides[::stride].round(3), sizes.cls[::stride]
    colours, (across, upward) = class_palette(sizes.classes), sizes.names[:2]
    traces = [
        dot_trace(*sides[cls == code, :2].T, color=colours[name], size=5, opacity=0.55) | {"name": escaped(name)}
        for code, name in enumerate(sizes.classes)
        if code in cls
    ]
    edge = {"color": PAGE, "width": 1}
    crosses = dot_trace(anchors.shapes[across], anchors.shapes[upward], color=INK, size=11, symbol="x", line=edge)
    return make_chart(
        [*traces, crosses | {"name": "anchors"}],
        showlegend=len(traces) <= 14,
        xaxis=axis(f"{across.capitalize()} ({sizes.unit})", rangemode="tozero"),
        yaxis=axis(f"{upward.capitalize()} ({sizes.unit})", rangemode="tozero"),
    )

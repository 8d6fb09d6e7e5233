"""Charts of counts: error histograms and the timeline."""

from collections.abc import Sequence

import numpy as np

from bevlens.dashboard.charts.style import (
    ACCENT,
    INK,
    OUTCOME_COLOURS,
    Chart,
    area_target,
    axis,
    faded,
    make_chart,
    path,
    whole_ticks,
)
from bevlens.metrics import Outcome
from bevlens.metrics.data.arrays import Floats, Ints

MOST_BARS = 400
WIDEST_BAR = 1 / 30  # of the timeline


def histogram(values: Floats, title: str, count_title: str = "Matches") -> Chart:
    values = values[np.isfinite(values)]
    counts, edges = np.histogram(values, 30, (0, max(float(values.max(initial=0)), 1e-3)))
    bars = {
        "type": "bar",
        "x": (edges[1:] + edges[:-1]) / 2,
        "y": counts,
        "marker": {"color": faded(ACCENT, 0.75)},
        "hovertemplate": "%{y:,} near %{x:.3g}<extra></extra>",
    }
    return make_chart([bars], bargap=0.08, xaxis=axis(title), yaxis=axis(count_title, **whole_ticks(counts.max())))


def timeline(counts: Ints, names: Sequence[str], first: int, current: int) -> Chart:
    """False positives and misses in each frame, stacked. Frames are numbered from `first`."""
    stride = -(-len(counts) // MOST_BARS)
    starts = np.arange(0, len(counts), stride)
    # Where frames outnumber pixels, a bar shows the worst frame of its stretch.
    worst = starts + np.array([counts[start : start + stride, 1:].sum(axis=1).argmax() for start in starts])
    false, missed = counts[worst, 1], counts[worst, 2]
    # A frame's bar stands over its place on the slider, however few the frames are.
    last = max(len(counts) - 1, 1)
    middle, half = starts + (stride - 1) / 2, min(stride, last * WIDEST_BAR) / 2
    left, right = middle - 0.8 * half, middle + 0.8 * half
    # Heights are shares of the tallest bar, so that the axes never change and a redraw touches only the shapes.
    tallest = max(int((false + missed).max()), 1) * 1.05

    def bars(low: Ints, high: Ints, colour: str) -> dict[str, object]:
        corners = np.stack([[left, low], [left, high], [right, high], [right, low]]).transpose(2, 0, 1) / [1, tallest]
        return {"type": "path", "path": path(list(corners)), "fillcolor": faded(colour, 0.8), "line": {"width": 0}}

    cursor = {"type": "rect", "x0": current - first - half, "x1": current - first + half, "y0": 0, "y1": 1}
    shapes = [
        cursor | {"fillcolor": faded(INK, 0.1), "line": {"color": INK, "width": 1}},
        bars(0 * false, false, OUTCOME_COLOURS[Outcome.FP]),
        bars(false, false + missed, OUTCOME_COLOURS[Outcome.FN]),
    ]
    targets = [
        area_target(first + frame, f"{names[frame]}: {fp:,} FP, {fn:,} FN", start, stop, -1, 2)
        for frame, fp, fn, start, stop in zip(worst, false, missed, left, right, strict=True)
    ]
    hidden = {"visible": False, "fixedrange": True}
    return make_chart(
        [],
        shapes=shapes,
        xaxis=hidden | {"range": [-half, last + half]},
        yaxis=hidden | {"range": [0, 1]},
        margin=dict.fromkeys("lrtb", 1),
        meta={"targets": targets},
    )

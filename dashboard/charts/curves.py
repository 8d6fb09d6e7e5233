"""Precision against recall."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bevlens.dashboard.charts.style import PAGE, Chart, Spec, axis, class_palette, escaped, line_trace, make_chart, path
from bevlens.metrics import ObjectResult
from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.scoring.counts import rates
from bevlens.metrics.scoring.curves import Curve

POINTS = 101
MOST_CLASSES = 20


class CurveAndPoint(NamedTuple):
    """A PR curve, and where the score threshold puts the model on it."""

    curve: Curve
    recall: float
    precision: float


def thinned(curve: Curve) -> tuple[Floats, Floats, Floats]:
    """Recall, the precision envelope and the score at about a hundred of the curve's steps."""
    if not len(curve.tp):
        return np.empty(0), np.empty(0), np.empty(0)
    steps = np.unique(np.linspace(0, len(curve.tp) - 1, POINTS).round().astype(int))
    kept = np.r_[0, steps, steps[-1]]
    recall, precision = (curve.tp[kept] / curve.labels).round(4), curve.envelope[kept].round(4)
    # From the axis and back down to it, so that the area under the line is the AP.
    recall[0] = precision[-1] = 0
    return recall, precision, curve.score[kept]


def curve_trace(curve: Curve, name: str, colour: str) -> Spec:
    """Each point's customdata is its score, for a click to set."""
    recall, precision, score = thinned(curve)
    hover = f"{escaped(name)}<br>recall %{{x:.3f}}, precision %{{y:.3f}}<br>score ≥ %{{customdata:.3f}}<extra></extra>"
    trace = line_trace(recall, precision, colour, customdata=score, name=escaped(name), hovertemplate=hover)
    trace["line"]["shape"] = "vh" if len(recall) <= POINTS else "linear"
    return trace


def pr_layout() -> Spec:
    scale = {"range": [-0.01, 1.03], "tickvals": [0, 0.25, 0.5, 0.75, 1], "automargin": False}
    return {
        "xaxis": axis("Recall", **scale),
        "yaxis": axis("Precision", **scale),
        "margin": {"l": 48, "r": 8, "t": 4, "b": 36},
    }


def drawn_classes(result: ObjectResult) -> dict[str, int]:
    """The classes that get a curve, by name: those with labels, or the commonest where they are many."""
    labels = result.matches.label_counts
    commonest = np.sort(np.argsort(-labels, kind="stable")[:MOST_CLASSES])
    return {result.task.classes[cls]: int(cls) for cls in commonest if labels[cls]}


def class_colours(result: ObjectResult) -> dict[str, str]:
    return {name: class_palette(result.task.classes)[name] for name in drawn_classes(result)}


def pr_curves(result: ObjectResult, *, hover: bool = True) -> Chart:
    """A curve per class, with a dot at the operating point. Without `hover` it is all shapes, and redraws sooner."""
    now, colours, traces, shapes = rates(*result.counts), class_palette(result.task.classes), [], []
    for name, cls in drawn_classes(result).items():
        trace = curve_trace(result.matches.curves[cls], name, colours[name])
        traces.append(trace)
        if not hover:
            shapes.append(_as_shape(trace))
        shapes.append(operating_point(now["recall"][cls], now["precision"][cls], colours[name]))
    return make_chart(traces if hover else [], shapes=shapes, **pr_layout())


def overlaid(curves: Sequence[tuple[str, CurveAndPoint, str]]) -> Chart:
    """Each entry is a name, a curve and a colour."""
    traces = [curve_trace(each.curve, name, colour) for name, each, colour in curves]
    dots = [operating_point(each.recall, each.precision, colour) for _, each, colour in curves]
    return make_chart(traces, shapes=dots, **pr_layout())


def operating_point(recall: float, precision: float, colour: str) -> Spec:
    """An undefined point is placed outside the axes, so that the chart keeps the same shapes."""
    x, y = (recall, precision) if np.isfinite(recall + precision) else (-1, -1)
    size = {"xsizemode": "pixel", "ysizemode": "pixel", "x0": -5, "x1": 5, "y0": -5, "y1": 5}
    paint = {"fillcolor": colour, "line": {"color": PAGE, "width": 1.5}}
    return {"type": "circle", "xanchor": x, "yanchor": y} | size | paint


def _as_shape(trace: Spec) -> Spec:
    x, y = trace["x"], trace["y"]
    if trace["line"]["shape"] == "vh":
        x, y = x.repeat(2)[:-1], y.repeat(2)[1:]
    outline = np.column_stack([x, y]) if len(x) else np.full((1, 2), -1.0)
    return {"type": "path", "path": path([outline]), "line": {"color": trace["line"]["color"], "width": 2}}

"""Precision against recall."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bevlens.dashboard.charts import style
from bevlens.dashboard.charts.style import PAGE, Chart, Spec, axis, class_palette, escaped, line_trace, make_chart
from bevlens.metrics import ObjectResult
from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.scoring.counts import Count, rates
from bevlens.metrics.scoring.curves import Curve

POINTS = 101
MOST_CLASSES = 20
SHARE_AXIS: Spec = {"range": [-0.01, 1.03], "tickvals": [0, 0.25, 0.5, 0.75, 1]}


class CurveAndPoint(NamedTuple):
    """A PR curve, and the counts at the score threshold, which put the model on it."""

    curve: Curve
    tp: Count
    fp: Count
    fn: Count


def of_class(result: ObjectResult, name: str) -> CurveAndPoint:
    """Of all classes pooled, for a name that is none of them."""
    if name not in result.task.classes:
        return CurveAndPoint(result.matches.pooled_curve, *(count.sum() for count in result.counts))
    cls = result.task.classes.index(name)
    return CurveAndPoint(result.matches.curves[cls], *(count[cls] for count in result.counts))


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


def _trace(curve: Curve, name: str, colour: str) -> Spec:
    """Each point's customdata is its score, for a click to set."""
    recall, precision, score = thinned(curve)
    hover = f"{escaped(name)}<br>recall %{{x:.3f}}, precision %{{y:.3f}}<br>score ≥ %{{customdata:.3f}}<extra></extra>"
    trace = line_trace(recall, precision, colour, customdata=score, name=escaped(name), hovertemplate=hover)
    trace["line"]["shape"] = "vh" if len(recall) <= POINTS else "linear"
    return trace


def class_colours(result: ObjectResult) -> dict[str, str]:
    """Of the classes that get a curve: those with labels, or the commonest where they are many."""
    labels, names = result.matches.label_counts, result.task.classes
    commonest = np.sort(np.argsort(-labels, kind="stable")[:MOST_CLASSES])
    return {names[cls]: class_palette(names)[names[cls]] for cls in commonest if labels[cls]}


def pr_curves(result: ObjectResult, *, hover: bool = True) -> Chart:
    """A curve per class."""
    return overlaid([(name, of_class(result, name), colour) for name, colour in class_colours(result).items()], hover)


def overlaid(curves: Sequence[tuple[str, CurveAndPoint, str]], hover: bool = True) -> Chart:
    """Each entry is a name, a curve and a colour. Without `hover` the chart is all shapes, and redraws sooner."""
    traces, dots = [_trace(each.curve, name, colour) for name, each, colour in curves], []
    for _, (_, *counts), colour in curves:
        now = rates(*counts)
        dots.append(operating_point(float(now["recall"]), float(now["precision"]), colour))
    scale = SHARE_AXIS | {"automargin": False}
    return make_chart(
        traces if hover else [],
        shapes=dots if hover else [*map(_as_shape, traces), *dots],
        xaxis=axis("Recall", **scale),
        yaxis=axis("Precision", **scale),
        margin={"l": 48, "r": 8, "t": 4, "b": 36},
    )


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
    return style.path_shape([outline], trace["line"]["color"], 2)

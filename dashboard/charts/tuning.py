"""Metrics against each threshold, with a line or a dot where the sliders stand."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bevlens.dashboard import terms
from bevlens.dashboard.charts.curves import SHARE_AXIS, operating_point
from bevlens.dashboard.charts.style import (
    ACCENT,
    GRID,
    INK,
    MUTED,
    OUTCOME_COLOURS,
    PAGE,
    Chart,
    Spec,
    axis,
    escaped,
    faded,
    line_trace,
    make_chart,
    tinted,
)
from bevlens.metrics import Outcome
from bevlens.metrics.analysis.tuning.sweeps import Reliability, ThresholdSweep
from bevlens.metrics.scoring.measures import Measure

RATE_COLOURS = {"precision": OUTCOME_COLOURS[Outcome.FP], "recall": OUTCOME_COLOURS[Outcome.FN], "f1": INK}
SCORE = "Score threshold"
_F1_SCALE = [[at, tinted(ACCENT, strength, PAGE)] for at, strength in ((0, 0.04), (0.5, 0.25), (0.8, 0.6), (1, 1))]


def rates_against_score(table: pd.DataFrame, score: float) -> Chart:
    """`table` comes from `against_score`."""
    traces = [_line(table.index, table[key], terms.title(key), colour) for key, colour in RATE_COLOURS.items()]
    return make_chart(
        traces, xaxis=axis(SCORE, nticks=6), yaxis=axis(**SHARE_AXIS), shapes=_mark(score), hovermode="x unified"
    )


def false_positives_against_score(table: pd.DataFrame, score: float) -> Chart:
    values = table["fp_per_frame"].where(table["fp"] > 0)
    trace = _line(table.index, values, "FP per frame", OUTCOME_COLOURS[Outcome.FP], ".3~g")
    span = [table.index[0], table.index[-1]]
    upward = axis(type="log", dtick="D2" if values.max() < 300 * values.min() else 1, tickformat="~g")
    return make_chart(
        [trace], xaxis=axis(SCORE, range=span, nticks=6), yaxis=upward, shapes=_mark(score), hovermode="x unified"
    )


def with_solution(against: Chart, score: float) -> Chart:
    """A chart against score, with a line where the solver would put the threshold."""
    colour = OUTCOME_COLOURS[Outcome.TP]
    label = {"text": " solved", "textposition": "end", "textangle": 0, "xanchor": "left", "yanchor": "top"}
    solved = {"line": {"color": colour, "width": 2}, "label": label | {"font": {"color": colour}}}
    shapes = against["layout"]["shapes"] + [line | solved for line in _mark(score)]
    return against | {"layout": against["layout"] | {"shapes": shapes}}


def ap_against_threshold(
    sweep: ThresholdSweep, measure: Measure, threshold: float, colours: Mapping[str, str], *, mean: bool = True
) -> Chart:
    """A line for each class in `colours`; with `mean`, they are thin and mAP is drawn over them."""
    ap = sweep.ap()
    traces = [_line(ap.index, ap[name], name, colour, width=1 if mean else 2) for name, colour in colours.items()]
    if mean:
        traces.append(_line(sweep.values, sweep.mean_ap(), "mAP", INK, width=2.5))
    across = axis(
        _threshold_title(measure), range=[0, sweep.values[-1]], **({"dtick": 45} if measure.unit == "°" else {})
    )
    hovermode = "x unified" if len(traces) <= 12 else "closest"
    return make_chart(traces, xaxis=across, yaxis=axis(**SHARE_AXIS), shapes=_mark(threshold), hovermode=hovermode)


def iou_against_score(iou: pd.DataFrame, now: pd.DataFrame, colours: Mapping[str, str]) -> Chart:
    """A line for each layer in `colours`, with a dot at its `score` and `IoU` in `now`."""
    traces = [_line(iou.index, iou[name], name, colour) for name, colour in colours.items()]
    dots = [operating_point(now["score"][name], now["IoU"][name], colour) for name, colour in colours.items()]
    across = axis("Probability threshold", range=[0, 1], nticks=6)
    return make_chart(traces, xaxis=across, yaxis=axis("IoU", **SHARE_AXIS), shapes=dots, hovermode="x unified")


def f1_heat_map(grid: pd.DataFrame, measure: Measure, score: float, threshold: float) -> Chart:
    """`grid` comes from `ThresholdSweep.f1_grid`."""
    scores, values = grid.columns.to_numpy(float), grid.index.to_numpy(float)
    cells = {
        "type": "heatmap",
        "x": scores,
        "y": values,
        "z": grid.to_numpy().round(3),
        "colorscale": _F1_SCALE,
        "colorbar": {"thickness": 8, "outlinewidth": 0, "xpad": 4, "ypad": 0, "tickfont": {"size": 11}},
        "hovertemplate": f"F1 %{{z:.3f}}<br>score ≥ %{{x}}, {measure.title} %{{y}}{measure.unit}<extra></extra>",
    }
    dot = operating_point(score, threshold, PAGE) | {"line": {"color": INK}}
    return make_chart(
        [cells], xaxis=axis(SCORE, showgrid=False), yaxis=axis(_threshold_title(measure), showgrid=False), shapes=[dot]
    )


def reliability_diagram(found: Reliability, score: float) -> Chart:
    """Precision against score. The pale bars are each band's share of the predictions."""
    bins = found.bins[found.bins["predictions"] > 0]
    shares = {
        "type": "bar",
        "x": ((bins["low"] + bins["high"]) / 2).to_numpy(),
        "marker": {"color": GRID},
        "y": (bins["predictions"] / bins["predictions"].sum()).to_numpy(),
        "hoverinfo": "skip",
        "width": 0.94 * (bins["high"] - bins["low"]).to_numpy(),
    }
    ideal = {"x": [0, 1], "y": [0, 1], "mode": "lines", "line": {"color": MUTED, "width": 1, "dash": "dash"}}
    observed = _line(bins["score"], bins["precision"], "", ACCENT) | {
        "mode": "lines+markers",
        "marker": {"size": 8},
        "customdata": bins["predictions"].to_numpy(),
        "hovertemplate": "%{customdata:,} predictions<br>mean score %{x:.3f}, precision %{y:.3f}<extra></extra>",
    }
    return make_chart(
        [shares, ideal | {"hoverinfo": "skip"}, observed],
        xaxis=axis("Score", range=[0, 1]),
        yaxis=axis("Precision", **SHARE_AXIS),
        shapes=_mark(score),
    )


def _line(x: ArrayLike, y: ArrayLike, name: str, colour: str, form: str = ".3f", width: float = 2) -> Spec:
    hover = f"%{{y:{form}}}"
    return line_trace(x, np.asarray(y, float).round(6), colour, width, name=escaped(name), hovertemplate=hover)


def _mark(x: float) -> list[Spec]:
    place = {"type": "line", "x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "paper"}
    return [place | {"line": {"color": faded(ACCENT, 0.55), "width": 2, "dash": "4px,3px"}}] if np.isfinite(x) else []


def _threshold_title(measure: Measure) -> str:
    return f"{measure.title} ({measure.unit.strip()})" if measure.unit else measure.title

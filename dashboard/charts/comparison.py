"""Runs side by side, and their differences with intervals, as charts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bevlens.dashboard import terms
from bevlens.dashboard.charts.style import (
    INK,
    MUTED,
    OUTCOME_COLOURS,
    RUN_COLOURS,
    Chart,
    Spec,
    axis,
    dot_trace,
    escaped,
    make_chart,
    whole_ticks,
)
from bevlens.dashboard.terms import interval, signed
from bevlens.metrics import Comparison, Outcome
from bevlens.metrics.analysis.bootstrap.differences import Differences

BETTER, WORSE, UNSURE = (OUTCOME_COLOURS[outcome] for outcome in (Outcome.TP, Outcome.FP, Outcome.IGNORED))
DIFFERENCE_KEY = {"better": BETTER, "worse": WORSE, "no clear difference": UNSURE}
MOST_ROWS = 20
_LONGEST_NAME = 24


def run_colours(comparison: Comparison) -> dict[str, str]:
    """The baseline is grey."""
    others = RUN_COLOURS[1:]
    return {comparison.baseline: RUN_COLOURS[0]} | {
        name: others[place % len(others)] for place, name in enumerate(comparison.candidates)
    }


def class_chart(differences: Differences) -> Chart:
    return difference_chart(differences.classes, f"Change in {terms.title(differences.baseline.class_metric)}")


def difference_chart(table: pd.DataFrame, title: str, *, whole: bool = False) -> Chart:
    """A dot and its interval for each row. `whole` is for counts of failures, where fewer is better."""
    table = table.dropna(subset="difference")
    if len(table) > MOST_ROWS:
        title += f": largest {MOST_ROWS} of {len(table):,}"
        table = table.loc[table["difference"].abs().nlargest(MOST_ROWS).index].sort_values("difference")
    rises, falls = table["low"] > 0, table["high"] < 0
    better, worse = (falls, rises) if whole else (rises, falls)
    places, form = np.arange(len(table)), "{:,.0f}" if whole else "{:.3f}"

    def hover(name: object, row: "pd.Series[float]") -> str:
        change = f"{form.format(row['baseline'])} → {form.format(row['candidate'])}, {signed(row['difference'], whole)}"
        text = f"{escaped(name)}<br>{change}<br>95% interval {interval(row, whole)}"
        return text if whole else f"{text}<br>{row['labels']:,.0f} labelled"

    hovers = np.array([hover(name, row) for name, row in table.iterrows()], object)
    groups = ((better, BETTER, "circle"), (worse, WORSE, "diamond"), (~better & ~worse, UNSURE, "circle-open"))
    traces = [
        {
            "x": table["difference"][which].to_numpy(),
            "y": places[which],
            "text": hovers[which],
            "mode": "markers",
            "hovertemplate": "%{text}<extra></extra>",
            "marker": {"color": colour, "size": 9, "symbol": symbol, "line": {"width": 1.5, "color": colour}},
            "error_x": {"array": (table["high"] - table["difference"])[which].to_numpy(), "color": colour, "width": 0},
        }
        for which, colour, symbol in groups
    ]
    names = [str(name).replace("_", " ") if whole else str(name) for name in table.index]
    ticks = [escaped(terms.shortened(name, _LONGEST_NAME)) for name in names]
    zero: Spec = {"zeroline": True, "zerolinecolor": INK, "rangemode": "tozero", "tickangle": 0, "nticks": 6}
    reach = table[["difference", "low", "high"]].abs().max().max()
    return make_chart(
        traces,
        xaxis=axis(escaped(title), **zero, **(whole_ticks(reach) if whole else {"tickformat": "~f"})),
        yaxis=axis(tickvals=places, ticktext=ticks, range=[max(len(table), 1) - 0.5, -0.5], ticklabelstandoff=4),
    )


def accuracy_against_speed(comparison: Comparison) -> Chart | None:
    """None unless at least two runs state their speed."""
    speeds, colours = comparison.speeds(), run_colours(comparison)
    if len(speeds) < 2:
        return None
    values = [comparison.headline(run).value for run in speeds]
    name = escaped(comparison.headline(comparison.baseline).name)
    dots = dot_trace(list(speeds.values()), values, size=13, color=[colours[run] for run in speeds]) | {
        "text": [escaped(terms.shortened(run, _LONGEST_NAME)) for run in speeds],
        "mode": "markers+text",
        "textposition": "top center",
        "textfont": {"color": MUTED},
        "cliponaxis": False,
        "hovertemplate": f"%{{text}}<br>{name} %{{y:.3f}} at %{{x:.3g}} FPS<extra></extra>",
    }
    return make_chart(
        [dots],
        xaxis=axis("Frames per second", range=_padded(list(speeds.values()), 1.0)),
        yaxis=axis(name, range=_padded(values, 0.02)),
    )


def _padded(values: Sequence[float], least: float) -> list[float]:
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    room = max((high - low) / 2, least)
    return [max(low - room, 0), high + room]

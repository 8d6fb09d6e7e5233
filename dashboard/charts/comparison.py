"""Runs side by side, and their differences with intervals, as charts."""

from collections.abc import Mapping, Sequence
from colorsys import hls_to_rgb
from itertools import cycle
from typing import NamedTuple

import numpy as np
import pandas as pd

from bevlens.dashboard import terms
from bevlens.dashboard.charts.style import (
    CLASS_COLOURS,
    INK,
    MUTED,
    OUTCOME_COLOURS,
    RUN_COLOURS,
    Chart,
    Spec,
    axis,
    class_palette,
    dot_trace,
    escaped,
    line_trace,
    make_chart,
    themed,
    whole_ticks,
)
from bevlens.dashboard.terms import interval, signed
from bevlens.metrics import Comparison, Outcome
from bevlens.metrics.analysis.bootstrap.differences import Differences
from bevlens.metrics.scoreboard import Scoreboard

BETTER, WORSE, UNSURE = (OUTCOME_COLOURS[outcome] for outcome in (Outcome.TP, Outcome.FP, Outcome.IGNORED))
DIFFERENCE_KEY = {"better": BETTER, "worse": WORSE, "no clear difference, or too few scenes to tell": UNSURE}
MOST_ROWS = 20
_LONGEST_NAME = 24


class Trend(NamedTuple):
    chart: Chart
    colours: Mapping[str, str]  # of its lines


def run_colours(board: Scoreboard) -> dict[str, str]:
    """The baseline is grey. Many runs go round the colour wheel in order, darker and lighter by turns."""
    grey, *own = RUN_COLOURS
    if len(board.candidates) <= len(own):
        return {board.baseline: grey} | dict(zip(board.candidates, own, strict=False))
    names = [name for name in board.in_order if name != board.baseline]
    wheel = (_hue(0.78 * (1 - place / (len(names) - 1)), place % 2) for place in range(len(names)))
    return {board.baseline: grey} | dict(zip(names, wheel, strict=True))


def metric_trends(board: Scoreboard) -> Trend:
    table = board.by_step.rename(columns=terms.title)
    return _trend(board, table, dict(zip(table.columns, cycle(CLASS_COLOURS))))


def class_trends(board: Scoreboard) -> Trend:
    """Of too many classes, those that vary most."""
    table, palette = board.by_class.T, class_palette(tuple(board.cards[board.baseline].live_classes().index))
    varied = (table.max() - table.min()).nlargest(len(CLASS_COLOURS)).index
    return _trend(board, table, {name: palette[name] for name in table.columns if name in varied})


def charted_rows(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of `difference_chart`, from the top."""
    table = table.dropna(subset="difference")
    if len(table) <= MOST_ROWS:
        return table
    return table.loc[table["difference"].abs().nlargest(MOST_ROWS).index].sort_values("difference")


def class_chart(differences: Differences) -> Chart:
    return difference_chart(differences.classes, f"Change in {terms.title(differences.baseline.class_metric)}")


def difference_chart(table: pd.DataFrame, title: str, *, whole: bool = False) -> Chart:
    """A dot and its interval for each row. `whole` is for counts of failures, where fewer is better."""
    if (count := table["difference"].count()) > MOST_ROWS:
        title += f": largest {MOST_ROWS} of {count:,}"
    table = charted_rows(table)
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
            "cliponaxis": False,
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
    if reach < 1e-4 and not whole:  # rounding errors would fill the chart
        zero["range"] = [-0.01, 0.01]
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


def _trend(board: Scoreboard, table: pd.DataFrame, colours: Mapping[str, str]) -> Trend:
    """A line over the runs for each coloured column, with a star at its best."""
    places, runs, traces = np.array(board.steps or range(len(table))), [escaped(run) for run in table.index], []
    for name, colour in colours.items():
        values = table[name].to_numpy(float)
        is_best = (values == table[name].max()) & (table[name].max() > table[name].min())
        marker = {"color": colour, "size": np.where(is_best, 13, 5), "symbol": np.where(is_best, "star", "circle")}
        hover = f"%{{text}}<br>{escaped(name)} %{{y:.3f}}<extra></extra>"
        line = line_trace(places, values, colour, mode="lines+markers", text=runs, hovertemplate=hover)
        traces.append(line | {"marker": marker | {"opacity": 1, "line": {"width": 0}}})
    names = [escaped(terms.shortened(run, _LONGEST_NAME)) for run in table.index]
    across = axis("Step") if board.steps else axis(tickvals=places, ticktext=names)
    return Trend(make_chart(traces, xaxis=across, yaxis=axis()), colours)


def _hue(hue: float, is_lighter: int) -> str:
    def colour(lightness: float) -> str:
        return "#" + bytes(round(255 * part) for part in hls_to_rgb(hue, lightness + 0.18 * is_lighter, 0.7)).hex()

    return themed(colour(0.34), colour(0.48))


def _padded(values: Sequence[float], least: float) -> list[float]:
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    room = max((high - low) / 2, least)
    return [max(low - room, 0), high + room]

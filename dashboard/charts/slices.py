"""Recall, precision and the headline metric, bin by bin."""

import re
import textwrap

import pandas as pd

from bevlens.dashboard import terms
from bevlens.dashboard.charts.style import ACCENT, OUTCOME_COLOURS, Chart, area_target, axis, escaped, faded, make_chart
from bevlens.metrics import Outcome

MOST_BINS = 16
_NARROWEST = 10  # letters under a bin; with less room its name is slanted
# Recall falls with misses and precision with false positives, so each has that outcome's colour.
_COLOURS = {
    "recall": OUTCOME_COLOURS[Outcome.FN],
    "precision": OUTCOME_COLOURS[Outcome.FP],
    "mAP": ACCENT,
    "mIoU": ACCENT,
}


def slice_bars(table: pd.DataFrame) -> Chart:
    """Of too many bins, those with the lowest recall. A bin's target id is its name."""
    keys = [key for key in _COLOURS if key in table and table[key].notna().any()]
    if table.get("labels", pd.Series()).any():
        table = table[table["labels"] > 0]
    if len(table) > MOST_BINS:
        table = table.sort_values(keys[0], kind="stable")[:MOST_BINS]
    places, counted = list(range(len(table))), table["labels"] if "labels" in table else table["tp"] + table["fp"]
    bars = [
        {
            "type": "bar",
            "name": terms.title(key),
            "x": places,
            "y": table[key].to_numpy().round(4),
            "texttemplate": "%{y:.2f}" if len(table) <= 6 else "",
            "textposition": "outside",
            "cliponaxis": False,
            "marker": {"color": faded(_COLOURS[key], 0.8)},
        }
        for key in keys
    ]
    texts = (", ".join(f"{terms.title(key)} {terms.shown(key, table[key].iloc[x])}" for key in keys) for x in places)
    targets = [
        area_target(name, f"{name}: {text}", x - 0.5, x + 0.5, 0, 1.1)
        for x, name, text in zip(places, table.index, texts, strict=True)
    ]
    width = 90 // max(len(table), 1)
    ticks = [_tick(str(name), count, width) for name, count in counted.items()]
    return make_chart(
        bars,
        showlegend=True,
        hovermode=False,
        bargap=0.3,
        xaxis=axis(
            tickvals=places,
            ticktext=ticks,
            showgrid=False,
            ticklabeloverflow="allow",
            tickangle=0 if width >= _NARROWEST else -35,
        ),
        yaxis=axis(range=[0, 1.16]),  # room for the metric over a full bar
        meta={"targets": targets},
    )


def _tick(name: str, count: float, width: int) -> str:
    if width < _NARROWEST:
        return f"{escaped(terms.shortened(name, 20))} ({count:,.0f})"
    lines = textwrap.wrap(re.sub(r"(?<=[a-z])[._](?=[a-z])", " ", name), width, max_lines=3, placeholder="…")
    return "<br>".join([*map(escaped, lines), f"n = {count:,.0f}"])

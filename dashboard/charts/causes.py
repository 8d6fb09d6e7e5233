"""How often each cause occurs and what it costs, and where around the vehicle failures happen."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bevlens.dashboard import terms
from bevlens.dashboard.charts.scene.bev import bev_chart
from bevlens.dashboard.charts.scene.drawing import Drawing
from bevlens.dashboard.charts.style import ACCENT, MUTED, OUTCOME_COLOURS, Chart, area_target, axis, faded, make_chart
from bevlens.metrics import Outcome
from bevlens.metrics.data.arrays import Ints


def cause_bars(counts: pd.DataFrame, costs: "pd.Series[float]", chosen: Sequence[str] = ()) -> Chart:
    """Counts on the left and costs on the right, the costliest cause first. A row's target id is its cause."""
    table = counts.assign(cost=costs.fillna(0))[counts.sum(axis=1) > 0].sort_values("cost", kind="stable")
    rows, total = np.arange(len(table)), (table["fp"] + table["fn"]).to_numpy()
    opacity = [0.9 if not chosen or cause in chosen else 0.25 for cause in table.index]
    # One axis holds both panels, each scaled to its longest bar, so that a whole row answers a click.
    per_count, per_cost = 0.72 / max(total.max(initial=0), 1), 0.62 / max(table["cost"].to_numpy().max(initial=0), 1e-9)

    def bars(lengths: object, base: object, colour: str, text: list[str]) -> dict[str, object]:
        words = {"text": text, "textposition": "outside", "cliponaxis": False, "constraintext": "none"}
        marker = {"color": colour, "opacity": opacity}
        return {"type": "bar", "orientation": "h", "y": rows, "x": lengths, "base": base, "marker": marker, **words}

    fp, fn, cost = (table[name].to_numpy() for name in ("fp", "fn", "cost"))
    data = [
        bars(fp * per_count, 0, OUTCOME_COLOURS[Outcome.FP], []),
        bars(fn * per_count, fp * per_count, OUTCOME_COLOURS[Outcome.FN], [terms.compact(count) for count in total]),
        bars(cost * per_cost, 1.08, ACCENT, [f"+{each:.3f}" for each in cost.clip(0)]),
    ]
    targets = [
        area_target(cause, f"{fp[row]:,} FP, {fn[row]:,} FN", 0, 2.1, row - 0.5, row + 0.5)
        for row, cause in enumerate(table.index)
    ]
    over = {"y": 1, "yref": "paper", "yanchor": "bottom", "xanchor": "left", "showarrow": False}
    return make_chart(
        data,
        barmode="overlay",
        bargap=0.3,
        hovermode=False,
        xaxis=axis(range=[0, 2.1], visible=False),
        yaxis=axis(tickvals=rows, ticktext=[terms.cause_title(cause) + " " for cause in table.index], showgrid=False),
        annotations=[
            over | {"x": x, "text": text, "font": {"color": MUTED}}
            for x, text in ((0, "Objects"), (1.08, "mAP regained"))
        ],
        margin={"l": 0, "r": 0, "t": 20, "b": 0},
        meta={"targets": targets},
    )


def heat_map(counts: Ints, reach_m: float, outcome: Outcome) -> Chart:
    """`counts` are indexed [x, y] over a square about the vehicle."""
    cell_m, colour = 2 * reach_m / len(counts), OUTCOME_COLOURS[outcome]
    on_screen = counts[:, ::-1]
    cells = {
        "type": "heatmap",
        "z": np.sqrt(on_screen).round(2),  # so that one hot cell does not wash out the others
        "customdata": on_screen,
        **dict.fromkeys(("x0", "y0"), cell_m / 2 - reach_m),
        **dict.fromkeys(("dx", "dy"), cell_m),
        "colorscale": [[0, faded(colour, 0)], [1, faded(colour, 1)]],
        "zmin": 0,
        "zmax": max(float(counts.max()), 1) ** 0.5,
        "showscale": False,
        "hovertemplate": "%{customdata:,}<extra></extra>",
    }
    layout = bev_chart(Drawing(), [-reach_m, reach_m] * 2)["layout"]
    return {"data": [cells], "layout": layout | {"hovermode": "closest", "dragmode": False}}

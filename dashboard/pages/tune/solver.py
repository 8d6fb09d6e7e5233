"""Which score threshold best meets a goal, and does it hold on other scenes?"""

from collections.abc import Mapping

import msgspec
import pandas as pd
import streamlit as st

from bevlens.dashboard import terms
from bevlens.dashboard.charts import tuning
from bevlens.dashboard.charts.style import class_palette
from bevlens.dashboard.components import widgets
from bevlens.dashboard.components.chart import chart
from bevlens.dashboard.components.tuner import FALSE_POSITIVES_HEADING, RATES_HEADING, Tuner
from bevlens.dashboard.html import markup
from bevlens.dashboard.presenters.objects import ObjectPresenter
from bevlens.dashboard.view import View
from bevlens.metrics import Goal, solve
from bevlens.metrics.analysis.solver import Solution

# The goal's title, then its value's label, opening value, lowest, highest and step.
_GOALS = {
    "f_score": ("Best F1, or F-beta", "Beta; above 1 favours recall", 1.0, 0.01, 100.0, 0.5),
    "precision": ("Best recall at a minimum precision", "Minimum precision", 0.9, 0.0, 1.0, 0.01),
    "fp_per_frame": ("Best recall within an FP budget", "FP allowed per frame", 1.0, 0.0, 1e4, 0.1),
}
_METRICS = ["recall", "precision", "f1", "fp_per_frame"]


def show(view: View, presenter: ObjectPresenter) -> None:
    state, task = view.state, presenter.task
    with st.container(horizontal=True, vertical_alignment="bottom"):
        kind = widgets.select(state, "goal", "Goal", {kind: goal[0] for kind, goal in _GOALS.items()}, width=280)
        _, label, default, low, high, step = _GOALS[kind]
        value = widgets.number(state, f"goal_{kind}", label, default, low, high, step=step, format="%g", width=180)
        per_class = widgets.toggle(state, "per_class", "Per class", help="Each class meets the goal on its own.")
        solution = solve(
            presenter.result.matches, msgspec.convert({"kind": kind, "value": value}, Goal), per_class=per_class
        )

        def apply() -> None:
            solved = solution.applied_to(view.options(task.name))
            view.set_options(task.name, classes=solved["classes"], **({} if per_class else {"score": solved["score"]}))

        st.space("stretch")
        st.button(
            "Set the sliders", type="primary", on_click=apply, disabled=len(solution.unmet) == len(solution.fitted)
        )
    if solution.unmet:
        reasons = "; ".join(f"for {name}, {why}" for name, why in list(solution.unmet.items())[:6])
        more = f"; and {len(solution.unmet) - 6} more classes" if len(solution.unmet) > 6 else ""
        st.warning(widgets.literal(f"The goal cannot be met: {reasons}{more}."))
    if per_class:
        colours = class_palette(task.classes)
        heading = markup.heading("Solved for each class", f"{solution.goal}, on {view.subset}")
        st.html(heading + markup.table(_table(solution), colours) + markup.remark(_how(solution)))
        return
    if not solution.unmet:
        st.html(markup.cards(_cards(solution, f"{solution.goal}, on {view.subset}")))
    _charts(Tuner(view, presenter), solution)


def _cards(solution: Solution, note: str) -> list[str]:
    fitted: dict[str, float] = dict(solution.fitted.iloc[0])
    tiles = markup.live_tiles("solved", {**fitted, "score": f"≥ {fitted['score']:g}"}, ["score", *_METRICS])
    cards = [markup.card("Solved", note, markup.tiles(tiles))]
    if solution.held_out is not None:
        held: dict[str, float] = dict(solution.held_out.iloc[0])
        note = f"{_standing(solution.goal, held)}; thresholds {_spread(held)}"
        body = markup.tiles(markup.live_tiles("held_out", held, _METRICS))
        cards.append(markup.card(f"On {solution.held_out_by} left out", note, body))
    return cards


def _table(solution: Solution) -> pd.DataFrame:
    table = solution.fitted[_METRICS].rename_axis("class")
    table.insert(0, "score", [f"≥ {score:g}" if score == score else "not met" for score in solution.fitted["score"]])
    if (held := solution.held_out) is not None:
        limited = solution.goal.kind if solution.goal.kind != "f_score" else "f1"
        table = table.assign(**{f"{terms.title(key)}, left out": held[key] for key in ("recall", limited)})
        table["Thresholds, left out"] = [_spread(dict(row)) for _, row in held.iterrows()]
        if solution.goal.kind != "f_score":
            table["Goal holds"] = held["holds"].map({True: "yes", False: "no"}).mask(held["tp"] == 0, "finds nothing")
    return table


def _charts(tuner: Tuner, solution: Solution) -> None:
    table, solved = tuner.against_score(), float(solution.fitted["score"].iloc[0])
    height = "clamp(190px, calc(100vh - 440px), 420px)"
    charts = {
        "solved-rates": (RATES_HEADING, tuning.rates_against_score),
        "solved-false": (FALSE_POSITIVES_HEADING, tuning.false_positives_against_score),
    }
    for column, (key, (heading, draw)) in zip(st.columns(2, gap="medium"), charts.items(), strict=True):
        with column, st.container(gap=None):
            st.html(heading)
            drawn = tuning.with_solution(draw(table, tuner.score), solved)
            chart(drawn, key, height, on_click=lambda click: tuner.set_score(click.x))
    st.html(markup.remark(_how(solution)))


def _standing(goal: Goal, held: Mapping[str, float]) -> str:
    return "what to expect" if goal.kind == "f_score" else "the goal holds" if held["holds"] else "the goal is missed"


def _spread(held: Mapping[str, float]) -> str:
    ends = dict.fromkeys(f"{held[end]:.3g}" for end in ("lowest_score", "highest_score"))
    return "–" if pd.isna(held["lowest_score"]) else " to ".join(ends)


def _how(solution: Solution) -> str:
    if solution.held_out is None:
        return "With one frame, nothing can be left out to check the choice on."
    return (
        f"Left out: the {solution.held_out_by} are split into {solution.parts} parts, and each part is scored at the "
        "threshold solved on the others."
    )

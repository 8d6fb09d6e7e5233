"""Which thresholds should we ship?"""

from collections.abc import Callable

import numpy as np
import pandas as pd
import streamlit as st

from bevlens.dashboard import terms
from bevlens.dashboard.components import widgets
from bevlens.dashboard.components.chart import Click, chart
from bevlens.dashboard.components.sliders import Slider, sliders
from bevlens.dashboard.components.tuner import Tuner, class_choice, labelled_classes
from bevlens.dashboard.figures import curves, headline, markup, tuning
from bevlens.dashboard.figures.style import ACCENT, GRID, MUTED, Figure, class_palette
from bevlens.dashboard.pages import tune_export, tune_solver, tune_suppression
from bevlens.dashboard.view import View
from bevlens.metrics.analysis.operating_point import score_steps
from bevlens.metrics.analysis.tuning import against_score, angle_sweep, frames_scored, match_sweep, reliability
from bevlens.metrics.data.arrays import ratio
from bevlens.metrics.scoring.counts import rates
from bevlens.metrics.scoring.outcomes import Outcomes

_HALF_HEIGHT = "clamp(170px, calc((100vh - 350px) / 2), 380px)"
_FULL_HEIGHT = "clamp(260px, calc(100vh - 330px), 560px)"


def show(view: View) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        name = widgets.task_and_room(view.state, view.object_tasks)
        sections = {
            "curves": ("Curves", _curves),
            "solver": ("Solver", tune_solver.show),
            "classes": ("By class", _classes),
            "suppression": ("Suppression", tune_suppression.show),
            "calibration": ("Calibration", _calibration),
            "export": ("Export", tune_export.show),
        }
        if not view.run.tasks[name].takes("nms", None):
            del sections["suppression"]
        section = widgets.segments(view.state, "tune", "Section", {key: each[0] for key, each in sections.items()})
    outcomes = view.result(name)
    _headline(view, outcomes)
    if section == "export" or outcomes.matches.label_counts.any():
        sections[section][1](view, outcomes)
    else:
        st.info("No labels are scored, so there is nothing to tune. Widen the filters in the sidebar.")


def _headline(view: View, outcomes: Outcomes) -> None:
    task, figures = outcomes.task, outcomes.headline_figures()
    figures["fp_per_frame"] = float(ratio(figures["fp"], frames_scored(outcomes.matches)))
    keys = ("f1", "precision", "recall", "fp_per_frame", "mAP", "tp", "fp", "fn")
    row = markup.live_tiles(task.name, figures, keys) + headline.pinned_tiles(view.run, task.name, view.subset, 2)
    note = terms.settings_text(task, outcomes.options) + terms.subset_note(view.subset)
    st.html(markup.cards([markup.card(terms.TASK_TITLES[task.name], note, markup.tiles(row))]))


def _curves(view: View, outcomes: Outcomes) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        tuner = class_choice(view, outcomes)
        colours = _colours(tuner)
        st.html(markup.legend(colours) + markup.remark(_hint(tuner)))
    matches, measure, is_all = outcomes.matches, tuner.measure, not tuner.class_name
    table, by_match, by_angle = against_score(matches, tuner.cls), match_sweep(matches), angle_sweep(matches)
    cells = iter([*st.columns(3), *st.columns(3 if by_angle else 2)])

    def draw(key: str, heading: str, figure: Figure, on_click: Callable[[Click], None]) -> None:
        with next(cells), st.container(gap=None):
            st.html(heading)
            chart(figure, key, _HALF_HEIGHT, on_click=on_click)

    def set_score(click: Click) -> None:
        tuner.set_score(click.x)

    def set_both(click: Click) -> None:
        tuner.set_score(click.x)
        tuner.set_threshold(by_match.values[np.abs(by_match.values - click.y).argmin()].item())

    pr, mean = _pr_curves(tuner), "mAP in black" if is_all else ""
    draw("rates", tuning.RATES_HEADING, tuning.rates_against_score(table, tuner.score), set_score)
    figure = tuning.false_positives_against_score(table, tuner.score)
    draw("false", tuning.FALSE_POSITIVES_HEADING, figure, set_score)
    draw(
        "pr",
        markup.heading("PR curves", "a dot marks the score"),
        pr,
        lambda click: tuner.set_score_on_curve(pr, click),
    )
    figure = tuning.ap_against_threshold(by_match, measure, tuner.threshold, colours, mean=is_all)
    draw("match", markup.heading("AP by match threshold", mean), figure, lambda click: tuner.set_threshold(click.x))
    if by_angle:
        method = outcomes.task.measures[by_angle.measure]
        figure = tuning.ap_against_threshold(by_angle, method, matches.settings.angle, colours, mean=is_all)
        note = mean or "one limit for all classes"
        draw("angle", markup.heading("AP by angle limit", note), figure, lambda click: tuner.set_angle(click.x))
    figure = tuning.f1_heat_map(by_match.f1_grid(tuner.cls), measure, tuner.score, tuner.threshold)
    draw("grid", markup.heading("F1", "by score and match threshold"), figure, set_both)


def _hint(tuner: Tuner) -> str:
    if tuner.class_name:
        return "Click any chart to set this class's own thresholds."
    if any(terms.own_values(tuner.outcomes.options, option) for option in ("score", tuner.measure.kind)):
        return "Each axis tries one threshold for all classes. A click sets it, in place of the classes' own."
    return "Click any chart to set the sliders for every class."


def _colours(tuner: Tuner) -> dict[str, str]:
    if tuner.cls is None:
        return curves.class_colours(tuner.outcomes)
    return {tuner.class_name: class_palette(tuner.outcomes.task.classes)[tuner.class_name]}


def _pr_curves(tuner: Tuner) -> Figure:
    outcomes, cls = tuner.outcomes, tuner.cls
    if cls is None:
        return curves.pr_curves(outcomes)
    now = {name: float(values[cls]) for name, values in rates(*outcomes.counts).items()}
    return curves.single_pr_curve(
        outcomes.matches.curves[cls], tuner.class_name, now, _colours(tuner)[tuner.class_name]
    )


def _classes(view: View, outcomes: Outcomes) -> None:
    left, right = st.columns([0.6, 0.4], gap="medium")
    with right, st.container(gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            tuner = class_choice(view, outcomes, allow_all=False)
            shared = {"score": None, tuner.measure.kind: None}
            st.button("Reset this class", on_click=lambda: tuner.set(**shared), type="tertiary")
        sliders(view, "class", _class_sliders(tuner), "Class")
        st.html(tuning.RATES_HEADING)
        figure = tuning.rates_against_score(against_score(outcomes.matches, tuner.cls), tuner.score)
        chart(figure, "class-rates", 260, on_click=lambda click: tuner.set_score(click.x))
    with left:
        note = "● marks a class's own; it holds on every page and in the export"
        colours = class_palette(outcomes.task.classes)
        st.html(markup.heading("Thresholds by class", note) + markup.table(_class_table(tuner), colours))


def _class_sliders(tuner: Tuner) -> list[Slider]:
    measure, steps = tuner.measure, score_steps(tuner.outcomes.task)
    text = measure.format(tuner.threshold)
    return [
        Slider(
            "class.match", measure.title, tuner.threshold, *tuner.threshold_scale, text, on_move=tuner.set_threshold
        ),
        Slider(
            "class.score", "Score", tuner.score, text=f"≥ {tuner.score:.4g}", stops=list(steps), on_move=tuner.set_score
        ),
    ]


def _class_table(tuner: Tuner) -> pd.DataFrame:
    outcomes, measure = tuner.outcomes, tuner.measure
    own, (tp, fp, fn) = outcomes.options.get("classes", {}), outcomes.counts

    def marked(option: str, texts: list[str]) -> list[str]:
        return [
            f"● {text}" if option in own.get(name, {}) else text
            for name, text in zip(outcomes.task.classes, texts, strict=False)
        ]

    columns = {
        measure.title: marked(measure.kind, [measure.format(value) for value in outcomes.matches.settings.thresholds]),
        "score": marked("score", [f"{cut:.4g}" for cut in outcomes.score_cuts]),
        **{"labels": tp + fn, **rates(tp, fp, fn), "fp_per_frame": ratio(fp, frames_scored(outcomes.matches))},
        "AP": outcomes.matches.ap,
    }
    return pd.DataFrame(columns, pd.Index(outcomes.task.classes, name="class"))[tp + fn > 0]


def _calibration(view: View, outcomes: Outcomes) -> None:
    matches = outcomes.matches
    if (overall := reliability(matches)) is None:
        st.info("These scores do not all lie in 0..1, so they are not probabilities and have no calibration.")
        return
    left, right = st.columns([0.6, 0.4], gap="medium")
    with left, st.container(gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            tuner = class_choice(view, outcomes)
            st.html(markup.legend({"observed": ACCENT, "perfectly calibrated": MUTED, "share of predictions": GRID}))
        found = overall if tuner.cls is None else reliability(matches, tuner.cls)
        assert found is not None
        st.html(markup.heading("Reliability", "under the diagonal, scores promise more than they keep"))
        figure = tuning.reliability_diagram(found, tuner.score)
        chart(figure, "reliability", _FULL_HEIGHT, on_click=lambda click: tuner.set_score(click.x))
    with right:
        each = {name: reliability(matches, outcomes.task.classes.index(name)) for name in labelled_classes(outcomes)}
        rows = {name: (int(own.bins["predictions"].sum()), own.error) for name, own in each.items() if own}
        table = pd.DataFrame(
            list(rows.values()), pd.Index(list(rows), name="class"), ["predictions", "calibration_error"]
        )
        tiles = markup.live_tiles(outcomes.task.name, {"calibration_error": found.error}, ["calibration_error"])
        card = markup.card(tuner.class_name or "All classes", "over all scores", markup.tiles(tiles))
        st.html(card + markup.table(table))

"""Which thresholds should we ship?"""

from functools import partial

import pandas as pd
import streamlit as st

from bevlens.dashboard import terms
from bevlens.dashboard.charts import tuning
from bevlens.dashboard.charts.style import ACCENT, GRID, MUTED, class_palette
from bevlens.dashboard.components import live_parts, widgets
from bevlens.dashboard.components.chart import chart
from bevlens.dashboard.components.sliders import Slider, sliders
from bevlens.dashboard.components.tuner import Tuner, class_choice, labelled_classes
from bevlens.dashboard.html import headline, markup
from bevlens.dashboard.pages.tune import tune_curves, tune_export, tune_solver, tune_suppression
from bevlens.dashboard.view import View
from bevlens.metrics.analysis.tuning.operating_point import score_steps
from bevlens.metrics.analysis.tuning.sweeps import against_score, frames_scored, reliability
from bevlens.metrics.data.arrays import ratio
from bevlens.metrics.scoring.counts import rates
from bevlens.metrics.scoring.objects.result import ObjectResult

_FULL_HEIGHT = "clamp(260px, calc(100vh - 330px), 560px)"


def show(view: View) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        name = widgets.task_and_room(view.state, view.object_tasks)
        sections = {
            "curves": ("Curves", tune_curves.show),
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
    if section == "curves":
        live_parts.html(view, "headline", partial(_headline, name))
    else:
        st.html(_headline(name, view))
    if section == "export" or outcomes.matches.label_counts.any():
        sections[section][1](view, outcomes)
    else:
        st.info("No labels are scored, so there is nothing to tune. Widen the filters in the sidebar.")


def _headline(name: str, view: View) -> str:
    outcomes: ObjectResult = view.result(name)
    task, figures = outcomes.task, outcomes.headline_metrics()
    figures["fp_per_frame"] = float(ratio(figures["fp"], frames_scored(outcomes.matches)))
    keys = ("f1", "precision", "recall", "fp_per_frame", "mAP", "tp", "fp", "fn")
    row = markup.live_tiles(task.name, figures, keys) + headline.pinned_tiles(view.run, task.name, view.subset, 2)
    note = terms.settings_text(task, outcomes.options) + terms.subset_note(view.subset)
    return markup.cards([markup.card(terms.TASK_TITLES[task.name], note, markup.tiles(row))])


def _classes(view: View, outcomes: ObjectResult) -> None:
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


def _calibration(view: View, outcomes: ObjectResult) -> None:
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

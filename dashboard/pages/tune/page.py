"""Which thresholds should we ship?"""

from collections.abc import Callable
from functools import partial, singledispatch
from typing import Any

import pandas as pd
import streamlit as st

from bevlens.dashboard.charts import tuning
from bevlens.dashboard.charts.style import ACCENT, GRID, MUTED, class_palette
from bevlens.dashboard.components import live_parts, widgets
from bevlens.dashboard.components.chart import chart
from bevlens.dashboard.components.sliders import sliders
from bevlens.dashboard.components.tuner import RATES_HEADING, Tuner, class_choice
from bevlens.dashboard.controls import Slider
from bevlens.dashboard.html import markup
from bevlens.dashboard.pages.tune import curves, export, layers, solver, suppression
from bevlens.dashboard.presenters import wording
from bevlens.dashboard.presenters.base import Presenter
from bevlens.dashboard.presenters.layers import LayerPresenter
from bevlens.dashboard.presenters.objects import ObjectPresenter
from bevlens.dashboard.presenters.steps import score_steps
from bevlens.dashboard.view import View
from bevlens.metrics.analysis.tuning.sweeps import reliability
from bevlens.metrics.data.arrays import ratio
from bevlens.metrics.scoring.counts import rates

_Sections = dict[str, tuple[str, Callable[[View, Any], None]]]  # by key: a title, and how to show a presenter
_FULL_HEIGHT = "clamp(260px, calc(100vh - 330px), 560px)"


def show(view: View) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        name = widgets.task_and_room(view.state, view.tasks_on("Tune"))
        presenter = view.presenter(name)
        sections = _sections(presenter) | {"export": ("Export", export.show)}
        section = widgets.segments(view.state, "tune", "Section", {key: each[0] for key, each in sections.items()})
    if section == "curves":
        live_parts.html(view, "headline", partial(_headline, name))
    else:
        st.html(_headline(name, view))
    if section == "export" or presenter.classes["labels"].any():
        sections[section][1](view, presenter)
    else:
        st.info("No labels are scored, so there is nothing to tune. Widen the filters in the sidebar.")


@singledispatch
def _sections(presenter: Presenter) -> _Sections:
    return {}


@_sections.register
def _of_layers(presenter: LayerPresenter) -> _Sections:
    return {"layers": ("By layer", layers.show)}


@_sections.register
def _of_objects(presenter: ObjectPresenter) -> _Sections:
    return {
        "curves": ("Curves", curves.show),
        "solver": ("Solver", solver.show),
        "classes": ("By class", _classes),
        **({"suppression": ("Suppression", suppression.show)} if presenter.task.takes("nms", None) else {}),
        "calibration": ("Calibration", _calibration),
    }


def _headline(name: str, view: View) -> str:
    presenter = view.drawn[name]
    row = presenter.tuned_tiles() + presenter.official_tiles(view.subset, 2)
    note = presenter.settings_text + wording.subset_note(view.subset, presenter.name)
    return markup.cards([markup.card(presenter.title, note, markup.tiles(row))])


def _classes(view: View, presenter: ObjectPresenter) -> None:
    left, right = st.columns([0.6, 0.4], gap="medium")
    with right, st.container(gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            tuner = class_choice(view, presenter, allow_all=False)
            shared = {"score": None, tuner.measure.kind: None}
            st.button("Reset this class", on_click=lambda: tuner.set(**shared), type="tertiary")
        sliders(view, "class", _class_sliders(tuner), "Class")
        st.html(RATES_HEADING)
        drawn = tuning.rates_against_score(tuner.against_score(), tuner.score)
        chart(drawn, "class-rates", 260, on_click=lambda click: tuner.set_score(click.x))
    with left:
        note = "● marks a class's own; it holds on every page and in the export"
        colours = class_palette(presenter.task.classes)
        st.html(markup.heading("Thresholds by class", note) + markup.table(_class_table(tuner), colours))


def _class_sliders(tuner: Tuner) -> list[Slider]:
    measure, steps = tuner.measure, score_steps(tuner.result.task)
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
    result, measure = tuner.result, tuner.measure
    own, (tp, fp, fn) = result.options.get("classes", {}), result.counts

    def marked(option: str, texts: list[str]) -> list[str]:
        return [
            f"● {text}" if option in own.get(name, {}) else text
            for name, text in zip(result.task.classes, texts, strict=False)
        ]

    columns = {
        measure.title: marked(measure.kind, [measure.format(value) for value in result.matches.settings.thresholds]),
        "score": marked("score", [f"{cut:.4g}" for cut in result.score_cuts]),
        **{"labels": tp + fn, **rates(tp, fp, fn), "fp_per_frame": ratio(fp, result.matches.frames_scored)},
        "AP": result.matches.ap,
    }
    return pd.DataFrame(columns, pd.Index(result.task.classes, name="class"))[tp + fn > 0]


def _calibration(view: View, presenter: ObjectPresenter) -> None:
    matches = presenter.result.matches
    if (overall := reliability(matches)) is None:
        st.info("These scores do not all lie in 0..1, so they are not probabilities and have no calibration.")
        return
    left, right = st.columns([0.6, 0.4], gap="medium")
    with left, st.container(gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            tuner = class_choice(view, presenter)
            st.html(markup.legend({"observed": ACCENT, "perfectly calibrated": MUTED, "share of predictions": GRID}))
        found = overall if tuner.cls is None else reliability(matches, tuner.cls)
        assert found is not None
        st.html(markup.heading("Reliability", "under the diagonal, scores promise more than they keep"))
        drawn = tuning.reliability_diagram(found, tuner.score)
        chart(drawn, "reliability", _FULL_HEIGHT, on_click=lambda click: tuner.set_score(click.x))
    with right:
        each = {name: reliability(matches, presenter.task.classes.index(name)) for name in presenter.labelled_classes}
        rows = {name: (int(own.bins["predictions"].sum()), own.error) for name, own in each.items() if own}
        table = pd.DataFrame(
            list(rows.values()), pd.Index(list(rows), name="class"), ["predictions", "calibration_error"]
        )
        tiles = markup.live_tiles(presenter.name, {"calibration_error": found.error}, ["calibration_error"])
        card = markup.card(tuner.class_name or "All classes", "over all scores", markup.tiles(tiles))
        st.html(card + markup.table(table))

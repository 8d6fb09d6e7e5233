"""How each threshold moves the metrics. A click on any chart sets it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import streamlit as st

from bevlens.dashboard.charts import curves, tuning
from bevlens.dashboard.charts.style import Chart, class_palette
from bevlens.dashboard.components.chart import Click
from bevlens.dashboard.components.live_parts import Panels
from bevlens.dashboard.components.tuner import FALSE_POSITIVES_HEADING, RATES_HEADING, Tuner, class_choice
from bevlens.dashboard.html import markup
from bevlens.dashboard.html.markup import Panel
from bevlens.dashboard.presenters import wording
from bevlens.dashboard.presenters.objects import ObjectPresenter
from bevlens.dashboard.presenters.steps import STEPS, score_steps
from bevlens.dashboard.view import View
from bevlens.metrics.analysis.tuning.sweeps import angle_sweep, match_sweep

_HEIGHT = "clamp(170px, calc((100vh - 350px) / 2), 380px)"


def show(view: View, presenter: ObjectPresenter) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        tuner = class_choice(view, presenter)
        st.html(markup.legend(_colours(tuner)) + markup.remark(_hint(tuner)))

    def set_both(click: Click) -> None:
        steps = np.array(STEPS[tuner.measure.kind])
        tuner.set_score(click.x)
        tuner.set_threshold(steps[np.abs(steps - click.y).argmin()].item())

    clicks: dict[str, Callable[[Click], None]] = {
        "rates": lambda click: tuner.set_score(click.x),
        "false": lambda click: tuner.set_score(click.x),
        "pr": lambda click: tuner.set_score_on_curve(_pr_curves(tuner), click),
        "match": lambda click: tuner.set_threshold(click.x),
        "angle": lambda click: tuner.set_angle(click.x),
        "grid": set_both,
    }
    panels = Panels(view, partial(_panels, tuner))
    keys = [key for key in clicks if key in panels]
    for key, cell in zip(keys, [*st.columns(3), *st.columns(len(keys) - 3)], strict=True):
        with cell, st.container(gap=None):
            panels.show(key, _HEIGHT, on_click=clicks[key])


def _panels(at_rest: Tuner, view: View) -> dict[str, Panel]:
    """A sweep takes twenty matchings, so one that depends on a moving slider is left out until the slider rests."""
    tuner = replace(at_rest, view=view, presenter=view.objects[at_rest.presenter.name])
    matches, before = tuner.result.matches, at_rest.result.matches.settings
    table, colours, scores = tuner.against_score(), _colours(tuner), score_steps(matches.task)
    is_all, mean = not tuner.class_name, "" if tuner.class_name else "mAP in bold"
    panels = {
        "rates": Panel(RATES_HEADING, tuning.rates_against_score(table, tuner.score)),
        "false": Panel(FALSE_POSITIVES_HEADING, tuning.false_positives_against_score(table, tuner.score)),
        "pr": Panel(markup.heading("PR curves", "a dot marks the score"), _pr_curves(tuner)),
    }
    if matches.settings.angle == before.angle:
        by_match = match_sweep(matches, STEPS[tuner.measure.kind], scores)
        drawn = tuning.ap_against_threshold(by_match, tuner.measure, tuner.threshold, colours, mean=is_all)
        panels["match"] = Panel(markup.heading("AP by match threshold", mean), drawn)
        drawn = tuning.f1_heat_map(by_match.f1_grid(tuner.cls), tuner.measure, tuner.score, tuner.threshold)
        panels["grid"] = Panel(markup.heading("F1", "by score and match threshold"), drawn)
    if matches.settings.thresholds == before.thresholds and (by_angle := angle_sweep(matches, STEPS["angle"], scores)):
        method = matches.task.measures[by_angle.measure]
        drawn = tuning.ap_against_threshold(by_angle, method, matches.settings.angle, colours, mean=is_all)
        panels["angle"] = Panel(markup.heading("AP by angle limit", mean or "one limit for all classes"), drawn)
    return panels


def _hint(tuner: Tuner) -> str:
    if tuner.class_name:
        return "Click any chart to set this class's own thresholds."
    if any(wording.own_values(tuner.result.options, option) for option in ("score", tuner.measure.kind)):
        return "Each axis tries one threshold for all classes. A click sets it, in place of the classes' own."
    return "Click any chart to set the sliders for every class."


def _colours(tuner: Tuner) -> dict[str, str]:
    if tuner.cls is None:
        return curves.class_colours(tuner.result)
    return {tuner.class_name: class_palette(tuner.result.task.classes)[tuner.class_name]}


def _pr_curves(tuner: Tuner) -> Chart:
    if not (name := tuner.class_name):
        return curves.pr_curves(tuner.result)
    return curves.overlaid([(name, tuner.presenter.pr_curve(name), _colours(tuner)[name])])

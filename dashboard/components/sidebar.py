"""The thresholds and filters that every page shares. Rare ones are folded away."""

from dataclasses import replace
from functools import partial

import streamlit as st

from bevlens.dashboard.components import run_pair, widgets
from bevlens.dashboard.components.sliders import sliders
from bevlens.dashboard.controls import Slider
from bevlens.dashboard.html import markup
from bevlens.dashboard.presenters.tasks import STYLES
from bevlens.dashboard.presenters.tracks import source_of
from bevlens.dashboard.view import View

NO_RANGE_LIMIT_M = 1e6
RANGES_M = (*range(5, 60, 5), 60, 70, 80, 100, 150, NO_RANGE_LIMIT_M)
HALF_SECTORS_DEG = (*range(5, 180, 5), 180)


def show(view: View, page: str) -> None:
    if page == "Scene" and view.state.get("present", False):
        return
    sole = _sole_task(page, view)
    with st.sidebar:
        if len(view.study.runs) > 1 and page != "Compare":
            names = {name: f"Run: {name}" for name in view.study.runs}
            widgets.select(
                view.state,
                "run",
                "Run",
                names,
                view.run.name,
                label_visibility="collapsed",
                on_change=lambda _: view.state.set("object", None),
            )
        else:
            st.empty()  # sliders that change their place are gone until the page is done
        # One group for all: each further component adds to every slider's latency.
        sliders(view, "thresholds", partial(_thresholds, page), mirrors=page)
        if sole:
            if not any(slider.section == STYLES[sole].title for slider in _thresholds(page, view)):
                st.html(markup.heading(STYLES[sole].title))
            _settings(view, sole)
        if len(view.study.frames):
            _filters(view)
            more = st.expander("More settings", key="more-settings", on_change="rerun")
            if more.open:
                with more:
                    _more_settings(view, sole)
        if page != "Scene":
            st.download_button(
                "Report",
                lambda: run_pair.report(view, run_pair.candidate_of(view) if page == "Compare" else view.run),
                "bevlens-report.html",
                "text/html",
                icon=":material/download:",
                on_click="ignore",
                width="stretch",
            )


def show_thresholds_in_a_row(view: View) -> None:
    """For Present, which has no sidebar."""

    def named(now: View) -> list[Slider]:
        group = _thresholds("Scene", now)
        several = len({slider.section for slider in group}) > 1
        return [replace(each, label=f"{each.section}: " * several + each.label, section="") for each in group]

    sliders(view, "thresholds", named, mirrors="Scene")


def _sole_task(page: str, view: View) -> str | None:
    """The task that the page is about, if its many settings replace those of the other tasks."""
    tasks = list(view.run.tasks)
    offered = view.tasks_on(page) if len(tasks) > 1 else tasks
    chosen = offered[0] if page == "Tracks" or len(tasks) == 1 else view.state.get("task", tasks[0])
    is_one_of_many = page == "Scene" and len(tasks) > 1
    return chosen if chosen in offered and STYLES[chosen].fills_sidebar and not is_one_of_many else None


def _thresholds(page: str, view: View) -> list[Slider]:
    if sole := _sole_task(page, view):
        source = source_of(view.run.tasks[sole])  # its score decides which objects make up the tracks
        groups = {source: [view.objects[source].score_slider()]} if source else {}
        groups[sole] = view.presenter(sole).sliders()
    else:
        groups = {name: presenter.sliders() for name, presenter in view.drawn.items()}
    if page == "Scene" and not view.state.get("present", False):
        groups = {name: group + view.drawn[name].scene_sliders(view.state) for name, group in groups.items()}
    if page == "Compare":
        groups = {name: [run_pair.for_all_runs(view, each) for each in group] for name, group in groups.items()}
    return [replace(slider, section=STYLES[name].title) for name, group in groups.items() for slider in group]


def _settings(view: View, task: str) -> None:
    choices, group = view.presenter(task).settings(view.state)
    for choice in choices:
        widgets.select(view.state, *choice)
    if group:
        sliders(view, f"{task}-more", group, STYLES[task].title)


def _filters(view: View) -> None:
    subset = view.subset
    st.html(markup.heading("Filters", "subset" if subset else "", f"Scoring {subset}."))
    classes = dict.fromkeys(name for task in view.tasks_on("Scene") for name in view.run.tasks[task].classes)
    extras: widgets.Extras = {"placeholder": "All classes", "label_visibility": "collapsed"}
    widgets.several(view.state, "classes", "Classes", list(classes), subset.classes, **extras)
    if _has_ground(view):
        near, far = subset.range_m or (0, NO_RANGE_LIMIT_M)

        def set_range(metres: float) -> None:
            view.state.set("range", (near if near < metres else 0, metres) if metres < NO_RANGE_LIMIT_M else False)

        text = "any" if subset.range_m is None else f"{near:g} to {far:g} m"
        explanation = "Labels and predictions beyond this distance from the ego vehicle are left out."
        limit = Slider("range", "Range", far, text=text, help=explanation, stops=RANGES_M, on_move=set_range)
        sliders(view, "range", [limit])


def _has_ground(view: View) -> bool:
    return not all(STYLES[name].in_picture for name in view.tasks_on("Scene"))


def _more_settings(view: View, sole: str | None) -> None:
    for name in view.tasks_on("Scene"):
        if name != sole:
            _settings(view, name)
    subset = view.subset
    if view.study.frames.has_scenes:
        widgets.several(
            view.state, "scenes", "Scenes", view.study.frames.scenes, subset.scenes, placeholder="All scenes"
        )
    if _has_ground(view):
        start, stop = subset.sector_deg or (-180, 180)

        def set_sector(half: float) -> None:
            view.state.set("sector", (-half, half) if half < 180 else False)

        text = f"{start:g}° to {stop:g}°" if subset.sector_deg else "all round"
        sector = Slider("sector", "Sector ahead", stop, text=text, stops=HALF_SECTORS_DEG, on_move=set_sector)
        sliders(view, "sector", [sector])
    st.button("Reset thresholds and filters", on_click=_reset, args=(view,), width="stretch")


def _reset(view: View) -> None:
    for prefix in (*(f"{task}." for task in view.run.tasks), "classes", "scenes", "range", "sector"):
        view.state.clear(prefix)

"""The thresholds and filters that every page shares. Rare ones are folded away."""

from functools import partial

import streamlit as st

from bevlens.dashboard import terms
from bevlens.dashboard.components import widgets
from bevlens.dashboard.components.sliders import Slider, sliders
from bevlens.dashboard.components.task_settings import measure_choices, occupancy_settings
from bevlens.dashboard.components.thresholds import sole_task, threshold_sliders
from bevlens.dashboard.html import markup
from bevlens.dashboard.view import View
from bevlens.metrics.scoring.grids.task import GridTask
from bevlens.metrics.scoring.objects.task import ObjectTask

NO_RANGE_LIMIT_M = 1e6
RANGES_M = (*range(5, 60, 5), 60, 70, 80, 100, 150, NO_RANGE_LIMIT_M)
HALF_SECTORS_DEG = (*range(5, 180, 5), 180)


def show(view: View, page: str) -> None:
    is_presenting = page == "Scene" and view.state.get("present", False)
    unfolded = sole_task(page, view)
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
                on_change=lambda _: _deselect(view),
            )
        # One group for all: each further component adds to every slider's latency.
        sliders(view, "thresholds", partial(threshold_sliders, page), mirrors=page)
        if isinstance(task := view.run.tasks.get(unfolded or ""), GridTask):
            if not any(slider.section == terms.TASK_TITLES[task.name] for slider in threshold_sliders(page, view)):
                st.html(markup.heading(terms.TASK_TITLES[task.name]))
            occupancy_settings(view, task)
        if not is_presenting and len(view.study.frames):
            _filters(view)
            more = st.expander("More settings", key="more-settings", on_change="rerun")
            if more.open:
                with more:
                    _more_settings(view, unfolded)
        if page != "Scene":
            st.download_button(
                "Report",
                lambda: _report(view),
                "bevlens-report.html",
                "text/html",
                icon=":material/download:",
                on_click="ignore",
                width="stretch",
            )


def _report(view: View) -> str:
    from bevlens.dashboard.report.document import report_html

    runs = view.study.runs
    options = {name: {task: view.result(task, run).options for task in run.tasks} for name, run in runs.items()}
    return report_html(view.study, view.run, options, view.subset)


def _deselect(view: View) -> None:
    view.state.set("object", None)


def _filters(view: View) -> None:
    subset = view.subset
    st.html(markup.heading("Filters", "subset" if subset else "", f"Scoring {subset}."))
    classes = dict.fromkeys(name for task in view.run.tasks.values() if task.name != "tracks" for name in task.classes)
    widgets.several(
        view.state,
        "classes",
        "Classes",
        list(classes),
        subset.classes,
        placeholder="All classes",
        label_visibility="collapsed",
    )
    if _has_ground(view):
        near, far = subset.range_m or (0, NO_RANGE_LIMIT_M)

        def set_range(metres: float) -> None:
            view.state.set("range", (near if near < metres else 0, metres) if metres < NO_RANGE_LIMIT_M else False)

        text = "any" if subset.range_m is None else f"{near:g} to {far:g} m"
        explanation = "Labels and predictions beyond this distance from the ego vehicle are left out."
        sliders(
            view,
            "range",
            [Slider("range", "Range", far, text=text, help=explanation, stops=RANGES_M, on_move=set_range)],
        )


def _has_ground(view: View) -> bool:
    return any(name in view.run.tasks for name in ("boxes", "polylines", "occupancy"))


def _more_settings(view: View, unfolded: str | None) -> None:
    for name, task in view.run.tasks.items():
        if isinstance(task, ObjectTask):
            measure_choices(view, task)
        elif name == "occupancy" and name != unfolded and isinstance(task, GridTask):
            occupancy_settings(view, task)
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

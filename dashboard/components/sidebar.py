"""The thresholds and filters that every page shares. Rare ones are folded away."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from bevlens.dashboard import terms
from bevlens.dashboard.components import stage_controls, widgets
from bevlens.dashboard.components.sliders import Slider, sliders
from bevlens.dashboard.components.track_controls import track_sliders
from bevlens.dashboard.figures import markup
from bevlens.dashboard.view import View
from bevlens.metrics.analysis.operating_point import score_steps
from bevlens.metrics.scoring.grid_task import GridTask
from bevlens.metrics.scoring.object_task import ObjectTask
from bevlens.metrics.scoring.pairs import REACH_M
from bevlens.metrics.scoring.settings import NO_ANGLE_LIMIT
from bevlens.metrics.scoring.shape import CLOSENESS
from bevlens.metrics.scoring.track_task import TrackTask

NO_LENGTH_LIMIT_M = 30.0
NO_RANGE_LIMIT_M = 1e6
RANGES_M = (*range(5, 60, 5), 60, 70, 80, 100, 150, NO_RANGE_LIMIT_M)
HALF_SECTORS_DEG = (*range(5, 180, 5), 180)


def show(view: View, page: str) -> None:
    is_presenting = page == "Scene" and view.state.get("present", False)
    is_about_occupancy = page != "Scene" and view.state.get("task", next(iter(view.run.tasks))) == "occupancy"
    unfolded = "occupancy" if is_about_occupancy or list(view.run.tasks) == ["occupancy"] else None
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
        sliders(view, "thresholds", partial(_thresholds, page), mirrors=page)
        if isinstance(task := view.run.tasks.get(unfolded or ""), GridTask):
            if not any(slider.section == terms.TASK_TITLES[task.name] for slider in _thresholds(page, view)):
                st.html(markup.heading(terms.TASK_TITLES[task.name]))
            _occupancy_settings(view, task)
        if not is_presenting and len(view.study.frames):
            _filters(view)
            more = st.expander("More settings", key="more-settings", on_change="rerun")
            if more.open:
                with more:
                    _more_settings(view, unfolded)
        if page != "Scene":
            download = {"file_name": "bevlens-report.html", "mime": "text/html", "icon": ":material/download:"}
            st.download_button("Report", lambda: _report(view), on_click="ignore", width="stretch", **download)


def _report(view: View) -> str:
    from bevlens.dashboard.report import report_html

    runs = view.study.runs
    options = {name: {task: view.result(task, run).options for task in run.tasks} for name, run in runs.items()}
    return report_html(view.study, view.run, options, view.subset)


def _deselect(view: View) -> None:
    view.state.set("object", None)


def _thresholds(page: str, view: View) -> list[Slider]:
    return [
        replace(slider, section=terms.TASK_TITLES[name])
        for name, task in view.run.tasks.items()
        for slider in _task_sliders(view, name, task, page)
    ]


def _task_sliders(view: View, name: str, task: Any, page: str) -> list[Slider]:
    if isinstance(task, TrackTask):
        chosen = view.state.get("task", next(iter(view.run.tasks))) == name and page in ("Metrics", "Compare")
        return track_sliders(task, view.result(name).options) if chosen or page == "Tracks" else []
    if page == "Tracks":  # of the other thresholds, only the boxes' score bears on tracks
        return _object_sliders(task, view.result(name).options)[-1:] if name == "boxes" else []
    if isinstance(task, ObjectTask):
        return _object_sliders(task, view.result(name).options)
    if isinstance(task, GridTask):
        is_sliced = (name, page) == ("occupancy", "Scene") and not view.state.get("present", False)
        drawn = stage_controls.slice_sliders(view) if is_sliced else []
        return _grid_sliders(task, view.result(name).options) + drawn
    return []


def _object_sliders(task: ObjectTask[Any], options: dict[str, Any]) -> list[Slider]:
    measure, by_class = task.measures[options["measure"]], options.get("classes", {})
    threshold, sign = options[measure.kind], ("≥>" if measure.is_overlap else "≤<")[measure.strict]

    def noted(text: str, key: str) -> str:
        own = sum(key in each for each in by_class.values())
        return f"{text} ({own} by class)" if own else text

    group = [
        Slider(
            f"{task.name}.{measure.kind}",
            noted(measure.title, measure.kind),
            threshold,
            *((0.01, 1, 0.01) if measure.is_overlap else (0.05, max(REACH_M, threshold), 0.05)),
            text=f"{sign} {threshold:.2f}{measure.unit}",
            help="How close a prediction must be to a label to match it. A class with its own threshold keeps it.",
        )
    ]
    if "angle" in options:
        angle = options["angle"]
        text = f"≤ {angle:g}°" if angle < NO_ANGLE_LIMIT else "any"
        label, method = (
            "Heading error" if task.name == "boxes" else "Angle error",
            task.measures[options["angle_method"]],
        )
        explanation = f"{method.title}: a match may not exceed this."
        group.append(Slider(f"{task.name}.angle", label, angle, 0, NO_ANGLE_LIMIT, 1, text, explanation))
    steps, score = score_steps(task), options["score"]
    explanation = (
        "Predictions under this score are not drawn or counted. It opens at the best F1, and does not change AP."
    )
    score = steps[0] if score is None else score
    scale = (steps[0], steps[-1], round(steps[1] - steps[0], 9))
    text = f"≥ {score:.2f}" if round(score, 2) == score else f"≥ {score:.4g}"
    return [*group, Slider(f"{task.name}.score", noted("Score", "score"), score, *scale, text, explanation)]


def _grid_sliders(task: GridTask, options: dict[str, Any]) -> list[Slider]:
    group = []
    if task.has_probabilities:
        score, explanation = options["score"], "A cell with at least this probability is called occupied."
        group.append(Slider(f"{task.name}.score", "Probability", score, text=f"≥ {score:.2f}", help=explanation))
    if task.name == "masks":
        tolerance = options.get("tolerance")
        text = "0.75% of diagonal" if tolerance is None else f"< {tolerance:g} px"
        explanation = "For boundary F1: how near a boundary pixel must be to the other boundary."
        group.append(Slider("masks.tolerance", "Tolerance", tolerance or 5, 0.5, 20, 0.5, text, explanation))
    return group


def _filters(view: View) -> None:
    subset = view.subset
    st.html(markup.heading("Filters", "subset" * bool(subset), f"Scoring {subset}."))
    classes = dict.fromkeys(name for task in view.run.tasks.values() if task.name != "tracks" for name in task.classes)
    hidden_label = {"label_visibility": "collapsed"}
    widgets.several(
        view.state, "classes", "Classes", list(classes), subset.classes, placeholder="All classes", **hidden_label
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
            _measure_choices(view, task)
        elif name == "occupancy" != unfolded and isinstance(task, GridTask):
            _occupancy_settings(view, task)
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


def _measure_choices(view: View, task: ObjectTask[Any]) -> None:
    name, title, options = task.name, terms.TASK_TITLES[task.name], view.result(task.name).options
    for option, label, kinds in (("measure", "match by", CLOSENESS), ("angle_method", "angle", ("angle",))):
        titles = {key: measure.title for key, measure in task.measures.items() if measure.kind in kinds}
        if len(titles) > 1:
            widgets.select(view.state, f"{name}.{option}", f"{title}: {label}", titles, options[option])
    if "length" in task.measures:
        length = options.get("length")

        def set_length(metres: float) -> None:
            view.set_options(name, length=metres if metres < NO_LENGTH_LIMIT_M else False)

        text, value = ("any", NO_LENGTH_LIMIT_M) if length is None else (f"≤ {length:g} m", length)
        gate = Slider(f"{name}.length", "Length difference", value, 0, NO_LENGTH_LIMIT_M, 0.5, text, on_move=set_length)
        sliders(view, "length", [gate], title)


def _occupancy_settings(view: View, task: GridTask) -> None:
    options, layout, group = view.result(task.name).options, task.layout, []
    if task.masks:
        masks = {name: f"Seen by {name}" for name in task.masks} | {"none": "Every cell"}
        widgets.select(view.state, "occupancy.mask", "Visibility mask", masks, options["mask"])
    edges = (layout.origin[2] + layout.voxel_size[2] * np.arange(len(layout.centres(2)) + 1)).round(6).tolist()
    low, high = options.get("height") or (edges[0], edges[-1])

    def set_band(bottom: float, top: float) -> None:
        view.set_options(task.name, height=False if (bottom, top) == (edges[0], edges[-1]) else [bottom, top])

    if len(edges) > 2:
        lowest = Slider(
            "low",
            "Lowest height",
            low,
            text=f"{low:g} m",
            stops=edges[:-1],
            on_move=lambda z: set_band(z, max(z, high)),
        )
        highest = Slider(
            "high",
            "Highest height",
            high,
            text=f"{high:g} m",
            stops=edges[1:],
            on_move=lambda z: set_band(min(z, low), z),
        )
        group += [lowest, highest]
    if layout.drivable:
        tolerance = options.get("tolerance")

        def set_tolerance(metres: float) -> None:
            view.set_options(task.name, tolerance=metres or False)

        text, explanation = f"< {tolerance:g} m" if tolerance else "off", "Adds the boundary F1 of the drivable area."
        group.append(
            Slider("edge", "Road edge tolerance", tolerance or 0, 0, 3, 0.1, text, explanation, on_move=set_tolerance)
        )
    sliders(view, "occupancy-more", group, "Occupancy")


def _reset(view: View) -> None:
    for prefix in (*(f"{task}." for task in view.run.tasks), "classes", "scenes", "range", "sector"):
        view.state.clear(prefix)

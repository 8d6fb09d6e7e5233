"""The sliders for each task's thresholds."""

from dataclasses import replace
from typing import Any

from bevlens.dashboard import terms
from bevlens.dashboard.components.sliders import Slider, closeness_scale
from bevlens.dashboard.components.track_controls import track_sliders
from bevlens.dashboard.pages.scene import controls
from bevlens.dashboard.view import View
from bevlens.metrics.analysis.tuning.operating_point import score_steps
from bevlens.metrics.scoring.grids.task import GridTask
from bevlens.metrics.scoring.objects.settings import NO_ANGLE_LIMIT
from bevlens.metrics.scoring.objects.task import ObjectTask
from bevlens.metrics.scoring.tracks.task import TrackTask


def sole_task(page: str, view: View) -> str | None:
    """Occupancy or tracks, if the page is about that alone. Their many settings then replace the other tasks'."""
    tasks = list(view.run.tasks)
    if page == "Tracks" or tasks in (["occupancy"], ["tracks"]):
        return "tracks" if page == "Tracks" else tasks[0]
    offered = {"Metrics": ("occupancy", "tracks"), "Compare": ("occupancy", "tracks"), "Failures": ("occupancy",)}
    chosen = view.state.get("task", tasks[0])
    return chosen if chosen in tasks and chosen in offered.get(page, ()) else None


def threshold_sliders(page: str, view: View) -> list[Slider]:
    return [
        replace(slider, section=terms.TASK_TITLES[name])
        for name, task in view.run.tasks.items()
        for slider in _task_sliders(view, name, task, page)
    ]


def _task_sliders(view: View, name: str, task: Any, page: str) -> list[Slider]:
    sole = sole_task(page, view)
    if sole not in (None, name):  # of the other thresholds, only the boxes' score bears on tracks
        return [_score_slider(task, view.result(name).options)] if (sole, name) == ("tracks", "boxes") else []
    if isinstance(task, TrackTask):
        return track_sliders(task, view.result(name).options) if sole else []
    if isinstance(task, ObjectTask):
        return _object_sliders(task, view.result(name).options)
    is_sliced = (name, page) == ("occupancy", "Scene") and not view.state.get("present", False)
    return _grid_sliders(task, view.result(name).options) + (controls.slice_sliders(view) if is_sliced else [])


def _object_sliders(task: ObjectTask[Any], options: dict[str, Any]) -> list[Slider]:
    angle = [_angle_slider(task, options)] if "angle" in options else []
    return [_closeness_slider(task, options), *angle, _score_slider(task, options)]


def _closeness_slider(task: ObjectTask[Any], options: dict[str, Any]) -> Slider:
    measure = task.measures[options["measure"]]
    threshold, label = options[measure.kind], _noting_classes(measure.title, measure.kind, options)
    text = f"{terms.sign_of(measure)} {threshold:.2f}{measure.unit}"
    explanation = "How close a prediction must be to a label to match it. A class with its own threshold keeps it."
    scale = closeness_scale(measure, threshold)
    return Slider(f"{task.name}.{measure.kind}", label, threshold, *scale, text, explanation)


def _angle_slider(task: ObjectTask[Any], options: dict[str, Any]) -> Slider:
    angle, label = options["angle"], "Heading error" if task.name == "boxes" else "Angle error"
    text = f"≤ {angle:g}°" if angle < NO_ANGLE_LIMIT else "any"
    explanation = f"{task.measures[options['angle_method']].title}: a match may not exceed this."
    return Slider(f"{task.name}.angle", label, angle, 0, NO_ANGLE_LIMIT, 1, text, explanation)


def _score_slider(task: ObjectTask[Any], options: dict[str, Any]) -> Slider:
    steps = score_steps(task)
    score = steps[0] if options["score"] is None else options["score"]
    scale = (steps[0], steps[-1], round(steps[1] - steps[0], 9))
    text = f"≥ {score:.2f}" if round(score, 2) == score else f"≥ {score:.4g}"
    explanation = (
        "Predictions under this score are not drawn or counted. It opens at the best F1, and does not change AP. "
        "A class with its own score, from the Tune page, keeps it."
    )
    return Slider(f"{task.name}.score", _noting_classes("Score", "score", options), score, *scale, text, explanation)


def _noting_classes(label: str, option: str, options: dict[str, Any]) -> str:
    own = len(terms.own_values(options, option))
    return f"{label} ({own} by class)" if own else label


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

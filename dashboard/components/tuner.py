"""Reading and setting the thresholds of one task: those of one class, or those that all classes share."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bevlens.dashboard.charts.style import Chart
from bevlens.dashboard.components import widgets
from bevlens.dashboard.components.chart import Click
from bevlens.dashboard.components.sliders import closeness_scale
from bevlens.dashboard.view import View
from bevlens.metrics.analysis.tuning.operating_point import score_steps
from bevlens.metrics.scoring.objects.result import ObjectResult
from bevlens.metrics.scoring.objects.settings import NO_ANGLE_LIMIT
from bevlens.metrics.scoring.objects.shape import Measure

ALL = ""


@dataclass(frozen=True)
class Tuner:
    view: View
    outcomes: ObjectResult
    class_name: str = ALL

    @property
    def cls(self) -> int | None:
        return self.outcomes.task.classes.index(self.class_name) if self.class_name else None

    @property
    def measure(self) -> Measure:
        return self.outcomes.task.measures[self.outcomes.matches.settings.measure]

    @property
    def threshold(self) -> float:
        return self._value(self.measure.kind)

    @property
    def score(self) -> float:
        return self._value("score")

    @property
    def threshold_scale(self) -> tuple[float, float, float]:
        return closeness_scale(self.measure, self.threshold)

    def set_score(self, near: float) -> None:
        steps = score_steps(self.outcomes.task)
        self.set(score=float(steps[np.abs(steps - near).argmin()]))

    def set_threshold(self, near: float) -> None:
        low, high, step = self.threshold_scale
        self.set(**{self.measure.kind: round(min(max(round(near / step) * step, low), high), 2)})

    def set_angle(self, near: float) -> None:
        self.view.set_options(self.outcomes.task.name, angle=min(max(round(near), 0), NO_ANGLE_LIMIT))

    def set_score_on_curve(self, curves: Chart, click: Click) -> None:
        """The score of the point nearest to a click on PR curves, cut down to four decimals."""
        if drawn := [trace for trace in curves["data"] if len(trace["x"])]:
            x, y, score = (np.concatenate([trace[key] for trace in drawn]) for key in ("x", "y", "customdata"))
            exact = float(score[np.hypot(x - click.x, y - click.y).argmin()])
            self.set(score=short if (short := round(exact, 4)) <= exact else round(short - 1e-4, 4))

    def set(self, **values: float | None) -> None:
        """For all classes, these replace any class's own. For one class, None returns it to the shared value."""
        task = self.outcomes.task
        spelled = {name.casefold(): name for name in task.classes}
        classes: dict[str, dict[str, Any]] = {self.class_name: {}} if self.class_name else {}
        # On the Compare page, the run in the sidebar may lack this task.
        run = next(run for run in self.view.study.runs.values() if run.tasks.get(task.name) is task)
        for name, own in self.view.options(task.name, run).get("classes", {}).items():
            classes.setdefault(spelled.get(name.casefold(), name), {}).update(own)
        for name in [self.class_name] if self.class_name else classes:
            changed = classes[name] | (values if self.class_name else dict.fromkeys(values))
            classes[name] = {key: value for key, value in changed.items() if value is not None}
        if self.class_name or classes:
            self.view.set_options(task.name, classes={name: own for name, own in classes.items() if own})
        if not self.class_name:
            self.view.set_options(task.name, **values)

    def _value(self, option: str) -> float:
        options = self.outcomes.options
        value = options.get("classes", {}).get(self.class_name, {}).get(option, options[option])
        return float(score_steps(self.outcomes.task)[0] if value is None else value)


def labelled_classes(outcomes: ObjectResult) -> list[str]:
    return [name for name, labels in zip(outcomes.task.classes, outcomes.matches.label_counts, strict=True) if labels]


def class_choice(view: View, outcomes: ObjectResult, *, allow_all: bool = True) -> Tuner:
    names = ({ALL: "All classes"} if allow_all else {}) | {name: name for name in labelled_classes(outcomes)}
    chosen = widgets.select(view.state, "tuned", "Class to tune", names, label_visibility="collapsed", width=200)
    return Tuner(view, outcomes, chosen)

"""Reading and setting the thresholds of one task: those of one class, or those that all classes share."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bevlens.dashboard import terms
from bevlens.dashboard.charts.style import Chart
from bevlens.dashboard.charts.tuning import RATE_COLOURS
from bevlens.dashboard.components import widgets
from bevlens.dashboard.components.chart import Click
from bevlens.dashboard.controls import closeness_scale
from bevlens.dashboard.html import markup
from bevlens.dashboard.presenters.objects import ObjectPresenter
from bevlens.dashboard.presenters.steps import score_steps
from bevlens.dashboard.view import View
from bevlens.metrics import ObjectResult
from bevlens.metrics.analysis.tuning.sweeps import against_score
from bevlens.metrics.scoring.measures import Measure
from bevlens.metrics.scoring.objects.settings import NO_ANGLE_LIMIT

ALL = ""
_RATE_KEY = markup.legend({terms.title(key): colour for key, colour in RATE_COLOURS.items()})
RATES_HEADING = f'<div class="keyed">{markup.heading("Rates")}{_RATE_KEY}</div>'
FALSE_POSITIVES_HEADING = markup.heading("False positives per frame", "log scale")


@dataclass(frozen=True)
class Tuner:
    view: View
    presenter: ObjectPresenter
    class_name: str = ALL

    @property
    def result(self) -> ObjectResult:
        return self.presenter.result

    @property
    def cls(self) -> int | None:
        return self.result.task.classes.index(self.class_name) if self.class_name else None

    @property
    def measure(self) -> Measure:
        return self.result.task.measures[self.result.matches.settings.measure]

    @property
    def threshold(self) -> float:
        return self._value(self.measure.kind)

    @property
    def score(self) -> float:
        return self._value("score")

    @property
    def threshold_scale(self) -> tuple[float, float, float]:
        return closeness_scale(self.measure, self.threshold)

    def against_score(self) -> pd.DataFrame:
        return against_score(self.result.matches, score_steps(self.result.task), self.cls)

    def set_score(self, near: float) -> None:
        steps = score_steps(self.result.task)
        self.set(score=float(steps[np.abs(steps - near).argmin()]))

    def set_threshold(self, near: float) -> None:
        low, high, step = self.threshold_scale
        self.set(**{self.measure.kind: round(min(max(round(near / step) * step, low), high), 2)})

    def set_angle(self, near: float) -> None:
        self.view.set_options(self.result.task.name, angle=min(max(round(near), 0), NO_ANGLE_LIMIT))

    def set_score_on_curve(self, curves: Chart, click: Click) -> None:
        """The score of the point nearest to a click on PR curves, cut down to four decimals."""
        if drawn := [trace for trace in curves["data"] if len(trace["x"])]:
            x, y, score = (np.concatenate([trace[key] for trace in drawn]) for key in ("x", "y", "customdata"))
            exact = float(score[np.hypot(x - click.x, y - click.y).argmin()])
            self.set(score=short if (short := round(exact, 4)) <= exact else round(short - 1e-4, 4))

    def set(self, **values: float | None) -> None:
        """For all classes, these replace any class's own. For one class, None returns it to the shared value."""
        task = self.result.task
        spelled = {name.casefold(): name for name in task.classes}
        classes: dict[str, dict[str, float | None]] = {self.class_name: {}} if self.class_name else {}
        for name, own in self.view.options(task.name, self.presenter.run).get("classes", {}).items():
            classes.setdefault(spelled.get(name.casefold(), name), {}).update(own)
        for name in [self.class_name] if self.class_name else classes:
            changed = classes[name] | (values if self.class_name else dict.fromkeys(values))
            classes[name] = {key: value for key, value in changed.items() if value is not None}
        if self.class_name or classes:
            self.view.set_options(
                task.name, self.presenter.run, classes={name: own for name, own in classes.items() if own}
            )
        if not self.class_name:
            self.view.set_options(task.name, **values)

    def _value(self, option: str) -> float:
        options = self.result.options
        value = options.get("classes", {}).get(self.class_name, {}).get(option, options[option])
        return float(score_steps(self.result.task)[0] if value is None else value)


def class_choice(view: View, presenter: ObjectPresenter, *, allow_all: bool = True) -> Tuner:
    names = ({ALL: "All classes"} if allow_all else {}) | {name: name for name in presenter.labelled_classes}
    chosen = widgets.select(view.state, "tuned", "Class to tune", names, label_visibility="collapsed", width=200)
    return Tuner(view, presenter, chosen)

"""An object's outcome in words, with the numbers that decided it."""

from typing import NamedTuple

import numpy as np

from bevlens.metrics.analysis.failures.attribution import Cause, Side
from bevlens.metrics.scoring.objects.matching import Outcome
from bevlens.metrics.scoring.objects.result import ObjectResult
from bevlens.metrics.scoring.objects.shape import Measure


class Measurement(NamedTuple):
    """One measure of a pair against its threshold, which is None where no limit is set."""

    name: str
    measure: Measure
    value: float
    threshold: float | None

    @property
    def passes(self) -> bool:
        return self.threshold is None or bool(self.measure.passes(np.float64(self.value), self.threshold))

    def __str__(self) -> str:
        title = self.measure.title
        if self.threshold is None:
            return f"{title} {self.measure.format(self.value)}"
        value, limit = self.measure.format(self.value), self.measure.format(self.threshold)
        if value == limit and not self.passes:
            value, limit = (text + self.measure.unit for text in _told_apart(self.value, self.threshold))
        needs = "needs over" if self.measure.strict else "needs"
        return f"{title} {value}, {needs if self.measure.is_overlap else 'limit'} {limit}"


def measurements(outcomes: ObjectResult, prediction: int, label: int) -> tuple[Measurement, ...]:
    """The measure that matching goes by, then the angle and the length where the objects have them."""
    task, settings = outcomes.task, outcomes.matches.settings
    thresholds = {settings.measure: settings.thresholds[task.labels.cls[label]]} | {
        name: settings.gates.get(name) for name in (settings.angle_method, "length") if name and name in task.measures
    }
    pair = (task.predictions, task.labels, np.array([prediction], np.int32), np.array([label], np.int32))
    values = {name: float(task.measures[name].compute(*pair)[0]) for name in thresholds}
    return tuple(
        Measurement(name, task.measures[name], value, thresholds[name])
        for name, value in values.items()
        if not np.isnan(value)
    )


def failure_sentence(outcomes: ObjectResult, side: Side, index: int, cause: Cause, partner: int) -> str:
    task = outcomes.task
    if partner < 0:
        own = task.predictions if side == "prediction" else task.labels
        if side == "prediction":
            name = own.classes[own.cls[index]]
            return f"No {name} label is near, and no other label lies under it; score {own.score[index]:.2f}."
        points = own.extra["lidar_points"][index] if "lidar_points" in own.extra else None
        seen = f"; lidar points: {points:,.0f}" if isinstance(points, np.number) and points >= 0 else ""
        cut = outcomes.score_cuts[own.cls[index]]
        scored = f" scored {cut:.3g} or more" if cut > -np.inf else ""
        return f"No prediction{scored} accounts for it{seen}."
    prediction, label = (index, partner) if side == "prediction" else (partner, index)
    predicted, labelled = (
        task.labels.classes[cls] for cls in (task.predictions.cls[prediction], task.labels.cls[label])
    )
    measured = measurements(outcomes, prediction, label)
    closeness = _lowered(measured[0])
    match cause:
        case Cause.POSITION:
            near = "Near a label" if side == "prediction" else "A prediction is near"
            return f"{near}, but not close enough: {closeness}."
        case Cause.HEADING | Cause.LENGTH:
            return f"In the right place, but {_lowered(next(each for each in measured if not each.passes))}."
        case Cause.CLASS:
            return f"Labelled {labelled}, predicted as {predicted} ({closeness})."
        case Cause.LOW_SCORE:
            return f"Found, but {_under_threshold(outcomes, prediction)}."
        case Cause.BACKGROUND:
            reason = outcomes.matches.label_roles.why(label)
            return f"Sits on a label ({labelled}) that is dropped from scoring: {reason} ({closeness})."
    first = outcomes.matches.label_partner[label]
    if first < 0:
        return f"Close enough ({closeness}), but the benchmark let a prediction that did not match use the label up."
    theirs, own = task.predictions.score[[first, prediction]]
    return f"Its label is taken by a prediction scored {theirs:.2f}; this one has {own:.2f} ({closeness})."


def other_sentence(outcomes: ObjectResult, side: Side, index: int, outcome: Outcome, partner: int) -> str:
    """For an object that is no failure."""
    matches = outcomes.matches
    if outcome == Outcome.CUT:
        return f"Not counted: {_under_threshold(outcomes, index)}."
    if outcome == Outcome.TP:
        prediction, label = (index, partner) if side == "prediction" else (partner, index)
        return f"Matched: {_lowered(measurements(outcomes, prediction, label)[0])}."
    if side == "prediction" and partner >= 0:
        return f"Ignored, like the label that it matches: {matches.label_roles.why(partner)}."
    return f"Ignored: {(matches.prediction_roles if side == 'prediction' else matches.label_roles).why(index)}."


def _under_threshold(outcomes: ObjectResult, prediction: int) -> str:
    predictions = outcomes.task.predictions
    score, cut = _told_apart(predictions.score[prediction], outcomes.score_cuts[predictions.cls[prediction]])
    return f"its score of {score} is under the threshold of {cut}"


def _told_apart(first: float, second: float) -> tuple[str, str]:
    """Both with enough decimals to differ, so that a narrow miss never reads "0.50, needs 0.50"."""
    digits = next((places for places in range(2, 9) if f"{first:.{places}f}" != f"{second:.{places}f}"), 2)
    return f"{first:.{digits}f}", f"{second:.{digits}f}"


def _lowered(measurement: Measurement) -> str:
    """For the middle of a sentence. Abbreviations and people's names keep their capitals."""
    text = str(measurement)
    word = text.split()[0]
    return text[0].lower() + text[1:] if word.istitle() and word not in ("Chamfer", "Fréchet") else text

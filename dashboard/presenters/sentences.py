"""An object's outcome in words, with the numbers that decided it."""

import numpy as np

from bevlens.metrics import ObjectResult, Outcome, Side
from bevlens.metrics.analysis.failures.attribution import NO_CAUSE, Cause
from bevlens.metrics.analysis.failures.causes import Diagnosis, Measurement, describe, measurements
from bevlens.metrics.analysis.failures.label_errors import FEWEST_FRAMES, LabelErrors
from bevlens.metrics.analysis.failures.object_index import HALF_RISK_M, PATH_HALF_WIDTH_M
from bevlens.metrics.analysis.failures.ranking import NARROW, WIDE, WRONGNESS

MEANINGS = {
    "duplicate": "Close enough to a label that a better-scored prediction has taken.",
    "position": "Near a label of its class, but not close enough.",
    "heading": "In the right place, but turned further than the angle limit.",
    "length": "In the right place, but longer or shorter than the length limit allows.",
    "class": "In the right place, with the wrong class.",
    "background": "A prediction where no scored label is.",
    "low_score": "Found, but under the score threshold.",
    "missed": "A label that no prediction accounts for.",
}
_BY_WRONGNESS = (
    "× 3 for people and two-wheelers, × half its score for a false positive, × how wrong it is: 1 if wholly missed or "
    f"false, {WRONGNESS['class']:g} for a wrong class, {WRONGNESS['duplicate']:g} for a duplicate, and {NARROW:g} to "
    f"{WIDE:g} by how far it falls short of a threshold."
)
RISK_FORMULA = (
    f"Risk = 1 / (1 + range / {HALF_RISK_M:g} m), × 3 in the vehicle's path (ahead, within {PATH_HALF_WIDTH_M:g} m "
    f"of its axis), {_BY_WRONGNESS}"
)
IMAGE_RISK_FORMULA = (
    f"Risk = size / (size + 96 px), {_BY_WRONGNESS} Size, the root of the area, stands in for nearness."
)


def sentence(result: ObjectResult, side: Side, index: int) -> str:
    """What became of any one object."""
    known = describe(result, side, index)
    if known.cause is None:
        return _other_sentence(result, side, index, known.outcome, known.partner)
    return _failure_sentence(result, side, index, Cause[known.cause.upper()], known.partner)


def diagnosed_sentence(diagnosis: Diagnosis, side: Side, index: int) -> str:
    """The same, but quicker where every failure has its cause already."""
    cause, partner = (each[index] for each in diagnosis.of(side))
    if cause == NO_CAUSE:
        return sentence(diagnosis.result, side, index)
    return _failure_sentence(diagnosis.result, side, index, Cause(cause), int(partner))


def measurement_text(measurement: Measurement) -> str:
    """Such as "BEV IoU 0.46, needs 0.50"."""
    _, measure, exact, threshold = measurement
    if threshold is None:
        return f"{measure.title} {measure.format(exact)}"
    value, limit = measure.format(exact), measure.format(threshold)
    if value == limit and not measurement.passes:
        value, limit = (text + measure.unit for text in _told_apart(exact, threshold))
    needs = "needs over" if measure.strict else "needs"
    return f"{measure.title} {value}, {needs if measure.is_overlap else 'limit'} {limit}"


def label_error_reason(errors: LabelErrors, index: int) -> str:
    frames, agreeing = errors.support(index)
    reasons = [f"persists for {frames} frames"] if frames >= FEWEST_FRAMES else []
    if agreeing:
        reasons.append(f"is also predicted by {', '.join(agreeing)}")
    return f"Confident, has no label, and {' and '.join(reasons)}."


def _failure_sentence(result: ObjectResult, side: Side, index: int, cause: Cause, partner: int) -> str:
    task = result.task
    if partner < 0:
        own = task.predictions if side == "prediction" else task.labels
        if side == "prediction":
            name = own.classes[own.cls[index]]
            return f"No {name} label is near, and no other label lies under it; score {own.score[index]:.2f}."
        points = own.extra["lidar_points"][index] if "lidar_points" in own.extra else None
        seen = f"; lidar points: {points:,.0f}" if isinstance(points, np.number) and points >= 0 else ""
        cut = result.score_cuts[own.cls[index]]
        scored = f" scored {cut:.3g} or more" if cut > -np.inf else ""
        return f"No prediction{scored} accounts for it{seen}."
    prediction, label = (index, partner) if side == "prediction" else (partner, index)
    predicted, labelled = (
        task.labels.classes[cls] for cls in (task.predictions.cls[prediction], task.labels.cls[label])
    )
    measured = measurements(result, prediction, label)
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
            return f"Found, but {_under_threshold(result, prediction)}."
        case Cause.BACKGROUND:
            reason = result.matches.label_roles.why(label)
            return f"Sits on a label ({labelled}) that is dropped from scoring: {reason} ({closeness})."
    first = result.matches.label_partner[label]
    if first < 0:
        return f"Close enough ({closeness}), but the benchmark let a prediction that did not match use the label up."
    theirs, own = task.predictions.score[[first, prediction]]
    return f"Its label is taken by a prediction scored {theirs:.2f}; this one has {own:.2f} ({closeness})."


def _other_sentence(result: ObjectResult, side: Side, index: int, outcome: Outcome, partner: int) -> str:
    """For an object that is no failure."""
    matches = result.matches
    if outcome == Outcome.CUT:
        return f"Not counted: {_under_threshold(result, index)}."
    if outcome == Outcome.TP:
        prediction, label = (index, partner) if side == "prediction" else (partner, index)
        return f"Matched: {_lowered(measurements(result, prediction, label)[0])}."
    if side == "prediction" and partner >= 0:
        return f"Ignored, like the label that it matches: {matches.label_roles.why(partner)}."
    return f"Ignored: {(matches.prediction_roles if side == 'prediction' else matches.label_roles).why(index)}."


def _under_threshold(result: ObjectResult, prediction: int) -> str:
    predictions = result.task.predictions
    score, cut = _told_apart(predictions.score[prediction], result.score_cuts[predictions.cls[prediction]])
    return f"its score of {score} is under the threshold of {cut}"


def _told_apart(first: float, second: float) -> tuple[str, str]:
    """Both with enough decimals to differ, so that a narrow miss never reads "0.50, needs 0.50"."""
    digits = next((places for places in range(2, 9) if f"{first:.{places}f}" != f"{second:.{places}f}"), 2)
    return f"{first:.{digits}f}", f"{second:.{digits}f}"


def _lowered(measurement: Measurement) -> str:
    """For the middle of a sentence. Abbreviations and people's names keep their capitals."""
    text = measurement_text(measurement)
    word = text.split()[0]
    return text[0].lower() + text[1:] if word.istitle() and word not in ("Chamfer", "Fréchet") else text

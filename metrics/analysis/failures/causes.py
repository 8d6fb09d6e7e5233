"""Why each false positive and each miss happened, and what each kind of failure costs."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from bevlens.metrics.analysis.failures import attribution
from bevlens.metrics.analysis.failures.attribution import NO_CAUSE, Cause, Links
from bevlens.metrics.data.arrays import Floats, Ints, defined_mean, ratio
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.runtime.parallel import thread_map
from bevlens.metrics.scoring.curves import envelope_area, pr_curve
from bevlens.metrics.scoring.measures import Measure
from bevlens.metrics.scoring.objects.matches import Matches
from bevlens.metrics.scoring.objects.pairs import Pairs
from bevlens.metrics.scoring.objects.result import ObjectResult
from bevlens.metrics.scoring.roles import Outcome
from bevlens.metrics.scoring.task import Side

CAUSES = tuple(cause.name.lower() for cause in Cause)


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """A cause is a position in `CAUSES`, and a partner a row of the other table. Both are -1 where there is none."""

    result: ObjectResult
    prediction_cause: Ints
    prediction_partner: Ints  # the label that it matches or, for a false positive, was probably meant for
    label_cause: Ints
    label_partner: Ints
    links: Links  # of the false positives that have a partner

    @memoized()
    def counts(self) -> pd.DataFrame:
        """A row per cause, with the columns `fp` and `fn`."""
        sides = {"fp": self.prediction_cause, "fn": self.label_cause}
        counts = {name: [np.count_nonzero(codes == cause.value) for cause in Cause] for name, codes in sides.items()}
        return pd.DataFrame(counts, pd.Index(CAUSES, name="cause"))

    @memoized()
    def costs(self) -> "pd.Series[float]":
        """The mAP regained if the failures of one cause alone were repaired. Costs do not add up."""
        occurs = self.counts().any(axis=1).tolist()
        costs = list(thread_map(lambda cause: self._cost(cause) if occurs[cause] else 0.0, Cause))
        return pd.Series(costs, pd.Index(CAUSES, name="cause"), name="cost")

    def of(self, side: Side) -> tuple[Ints, Ints]:
        """The causes and the partners of one side."""
        if side == "prediction":
            return self.prediction_cause, self.prediction_partner
        return self.label_cause, self.label_partner

    @cached_property
    def shortfall(self) -> Floats:
        """For each prediction, the share of the threshold by which it failed; infinite if no threshold is to blame."""
        task, settings, links = self.result.task, self.result.matches.settings, self.links
        pairs, shortfall = attribution.same_class_pairs(self.result), np.full(len(task.predictions), np.inf)
        gates = {Cause.LENGTH if gate == "length" else Cause.HEADING: gate for gate in settings.gates}
        for cause, name in {Cause.POSITION: settings.measure, **gates}.items():
            pair = links.pair[links.cause == cause.value]
            limit = settings.gates.get(name, np.array(settings.thresholds).take(pairs.label_class[pair]))
            shortfall[pairs.prediction[pair]] = ratio(np.abs(pairs[name][pair] - limit), limit)
        cut = self.label_partner[self.label_cause == Cause.LOW_SCORE.value]
        limit = self.result.score_cuts.take(task.predictions.cls[cut])
        shortfall[cut] = ratio(limit - task.predictions.score[cut], np.abs(limit))
        return shortfall

    def _cost(self, cause: Cause) -> float:
        """As in TIDE: false positives go, but the best of those meant for a missed label becomes its match."""
        task, matches, links = self.result.task, self.result.matches, self.links
        outcome, labels, gained = matches.outcome.copy(), matches.label_counts, np.full(len(task.labels), -np.inf)
        outcome[self.prediction_cause == cause.value] = Outcome.IGNORED
        own = self.label_cause == cause.value
        if cause == Cause.MISSED:
            labels = labels - np.bincount(task.labels.cls[own], minlength=len(labels))
        elif cause == Cause.LOW_SCORE:
            gained[own] = self.result.score_cuts.take(task.labels.cls[own])
        else:
            meant = np.flatnonzero((links.cause == cause.value) & (self.label_cause[links.label] != NO_CAUSE))
            np.maximum.at(gained, links.label[meant], task.predictions.score[links.prediction[meant]])
        return _regained_map(matches, outcome, labels, gained)


def _regained_map(matches: Matches, outcome: Ints, labels: Ints, gained: Floats) -> float:
    """With these outcomes, which it changes, and counts of labels; and a match for each label at its `gained` score."""
    task, found = matches.task, np.flatnonzero(gained > -np.inf)
    found_score, found_class, earlier = gained[found], task.labels.cls[found], matches.label_partner[found]
    # A label may already have a match under the score threshold. It keeps the better score.
    outcome[earlier[earlier >= 0]] = Outcome.IGNORED
    found_score[earlier >= 0] = np.maximum(found_score[earlier >= 0], task.predictions.score[earlier[earlier >= 0]])

    def repaired_ap(cls: int) -> float:
        if not labels[cls]:
            return 1.0  # nothing is left to find; leaving the class out could lower the mean
        part, added = matches.of_class(cls), np.sort(found_score[found_class == cls])[::-1]
        outcomes, score = outcome[part], task.predictions.score[part]
        if len(added):
            places = np.searchsorted(-score, -added)
            outcomes, score = np.insert(outcomes, places, Outcome.TP.value), np.insert(score, places, added)
        return envelope_area(pr_curve(outcomes, score, int(labels[cls])))

    gains = [repaired_ap(cls) - matches.ap[cls] for cls in np.flatnonzero(matches.label_counts).tolist()]
    return defined_mean(gains)


class Measurement(NamedTuple):
    """One measure of a pair against its threshold, which is None where no limit is set."""

    name: str
    measure: Measure
    value: float
    threshold: float | None

    @property
    def passes(self) -> bool:
        return self.threshold is None or bool(self.measure.passes(np.array(self.value), self.threshold))


@dataclass(frozen=True)
class Description:
    """All that is known of one object."""

    class_name: str
    score: float | None  # of a prediction
    outcome: Outcome
    partner: int  # a row of the other table, or -1
    measurements: tuple[Measurement, ...]  # against the partner
    cause: str | None


@memoized(3, on="task")
def diagnose(result: ObjectResult) -> Diagnosis:
    task, matches, settings = result.task, result.matches, result.matches.settings
    false = result.kept() & (matches.outcome == Outcome.FP.value)
    same, across = attribution.same_class_pairs(result), task.cross_class_pairs(task.reach_m(settings))

    def linked(pairs: Pairs) -> Links:
        gap = attribution.gaps(pairs, settings) if pairs is same else pairs.cost(settings.measure)
        near = np.flatnonzero(gap < np.inf if pairs is same else pairs.close_enough(settings))
        return attribution.links_of(result, pairs, near[false[pairs.prediction[near]]], gap)

    links = Links(*map(np.concatenate, zip(*thread_map(linked, (same, across)), strict=True)))
    links = attribution.best_per_prediction(links, links.prediction, len(false))
    prediction_cause = false * np.int8(Cause.BACKGROUND - NO_CAUSE) + np.int8(NO_CAUSE)  # quicker than np.where
    prediction_partner = matches.prediction_partner.copy()
    prediction_cause[links.prediction], prediction_partner[links.prediction] = links.cause, links.label

    missed, label_partner = result.of_labels() == Outcome.FN.value, matches.label_partner.copy()
    label_cause = np.select([~missed, label_partner >= 0], [NO_CAUSE, Cause.LOW_SCORE], Cause.MISSED).astype(np.int8)
    meant = links.pick(np.flatnonzero(label_cause[links.label] == Cause.MISSED.value))
    meant = attribution.best_per_label(result, meant, meant.label, len(missed))
    label_cause[meant.label], label_partner[meant.label] = meant.cause, meant.prediction
    return Diagnosis(result, prediction_cause, prediction_partner, label_cause, label_partner, links)


def describe(result: ObjectResult, side: Side, index: int) -> Description:
    """Any one object, from its own frame alone. It agrees with `diagnose`."""
    task, matches, one = result.task, result.matches, np.array([index], np.int32)
    is_prediction, objects, outcome = side == "prediction", task.tables.of(side), Outcome(result.of_side(side, one)[0])
    frame, cause = objects.frame[index], None
    partner = int((matches.prediction_partner if is_prediction else matches.label_partner)[index])
    if outcome == Outcome.FP:
        cause, partner = _diagnosed(result, frame, one, one[:0])[side, index]
    elif outcome == Outcome.FN:
        false = _failing(result, frame)[0]
        is_near = attribution.gaps(_every_pair(result, false, one), result.settings) < np.inf
        cause, partner = _diagnosed(result, frame, false[is_near], one)[side, index]
    pair = (index, partner) if is_prediction else (partner, index)
    return Description(
        class_name=objects.classes[objects.cls[index]],
        score=float(objects.score[index]) if is_prediction else None,
        outcome=outcome,
        partner=partner,
        measurements=measurements(result, *pair) if partner >= 0 else (),
        cause=cause,
    )


def measurements(result: ObjectResult, prediction: int, label: int) -> tuple[Measurement, ...]:
    """The measure that matching goes by, then the angle and the length where the objects have them."""
    task, settings = result.task, result.matches.settings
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


def _every_pair(result: ObjectResult, predictions: Ints, labels: Ints) -> Pairs:
    task = result.task
    crossed = np.repeat(predictions, len(labels)), np.tile(labels, len(predictions))
    return Pairs(task.predictions, task.labels, task.measures, *crossed)


def diagnose_frame(result: ObjectResult, frame: int) -> dict[tuple[Side, int], tuple[str, int]]:
    """The cause and the partner of each failure in one frame, by side and row. It agrees with `diagnose`."""
    return _diagnosed(result, frame, *_failing(result, frame))


def _failing(result: ObjectResult, frame: int) -> tuple[Ints, Ints]:
    """A frame's false positives and misses."""
    predictions, labels = (table.by_frame[frame] for table in result.task.tables)
    false = predictions[result.of_predictions(predictions) == Outcome.FP.value]
    return false, labels[result.of_labels(labels) == Outcome.FN.value]


def _diagnosed(result: ObjectResult, frame: int, false: Ints, missed: Ints) -> dict[tuple[Side, int], tuple[str, int]]:
    pairs = _every_pair(result, false, result.task.labels.by_frame[frame])
    gap = attribution.gaps(pairs, result.settings)
    links = attribution.links_of(result, pairs, np.flatnonzero(gap < np.inf), gap)
    links = attribution.best_per_prediction(
        links, np.searchsorted(false, links.prediction).astype(np.int32), len(false)
    )
    found: dict[tuple[Side, int], tuple[str, int]] = {
        ("prediction", row): (CAUSES[Cause.BACKGROUND], -1) for row in false.tolist()
    }
    for row, label, cause in zip(links.prediction.tolist(), links.label.tolist(), links.cause, strict=True):
        found["prediction", row] = CAUSES[cause], label
    for row, cut in zip(missed.tolist(), result.matches.label_partner[missed].tolist(), strict=True):
        found["label", row] = CAUSES[Cause.LOW_SCORE if cut >= 0 else Cause.MISSED], cut
    meant = links.pick(np.isin(links.label, missed) & (result.matches.label_partner[links.label] < 0))
    meant = attribution.best_per_label(
        result, meant, np.searchsorted(missed, meant.label).astype(np.int32), len(missed)
    )
    for row, prediction, cause in zip(meant.label.tolist(), meant.prediction.tolist(), meant.cause, strict=True):
        found["label", row] = CAUSES[cause], prediction
    return found

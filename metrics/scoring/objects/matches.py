"""Who matched whom at one set of thresholds, and the curves that follow. No score threshold applies yet."""

from functools import cached_property

import numpy as np

from bevlens.metrics.data.arrays import Bools, Floats, Ints, defined_mean
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.runtime.parallel import kernel
from bevlens.metrics.scoring.curves import Curve, envelope_area, pr_curve
from bevlens.metrics.scoring.objects.matching import greedy_matches
from bevlens.metrics.scoring.objects.measured import MeasuredObjects
from bevlens.metrics.scoring.objects.settings import Settings
from bevlens.metrics.scoring.roles import Outcome, Roles
from bevlens.metrics.scoring.task import Sides

_TP, _FP, _IGNORED = Outcome.TP.value, Outcome.FP.value, Outcome.IGNORED.value


class Matches:
    # Sweeps use many instances in threads, and on Python 3.11 those would share the lock of a `cached_property`.
    # So what a sweep reads is `memoized` instead.

    def __init__(
        self, task: MeasuredObjects, settings: Settings, subset: Subset, roles: Sides[Roles] | None = None
    ) -> None:
        roles = roles or task.roles(settings, subset)
        self.task, self.settings, self.subset, self.roles = task, settings, subset, roles
        self.prediction_roles, self.label_roles = roles
        self.pairs = pairs = task.pairs(task.reach_m(settings), subset)
        # Positions in `pairs`, those that an ignored label excuses included.
        self.matched = greedy_matches(
            pairs.prediction,
            pairs.label,
            pairs.cost(settings.measure),
            pairs.passing(settings),
            roles.predictions.role,
            roles.labels.role,
            task.rules.claim.value,
            task.rules.later_label_wins,
        )

    def at(self, settings: Settings) -> "Matches":
        """The same objects matched at other thresholds. It is not cached, so a sweep evicts nothing."""
        return Matches(self.task, settings, self.subset, self.roles)

    @property
    def hits(self) -> Ints:
        """The positions in `pairs` of the true positives, by class and then falling score."""
        return self._settled[0]

    @property
    def outcome(self) -> Ints:
        """TP, FP or IGNORED for each prediction."""
        return self._settled[1]

    @property
    def label_partner(self) -> Ints:
        """The best-scored prediction that matched each label, or -1."""
        return self._settled[2]

    @property
    @memoized()
    def _settled(self) -> tuple[Ints, Ints, Ints]:
        counted = self.prediction_roles.counts, self.label_roles.counts
        return _settle(self.matched, self.pairs.prediction, self.pairs.label, *counted)

    @cached_property
    def prediction_partner(self) -> Ints:
        """The label that each prediction matched, or -1."""
        partner = np.full(len(self.task.predictions), -1, np.int32)
        partner[self.pairs.prediction[self.matched]] = self.pairs.label[self.matched]
        return partner

    @cached_property
    def label_counts(self) -> Ints:
        return np.bincount(self.task.labels.cls[self.label_roles.counts], minlength=len(self.task.classes))

    @cached_property
    def chosen_classes(self) -> Bools:
        return self.subset.keeps_classes(self.task.classes)

    def of_class(self, cls: int) -> slice:
        """The predictions of a class."""
        return slice(self.task.class_starts[cls], self.task.class_starts[cls + 1])

    def hits_of_class(self, cls: int) -> Ints:
        first, last = np.searchsorted(self.pairs.prediction[self.hits], self.task.class_starts[cls : cls + 2])
        return self.hits[first:last]

    def curve(self, cls: int, *, every_prediction: bool = False) -> Curve:
        part = self.of_class(cls)
        score, labels = self.task.predictions.score[part], int(self.label_counts[cls])
        return pr_curve(self.outcome[part], score, labels, every_prediction=every_prediction)

    @property
    @memoized()
    def curves(self) -> list[Curve]:
        return [self.curve(cls) for cls in range(len(self.task.classes))]

    @cached_property
    def pooled_curve(self) -> Curve:
        """The curve of all classes together, under one score threshold."""
        return pr_curve(self.outcome.take(self.task.by_score), self.task.falling_scores, int(self.label_counts.sum()))

    @property
    @memoized()
    def ap(self) -> Floats:
        return np.array([envelope_area(curve) for curve in self.curves])

    @property
    def mean_ap(self) -> float:
        return defined_mean(self.ap)

    @property
    def frames_scored(self) -> int:
        return int(self.subset.keeps_frames(self.task.frames).sum())

    def counts_at(self, rising_scores: Floats) -> tuple[Ints, Ints]:
        """TP and FP at each score threshold, both (classes, scores)."""
        return _running_counts(self.outcome, self.task.predictions.score, self.task.class_starts, rising_scores)


@memoized(3)
def cached_matches(task: MeasuredObjects, settings: Settings, subset: Subset) -> Matches:
    return Matches(task, settings, subset)


@kernel
def _settle(
    matched: Ints, prediction: Ints, label: Ints, prediction_counts: Bools, label_counts: Bools
) -> tuple[Ints, Ints, Ints]:
    outcome = np.empty(len(prediction_counts), np.int8)
    for i in range(len(outcome)):
        outcome[i] = _FP if prediction_counts[i] else _IGNORED
    hits, found, partner = np.empty(len(matched), np.int32), 0, np.full(len(label_counts), -1, np.int32)
    for pair in matched:
        is_hit = label_counts[label[pair]]
        outcome[prediction[pair]] = _TP if is_hit else _IGNORED
        hits[found] = pair
        found += is_hit
        if partner[label[pair]] < 0:
            partner[label[pair]] = prediction[pair]
    return hits[:found], outcome, partner


@kernel
def _running_counts(outcome: Ints, score: Floats, class_starts: Ints, rising_scores: Floats) -> tuple[Ints, Ints]:
    shape = (len(class_starts) - 1, len(rising_scores))
    tps, fps = np.zeros(shape, np.int32), np.zeros(shape, np.int32)
    for cls in range(shape[0]):
        start, end = class_starts[cls], class_starts[cls + 1]
        rising = score[start:end][::-1]
        tp = fp = 0
        for step in range(shape[1] - 1, -1, -1):
            stop = end - np.searchsorted(rising, rising_scores[step])
            added = outcome[start:stop]
            for i in range(len(added)):
                tp += added[i] == _TP
                fp += added[i] == _FP
            tps[cls, step], fps[cls, step], start = tp, fp, stop
    return tps, fps

"""Who matched whom at one set of thresholds, and the curves that follow. No score threshold applies yet."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bevlens.metrics.data.arrays import Bools, Floats, Ints, defined_mean
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.runtime.memo import Memo
from bevlens.metrics.runtime.parallel import kernel
from bevlens.metrics.scoring.curves import Curve, envelope_area, pr_curve
from bevlens.metrics.scoring.objects.matching import Outcome
from bevlens.metrics.scoring.objects.pairs import Pairs
from bevlens.metrics.scoring.objects.settings import Settings
from bevlens.metrics.scoring.roles import Roles

if TYPE_CHECKING:
    from bevlens.metrics.scoring.objects.task import ObjectTask

_TP, _FP, _IGNORED = Outcome.TP.value, Outcome.FP.value, Outcome.IGNORED.value


@dataclass(frozen=True, eq=False)
class Matches:
    task: "ObjectTask[Any]"
    settings: Settings
    subset: Subset
    pairs: Pairs
    matched: Ints  # positions in `pairs`, those that an ignored label excuses included
    prediction_roles: Roles
    label_roles: Roles
    # For what sweeps work out in threads: on Python 3.11, all instances share the lock of a `cached_property`.
    _memo: Memo = field(default_factory=lambda: Memo(3), init=False, repr=False)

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
    def _settled(self) -> tuple[Ints, Ints, Ints]:
        pairs, counted = self.pairs, (self.prediction_roles.counts, self.label_roles.counts)
        return self._memo.get("settled", lambda: _settle(self.matched, pairs.prediction, pairs.label, *counted))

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
    def curves(self) -> list[Curve]:
        return self._memo.get("curves", lambda: [self.curve(cls) for cls in range(len(self.task.classes))])

    @cached_property
    def pooled_curve(self) -> Curve:
        """The curve of all classes together, under one score threshold."""
        order = self.task.by_score
        return pr_curve(self.outcome.take(order), self.task.predictions.score.take(order), int(self.label_counts.sum()))

    @property
    def ap(self) -> Floats:
        return self._memo.get("ap", lambda: np.array([envelope_area(curve) for curve in self.curves]))

    @property
    def mean_ap(self) -> float:
        return defined_mean(self.ap)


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

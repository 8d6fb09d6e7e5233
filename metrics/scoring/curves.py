"""The one precision-recall curve, and each benchmark's way to integrate it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bevlens.metrics.data.arrays import Floats, Ints, ratio
from bevlens.metrics.runtime.parallel import kernel
from bevlens.metrics.scoring.roles import Outcome

RECALL_LEVELS = np.linspace(0, 1, 101)
_TP, _FP = Outcome.TP.value, Outcome.FP.value


@dataclass(frozen=True, eq=False)
class Curve:
    """The counts when everything scored `score[k]` or better is kept. Scores fall."""

    score: Floats
    tp: Ints
    fp: Ints
    labels: int

    @cached_property
    def precision(self) -> Floats:
        return ratio(self.tp, self.tp + self.fp)

    @cached_property
    def recall(self) -> Floats:
        return ratio(self.tp, self.labels)

    @cached_property
    def envelope(self) -> Floats:
        """The best precision at this recall or more."""
        return np.maximum.accumulate(self.precision[::-1])[::-1]

    def f_score(self, beta: float = 1.0) -> Floats:
        return ratio((1 + beta**2) * self.tp, beta**2 * self.labels + self.tp + self.fp)


def pr_curve(outcome: Ints, score: Floats, labels: int, *, every_prediction: bool = False) -> Curve:
    """The curve of predictions that are sorted by falling score.

    It has a step for each score that brings a true positive: equal scores are one step, and steps that only add
    false positives cannot be a best choice. Benchmarks that depend on the order of ties ask for `every_prediction`.
    """
    most = len(outcome) if every_prediction else int(np.count_nonzero(outcome == _TP))
    return Curve(*_steps(outcome, score, every_prediction, most), labels)


def envelope_area(curve: Curve) -> float:
    """AP as the area under the precision envelope; undefined without labels."""
    return float(ratio((np.diff(curve.tp, prepend=0) * curve.envelope).sum(), curve.labels))


def envelope_at(curve: Curve, recall_levels: Floats) -> Floats:
    """The best precision at each recall or more; 0 where it is never reached."""
    return np.append(curve.envelope, 0.0)[np.searchsorted(curve.recall, recall_levels)]


def interpolated(curve: Curve, values: Floats) -> Floats:
    """A value per step, read at 101 recall levels. numpy's way with repeated recalls is part of two benchmarks."""
    if not len(values) or not curve.labels:
        return np.zeros(len(RECALL_LEVELS))
    return np.interp(RECALL_LEVELS, curve.recall, values, right=0)


@kernel
def _steps(outcome: Ints, score: Floats, every_prediction: bool, most: int) -> tuple[Floats, Ints, Ints]:
    scores, tps, fps = np.empty(most), np.empty(most, np.int64), np.empty(most, np.int64)
    steps = tp = fp = recorded_tp = 0
    for i in range(len(outcome)):
        tp += outcome[i] == _TP
        fp += outcome[i] == _FP
        if every_prediction:
            is_step = outcome[i] == _TP or outcome[i] == _FP
        else:
            is_step = tp > recorded_tp and (i + 1 == len(outcome) or score[i + 1] != score[i])
        if is_step:
            scores[steps], tps[steps], fps[steps] = score[i], tp, fp
            steps += 1
            recorded_tp = tp
    return scores[:steps], tps[:steps], fps[:steps]

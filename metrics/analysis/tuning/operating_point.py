"""The steps of the score slider, and where it opens."""

from typing import Any

import numpy as np

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.scoring.objects.matching import Outcome
from bevlens.metrics.scoring.objects.task import ObjectTask
from bevlens.metrics.scoring.task import Options


def score_steps(task: ObjectTask[Any]) -> Floats:
    """Round numbers that span the scores, which need not lie in 0..1."""

    def steps() -> Floats:
        scores = task.predictions.score
        low, high = min(scores.min(initial=0), 0.0), max(scores.max(initial=0), 1e-6)
        if low == 0 and (0.2 < high <= 1 or not len(scores)):
            return np.arange(101) / 100
        decimals = -int(np.floor(np.log10((high - low) / 50)))
        scale = 10.0**decimals
        return (np.arange(np.floor(low * scale), np.ceil(high * scale) + 1) / scale).round(decimals)

    return task.memo.get("score steps", steps)


def opening_score(task: ObjectTask[Any], options: Options, subset: Subset) -> float:
    """The step with the best overall F1; a round number, so that typing it into `eval` gives the same figures."""
    settings = task.settings(options)

    def best() -> float:
        steps, matches = score_steps(task), task.match(settings, subset)
        tp = fp = np.zeros(len(steps), np.int64)
        for cls in range(len(task.classes)):
            part = matches.of_class(cls)
            kept = np.searchsorted(-task.predictions.score[part], -steps, side="right")
            tp = tp + np.searchsorted(np.flatnonzero(matches.outcome[part] == Outcome.TP.value), kept)
            fp = fp + np.searchsorted(np.flatnonzero(matches.outcome[part] == Outcome.FP.value), kept)
        return float(steps[np.argmax(tp / np.maximum(tp + fp + matches.label_counts.sum(), 1))])

    return task.memo.get(("opening score", settings, subset), best)

"""The steps of the sliders and sweeps, and where the score slider opens."""

import numpy as np

from bevlens.metrics import Subset
from bevlens.metrics.analysis.tuning.sweeps import best_f1_score
from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.scoring.objects.matches import cached_matches
from bevlens.metrics.scoring.objects.measured import MeasuredObjects
from bevlens.metrics.scoring.objects.settings import Settings
from bevlens.metrics.scoring.task import Options

# Twenty steps for each kind of threshold.
STEPS = {
    "iou": tuple(step / 20 for step in range(1, 21)),
    "distance": tuple(step / 4 for step in range(1, 21)),
    "chamfer": tuple(step * 15 / 100 for step in range(1, 21)),
    "angle": (1, 2, 3, 5, 7, 10, 15, 20, 25, 30, 45, 60, 75, 90, 110, 130, 150, 170, 175, 180),
}


@memoized()
def score_steps(task: MeasuredObjects) -> Floats:
    """Round numbers that span the scores, which need not lie in 0..1."""
    scores = task.predictions.score
    low, high = min(scores.min(initial=0), 0.0), max(scores.max(initial=0), 1e-6)
    if low == 0 and (0.2 < high <= 1 or not len(scores)):
        return np.arange(101) / 100
    decimals = -int(np.floor(np.log10((high - low) / 50)))
    scale = 10.0**decimals
    return (np.arange(np.floor(low * scale), np.ceil(high * scale) + 1) / scale).round(decimals)


def opening_score(task: MeasuredObjects, options: Options, subset: Subset) -> float:
    """The step with the best overall F1; a round number, so that typing it into `eval` gives the same metrics."""
    return _best_step(task, task.settings(options), subset)


@memoized(16)
def _best_step(task: MeasuredObjects, settings: Settings, subset: Subset) -> float:
    return best_f1_score(cached_matches(task, settings, subset), score_steps(task))


def unlabelled_score(task: MeasuredObjects) -> float:
    """Where the slider opens when no labels can tell: three tenths of the way, which hides most of a model's noise."""
    steps = score_steps(task)
    return float(steps[(len(steps) - 1) * 3 // 10])

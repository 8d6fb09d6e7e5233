"""How the figures change with each threshold, and whether scores can be read as probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bevlens.metrics.analysis.tuning.operating_point import score_steps
from bevlens.metrics.data.arrays import Floats, Ints, defined_mean, first_from, ratio
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.parallel import kernel, thread_map
from bevlens.metrics.scoring.counts import rates
from bevlens.metrics.scoring.objects.matches import Matches
from bevlens.metrics.scoring.objects.matching import Outcome
from bevlens.metrics.scoring.objects.settings import Settings

# Twenty steps for each kind of threshold.
STEPS = {
    "iou": tuple(step / 20 for step in range(1, 21)),
    "distance": tuple(step / 4 for step in range(1, 21)),
    "chamfer": tuple(step * 15 / 100 for step in range(1, 21)),
    "angle": (1, 2, 3, 5, 7, 10, 15, 20, 25, 30, 45, 60, 75, 90, 110, 130, 150, 170, 175, 180),
}
_TP, _FP = Outcome.TP.value, Outcome.FP.value


@dataclass(frozen=True, eq=False)
class ThresholdSweep:
    """The task matched afresh at each value of one threshold, which every class then shares."""

    measure: str
    values: Floats
    classes: tuple[str, ...]
    scores: Floats
    labels: Ints  # (classes,)
    class_ap: Floats  # (values, classes)
    tp: Ints  # (values, classes, scores)
    fp: Ints

    def ap(self) -> pd.DataFrame:
        """A row per value and a column per labelled class."""
        return pd.DataFrame(self.class_ap, self.values, list(self.classes)).loc[:, self.labels > 0]

    def mean_ap(self) -> Floats:
        return np.array([defined_mean(row) for row in self.class_ap])

    def f1_grid(self, cls: int | None = None) -> pd.DataFrame:
        """A row per value and a column per score threshold, for one class or all."""
        which = _one_or_all(cls)
        tp, fp = self.tp[:, which].sum(axis=1), self.fp[:, which].sum(axis=1)
        return pd.DataFrame(rates(tp, fp, self.labels[which].sum() - tp)["f1"], self.values, self.scores)


@dataclass(frozen=True, eq=False)
class Reliability:
    bins: pd.DataFrame  # low, high, predictions, mean score, precision
    error: float  # the gap between score and precision, averaged over the predictions


def frames_scored(matches: Matches) -> int:
    return int(matches.subset.keeps_frames(matches.task.frames).sum())


def against_score(matches: Matches, cls: int | None = None) -> pd.DataFrame:
    """Counts, rates and false positives per frame at each score threshold, for one class or all."""
    scores, which = score_steps(matches.task), _one_or_all(cls)
    tp, fp = (count[which].sum(axis=0) for count in _counts_at(matches, scores))
    fn = matches.label_counts[which].sum() - tp
    columns = {"tp": tp, "fp": fp, "fn": fn, **rates(tp, fp, fn), "fp_per_frame": ratio(fp, frames_scored(matches))}
    return pd.DataFrame(columns, pd.Index(scores, name="score"))


def match_sweep(matches: Matches, values: Sequence[float] | None = None) -> ThresholdSweep:
    """Over the threshold of the measure in force: IoU, distance or Chamfer."""
    measure = matches.settings.measure
    values = STEPS[matches.task.measures[measure].kind] if values is None else values
    return _swept(matches, measure, values, tuple(matches.settings.at(value) for value in values))


def angle_sweep(matches: Matches, values: Sequence[float] = STEPS["angle"]) -> ThresholdSweep | None:
    """Over the angle limit in degrees; None for objects without a direction."""
    method = matches.settings.angle_method
    steps = tuple(replace(matches.settings, angle=value) for value in values)
    return _swept(matches, method, values, steps) if method else None


def reliability(matches: Matches, cls: int | None = None, bins: int = 10) -> Reliability | None:
    """Precision within equal bands of score, whatever the score threshold. None unless scores lie in 0..1."""
    scores = matches.task.predictions.score
    if scores.min(initial=0) < 0 or scores.max(initial=0) > 1:
        return None
    part = slice(None) if cls is None else matches.of_class(cls)
    outcome = matches.outcome[part]
    judged = outcome <= _FP
    score, right = scores[part][judged], outcome[judged] == _TP
    edges = np.arange(bins + 1) / bins
    band = np.searchsorted(edges[1:-1], score, side="right")
    count, claimed, hits = (np.bincount(band, weights, bins) for weights in (None, score, right))
    table = {"low": edges[:-1], "high": edges[1:], "predictions": count}
    table |= {"score": ratio(claimed, count), "precision": ratio(hits, count)}
    return Reliability(pd.DataFrame(table), float(ratio(np.abs(claimed - hits).sum(), len(score))))


def _swept(matches: Matches, measure: str, values: Sequence[float], steps: tuple[Settings, ...]) -> ThresholdSweep:
    task, subset, scores = matches.task, matches.subset, score_steps(matches.task)
    roles = matches.prediction_roles, matches.label_roles

    def measured(settings: Settings) -> tuple[Floats, Ints, Ints]:
        again = task.rematch(settings, subset, roles)
        return again.ap, *_counts_at(again, scores)

    def sweep() -> ThresholdSweep:
        # The first step measures the pairs, so that the threads find them ready.
        rows = [measured(steps[0])]
        rows += progress.track(thread_map(measured, steps[1:]), len(steps), f"Sweeping {task.measures[measure].title}")
        ap, tp, fp = map(np.array, zip(*rows, strict=True))
        return ThresholdSweep(measure, np.array(values, float), task.classes, scores, matches.label_counts, ap, tp, fp)

    return task.memo.get(("sweep", measure, steps, subset), sweep)


def _one_or_all(cls: int | None) -> slice:
    return slice(None) if cls is None else slice(cls, cls + 1)


def _counts_at(matches: Matches, rising_scores: Floats) -> tuple[Ints, Ints]:
    """TP and FP, each (classes, scores)."""
    task = matches.task
    return _running_counts(matches.outcome, task.predictions.score, task.class_starts, rising_scores)


@kernel
def _running_counts(outcome: Ints, score: Floats, class_starts: Ints, rising_scores: Floats) -> tuple[Ints, Ints]:
    shape = (len(class_starts) - 1, len(rising_scores))
    tps, fps = np.zeros(shape, np.int32), np.zeros(shape, np.int32)
    for cls in range(shape[0]):
        start, end = class_starts[cls], class_starts[cls + 1]
        rising = score[start:end][::-1]
        tp = fp = 0
        for step in range(shape[1] - 1, -1, -1):
            stop = end - first_from(rising, rising_scores[step])
            added = outcome[start:stop]
            for i in range(len(added)):
                tp += added[i] == _TP
                fp += added[i] == _FP
            tps[cls, step], fps[cls, step], start = tp, fp, stop
    return tps, fps

"""How the metrics change with each threshold, and whether scores can be read as probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Floats, Ints, defined_mean, ratio
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.runtime.parallel import thread_map
from bevlens.metrics.scoring.counts import rates
from bevlens.metrics.scoring.objects.matches import Matches
from bevlens.metrics.scoring.objects.measured import MeasuredObjects
from bevlens.metrics.scoring.objects.settings import Settings
from bevlens.metrics.scoring.roles import Outcome

_TP, _FP = Outcome.TP.value, Outcome.FP.value
_BANDS = 10  # of score, in a reliability diagram
_Step = tuple[float, Settings]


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


def against_score(matches: Matches, scores: Floats, cls: int | None = None) -> pd.DataFrame:
    """Counts, rates and false positives per frame at each of these rising score thresholds, for one class or all."""
    which = _one_or_all(cls)
    tp, fp = (count[which].sum(axis=0) for count in matches.counts_at(scores))
    fn = matches.label_counts[which].sum() - tp
    columns = {"tp": tp, "fp": fp, "fn": fn, **rates(tp, fp, fn), "fp_per_frame": ratio(fp, matches.frames_scored)}
    return pd.DataFrame(columns, pd.Index(scores, name="score"))


def best_f1_score(matches: Matches, scores: Floats) -> float:
    """The one of these rising score thresholds that gives the best F1 over all classes."""
    return float(scores[np.nan_to_num(against_score(matches, scores)["f1"].to_numpy()).argmax()])


def match_sweep(matches: Matches, values: Sequence[float], scores: Floats) -> ThresholdSweep:
    """Over the threshold of the measure in force: IoU, distance or Chamfer."""
    steps = tuple((value, matches.settings.at(value)) for value in values)
    return _swept(matches.task, matches.subset, matches.settings.measure, steps, tuple(scores))


def angle_sweep(matches: Matches, values: Sequence[float], scores: Floats) -> ThresholdSweep | None:
    """Over the angle limit in degrees; None for objects without a direction."""
    method = matches.settings.angle_method
    steps = tuple((value, replace(matches.settings, angle=value)) for value in values)
    return _swept(matches.task, matches.subset, method, steps, tuple(scores)) if method else None


def reliability(matches: Matches, cls: int | None = None) -> Reliability | None:
    """Precision within equal bands of score, whatever the score threshold. None unless scores lie in 0..1."""
    scores = matches.task.predictions.score
    if scores.min(initial=0) < 0 or scores.max(initial=0) > 1:
        return None
    part = slice(None) if cls is None else matches.of_class(cls)
    outcome = matches.outcome[part]
    judged = outcome <= _FP
    score, right = scores[part][judged], outcome[judged] == _TP
    edges = np.arange(_BANDS + 1) / _BANDS
    band = np.searchsorted(edges[1:-1], score, side="right")
    count, claimed, hits = (np.bincount(band, weights, _BANDS) for weights in (None, score, right))
    table = {"low": edges[:-1], "high": edges[1:], "predictions": count}
    table |= {"score": ratio(claimed, count), "precision": ratio(hits, count)}
    return Reliability(pd.DataFrame(table), float(ratio(np.abs(claimed - hits).sum(), len(score))))


@memoized(16)
def _swept(
    task: MeasuredObjects, subset: Subset, measure: str, steps: tuple[_Step, ...], scores: tuple[float, ...]
) -> ThresholdSweep:
    (values, settings), rising = zip(*steps, strict=True), np.array(scores)
    first = Matches(task, settings[0], subset)  # measures the pairs for the threads

    def measured(step: Settings) -> tuple[Floats, Ints, Ints]:
        matches = first.at(step)
        return matches.ap, *matches.counts_at(rising)

    rows = progress.track(thread_map(measured, settings), len(steps), f"Sweeping {task.measures[measure].title}")
    ap, tp, fp = map(np.array, zip(*rows, strict=True))
    return ThresholdSweep(measure, np.array(values, float), task.classes, rising, first.label_counts, ap, tp, fp)


def _one_or_all(cls: int | None) -> slice:
    return slice(None) if cls is None else slice(cls, cls + 1)

"""Recall, precision and AP by range, size or any column. Matching comes first, so the bins add up to the total."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bevlens.metrics.analysis.slices.dimensions import Dimension, bin_table, slice_dimensions
from bevlens.metrics.data.arrays import Floats, Groups, Ints, ratio
from bevlens.metrics.runtime.parallel import kernel
from bevlens.metrics.scoring.counts import mean_along, rates
from bevlens.metrics.scoring.curves import envelope_area, pr_curve
from bevlens.metrics.scoring.objects.matches import Matches
from bevlens.metrics.scoring.objects.result import ObjectResult
from bevlens.metrics.scoring.roles import Outcome
from bevlens.metrics.scoring.task import Sides

FEWEST_OBJECTS = 30
LEAST_GAP = 0.01
_Z = 1.96  # of a 95% interval


@dataclass(frozen=True)
class ObjectSlices:
    result: ObjectResult

    @property
    def titles(self) -> dict[str, str]:
        return {name: each.title for name, each in slice_dimensions(self.result.task).items()}

    def table(self, dimension: str) -> pd.DataFrame:
        """A row per bin that holds anything: labels, tp, fp, fn, precision, recall, f1 and mAP. Undefined is NaN."""
        along = slice_dimensions(self.result.task)[dimension]
        table = _counts(self.result, along, *_failing(self.result)).assign(mAP=_mean_ap(self.result.matches, along))
        return table[table[["tp", "fp", "fn"]].sum(axis=1) > 0]


def class_groups(matches: Matches, along: Dimension | None = None) -> list[Sides[Ints]]:
    """The objects that count in each class; or in each class of each bin, which both sides must have.

    A prediction falls in the bin of the label that it matches, or else in its own.
    """
    task, bins = matches.task, len(along.bins) if along else 1
    count, keys = bins * len(task.classes), Sides(task.predictions.cls, task.labels.cls)
    if along:
        _, predicted, labelled = along.codes
        assert predicted is not None and labelled is not None
        predicted = predicted.copy()
        predicted[matches.pairs.prediction[matches.hits]] = labelled[matches.pairs.label[matches.hits]]
        pairs = zip((predicted, labelled), keys, strict=True)
        keys = Sides(*(codes.astype(np.int32) * len(task.classes) + cls for codes, cls in pairs))
    predictions = Groups(np.where(matches.outcome <= Outcome.FP.value, keys.predictions, count), count + 1)
    labels = Groups(np.where(matches.label_roles.counts, keys.labels, count), count + 1)
    return [Sides(predictions[group], labels[group]) for group in range(count)]


def weakest_slices(result: ObjectResult, most: int = 5) -> pd.DataFrame:
    """The bins whose recall or precision is furthest below the overall one, at most two of a dimension.

    A bin needs `FEWEST_OBJECTS`, and is judged by the upper end of its 95% Wilson interval, so chance alone
    seldom puts it here. Columns: dimension, title, bin, metric, value, overall, count.
    """
    overall, failing = rates(*(count.sum() for count in result.counts)), _failing(result)
    found = []
    for dimension in slice_dimensions(result.task).values():
        weak = _weak_bins(_counts(result, dimension, *failing), overall)
        found += [(gap, dimension.name, dimension.title, *row) for gap, *row in sorted(weak, reverse=True)[:2]]
    columns = ["dimension", "title", "bin", "metric", "value", "overall", "count"]
    return pd.DataFrame([row[1:] for row in sorted(found, reverse=True)[:most]], columns=columns)


def class_recall_within(result: ObjectResult, metres: float) -> pd.DataFrame:
    """Labels and recall for each class that has labels this near, the commonest first. Image boxes are all near."""
    task, outcome = result.task, result.of_labels()
    near = task.range_m.labels < metres if task.range_m else True
    found, missed = (
        np.bincount(task.labels.cls[near & (outcome == kind.value)], minlength=len(task.classes))
        for kind in (Outcome.TP, Outcome.FN)
    )
    table = pd.DataFrame({"labels": found + missed, "recall": ratio(found, found + missed)}, list(task.classes))
    return table[table["labels"] > 0].sort_values("labels", ascending=False, kind="stable")


def _weak_bins(table: pd.DataFrame, overall: dict[str, Floats]) -> Iterator[tuple[float, str, str, float, float, int]]:
    for metric, wrong in (("recall", "fn"), ("precision", "fp")):
        value, count = table[metric].to_numpy(), (table["tp"] + table[wrong]).to_numpy()
        gap = overall[metric] - _wilson_upper(value, count)
        for i in np.flatnonzero((count >= FEWEST_OBJECTS) & (gap > LEAST_GAP)).tolist():
            yield gap[i], table.index[i], metric, value[i], float(overall[metric]), int(count[i])


def _failing(result: ObjectResult) -> tuple[Ints, Ints]:
    """The rows of the false positives and of the misses."""
    false = result.kept() & (result.matches.outcome == Outcome.FP.value)
    return np.flatnonzero(false), np.flatnonzero(result.of_labels() == Outcome.FN.value)


def _counts(result: ObjectResult, dimension: Dimension, false: Ints, missed: Ints) -> pd.DataFrame:
    (bins, predictions, labels), pairs = dimension.codes, result.matches.pairs

    def counted(codes: Ints | None, rows: Ints) -> Ints | Floats:
        return np.full(len(bins), np.nan) if codes is None else _tally(codes, rows, len(bins))

    codes, matched = (predictions, pairs.prediction) if labels is None else (labels, pairs.label)
    tp = counted(codes, matched[result.hits].astype(np.int64))
    fp, fn = counted(predictions, false), counted(labels, missed)
    return bin_table(dimension.name, bins, tp, fp, fn)


def _mean_ap(matches: Matches, along: Dimension) -> Floats:
    """Each bin's AP, averaged over the classes that have labels in it."""
    if along.codes.predictions is None or along.codes.labels is None:
        return np.full(len(along.bins), np.nan)
    outcome, score = matches.outcome, matches.task.predictions.score
    ap = [
        envelope_area(pr_curve(outcome.take(rows), score.take(rows), len(labels))) if len(labels) else np.nan
        for rows, labels in class_groups(matches, along)
    ]
    return mean_along(np.reshape(ap, (len(along.bins), len(matches.task.classes))), 1)


def _wilson_upper(share: Floats, count: Floats) -> Floats:
    spread = _Z * np.sqrt(count * share * (1 - share) + _Z**2 / 4)
    return ratio(count * share + _Z**2 / 2 + spread, count + _Z**2)


@kernel
def _tally(codes: Ints, rows: Ints, bins: int) -> Ints:
    counts = np.zeros(bins, np.int64)
    for row in rows:
        counts[codes[row]] += 1
    return counts

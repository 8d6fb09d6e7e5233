"""Recall, precision and AP by range, size or any column. Matching comes first, so the bins add up to the total."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bevlens.metrics.analysis.slices.dimensions import Dimension, range_m, slice_dimensions
from bevlens.metrics.data.arrays import Floats, Groups, Ints, defined_mean, ratio
from bevlens.metrics.runtime.parallel import kernel
from bevlens.metrics.scoring.counts import rates
from bevlens.metrics.scoring.curves import envelope_area, pr_curve
from bevlens.metrics.scoring.objects.matches import Matches
from bevlens.metrics.scoring.objects.matching import Outcome
from bevlens.metrics.scoring.objects.result import ObjectResult

FEWEST_OBJECTS = 30
LEAST_GAP = 0.01
_Z = 1.96  # of a 95% interval


def slice_table(outcomes: ObjectResult, dimension: Dimension | str) -> pd.DataFrame:
    """A row per bin that holds anything: labels, tp, fp, fn, precision, recall, f1 and mAP. Undefined is NaN."""
    dimension = _named(outcomes, dimension)
    table = slice_counts(outcomes, dimension).assign(mAP=_mean_ap(outcomes.matches, dimension))
    return table[table[["tp", "fp", "fn"]].sum(axis=1) > 0]


def slice_counts(outcomes: ObjectResult, dimension: Dimension | str) -> pd.DataFrame:
    """As `slice_table`, but with every bin and without mAP."""
    dimension = _named(outcomes, dimension)
    return _counts(outcomes, dimension, *_failing(outcomes))


def prediction_bins(matches: Matches, dimension: Dimension) -> Ints | None:
    """Each prediction's bin: that of the label that it matches, or else its own. None if predictions have none."""
    _, predictions, labels = dimension.codes
    if predictions is None or labels is None:
        return predictions
    bins = predictions.copy()
    bins[matches.pairs.prediction[matches.hits]] = labels[matches.pairs.label[matches.hits]]
    return bins


def weakest_slices(outcomes: ObjectResult, most: int = 5) -> pd.DataFrame:
    """The bins whose recall or precision is furthest below the overall one, at most two of a dimension.

    A bin needs `FEWEST_OBJECTS`, and is judged by the upper end of its 95% Wilson interval, so chance alone
    seldom puts it here. Columns: dimension, title, bin, metric, value, overall, count.
    """
    overall, failing = rates(*(count.sum() for count in outcomes.counts)), _failing(outcomes)
    found = []
    for dimension in slice_dimensions(outcomes.task).values():
        weak = _weak_bins(_counts(outcomes, dimension, *failing), overall)
        found += [(gap, dimension.name, dimension.title, *row) for gap, *row in sorted(weak, reverse=True)[:2]]
    columns = ["dimension", "title", "bin", "metric", "value", "overall", "count"]
    return pd.DataFrame([row[1:] for row in sorted(found, reverse=True)[:most]], columns=columns)


def class_recall_within(outcomes: ObjectResult, metres: float) -> pd.DataFrame:
    """Labels and recall for each class that has labels this near, the commonest first. Image boxes are all near."""
    task, outcome = outcomes.task, outcomes.of_labels()
    near = ranges[1] < metres if (ranges := range_m(task)) else True
    found, missed = (
        np.bincount(task.labels.cls[near & (outcome == kind.value)], minlength=len(task.classes))
        for kind in (Outcome.TP, Outcome.FN)
    )
    table = pd.DataFrame({"labels": found + missed, "recall": ratio(found, found + missed)}, list(task.classes))
    return table[table["labels"] > 0].sort_values("labels", ascending=False, kind="stable")


def _weak_bins(table: pd.DataFrame, overall: dict[str, Floats]) -> Iterator[tuple[Any, ...]]:
    for metric, wrong in (("recall", "fn"), ("precision", "fp")):
        value, count = table[metric].to_numpy(), (table["tp"] + table[wrong]).to_numpy()
        gap = overall[metric] - _wilson_upper(value, count)
        for i in np.flatnonzero((count >= FEWEST_OBJECTS) & (gap > LEAST_GAP)).tolist():
            yield gap[i], table.index[i], metric, value[i], float(overall[metric]), int(count[i])


def _named(outcomes: ObjectResult, dimension: Dimension | str) -> Dimension:
    return slice_dimensions(outcomes.task)[dimension] if isinstance(dimension, str) else dimension


def _failing(outcomes: ObjectResult) -> tuple[Ints, Ints]:
    """The rows of the false positives and of the misses."""
    false = outcomes.kept() & (outcomes.matches.outcome == Outcome.FP.value)
    return np.flatnonzero(false), np.flatnonzero(outcomes.of_labels() == Outcome.FN.value)


def _counts(outcomes: ObjectResult, dimension: Dimension, false: Ints, missed: Ints) -> pd.DataFrame:
    (bins, predictions, labels), pairs = dimension.codes, outcomes.matches.pairs

    def counted(codes: Ints | None, rows: Ints) -> Any:
        return np.full(len(bins), np.nan) if codes is None else _tally(codes, rows, len(bins))

    codes, matched = (predictions, pairs.prediction) if labels is None else (labels, pairs.label)
    tp = counted(codes, matched[outcomes.hits].astype(np.int64))
    fp, fn = counted(predictions, false), counted(labels, missed)
    columns = {"labels": tp + fn, "tp": tp, "fp": fp, "fn": fn, **rates(tp, fp, fn)}
    return pd.DataFrame(columns, pd.Index(bins, name=dimension.name))


def _mean_ap(matches: Matches, dimension: Dimension) -> Floats:
    """Each bin's AP, averaged over the classes that have labels in it."""
    task, (names, _, label_bins), bins = matches.task, dimension.codes, prediction_bins(matches, dimension)
    ap = np.full((len(names), len(task.classes)), np.nan)
    if bins is not None and label_bins is not None:
        counts = matches.label_roles.counts
        cells = label_bins[counts].astype(np.int64) * len(task.classes) + task.labels.cls[counts]
        labels = np.bincount(cells, minlength=ap.size).reshape(ap.shape)
        for cls in np.flatnonzero(labels.any(axis=0)).tolist():
            part = matches.of_class(cls)
            groups, outcome, score = Groups(bins[part], len(names)), matches.outcome[part], task.predictions.score[part]
            for code in np.flatnonzero(labels[:, cls]).tolist():
                rows = groups[code]
                ap[code, cls] = envelope_area(pr_curve(outcome.take(rows), score.take(rows), int(labels[code, cls])))
    return np.array([defined_mean(row) for row in ap])


def _wilson_upper(share: Floats, count: Floats) -> Floats:
    spread = _Z * np.sqrt(count * share * (1 - share) + _Z**2 / 4)
    return ratio(count * share + _Z**2 / 2 + spread, count + _Z**2)


@kernel
def _tally(codes: Ints, rows: Ints, bins: int) -> Ints:
    counts = np.zeros(bins, np.int64)
    for row in rows:
        counts[codes[row]] += 1
    return counts

"""Precision, recall and the F1s, from counts per class."""

import numpy as np

from bevlens.metrics.data.arrays import Floats, Ints, defined_mean, ratio

Count = int | Ints | Floats


def rates(tp: Count, fp: Count, fn: Count) -> dict[str, Floats]:
    return {"precision": ratio(tp, tp + fp), "recall": ratio(tp, tp + fn), "f1": ratio(2 * tp, 2 * tp + fp + fn)}


def mean_along(values: Floats, axis: int) -> Floats:
    """The mean of the values that are not NaN."""
    return ratio(np.nansum(values, axis), np.count_nonzero(~np.isnan(values), axis))


def totals(counts: Ints) -> dict[str, float]:
    """From (classes, 3): TP, FP and FN over all classes, and their rates."""
    sums = dict(zip(("tp", "fp", "fn"), counts.sum(axis=0).tolist(), strict=True))
    return sums | {name: float(rate) for name, rate in rates(**sums).items()}


def overall(tp: Ints, fp: Ints, fn: Ints) -> dict[str, float]:
    """The `totals`, and the F1s of the class means.

    As in scikit-learn, the class means cover every class that is labelled or predicted, and an undefined rate is 0.
    """
    present = tp + fp + fn > 0
    precision, recall, f1 = (defined_mean(np.nan_to_num(rate[present])) for rate in rates(tp, fp, fn).values())
    macro_f1 = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
    return totals(np.column_stack([tp, fp, fn])) | {"macro_f1": macro_f1, "mean_f1": f1}

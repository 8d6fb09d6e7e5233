"""The metrics of a confusion matrix whose rows are labels. A last, extra column stands for "no class"."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Bools, Floats, Ints, defined_mean, ratio
from bevlens.metrics.scoring.counts import mean_along, rates


def class_counts(matrix: Ints) -> Ints:
    """(classes, 3): TP, FP and FN."""
    tp = matrix.diagonal()
    return np.column_stack([tp, matrix.sum(axis=0)[: len(tp)] - tp, matrix.sum(axis=1) - tp])


def class_iou(counts: Ints | Floats) -> Floats:
    """From (..., classes, 3). A class that is neither labelled nor predicted has none."""
    return ratio(counts[..., 0], counts.sum(axis=-1))


def mean_iou(counts: Ints | Floats) -> Floats:
    """mIoU from summed counts (..., classes, 3), such as those of each resample of a bootstrap."""
    return mean_along(class_iou(counts), -1)


def class_means(counts: Ints) -> dict[str, float]:
    labelled = counts[:, 0] + counts[:, 2]
    return {
        "mIoU": float(mean_iou(counts)),
        "fwIoU": float(ratio(np.nansum(labelled * class_iou(counts)), labelled.sum())),
        "mean_accuracy": defined_mean(ratio(counts[:, 0], labelled)),
    }


def accuracy(counts: Ints) -> float:
    return float(ratio(counts[:, 0].sum(), counts[:, [0, 2]].sum()))


def two_classes(matrix: Ints, positive: Bools) -> Ints:
    """The 2 × 2 matrix of some classes (second) against the rest."""
    rows = np.stack([~positive, positive]).astype(np.int64)
    merged: Ints = rows @ matrix @ rows.T
    return merged


def two_class_metrics(name: str, matrix: Ints) -> dict[str, float]:
    """IoU and rates of the second class, and the means over both."""
    counts = class_counts(matrix)
    metrics: dict[str, Floats | float] = {"IoU": class_iou(counts[1]), **rates(*counts[1])}
    metrics |= class_means(counts) | {"global_accuracy": accuracy(counts)}
    return {f"{name}_{key}": float(value) for key, value in metrics.items()}


def class_table(counts: Ints, classes: Sequence[str]) -> pd.DataFrame:
    tp, fp, fn = counts.T
    columns = {"labels": tp + fn, "tp": tp, "fp": fp, "fn": fn, "IoU": class_iou(counts), **rates(tp, fp, fn)}
    return pd.DataFrame(columns, pd.Index(classes, name="class"))

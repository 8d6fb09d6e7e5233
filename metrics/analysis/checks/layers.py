"""The usual mistakes in BEV segmentation, tried on a few frames: axes and the order of the layers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bevlens.metrics.analysis.checks.findings import LEAST_GAIN, OWN_MERIT, Checked, Finding, judged
from bevlens.metrics.analysis.checks.grids import FEWEST_CELLS, composed, described, orientations, typical_frames
from bevlens.metrics.data.arrays import Bools, Floats, Ints
from bevlens.metrics.data.grids import oriented
from bevlens.metrics.scoring.assignment import best_assignment
from bevlens.metrics.scoring.grids.layers import LayerTask


def check(task: LayerTask) -> Checked:
    if not task.has_cells or task.maps.predictions.polygons is not None:
        return Checked()
    result = task.score()
    sample = [result.masks(frame) for frame in typical_frames(task, result.frame_counts(), 4)]
    if sum(masks.labels.size for masks in sample) < FEWEST_CELLS:
        return Checked()
    tried = ("mirrored or exchanged axes", "layer order")
    if result.summary()["mIoU"] > 1 - LEAST_GAIN:
        return Checked(tried)
    labels = np.concatenate([masks.labels.transpose(1, 2, 0) for masks in sample])
    as_stored = np.arange(len(task.classes))
    fits: dict[tuple[tuple[str, ...], tuple[int, ...]], float] = {}
    for axes in orientations([(*sample[0].labels.shape[1:], 1)]):
        iou = _iou(labels, np.concatenate([oriented(masks.predictions.transpose(1, 2, 0), axes) for masks in sample]))
        orders = [as_stored, _best_order(iou)] if task.maps.predictions.classes == task.classes else [as_stored]
        fits |= {(axes, tuple(order)): iou[order, as_stored].sum() / labels.any(axis=(0, 1)).sum() for order in orders}
    best = first = next(iter(fits))
    for correction, fit in fits.items():
        best = correction if fit > fits[best] * (1 + OWN_MERIT) else best
    return judged(tried, _finding(task, *best), f"mIoU on {len(sample)} of the frames", fits[first], fits[best])


def _iou(labels: Bools, predictions: Bools) -> Floats:
    """Of each labelled layer with each predicted one. The layers come last."""
    labelled, predicted = (masks.reshape(-1, masks.shape[-1]).astype(np.float32) for masks in (labels, predictions))
    shared = labelled.T @ predicted
    iou: Floats = shared / np.maximum(labelled.sum(axis=0)[:, None] + predicted.sum(axis=0) - shared, 1)
    return iou


def _best_order(iou: Floats) -> Ints:
    """For each predicted layer, the labelled one that it fits. In a tie it keeps its place."""
    predicted, labelled = np.indices(iou.shape).reshape(2, -1)
    chosen = best_assignment(predicted, labelled, (iou.T + 1 + 1e-3 * np.eye(len(iou))).ravel())
    order: Ints = labelled[chosen][np.argsort(predicted[chosen])]
    return order


def _finding(task: LayerTask, axes: Sequence[str], order: Sequence[int]) -> Finding:
    mistakes, conventions = [], dict[str, Any]()
    if axes[:2] != ("x", "y"):
        mistakes.append(described(task, axes))
        conventions["axes"] = ",".join(composed(task.predictions.axes, axes)[:2])
    if list(order) != sorted(order):
        conventions["classes"] = [task.classes[layer] for layer in order]
        mistakes.append(f"The predicted layers seem to be in the order {', '.join(conventions['classes'])}")
    return Finding(task.name, ". ".join(mistakes), conventions)

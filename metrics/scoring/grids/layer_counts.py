"""Counting layers once, at every hundredth of probability, so that a threshold becomes a look-up.

Counts end in the axes (layers, 2, slots). The middle one is unlabelled, labelled. Slot 0 holds everything, and slot
1 + k what is predicted at level k or more. Rasters count cells, and polygons square metres.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import shapely
from numpy.typing import NDArray

from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.grids import flat
from bevlens.metrics.data.layers import Polygons
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.runtime.parallel import kernel
from bevlens.metrics.scoring.grids.counts import LEVELS, level_of

Counts: TypeAlias = NDArray[Any]
SLOTS = len(LEVELS) + 1
_FAR_M = 1e5
_ARC_POINTS = 3600


def off_level(scores: Sequence[float]) -> tuple[float | None, ...]:
    """Those thresholds that are no hundredth, and so need a count of their own. Empty if there is none."""
    odd = tuple(None if score in LEVELS else score for score in scores)
    return odd if any(odd) else ()


def level_edges(layers: int, odd: Sequence[float | None]) -> Floats:
    """(layers, levels). An odd threshold takes the place of the first level that reaches it."""
    edges = np.tile(LEVELS, (layers, 1))
    for layer, score in enumerate(odd):
        if score is not None:
            edges[layer, level_of(score)] = score
    return edges


def raster_counts(labels: NDArray[Any], predictions: NDArray[Any], band: Ints, edges: Floats) -> Counts:
    """(bands, layers, 2, slots). `band` holds each cell's range band, or -1 for a cell that is not scored."""
    counts = np.zeros((max(band.max(), 0) + 1, len(labels), 2, SLOTS), np.int32)
    is_mask = predictions.dtype == bool
    # Compared in the file's own precision, as `probabilities >= 0.35` does.
    kind = np.promote_types(predictions.dtype, np.float32)
    own_edges = edges.astype(kind if is_mask else predictions.dtype).astype(kind)
    labelled, predicted = flat(np.ascontiguousarray(labels)), flat(np.ascontiguousarray(predictions, kind))
    _count(labelled, predicted, flat(band), own_edges, is_mask, counts)
    return counts[..., ::-1].cumsum(axis=-1, dtype=np.int32)[..., ::-1]


def area_counts(labels: Polygons, predictions: Polygons, window: shapely.Geometry | None, edges: Floats) -> Counts:
    """(layers, 2, slots), by exact area."""
    counts = np.zeros((len(edges), 2, SLOTS))
    for layer in np.union1d(labels.layer, predictions.layer).tolist():
        labelled = _within(shapely.union_all(labels.geometry[labels.layer == layer]), window)
        counts[layer, 1, 0] = shapely.area(labelled)
        own = predictions.layer == layer
        slot = np.searchsorted(edges[layer], predictions.score[own], "right")
        predicted: shapely.Geometry = shapely.Polygon()
        for each in np.unique(slot)[::-1].tolist():
            joining = _within(shapely.union_all(predictions.geometry[own][slot == each]), window)
            predicted = shapely.union(predicted, joining)
            found = shapely.area(shapely.intersection(predicted, labelled))
            counts[layer, 0, 1 : each + 1] = max(shapely.area(predicted) - found, 0)
            counts[layer, 1, 1 : each + 1] = min(found, counts[layer, 1, 0])
    return counts


def window_of(subset: Subset) -> shapely.Geometry | None:
    """A subset's range and sector as a polygon, whose arcs have a corner every tenth of a degree or less."""
    if not subset.is_by_place:
        return None
    (near, far), (start, stop) = subset.range_m or (0, _FAR_M), subset.sector_deg or (0, 360)
    angles = np.radians(start + np.linspace(0, (stop - start) % 360 or 360, _ARC_POINTS + 1))
    arc = np.column_stack([np.cos(angles), np.sin(angles)])
    return shapely.make_valid(
        shapely.Polygon(np.concatenate([arc * min(far, _FAR_M), arc[::-1] * near])), method="structure"
    )


def _within(area: shapely.Geometry, window: shapely.Geometry | None) -> shapely.Geometry:
    return area if window is None else shapely.intersection(area, window)


@kernel
def _count(
    labels: NDArray[np.bool_], predictions: Floats, band: Ints, edges: Floats, is_mask: bool, counts: Ints
) -> None:
    # Unsigned indices spare numba's test for negative ones.
    cells, slots = len(band), np.uint64(SLOTS)
    by_band, flat_counts = np.uint64(len(edges) * 2 * SLOTS), counts.reshape(-1)
    for layer in range(len(edges)):
        own, first = edges[layer], np.uint64(layer * 2 * SLOTS)
        labelled, predicted = labels[layer * cells :], predictions[layer * cells :]
        for cell in range(np.uint64(cells)):
            if band[cell] >= 0:
                value = predicted[cell]
                # The level lies at most two under this. Without a branch, noise costs nothing.
                level = np.uint64(min(int(value * np.float32(100)) + 1, 100))
                level -= np.uint64(value < own[level]) + np.uint64(value < own[level - np.uint64(1)])
                slot = level + np.uint64(value > 0 or not is_mask)
                flat_counts[np.uint64(band[cell]) * by_band + first + np.uint64(labelled[cell]) * slots + slot] += 1

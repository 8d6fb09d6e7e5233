"""What objects can be sliced and filtered by, and the bin that each falls in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Column, Floats, Ints
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.scoring.counts import Count, rates
from bevlens.metrics.scoring.objects.measured import MeasuredObjects

UNKNOWN, OTHER = "unknown", "all others"
MOST_BINS = 1_000
MOST_NUMBERS = 12  # a column with more distinct numbers is cut into fifths
SECTORS = ("front", "left", "rear", "right")
RANGE_EDGES_M = (0, 10, 20, 30, 50)
_SPEED_MPS = (0, 0.5, 2, 5, 10)
_POINTS = (0, 1, 5, 20, 100, 500)
_NOT_CONDITIONS = ("track", "time")
_KITTI_GEOMETRY = ("alpha", "left", "top", "right", "bottom", "lookalike")  # kept for its protocol alone


class Binning(NamedTuple):
    """A code is a position in `bins`. A side that lacks the column has None."""

    bins: tuple[str, ...]
    predictions: Ints | None
    labels: Ints | None


@dataclass(frozen=True, eq=False)
class Dimension:
    """Bins are taken from the labels where they have the column, so that runs share them."""

    name: str
    title: str
    _bin: Callable[[], Binning]

    @cached_property
    def codes(self) -> Binning:
        return self._bin()

    @property
    def bins(self) -> tuple[str, ...]:
        return self.codes.bins


def bin_table(dimension: str, bins: Sequence[str], tp: Count, fp: Count, fn: Count) -> pd.DataFrame:
    columns = {"labels": tp + fn, "tp": tp, "fp": fp, "fn": fn, **rates(tp, fp, fn)}
    return pd.DataFrame(columns, pd.Index(bins, name=dimension))


def frame_dimensions(frames: Frames) -> dict[str, Dimension]:
    """The conditions of whole frames, for tasks without objects. Each frame's code stands in `labels`."""
    columns = ({"scene": frames.scene} if frames.has_scenes else {}) | dict(frames.extra)
    return {
        name: Dimension(name, title_of(name), partial(_by_value, [None, column]))
        for name, column in columns.items()
        if name not in _NOT_CONDITIONS
    }


@memoized()
def slice_dimensions(task: MeasuredObjects) -> dict[str, Dimension]:
    """By name. Each object's bin is worked out when first asked for."""
    shape, found = task.shape, []
    if positions := task.positions:
        found.append(Dimension("range", "Range", lambda: _by_edges(task.range_m or (), RANGE_EDGES_M, " m")))
        found.append(Dimension("sector", "Sector", lambda: Binning(SECTORS, *map(_sector, positions))))
    title, edges, unit = shape.size_scale(task.labels)
    found.append(Dimension("size", title, lambda: _by_edges(list(map(shape.size, task.tables)), edges, unit)))
    velocities = list(map(shape.velocity, task.tables))
    if any(each is not None for each in velocities):
        found.append(Dimension("speed", "Speed", lambda: _by_edges(list(map(_speed, velocities)), _SPEED_MPS, " m/s")))
    if task.frames.has_scenes:
        found.append(Dimension("scene", "Scene", partial(_by_frame, task, task.frames.scene)))
    for name in dict.fromkeys([*task.labels.extra, *task.predictions.extra]):
        if not (name in _KITTI_GEOMETRY and "lookalike" in task.labels.extra):
            found.append(Dimension(name, title_of(name), partial(_by_column, task, name)))
    found += [
        Dimension(name, title_of(name), partial(_by_frame, task, column)) for name, column in task.frames.extra.items()
    ]

    by_name: dict[str, Dimension] = {}
    for each in found:
        while each.name in by_name:
            each = Dimension(f"{each.name} (column)", f"{each.title} (column)", each._bin)
        by_name[each.name] = each
    return {name: each for name, each in by_name.items() if name not in _NOT_CONDITIONS}


def title_of(name: str) -> str:
    return name[:1].upper() + name[1:].replace("_", " ")


def _sector(ego_xy: Floats) -> Ints:
    x, y = ego_xy.T
    return np.select([x >= np.abs(y), -x >= np.abs(y), y > 0], [0, 2, 1], 3).astype(np.int16)


def _speed(velocity: Floats | None) -> Floats | None:
    return None if velocity is None else np.hypot(*velocity.T)


def _by_frame(task: MeasuredObjects, column: Column) -> Binning:
    bins, _, codes = _by_value([None, column])
    assert codes is not None
    return Binning(bins, codes[task.predictions.frame], codes[task.labels.frame])


def _by_column(task: MeasuredObjects, name: str) -> Binning:
    predicted, labelled = task.predictions.extra.get(name), task.labels.extra.get(name)
    # A format may make predictions fill a label's column with one number, such as KITTI's occlusion of -1.
    if labelled is not None and _is_one_number(predicted) and not _is_one_number(labelled):
        predicted = None
    return _by_value([predicted, labelled], counts_points=name.endswith("_points"))


def _is_one_number(column: "Column | None") -> bool:
    return column is not None and column.dtype.kind in "iuf" and bool((column == column[:1]).all())


def _by_value(columns: Sequence[Any], counts_points: bool = False) -> Binning:
    """`columns` are those of the predictions and of the labels; one may be None."""
    given = [column for column in reversed(columns) if column is not None]
    if all(column.dtype.kind in "iuf" for column in given):
        if counts_points:
            return _by_edges(columns, _POINTS, "", whole=True)
        numbers = np.concatenate(given)
        if len(pd.unique(numbers[np.isfinite(numbers)])) > MOST_NUMBERS:
            own = given[0] if np.isfinite(given[0]).any() else numbers
            return _by_edges(columns, _fifths(own[np.isfinite(own)]), "")
    return _by_category(columns)


def _fifths(values: Floats) -> list[float]:
    """Edges with as few digits as keep them apart."""
    exact = np.unique(np.quantile(values, [0.2, 0.4, 0.6, 0.8]))
    roundings = (sorted({float(f"{edge:.{digits}g}") for edge in exact}) for digits in range(3, 18))
    return [-np.inf, *next(edges for edges in roundings if len(edges) == len(exact))]


def _by_edges(columns: Sequence[Any], edges: Sequence[float], unit: str, whole: bool = False) -> Binning:
    """A bin runs from its edge up to, but not including, the next."""

    def name(low: float, high: float) -> str:
        if low == -np.inf:
            return f"under {high:.15g}{unit}"
        return f"{low:.15g}" if whole and high - low == 1 else f"{low:.15g} to {high - whole:.15g}{unit}"

    def coded(values: Floats) -> Ints:
        code = np.zeros(len(values), np.int16)
        for edge in edges[1:]:
            code += values >= edge
        code[~(values >= edges[0])] = len(edges)
        return code

    names = (*(name(*pair) for pair in pairwise(edges)), f"{edges[-1]:.15g}{unit} or more", UNKNOWN)
    return Binning(names, *(None if column is None else coded(column) for column in columns))


def _by_category(columns: Sequence["Column | None"]) -> Binning:
    position: dict[str, int] = {}

    def coded(column: Column) -> Ints:
        codes, values = pd.factorize(column, sort=column.dtype.kind in "iufb")
        names = [f"{value:.15g}" if isinstance(value, float) else str(value) or UNKNOWN for value in values]
        if len(names) > MOST_BINS:
            rare = set(np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[MOST_BINS:].tolist())
            names = [OTHER if index in rare else name for index, name in enumerate(names)]
        if (codes < 0).any():
            names.append(UNKNOWN)  # last, since a missing value has the code -1
        return np.array([position.setdefault(name, len(position)) for name in names], np.int16)[codes]

    labels, predictions = (None if column is None else coded(column) for column in reversed(columns))
    return Binning(tuple(position), predictions, labels)

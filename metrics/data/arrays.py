"""Array types, and small operations on arrays that many modules share."""

from bisect import bisect_left
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pandas import Categorical

from bevlens.metrics.runtime.parallel import kernel, thread_map

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Strings: TypeAlias = NDArray[np.object_]
Column: TypeAlias = "NDArray[Any] | Categorical[Any]"
Index: TypeAlias = Ints | Bools | slice
Scalar = TypeVar("Scalar", bound=np.generic)

_BLOCK_ROWS = 2**16


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """Divide element by element. 0/0 is NaN, which stands for "undefined" everywhere."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.true_divide(numerator, denominator), np.float64)


def defined_mean(values: ArrayLike) -> float:
    """The mean of the values that are not NaN; NaN if there is none."""
    values = np.asarray(values, np.float64)
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if defined.size else np.nan


def widened(numbers: NDArray[Any]) -> Floats:
    """As float64. A float32 that stands for 0.7 becomes 0.7 and not 0.69999999, so that it meets such a threshold."""
    wide = numbers.astype(np.float64)
    if numbers.dtype == np.float32:
        np.copyto(wide, rounded := wide.round(4), where=rounded.astype(np.float32) == numbers)
    return wide


def taken(column: NDArray[Scalar], rows: Ints | slice) -> NDArray[Scalar]:
    """`column[rows]`, contiguous, and on all cores if they are many."""
    if isinstance(rows, slice):
        return np.ascontiguousarray(column[rows])
    if len(rows) <= 2 * _BLOCK_ROWS:
        return column.take(rows, axis=0)
    result = np.empty((len(rows), *column.shape[1:]), column.dtype)
    source = np.ascontiguousarray(column)  # or each block would make that copy

    def fill(start: int) -> None:
        result[start : start + _BLOCK_ROWS] = source.take(rows[start : start + _BLOCK_ROWS], axis=0)

    list(thread_map(fill, range(0, len(rows), _BLOCK_ROWS)))
    return result


def falling_order(values: Floats) -> Ints:
    """The positions from the greatest value down, equal values staying in order.

    numpy vectorises only its unstable sorts, so two of those are quicker than a stable one.
    """
    order = np.argsort(-values)
    ranked = values.take(order)
    order[1:] |= np.cumsum(ranked[1:] != ranked[:-1]) << 32
    order.sort()
    return order.astype(np.int32)  # the lower 32 bits


def reaching(falling_scores: Floats, threshold: float) -> int:
    """How many of these scores are at the threshold or above it."""
    return len(falling_scores) - bisect_left(falling_scores[::-1], threshold)


class Groups:
    """The positions that hold each key in 0..count-1, in their original order."""

    def __init__(self, keys: Ints, count: int) -> None:
        self.starts = np.concatenate([[0], np.cumsum(np.bincount(keys, minlength=count))])
        self.order = _dealt(np.require(keys, np.int64, ("C", "W")), self.starts.copy())

    def __getitem__(self, key: int) -> Ints:
        return self.order[self.starts[key] : self.starts[key + 1]]


@kernel
def _dealt(keys: Ints, cursors: Ints) -> Ints:
    order = np.empty(len(keys), np.int32)
    for i in range(len(keys)):
        order[cursors[keys[i]]] = i
        cursors[keys[i]] += 1
    return order

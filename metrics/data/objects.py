"""What boxes, polylines and image boxes have in common: a row per object, as columns that slice together."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import count
from typing import Any, Generic, Self

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypeVar

from bevlens.metrics.data.arrays import Bools, Floats, Groups, Index, Ints, Strings, taken
from bevlens.metrics.data.class_names import looked_up
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.runtime import limits
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.memo import memoized

Shaped = TypeVar("Shaped", bound="Objects", covariant=True, default="Objects")


@dataclass(frozen=True, eq=False, kw_only=True)
class Objects:
    """Every array field, here and in subclasses, has one entry per object."""

    origin: Origin
    frames: Frames
    classes: tuple[str, ...]
    frame: Ints  # position in `frames`
    cls: Ints  # position in `classes`
    score: Floats  # 1 for labels
    row: Ints  # where a person finds the object in its file, counted from 1
    # Further columns, as numpy arrays or pandas Categoricals. "track" and "lidar_points" have a meaning.
    extra: Mapping[str, Any] = field(default_factory=dict)
    # What only a format's own protocol or sensors need. It is not per object.
    context: Mapping[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, index: Index) -> Self:
        if isinstance(index, slice):
            return self._with_rows(index, self._column_fields)
        return self._with_rows(np.flatnonzero(index) if index.dtype == bool else np.asarray(index), self._column_fields)

    @property
    def _column_fields(self) -> list[str]:
        """The fields that hold something for each object."""
        return [*(each.name for each in fields(self) if isinstance(getattr(self, each.name), np.ndarray)), "extra"]

    def _with_rows(self, rows: Ints | slice, names: Sequence[str]) -> Self:
        """With only these rows in some of the `_column_fields`."""
        columns: dict[str, Any] = {name: taken(getattr(self, name), rows) for name in names if name != "extra"}
        if "extra" in names:
            columns["extra"] = {name: column[rows] for name, column in self.extra.items()}
        return replace(self, **columns)

    @cached_property
    def by_frame(self) -> Groups:
        return Groups(self.frame, len(self.frames))

    def rows_in(self, frames: Ints) -> Ints:
        """The objects of a few frames, without a look at the others."""
        return np.concatenate([self.frame[:0], *(self.by_frame[frame] for frame in frames.tolist())])

    @property
    def class_names(self) -> Strings:
        return np.array(self.classes, object)[self.cls]

    def is_class(self, *names: str) -> Bools:
        return np.array([name in names for name in self.classes], bool)[self.cls]

    def per_class(self, values: Mapping[str, float], default: float) -> Floats:
        """A value for each object, looked up by its class."""
        return np.array([values.get(name, default) for name in self.classes], float)[self.cls]

    def numbers(self, name: str, default: float) -> Floats:
        """A further column; `default` throughout if the file lacks it, or uses its name for text."""
        column = self.extra.get(name)
        is_numeric = isinstance(column, np.ndarray) and column.dtype.kind in "biuf"
        return np.asarray(column, np.float64) if is_numeric else np.full(len(self), float(default))

    def with_classes(self, classes: Sequence[str], renamed: Mapping[str, str] | None = None) -> Self:
        """Recode to a list that starts with `classes`. Letter case does not tell classes apart.

        The keys of `renamed` may hold wildcards.
        """
        mine = [looked_up(name, renamed or {}, name) for name in self.classes]
        known: dict[str, str] = {}
        for name in (*classes, *mine):
            known.setdefault(name.casefold(), name)
        position = {key: index for index, key in enumerate(known)}
        codes = np.array([position[name.casefold()] for name in mine], np.int32)
        return replace(self, classes=tuple(known.values()), cls=recoded(self.cls, codes))

    def on_frames(self, frames: Frames, positions: Ints) -> Self:
        """Move to another list of frames, leaving out objects whose frame's position is -1."""
        moved = replace(self, frames=frames, frame=recoded(self.frame, positions))
        return moved if (positions >= 0).all() else moved[moved.frame >= 0]

    def aligned_with(self, labels: Self) -> Self:
        """These predictions in the labels' coordinates. Both already share their frames."""
        return self

    def check(self) -> None:
        """Raise an InputError for the first value that cannot be scored."""
        limits.CLASSES.check(len(self.classes), self.origin.path)
        if len(self):
            per_frame = np.bincount(self.frame)
            fullest = self.frames.names[per_frame.argmax()]
            limits.OBJECTS_PER_FRAME.check(int(per_frame.max()), self.origin.path, frame=fullest)
        self.require_numbers(self.score, ["score"])

    def require_numbers(self, values: Floats, names: Iterable[str]) -> None:
        """`values` has a column for each name."""
        if values.min(initial=0) >= -limits.LARGEST_COORDINATE and values.max(initial=0) <= limits.LARGEST_COORDINATE:
            return
        for column, name in zip(np.atleast_2d(values.T), names, strict=True):
            self.require(np.abs(column) <= limits.LARGEST_COORDINATE, column, name, "a number within ±1e9")

    def require(self, valid: Bools, values: NDArray[Any], name: str, wanted: str) -> None:
        if not valid.all():
            first = int(valid.argmin())
            found = "no valid value" if values[first] != values[first] else values[first]
            raise self.error(first, name, f"found {found}; it must be {wanted}.")

    def error(self, index: int, name: str, problem: str) -> InputError:
        frame, row, origin = self.frame[index], int(self.row[index]), self.origin
        file = origin.file_of(self.frames.ids[frame], self.frames.scene[frame])
        file, row = origin.place_of(row) if origin.shards else (file, row)
        return InputError(
            problem, file, frame=self.frames.names[frame], row=row, field=origin.field_names.get(name, name)
        )


class Reordered(Generic[Shaped]):
    """A table in another order, without ever holding it twice.

    It is sorted on first use. By then whoever read it has let go, so each column is freed as soon as it is copied.
    """

    def __init__(self, table: Shaped, order: Ints) -> None:
        self._progress = table, order, table._column_fields  # as one value, in case it is interrupted

    @property
    @memoized()
    def table(self) -> Shaped:
        while self._progress[2]:
            table, order, (name, *rest) = self._progress
            self._progress = table._with_rows(order, [name]), order if rest else np.empty(0, np.int32), rest
        return self._progress[0]


def encode(names: Iterable[object]) -> tuple[Ints, tuple[str, ...]]:
    """Each name's code, and the distinct names in order of first appearance."""
    code_of = defaultdict[object, int](count().__next__)
    return np.fromiter(map(code_of.__getitem__, names), np.int32), tuple(map(str, code_of))


def recoded(codes: Ints, new_codes: Ints) -> Ints:
    """`new_codes[codes]`, which is often no change."""
    is_same = codes.dtype == new_codes.dtype and np.array_equal(new_codes, np.arange(len(new_codes)))
    return codes if is_same else taken(new_codes, codes)


def every_nth_frame(frame: Ints, step: int) -> Bools:
    """Which objects lie in a sample of the frames that have any."""
    used = np.zeros(frame.max(initial=0) + 1, bool)
    used[frame] = True
    chosen: Bools = used & ((np.cumsum(used) - 1) % step == 0)
    return chosen[frame]


def rows_of(counts: Sequence[int] | Ints) -> tuple[Ints, Ints]:
    """For files that list objects frame by frame: each object's frame, and its place in that frame from 1."""
    sizes = np.asarray(counts, np.int64)
    frame = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    return frame, (np.arange(len(frame)) - (np.cumsum(sizes) - sizes)[frame] + 1).astype(np.int32)

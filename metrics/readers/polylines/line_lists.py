"""What the vector-map formats share: lines listed frame by frame, as lists of points, in JSON or in a pickle."""

from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import msgspec
import numpy as np

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.objects import encode, rows_of
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.polylines import Polylines, Vertices, spans_of
from bevlens.metrics.readers.conventions import CLASS_NAMES, by_number
from bevlens.metrics.readers.files.json_files import Number, as_array, decode
from bevlens.metrics.runtime.errors import InputError

Points: TypeAlias = list[list[Number]]
Decoded = TypeVar("Decoded")


class LineLists:
    """Gathers a file's lines a frame at a time, so that few points are Python objects at once."""

    def __init__(self, path: Path, field: str, *, keeps_z: bool) -> None:
        self._path, self._field, self._keeps_z = path, field, keeps_z
        self._widths = (2, 3) if keeps_z else (2, 3, 4)  # a fourth number says whether the point is visible
        self._ids: list[str] = []
        self._scenes: list[str] = []
        self._lines_per_frame: list[int] = []
        self._points_per_line: list[int] = []
        self._classes: list[str] = []
        self._scores: list[Number] = []
        self._points: list[Floats] = []

    def add(
        self, frame: str, lines: Sequence[Points], classes: Iterable[str], scores: Iterable[Number], scene: str = ""
    ) -> None:
        self._ids.append(frame)
        self._scenes.append(scene)
        self._lines_per_frame.append(len(lines))
        self._points_per_line += map(len, lines)
        self._classes += classes
        self._scores += scores
        if points := list(chain.from_iterable(lines)):
            width = self._points[0].shape[1] if self._points and self._keeps_z else len(points[0])
            if width not in self._widths or set(map(len, points)) != {width}:
                raise self._misshapen(frame, lines, width)
            numbers = as_array(points, width)
            self._points.append(numbers if self._keeps_z else numbers[:, :2])

    def table(self, origin: Origin, classes: Sequence[str]) -> Polylines:
        """`classes` come first in the table's list, whether or not the file has them, in the order of its numbers."""
        (frame, row), (cls, names) = rows_of(self._lines_per_frame), encode(chain(classes, self._classes))
        return Polylines(
            origin=origin,
            frames=Frames.of(self._ids, self._scenes),
            classes=names,
            frame=frame,
            cls=cls[len(classes) :],
            score=np.array(self._scores, np.float64),
            row=row,
            vertices=Vertices(np.concatenate(self._points or [np.empty((0, 2))])),
            span=spans_of(self._points_per_line),
            context={CLASS_NAMES: by_number(classes)},
        )

    def _misshapen(self, frame: str, lines: Sequence[Points], width: int) -> InputError:
        usable = width in self._widths
        row, place, found = next(
            (row, place, len(point))
            for row, line in enumerate(lines, 1)
            for place, point in enumerate(line, 1)
            if len(point) != width or not usable
        )
        wanted = f"those before it have {width}" if usable else "a point is [x, y] or [x, y, z]"
        problem = f"point {place} has {found} numbers; {wanted}."
        return InputError(problem, self._path, frame=frame, row=row, field=self._field)


def converted(part: object, kind: type[Decoded], path: Path, frame: str) -> Decoded:
    """One frame of a JSON file or of a pickle. A pickle's goes through JSON, to meet the same checks."""
    try:
        text = part if isinstance(part, msgspec.Raw) else msgspec.json.encode(part, enc_hook=np.ndarray.tolist)
    except (TypeError, ValueError, OverflowError, RecursionError):
        raise InputError("holds something other than dicts, lists, numbers and arrays.", path, frame=frame) from None
    return decode(text, kind, path, frame=frame)


def entry(holder: object, key: str, path: Path, frame: str | None = None) -> Any:
    """A value that a pickled dict must have."""
    if not isinstance(holder, dict) or key not in holder:
        raise InputError("is missing.", path, frame=frame, field=key)
    return holder[key]


def frames_in(holder: object, path: Path) -> dict[Any, Any]:
    if not isinstance(holder, dict):
        raise InputError(f"expected a dict with an entry for each frame, found a {type(holder).__name__}.", path)
    return holder

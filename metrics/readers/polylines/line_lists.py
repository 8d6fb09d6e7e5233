"""What the vector-map formats share: lines listed frame by frame, as lists of points, in JSON or in a pickle."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeAlias, TypeVar

import msgspec
import numpy as np

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.objects import encode, rows_of
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.polylines import Polylines, Vertices, spans_of
from bevlens.metrics.readers.conventions import CLASS_NAMES, by_number
from bevlens.metrics.readers.files.json_files import Key, Number, as_array, decode, read_json
from bevlens.metrics.readers.files.pickles import is_pickle, unpickled
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.errors import InputError

Points: TypeAlias = list[list[Number]]
Decoded = TypeVar("Decoded")


class FrameLines(NamedTuple):
    id: str
    lines: Sequence[Points]
    classes: Sequence[str]
    scores: Sequence[Number] | None = None
    scene: str = ""


def table_of(listed: Iterable[FrameLines], origin: Origin, classes: Sequence[str], *, keeps_z: bool) -> Polylines:
    """Takes a frame at a time, so that few points are Python objects at once.

    `classes` come first in the table's list, whether or not the file has them, in the order of its numbers.
    """
    frames, counts, points = list[FrameLines](), list[int](), list[Floats]()
    widths = (2, 3) if keeps_z else (2, 3, 4)  # a fourth number says whether the point is visible
    for frame in listed:
        scores = [1.0] * len(frame.lines) if frame.scores is None else frame.scores
        for name, column in (("score", scores), ("class", frame.classes)):
            if len(column) != len(frame.lines):
                problem = f"has {len(column)} entries for {len(frame.lines)} lines."
                raise InputError(problem, origin.path, frame=frame.id, field=origin.field_names.get(name, name))
        frames.append(frame._replace(lines=(), scores=scores))
        counts += map(len, frame.lines)
        if any(frame.lines):
            numbers = _points(frame, points[0].shape[1:] if points and keeps_z else widths, origin)
            points.append(numbers if keeps_z else numbers[:, :2])
    position, row = rows_of([len(frame.classes) for frame in frames])
    cls, names = encode(chain(classes, *(frame.classes for frame in frames)))
    return Polylines(
        origin=origin,
        frames=Frames.of((frame.id for frame in frames), (frame.scene for frame in frames)),
        classes=names,
        frame=position,
        cls=cls[len(classes) :],
        score=np.array([score for frame in frames for score in frame.scores or ()], np.float64),
        row=row,
        vertices=Vertices(np.concatenate(points or [np.empty((0, 2))])),
        span=spans_of(counts),
        context={CLASS_NAMES: by_number(classes)},
    )


def _points(frame: FrameLines, widths: Sequence[int], origin: Origin) -> Floats:
    """All of a frame's points, which must have one of these widths, and the same."""
    points = list(chain.from_iterable(frame.lines))
    width = len(points[0]) if len(points[0]) in widths else widths[0]
    if set(map(len, points)) == {width}:
        return as_array(points, width)
    row, line = next((row, line) for row, line in enumerate(frame.lines, 1) if set(map(len, line)) - {width})
    place, point = next((place, point) for place, point in enumerate(line, 1) if len(point) != width)
    is_settled = len(points[0]) in widths or len(widths) == 1
    wanted = f"those before it have {width}" if is_settled else "a point is [x, y] or [x, y, z]"
    problem = f"point {place} has {len(point)} numbers; {wanted}."
    raise InputError(problem, origin.path, frame=frame.id, row=row, field=origin.field_names.get("points", "points"))


def keyed_frames(source: Source, key: str | None = None) -> Iterator[tuple[str, object]]:
    """The id and the content of each frame in a dict, which is the whole file or lies under a key of it."""
    path = source.path
    if is_pickle(source):
        held = frames_in(entry(unpickled(source), key, path) if key else unpickled(source), path).items()
        frames = [("/".join(map(str, name)) if isinstance(name, tuple) else str(name), part) for name, part in held]
    else:
        texts = getattr(read_json(path, _document_with(key)), key) if key else read_json(path, dict[Key, msgspec.Raw])
        frames = [(name.name, text) for name, text in texts.items()]
    return progress.track(frames, len(frames), f"Reading {path.name}")


@cache
def _document_with(key: str) -> type[msgspec.Struct]:
    return msgspec.defstruct("Document", [(key, dict[Key, msgspec.Raw])])


def converted(part: object, kind: type[Decoded], path: Path, frame: str) -> Decoded:
    """One frame of a JSON file or of a pickle. A pickle's goes through JSON, to meet the same checks."""
    try:
        text = part if isinstance(part, msgspec.Raw) else msgspec.json.encode(part, enc_hook=np.ndarray.tolist)
    except (TypeError, ValueError, OverflowError, RecursionError):
        raise InputError("holds something other than dicts, lists, numbers and arrays.", path, frame=frame) from None
    return decode(text, kind, path, frame=frame)


def entry(holder: object, key: str, path: Path, frame: str | None = None) -> object:
    """A value that a pickled dict must have."""
    if not isinstance(holder, dict) or key not in holder:
        raise InputError("is missing.", path, frame=frame, field=key)
    return holder[key]


def frames_in(holder: object, path: Path) -> dict[object, object]:
    if not isinstance(holder, dict):
        raise InputError(f"expected a dict with an entry for each frame, found a {type(holder).__name__}.", path)
    return holder

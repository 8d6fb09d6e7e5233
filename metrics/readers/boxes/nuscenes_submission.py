"""nuScenes predictions, in the world frame: a submission for detection, for tracking or for both."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd
from msgspec import Raw, Struct, field
from numpy.typing import NDArray

from bevlens.metrics.data.arrays import Column, Floats
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.objects import Codes, rows_of
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.poses import yaw_of
from bevlens.metrics.readers.boxes.nuscenes_tables import FIELD_NAMES
from bevlens.metrics.readers.files.json_files import Key, Number, blocks, decode, decode_document, read_json, vectors
from bevlens.metrics.readers.files.pickles import is_pickle, unpickled
from bevlens.metrics.readers.polylines.line_lists import converted, entry, frames_in
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.errors import InputError

NAME = "nuScenes submission"
IS_CACHED = True
TRACKING = "nuScenes tracking submission"
VAD_RANGE = "VAD exports only boxes in a window around the vehicle, and scores them there. nuScenes' rules reach 50 m."
_SAMPLES_HOLD_LISTS = re.compile(rb'"results"\s*:\s*\{\s*(\}|"[^"]*"\s*:\s*\[)')
_BETWEEN_SAMPLES = re.compile(
    rb'\}\s*\]\s*,(?=\s*"[^"]*"\s*:\s*\[\s*\{\s*"(sample_token|translation|size|rotation|attribute_name|detection_|tracking_))'
)
_VECTORS = {"translation": 3, "size": 3, "rotation": 4, "velocity": 2}

Listed = TypeVar("Listed")


class Submission(Struct, Generic[Listed]):
    results: dict[Key, Listed]


class Box(Struct, gc=False, kw_only=True):
    translation: tuple[Number, Number, Number]
    size: tuple[Number, Number, Number]
    rotation: tuple[Number, Number, Number, Number]
    velocity: tuple[Number, Number] = (None, None)


class Detection(Box, gc=False, kw_only=True):
    name: str = field(name="detection_name")
    score: Number = field(name="detection_score")
    attribute: str = field(name="attribute_name", default="")


class TrackedBox(Box, gc=False, kw_only=True):
    name: str = field(name="tracking_name")
    score: Number = field(name="tracking_score")
    track: str | int = field(name="tracking_id")


class TrackedDetection(Detection, gc=False, kw_only=True):
    """As UniAD writes it, for both benchmarks."""

    track: str | int = field(name="tracking_id")
    tracking_name: str
    tracking_score: Number


class LyftBox(Box, gc=False, kw_only=True):
    name: str
    score: Number


def recognises(source: Source) -> bool:
    head = source.head
    is_pickled = is_pickle(source) and b"results" in head and b"detection_name" in head and b"translation" in head
    return not source.is_labels and (is_pickled or bool(_SAMPLES_HOLD_LISTS.search(head)))


def read(source: Source) -> Boxes:
    kind = _kind_of(source)
    texts = {name: Codes() for name in ("name", "attribute", "track", "tracking_name") if hasattr(kind, name)}
    scores = [name for name in ("score", "tracking_score") if hasattr(kind, name)]

    def columns(boxes: list[Box]) -> dict[str, NDArray[Any]]:
        def values(name: str) -> Iterable[Any]:
            return map(str, map(attrgetter(name), boxes)) if name == "track" else map(attrgetter(name), boxes)

        return {
            **{name: vectors(boxes, name, width) for name, width in _VECTORS.items()},
            **{name: np.fromiter(values(name), np.float64, len(boxes)) for name in scores},
            **{name: codes.of(values(name)) for name, codes in texts.items()},
        }

    tokens: list[str] = []
    counts: list[int] = []
    parts = [columns([])]
    for samples in _parts(source, kind):
        tokens += (token.name for token in samples)
        counts += map(len, samples.values())
        parts.append(columns(list(chain.from_iterable(samples.values()))))
    column = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    frame, row = rows_of(counts)
    extra: dict[str, Column] = {
        name: pd.Categorical.from_codes(column[name], pd.Index(codes.names))
        for name, codes in texts.items()
        if name != "name"
    }
    origin = Origin(
        source.path,
        TRACKING if kind is TrackedBox else NAME,
        "boxes",
        field_names=FIELD_NAMES | ({"score": "tracking_score", "track": "tracking_id"} if kind is TrackedBox else {}),
        warnings=(VAD_RANGE,) if b"fut_traj" in source.head else (),
    )
    boxes = Boxes(
        origin=origin,
        frames=Frames.of(tokens),
        classes=texts["name"].names,
        frame=frame,
        cls=column["name"],
        score=column["score"],
        row=row,
        center=column["translation"],
        size=column["size"].take([1, 0, 2], axis=1),
        yaw=yaw_of(column["rotation"]),
        quaternion=column["rotation"],
        velocity=column["velocity"],
        space="world",
        extra=extra,
    )
    return _with_tracking_columns(boxes, column["tracking_score"]) if kind is TrackedDetection else boxes


def _with_tracking_columns(boxes: Boxes, score: Floats) -> Boxes:
    """The tracker's own class and score are kept only where they say something new."""
    boxes.require_numbers(score, ["tracking_score"])
    extra = dict(boxes.extra)
    if np.array_equal(np.asarray(extra["tracking_name"]), boxes.class_names):
        del extra["tracking_name"]
    return replace(boxes, extra=extra if np.array_equal(score, boxes.score) else extra | {"tracking_score": score})


def _kind_of(source: Source) -> type[Box]:
    """By the first boxes, which may follow many empty samples."""
    texts = [source.head] if is_pickle(source) else _blocks(source.path)
    text = next((each for each in texts if b"translation" in each), b"")
    if b"tracking_name" in text:
        return TrackedDetection if b"detection_name" in text else TrackedBox
    return LyftBox if b"detection_" not in text and b'"name"' in text and b'"score"' in text else Detection


def _parts(source: Source, box: Any) -> Iterator[dict[Key, list[Box]]]:
    path = source.path
    if not is_pickle(source):
        return (_samples(block, box, path) for block in _blocks(path))
    samples = frames_in(entry(unpickled(source), "results", path), path).items()
    return ({Key(str(token)): converted(listed, list[box], path, str(token))} for token, listed in samples)


def _blocks(path: Path) -> Iterator[bytes]:
    return blocks(path, _BETWEEN_SAMPLES, b"}]}}", b'{"results": {')


def _samples(block: bytes, box: Any, path: Path) -> dict[Key, list[Box]]:
    try:
        return decode_document(block, Submission[list[box]], path).results
    except InputError:
        # Again, a sample at a time, for a message that names it and counts bytes from the start of the file.
        for token, text in read_json(path, Submission[Raw]).results.items():
            decode(text, list[box], path, frame=token.name)
        raise

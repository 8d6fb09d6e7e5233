"""nuScenes predictions: a detection or tracking submission, in the world frame."""

import re
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from msgspec import Raw, Struct, field
from numpy.typing import NDArray

from bevlens.metrics.data import progress
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.objects import Codes, rows_of
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.poses import yaw_of
from bevlens.metrics.readers.json_files import Key, Number, decode, read_json, vectors
from bevlens.metrics.readers.nuscenes_tables import FIELD_NAMES
from bevlens.metrics.readers.source import Source

NAME = "nuScenes submission"
IS_CACHED = True
_SAMPLES_HOLD_LISTS = re.compile(rb'"results"\s*:\s*\{\s*(\}|"[^"]*"\s*:\s*\[)')
_VECTORS = {"translation": 3, "size": 3, "rotation": 4, "velocity": 2}


class Submission(Struct):
    results: dict[Key, Raw]


class Box(Struct, gc=False, kw_only=True):
    translation: tuple[Number, Number, Number]
    size: tuple[Number, Number, Number]
    rotation: tuple[Number, Number, Number, Number]
    velocity: tuple[Number, Number] = (None, None)


class Detection(Box, gc=False, kw_only=True):
    name: str = field(name="detection_name")
    score: Number = field(name="detection_score")
    tag: str = field(name="attribute_name", default="")


class TrackedBox(Box, gc=False, kw_only=True):
    name: str = field(name="tracking_name")
    score: Number = field(name="tracking_score")
    tag: str | int = field(name="tracking_id")


def recognises(source: Source) -> bool:
    return not source.is_labels and bool(_SAMPLES_HOLD_LISTS.search(source.head))


def read(source: Source) -> Boxes:
    is_tracking = b'"tracking_name"' in source.head and b'"detection_name"' not in source.head
    classes, tags = Codes(), Codes()

    def columns(boxes: list[Any]) -> tuple[NDArray[Any], ...]:
        tagged = map(attrgetter("tag"), boxes)
        return (
            *(vectors(boxes, name, width) for name, width in _VECTORS.items()),
            np.fromiter(map(attrgetter("score"), boxes), np.float64, len(boxes)),
            classes.of(map(attrgetter("name"), boxes)),
            tags.of(map(str, tagged) if is_tracking else tagged),
        )

    # A sample at a time: all boxes as Python objects at once would take several times the file's size.
    samples = [
        (token, columns(boxes)) for token, boxes in _samples(source.path, TrackedBox if is_tracking else Detection)
    ]
    by_column = zip(columns([]), *(arrays for _, arrays in samples), strict=True)
    center, size, rotation, velocity, score, cls, tag = map(np.concatenate, by_column)
    frame, row = rows_of([len(arrays[0]) for _, arrays in samples])
    return Boxes(
        origin=Origin(source.path, NAME, "boxes", field_names=FIELD_NAMES),
        frames=Frames.of(token for token, _ in samples),
        classes=classes.names,
        frame=frame,
        cls=cls,
        score=score,
        row=row,
        center=center,
        size=size.take([1, 0, 2], axis=1),
        yaw=yaw_of(rotation),
        quaternion=rotation,
        velocity=velocity,
        space="world",
        extra={"track" if is_tracking else "attribute": pd.Categorical.from_codes(tag, pd.Index(tags.names))},
    )


def _samples(path: Path, kind: Any) -> Iterator[tuple[str, list[Any]]]:
    samples = read_json(path, Submission).results
    for sample, text in progress.track(samples.items(), len(samples), f"Reading {path.name}"):
        yield sample.name, decode(text, list[kind], path, frame=sample.name)

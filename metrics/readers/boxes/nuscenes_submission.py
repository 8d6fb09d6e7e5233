"""nuScenes predictions: a detection or tracking submission, in the world frame."""

import re
from collections.abc import Iterator
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd
from msgspec import Raw, Struct, field
from numpy.typing import NDArray

from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.objects import Codes, rows_of
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.poses import yaw_of
from bevlens.metrics.readers.boxes.nuscenes_tables import FIELD_NAMES
from bevlens.metrics.readers.files.json_files import Key, Number, decode, decode_document, read_json, vectors
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.files import check_size

NAME = "nuScenes submission"
IS_CACHED = True
_SAMPLES_HOLD_LISTS = re.compile(rb'"results"\s*:\s*\{\s*(\}|"[^"]*"\s*:\s*\[)')
_BETWEEN_SAMPLES = re.compile(
    rb'\}\s*\]\s*,(?=\s*"[^"]*"\s*:\s*\[\s*\{\s*"(sample_token|translation|size|rotation|attribute_name|detection_|tracking_))'
)
_BLOCK_BYTES = 2**17  # its boxes then fit the processor's cache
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

    def columns(boxes: list[Box]) -> tuple[NDArray[Any], ...]:
        tagged = map(attrgetter("tag"), boxes)
        return (
            *(vectors(boxes, name, width) for name, width in _VECTORS.items()),
            np.fromiter(map(attrgetter("score"), boxes), np.float64, len(boxes)),
            classes.of(map(attrgetter("name"), boxes)),
            tags.of(map(str, tagged) if is_tracking else tagged),
        )

    tokens: list[str] = []
    counts: list[int] = []
    parts = [columns([])]
    for block in _blocks(source.path):
        samples = _samples(block, TrackedBox if is_tracking else Detection, source.path)
        tokens += (token.name for token in samples)
        counts += map(len, samples.values())
        parts.append(columns(list(chain.from_iterable(samples.values()))))
    center, size, rotation, velocity, score, cls, tag = map(np.concatenate, zip(*parts, strict=True))
    frame, row = rows_of(counts)
    return Boxes(
        origin=Origin(source.path, NAME, "boxes", field_names=FIELD_NAMES),
        frames=Frames.of(tokens),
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


def _blocks(path: Path) -> Iterator[bytes]:
    """The file as many small submissions. Decoded whole, it would take several times its own size in memory."""
    check_size(path)
    size = path.stat().st_size
    with path.open("rb") as file:
        pending = [file.read(_BLOCK_BYTES)]
        further = iter(lambda: file.read(_BLOCK_BYTES), b"")
        for text in progress.track(further, size // _BLOCK_BYTES + 1, f"Reading {path.name}"):
            if cut := _BETWEEN_SAMPLES.search(text):
                yield b"".join([*pending, text[: cut.start()], b"}]}}"])
                pending = [b'{"results": {', text[cut.end() :]]
            else:
                pending.append(text)
    yield b"".join(pending)


def _samples(block: bytes, box: Any, path: Path) -> dict[Key, list[Box]]:
    try:
        return decode_document(block, Submission[list[box]], path).results
    except InputError:
        # Again, a sample at a time, for a message that names it and counts bytes from the start of the file.
        for token, text in read_json(path, Submission[Raw]).results.items():
            decode(text, list[box], path, frame=token.name)
        raise

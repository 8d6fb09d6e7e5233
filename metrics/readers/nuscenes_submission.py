"""nuScenes predictions: a detection or tracking submission, in the world frame."""

import re
from operator import attrgetter

import numpy as np
import pandas as pd
from msgspec import Raw, Struct, field

from bevlens.metrics.data import progress
from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.objects import encode, rows_of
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
    samples = read_json(source.path, Submission).results
    is_tracking = b'"tracking_name"' in source.head and b'"detection_name"' not in source.head
    kind = list[TrackedBox] if is_tracking else list[Detection]
    parts: dict[str, list[Floats]] = {name: [np.empty((0, width))] for name, width in _VECTORS.items()}
    scores, names, tags, counts = [np.empty(0)], [], [], []  # type: ignore[var-annotated]
    # A sample at a time: all boxes as Python objects at once would take several times the file's size.
    for sample, text in progress.track(samples.items(), len(samples), f"Reading {source.path.name}"):
        boxes: list[Box] = decode(text, kind, source.path, frame=sample.name)
        for name, width in _VECTORS.items():
            parts[name].append(vectors(boxes, name, width))
        scores.append(np.fromiter(map(attrgetter("score"), boxes), np.float64, len(boxes)))
        names += map(attrgetter("name"), boxes)
        tags += map(attrgetter("tag"), boxes)
        counts.append(len(boxes))
    frames = Frames.of(sample.name for sample in samples)
    samples = text = None  # type: ignore[assignment]  # these keep the whole file in memory

    center, size, rotation, velocity = (np.concatenate(parts.pop(name)) for name in _VECTORS)
    (frame, row), (cls, classes) = rows_of(counts), encode(names)
    return Boxes(
        origin=Origin(source.path, NAME, "boxes", field_names=FIELD_NAMES),
        frames=frames,
        classes=classes,
        frame=frame,
        cls=cls,
        score=np.concatenate(scores),
        row=row,
        center=center,
        size=size.take([1, 0, 2], axis=1),
        yaw=yaw_of(rotation),
        quaternion=rotation,
        velocity=velocity,
        space="world",
        extra={"track" if is_tracking else "attribute": pd.Categorical.from_codes(*encode(map(str, tags)))},
    )

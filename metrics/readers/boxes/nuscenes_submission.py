"""nuScenes predictions, in the world frame: a submission for detection, for tracking or for both."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Column, Floats
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.objects import encode, rows_of
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.poses import yaw_of
from bevlens.metrics.readers.boxes.nuscenes_entries import (
    SAMPLES,
    Box,
    Detection,
    LyftBox,
    TrackedBox,
    TrackedDetection,
    decoding_of,
    sample_fields,
    submitted_fields,
)
from bevlens.metrics.readers.boxes.nuscenes_tables import FIELD_NAMES
from bevlens.metrics.readers.files.json_files import list_of
from bevlens.metrics.readers.files.pickles import is_pickle, unpickled
from bevlens.metrics.readers.json_blocks import Decoding, Fields, blocks
from bevlens.metrics.readers.polylines.line_lists import converted, entry, frames_in
from bevlens.metrics.readers.source import Source

NAME = "nuScenes submission"
IS_CACHED = True
TRACKING = "nuScenes tracking submission"
VAD_RANGE = "VAD exports only boxes in a window around the vehicle, and scores them there. nuScenes' rules reach 50 m."
_SAMPLES_HOLD_LISTS = re.compile(rb'"results"\s*:\s*\{\s*(\}|"[^"]*"\s*:\s*\[)')


def recognises(source: Source) -> bool:
    head = source.head
    is_pickled = is_pickle(source) and b"results" in head and b"detection_name" in head and b"translation" in head
    return not source.is_labels and (is_pickled or bool(_SAMPLES_HOLD_LISTS.search(head)))


def decoding(source: Source) -> Decoding | None:
    return None if is_pickle(source) else decoding_of(source.path, _kind_of(source))


def read(source: Source) -> Boxes:
    kind = _kind_of(source)
    column, codes, values, samples = _fields(source, kind)
    frame, row = rows_of([count for _, count in samples])
    size = column["size"]
    size[:, :2] = size[:, 1::-1]  # the width comes first
    extra: dict[str, Column] = {}
    for name in (name for name in codes if name != "name"):
        code_of, texts = encode(map(str, values[name]))  # 7 and "7" are one track
        extra[name] = pd.Categorical.from_codes(code_of[codes[name]], pd.Index(texts))
    origin = Origin(
        source.path,
        TRACKING if kind is TrackedBox else NAME,
        "boxes",
        field_names=FIELD_NAMES | ({"score": "tracking_score", "track": "tracking_id"} if kind is TrackedBox else {}),
        warnings=(VAD_RANGE,) if b"fut_traj" in source.head else (),
    )
    boxes = Boxes(
        origin=origin,
        frames=Frames.of(token for token, _ in samples),
        classes=tuple(map(str, values["name"])),
        frame=frame,
        cls=codes["name"],
        score=column["score"],
        row=row,
        center=column["translation"],
        size=size,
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
    texts = [source.head] if is_pickle(source) else blocks(source.path, SAMPLES)
    text = next((each for each in texts if b"translation" in each), b"")
    if b"tracking_name" in text:
        return TrackedDetection if b"detection_name" in text else TrackedBox
    return LyftBox if b"detection_" not in text and b'"name"' in text and b'"score"' in text else Detection


def _fields(source: Source, kind: type[Box]) -> Fields:
    path = source.path
    if not is_pickle(source):
        return submitted_fields(path, kind)
    listed = frames_in(entry(unpickled(source), "results", path), path).items()
    samples = ((str(token), converted(boxes, list_of(kind), path, str(token))) for token, boxes in listed)
    return sample_fields(samples, kind)

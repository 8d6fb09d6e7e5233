"""Waymo's `Objects` message, scanned straight into columns."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bevlens.metrics.data.arrays import Bools, Column, Floats, Ints
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.frames import logged_frames
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.conventions import CLASS_NAMES, by_number
from bevlens.metrics.readers.source import HAS_SCORES, Source, check_order, labels_have_scores
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.files import read_bytes
from bevlens.metrics.runtime.parallel import in_chunks, kernel

NAME = "Waymo objects"
IS_CACHED = True
TYPES = ("unknown", "vehicle", "pedestrian", "sign", "cyclist")
FIELD_NAMES = {"x": "center_x", "y": "center_y", "z": "center_z", "yaw": "heading"}
# An object with a box of doubles in it. Writers may put the fields in any order.
_START = re.compile(rb"\n.{1,2000}?\n[\x1b-\x3f]([\x09\x11\x19\x21\x29\x31\x39].{8}){3}", re.DOTALL)

# A field's tag is 8 times its number plus its wire type.
_VARINT, _DOUBLE, _BYTES, _FLOAT = 0, 1, 2, 5
_OBJECT = _LABEL = _BOX = 8 + _BYTES
_SCORE_TAG, _ZONE_TAG, _LOG_TAG, _TIME_TAG, _CAMERA_TAG = 16 + _FLOAT, 24, 32 + _BYTES, 40, 48
_METADATA, _TYPE_TAG, _ID_TAG, _LEVEL_TAG, _POINTS_TAG = 16 + _BYTES, 24, 32 + _BYTES, 40, 56
# The scanner's columns hold raw bits. The box fills the first seven, in the order of its fields.
_SPEED, _SCORE, _ZONE, _TIME, _CAMERA, _TYPE = 7, 9, 10, 11, 12, 13
_LEVEL, _POINTS, _LOG, _ID, _WIDTH = 14, 15, 16, 18, 20
_NAN_BITS, _ONE_BITS = 0x7FF8000000000000, 0x3F800000


def recognises(source: Source) -> bool:
    if source.path.suffix == ".bin" and source.path.is_file() and not source.head and not source.is_guess:
        return source.has_labels_in(NAME)
    if not _START.match(source.head):
        return False
    content = np.frombuffer(source.head, np.uint8)
    bits, is_whole = _scan(content, _objects(content)[0])
    # Labels have no score, or the same one throughout.
    is_other_side = (len(np.unique(bits[:, _SCORE])) == 1) != source.is_labels
    return bool(is_whole[:1].any() and bits[0, :7].any()) and not (source.is_guess and is_other_side)


def settings_of(source: Source) -> object:
    return labels_have_scores(source, "boxes")


def read(source: Source) -> Boxes:
    content = np.frombuffer(read_bytes(source.path), np.uint8)
    spans, is_whole = _objects(content)
    parts = in_chunks(lambda part: _converted(content, spans[part]), len(spans))
    column = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    if not is_whole or not column["is_whole"].all():
        row = int(np.append(column["is_whole"], False).argmin()) + 1
        raise InputError("this object is damaged or cut short. Is the file complete?", source.path, row=row)

    has_scores = bool((column["score"] != column["score"][:1]).any())
    check_order(source, "boxes", is_marked_as_labels=not has_scores and bool(column["lidar_points"].any()))
    log = _texts(content, column["log"])
    logs, codes = list(log.categories), log.codes
    if column["camera"].any():
        codes, keys = pd.factorize(codes.astype(np.int64) * 256 + column["camera"])
        views = (divmod(key, 256) for key in keys.tolist())
        logs = [f"{logs[code]} camera {camera}" if camera else logs[code] for code, camera in views]
    frames, frame = logged_frames(codes, logs, column["time"], 1e-6)
    kinds = np.flatnonzero(np.bincount(column["type"], minlength=len(TYPES)))
    extra: dict[str, Column] = {
        name: column[name] for name in (("lidar_points", "level") if source.is_labels else ("in_no_label_zone",))
    }
    if len(spans) and (column["id"][:, 1] > column["id"][:, 0]).all():
        extra["track"] = _texts(content, column["id"])
    return Boxes(
        origin=Origin(source.path, NAME, "boxes", "waymo", field_names=FIELD_NAMES),
        frames=frames,
        classes=tuple(TYPES[kind] for kind in kinds),
        frame=frame,
        cls=np.searchsorted(kinds, column["type"]).astype(np.int32),
        score=np.ones(len(spans)) if source.is_labels else column["score"],
        row=np.arange(1, len(spans) + 1, dtype=np.int32),
        center=column["center"],
        size=column["size"],
        yaw=column["yaw"],
        velocity=None if np.isnan(column["velocity"]).all() else column["velocity"],
        extra=extra,
        context={HAS_SCORES: has_scores, CLASS_NAMES: by_number(TYPES)},
    )


def _converted(content: Ints, spans: Ints) -> dict[str, Any]:
    bits, is_whole = _scan(content, spans)
    numbers: Floats = bits.view(np.float64)
    return {
        "is_whole": is_whole,
        "center": numbers.take([0, 1, 2], axis=1),
        "size": numbers.take([4, 3, 5], axis=1),  # the file has the width first
        "yaw": numbers[:, 6].copy(),
        "velocity": numbers.take([_SPEED, _SPEED + 1], axis=1),
        "score": bits[:, _SCORE].astype(np.uint32).view(np.float32).astype(np.float64),
        "in_no_label_zone": bits[:, _ZONE] != 0,
        "time": bits[:, _TIME].copy(),
        "camera": bits[:, _CAMERA].astype(np.uint8),
        "type": np.where(bits[:, _TYPE].astype(np.uint64) < len(TYPES), bits[:, _TYPE], 0).astype(np.int8),
        "level": bits[:, _LEVEL].astype(np.int8),
        "lidar_points": bits[:, _POINTS].astype(np.int32),
        "log": bits.take([_LOG, _LOG + 1], axis=1),
        "id": bits.take([_ID, _ID + 1], axis=1),
    }


def _texts(content: Ints, spans: Ints) -> pd.Categorical:
    """The spans rise, so they and the gaps between them make one Arrow array over the file's own bytes."""
    offsets = np.append(spans.ravel(), len(content))
    pieces = pa.Array.from_buffers(pa.large_binary(), spans.size, [None, pa.py_buffer(offsets), pa.py_buffer(content)])
    coded = pieces.take(np.arange(0, spans.size, 2)).dictionary_encode()
    codes, names = pd.factorize(pd.Index([name.decode(errors="replace") for name in coded.dictionary.to_pylist()]))
    return pd.Categorical.from_codes(codes[coded.indices.to_numpy()], names)


@kernel
def _objects(content: Ints) -> tuple[Ints, bool]:
    """Where each object starts and ends, and whether the file ends with a whole field."""
    spans, found, at = np.empty((1024, 2), np.int64), 0, 0
    while at < len(content):
        tag, start, at = _field(content, at, len(content))
        if at > len(content):
            break
        if tag == _OBJECT:
            if found == len(spans):
                spans = np.concatenate((spans, spans))
            spans[found, 0], spans[found, 1] = start, at
            found += 1
    return spans[:found], at == len(content)


@kernel
def _scan(content: Ints, spans: Ints) -> tuple[Ints, Bools]:
    """The columns of these objects, and which of them were whole."""
    bits, is_whole = np.zeros((len(spans), _WIDTH), np.int64), np.ones(len(spans), np.bool_)
    for i in range(len(spans)):
        row, at, end = bits[i], spans[i, 0], spans[i, 1]
        row[_SPEED] = row[_SPEED + 1] = _NAN_BITS
        row[_SCORE], row[_LOG:] = _ONE_BITS, at
        while at < end:
            tag, value, at = _field(content, at, end)
            if tag == _LABEL:
                is_whole[i] &= _label(content, value, at, row)
            elif tag == _LOG_TAG:
                row[_LOG], row[_LOG + 1] = value, at
            for wanted, column in (
                (_SCORE_TAG, _SCORE),
                (_ZONE_TAG, _ZONE),
                (_TIME_TAG, _TIME),
                (_CAMERA_TAG, _CAMERA),
            ):
                if tag == wanted:
                    row[column] = value
        is_whole[i] &= at == end
    return bits, is_whole


@kernel
def _label(content: Ints, at: int, end: int, row: Ints) -> bool:
    is_whole = True
    while at < end:
        tag, value, at = _field(content, at, end)
        if tag == _BOX:
            is_whole &= _doubles(content, value, at, row, 0, 7)
        elif tag == _METADATA:
            is_whole &= _doubles(content, value, at, row, _SPEED, 2)
        elif tag == _ID_TAG:
            row[_ID], row[_ID + 1] = value, at
        for wanted, column in ((_TYPE_TAG, _TYPE), (_LEVEL_TAG, _LEVEL), (_POINTS_TAG, _POINTS)):
            if tag == wanted:
                row[column] = value
    return is_whole and at == end


@kernel
def _doubles(content: Ints, at: int, end: int, row: Ints, first: int, count: int) -> bool:
    """Copy the fields numbered 1..count to the columns from `first` on."""
    while at < end:
        tag, value, at = _field(content, at, end)
        if tag & 7 == _DOUBLE and 1 <= tag >> 3 <= count:
            row[first + (tag >> 3) - 1] = value
    return at == end


@kernel
def _field(content: Ints, at: int, end: int) -> tuple[int, int, int]:
    """A field's tag, its value (for bytes, where they start) and its end. A damaged one has tag 0 and ends too late."""
    tag, at = _varint(content, at, end)
    value, wire = 0, tag & 7
    if wire == _VARINT:
        value, at = _varint(content, at, end)
    elif wire == _BYTES:
        length, value = _varint(content, at, end)
        at = value + length if 0 <= length <= end else end + 1
    elif wire == _DOUBLE and at + 8 <= end:
        value, at = _fixed(content, at, 8)
    elif wire == _FLOAT and at + 4 <= end:
        value, at = _fixed(content, at, 4)
    else:
        at = end + 1
    return (tag, value, at) if at <= end and tag >= 8 else (0, 0, end + 1)


@kernel
def _fixed(content: Ints, at: int, size: int) -> tuple[int, int]:
    value = 0
    for place in range(size):
        value |= int(np.int64(content[at + place])) << (8 * place)
    return value, at + size


@kernel
def _varint(content: Ints, at: int, end: int) -> tuple[int, int]:
    value = shift = 0
    while at < end and shift < 70:
        byte = int(np.int64(content[at]))
        value, at, shift = value | (byte & 127) << shift, at + 1, shift + 7
        if byte < 128:
            return value, at
    return 0, end + 1

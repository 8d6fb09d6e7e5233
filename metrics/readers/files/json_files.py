"""Typed JSON decoding, with errors that name the place."""

import codecs
import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import msgspec
import numpy as np

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.readers.files import nesting
from bevlens.metrics.readers.source import check_size
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.errors import InputError

Decoded = TypeVar("Decoded")
Number: TypeAlias = float | None  # None stands for NaN

# Python writes a bare NaN, which is not JSON.
_BARE_NAN = re.compile(rb"NaN(?=\s*[,\]}])")
_BATCH = 1000
_SHORT_LIST, _FLOAT = 0x90, 0xCB  # MessagePack's tags
# Counting all brackets would add half to the time of reading. Further on, the parser's own guard on its stack refuses.
_COUNTED_BYTES = 2**20
_PLACE = re.compile(r"(?P<problem>.*) - at `\$(?:\[(?P<row>\d+)\])?\.?(?P<field>.*)`", re.DOTALL)


class Key:
    """A key that stays apart from an equal one, so that a frame given twice is not silently lost."""

    def __init__(self, name: str) -> None:
        self.name = name


def check_limits(path: Path) -> None:
    check_size(path)
    with path.open("rb") as file:
        nesting.check_json(file.read(_COUNTED_BYTES), path)


def read_json(path: Path, kind: type[Decoded]) -> Decoded:
    check_limits(path)
    # numpy asks for huge pages, which makes this several times faster than reading into bytes.
    return decode_document(np.fromfile(path, np.uint8).data, kind, path)


def decode_document(text: bytes | memoryview, kind: type[Decoded], path: Path) -> Decoded:
    """As files are really saved: with a byte-order mark, or with bare NaNs."""
    text = text[3:] if text[:3] == codecs.BOM_UTF8 else text
    try:
        return decode(text, kind, path)
    except InputError:
        return decode(_BARE_NAN.sub(b"null", text), kind, path)


def decode(
    text: bytes | memoryview | msgspec.Raw,
    kind: type[Decoded],
    path: Path,
    *,
    frame: str | None = None,
    row: int | None = None,
) -> Decoded:
    try:
        decoded: Decoded = _decoder(kind).decode(text)  # type: ignore[arg-type]
    except msgspec.ValidationError as error:
        place = _PLACE.fullmatch(str(error))
        if not place:
            raise InputError(f"{error}.", path, frame=frame, row=row) from None
        row = int(place["row"]) + (row or 1) if place["row"] else row
        raise InputError(f"{place['problem']}.", path, frame=frame, row=row, field=place["field"] or None) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{error}. Is the file complete, and saved as UTF-8?", path, frame=frame) from None
    except RecursionError:
        raise nesting.too_deep(path) from None
    return decoded


def records(path: Path, kind: type[Decoded]) -> Iterator[Decoded]:
    """The entries of a file that is one long list, decoded a batch at a time so that few need be kept."""
    progress.report(f"Reading {path.name}")
    entries = read_json(path, list[msgspec.Raw])
    starts = range(0, len(entries), _BATCH)
    for start in progress.track(starts, len(starts), f"Reading {path.name}"):
        batch = b"[%b]" % b",".join(entries[start : start + _BATCH])
        yield from decode(batch, list[kind], path, row=start + 1)  # type: ignore[valid-type]


def vectors(entries: Sequence[Any], name: str, width: int) -> Floats:
    """One attribute of each entry, a tuple of numbers, as an (n, width) array."""
    numbers = as_array(list(map(attrgetter(name), entries)), width)
    assert numbers is not None
    return numbers


def as_array(points: Sequence[Sequence[Number]], width: int) -> Floats | None:
    """None unless each point has `width` numbers.

    MessagePack writes a point as a byte for its length, then each float as a tag and 8 bytes. numpy reads that
    in place, which is three times as quick as visiting the numbers from Python.
    """
    packed, header = msgspec.msgpack.encode(points), 1 if len(points) < 16 else 3 if len(points) < 2**16 else 5
    if len(packed) == header + len(points) * _packed_point(width).itemsize:  # not so with a NaN, which is None here
        found = np.frombuffer(packed, _packed_point(width), offset=header)
        if (found["length"] == _SHORT_LIST + width).all() and (found["axes"]["tag"] == _FLOAT).all():
            return found["axes"]["value"].astype(np.float64)
    if set(map(len, points)) != {width}:
        return None
    return np.fromiter(chain.from_iterable(points), np.float64, len(points) * width).reshape(-1, width)


@cache
def _packed_point(width: int) -> np.dtype[Any]:
    return np.dtype([("length", "u1"), ("axes", [("tag", "u1"), ("value", ">f8")], (width,))])


@cache
def _decoder(kind: type) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind, dec_hook=lambda wanted, value: wanted(value))

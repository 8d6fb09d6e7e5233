"""Typed JSON decoding, with errors that name the place. Worker processes import this, so it stays light."""

import codecs
import re
import struct
from collections.abc import Iterable, Sequence
from functools import cache, reduce
from operator import attrgetter, iadd
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.files import check_size

Decoded = TypeVar("Decoded")
Number: TypeAlias = float | None  # None stands for NaN

# Python writes a bare NaN, which is not JSON.
_BARE_NAN = re.compile(rb"NaN(?=\s*[,\]}])")
_PLACE = re.compile(r"(?P<problem>.*) - at `\$(?:\[(?P<row>\d+)\])?\.?(?P<field>.*)`", re.DOTALL)


class Key:
    """A key that stays apart from an equal one, so that a frame given twice is not silently lost."""

    def __init__(self, name: str) -> None:
        self.name = name


def list_of(kind: type[Decoded]) -> type[list[Decoded]]:
    return list[kind]  # type: ignore[valid-type]


def read_json(path: Path, kind: type[Decoded]) -> Decoded:
    check_size(path)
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
    return decoded


def vectors(entries: Sequence[msgspec.Struct], name: str, width: int) -> NDArray[np.float64]:
    """One attribute of each entry, a tuple of numbers, as an (n, width) array."""
    return as_array(map(attrgetter(name), entries), width)


def as_array(points: Iterable[Sequence[Number]], width: int) -> NDArray[np.float64]:
    """Points of `width` numbers each, as an (n, width) array."""
    return as_floats(reduce(iadd, points, [])).reshape(-1, width)


def as_floats(numbers: list[Number]) -> NDArray[np.float64]:
    try:
        return np.frombuffer(packed(numbers, "d"))
    except struct.error:  # a None, which numpy turns into NaN
        return np.array(numbers, np.float64)


def packed(numbers: Sequence[Number], code: str) -> bytearray:
    """As an array of one of struct's types. That converts them twice as fast as numpy does."""
    return bytearray(struct.Struct(f"{len(numbers)}{code}").pack(*numbers))


@cache
def _decoder(kind: type) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind, dec_hook=lambda wanted, value: wanted(value))

"""Typed JSON decoding, with errors that name the place."""

import codecs
import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, reduce
from itertools import chain
from operator import attrgetter, iadd
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import msgspec
import numpy as np

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.files import check_size

Decoded = TypeVar("Decoded")
Number: TypeAlias = float | None  # None stands for NaN

# Python writes a bare NaN, which is not JSON.
_BARE_NAN = re.compile(rb"NaN(?=\s*[,\]}])")
BLOCK_BYTES = 2**17  # what is decoded from one then fits the processor's cache
_BETWEEN_ENTRIES = re.compile(rb"\}\s*,(?=\s*\{)")
_PLACE = re.compile(r"(?P<problem>.*) - at `\$(?:\[(?P<row>\d+)\])?\.?(?P<field>.*)`", re.DOTALL)


class Key:
    """A key that stays apart from an equal one, so that a frame given twice is not silently lost."""

    def __init__(self, name: str) -> None:
        self.name = name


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


def records(path: Path, kind: type[Decoded]) -> Iterator[Decoded]:
    """The entries of a file that is one long list, of which few need be kept at a time."""
    progress.report(f"Reading {path.name}")
    return chain.from_iterable(batches(path, kind))


def batches(path: Path, kind: type[Decoded]) -> Iterator[list[Decoded]]:
    """The same, a few hundred at a time."""
    done = 0
    try:
        for block in blocks(path, _BETWEEN_ENTRIES, b"}]", b"["):
            yield (batch := decode_document(block, list[kind], path))  # type: ignore[valid-type]
            done += len(batch)
    except InputError:  # a cut within an entry; or a fault, which is then named by its place in the whole file
        yield read_json(path, list[kind])[done:]  # type: ignore[valid-type]


def blocks(path: Path, between: re.Pattern[bytes], closing: bytes, opening: bytes) -> Iterator[bytes]:
    """A document as many small ones. Decoded whole, it would take several times its own size in memory.

    Some matches of `between` are replaced by `closing` and `opening`.
    """
    check_size(path)
    with path.open("rb") as file:
        pending: list[bytes | memoryview] = [file.read(BLOCK_BYTES)]
        further = iter(lambda: file.read(BLOCK_BYTES), b"")
        for text in progress.track(further, path.stat().st_size // BLOCK_BYTES + 1, f"Reading {path.name}"):
            if cut := between.search(text):
                yield b"".join([*pending, memoryview(text)[: cut.start()], closing])
                pending = [opening, memoryview(text)[cut.end() :]]
            else:
                pending.append(text)
    yield b"".join(pending)


def vectors(entries: Sequence[msgspec.Struct], name: str, width: int) -> Floats:
    """One attribute of each entry, a tuple of numbers, as an (n, width) array."""
    return as_array(map(attrgetter(name), entries), width)


def as_array(points: Iterable[Sequence[Number]], width: int) -> Floats:
    """Points of `width` numbers each, as an (n, width) array."""
    return as_floats(reduce(iadd, points, [])).reshape(-1, width)


def as_floats(numbers: list[Number]) -> Floats:
    try:
        # struct converts floats several times as fast as numpy does.
        return np.frombuffer(bytearray(struct.pack(f"{len(numbers)}d", *numbers)))
    except struct.error:  # a None, which numpy turns into NaN
        return np.array(numbers, np.float64)


@cache
def _decoder(kind: type) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind, dec_hook=lambda wanted, value: wanted(value))

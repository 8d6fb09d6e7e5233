"""Long JSON files, decoded a block at a time. Decoded whole, one would take several times its own size in memory.

Worker processes import this module, so it must do without pandas and numba.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, partial
from itertools import chain, count
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple, TypeVar, get_args

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

from bevlens.metrics.readers.files.json_files import (
    Number,
    as_floats,
    decode_document,
    list_of,
    packed,
    read_json,
    vectors,
)
from bevlens.metrics.runtime import progress, reads
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.files import check_size
from bevlens.metrics.runtime.processes import process_map

Entry = TypeVar("Entry")

BLOCK_BYTES = 2**17  # what is decoded from one then fits the processor's cache
SPAN_BLOCKS = 32  # what a worker hands over at a time
WORKER_BYTES = 2**25  # less is decoded as quickly as a worker starts


class Layout(NamedTuple):
    """How to cut a document into small ones: some matches of `between` are replaced by `closing` and `opening`.

    A match in the wrong place must leave a block that fails to decode.
    """

    between: re.Pattern[bytes]
    closing: bytes
    opening: bytes


LIST = Layout(re.compile(rb"\}\s*,(?=\s*\{)"), b"}]", b"[")


class Fields(NamedTuple):
    """The fields of many entries, by name. A `Number` or a tuple of them is held as floats, and any other as codes."""

    numbers: dict[str, NDArray[np.float64]]
    codes: dict[str, NDArray[np.int32]]
    values: dict[str, list[object]]  # what the codes stand for, in order of first appearance
    groups: Sequence[tuple[str, int]] = ()  # where entries are listed under keys: each key, and how many it has

    @classmethod
    def of(cls, entries: Sequence[Struct], kind: type[Struct], groups: Sequence[tuple[str, int]] = ()) -> "Fields":
        fields = cls({}, {}, {}, groups)
        for name, width in _widths(kind).items():
            if width > 1:
                fields.numbers[name] = vectors(entries, name, width)
            elif width:
                fields.numbers[name] = as_floats(list(map(attrgetter(name), entries)))
            else:
                code_of = _numbering()
                fields.codes[name] = _coded(map(attrgetter(name), entries), code_of)
                fields.values[name] = list(code_of)
        return fields

    @classmethod
    def joined(cls, parts: Iterable["Fields"], kind: type[Struct]) -> "Fields":
        """One after the other. The columns grow in place, so that no part need be kept."""
        empty, groups = cls.of([], kind), list[tuple[str, int]]()
        grown = {name: bytearray() for name in _widths(kind)}
        code_of = {name: _numbering() for name in empty.codes}
        for part in parts:
            codes = {name: _coded(part.values[name], code_of[name]).take(own) for name, own in part.codes.items()}
            for name, column in (part.numbers | codes).items():
                grown[name] += column.data
            groups += part.groups
        return cls(
            {name: np.frombuffer(grown[name]).reshape(-1, *like.shape[1:]) for name, like in empty.numbers.items()},
            {name: np.frombuffer(grown[name], np.int32) for name in code_of},
            {name: list(numbering) for name, numbering in code_of.items()},
            groups,
        )


def _list_block(block: bytes, kind: type[Struct], path: Path) -> Fields:
    return Fields.of(decode_document(block, list_of(kind), path), kind)


class Decoding(NamedTuple):
    """The job of reading a file's fields block by block, on all cores if it is large."""

    path: Path
    kind: type[Struct]
    layout: Layout = LIST
    of_block: Callable[[bytes, type[Struct], Path], Fields] = _list_block

    def fields(self) -> Fields:
        """After an InputError, the caller decodes the file whole."""
        early = _early.get({}).pop(self, None)
        with nullcontext(early) if early else self._started() as parts:
            return Fields.joined(parts, self.kind)

    @contextmanager
    def ahead(self) -> Iterator[None]:
        """Start now, for a call of `fields` within the block."""
        with self._started() as parts:
            token = _early.set({self: parts})
            try:
                yield
            finally:
                _early.reset(token)

    @contextmanager
    def _started(self) -> Iterator[Iterator[Fields]]:
        version, every = reads.stamp_of(self.path), _stretches(self.path)
        spans = [every[first : first + SPAN_BLOCKS] for first in every[::SPAN_BLOCKS]]

        def checked(parts: Iterator[Fields]) -> Iterator[Fields]:
            yield from progress.track(parts, len(spans), f"Reading {self.path.name}")
            if reads.stamp_of(self.path) != version:
                raise InputError("changed while it was read.", self.path)

        with process_map(self._of_span, spans, len(every) * BLOCK_BYTES // WORKER_BYTES) as parts:
            yield checked(parts)

    def _of_span(self, span: range) -> Fields:
        each = (self.of_block(block, self.kind, self.path) for block in blocks(self.path, self.layout, span))
        return Fields.joined(each, self.kind)


_early: ContextVar[dict[Decoding, Iterator[Fields]]] = ContextVar("early")


def records(path: Path, kind: type[Entry]) -> Iterator[Entry]:
    """The entries of a file that is one long list, of which few need be kept at a time."""
    return chain.from_iterable(batches(path, kind))


def batches(path: Path, kind: type[Entry]) -> Iterator[list[Entry]]:
    """The same, a few hundred at a time."""
    progress.report(f"Reading {path.name}")
    done = 0
    try:
        for block in progress.track(blocks(path, LIST), len(_stretches(path)), f"Reading {path.name}"):
            yield (batch := decode_document(block, list_of(kind), path))
            done += len(batch)
    except InputError:  # as in `list_fields`
        yield read_json(path, list_of(kind))[done:]


def list_fields(path: Path, kind: type[Struct]) -> Fields:
    """The fields of a file that is one long list."""
    try:
        return Decoding(path, kind).fields()
    except InputError:  # a cut within an entry; or a fault, which is then named by its place in the whole file
        return Fields.of(read_json(path, list_of(kind)), kind)


def blocks(path: Path, layout: Layout, span: range | None = None) -> Iterator[bytes]:
    """The file is cut once in each stretch of `BLOCK_BYTES`. A `span` of stretches has the blocks that start in it."""
    span = span or _stretches(path)
    pending: list[bytes | memoryview] = [] if span.start else [b""]
    with path.open("rb") as file:
        file.seek(span.start * BLOCK_BYTES)
        for stretch, text in enumerate(iter(partial(file.read, BLOCK_BYTES), b""), span.start):
            if cut := layout.between.search(text):
                if pending:
                    yield b"".join([*pending, memoryview(text)[: cut.start()], layout.closing])
                pending = [layout.opening, memoryview(text)[cut.end() :]] if stretch in span else []
            elif pending:
                pending.append(text)
            if not pending and stretch not in span:
                return
    if pending:
        yield b"".join(pending)


def _stretches(path: Path) -> range:
    check_size(path)
    return range(path.stat().st_size // BLOCK_BYTES + 1)


@cache
def _widths(kind: type[Struct]) -> dict[str, int]:
    """How many numbers each field holds: 0 if it is coded."""
    types = {field.name: field.type for field in structs.fields(kind)}
    return {name: 1 if each == Number else get_args(each).count(Number) for name, each in types.items()}


def _numbering() -> defaultdict[object, int]:
    return defaultdict(count().__next__)


def _coded(values: Iterable[object], code_of: defaultdict[object, int]) -> NDArray[np.int32]:
    return np.frombuffer(packed(list(map(code_of.__getitem__, values)), "i"), np.int32)

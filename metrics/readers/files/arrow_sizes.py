"""How much memory a Parquet or Feather file will take, found out before it is taken."""

import mmap
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bevlens.metrics.runtime.limits import UNPACKED_BYTES

# Places of fields in the tables of Arrow's File.fbs and Message.fbs.
_DICTIONARIES, _BATCHES = 2, 3
_HEADER, _DICTIONARY_DATA = 2, 1
_BUFFERS, _COMPRESSION = 2, 3


def check_parquet(path: Path) -> None:
    from pyarrow.parquet import ParquetFile

    metadata = ParquetFile(path).metadata
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    size, most_text, coded = 0, 0, []
    for number in range(metadata.num_columns):
        column, chunks = metadata.schema.column(number), [group.column(number) for group in groups]
        size += sum(max(each.total_uncompressed_size, max(8, column.length) * each.num_values) for each in chunks)
        encodings = {name for each in chunks for name in each.encodings}
        # Arrow cannot read text in a delta encoding as a dictionary.
        is_coded = any("DICTIONARY" in name for name in encodings) and not any("DELTA" in name for name in encodings)
        if column.physical_type == "BYTE_ARRAY" and is_coded:
            most_text += sum(each.total_uncompressed_size * each.num_values for each in chunks)
            coded.append(column.path)
    UNPACKED_BYTES.check(size, path)
    if size + most_text > UNPACKED_BYTES.most:  # only the values themselves can tell
        table = ParquetFile(path, read_dictionary=coded).read(coded)
        UNPACKED_BYTES.check(size + repeated_bytes(table), path)


def check_feather(path: Path) -> None:
    """Arrow tells a batch's size only after unpacking it, though each compressed buffer starts with its own."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        size = 0
        for buffer_bytes in _buffer_sizes(content):
            UNPACKED_BYTES.check(size := size + buffer_bytes, path)


def repeated_bytes(table: pa.Table) -> int:
    """The text that is stored once and used in many rows, counted for each use."""
    return sum(_repeated_bytes(chunk) for column in table.columns for chunk in column.chunks)


def _repeated_bytes(array: Any) -> int:
    if pa.types.is_struct(array.type):
        return sum(map(_repeated_bytes, array.flatten()))
    if pa.types.is_nested(array.type):
        return _repeated_bytes(array.values) if hasattr(array, "values") else 0
    if pa.types.is_dictionary(array.type):
        return int(pc.sum(_lengths(array.dictionary).take(array.indices)).as_py() or 0)
    return int(pc.sum(_lengths(array)).as_py() or 0) if _is_view(array) else 0


def _is_view(array: Any) -> bool:
    return array.type in (pa.string_view(), pa.binary_view())


def _lengths(values: Any) -> Any:
    if _is_view(values) and len(values):  # a view is four 32-bit numbers, and the first is its length
        return pa.array(np.frombuffer(values.buffers()[1], np.uint32, 4 * len(values), 16 * values.offset)[::4])
    is_text = values.type in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
    return pc.binary_length(values) if is_text else pa.array(np.zeros(len(values), np.int8))


def _buffer_sizes(content: mmap.mmap) -> Iterator[int]:
    def number(kind: str, at: int) -> int:
        return int(struct.unpack_from(f"<{kind}", content, at)[0])

    def target(at: int) -> int:
        return at + number("I", at)

    def field(table: int, place: int) -> int:
        """Where the table or vector in a FlatBuffers field starts; 0 if there is none."""
        offsets, slot = table - number("i", table), 4 + 2 * place
        offset = number("H", offsets + slot) if slot < number("H", offsets) else 0
        return offset and target(table + offset)

    def entries(vector: int, layout: str) -> Iterator[tuple[int, ...]]:
        size = vector and number("I", vector) * struct.calcsize(layout)
        return struct.iter_unpack(layout, content[vector + 4 : vector + 4 + size])

    footer = target(len(content) - 10 - number("i", len(content) - 10))
    for kind in (_DICTIONARIES, _BATCHES):
        for start, header_bytes, _ in entries(field(footer, kind), "<qi4xq"):
            header = field(target(start + (8 if number("i", start) == -1 else 4)), _HEADER)
            batch = field(header, _DICTIONARY_DATA) if kind == _DICTIONARIES else header
            is_compressed = bool(field(batch, _COMPRESSION))
            for offset, length in entries(field(batch, _BUFFERS), "<qq"):
                yield max(0, length, number("q", start + header_bytes + offset) if is_compressed and length else 0)

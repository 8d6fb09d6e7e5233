"""Feather files with known columns, as Argoverse 2 uses them, and the size of Parquet and Feather data unpacked."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.runtime.errors import InputError, parsing
from bevlens.metrics.runtime.files import check_size
from bevlens.metrics.runtime.limits import UNPACKED_BYTES


def read_feather(
    path: Path, required: Mapping[str, pa.DataType], optional: Mapping[str, pa.DataType] | None = None
) -> pa.Table:
    """The columns that matter, in one type each. An optional column with gaps is left out."""
    check_size(path)
    with parsing(path, "is not a complete Feather file"), pa.OSFile(str(path)) as file:
        table = pa.ipc.open_file(file).read_all()
        table.validate(full=True)
        names = table.column_names
    UNPACKED_BYTES.check(table.get_total_buffer_size() + _repeated_text(table), path)
    present = {name: kind for name, kind in (optional or {}).items() if names.count(name) == 1}
    whole = {name: kind for name, kind in present.items() if not table[name].null_count}
    return pa.table({name: _column(table, name, kind, path) for name, kind in {**whole, **required}.items()})


def _column(table: pa.Table, name: str, kind: pa.DataType, path: Path) -> pa.ChunkedArray:
    if table.column_names.count(name) != 1:
        raise InputError("the file needs this column, once.", path, field=name)
    column = table[name]
    if column.null_count:
        raise InputError("found no value.", path, row=column.is_null().index(True).as_py() + 1, field=name)
    if kind == pa.int64() and pa.types.is_floating(column.type) and len(column):
        raise InputError("a float cannot hold a timestamp in nanoseconds. Save it as int64.", path, field=name)
    try:
        return column.cast(kind)
    except pa.ArrowException:
        raise InputError(f"holds {column.type}, which cannot be read as {kind}.", path, field=name) from None


def numbers(table: pa.Table, names: tuple[str, ...]) -> Floats:
    return np.column_stack([table[name].to_numpy() for name in names])


def check_parquet(path: Path, row_groups: Sequence[int] | None = None) -> None:
    metadata = ParquetFile(path).metadata
    row_groups = range(metadata.num_row_groups) if row_groups is None else row_groups
    groups = [metadata.row_group(number) for number in row_groups]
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
        table = ParquetFile(path, read_dictionary=coded).read_row_groups(row_groups, coded)
        UNPACKED_BYTES.check(size + _repeated_text(table), path)


def _repeated_text(table: pa.Table) -> int:
    """The text that is stored once and used in many rows, counted for each use."""
    return sum(_repeated_bytes(chunk) for column in table.columns for chunk in column.chunks)


def _repeated_bytes(array: pa.Array) -> int:
    if pa.types.is_struct(array.type):
        return sum(map(_repeated_bytes, array.flatten()))
    if pa.types.is_nested(array.type):
        return _repeated_bytes(array.values) if hasattr(array, "values") else 0
    if pa.types.is_dictionary(array.type):
        return int(pc.sum(_lengths(array.dictionary).take(array.indices)).as_py() or 0)
    return int(pc.sum(_lengths(array)).as_py() or 0) if _is_view(array) else 0


def _is_view(array: pa.Array) -> bool:
    return array.type in (pa.string_view(), pa.binary_view())


def _lengths(values: pa.Array) -> pa.Array:
    if _is_view(values) and len(values):  # a view is four 32-bit numbers, and the first is its length
        return pa.array(np.frombuffer(values.buffers()[1], np.uint32, 4 * len(values), 16 * values.offset)[::4])
    is_text = values.type in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
    return pc.binary_length(values) if is_text else pa.array(np.zeros(len(values), np.int8))

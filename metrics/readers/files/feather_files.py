"""Feather files with known columns, as Argoverse 2 uses them."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.readers.files import arrow_sizes
from bevlens.metrics.readers.files.damage import parsing
from bevlens.metrics.runtime import limits
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.files import check_size


def read_feather(
    path: Path, required: Mapping[str, pa.DataType], optional: Mapping[str, pa.DataType] | None = None
) -> pa.Table:
    """The columns that matter, in one type each. An optional column with gaps is left out."""
    check_size(path)
    with parsing(path, "is not a complete Feather file"), pa.OSFile(str(path)) as file:
        table = pa.ipc.open_file(file).read_all()
        table.validate(full=True)
        names = table.column_names
    limits.UNPACKED_BYTES.check(table.get_total_buffer_size() + arrow_sizes.repeated_bytes(table), path)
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

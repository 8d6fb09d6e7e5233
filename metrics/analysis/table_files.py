"""Tables, one under the other, as CSV or Parquet files that are safe to open in a spreadsheet."""

import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from bevlens.metrics.data.arrays import Ints, Strings
from bevlens.metrics.runtime import outputs
from bevlens.metrics.runtime.errors import InputError

SUFFIXES = (".csv", ".parquet")
_FORMULA = re.compile(r"(?!-[0-9.]+\Z)(\s*[=+\-@]|[\t\r])")


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"the table of objects is written as {' or '.join(SUFFIXES)}. Name the file so.", path)


def write_objects(tables: Iterable[pd.DataFrame], path: Path) -> None:
    check_suffix(path)
    table = stacked(list(tables))
    with outputs.written(path) as file:
        _write(table, file, path.suffix.lower())


def table_bytes(tables: Iterable[pd.DataFrame], suffix: str = ".csv") -> bytes:
    """The tables, one under the other, as the contents of a file."""
    file = io.BytesIO()
    _write(stacked(list(tables)), file, suffix)
    return file.getvalue()


def named(codes: Ints, names: Sequence[str | None] | Strings) -> "pd.Categorical[str]":
    """The code -1 is an empty cell, and so is the name None. Names may repeat."""
    recoded, distinct = pd.factorize(pd.Index(list(names), dtype="str"))
    return pd.Categorical.from_codes(np.append(recoded, -1)[codes], distinct)


def stacked(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Text becomes categories, and whole numbers stay whole where a table lacks their column."""

    def joined(name: Any) -> Any:
        if all(table[name].dtype.kind in "iufb" for table in tables if name in table):
            parts = [_nullable(table[name]).to_frame() if name in table else table[[]] for table in tables]
            return pd.concat(parts, ignore_index=True)[name]
        coded: list[Any] = [
            pd.factorize(table[name]) if name in table else (np.full(len(table), -1), []) for table in tables
        ]
        return pd.api.types.union_categoricals([named(codes, list(map(str, values))) for codes, values in coded])

    names = dict.fromkeys(name for table in tables for name in table)
    return pd.DataFrame({name: joined(name) for name in names}, copy=False)


def _nullable(column: "pd.Series[Any]") -> "pd.Series[Any]":
    return column if column.dtype.kind == "f" else column.convert_dtypes()


def _write(table: pd.DataFrame, file: BinaryIO, suffix: str) -> None:
    if suffix == ".parquet":
        table.to_parquet(file, index=False)
        return
    for name in table.select_dtypes("category"):
        column = table[name].cat
        table[name] = named(column.codes.to_numpy(), [_as_text(value) for value in column.categories])
    arrow = pa.Table.from_pandas(table, preserve_index=False)
    pyarrow.csv.write_csv(arrow.rename_columns([_as_text(name) for name in arrow.column_names]), file)


def _as_text(cell: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def as_typed(cell: str) -> str:
    """A cell of a written file, without the apostrophe that made it text."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell

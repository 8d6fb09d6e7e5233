"""Sheets from CSV, Parquet, JSON Lines and GeoJSON files, and from DataFrames."""

import codecs
import csv
import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
from pyarrow.parquet import ParquetFile

from bevlens.metrics.data.arrays import Ints
from bevlens.metrics.readers.files.arrow_files import check_parquet
from bevlens.metrics.readers.files.geometries import geojson_features, is_geojson
from bevlens.metrics.readers.files.sheets import NO_VALUE, NOT_A_TABLE, Sheet, Vocabulary
from bevlens.metrics.readers.files.text_files import require_closed_quotes
from bevlens.metrics.readers.source import HEAD_BYTES
from bevlens.metrics.runtime.errors import InputError, parsing, reading
from bevlens.metrics.runtime.files import check_size, read_bytes

_SEPARATORS = ",;\t| "
_MOST_TITLE_LINES = 30
_BLOCK_BYTES = 2**22  # also the longest row
_MANY_BRACKETS = 500
_JSON_LIST = re.compile(rb"\[\s*\{")
_JSON_KEY = re.compile(r'"([^"]*)"\s*:')
_NOT_UTF8 = 'is not UTF-8 text. Save it as "CSV UTF-8".'
_OddRows = list[pyarrow.csv.InvalidRow]


class _Header(NamedTuple):
    cells: list[str]
    separator: str
    line: int  # from 1


def known_columns(path: Path, head: bytes, vocabulary: Vocabulary) -> set[str]:
    """Which of a format's columns a file has, judged by its first bytes. Never raises."""
    try:
        if is_parquet(head):
            return vocabulary.known(ParquetFile(path).schema_arrow.names)
        if not (start := _start(head)).startswith(b"{"):
            return vocabulary.known(_header(head, vocabulary).cells)
        text = start.decode(errors="replace")
        if is_geojson(head):
            return vocabulary.known({*_JSON_KEY.findall(text), "geometry"} - {"type"})
        return vocabulary.known(_JSON_KEY.findall(text.partition("\n")[0]))
    except (pa.ArrowException, OSError, UnicodeDecodeError):
        return set()


def read_sheet(path: Path, vocabulary: Vocabulary) -> Sheet:
    with reading(path):
        check_size(path)
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
    with parsing(path, NOT_A_TABLE):
        if not (start := _start(head)):
            return Sheet.of(pa.table({}), path, vocabulary)
        if is_parquet(head):
            check_parquet(path)
            return Sheet.of(ParquetFile(path, pre_buffer=False).read(), path, vocabulary)
        if _JSON_LIST.match(start):
            raise InputError("is one JSON list. Save the table as JSON Lines, with one object on each line.", path)
        if not start.startswith(b"{"):
            return _read_csv(path, head, vocabulary)
        return sheet_of(geojson_features(path), path, vocabulary) if is_geojson(head) else _read_jsonl(path, vocabulary)


def sheet_of(frame: pd.DataFrame, path: Path, vocabulary: Vocabulary) -> Sheet:
    """`path` is what messages call the DataFrame. Rows count from 1."""
    named_levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return Sheet.of(_arrow_table(frame.reset_index(named_levels) if named_levels else frame), path, vocabulary)


def json_table(lines: bytes | pa.Buffer, schema: pa.Schema, other_keys: str = "infer") -> pa.Table:
    """JSON objects, one a line. Keys that are not in `schema` have their types inferred, or are an "error"."""
    return pyarrow.json.read_json(
        pa.BufferReader(lines),
        pyarrow.json.ReadOptions(block_size=_BLOCK_BYTES),
        pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior=other_keys),
    )


def is_parquet(head: bytes) -> bool:
    return head.startswith(b"PAR1")


def _start(head: bytes) -> bytes:
    return head.removeprefix(codecs.BOM_UTF8).lstrip()


def _header(head: bytes, vocabulary: Vocabulary) -> _Header:
    """The line and the separator that give the most known columns. What lies above is a title."""
    lines = [line.decode("utf-8-sig", "replace") for line in head.splitlines()[:_MOST_TITLE_LINES]]
    readings = [
        _Header(next(csv.reader([line[:4096]], delimiter=separator, skipinitialspace=True)), separator, number)
        for separator in _SEPARATORS
        for number, line in enumerate(lines, 1)
        if line.strip() and (separator in line or separator == ",")
    ]

    def merit(header: _Header) -> tuple[int, int]:
        """Where no column is known, the header is the first line with the most words."""
        words = sum(cell.strip()[:1].isalpha() for cell in header.cells)
        return len(vocabulary.known(header.cells)), 0 if header.separator == " " else words

    return max(readings, key=merit, default=_Header([], ",", 1))


def _read_csv(path: Path, head: bytes, vocabulary: Vocabulary) -> Sheet:
    header = _header(head, vocabulary)
    if b"\0" in head or any("\ufffd" in cell for cell in header.cells):
        raise InputError(_NOT_UTF8, path)
    try:
        table, odd_rows = _csv_table(path, header, vocabulary, is_strict=True)
    except pa.ArrowInvalid:
        _require_utf8(path, header)
        require_closed_quotes(path, header.separator, len(header.cells), header.line)
        table, odd_rows = _csv_table(path, header, vocabulary, is_strict=False)
    else:
        if any(map(_spans_lines, table.columns)):
            require_closed_quotes(path, header.separator, len(header.cells), header.line)
    for row in odd_rows:
        if row.text.strip(_SEPARATORS) and not row.text.startswith("#"):
            problem = f"found {row.actual_columns} cells, but the header has {row.expected_columns}."
            raise InputError(
                f"{problem} Put quotes around a cell that holds {header.separator!r}.", path, row=row.number
            )
    rows = np.arange(header.line + 1, header.line + 1 + len(table) + len(odd_rows))
    rows = np.delete(rows, [row.number - header.line - 1 for row in odd_rows])
    columns = [_decoded(column, name, rows, path) for name, column in zip(header.cells, table.columns, strict=True)]
    return Sheet.of(pa.table(columns, header.cells), path, vocabulary, rows, header.separator != ",")


def _spans_lines(column: pa.ChunkedArray) -> bool:
    if column.type not in (pa.string(), pa.binary()):
        return False
    texts = (chunk.buffers()[2].to_pybytes() for chunk in column.chunks if len(chunk))
    return any(b"\n" in text or b"\r" in text for text in texts)


def _require_utf8(path: Path, header: _Header) -> None:
    """Arrow prints a traceback when it cannot decode a row that it sets aside."""
    body = b"\n".join(read_bytes(path).splitlines()[header.line :])
    try:
        body.decode()
    except UnicodeDecodeError as error:
        row = header.line + 1 + body.count(b"\n", 0, error.start)
        raise InputError(f"this {_NOT_UTF8}", path, row=row) from None


def _csv_table(path: Path, header: _Header, vocabulary: Vocabulary, *, is_strict: bool) -> tuple[pa.Table, _OddRows]:
    """Unless it is strict, rows with another number of cells are set aside. Only one thread knows their numbers."""
    odd_rows: _OddRows = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd_rows.append(row)
        return "skip"

    keys = [str(position) for position in range(len(header.cells))]
    text = [key for key, name in zip(keys, vocabulary.names(header.cells), strict=True) if name in vocabulary.text]
    with pa.OSFile(str(path)) as file:
        # Arrow cannot skip a header that ends the file without a line break.
        source = pa.BufferReader(file.read() + b"\n") if file.size() <= HEAD_BYTES else file
        table = pyarrow.csv.read_csv(
            source,
            pyarrow.csv.ReadOptions(
                use_threads=is_strict, block_size=_BLOCK_BYTES, skip_rows=header.line, column_names=keys
            ),
            pyarrow.csv.ParseOptions(
                delimiter=header.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=None if is_strict else set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(text, pa.binary()), null_values=NO_VALUE),
        )
    return table, odd_rows


def _decoded(column: pa.ChunkedArray, header: str, rows: Ints, path: Path) -> pa.ChunkedArray:
    try:
        return column.cast(pa.string()) if pa.types.is_binary(column.type) else column
    except pa.ArrowInvalid:
        first = next(i for i, cell in enumerate(column.to_pylist()) if cell.decode(errors="ignore").encode() != cell)
        raise InputError(f"this {_NOT_UTF8}", path, row=rows[first], field=header) from None


def _read_jsonl(path: Path, vocabulary: Vocabulary) -> Sheet:
    text = read_bytes(path).removeprefix(codecs.BOM_UTF8)
    lines = text.split(b"\n")
    rows = np.flatnonzero([bool(line.strip()) for line in lines]) + 1
    for row, line in enumerate(lines, 1):
        if line.count(b"[") + line.count(b"{") > _MANY_BRACKETS:
            _json_object(line, path, row)  # Python's parser refuses deep nesting, on which Arrow's would crash
    first = _json_object(text[: text.find(b"\n", text.find(b"{")) + 1 or None], path, rows[0])
    try:
        # Left to itself, Arrow would turn ids that look like dates into dates.
        table = json_table(text, pa.schema({key: pa.string() for key, cell in first.items() if isinstance(cell, str)}))
        table.validate(full=True)
    except pa.ArrowException:
        table = None
    if table is None or len(table) != len(rows):  # a column of mixed types, or a broken line to name
        objects = [_json_object(lines[row - 1], path, row) for row in rows.tolist()]
        table = _arrow_table(pd.DataFrame(objects, dtype=object))
    return Sheet.of(table, path, vocabulary, rows)


def _json_object(line: bytes, path: Path, row: int) -> dict[str, object]:
    try:
        cells = json.loads(line.decode())
    except ValueError:
        cells = None
    if not isinstance(cells, dict):
        raise InputError("each line must be one whole JSON object, in UTF-8.", path, row=row)
    return cells


def _arrow_table(frame: pd.DataFrame) -> pa.Table:
    return pa.table([_arrow_column(column) for _, column in frame.items()], [str(name) for name in frame.columns])


def _arrow_column(column: "pd.Series[Any]") -> pa.Array:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        # Mixed cells, shapely geometries and 2D arrays all have a text form that a sheet reads.
        cells = column.astype(object).map(_cell_text, na_action="ignore")
        return pa.array(cells, pa.large_string(), from_pandas=True)


def _cell_text(cell: object) -> str:
    if isinstance(cell, list | tuple | np.ndarray):
        return json.dumps(cell, default=lambda part: part.tolist() if hasattr(part, "tolist") else str(part))
    return str(cell)

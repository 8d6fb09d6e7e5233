"""Sheets from text files of numbers, whose columns are known by their places and need no header."""

import csv
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from bevlens.metrics.data.arrays import Ints
from bevlens.metrics.readers.files.sheet_files import sheet_of
from bevlens.metrics.readers.files.sheets import Sheet, Vocabulary
from bevlens.metrics.readers.files.text_files import require_closed_quotes
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.files import read_bytes

_MOST_TITLE_LINES = 30
_SAMPLED_ROWS = 200
_TEXT_BYTES = 256
_WHOLE_NUMBER = r'"?-?\d+(?:(?:\.\d*)?[eE][+-]?\d+|\.0*)?"?'
_TWO_WHOLE_NUMBERS = re.compile(rf"\s*{_WHOLE_NUMBER}( *[,;\t|] *| +){_WHOLE_NUMBER}\1?")
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?[\d.,]+([eE][-+]?\d+)?")
_LABEL_WORDS = re.compile(r"label|truth|reference|(?<![a-z])(gt|raw)(?![a-z])")


class FirstRow(NamedTuple):
    cells: list[str]
    above: list[str]  # the cells of the last line of text above it: a header, a title or nothing
    separator: str  # a blank stands for any run of blanks
    line: int  # from 0


def sample_rows(head: bytes, first: FirstRow) -> list[list[str]]:
    """The cells of the first rows that are as long as the very first."""
    lines = head.splitlines()[first.line : first.line + _SAMPLED_ROWS]
    rows = (_cells(line.decode("utf-8-sig", "replace"), first.separator) for line in lines)
    return [row for row in rows if len(row) == len(first.cells)]


def first_row(head: bytes) -> FirstRow | None:
    """The first line that starts with two whole numbers. Binary files hold such lines by chance."""
    if b"\0" in head[:_TEXT_BYTES]:
        return None
    lines = [raw.decode("utf-8-sig", "replace") for raw in head.splitlines()[:_MOST_TITLE_LINES]]
    start = next((found for line in lines if (found := _TWO_WHOLE_NUMBERS.match(line))), None)
    if start is None:
        return None
    separator, number = start[1].strip(" ") or " ", lines.index(start.string)
    cells = _cells(start.string, separator)
    for place in reversed([place for place in range(number) if lines[place].strip(",;\t| ")]):
        above = _cells(lines[place], separator)
        # A line of numbers is no header, but a row whose frame or id is faulty.
        if len(above) != len(cells) or not all(map(is_number, above[2:6] or [""])):
            return FirstRow(cells, above, separator, number)
        number = place
    return FirstRow(cells, [], separator, number)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def read_bare_sheet(path: Path, first: FirstRow, names: Sequence[str], vocabulary: Vocabulary) -> Sheet:
    if b'"' in read_bytes(path):
        require_closed_quotes(path, first.separator, len(first.cells), first.line)
    try:
        table = pd.read_csv(
            path,
            sep=r"\s+" if first.separator == " " else first.separator,
            header=None,
            skiprows=first.line,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            encoding_errors="replace",
            compression=None,
        )
    except pd.errors.ParserError as error:
        raise InputError(f"cannot be read as a table: {str(error).rpartition(': ')[2].strip()}.", path) from None
    table = table.iloc[:, : len(names)].set_axis(list(names[: table.shape[1]]), axis=1)
    sheet = sheet_of(table, path, vocabulary)
    return replace(sheet, rows=sheet.rows + first.line, prefers_decimal_comma=first.separator != ",")


def whole_numbers(sheet: Sheet, name: str, least: int = 0) -> Ints:
    numbers = sheet.numbers(name)
    valid = (numbers >= least) & (numbers < 2**40) & (numbers.round() == numbers)
    if not valid.all():
        index = int(valid.argmin())
        found = sheet.text(name)[index].as_py().removesuffix(".0") or "no value"
        raise sheet.error(index, name, f"found {found}; it must be a whole number from {least} up.")
    return numbers.astype("int64")


def is_named_as_labels(path: Path) -> bool:
    """Tracks look alike on both sides, so in a folder that holds both only their names tell them apart."""
    return bool(_LABEL_WORDS.search(path.stem.lower()))


def is_oriented_box(cells: Sequence[str]) -> bool:
    """Whether a row starts or ends with the four corners of a rectangle, as DOTA's labels and results do."""
    for corners in (cells[:8], cells[-8:]):
        try:
            a, b, c, d = (complex(float(x), float(y)) for x, y in zip(corners[::2], corners[1::2], strict=True))
        except ValueError:
            continue
        if abs(a + c - b - d) < 0.3 * min(abs(a - b), abs(b - c)):
            return True
    return False


def _cells(line: str, separator: str) -> list[str]:
    line = line[:4096].rstrip(f"{separator} \t")
    cells = line.split() if separator == " " else next(csv.reader([line], delimiter=separator), [])
    return [cell.strip(' \t"') for cell in cells]

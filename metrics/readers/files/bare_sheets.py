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
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.files import check_size

_MOST_TITLE_LINES = 30
_WHOLE_NUMBER = r'"?-?\d+(?:(?:\.\d*)?[eE][+-]?\d+|\.0*)?"?'
_TWO_WHOLE_NUMBERS = re.compile(rf"\s*{_WHOLE_NUMBER}( *[,;\t|] *| +){_WHOLE_NUMBER}\1?")
_LABEL_WORDS = re.compile(r"label|truth|reference|(?<![a-z])(gt|raw)(?![a-z])")


class FirstRow(NamedTuple):
    cells: list[str]
    above: list[str]  # the cells of the last line of text above it: a header, a title or nothing
    separator: str  # a blank stands for any run of blanks
    line: int  # from 0


def first_row(head: bytes) -> FirstRow | None:
    """The first line that starts with two whole numbers."""
    above = ""
    for number, raw in enumerate(head.splitlines()[:_MOST_TITLE_LINES]):
        line = raw.decode("utf-8-sig", "replace")
        if start := _TWO_WHOLE_NUMBERS.match(line):
            separator = start[1].strip(" ") or " "
            return FirstRow(_cells(line, separator), _cells(above, separator), separator, number)
        above = line if line.strip(",;\t| ") else above
    return None


def read_bare_sheet(path: Path, first: FirstRow, names: Sequence[str], vocabulary: Vocabulary) -> Sheet:
    check_size(path)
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


def _cells(line: str, separator: str) -> list[str]:
    line = line[:4096].rstrip(f"{separator} \t")
    cells = line.split() if separator == " " else next(csv.reader([line], delimiter=separator), [])
    return [cell.strip(' \t"') for cell in cells]

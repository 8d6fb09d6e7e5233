"""Text files: one at a time, or the lines of a whole folder as columns."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bevlens.metrics.data.arrays import Bools, Floats, Ints
from bevlens.metrics.data.objects import rows_of
from bevlens.metrics.runtime import limits, progress, reads
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.files import read_bytes


def files_in(folder: Path, *suffixes: str) -> list[Path]:
    """The visible files with these suffixes in any letter case, by name. Empty if it is no folder."""
    if not folder.is_dir():
        return []
    with os.scandir(folder) as entries:
        names = [each.name for each in entries if each.name.lower().endswith(suffixes) and not each.is_dir()]
    return [folder / name for name in sorted(names) if name[0] != "."]


def read_text(path: Path) -> str:
    reads.note(path)
    return _text(path)


def read_names(path: Path) -> list[str]:
    """A list with a name on each line."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def read_yaml(path: Path) -> dict[str, object]:
    """Lists, mappings and text only: a class called `no` stays a word, and no tag builds an object."""
    import yaml

    try:
        document = yaml.load(read_text(path), yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = f"is not valid YAML: {getattr(error, 'problem', error)}."
        raise InputError(problem, path, row=mark and mark.line + 1) from None
    return document if isinstance(document, dict) else {}


@dataclass(frozen=True, eq=False)
class TextLines:
    """The lines of some files that are not blank."""

    files: Sequence[Path]
    file: Ints
    row: Ints
    lines: pa.Array

    @classmethod
    def of(cls, files: Sequence[Path]) -> Self:
        """For the `files_of` a cached reader, which are on the record of reads already."""
        texts = [_text(file) for file in progress.track(files, len(files), "Reading boxes")]
        by_file = pc.split_pattern(pa.array(texts, pa.large_string()), "\n")
        file, row = rows_of(pc.list_value_length(by_file).to_numpy())
        lines = pc.utf8_trim_whitespace(by_file.flatten())
        filled = pc.binary_length(lines).to_numpy() > 0
        return cls(files, file[filled], row[filled], lines.filter(filled))

    @cached_property
    def words(self) -> pa.Array:
        """A list for each line."""
        return pc.utf8_split_whitespace(self.lines)

    def error(self, index: int, problem: str, field: str | None = None) -> InputError:
        return InputError(problem, self.files[self.file[index]], row=self.row[index], field=field)

    def require(self, valid: Bools, wanted: str) -> None:
        if not valid.all():
            raise self.error(first := int(valid.argmin()), f"{wanted}; found {self.lines[first].as_py()[:80]!r}.")

    def names(self, position: int) -> tuple[Ints, tuple[str, ...]]:
        """Each line's code for the word at a position, and the distinct words."""
        coded = pc.list_element(self.words, position).dictionary_encode()
        return coded.indices.to_numpy().copy(), tuple(coded.dictionary.to_pylist())

    def numbers(self, position: int, field: str, whole_from: int | None = None) -> Floats:
        """A written NaN is left to the table's own check, since its row may not be scored."""
        numbers = as_floats(words := pc.list_element(self.words, position))
        valid, wanted = ~np.isnan(numbers), "a number, like 1.5"
        if whole_from is not None:
            valid, wanted = numbers == numbers.round().clip(whole_from, 2**53), f"a whole number from {whole_from}"
        elif not valid.all():
            valid |= pc.match_substring_regex(words, "(?i)^-?nan$").to_numpy(zero_copy_only=False)
        if not valid.all():
            first = int(valid.argmin())
            raise self.error(first, f"found {words[first].as_py()[:40]!r}; it must be {wanted}.", field)
        return numbers


def as_floats(words: pa.Array) -> Floats:
    """NaN for a word that is no number."""
    try:
        numbers: Floats = pc.cast(words, pa.float64()).to_numpy(zero_copy_only=False, writable=True)
    except pa.ArrowInvalid:  # slower, but it shows which word is at fault
        numbers = pd.to_numeric(words.to_pandas(), errors="coerce").to_numpy(np.float64, copy=True)
    return numbers


def _text(path: Path) -> str:
    # A buffer and a text wrapper for each of thousands of small files would take longer than reading them.
    with path.open("rb", buffering=0) as file:
        limits.FILE_BYTES.check(os.fstat(file.fileno()).st_size, path)
        try:
            return file.read().decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
        except UnicodeDecodeError as error:
            row = error.object.count(b"\n", 0, error.start) + 1
            raise InputError("is not UTF-8 text. Save it as UTF-8.", path, row=row) from None


def require_closed_quotes(path: Path, separator: str, cells: int, skipped_lines: int) -> None:
    """After a quote that is never closed, a CSV parser takes all that follows for one cell, and its rows are lost.

    A cell may span lines if its closing quote ends it, and if those lines are not whole rows of `cells` cells.
    """
    body = b"\n".join(read_bytes(path).splitlines()[skipped_lines:])
    mark = separator.encode()
    quoted = re.compile(rb'(?<![^\n%b])"((?:[^"]++|"")*+)("?)( *(?:%b|$))?' % (re.escape(mark), re.escape(mark)), re.M)
    line_breaks = 0  # within earlier cells, which a spreadsheet shows in one row
    for cell in (cell for cell in quoted.finditer(body) if b"\n" in cell[1].rstrip()):
        is_closed = cell[2] and cell[3] is not None
        line_end = body.find(b"\n", cell.end(2))
        lines = body[body.rfind(b"\n", 0, cell.start()) + 1 : None if line_end < 0 else line_end].split(b"\n")
        are_rows = all(line.count(mark) >= cells - 1 for line in lines if line.strip())
        if not is_closed or (are_rows and not cell[1].lstrip().startswith((b"[", b"(", b"{"))):
            row = skipped_lines + 1 + body.count(b"\n", 0, cell.start()) - line_breaks
            problem = 'a quote (") opens a cell and is not closed, so later rows would be lost. Close it or remove it.'
            raise InputError(problem, path, row=row)
        line_breaks += cell[1].count(b"\n")

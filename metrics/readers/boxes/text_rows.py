"""Folders of text files with a box on each line, its fields separated by spaces."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.objects import rows_of
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime import limits, progress
from bevlens.metrics.runtime.errors import InputError

_FILES_TRIED = 200


class Rows(NamedTuple):
    """The lines of all files that are not blank."""

    folder: Path
    files: Sequence[str]
    file: Ints
    line: Ints
    fields: pa.Array  # a list of strings per row

    @classmethod
    def of(cls, folder: Path, files: Sequence[str]) -> Self:
        def text(name: str) -> str:
            # A Path and a text wrapper for each of thousands of small files would take longer than reading them.
            with open(f"{folder}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
                limits.FILE_BYTES.check(os.fstat(file.fileno()).st_size, file.name)
                return file.read().decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")

        names = progress.track(files, len(files), f"Reading {folder.name}")
        by_file = pc.split_pattern(pa.array([text(name) for name in names], pa.large_string()), "\n")
        file, line = rows_of(pc.list_value_length(by_file).to_numpy())
        lines = pc.ascii_trim_whitespace(by_file.flatten())
        filled = pc.binary_length(lines).to_numpy() > 0
        return cls(folder, files, file[filled], line[filled], pc.ascii_split_whitespace(lines.filter(filled)))

    @property
    def stems(self) -> list[str]:
        return [name[: -len(".txt")] for name in self.files]

    def error(self, index: int, problem: str, field: str | None = None) -> InputError:
        return InputError(problem, self.folder / self.files[self.file[index]], row=self.line[index], field=field)

    def require_width(self, label_width: int, is_labels: bool, layout: str) -> None:
        """A prediction adds a score. Some tools write labels with one too, which is not used."""
        widths = pc.list_value_length(self.fields).to_numpy()
        valid = (widths == label_width + 1) | ((widths == label_width) & is_labels)
        if not valid.all():
            bad = int(valid.argmin())
            wanted = f"label has {label_width}" if is_labels else f"prediction has {label_width + 1}"
            hint = " Is the score missing? Labels come first." if widths[bad] == label_width else ""
            raise self.error(bad, f"found {widths[bad]} fields separated by spaces; a {layout} {wanted}.{hint}")

    def names(self, position: int) -> tuple[Ints, list[str]]:
        """Each row's code, and the distinct words."""
        coded = pc.list_element(self.fields, position).dictionary_encode()
        return coded.indices.to_numpy(), coded.dictionary.to_pylist()

    def numbers(self, position: int, name: str) -> Floats:
        texts = pc.list_element(self.fields, position)
        try:
            numbers: Floats = texts.cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            is_number = pc.match_substring_regex(texts, r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$")
            bad = pc.index(is_number, False).as_py()
            raise self.error(bad, f"found {texts[bad].as_py()[:40]!r}; it must be a number, like 1.5.", name) from None
        return numbers

    def whole_numbers(self, position: int, name: str, least: int) -> Ints:
        numbers = self.numbers(position, name)
        valid = (numbers >= least) & (numbers <= 2**53) & (numbers == np.floor(numbers))
        if not valid.all():
            bad = int(valid.argmin())
            raise self.error(bad, f"found {numbers[bad]:g}; it must be a whole number from {least}.", name)
        return numbers.astype(np.int64)


class TextFiles(NamedTuple):
    folder: Path
    files: list[str]
    first_row: re.Match[str] | None  # None if the files are empty

    @property
    def paths(self) -> list[Path]:
        return [self.folder / name for name in self.files]


def text_files(source: Source, subfolders: Sequence[str], row: re.Pattern[str]) -> TextFiles | None:
    """The named file, or those of the folder or of a usual subfolder, if they hold such rows or nothing at all."""
    path = source.path
    if not path.is_dir():
        return _holding(path.parent, [path.name], row) if _is_text(path.name) and not source.is_guess else None
    empty = None
    for folder in filter(Path.is_dir, (path, *(path / name for name in subfolders))):
        found = _holding(folder, sorted(filter(_is_text, os.listdir(folder))), row)  # noqa: PTH208
        if found and found.first_row:
            return found
        empty = empty or found
    return empty


def _is_text(name: str) -> bool:
    return name.lower().endswith(".txt") and not name.startswith(".")


def _holding(folder: Path, files: list[str], row: re.Pattern[str]) -> TextFiles | None:
    foreign = 0
    for name in files[:_FILES_TRIED]:
        text = Source(folder / name, False).head[:2000].decode("utf-8-sig", "replace").replace("\r", "\n")
        if found := row.search(text):
            return TextFiles(folder, files, found)
        foreign += bool(text.strip())
        if foreign == 3:
            break
    return None if foreign or not files else TextFiles(folder, files, None)

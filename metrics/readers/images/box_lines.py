"""Folders of text files with a line per image box: a name, then four numbers, and a fifth if there is a score."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bevlens.metrics.data.arrays import Bools, Floats, Ints
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.objects import rows_of
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.files.text_files import read_text
from bevlens.metrics.readers.images.class_lists import CLASS_LISTS
from bevlens.metrics.readers.images.columns import LARGEST_SHARE, Columns, Reading
from bevlens.metrics.readers.source import HEAD_BYTES, Source
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.memo import memoized

_NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?"
_FILES_SAMPLED, _LINES_SAMPLED = 5, 20
_FLAG = r"\s+difficult$"


class LineFormat(NamedTuple):
    numbers: int  # on each line, after the name
    is_relative: bool
    is_numbered: bool = False  # the lines hold nothing but numbers


class TextLines(NamedTuple):
    """The lines of some files that are not blank."""

    files: Sequence[Path]
    file: Ints
    row: Ints
    lines: pa.Array

    @classmethod
    def of(cls, files: Sequence[Path]) -> Self:
        texts = [read_text(file) for file in progress.track(files, len(files), "Reading boxes")]
        by_file = pc.split_pattern(pa.array(texts, pa.large_string()), "\n")
        file, row = rows_of(pc.list_value_length(by_file).to_numpy())
        lines = pc.utf8_trim_whitespace(by_file.flatten())
        filled = pc.not_equal(lines, "").to_numpy(zero_copy_only=False)
        return cls(files, file[filled], row[filled], lines.filter(filled))

    def require(self, valid: Bools, wanted: str) -> None:
        if not valid.all():
            first = valid.argmin()
            problem = f"{wanted}; found {self.lines[first].as_py()[:80]!r}."
            raise InputError(problem, self.files[self.file[first]], row=self.row[first])


class Lines(NamedTuple):
    file: Ints
    row: Ints
    name: Ints  # position in `names`
    names: tuple[str, ...]
    numbers: Floats
    difficult: Bools


def text_files(folder: Path) -> list[Path]:
    found = folder.glob("[!.]*.[tT][xX][tT]") if folder.is_dir() else ()
    return sorted((file for file in found if file.name.lower() not in CLASS_LISTS), key=lambda file: file.name)


def layout_of(files: Sequence[Path]) -> LineFormat | None:
    """What most of the first lines hold; None unless those are image boxes."""
    rows = []
    for file in islice((file for file in files if file.is_file() and file.stat().st_size > 2), _FILES_SAMPLED):
        with file.open(encoding="utf-8-sig", errors="replace") as text:
            rows += [line.split() for line in text.read(HEAD_BYTES).splitlines() if line.strip()][:_LINES_SAMPLED]
    formats = Counter(map(_line_format, rows))
    if not formats or (commonest := formats.most_common(1)[0][0]) is None:
        return None
    is_numbered = all(each.is_numbered for each in formats if each)
    is_relative = 2 * sum(count for each, count in formats.items() if each and each.is_relative) >= formats.total()
    return LineFormat(commonest.numbers, is_relative, is_numbered)


def _line_format(words: list[str]) -> LineFormat | None:
    numbers = [float(word.replace(",", ".")) for word in words[1:] if re.fullmatch(_NUMBER, word)]
    is_numbered = _plain(words[0]).isdecimal() and len(numbers) == len(words) - 1
    if len(numbers) in (4, 5):
        # The fourth least is part of the box even if the score is a percentage.
        return LineFormat(len(numbers), sorted(numbers)[3] <= LARGEST_SHARE, is_numbered)
    # YOLO's polygons, keypoints and track ids.
    if (
        len(numbers) > 5
        and is_numbered
        and max(map(abs, numbers[:-1])) <= LARGEST_SHARE
        and any(n % 1 for n in numbers)
    ):
        ends_in_id = numbers[-1] > 1 or (len(numbers) == 6 and numbers[-1] == 1)
        return LineFormat(5 if ends_in_id or len(numbers) % 2 else 4, True, True)
    return None


def side_layout(source: Source) -> LineFormat | None:
    """The layout of a folder with a file per image, if it may hold the side that is wanted."""
    layout = _folder_format(source)
    is_other_side = layout is not None and (layout.numbers == 4) != source.is_labels
    return None if source.is_guess and is_other_side else layout


@memoized()
def _folder_format(source: Source) -> LineFormat | None:
    return layout_of(text_files(source.path))


def read_lines(files: Sequence[Path], count: int) -> Lines:
    """Every line that is not blank. A name may hold spaces, so the `count` numbers are taken from the end."""
    text = TextLines.of(files)
    wanted = f"expected a name and {count} numbers, with spaces between and decimal points"
    difficult = pc.ends_with(text.lines, "difficult").to_numpy(zero_copy_only=False)
    unflagged = pc.replace_substring_regex(text.lines, _FLAG, "") if difficult.any() else text.lines
    words = pc.utf8_split_whitespace(unflagged, max_splits=count, reverse=True)
    text.require(pc.list_value_length(words).to_numpy() == count + 1, wanted)
    numbers = as_floats(pc.list_slice(words, 1).flatten()).reshape(-1, count)
    text.require(~np.isnan(numbers.max(axis=1)), wanted)
    name, names = coded_names(pc.list_element(words, 0))
    # A number at the end of a name is a column too many.
    text.require(np.array([not re.search(rf"\s{_NUMBER}$", each) for each in names], bool)[name], wanted)
    return Lines(text.file, text.row, name, names, numbers, difficult)


def named_lines(source: Source) -> Lines:
    """The lines of a folder with a file per image."""
    layout = side_layout(source) or LineFormat(5, False)
    if source.is_labels and layout.numbers == 5:
        raise InputError("its lines hold scores, as predictions do. Give the labels first.", source.path)
    return read_lines(text_files(source.path), layout.numbers)


def per_image(source: Source, lines: Lines, origin: Origin, reading: Reading) -> Columns:
    """The boxes in a folder with a file per image, whose lines start with the class."""
    return Columns(
        origin=replace(origin, file_pattern="{frame}.txt"),
        frames=Frames.of(file.stem for file in text_files(source.path)),
        frame=lines.file,
        row=lines.row,
        cls=lines.name,
        class_keys=lines.names,
        numbers=lines.numbers,
        reading=reading,
        extra={"difficult": lines.difficult} if source.is_labels and lines.difficult.any() else {},
    )


def coded_names(words: pa.Array) -> tuple[Ints, tuple[str, ...]]:
    """Each word's code, and the distinct names: numbers in rising order, and others as they first appear."""
    coded = words.dictionary_encode()
    written = [_plain(name) for name in coded.dictionary.to_pylist()]
    names = list(dict.fromkeys(written))
    if all(name.isdecimal() for name in names):
        names.sort(key=lambda name: (len(name), name))
    position = {name: index for index, name in enumerate(names)}
    return np.array([position[name] for name in written], np.int32)[coded.indices.to_numpy()], tuple(names)


def as_floats(words: pa.Array) -> Floats:
    try:
        numbers: Floats = pc.cast(words, pa.float64()).to_numpy(zero_copy_only=False, writable=True)
    except pa.ArrowInvalid:  # slower, but it shows which word is at fault
        numbers = pd.to_numeric(words.to_pandas(), errors="coerce").to_numpy(np.float64, copy=True)
    return numbers


def _plain(name: str) -> str:
    """numpy writes the class 3 as 3.0 or 3.000e+00."""
    is_whole = re.fullmatch(r"\d\d{0,8}\.\d*(?:e\+\d\d)?", name) and float(name).is_integer()
    return str(int(float(name))) if is_whole else name

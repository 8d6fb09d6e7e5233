"""Folders of text files with a line per image box: a name, then four numbers, and a fifth if there is a score."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.files.text_files import TextLines, as_floats, files_in
from bevlens.metrics.readers.images.class_lists import CLASS_LISTS
from bevlens.metrics.readers.images.columns import LARGEST_SHARE, Columns
from bevlens.metrics.readers.source import HEAD_BYTES, Source
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.memo import memoized

HOLDS_SCORES = "its lines hold scores, as predictions do. Give the labels first."
_NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?"
_FILES_SAMPLED, _LINES_SAMPLED = 5, 20
_FLAG = r"\s+difficult$"


class LineFormat(NamedTuple):
    numbers: int  # on each line, after the name
    is_relative: bool
    is_numbered: bool = False  # the lines hold nothing but numbers


def text_files(folder: Path) -> list[Path]:
    return [file for file in files_in(folder, ".txt") if file.name.lower() not in CLASS_LISTS]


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
    is_longer = len(numbers) > 5 and is_numbered
    if is_longer and max(map(abs, numbers[:-1])) <= LARGEST_SHARE and any(number % 1 for number in numbers):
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


def read_lines(files: Sequence[Path], count: int, origin: Origin, is_labels: bool) -> Columns:
    """A name may hold spaces, so the `count` numbers are taken from the end."""
    if is_labels and count == 5:
        raise InputError(HOLDS_SCORES, origin.path)
    text = TextLines.of(files)
    wanted = f"expected a name and {count} numbers, with spaces between and decimal points"
    difficult = pc.ends_with(text.lines, "difficult").to_numpy(zero_copy_only=False)
    unflagged = pc.replace_substring_regex(text.lines, _FLAG, "") if difficult.any() else text.lines
    words = pc.utf8_split_whitespace(unflagged, max_splits=count, reverse=True)
    text.require(pc.list_value_length(words).to_numpy() == count + 1, wanted)
    numbers = as_floats(pc.list_slice(words, 1).flatten()).reshape(-1, count)
    text.require(~np.isnan(numbers.max(axis=1)), wanted)
    columns = per_image(text, pc.list_element(words, 0), numbers, origin)
    # A number at the end of a name is a column too many.
    ends_in_word = np.array([not re.search(rf"\s{_NUMBER}$", name) for name in columns.class_keys], bool)
    text.require(ends_in_word[columns.cls], wanted)
    return replace(columns, extra={"difficult": difficult}) if is_labels and difficult.any() else columns


def per_image(text: TextLines, classes: pa.Array, numbers: Floats, origin: Origin) -> Columns:
    """The boxes in a file per image. Numbered classes go in rising order, and others as they first appear."""
    coded = classes.dictionary_encode()
    written = [_plain(name) for name in coded.dictionary.to_pylist()]
    names = list(dict.fromkeys(written))
    if all(name.isdecimal() for name in names):
        names.sort(key=lambda name: (len(name), name))
    position = {name: index for index, name in enumerate(names)}
    return Columns(
        origin=replace(origin, file_pattern="{frame}.txt"),
        frames=Frames.of(file.stem for file in text.files),
        frame=text.file,
        row=text.row,
        cls=np.array([position[name] for name in written], np.int32)[coded.indices.to_numpy()],
        class_keys=tuple(names),
        numbers=numbers,
    )


def _plain(name: str) -> str:
    """numpy writes the class 3 as 3.0 or 3.000e+00."""
    is_whole = re.fullmatch(r"\d\d{0,8}\.\d*(?:e\+\d\d)?", name) and float(name).is_integer()
    return str(int(float(name))) if is_whole else name

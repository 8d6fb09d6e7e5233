"""Folders of text files with a line per image box: a name, then four numbers, and a fifth if there is a score."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bevlens.metrics.data.arrays import Bools, Floats, Ints
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.image_boxes import ImageBoxes
from bevlens.metrics.data.objects import rows_of
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.images.columns import Columns, Reading, numbered
from bevlens.metrics.readers.source import HEAD_BYTES, Source
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.files import read_bytes
from bevlens.metrics.runtime.memo import memoized

CLASS_LISTS = ("classes.txt", "obj.names", "classes.names")
# Shares of an image stay under this even where a box overhangs. Pixels do not.
LARGEST_SHARE = 2.0

_NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?"
_FILES_SAMPLED, _LINES_SAMPLED = 5, 20
_FLAG = r"\s+difficult$"


class LineFormat(NamedTuple):
    numbers: int  # on each line, after the name
    is_relative: bool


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
            rows += [line.split()[1:] for line in text.read(HEAD_BYTES).splitlines() if line.strip()][:_LINES_SAMPLED]
    numbers = [[float(word.replace(",", ".")) for word in row if re.fullmatch(_NUMBER, word)] for row in rows]
    count = Counter(map(len, numbers)).most_common(1)[0][0] if numbers else 0
    if count not in (4, 5):
        return None
    # The fourth least is part of the box even if the score is a percentage.
    return LineFormat(count, bool(np.median([sorted(row)[3] for row in numbers if len(row) == count]) <= LARGEST_SHARE))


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
    texts = [read_text(file) for file in progress.track(files, len(files), "Reading boxes")]
    by_file = pc.split_pattern(pa.array(texts, pa.large_string()), "\n")
    file, row = rows_of(pc.list_value_length(by_file).to_numpy())
    lines = pc.utf8_trim_whitespace(by_file.flatten())
    filled = pc.not_equal(lines, "").to_numpy(zero_copy_only=False)
    lines, file, row = lines.filter(filled), file[filled], row[filled]

    def require(valid: Bools) -> None:
        if not valid.all():
            first = valid.argmin()
            problem = f"expected a name and {count} numbers, with spaces between and decimal points"
            raise InputError(f"{problem}; found {lines[first].as_py()[:80]!r}.", files[file[first]], row=row[first])

    difficult = pc.ends_with(lines, "difficult").to_numpy(zero_copy_only=False)
    unflagged = pc.replace_substring_regex(lines, _FLAG, "") if difficult.any() else lines
    words = pc.utf8_split_whitespace(unflagged, max_splits=count, reverse=True)
    require(pc.list_value_length(words).to_numpy() == count + 1)
    numbers = _floats(pc.list_slice(words, 1).flatten()).reshape(-1, count)
    require(~np.isnan(numbers.max(axis=1)))
    coded = pc.list_element(words, 0).dictionary_encode()
    name, names = coded.indices.to_numpy(), coded.dictionary.to_pylist()
    # A number at the end of a name is a column too many.
    require(np.array([not re.search(rf"\s{_NUMBER}$", each) for each in names], bool)[name])
    return Lines(file, row, name, tuple(map(_plain, names)), numbers, difficult)


def per_image(source: Source, origin: Origin, reading: Reading) -> Columns:
    """The boxes in a folder with a file per image, whose lines start with the class."""
    files = text_files(source.path)
    layout = side_layout(source) or LineFormat(5, False)
    if source.is_labels and layout.numbers == 5:
        raise InputError("its lines hold scores, as predictions do. Give the labels first.", source.path)
    lines = read_lines(files, layout.numbers)
    return Columns(
        origin=replace(origin, file_pattern="{frame}.txt"),
        frames=Frames.of(file.stem for file in files),
        frame=lines.file,
        row=lines.row,
        cls=lines.name,
        class_keys=lines.names,
        numbers=lines.numbers,
        reading=reading,
        is_relative=layout.is_relative,
        extra={"difficult": lines.difficult} if source.is_labels and lines.difficult.any() else {},
    )


def class_names(source: Source, usual: Sequence[str] = ()) -> dict[str, str]:
    """Names for class numbers: from a list in or beside the folder, or else as the labels count their classes."""
    labels = source.labels_of("images", ImageBoxes)
    if labels is not None and all(name.isdecimal() for name in labels.classes):
        return {}
    folder = source.path.absolute()
    above = [folder.parent.parent] if folder.parent.name == "labels" else []
    for path in (place / name for place in (folder, folder.parent, *above) for name in CLASS_LISTS):
        if path.is_file():
            return numbered([line.strip() for line in read_text(path).splitlines() if line.strip()])
    if labels is None:
        return {}
    listed = labels.context.get("class_ids") or {}
    # COCO's ids start at 1 and have gaps, while detectors count from 0.
    in_order = list(listed.values()) or (usual if set(labels.classes) <= set(usual) else sorted(labels.classes))
    return dict(listed) if "0" in listed else numbered(in_order)


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        raise InputError("is not UTF-8 text. Save it as UTF-8.", path) from None


def _floats(words: pa.Array) -> Floats:
    try:
        numbers: Floats = pc.cast(words, pa.float64()).to_numpy(zero_copy_only=False, writable=True)
    except pa.ArrowInvalid:  # slower, but it shows which word is at fault
        numbers = pd.to_numeric(words.to_pandas(), errors="coerce").to_numpy(np.float64, copy=True)
    return numbers


def _plain(name: str) -> str:
    """numpy writes the class 3 as 3.0 or 3.000e+00."""
    is_whole = re.fullmatch(r"\d\d{0,8}\.\d*(?:e\+\d\d)?", name) and float(name).is_integer()
    return str(int(float(name))) if is_whole else name

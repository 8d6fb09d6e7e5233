"""KITTI text files: a file per frame for objects, a file per sequence for tracking."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.objects import rows_of
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.boxes.kitti_columns import COLUMNS, IMAGE_COLUMNS, is_kitti, kitti_boxes
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime import limits, progress
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.memo import memoized

NAME = "KITTI"
IS_CACHED = True
OBJECT, TRACKING = "KITTI object", "KITTI tracking"
FRAME_RATE_HZ = 10
FRAMES = limits.Limit(2_000_000, "frames")
_LABEL_FOLDERS = ("label_2", "training/label_2", "label_02", "training/label_02")
_ROW = re.compile(r"^[ \t]*(?P<ids>\d+[ \t]+-?\d+[ \t]+)?[^\W\d][^\s:,;]*(?P<numbers>([ \t]+[-+.\d]\S*){10,})", re.M)
_FILES_TRIED = 200


class RowFormat(NamedTuple):
    folder: Path
    files: list[str]
    is_tracking: bool
    has_scores: bool


class Rows(NamedTuple):
    """The lines of all files that are not blank."""

    layout: RowFormat
    file: Ints
    line: Ints
    fields: pa.Array  # a list of strings per row

    def error(self, index: int, problem: str, field: str | None = None) -> InputError:
        path = self.layout.folder / self.layout.files[self.file[index]]
        return InputError(problem, path, row=self.line[index], field=field)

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


def recognises(source: Source) -> bool:
    return _layout(source) is not None


def files_of(source: Source) -> list[Path]:
    layout = _recognised(source)
    return [layout.folder / name for name in layout.files]


def settings_of(source: Source) -> object:
    return _known_lengths(source) if _recognised(source).is_tracking else None


def read(source: Source) -> Boxes:
    layout = _recognised(source)
    rows, first = _rows(layout), 2 if layout.is_tracking else 0
    _check_widths(rows, first + len(COLUMNS), source.is_labels)
    values = np.ones((len(rows.file), len(COLUMNS)), order="F")
    for place, name in enumerate(COLUMNS[:-1] if source.is_labels else COLUMNS):
        values[:, place] = rows.numbers(first + 1 + place, name)
    types = pc.list_element(rows.fields, first).dictionary_encode()

    stems, extra = [name[: -len(".txt")] for name in layout.files], {}
    if layout.is_tracking:
        frames, frame = _sequences(rows, stems, source)
        extra["track"] = rows.whole_numbers(1, "track id", -1)
    else:
        frames, frame = Frames.of(stems), rows.file
    origin = Origin(
        layout.folder,
        TRACKING if layout.is_tracking else OBJECT,
        "boxes",
        "kitti",
        lists_frames=True,
        holds_splits=True,
        file_pattern="{scene}.txt" if layout.is_tracking else "{frame}.txt",
    )
    coded = (types.indices.to_numpy(), types.dictionary.to_pylist())
    boxes = kitti_boxes(origin, frames, frame, rows.line, coded, values, extra)
    if len(boxes) and (boxes.size == -1).all():
        raise InputError("holds image boxes only: every size is -1. KITTI files need 3D boxes.", layout.folder)
    for name in IMAGE_COLUMNS:
        boxes.require_numbers(boxes.extra[name], [name])
    return boxes


def _recognised(source: Source) -> RowFormat:
    layout = _layout(source)
    assert layout is not None
    return layout


@memoized()
def _layout(source: Source) -> RowFormat | None:
    path = source.path
    if not path.is_dir():
        is_named = _is_text(path.name) and not source.is_guess
        return _layout_of(path.parent, [path.name], source) if is_named else None
    for folder in (path, *(path / name for name in (_LABEL_FOLDERS if source.is_labels else ("data",)))):
        files = sorted(filter(_is_text, os.listdir(folder))) if folder.is_dir() else []  # noqa: PTH208
        if files and (layout := _layout_of(folder, files, source)):
            is_other_side = layout.has_scores == source.is_labels
            return None if source.is_guess and is_other_side else layout
    return None


def _is_text(name: str) -> bool:
    return name.lower().endswith(".txt") and not name.startswith(".")


def _layout_of(folder: Path, files: list[str], source: Source) -> RowFormat | None:
    """The row format of the first files that are not empty. If all are empty, they are predictions of nothing."""
    foreign = 0
    for name in files[:_FILES_TRIED]:
        text = Source(folder / name, False).head[:2000].decode("utf-8-sig", "replace").replace("\r", "\n")
        if row := _ROW.search(text):
            return RowFormat(folder, files, bool(row["ids"]), len(row["numbers"].split()) >= len(COLUMNS))
        foreign += bool(text.strip())
        if foreign == 3:
            break
    labels = source.labels_of("boxes", Boxes)
    if foreign or source.is_guess or labels is None or not is_kitti(labels):
        return None
    return RowFormat(folder, files, labels.origin.format == TRACKING, True)


def _rows(layout: RowFormat) -> Rows:
    def text(name: str) -> str:
        # A Path and a text wrapper for each of thousands of small files would take longer than reading them.
        with open(f"{layout.folder}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
            limits.FILE_BYTES.check(os.fstat(file.fileno()).st_size, file.name)
            return file.read().decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")

    names = progress.track(layout.files, len(layout.files), f"Reading {layout.folder.name}")
    by_file = pc.split_pattern(pa.array([text(name) for name in names], pa.large_string()), "\n")
    file, line = rows_of(pc.list_value_length(by_file).to_numpy())
    lines = pc.ascii_trim_whitespace(by_file.flatten())
    filled = pc.binary_length(lines).to_numpy() > 0
    return Rows(layout, file[filled], line[filled], pc.ascii_split_whitespace(lines.filter(filled)))


def _check_widths(rows: Rows, label_width: int, is_labels: bool) -> None:
    """Some tools write labels with a score, which is not used."""
    widths = pc.list_value_length(rows.fields).to_numpy()
    valid = (widths == label_width + 1) | ((widths == label_width) & is_labels)
    if not valid.all():
        bad = int(valid.argmin())
        wanted = f"label has {label_width}" if is_labels else f"prediction has {label_width + 1}"
        hint = " Is the score missing? Labels come first." if widths[bad] == label_width else ""
        raise rows.error(bad, f"found {widths[bad]} fields separated by spaces; a KITTI {wanted}.{hint}")


def _sequences(rows: Rows, names: list[str], source: Source) -> tuple[Frames, Ints]:
    """A frame without objects has no row, so a sequence's length comes from the seqmap or from the labels."""
    number = rows.whole_numbers(0, "frame", 0)
    known = _known_lengths(source)
    lengths = np.array([known.get(name, 0) for name in names], np.int64)
    np.maximum.at(lengths, rows.file, number + 1)
    FRAMES.check(sum(lengths.tolist()), rows.layout.folder)
    scene, place = rows_of(lengths)
    ids = (f"{each:06d}" for each in (place - 1).tolist())
    frames = Frames.of(ids, np.array(names, object)[scene], extra={"time": (place - 1) / FRAME_RATE_HZ})
    return frames, ((np.cumsum(lengths) - lengths)[rows.file] + number).astype(np.int32)


def _seqmap(folder: Path) -> dict[str, int]:
    """The test split numbers its sequences from 0000 too, and has no labels."""
    paths = [path for each in (folder, *folder.absolute().parents[:2]) for path in sorted(each.glob("*.seqmap*"))]
    texts = (
        path.read_text("utf-8-sig", "replace") for path in paths[::-1] if path.is_file() and "test" not in path.name
    )
    entries = re.findall(r"^(\S+)[ \t]+\S+[ \t]+[0-9]+[ \t]+([0-9]{1,9})\s*$", "\n".join(texts), re.M)
    return {name: int(count) for name, count in entries}


def _known_lengths(source: Source) -> dict[str, int]:
    if source.is_labels:
        return _seqmap(_recognised(source).folder)
    if (labels := source.labels_of("boxes", Boxes)) is None:
        return {}
    return dict(zip(labels.frames.scenes, np.bincount(labels.frames.scene_index).tolist(), strict=True))

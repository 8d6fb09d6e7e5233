"""MOTChallenge text: frame, id, left, top, width, height, confidence; in labels since 2016, class and visibility."""

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.tracks import ANY_CLASS, Tracks, numbered_frames
from bevlens.metrics.readers.files import bare_sheets
from bevlens.metrics.readers.files.bare_sheets import FirstRow, first_row, is_named_as_labels, whole_numbers
from bevlens.metrics.readers.files.sheet_files import sheet_of
from bevlens.metrics.readers.files.sheets import Sheet, Vocabulary
from bevlens.metrics.readers.files.text_files import files_in, read_names
from bevlens.metrics.readers.grids.folders import counting_order
from bevlens.metrics.readers.source import HAS_SCORES, Source, check_order, head_of, labels_have_scores
from bevlens.metrics.runtime.errors import InputError, some_of
from bevlens.metrics.runtime.files import is_there, read_bytes

NAME = "MOTChallenge"
IS_CACHED = True
_NAMES = ("frame", "id", "left", "top", "width", "height", "confidence", "class", "visibility", "z")
COLUMNS = Vocabulary(
    {
        **dict.fromkeys(_NAMES, ()),
        "frame": ("frame_id",),
        "id": ("track", "track_id"),
        "left": ("bb_left", "x"),
        "top": ("bb_top", "y"),
        "width": ("bb_width", "w"),
        "height": ("bb_height", "h"),
    }
)
_LABEL_PATTERNS = ("gt.txt", "gt/gt.txt", "*/gt/gt.txt", "*/gt.txt")
_PEDESTRIAN = 1
_CLASS_LIST = "labels.txt"  # beside gt.txt, as CVAT exports it


def recognises(source: Source) -> bool:
    if not source.is_labels and not source.has_labels_in(NAME):
        return False
    heads = (head_of(file) for file in files_of(source))
    head = next((head for head in heads if head.strip()), None)
    if head is None:
        return not source.is_labels and not source.is_guess and bool(files_of(source))
    first = first_row(head)
    return first is not None and _is_mot(first) and _look_like_tracks(bare_sheets.sample_rows(head, first))


def settings_of(source: Source) -> object:
    return _sequences(source), labels_have_scores(source, "tracks"), _class_names(source)


def read(source: Source) -> Tracks:
    files, unlabelled = _sequences(source)
    sheets = [_sheet(file) for file in files.values()]
    scene = np.repeat(np.arange(len(sheets)), [len(sheet) for sheet in sheets])
    number, track = (np.concatenate([whole_numbers(sheet, name) for sheet in sheets]) for name in ("frame", "id"))
    frames, frame = numbered_frames(number, scene, list(files))
    left, top, width, height, confidence = (_column(sheets, name, 1.0) for name in _NAMES[2:7])
    # Ten columns are the layout of 2015, which has world coordinates where later ones have the class.
    kinds = [np.ones(len(sheet)) if "z" in sheet.columns else _column([sheet], "class", 1.0) for sheet in sheets]
    kind = np.concatenate(kinds)
    # Labels have a flag of 0 or 1 in place of the confidence.
    has_scores = not np.isin(confidence, (0, 1)).all()
    if labels_have_scores(source, "tracks"):
        check_order(source, "tracks", is_marked_as_labels=not has_scores and all(map(_has_label_columns, sheets)))
    first_name, first_file = next(iter(files.items()))
    path = source.path if len(files) > 1 else first_file
    pattern = first_file.relative_to(path).as_posix().replace("{", "{{").replace("}", "}}")
    pattern = pattern.replace(first_name, "{scene}", 1) if len(files) > 1 else ""
    names = _class_names(source)
    origin = Origin(path, NAME, "tracks", None if names else "mot", file_pattern=pattern, field_names={"track": "id"})
    if unlabelled:
        warning = f"These sequences have no labels, and are not scored: {some_of(list(unlabelled))}."
        rows = sum(bool(line.strip()) for file in unlabelled.values() for line in read_bytes(file).splitlines())
        origin = replace(origin, warnings=(warning,), left_out={"its sequence has no labels": rows})
    cls, classes = _classes(sheets, names, source.is_labels)
    return Tracks(
        origin=origin,
        frames=frames,
        classes=classes,
        frame=frame,
        cls=cls,
        score=np.ones(len(frame)) if source.is_labels else confidence,
        row=np.concatenate([sheet.rows for sheet in sheets]),
        extra={"track": track}
        | ({"skipped": confidence == 0, "kind": np.where(kind > 0, kind, _PEDESTRIAN)} if source.is_labels else {}),
        context={HAS_SCORES: has_scores, _CLASS_LIST: names},
        corners=np.column_stack([left, top, left + width, top + height]),
    )


def _class_names(source: Source) -> tuple[str, ...]:
    """The labels' own classes, numbered from 1. Empty for MOTChallenge's, where only pedestrians are scored."""
    if (labels := source.labels_of("tracks", Tracks)) is not None:
        return tuple(labels.context.get(_CLASS_LIST, ()))
    paths = [path for file in files_of(source) if is_there(path := file.with_name(_CLASS_LIST)) and path != file]
    lists = {tuple(read_names(path)) for path in paths if _is_list(path)}
    if len(lists) > 1:
        raise InputError(f"its sequences have different classes in {_CLASS_LIST}. Score them apart.", source.path)
    names = next(iter(lists), ())
    words = [re.sub(r"[\W_]+", " ", name.lower()) for name in names[:2]]
    return () if words in (["pedestrian"], ["pedestrian", "person on vehicle"]) else names


def _is_list(path: Path) -> bool:
    """A file of tracks may be called labels.txt too."""
    return path.name == _CLASS_LIST and first_row(head_of(path)) is None


def _classes(sheets: list[Sheet], names: tuple[str, ...], is_labels: bool) -> tuple[Ints, tuple[str, ...]]:
    """Most trackers write -1 for the class. Those that write one count from 1 as the labels do, or from 0."""
    if not names:
        return np.zeros(sum(map(len, sheets)), np.int32), ("pedestrian",)
    number = _column(sheets, "class", 1.0 if is_labels else -1.0)
    if not is_labels and (number == -1).all():
        return np.zeros(len(number), np.int32), (ANY_CLASS,)
    first = 0 if not is_labels and (number == 0).any() else 1
    for sheet in (sheet for sheet in sheets if "class" in sheet.columns):
        if not (is_known := np.isin(sheet.numbers("class"), np.arange(len(names)) + first)).all():
            problem = f"must be from {first} to {len(names) + first - 1}, for the classes in {_CLASS_LIST}."
            raise sheet.error(int(is_known.argmin()), "class", problem)
    return (number - first).clip(0).astype(np.int32), names


def _look_like_tracks(rows: list[list[str]]) -> bool:
    """Boxes in single images start with whole numbers too, but those are coordinates, and seldom repeat."""
    if all(map(bare_sheets.is_oriented_box, rows)):
        return False
    frames, ids = ([row[column] for row in rows] for column in range(2))
    return (
        len(rows) < 10
        or min(len(set(frames)), len(set(ids))) <= 0.8 * len(rows)
        or frames == sorted(frames, key=counting_order)
    )


def _has_label_columns(sheet: Sheet) -> bool:
    """A class and a visibility end the row, where trackers write -1."""
    if "z" in sheet.columns or not sheet.has("visibility"):
        return False
    return bool((sheet.numbers("class") >= 1).all() and (sheet.numbers("visibility") >= 0).all())


def _is_mot(first: FirstRow) -> bool:
    if not (7 if first.separator == " " else 6) <= len(first.cells) <= len(_NAMES):
        return False
    is_header = len(first.above) >= 6 and len(first.above) >= len(first.cells)
    has_numbers = sum(map(bare_sheets.is_number, first.cells[2:6])) >= 2
    return has_numbers and (not is_header or COLUMNS.names(first.above[:6]) == list(_NAMES[:6]))


def files_of(source: Source) -> list[Path]:
    """Labels are SEQUENCE/gt/gt.txt, or files named for their sequences as predictions are."""
    path = source.path
    is_other_side = source.is_guess and is_named_as_labels(path) != source.is_labels
    if path.is_file():
        return [] if is_other_side else [path]
    for pattern in _LABEL_PATTERNS if source.is_labels else ():
        if files := sorted(path.glob(pattern)):
            return files
    files = [] if is_other_side else files_in(path, ".txt") or files_in(path / "data", ".txt")
    files = [file for file in files if file.stem != "det" and not _is_list(file)]
    if source.is_labels:
        return [file for file in files if is_named_as_labels(file)] or files
    return [file for file in files if not is_named_as_labels(file)]


def _sequences(source: Source) -> tuple[dict[str, Path], dict[str, Path]]:
    """The file of each sequence to score, and of each that has no labels. A lone file's sequence needs no name."""
    files = {_sequence_name(file): file for file in files_of(source)}
    if source.is_labels:
        return {"": source.path} if source.path.is_file() else files, {}
    labelled = source.labels["tracks"].frames.scenes
    if len(files) == 1 and len(labelled) == 1:
        return {"": next(iter(files.values()))}, {}
    if not (known := {name: file for name, file in files.items() if name in labelled}):
        problem = (
            f"no file ({some_of(list(files))}) is named for a labelled sequence ({some_of(labelled) or 'unnamed'})"
        )
        raise InputError(f"{problem}. Name one file, or call each SEQUENCE.txt.", source.path)
    return known, {name: file for name, file in files.items() if name not in known}


def _sequence_name(file: Path) -> str:
    folder = Path(os.path.abspath(file)).parent  # noqa: PTH100 (resolving a link would change the name)
    return file.stem if file.stem != "gt" else (folder.parent if folder.name == "gt" else folder).name


def _sheet(file: Path) -> Sheet:
    head = head_of(file)
    if not head.strip():
        return sheet_of(pd.DataFrame(columns=_NAMES), file, COLUMNS)
    first = first_row(head)
    if first is None or not _is_mot(first):
        raise InputError(f"each row must start with {', '.join(_NAMES[:6])}.", file)
    sheet = bare_sheets.read_bare_sheet(file, first, _NAMES[: len(first.cells)], COLUMNS)
    if (sheet.numbers("id") == -1).all():
        raise sheet.error(0, "id", "every id is -1, so these are detections, not tracks.")
    return sheet


def _column(sheets: list[Sheet], name: str, default: float) -> Floats:
    parts = [sheet.numbers(name) if name in sheet.columns else np.full(len(sheet), default) for sheet in sheets]
    return np.concatenate(parts)

"""MOTChallenge text: frame, id, left, top, width, height, confidence; in labels since 2016, class and visibility."""

import os
import re
from pathlib import Path

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.tracks import Tracks, numbered_frames
from bevlens.metrics.readers.files.bare_sheets import (
    FirstRow,
    first_row,
    is_named_as_labels,
    read_bare_sheet,
    whole_numbers,
)
from bevlens.metrics.readers.files.sheet_files import sheet_of
from bevlens.metrics.readers.files.sheets import Sheet, Vocabulary
from bevlens.metrics.readers.source import HAS_SCORES, Source, check_order, labels_have_scores
from bevlens.metrics.runtime.errors import InputError, some_of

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
_BOX = re.compile(r"(-?\d[\d.,]*( |$)){4}")


def recognises(source: Source) -> bool:
    if not source.is_labels and not ("tracks" in source.labels and source.labels["tracks"].origin.format == NAME):
        return False
    heads = (Source(file, source.is_labels).head for file in _files(source))
    head = next((head for head in heads if head.strip()), None)
    if head is None:
        return not source.is_labels and not source.is_guess and bool(_files(source))
    return _is_mot(_first_row(head))


def files_of(source: Source) -> list[Path]:
    return list(_sequences(source)[0].values())


def settings_of(source: Source) -> object:
    return _sequences(source), labels_have_scores(source, "tracks")


def read(source: Source) -> Tracks:
    files, warnings = _sequences(source)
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
    return Tracks(
        origin=Origin(
            path, NAME, "tracks", "mot", file_pattern=pattern, field_names={"track": "id"}, warnings=warnings
        ),
        frames=frames,
        classes=("pedestrian",),
        frame=frame,
        cls=np.zeros(len(frame), np.int32),
        score=np.ones(len(frame)) if source.is_labels else confidence,
        row=np.concatenate([sheet.rows for sheet in sheets]),
        extra={"track": track}
        | ({"skipped": confidence == 0, "kind": np.where(kind > 0, kind, _PEDESTRIAN)} if source.is_labels else {}),
        context={HAS_SCORES: has_scores},
        corners=np.column_stack([left, top, left + width, top + height]),
    )


def _has_label_columns(sheet: Sheet) -> bool:
    """A class and a visibility end the row, where trackers write -1."""
    if "z" in sheet.columns or not sheet.has("visibility"):
        return False
    return bool((sheet.numbers("class") >= 1).all() and (sheet.numbers("visibility") >= 0).all())


def _first_row(head: bytes) -> FirstRow | None:
    """A first line with a box in it is no header, but a row whose frame or id is faulty."""
    first = first_row(head)
    if first and first.line == 1 and len(first.above) == len(first.cells) and _BOX.match(" ".join(first.above[2:])):
        return FirstRow(first.above, [], first.separator, 0)
    return first


def _is_mot(first: FirstRow | None) -> bool:
    if first is None or not (7 if first.separator == " " else 6) <= len(first.cells) <= len(_NAMES):
        return False
    is_header = len(first.above) >= 6 and len(first.above) >= len(first.cells)
    has_numbers = any(character.isdigit() for character in "".join(first.cells[2:6]))
    return has_numbers and (not is_header or COLUMNS.names(first.above[:6]) == list(_NAMES[:6]))


def _files(source: Source) -> list[Path]:
    """Labels are SEQUENCE/gt/gt.txt, or files named for their sequences as predictions are."""
    path = source.path
    is_other_side = source.is_guess and is_named_as_labels(path) != source.is_labels
    if path.is_file():
        return [] if is_other_side else [path]
    for pattern in _LABEL_PATTERNS if source.is_labels else ():
        if files := sorted(path.glob(pattern)):
            return files
    files = [] if is_other_side else sorted(path.glob("[!.]*.txt")) or sorted(path.glob("data/[!.]*.txt"))
    files = [file for file in files if file.is_file() and file.stem != "det"]
    if source.is_labels:
        return [file for file in files if is_named_as_labels(file)] or files
    return [file for file in files if not is_named_as_labels(file)]


def _sequences(source: Source) -> tuple[dict[str, Path], tuple[str, ...]]:
    """The file of each sequence to score, and a warning of any others. A lone file's sequence needs no name."""
    files = {_sequence_name(file): file for file in _files(source)}
    if source.is_labels:
        return {"": source.path} if source.path.is_file() else files, ()
    labelled = source.labels["tracks"].frames.scenes
    if len(files) == 1 and len(labelled) == 1:
        return {"": next(iter(files.values()))}, ()
    if not (known := {name: file for name, file in files.items() if name in labelled}):
        problem = (
            f"no file ({some_of(list(files))}) is named for a labelled sequence ({some_of(labelled) or 'unnamed'})"
        )
        raise InputError(f"{problem}. Name one file, or call each SEQUENCE.txt.", source.path)
    others = [name for name in files if name not in known]
    return known, (f"These sequences have no labels, and are not scored: {some_of(others)}.",) if others else ()


def _sequence_name(file: Path) -> str:
    folder = Path(os.path.abspath(file)).parent  # noqa: PTH100 (resolving a link would change the name)
    return file.stem if file.stem != "gt" else (folder.parent if folder.name == "gt" else folder).name


def _sheet(file: Path) -> Sheet:
    head = Source(file, False).head
    if not head.strip():
        return sheet_of(pd.DataFrame(columns=_NAMES), file, COLUMNS)
    first = _first_row(head)
    if first is None or not _is_mot(first):
        raise InputError(f"each row must start with {', '.join(_NAMES[:6])}.", file)
    sheet = read_bare_sheet(file, first, _NAMES[: len(first.cells)], COLUMNS)
    if (sheet.numbers("id") == -1).all():
        raise sheet.error(0, "id", "every id is -1, so these are detections, not tracks.")
    return sheet


def _column(sheets: list[Sheet], name: str, default: float) -> Floats:
    parts = [sheet.numbers(name) if name in sheet.columns else np.full(len(sheet), default) for sheet in sheets]
    return np.concatenate(parts)

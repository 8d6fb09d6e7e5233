"""Folders with a file for each frame: listing them, and telling labels from predictions."""

import os
import re
from itertools import islice
from pathlib import Path

from bevlens.metrics.readers.source import Source

_LABELS = re.compile(r"label|truth|annot|target|(?<![a-z])gts?(?![a-z])")
_PREDICTIONS = re.compile(r"pred|result|output|submission")


def some_children(folder: Path, most: int = 20) -> list[Path]:
    """A few entries, without listing a large folder. Empty if it is not a folder that can be read."""
    try:
        with os.scandir(folder) as entries:
            visible = (folder / entry.name for entry in entries if entry.name[0] != ".")
            return list(islice(visible, most))
    except OSError:
        return []


def holds_mostly(folder: Path, suffixes: tuple[str, ...]) -> bool:
    others = (".md", ".toml", ".db", ".ini")
    found = [path.suffix.lower() in suffixes for path in some_children(folder) if path.suffix.lower() not in others]
    return any(found) and 2 * sum(found) >= len(found)


def is_this_side(source: Source, task_word: str) -> bool:
    """Labels and predictions look alike, so a folder that nobody named is taken only if its name tells."""
    name = source.path.name.lower()
    if not source.is_guess:
        return True
    if _PREDICTIONS.search(name):
        return not source.is_labels
    return source.is_labels if _LABELS.search(name) else task_word in name


def frame_files(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    names = [path.name for path in folder.iterdir() if path.suffix.lower() in suffixes and path.name[0] != "."]
    return [folder / name for name in sorted(names, key=counting_order)]


def counting_order(name: str) -> str:
    """Sorts names as a person would count them: 2 before 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(40), name)

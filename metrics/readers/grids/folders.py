"""Folders with a file for each frame: listing them, and telling labels from predictions."""

import os
import re
from collections.abc import Sequence
from itertools import islice, product
from pathlib import Path

from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.grids import Grids
from bevlens.metrics.readers.files.text_files import files_in
from bevlens.metrics.readers.source import Source

_LABELS = re.compile(r"label|truth|annot|target|(?<![a-z])gts?(?![a-z])")
_PREDICTIONS = re.compile(r"pred|result|output|submission")
_TASKS = re.compile(r"occ|mask|box|image|track|layer")
_LAST_WORD = re.compile(r"(?<=.)[-_. ][^\W\d_][^\W_]*$")
_MOST_WORDS = 3
_NOTES = (".md", ".toml", ".db", ".ini")


def some_children(folder: Path, most: int = 20) -> list[Path]:
    """A few entries, without listing a large folder. Empty if it is not a folder that can be read."""
    try:
        with os.scandir(folder) as entries:
            visible = (folder / entry.name for entry in entries if entry.name[0] != ".")
            return list(islice(visible, most))
    except OSError:
        return []


def _holds_mostly(folder: Path, suffixes: tuple[str, ...]) -> bool:
    found = [path.suffix.lower() in suffixes for path in some_children(folder) if path.suffix.lower() not in _NOTES]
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
    return sorted(files_in(folder, *suffixes), key=lambda path: counting_order(path.name))


def holds_frames(source: Source, suffixes: tuple[str, ...], task: str) -> bool:
    """In the folder itself, or in a folder for each scene or frame."""
    may_be_tree = not source.is_guess or task in source.labels
    return _holds_mostly(source.path, suffixes) or (may_be_tree and _depth(source.path, suffixes) > 0)


def tree_files(source: Source, suffixes: tuple[str, ...]) -> list[Path]:
    """Of a source that `holds_frames`. Where a frame's folder holds both sides, only this side's."""
    if _holds_mostly(source.path, suffixes):
        return frame_files(source.path, suffixes)
    folders = source.path.glob("/".join(["[!.]*"] * _depth(source.path, suffixes)))
    ordered = sorted(folders, key=lambda folder: counting_order(str(folder)))
    files = [path for folder in ordered for path in frame_files(folder, suffixes)]
    words = _LABELS if source.is_labels else _PREDICTIONS
    return [path for path in files if words.match(path.stem.lower())] or files


def frames_of(files: Sequence[Path], root: Path) -> Frames:
    """A frame is named for its file, or for its folder if all files are called alike, as pred.npz."""
    is_generic = len({path.name for path in files}) == 1 and files[0].parent != root
    is_generic &= len(files) > 1 or not any(character.isdigit() for character in files[0].stem)
    named = [path.parent if is_generic else path.with_suffix("") for path in files]
    ids = [path.name.rstrip(".") for path in named]
    return Frames.of(ids, None if len(set(ids)) == len(ids) else (path.parent.name for path in named))


def named_like(frames: Frames, labels: Grids | None) -> tuple[Frames, tuple[str, ...]]:
    """Pairs names that end differently on the two sides, as a_1_gtFine and a_1_leftImg8bit, with a warning."""
    if labels is None or (labels.frames.locate(frames) >= 0).any():
        return frames, ()
    for mine, theirs in product(_shortened(frames), _shortened(labels.frames)):
        if ((found := theirs.locate(mine)) >= 0).any():
            ids = [labels.frames.ids[at] if at >= 0 else name for at, name in zip(found, frames.ids, strict=True)]
            first = int((found >= 0).argmax())
            said = f"File names end differently, and are paired by their start: {frames.ids[first]} with {ids[first]}."
            return Frames.of(ids, frames.scene), (said,)
    return frames, ()


def _shortened(frames: Frames) -> list[Frames]:
    """The frames, then without one more of the words that all their names end in."""
    found = [frames]
    while len(found) <= _MOST_WORDS:
        endings = {ending[0] if (ending := _LAST_WORD.search(name)) else "" for name in found[-1].ids}
        if len(endings) != 1 or not (shared := endings.pop()):
            break
        found.append(Frames.of((name.removesuffix(shared) for name in found[-1].ids), frames.scene))
    return found


def _depth(folder: Path, suffixes: tuple[str, ...], most: int = 2) -> int:
    """How many folders lie above the files; 0 if the folders are named for sides or tasks, or hold no such files."""
    children = [child for child in some_children(folder) if child.suffix.lower() not in _NOTES]
    if not children or not all(child.is_dir() for child in children):
        return 0
    if any(words.search(child.name.lower()) for child in children for words in (_LABELS, _PREDICTIONS, _TASKS)):
        return 0
    if any(path.suffix.lower() in suffixes for child in children[:3] for path in some_children(child)):
        return 1
    return 2 if most > 1 and any(_depth(child, suffixes, 1) for child in children[:3]) else 0


def counting_order(name: str) -> str:
    """Sorts names as a person would count them: 2 before 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(40), name)

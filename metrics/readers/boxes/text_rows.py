"""Folders of text files with a 3D box on each line, its fields separated by spaces."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow.compute as pc

from bevlens.metrics.readers.files.text_files import TextLines, files_in
from bevlens.metrics.readers.source import Source, head_of

_FILES_TRIED = 200


class TextFiles(NamedTuple):
    folder: Path
    paths: list[Path]  # none if they are in another format
    first_row: re.Match[str] | None = None  # None if the files are empty

    def rows(self, label_width: int, is_labels: bool, layout: str) -> TextLines:
        """A prediction adds a score. Some tools write labels with one too, which is not used."""
        rows = TextLines.of(self.paths)
        widths = pc.list_value_length(rows.words).to_numpy()
        valid = (widths == label_width + 1) | ((widths == label_width) & is_labels)
        if not valid.all():
            bad = int(valid.argmin())
            wanted = f"label has {label_width}" if is_labels else f"prediction has {label_width + 1}"
            hint = " Is the score missing? Labels come first." if widths[bad] == label_width else ""
            raise rows.error(bad, f"found {widths[bad]} fields separated by spaces; a {layout} {wanted}.{hint}")
        return rows


def text_files(source: Source, subfolders: Sequence[str], row: re.Pattern[str], may_be_empty: bool) -> TextFiles:
    """The named file, or those of the folder or of a usual subfolder, if they hold such rows.

    `row` has a group "score". Files that are all empty are predictions of nothing, if the labels allow that.
    """
    path = source.path
    if path.is_dir():
        found = [_holding(folder, files_in(folder, ".txt"), row) for folder in map(path.joinpath, ("", *subfolders))]
    else:
        found = [_holding(path.parent, [path], row)] if path.suffix.lower() == ".txt" and not source.is_guess else []
    for each in found:
        if each.first_row:
            is_other_side = source.is_guess and bool(each.first_row["score"]) == source.is_labels
            return TextFiles(path, []) if is_other_side else each
    return next((each for each in found if each.paths and may_be_empty and not source.is_guess), TextFiles(path, []))


def _holding(folder: Path, paths: list[Path], row: re.Pattern[str]) -> TextFiles:
    foreign = 0
    for path in paths[:_FILES_TRIED]:
        text = head_of(path)[:2000].decode("utf-8-sig", "replace").replace("\r", "\n")
        if found := row.search(text):
            return TextFiles(folder, paths, found)
        foreign += bool(text.strip())
        if foreign == 3:
            break
    return TextFiles(folder, [] if foreign else paths)

"""The text files of OpenPCDet's and mmdet3d's custom data sets: x y z length width height yaw class [score]."""

import re
from pathlib import Path

import numpy as np

from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.boxes.text_rows import Rows, TextFiles, text_files
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.memo import memoized

NAME = "OpenPCDet text"
IS_CACHED = True
_NUMBERS = ("x", "y", "z", "length", "width", "height", "yaw")
_ROW = re.compile(r"^[ \t]*([-+.\d]\S*[ \t]+){7}[^\W\d]\S*(?P<score>[ \t]+[-+.\d]\S*)?[ \t]*$", re.M)


def recognises(source: Source) -> bool:
    return _files(source) is not None


def files_of(source: Source) -> list[Path]:
    return _recognised(source).paths


def settings_of(source: Source) -> object:
    return _has_splits(_recognised(source).folder)


def read(source: Source) -> Boxes:
    folder, files, _ = _recognised(source)
    rows = Rows.of(folder, files)
    rows.require_width(len(_NUMBERS) + 1, source.is_labels, "custom")
    values = np.column_stack([rows.numbers(place, name) for place, name in enumerate(_NUMBERS)])
    cls, classes = rows.names(len(_NUMBERS))
    origin = Origin(
        folder, NAME, "boxes", lists_frames=True, holds_splits=_has_splits(folder), file_pattern="{frame}.txt"
    )
    return Boxes(
        origin=origin,
        frames=Frames.of(rows.stems),
        classes=tuple(classes),
        frame=rows.file,
        cls=cls.copy(),
        score=np.ones(len(cls)) if source.is_labels else rows.numbers(len(_NUMBERS) + 1, "score").copy(),
        row=rows.line,
        center=values[:, :3].copy(),
        size=values[:, 3:6].copy(),
        yaw=values[:, 6].copy(),
        space="ego" if source.is_labels else "lidar",
    )


def _has_splits(folder: Path) -> bool:
    return (folder.absolute().parent / "ImageSets").is_dir()


def _recognised(source: Source) -> TextFiles:
    found = _files(source)
    assert found is not None
    return found


@memoized()
def _files(source: Source) -> TextFiles | None:
    """Files that are all empty are predictions of nothing."""
    found = text_files(source, ("labels",) if source.is_labels else (), _ROW)
    if found and found.first_row:
        return None if source.is_guess and bool(found.first_row["score"]) == source.is_labels else found
    labels = source.labels.get("boxes")
    return found if labels is not None and labels.origin.format == NAME and not source.is_guess else None

"""The text files of OpenPCDet's and mmdet3d's custom data sets: x y z length width height yaw class [score]."""

import re
from pathlib import Path

import numpy as np

from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.boxes.text_rows import TextFiles, text_files
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.memo import memoized

NAME = "OpenPCDet text"
IS_CACHED = True
_NUMBERS = ("x", "y", "z", "length", "width", "height", "yaw")
_ROW = re.compile(r"^[ \t]*([-+.\d]\S*[ \t]+){7}[^\W\d]\S*(?P<score>[ \t]+[-+.\d]\S*)?[ \t]*$", re.M)


def recognises(source: Source) -> bool:
    return bool(_files(source).paths)


def files_of(source: Source) -> list[Path]:
    return _files(source).paths


def settings_of(source: Source) -> bool:
    """Whether the labels hold several splits."""
    return (_files(source).folder.absolute().parent / "ImageSets").is_dir()


def read(source: Source) -> Boxes:
    folder, rows = _files(source).folder, _files(source).rows(len(_NUMBERS) + 1, source.is_labels, "custom")
    values = np.column_stack([rows.numbers(place, name) for place, name in enumerate(_NUMBERS)])
    cls, classes = rows.names(len(_NUMBERS))
    return Boxes(
        origin=Origin(folder, NAME, "boxes", None, True, holds_splits=settings_of(source), file_pattern="{frame}.txt"),
        frames=Frames.of(path.stem for path in rows.files),
        classes=classes,
        frame=rows.file,
        cls=cls,
        score=np.ones(len(cls)) if source.is_labels else rows.numbers(len(_NUMBERS) + 1, "score"),
        row=rows.row,
        center=values[:, :3].copy(),
        size=values[:, 3:6].copy(),
        yaw=values[:, 6].copy(),
        space="ego" if source.is_labels else "lidar",
    )


@memoized()
def _files(source: Source) -> TextFiles:
    return text_files(source, ("labels",) if source.is_labels else (), _ROW, source.has_labels_in(NAME))

"""YOLO text: a file per image, with each box's class, centre and size as shares of the image."""

from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.image_boxes import ImageBoxes
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.pairing import check_unique
from bevlens.metrics.readers.files.sheet_files import read_sheet
from bevlens.metrics.readers.files.sheets import Vocabulary
from bevlens.metrics.readers.images.box_lines import LARGEST_SHARE, class_names, per_image, side_layout, text_files
from bevlens.metrics.readers.images.columns import Reading, image_settings, table_of
from bevlens.metrics.readers.images.voc import VOC_CLASSES
from bevlens.metrics.readers.sensors.pictures import is_picture, picture_folders, picture_size, pictures_in
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime import progress

NAME = "YOLO"
IS_CACHED = True
SIZES_FILE = "image_sizes.csv"
_SIZES = Vocabulary({"image": ("frame", "file_name", "name"), "width": ("w",), "height": ("h",)}, text=("image",))


def recognises(source: Source) -> bool:
    layout = side_layout(source)
    return layout is not None and layout.is_relative


def files_of(source: Source) -> list[Path]:
    files, folder = text_files(source.path), source.path.absolute()
    if not source.is_labels:
        return files
    if listed := _sizes_file(folder):
        return [*files, listed]
    pictures = _pictures(folder)
    return files + [pictures[file.stem] for file in files if file.stem in pictures]


def settings_of(source: Source) -> object:
    return image_settings(source), class_names(source, VOC_CLASSES)


def read(source: Source) -> ImageBoxes:
    reading = Reading("cxcywh", "last", class_names(source, VOC_CLASSES))
    columns = per_image(source, Origin(source.path, NAME, "images", "coco"), reading)
    if source.is_labels:
        columns = replace(columns, frames=_with_sizes(columns.frames, source.path.absolute()))
    elif columns.holds_score and (columns.numbers[:, 0] > LARGEST_SHARE).any():
        columns = columns.declaring({"score_column": "first"})  # a percentage cannot be a centre
    return table_of(columns, source)


def _sizes_file(folder: Path) -> Path | None:
    return next((place / SIZES_FILE for place in (folder, folder.parent) if (place / SIZES_FILE).is_file()), None)


def _pictures(folder: Path) -> dict[str, Path]:
    return {stem: path for place in reversed(picture_folders(folder)) for stem, path in pictures_in(place).items()}


def _with_sizes(frames: Frames, folder: Path) -> Frames:
    listed = _sizes_file(folder)
    return frames.described_by(_listed_sizes(listed) if listed else _picture_sizes(frames, folder))


def _listed_sizes(path: Path) -> Frames:
    sheet = read_sheet(path, _SIZES)
    sheet.require(list(_SIZES.synonyms), "Image sizes")
    files = map(PurePosixPath, sheet.text("image").to_pylist())
    names = (file.stem if is_picture(file.name) else file.name for file in files)
    frames = Frames.of(names, extra={side: sheet.numbers(side) for side in ("width", "height")})
    check_unique(frames, Origin(path, NAME, "images"))
    return frames


def _picture_sizes(frames: Frames, folder: Path) -> Frames:
    pictures = _pictures(folder)
    found = [name for name in frames.ids if name in pictures]
    sizes = [picture_size(pictures[name]) for name in progress.track(found, len(found), "Reading image sizes")]
    width, height = np.array([size or (np.nan, np.nan) for size in sizes], float).reshape(-1, 2).T
    return Frames.of(found, extra={"width": width, "height": height})

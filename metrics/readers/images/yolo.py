"""YOLO text: a file per image, with each box's class, centre and size as shares of the image."""

import re
from dataclasses import replace
from itertools import product
from pathlib import Path, PurePosixPath

import numpy as np

from bevlens.metrics.data.frames import Frames, check_unique
from bevlens.metrics.data.image_boxes import ImageBoxes
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.files.sheet_files import read_sheet
from bevlens.metrics.readers.files.sheets import Vocabulary
from bevlens.metrics.readers.files.text_files import files_in, read_yaml
from bevlens.metrics.readers.images.box_lines import read_lines, side_layout, text_files
from bevlens.metrics.readers.images.class_lists import class_names, yaml_names
from bevlens.metrics.readers.images.columns import LARGEST_SHARE, Reading, image_settings, table_of
from bevlens.metrics.readers.images.yolo_rows import read_rows
from bevlens.metrics.readers.sensors.pictures import SUFFIXES, is_picture, picture_folders, picture_size
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.files import is_there
from bevlens.metrics.runtime.memo import memoized

NAME = "YOLO"
IS_CACHED = True
SIZES_FILE = "image_sizes.csv"
_NAMES_KEY = re.compile(rb"\bnames\s*:")
_SIZES = Vocabulary({"image": ("frame", "file_name", "name"), "width": ("w",), "height": ("h",)}, text=("image",))


def recognises(source: Source) -> bool:
    if _is_data_file(source):
        return True
    layout = side_layout(source)
    return layout is not None and layout.is_relative


def files_of(source: Source) -> list[Path]:
    folder = _folder(source).path.absolute()
    files = text_files(folder)
    if not source.is_labels:
        return files
    if listed := _sizes_file(folder):
        return [*files, listed]
    pictures = _pictures(folder)
    return files + [pictures[file.stem] for file in files if file.stem in pictures]


def settings_of(source: Source) -> object:
    return image_settings(source), _names(source)


def read(source: Source) -> ImageBoxes:
    reading, source = Reading("cxcywh", "last", _names(source), "shares"), _folder(source)
    layout, files, origin = side_layout(source), text_files(source.path), Origin(source.path, NAME, "images", "coco")
    if layout and not layout.is_numbered:
        columns = read_lines(files, layout.numbers, origin, source.is_labels)
    else:
        columns = read_rows(files, origin, source.is_labels, "score_column" in source.conventions.get("images", {}))
    columns = replace(columns, reading=reading)
    if source.is_labels:
        listed = _sizes_file(folder := source.path.absolute())
        sizes = _listed_sizes(listed) if listed else _picture_sizes(columns.frames, folder)
        columns = replace(columns, frames=columns.frames.described_by(sizes))
    elif columns.holds_score and (columns.numbers[:, 0] > LARGEST_SHARE).any():
        columns = columns.declaring({"score_column": "first"})  # a percentage cannot be a centre
    return table_of(columns, source)


def _is_data_file(source: Source) -> bool:
    is_yaml = source.path.suffix.lower() in (".yaml", ".yml")
    return is_yaml and source.is_labels and not source.is_guess and bool(_NAMES_KEY.search(source.head))


def _names(source: Source) -> dict[str, str]:
    return yaml_names(source.path) if _is_data_file(source) else class_names(source)


@memoized()
def _folder(source: Source) -> Source:
    """A data file stands for the labels of its `val` split, which lie where the pictures do, under labels/."""
    if not _is_data_file(source):
        return source
    document, home = read_yaml(source.path), source.path.parent
    root, split = document.get("path") or ".", document.get("val")
    if isinstance(root, str) and isinstance(split, str):
        # Roboflow writes ../valid/images for a folder that lies beside the file.
        for base, pictures in product((home / root, home), (split, split.removeprefix("../"))):
            labels = base / re.sub(r"(.*)\bimages\b", r"\1labels", pictures.replace("\\", "/"))
            if side_layout(folder := replace(source, path=labels)):
                return folder
    raise InputError(
        "names no single folder of images with YOLO labels. Give the labels' folder.", source.path, field="val"
    )


def _sizes_file(folder: Path) -> Path | None:
    return next((place / SIZES_FILE for place in (folder, folder.parent) if is_there(place / SIZES_FILE)), None)


def _pictures(folder: Path) -> dict[str, Path]:
    return {path.stem: path for place in reversed(picture_folders(folder)) for path in files_in(place, *SUFFIXES)}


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

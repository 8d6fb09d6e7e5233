"""Pascal VOC: XML labels, the devkit's file of results per class, and text in pixels with a file per image."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.image_boxes import ImageBoxes
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.files.text_files import read_text
from bevlens.metrics.readers.images import box_lines
from bevlens.metrics.readers.images.class_lists import class_names
from bevlens.metrics.readers.images.columns import BOX_FORMATS, Columns, image_settings, table_of
from bevlens.metrics.readers.images.voc_xml import annotation_files, read_annotations
from bevlens.metrics.readers.sensors.pictures import file_inside
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.memo import memoized

NAME = "Pascal VOC"
IS_CACHED = True
_DEVKIT_NAME = re.compile(r"(?:.*_)?det_[a-z0-9]+_(.+)")
# Fewer inverted boxes than this are faults in a file of corners, and are reported as such.
_MOST_INVERTED = 0.2


def recognises(source: Source) -> bool:
    if _is_image_set(source) or _xml_files(source) or _class_files(source):
        return True
    if layout := box_lines.side_layout(source):
        return not layout.is_relative
    # A detector that found nothing leaves empty files.
    files = box_lines.text_files(source.path) if "images" in source.labels and not source.is_guess else []
    return bool(files) and all(file.stat().st_size <= 2 for file in files)


def files_of(source: Source) -> list[Path]:
    if _is_image_set(source):
        return [source.path, *_xml_files(source)]
    return _xml_files(source) or list(_class_files(source)) or box_lines.text_files(source.path)


def settings_of(source: Source) -> object:
    is_text = not _class_files(source) and box_lines.side_layout(source)
    return image_settings(source), class_names(source) if is_text else None


def read(source: Source) -> ImageBoxes:
    if files := _xml_files(source):
        return table_of(read_annotations(_xml_folder(source), files), source)
    if by_class := _class_files(source):
        return table_of(_per_class(by_class), source)
    layout, origin = box_lines.side_layout(source), Origin(source.path, f"{NAME} text", "images", "voc")
    files = box_lines.text_files(source.path)
    columns = box_lines.read_lines(files, layout.numbers if layout else 5, origin, source.is_labels)
    return table_of(_possible_reading(columns.declaring({"classes": class_names(source)}), source), source)


def _is_image_set(source: Source) -> bool:
    """Whether this lists the labels of one split, as ImageSets/Main/val.txt does."""
    return source.is_labels and source.path.is_file() and source.path.absolute().parent.parent.name == "ImageSets"


def _xml_folder(source: Source) -> Path:
    return source.path.absolute().parents[2] / "Annotations" if _is_image_set(source) else source.path


@memoized()
def _xml_files(source: Source) -> list[Path]:
    if not _is_image_set(source):
        return annotation_files(source.path) if source.is_labels else []
    folder, files = _xml_folder(source), []
    for row, line in enumerate(read_text(source.path).splitlines(), 1):
        if words := line.split():
            if not (file := file_inside(folder, f"{words[0]}.xml")):
                raise InputError(f"{folder.name} holds no {words[0]}.xml.", source.path, row=row)
            files.append(file)
    if not files:
        raise InputError("lists no images.", source.path)
    return files


@memoized()
def _class_files(source: Source) -> dict[Path, str]:
    """Result files in the devkit's layout, with the class that each is named for."""
    labels = source.labels_of("images", ImageBoxes)
    if labels is None:
        return {}
    results, frames = source.path / "results", set(labels.frames.ids)
    lone = [source.path] if source.path.suffix == ".txt" and not source.is_guess else []
    places = (source.path, results, *sorted(results.glob("*/Main")))
    for files in (lone, *map(box_lines.text_files, places)):
        if any(file.stem in frames for file in files):
            return {}
        # The devkit keeps the results of its other tasks in the same folder.
        files = [file for file in files if _DEVKIT_NAME.fullmatch(file.stem)] or files
        named = [_class_of(file.stem, labels.classes) for file in files]
        if any(named) and (layout := box_lines.layout_of(files)) and layout.numbers == 5:
            return {file: name or file.stem for file, name in zip(files, named, strict=True)}
    return {}


def _class_of(stem: str, classes: Sequence[str]) -> str | None:
    if devkit := _DEVKIT_NAME.fullmatch(stem):
        return devkit[1]
    return next((name for name in classes if name.casefold() == stem.casefold() and not name.isdecimal()), None)


def _per_class(files: dict[Path, str]) -> Columns:
    """A line starts with its image, and a file is named for its class: the other way round from a file per image."""
    origin = Origin(next(iter(files)).parent, f"{NAME} results", "images")
    if len(set(files.values())) < len(files):
        problem = "holds several result files for one class. Keep one run's files in a folder of their own."
        raise InputError(problem, origin.path)
    read = box_lines.read_lines(list(files), 5, origin, is_labels=False)
    images, classes = Frames.of(read.class_keys), tuple(files.values())
    return replace(read, origin=origin, frames=images, frame=read.cls, class_keys=classes, cls=read.frame)


def _possible_reading(columns: Columns, source: Source) -> Columns:
    """The usual box format and score column, unless the numbers rule them out. A warning names any guess."""
    declared, numbers = source.conventions.get("images", {}), columns.numbers
    if not len(numbers):
        return columns
    if columns.holds_score and np.abs(numbers[:, 4]).max() <= 1 < np.abs(numbers[:, 0]).max():
        columns = columns.declaring({"score_column": "last"})
    columns = columns.declaring(declared)
    if "box_format" in declared:
        return columns
    inverted = int((columns.boxes().size < 0).any(axis=1).sum())
    advice = "The files do not say; declare conventions.images.box_format to settle it."
    if inverted > _MOST_INVERTED * len(numbers):
        columns = columns.declaring({"box_format": "xywh"})
        advice = f"As corners, {inverted:,} of {len(numbers):,} boxes would end before they begin."
    box, score_is_first = BOX_FORMATS[columns.reading.box_format], columns.reading.score_column == "first"
    order = box if not columns.holds_score else f"score, {box}" if score_is_first else f"{box}, score"
    said = f"{source.path.name} is read as class, {order}. {advice}"
    return replace(columns, origin=replace(columns.origin, warnings=(said,)))

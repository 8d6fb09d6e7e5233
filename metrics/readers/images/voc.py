"""Pascal VOC: XML labels, the devkit's file of results per class, and text in pixels with a file per image."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, fromstring

import numpy as np

from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.image_boxes import EDGES, ImageBoxes
from bevlens.metrics.data.objects import encode, rows_of
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.files.text_files import files_in, read_text
from bevlens.metrics.readers.images import box_lines
from bevlens.metrics.readers.images.class_lists import class_names
from bevlens.metrics.readers.images.columns import BOX_FORMATS, Columns, image_settings, table_of
from bevlens.metrics.readers.sensors.pictures import file_inside
from bevlens.metrics.readers.source import Source, head_of
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.errors import InputError, parsing
from bevlens.metrics.runtime.files import read_bytes
from bevlens.metrics.runtime.memo import memoized

NAME = "Pascal VOC"
IS_CACHED = True
_DEVKIT_NAME = re.compile(r"(?:.*_)?det_[a-z0-9]+_(.+)")
# Fewer inverted boxes than this are faults in a file of corners, and are reported as such.
_MOST_INVERTED = 0.2
_TAGS = ("xmin", "ymin", "xmax", "ymax")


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
        return table_of(_annotations(_xml_folder(source), files), source)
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
        return _annotation_files(source.path) if source.is_labels else []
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


def _annotation_files(folder: Path) -> list[Path]:
    """Empty if the XML is of another kind, such as CVAT's."""
    files = files_in(folder, ".xml")
    head = head_of(files[0])[:4096] if files else b""
    return files if b"<annotation" in head and b"<annotations" not in head else []


def _annotations(folder: Path, files: Sequence[Path]) -> Columns:
    sizes, pictures, counts, names, corners, difficult = [], {}, [], [], [], []
    for file in progress.track(files, len(files), f"Reading {folder.name}"):
        root = _parsed_xml(file)
        sizes.append([_number_in(root.find("size"), side) for side in ("width", "height")])
        pictures[file.stem] = root.findtext("filename", "").strip()
        objects = root.findall("object")
        counts.append(len(objects))
        for row, each in enumerate(objects, 1):
            names.append(each.findtext("name", "").strip())
            if not names[-1]:
                raise InputError("the object has no name.", file, row=row, field="name")
            # Only the object's own box: body parts carry theirs further down.
            corners.append([_number_in(each.find("bndbox"), tag) for tag in _TAGS])
            difficult.append(each.findtext("difficult", "").strip().lower() in ("1", "true"))
    (frame, rows), (cls, classes), (width, height) = rows_of(counts), encode(names), np.reshape(sizes, (-1, 2)).T
    field_names = dict(zip(EDGES, _TAGS, strict=True))
    return Columns(
        origin=Origin(folder, NAME, "images", "voc", True, file_pattern="{frame}.xml", field_names=field_names),
        frames=Frames.of((file.stem for file in files), extra={"width": width, "height": height}),
        frame=frame,
        row=rows,
        cls=cls,
        class_keys=classes,
        numbers=np.array(corners, float).reshape(-1, 4),
        extra={"difficult": np.array(difficult, bool)},
        context={"files": pictures},
    )


def _parsed_xml(path: Path) -> Element:
    if b"<!ENTITY" in (content := read_bytes(path)):
        raise InputError("declares XML entities, which bevlens does not expand. Remove the DOCTYPE.", path)
    with parsing(path, "is not valid XML in UTF-8"):
        return fromstring(content)


def _number_in(parent: Element | None, tag: str) -> float:
    try:
        return np.nan if parent is None else float(parent.findtext(tag, ""))
    except ValueError:
        return np.nan

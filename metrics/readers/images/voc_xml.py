"""Pascal VOC labels: an XML file per image."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, fromstring

import numpy as np

from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.image_boxes import EDGES
from bevlens.metrics.data.objects import encode, rows_of
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.files.damage import parsing
from bevlens.metrics.readers.files.text_files import files_in
from bevlens.metrics.readers.images.columns import Columns
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.files import read_bytes

NAME = "Pascal VOC"
_TAGS = ("xmin", "ymin", "xmax", "ymax")


def annotation_files(folder: Path) -> list[Path]:
    """Empty if the XML is of another kind, such as CVAT's."""
    files = files_in(folder, ".xml")
    head = Source(files[0], True).head[:4096] if files else b""
    return files if b"<annotation" in head and b"<annotations" not in head else []


def read_annotations(folder: Path, files: Sequence[Path]) -> Columns:
    sizes, pictures, counts, names, corners, difficult = [], {}, [], [], [], []
    for file in progress.track(files, len(files), f"Reading {folder.name}"):
        root = _parse(file)
        sizes.append([_number(root.find("size"), side) for side in ("width", "height")])
        pictures[file.stem] = root.findtext("filename", "").strip()
        objects = root.findall("object")
        counts.append(len(objects))
        for row, each in enumerate(objects, 1):
            names.append(each.findtext("name", "").strip())
            if not names[-1]:
                raise InputError("the object has no name.", file, row=row, field="name")
            # Only the object's own box: body parts carry theirs further down.
            corners.append([_number(each.find("bndbox"), tag) for tag in _TAGS])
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


def _parse(path: Path) -> Element:
    if b"<!ENTITY" in (content := read_bytes(path)):
        raise InputError("declares XML entities, which bevlens does not expand. Remove the DOCTYPE.", path)
    with parsing(path, "is not valid XML in UTF-8"):
        return fromstring(content)


def _number(parent: Element | None, tag: str) -> float:
    try:
        return np.nan if parent is None else float(parent.findtext(tag, ""))
    except ValueError:
        return np.nan

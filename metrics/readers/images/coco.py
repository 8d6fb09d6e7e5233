"""COCO JSON: labels, and results as a bare list or in the labels' own layout."""

import codecs
import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import PurePosixPath

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.image_boxes import EDGES, ImageBoxes
from bevlens.metrics.data.objects import Codes, encode
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.files.json_files import Number, as_floats, batches, read_json, vectors
from bevlens.metrics.readers.images.class_lists import result_names
from bevlens.metrics.readers.images.columns import Columns, Reading, image_settings, named_like, table_of
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.errors import InputError

NAME = "COCO"
IS_CACHED = True
_FIELD_NAMES = dict.fromkeys((*EDGES, "width", "height"), "bbox")
_DATA_SET = re.compile(
    rb'"(?:images|categories)"\s*:\s*\[\s*\{[^{}]*"(?:id|file_name)"'
    rb'|"annotations"\s*:\s*\[\s*\{[^{}]*"(?:image_id|segmentation|bbox)"'
)

Id = int | float | str


class Box(Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[Number, Number, Number, Number]


class Detection(Box, gc=False):
    score: Number = None


class NamedDetection(Detection, gc=False):
    """Some tools add the names that their numbers stand for."""

    file_name: str = ""
    category_name: str = ""


class Annotation(Detection, gc=False):
    id: Id | None = None
    area: Number = None
    iscrowd: float | bool | None = 0


class Image(Struct, gc=False):
    id: Id
    file_name: str = ""
    width: Number = None
    height: Number = None


class Category(Struct):
    id: Id
    name: str = ""
    supercategory: str | None = None

    def __post_init__(self) -> None:
        self.name = self.name.strip()


Batches = Iterable[Sequence[Detection]]


class DataSet(Struct):
    annotations: list[Annotation]
    images: list[Image] = []
    categories: list[Category] = []


def recognises(source: Source) -> bool:
    head = source.head.removeprefix(codecs.BOM_UTF8).strip()
    if b"".join(head.split(maxsplit=2)) == b"[]":
        return "images" in source.labels and not source.is_guess
    is_results = head.startswith(b"[") and b'"image_id"' in head and b'"category_id"' in head
    is_data_set = head.startswith(b"{") and bool(_DATA_SET.search(head))
    if not source.is_guess or not (is_results or is_data_set):
        return is_results or is_data_set
    has_scores = b'"score"' in head
    return is_data_set and not has_scores if source.is_labels else has_scores and b'"bbox"' in head


def settings_of(source: Source) -> object:
    """The labels' boxes may decide how results number their classes."""
    labels = source.labels_of("images", ImageBoxes)
    return image_settings(source), labels and hashlib.sha256(labels.corners.tobytes() + labels.cls.tobytes()).digest()


def read(source: Source) -> ImageBoxes:
    is_list = source.head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[")
    if source.is_labels:
        if is_list:
            raise InputError("holds COCO results, not labels. Give the labels first.", source.path)
        return _labels(read_json(source.path, DataSet), source)
    if is_list:
        if b'"file_name"' in source.head or b'"category_name"' in source.head:
            return _named_results(read_json(source.path, list[NamedDetection]), source)
        return _results(batches(source.path, Detection), {}, {}, source)
    document = read_json(source.path, DataSet)
    files = {_key(image.id): image.file_name for image in document.images}
    return _results([document.annotations], _class_names(document.categories), files, source)


def _labels(document: DataSet, source: Source) -> ImageBoxes:
    if not document.images or not document.categories:
        raise InputError("COCO labels list their images and their categories; one list is missing.", source.path)
    # Equal scores are ranked by image id.
    images = sorted(document.images, key=lambda image: (isinstance(image.id, str), image.id))
    sizes = {side: _numbers(images, side) for side in ("width", "height")}
    frames = Frames.of((_key(image.id) for image in images), extra=sizes)
    names = _class_names(_without_empty_parents(document))
    columns = replace(_columns([document.annotations], names, source), score=None)

    frame = _positions(columns.frames.ids, frames.ids)[columns.frame]
    cls = _positions(columns.class_keys, names)[columns.cls]
    listed = np.flatnonzero((frame >= 0) & (cls >= 0))
    unlisted = len(frame) - len(listed)
    warning = f"{unlisted:,} labels are left out: the file does not list their image or category."
    origin = replace(columns.origin, protocol="coco", lists_frames=True)
    if unlisted:
        origin = replace(origin, warnings=(warning,), left_out={"image or category not listed": unlisted})
    crowd = np.array([bool(box.iscrowd) for box in document.annotations], bool)
    extra = {"crowd": crowd, "mask_area": _numbers(document.annotations, "area")}
    context = {
        "files": {key: image.file_name for key, image in zip(frames.ids, images, strict=True)},
        "ids": {"annotation_id": _annotation_ids(document.annotations)},
    }
    columns = replace(columns, frames=frames, frame=frame, cls=cls, class_keys=tuple(names), extra=extra)
    table = table_of(replace(columns, origin=origin, context=context)[listed], source)
    stated = table.extra["mask_area"]
    return replace(table, extra={**table.extra, "mask_area": np.where(np.isnan(stated), table.area, stated)})


def _annotation_ids(annotations: list[Annotation]) -> NDArray[np.str_]:
    return np.array(["" if each.id is None else _key(each.id) for each in annotations], str)


def _without_empty_parents(document: DataSet) -> list[Category]:
    """Roboflow's category 0 only groups the others, and a model trained on its YOLO export does not count it."""
    parents = {(category.supercategory or "").strip() for category in document.categories if _key(category.id) != "0"}
    is_used = any(box.category_id in (0, "0") for box in document.annotations)
    return [each for each in document.categories if is_used or _key(each.id) != "0" or each.name not in parents - {""}]


def _positions(keys: Iterable[str], listed: Iterable[str]) -> Ints:
    """-1 for a key that is not listed."""
    position = {key: index for index, key in enumerate(listed)}
    return np.array([position.get(key, -1) for key in keys], np.int32)


def _named_results(boxes: list[NamedDetection], source: Source) -> ImageBoxes:
    names = {
        _key(number): name.strip() for number, name in {(box.category_id, box.category_name) for box in boxes} if name
    }
    for box in boxes:  # an id made of a file's name need not be unique
        box.image_id = box.file_name or box.image_id
    files = {name: name for name in {box.file_name for box in boxes} if name}
    return _results([boxes], names, files, source)


def _results(boxes: Batches, names: dict[str, str], files: dict[str, str], source: Source) -> ImageBoxes:
    """`names` and `files` are what the file itself says of its category ids and image ids."""
    columns = _columns(boxes, names, source)
    if b'"score"' not in source.head and columns.score is not None and np.isnan(columns.score).all():
        columns = replace(columns, score=None)
    if (labels := source.labels_of("images", ImageBoxes)) is None:
        return table_of(columns, source)
    written = columns.frames
    named = {key: PurePosixPath(file.replace("\\", "/")).name for key, file in files.items()}
    by_file = Frames.of(named.get(key) or key for key in written.ids)
    if len(set(by_file.ids)) == len(by_file):
        found = named_like(by_file, labels, are_files=bool(files))
        if (labels.frames.locate(found) >= 0).any() or not files:
            columns = replace(columns, frames=found)
    if not names and "classes" not in source.conventions.get("images", {}):
        by_id = labels.origin.format == NAME and np.array_equal(columns.frames.ids, written.ids)
        names, warnings = result_names(columns.declaring(source.conventions.get("images", {})), labels, by_id)
        columns = replace(columns.declaring({"classes": names}), origin=replace(columns.origin, warnings=warnings))
    return table_of(columns, source)


def _columns(boxes: Batches, names: dict[str, str], source: Source) -> Columns:
    images, categories = Codes(), Codes()

    def arrays(batch: Sequence[Detection]) -> tuple[Ints, Ints, Floats, Floats]:
        frame, cls = images.of([box.image_id for box in batch]), categories.of([box.category_id for box in batch])
        return frame, cls, vectors(batch, "bbox", 4), as_floats([box.score for box in batch])

    frame, cls, numbers, score = map(np.concatenate, zip(*map(arrays, boxes), strict=True))
    (frame_of_id, frame_ids), (cls_of_id, class_keys) = (encode(map(_key, each.names)) for each in (images, categories))
    return Columns(
        origin=Origin(source.path, NAME, "images", field_names=_FIELD_NAMES),
        frames=Frames.of(frame_ids),
        frame=frame_of_id[frame],
        row=np.arange(1, len(frame) + 1, dtype=np.int32),
        cls=cls_of_id[cls],
        class_keys=class_keys,
        numbers=numbers,
        score=score,
        reading=Reading("xywh", classes=names),
    )


def _class_names(categories: list[Category]) -> dict[str, str]:
    """By rising id. Categories that share a name stay apart, as they do for COCO."""
    uses = Counter(category.name.casefold() for category in categories)
    return {
        _key(each.id): each.name if each.name and uses[each.name.casefold()] == 1 else f"{each.name} {each.id}".strip()
        for each in sorted(categories, key=lambda category: (isinstance(category.id, str), category.id))
    }


def _key(written: Id) -> str:
    """7, 7.0 and "7" are one id."""
    return str(written).removesuffix(".0")


def _numbers(entries: Sequence[Struct], name: str) -> Floats:
    return as_floats(list(map(attrgetter(name), entries)))

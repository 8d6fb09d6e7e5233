"""COCO JSON: labels, and results as a bare list or in the labels' own layout."""

import codecs
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from operator import attrgetter

import numpy as np
from msgspec import Struct

from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.image_boxes import EDGES, ImageBoxes
from bevlens.metrics.data.objects import encode
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.files.json_files import Number, read_json, vectors
from bevlens.metrics.readers.images.columns import Columns, Reading, image_settings, numbered, table_of
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.errors import InputError

NAME = "COCO"
IS_CACHED = True
settings_of = image_settings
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


class Annotation(Detection, gc=False):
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

    def __post_init__(self) -> None:
        self.name = self.name.strip()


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


def read(source: Source) -> ImageBoxes:
    is_list = source.head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[")
    if source.is_labels:
        if is_list:
            raise InputError("holds COCO results, not labels. Give the labels first.", source.path)
        return _labels(read_json(source.path, DataSet), source)
    if is_list:
        return _results(read_json(source.path, list[Detection]), [], source)
    document = read_json(source.path, DataSet)
    return _results(document.annotations, document.categories, source)


def _labels(document: DataSet, source: Source) -> ImageBoxes:
    if not document.images or not document.categories:
        raise InputError("COCO labels list their images and their categories; one list is missing.", source.path)
    # Equal scores are ranked by image id.
    images = sorted(document.images, key=lambda image: (isinstance(image.id, str), image.id))
    sizes = {side: _numbers(images, side) for side in ("width", "height")}
    frames = Frames.of((_key(image.id) for image in images), extra=sizes)
    names = _class_names(document.categories)
    columns = _columns(document.annotations, names, source)

    frame = _positions(columns.frames.ids, frames.ids)[columns.frame]
    cls = _positions(columns.class_keys, names)[columns.cls]
    listed = np.flatnonzero((frame >= 0) & (cls >= 0))
    unlisted = f"{len(frame) - len(listed):,} labels are left out: the file does not list their image or category."
    warnings = (unlisted,) if len(listed) < len(frame) else ()
    origin = replace(columns.origin, protocol="coco", lists_frames=True, warnings=warnings)
    crowd = np.array([bool(box.iscrowd) for box in document.annotations], bool)
    extra = {"crowd": crowd, "mask_area": _numbers(document.annotations, "area")}
    context = {"files": {key: image.file_name for key, image in zip(frames.ids, images, strict=True)}}
    columns = replace(columns, frames=frames, frame=frame, cls=cls, class_keys=tuple(names), extra=extra)
    table = table_of(replace(columns, origin=origin, context=context)[listed], source)
    stated = table.extra["mask_area"]
    return replace(table, extra={**table.extra, "mask_area": np.where(np.isnan(stated), table.area, stated)})


def _positions(keys: Iterable[str], listed: Iterable[str]) -> Ints:
    """-1 for a key that is not listed."""
    position = {key: index for index, key in enumerate(listed)}
    return np.array([position.get(key, -1) for key in keys], np.int32)


def _results(boxes: list[Detection] | list[Annotation], categories: list[Category], source: Source) -> ImageBoxes:
    labels = source.labels_of("images", ImageBoxes)
    names = _class_names(categories)
    if not names and labels is not None:
        names = labels.context.get("class_ids") or numbered(sorted(labels.classes), first=1)
    score = _numbers(boxes, "score")
    has_scores = b'"score"' in source.head or not np.isnan(score).all()
    return table_of(replace(_columns(boxes, names, source), score=score if has_scores else None), source)


def _columns(boxes: list[Detection] | list[Annotation], names: dict[str, str], source: Source) -> Columns:
    coded = []
    for name in ("image_id", "category_id"):
        codes, written = encode(map(attrgetter(name), boxes))
        merged, keys = encode(map(_key, written))
        coded.append((merged[codes], keys))
    (frame, frame_ids), (cls, class_keys) = coded
    return Columns(
        origin=Origin(source.path, NAME, "images", field_names=_FIELD_NAMES),
        frames=Frames.of(frame_ids),
        frame=frame,
        row=np.arange(1, len(boxes) + 1, dtype=np.int32),
        cls=cls,
        class_keys=class_keys,
        numbers=vectors(boxes, "bbox", 4),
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


def _numbers(entries: list[Image] | list[Detection] | list[Annotation], name: str) -> Floats:
    return np.fromiter(map(attrgetter(name), entries), np.float64, len(entries))

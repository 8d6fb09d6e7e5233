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
import pandas as pd
from msgspec import Struct
from numpy.typing import NDArray

from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.image_boxes import EDGES, ImageBoxes
from bevlens.metrics.data.objects import encode, recoded
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.files.json_files import as_floats, read_json
from bevlens.metrics.readers.images.class_lists import result_names
from bevlens.metrics.readers.images.coco_entries import Annotation, Category, DataSet, Detection, NamedDetection
from bevlens.metrics.readers.images.columns import Columns, Reading, image_settings, named_like, table_of
from bevlens.metrics.readers.json_blocks import Decoding, Fields, list_fields
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.errors import InputError

NAME = "COCO"
IS_CACHED = True
_FIELD_NAMES = dict.fromkeys((*EDGES, "width", "height"), "bbox")
_DATA_SET = re.compile(
    rb'"(?:images|categories)"\s*:\s*\[\s*\{[^{}]*"(?:id|file_name)"'
    rb'|"annotations"\s*:\s*\[\s*\{[^{}]*"(?:image_id|segmentation|bbox)"'
)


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


def decoding(source: Source) -> Decoding | None:
    """For a bare list of results."""
    if not source.head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"["):
        return None
    has_names = b'"file_name"' in source.head or b'"category_name"' in source.head
    return Decoding(source.path, NamedDetection if has_names else Detection)


def read(source: Source) -> ImageBoxes:
    if listed := decoding(source):
        if source.is_labels:
            raise InputError("holds COCO results, not labels. Give the labels first.", source.path)
        fields = list_fields(source.path, listed.kind)
        return _named_results(fields, source) if listed.kind is NamedDetection else _results(fields, {}, {}, source)
    if source.is_labels:
        return _labels(read_json(source.path, DataSet), source)
    document = read_json(source.path, DataSet)
    files = {_key(image.id): image.file_name for image in document.images}
    return _results(Fields.of(document.annotations, Detection), _class_names(document.categories), files, source)


def _labels(document: DataSet, source: Source) -> ImageBoxes:
    if not document.images or not document.categories:
        raise InputError("COCO labels list their images and their categories; one list is missing.", source.path)
    # Equal scores are ranked by image id.
    images = sorted(document.images, key=lambda image: (isinstance(image.id, str), image.id))
    sizes = {side: _numbers(images, side) for side in ("width", "height")}
    frames = Frames.of((_key(image.id) for image in images), extra=sizes)
    names = _class_names(_without_empty_parents(document))
    columns = replace(_columns(Fields.of(document.annotations, Detection), names, source), score=None)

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


def _named_results(fields: Fields, source: Source) -> ImageBoxes:
    names = {
        _key(number): str(name).strip() for number, name in _combined(fields, "category_id", "category_name")[1] if name
    }
    # An id made of a file's name need not be unique.
    image, written = _combined(fields, "file_name", "image_id")
    fields.codes["image_id"], fields.values["image_id"] = image, [file or number for file, number in written]
    return _results(fields, names, {str(file): str(file) for file, _ in written if file}, source)


def _combined(fields: Fields, first: str, second: str) -> tuple[NDArray[np.int32], list[tuple[object, object]]]:
    """Each entry's code, and the pairs of values that two fields take."""
    ones, others = fields.values[first], fields.values[second]
    codes, keys = pd.factorize(fields.codes[first].astype(np.int64) * len(others) + fields.codes[second])
    return codes.astype(np.int32), [(ones[key // len(others)], others[key % len(others)]) for key in keys.tolist()]


def _results(fields: Fields, names: dict[str, str], files: dict[str, str], source: Source) -> ImageBoxes:
    """`names` and `files` are what the file itself says of its category ids and image ids."""
    columns = _columns(fields, names, source)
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


def _columns(fields: Fields, names: dict[str, str], source: Source) -> Columns:
    frame_of_id, frame_ids = encode(map(_key, fields.values["image_id"]))
    cls_of_id, class_keys = encode(map(_key, fields.values["category_id"]))
    frame, cls = recoded(fields.codes["image_id"], frame_of_id), recoded(fields.codes["category_id"], cls_of_id)
    return Columns(
        origin=Origin(source.path, NAME, "images", field_names=_FIELD_NAMES),
        frames=Frames.of(frame_ids),
        frame=frame,
        row=np.arange(1, len(frame) + 1, dtype=np.int32),
        cls=cls,
        class_keys=class_keys,
        numbers=fields.numbers["bbox"],
        score=fields.numbers["score"],
        reading=Reading("xywh", classes=names),
    )


def _class_names(categories: list[Category]) -> dict[str, str]:
    """By rising id. Categories that share a name stay apart, as they do for COCO."""
    uses = Counter(category.name.casefold() for category in categories)
    return {
        _key(each.id): each.name if each.name and uses[each.name.casefold()] == 1 else f"{each.name} {each.id}".strip()
        for each in sorted(categories, key=lambda category: (isinstance(category.id, str), category.id))
    }


def _key(written: object) -> str:
    """7, 7.0 and "7" are one id."""
    return str(written).removesuffix(".0")


def _numbers(entries: Sequence[Struct], name: str) -> Floats:
    return as_floats(list(map(attrgetter(name), entries)))

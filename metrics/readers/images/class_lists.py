"""Names for the class numbers that detectors write: from a list beside the files, or as the labels count."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from bevlens.metrics.data.image_boxes import ImageBoxes
from bevlens.metrics.readers.conventions import by_number
from bevlens.metrics.readers.files.text_files import read_names, read_yaml
from bevlens.metrics.readers.grids.folders import counting_order
from bevlens.metrics.readers.images.columns import Columns, named_like
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.files import is_there

CLASS_LISTS = ("classes.txt", "obj.names", "classes.names")
DATA_FILES = ("data.yaml", "data.yml", "dataset.yaml", "dataset.yml")
VOC_CLASSES = (
    *("aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow", "diningtable", "dog"),
    *("horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor"),
)
_COCO_IDS = tuple(number for number in range(1, 91) if number not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83))
_MOST_VOTERS = 2_000


def class_names(source: Source) -> dict[str, str]:
    """For a folder of text files, whose numbers count from 0."""
    labels = source.labels_of("images", ImageBoxes)
    if labels is not None and all(name.isdecimal() for name in labels.classes):
        return {}
    if listed := next(filter(None, _lists_near(source.path.absolute())), None):
        return listed
    return {} if labels is None else _from_zero(labels)


def yaml_names(path: Path) -> dict[str, str]:
    """The `names` of an Ultralytics data file: a list, or a mapping from numbers."""
    names = read_yaml(path).get("names", [])
    names = by_number(names) if isinstance(names, list) else names
    if not isinstance(names, dict) or not all(isinstance(name, str) for name in names.values()):
        raise InputError("must be a list of class names, or a name for each number.", path, field="names")
    return {number: names[number].strip() for number in sorted(names, key=counting_order)}


def result_names(columns: Columns, labels: ImageBoxes, by_id: bool) -> tuple[dict[str, str], tuple[str, ...]]:
    """For COCO results, which hold bare numbers, with a warning if only the boxes told how they count.

    If they name images `by_id`, as COCO labels do, they use those labels' ids. Otherwise they may be Ultralytics',
    which counts a model's classes from 1, in older releases from 0, and on COCO itself by COCO's ids.
    """
    own, from_zero = labels.context.get("class_ids") or {}, _from_zero(labels)
    if by_id:
        return dict(own), ()
    written = {key for key in columns.class_keys if key.isdecimal()}
    if is_unnamed := all(name.isdecimal() for name in labels.classes):  # so the model may know further classes
        from_zero = {key: key for key in (*labels.classes, *written, *(str(int(key) - 1) for key in written - {"0"}))}
    numberings = {
        "from 1": {str(int(key) + 1): name for key, name in from_zero.items() if key.isdecimal()},
        "from 0": from_zero,
    }
    if own:
        numberings["as the labels' ids"] = dict(own)
    else:
        numberings["from 1, in the labels' alphabetical order"] = by_number(sorted(labels.classes), first=1)
    if is_unnamed or len(from_zero) == len(_COCO_IDS):
        by_coco = {str(each): from_zero.get(str(place), str(place)) for place, each in enumerate(_COCO_IDS)}
        numberings["by COCO's ids"] = by_coco
    fewest = min(len(written - names.keys()) for names in numberings.values())
    possible = {way: names for way, names in numberings.items() if len(written - names.keys()) == fewest}
    if len({tuple(map(names.get, written)) for names in possible.values()}) == 1:
        return next(iter(possible.values())), ()
    pairs = _overlapping_classes(columns, labels)
    way = max(possible, key=lambda way: sum(possible[way].get(key) == name for key, name in pairs))
    said = f"{columns.origin.path.name} does not say how it numbers classes. They are counted {way}, which fits best."
    return possible[way], (f"{said} To settle it, declare conventions.images.classes.",)


def _from_zero(labels: ImageBoxes) -> dict[str, str]:
    """COCO's ids start at 1 and have gaps, while detectors count from 0."""
    listed = labels.context.get("class_ids") or {}
    if "0" in listed:
        return dict(listed)
    is_voc = set(labels.classes) <= set(VOC_CLASSES)
    return by_number(list(listed.values()) or (VOC_CLASSES if is_voc else sorted(labels.classes)))


def _lists_near(folder: Path) -> Iterator[dict[str, str]]:
    """The root of a data set holds labels/, labels/val/ or valid/labels/."""
    above = [folder.parent.parent] if "labels" in (folder.name, folder.parent.name) else []
    for place in (folder, folder.parent, *above):
        yield from (by_number(read_names(place / name)) for name in CLASS_LISTS if is_there(place / name))
        yield from (yaml_names(place / name) for name in DATA_FILES if is_there(place / name))


def _overlapping_classes(columns: Columns, labels: ImageBoxes) -> list[tuple[str, str]]:
    """The written class and the label's class, wherever a well-scored prediction overlaps a label by over a half."""
    boxes = columns.declaring({"classes": {}}).boxes()
    boxes = boxes[np.argsort(-boxes.score, kind="stable")[: min(_MOST_VOTERS, 2 * len(labels))]]
    boxes = boxes.on_frames(labels.frames, labels.frames.locate(named_like(boxes.frames, labels))).aligned_with(labels)
    predicted, labelled = (pd.DataFrame({"frame": each.frame, "row": np.arange(len(each))}) for each in (boxes, labels))
    i, j = predicted.merge(labelled, on="frame")[["row_x", "row_y"]].to_numpy().T
    one, other = boxes.corners[i], labels.corners[j]
    shared = (np.minimum(one[:, 2:], other[:, 2:]) - np.maximum(one[:, :2], other[:, :2])).clip(0).prod(axis=1)
    overlaps = 3 * shared > boxes.area[i] + labels.area[j]
    return list(zip(boxes.class_names[i[overlaps]], labels.class_names[j[overlaps]], strict=True))

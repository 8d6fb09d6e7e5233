"""KITTI text files: a file per frame for objects, a file per sequence for tracking."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from bevlens.metrics.data.arrays import Ints
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.image_boxes import EDGES, ImageBoxes
from bevlens.metrics.data.objects import rows_of
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.boxes import frame_order
from bevlens.metrics.readers.boxes import toolkit_entries as toolkit
from bevlens.metrics.readers.boxes.kitti_columns import COLUMNS, IMAGE_COLUMNS, is_kitti, kitti_boxes
from bevlens.metrics.readers.boxes.text_rows import TextFiles, text_files
from bevlens.metrics.readers.files.text_files import TextLines, read_text
from bevlens.metrics.readers.images.columns import Columns, Reading, image_settings, table_of
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime import limits
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.memo import memoized

NAME = "KITTI"
IS_CACHED = True
OBJECT, TRACKING = "KITTI object", "KITTI tracking"
FRAME_RATE_HZ = 10
FRAMES = limits.Limit(2_000_000, "frames")
_LABEL_FOLDERS = ("label_2", "training/label_2", "label_02", "training/label_02")
_NUMBER = r"[ \t]+[-+.\d]\S*"
_ROW = re.compile(
    rf"^[ \t]*(?P<ids>\d+[ \t]+-?\d+[ \t]+)?[^\W\d][^\s:,;]*({_NUMBER}){{10,14}}(?P<score>{_NUMBER})?", re.M
)
_MMDET3D_FOLDER = "pred_instances_3d"


def recognises(source: Source) -> bool:
    return bool(_files(source).paths)


def files_of(source: Source) -> list[Path]:
    paths = _files(source).paths
    return paths if _labels_to_place_by(source) is None else toolkit.files_of(source, paths)


def settings_of(source: Source) -> object:
    lengths = _known_lengths(source) if _is_tracking(source) else None
    return lengths, None if _labels_to_place_by(source) is None else toolkit.settings_of(source), image_settings(source)


def read(source: Source) -> Boxes | ImageBoxes:
    folder, is_tracking = _files(source).folder, _is_tracking(source)
    first = 2 if is_tracking else 0
    rows = _files(source).rows(first + len(COLUMNS), source.is_labels, NAME)
    values = np.ones((len(rows.file), len(COLUMNS)), order="F")
    for place, name in enumerate(COLUMNS[:-1] if source.is_labels else COLUMNS):
        values[:, place] = rows.numbers(first + 1 + place, name)

    extra = {}
    if is_tracking:
        frames, frame = _sequences(rows, source)
        extra["track"] = rows.numbers(1, "track id", whole_from=-1).astype(np.int64)
    else:
        frames, frame = Frames.of(path.stem for path in rows.files), rows.file
    origin = Origin(
        folder,
        TRACKING if is_tracking else OBJECT,
        "boxes",
        None if (folder.absolute().parent / "label_all").is_dir() else "kitti",  # mmdet3d's conversion of Waymo
        lists_frames=True,
        holds_splits=True,
        file_pattern="{scene}.txt" if is_tracking else "{frame}.txt",
    )
    boxes = kitti_boxes(origin, frames, frame, rows.row, rows.names(first), values, extra)
    for name in IMAGE_COLUMNS:
        boxes.require_numbers(boxes.extra[name], [name])
    if _is_for_images(boxes, source):
        return _image_boxes(boxes, source)
    if (labels := _labels_to_place_by(source)) is None:
        return boxes
    boxes.check()  # while a message can still name the file by its frame
    return frame_order.by_number_or_position(boxes, labels, folder.absolute().name == _MMDET3D_FOLDER)


def _is_for_images(boxes: Boxes, source: Source) -> bool:
    """Tools that work in 2D fill the 3D columns with -1 or 0."""
    if source.task == "images" or ("images" in source.labels and "boxes" not in source.labels):
        return True
    is_flat = bool(len(boxes)) and bool((boxes.size <= 0).all())
    if is_flat and not source.is_labels and "images" not in source.labels:
        problem = "holds image boxes only: no size is above 0. To score them against the labels' image boxes, "
        raise InputError(f"{problem}give the labels as `images` under [labels] in bevlens.toml.", boxes.origin.path)
    return is_flat


def _image_boxes(boxes: Boxes, source: Source) -> ImageBoxes:
    columns = Columns(
        origin=replace(boxes.origin, task="images", protocol=None, field_names={}, z_is_floor=False),
        frames=boxes.frames,
        frame=boxes.frame,
        row=boxes.row,
        cls=boxes.cls,
        class_keys=boxes.classes,
        numbers=np.column_stack([boxes.extra[side] for side in EDGES]),
        score=boxes.score,
        reading=Reading("xyxy"),
        extra={name: boxes.extra[name] for name in ("truncated", "occluded") if source.is_labels},
    )
    return table_of(columns, source)


def _labels_to_place_by(source: Source) -> Boxes | None:
    """The labels, if these files are numbered as mmdet3d 1.x numbers them: by position, and not by frame."""
    labels = source.labels_of("boxes", Boxes)
    if not is_kitti(labels) or _is_tracking(source) or not source.path.is_dir():
        return None
    return labels if frame_order.is_counted([path.stem for path in _files(source).paths]) else None


@memoized()
def _files(source: Source) -> TextFiles:
    may_be_empty = source.has_labels_in(OBJECT, TRACKING) or is_kitti(source.labels_of("boxes", Boxes))
    subfolders = _LABEL_FOLDERS if source.is_labels else ("data", _MMDET3D_FOLDER)
    return text_files(source, subfolders, _ROW, may_be_empty)


def _is_tracking(source: Source) -> bool:
    row = _files(source).first_row
    return bool(row["ids"]) if row else source.has_labels_in(TRACKING)


def _sequences(rows: TextLines, source: Source) -> tuple[Frames, Ints]:
    """A frame without objects has no row, so a sequence's length comes from the seqmap or from the labels."""
    number = rows.numbers(0, "frame", whole_from=0).astype(np.int64)
    names, known = [path.stem for path in rows.files], _known_lengths(source)
    lengths = np.array([known.get(name, 0) for name in names], np.int64)
    np.maximum.at(lengths, rows.file, number + 1)
    FRAMES.check(sum(lengths.tolist()), _files(source).folder)
    scene, place = rows_of(lengths)
    ids = (f"{each:06d}" for each in (place - 1).tolist())
    frames = Frames.of(ids, np.array(names, object)[scene], extra={"time": (place - 1) / FRAME_RATE_HZ})
    return frames, ((np.cumsum(lengths) - lengths)[rows.file] + number).astype(np.int32)


def _seqmap(folder: Path) -> dict[str, int]:
    """The test split numbers its sequences from 0000 too, and has no labels."""
    homes = (folder, *folder.absolute().parents[:2])
    paths = [path for home in homes for path in sorted(home.glob("[!.]*.seqmap*"))]
    texts = (read_text(path) for path in paths[::-1] if path.is_file() and "test" not in path.name)
    entries = re.findall(r"^(\S+)[ \t]+\S+[ \t]+[0-9]+[ \t]+([0-9]{1,9})\s*$", "\n".join(texts), re.M)
    return {name: int(count) for name, count in entries}


def _known_lengths(source: Source) -> dict[str, int]:
    if source.is_labels:
        return _seqmap(_files(source).folder)
    if (labels := source.labels.get("boxes", source.labels.get("images"))) is None:
        return {}
    return dict(zip(labels.frames.scenes, np.bincount(labels.frames.scene_index).tolist(), strict=True))

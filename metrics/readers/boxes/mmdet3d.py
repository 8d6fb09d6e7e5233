"""mmdet3d's pickles: its infos, the results of a test, and those that it exports in KITTI's columns."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.boxes import frame_order, mmdet3d_infos
from bevlens.metrics.readers.boxes import toolkit_entries as toolkit
from bevlens.metrics.readers.boxes.frame_order import Order
from bevlens.metrics.readers.boxes.kitti_camera import ALL_ROUND, IN_CAMERA
from bevlens.metrics.readers.boxes.kitti_columns import is_kitti
from bevlens.metrics.readers.boxes.toolkit_entries import CENTER, CLASS_ORDER, SIZE, YAW, Entry, Pickled, names_of
from bevlens.metrics.readers.conventions import CLASS_NAMES, by_number
from bevlens.metrics.readers.files.pickles import Record, is_pickle, unpickled
from bevlens.metrics.readers.source import Source, check_side
from bevlens.metrics.runtime.errors import InputError

NAME = "mmdet3d pickle"
IS_CACHED, SLOWNESS = True, toolkit.SLOWNESS
files_of, settings_of = toolkit.files_of, toolkit.settings_of
FORMAT = "mmdet3d results"
_NESTINGS = ("pred_instances_3d", "pts_bbox", "img_bbox")


def recognises(source: Source) -> bool:
    holds_labels = _holds_labels(source.head) if is_pickle(source) else None
    if holds_labels is False and _is_for_lines(source):
        return False
    return holds_labels == source.is_labels if source.is_guess else holds_labels is not None


def read(source: Source) -> Boxes:
    content = unpickled(source)
    check_side(source, holds_labels=bool(_holds_labels(source.head)))
    if source.is_labels:
        if not isinstance(content, dict):
            raise InputError("infos are a dict, with the key infos or data_list.", source.path)
        if "infos" in content:
            return mmdet3d_infos.old_infos(content["infos"], source)
        return mmdet3d_infos.new_infos(content, source)
    labels = source.labels_of("boxes", Boxes)
    if labels is None:
        raise InputError("mmdet3d's results name no frames, so they need boxes as labels.", source.path)
    return (_exported if _is_exported(source.head) else _results)(listed_results(content), labels, source)


def listed_results(content: object) -> object:
    """The projects that build on BEVFormer keep the list under a key."""
    return content.get("bbox_results") if isinstance(content, dict) else content


def fields_of(result: Pickled) -> Any:
    """What the model gave for one frame."""
    return _fields(next((result[key] for key in _NESTINGS if key in result), result))


def _holds_labels(head: bytes) -> bool | None:
    if b"data_list" in head or (b"infos" in head and (b"lidar2ego_rotation" in head or b"lidar_path" in head)):
        return True
    return False if b"boxes_3d" in head or _is_exported(head) else None


def _is_for_lines(source: Source) -> bool:
    """MapTR's `boxes_3d` only frame its lines. VAD's are real, but cannot be placed without labelled boxes."""
    has_only_lines = "polylines" in source.labels and "boxes" not in source.labels
    is_vads = b"trajs_3d" in source.head or b"map_pts_3d" in source.head
    return bool(re.search(rb"(?<!map_)pts_3d", source.head)) or (is_vads and has_only_lines)


def _is_exported(head: bytes) -> bool:
    is_openpcdets = b"boxes_lidar" in head or b"annos" in head
    return b"rotation_y" in head and b"sample_id" in head and b"boxes_3d" not in head and not is_openpcdets


def _exported(results: object, labels: Boxes, source: Source) -> Boxes:
    """From `pklfile_prefix`. Each box has its frame's name in 0.x, and its frame's position in 1.x."""
    if not is_kitti(labels):
        raise InputError("holds boxes in KITTI's columns, so it needs labels in KITTI's layout.", source.path)

    def entry(result: Pickled) -> Entry:
        frame = names_of(result["sample_idx" if "sample_idx" in result else "sample_id"])
        return Entry(frame[0] if frame else "", names_of(result["name"]), toolkit.kitti_values(result, result["score"]))

    entries = toolkit.parsed(results, entry, source)
    counted = [replace(each, id=each.id or str(place)) for place, each in enumerate(entries)]
    boxes = toolkit.table_of(counted, Origin(source.path, FORMAT, "boxes"), "ego")
    if frame_order.is_counted(list(boxes.frames.ids)):
        return frame_order.by_number_or_position(boxes, labels, is_by_position=True)
    is_named = np.array([bool(each.id) for each in entries])
    named = labels.frames.locate(boxes.frames[is_named])
    for order in frame_order.orders_of(labels, len(entries)):
        if np.array_equal(order.frames[is_named], named):
            return frame_order.in_best_order(boxes, labels, [Order(order.frames)])
    if not is_named.all():
        problem = f"{np.count_nonzero(~is_named):,} of these results hold no box, and so name no frame."
        raise InputError(f"{problem} {frame_order.NEEDS_INFOS}.", source.path)
    return boxes


def _results(results: object, labels: Boxes, source: Source) -> Boxes:
    named, kinds, keys = _class_names(labels), set(), set()

    def entry(result: Pickled) -> Entry:
        found = fields_of(result)
        keys.add(key := "bboxes_3d" if "bboxes_3d" in found else "boxes_3d")
        boxes = found[key]
        kinds.add(boxes.kind if isinstance(boxes, Record) else "")
        values = toolkit.box_values(
            _fields(boxes)["tensor"] if isinstance(boxes, Record) else boxes, found["scores_3d"]
        )
        names = [named.get(number, number) for number in names_of(found["labels_3d"])]
        return Entry("", names, values, sweep=toolkit.path_of(result.get("lidar_path", "")))

    entries = toolkit.parsed(results, entry, source)
    origin, classes = Origin(source.path, FORMAT, "boxes", z_is_floor=True), tuple(named.values())
    if "CameraInstance3DBoxes" not in kinds:
        entries = entries if "bboxes_3d" in keys else _standard(entries, labels)  # that key is 1.x's
        lifted = list(map(toolkit.lifted, entries))
        boxes = toolkit.table_of(lifted, origin, "lidar", classes, guess_attributes=True, limit_ego_range=True)
    elif is_kitti(labels):
        boxes = toolkit.table_of(list(map(_from_camera, entries)), origin, "ego", classes, **{IN_CAMERA: True})
    else:
        raise InputError("holds boxes in a camera's frame. Give the submission that mmdet3d exports.", source.path)
    boxes = replace(boxes, context={**boxes.context, CLASS_NAMES: named})
    by_sweep, sweeps = _frames_by_sweep(labels), [each.sweep.rpartition("/")[2] for each in entries]
    if all(sweep in by_sweep for sweep in sweeps):
        return frame_order.in_best_order(boxes, labels, [Order(np.array([by_sweep[sweep] for sweep in sweeps]))])
    return frame_order.in_best_order(boxes, labels, frame_order.orders_of(labels, len(entries)))


def _standard(entries: list[Entry], labels: Boxes) -> list[Entry]:
    """From the convention of 0.x, if they are in it."""
    default = labels.context.get("has_old_boxes", False)
    # KITTI has no barriers: its small classes are longer than wide too.
    if not toolkit.has_old_boxes(entries, toolkit.has_old_boxes(entries, default, 0) if is_kitti(labels) else default):
        return entries
    # 0.x trains KITTI models to point backwards, and turns their boxes round only on export.
    turn = np.pi if is_kitti(labels) and ALL_ROUND not in labels.context else 0.0
    return [toolkit.standard(each, turn) for each in entries]


def _from_camera(entry: Entry) -> Entry:
    """From x right, y down and z forward, with the sizes as length, height and width."""
    values = entry.values.copy()
    values[:, CENTER] = values[:, [2, 0, 1]] * [1, -1, -1]
    values[:, SIZE], values[:, YAW] = values[:, [3, 5, 4]], -values[:, YAW] - np.pi / 2
    values[:, toolkit.VELOCITY] = np.nan
    return toolkit.lifted(replace(entry, values=values))


def _class_names(labels: Boxes) -> dict[str, str]:
    """Those of the infos, or else the data set's usual ones."""
    is_lyft = labels.space == "world" and set(labels.classes) <= set(CLASS_ORDER["lyft"])
    usual = CLASS_ORDER.get(labels.origin.protocol or ("lyft" if is_lyft else ""), ())
    return (labels.origin.format.endswith("infos") and labels.context.get(CLASS_NAMES)) or by_number(usual)


def _fields(value: object) -> Any:
    return value.fields if isinstance(value, Record) else value


def _frames_by_sweep(labels: Boxes) -> dict[str, int]:
    """Each labelled frame by the name of its lidar file; nothing if those names repeat."""
    frames = labels.frames
    if captures := labels.context.get("captures"):
        files = list(zip(captures.frame_id, captures.file, strict=True))
    else:
        files = list(labels.context.get("sweeps", {}).items()) or [(name, f"{name}.bin") for name in frames.ids]
    position = {name: index for index, name in enumerate(frames.ids)}
    known = [(file.rpartition("/")[2], position[frame]) for frame, file in files if file and frame in position]
    return dict(known) if len(position) == len(frames) and len(dict(known)) == len(set(known)) else {}

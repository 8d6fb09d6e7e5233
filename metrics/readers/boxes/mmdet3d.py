"""mmdet3d's pickles: its infos, the results of a test, and those that it exports in KITTI's columns."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.poses import pose_matrices
from bevlens.metrics.readers.boxes import frame_order
from bevlens.metrics.readers.boxes import toolkit_entries as toolkit
from bevlens.metrics.readers.boxes.kitti_columns import ALL_ROUND, IMAGE_SIZE, IN_CAMERA, TYPES, Calibration, is_kitti
from bevlens.metrics.readers.boxes.toolkit_entries import CLASS_ORDER, SIZE, YAW, Entry, Pickled, names_of, numbers
from bevlens.metrics.readers.conventions import CLASS_NAMES, by_number
from bevlens.metrics.readers.files.pickles import Record, is_pickle, unpickled
from bevlens.metrics.readers.source import Source, check_side
from bevlens.metrics.runtime.errors import InputError

NAME = "mmdet3d pickle"
IS_CACHED, SLOWNESS = True, toolkit.SLOWNESS
files_of, settings_of = toolkit.files_of, toolkit.settings_of
RESULTS = "mmdet3d results"
INFOS = "mmdet3d infos"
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
        return _old_infos(content["infos"], source) if "infos" in content else _new_infos(content, source)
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
    boxes = toolkit.table_of(counted, Origin(source.path, RESULTS, "boxes"), "ego")
    if frame_order.is_counted(list(boxes.frames.ids)):
        return frame_order.by_number_or_position(boxes, labels, is_by_position=True)
    is_named = np.array([bool(each.id) for each in entries])
    named = labels.frames.locate(boxes.frames[is_named])
    for order in frame_order.orders_of(labels, len(entries)):
        if np.array_equal(order.frames[is_named], named):
            return frame_order.placed(boxes, labels, order.frames)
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
        rows = _fields(boxes)["tensor"] if isinstance(boxes, Record) else boxes
        values = toolkit.box_values(rows, found["scores_3d"])
        names = [named.get(number, number) for number in names_of(found["labels_3d"])]
        return Entry("", names, values, sweep=toolkit.path_of(result.get("lidar_path", "")))

    entries = toolkit.parsed(results, entry, source)
    origin, classes = Origin(source.path, RESULTS, "boxes", z_is_floor=True), tuple(named.values())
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
        return frame_order.placed(boxes, labels, np.array([by_sweep[sweep] for sweep in sweeps]))
    return frame_order.in_best_order(boxes, labels)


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
    values[:, toolkit.CENTER] = values[:, [2, 0, 1]] * [1, -1, -1]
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


def _old_infos(infos: object, source: Source) -> Boxes:
    """Those of 0.x, for nuScenes and Lyft."""

    def entry(info: Pickled) -> Entry:
        world_from_ego, ego_from_lidar = (
            pose_matrices(numbers(info[f"{name}_translation"], 1, 3), numbers(info[f"{name}_rotation"], 1, 4))[0]
            for name in ("ego2global", "lidar2ego")
        )
        return toolkit.nuscenes_entry(info, 1e-6 * float(info["timestamp"]), world_from_ego, ego_from_lidar)

    entries = toolkit.parsed(infos, entry, source)
    if is_old := toolkit.has_old_boxes(entries, default=False):
        entries = list(map(toolkit.standard, entries))
    entries = toolkit.parsed(entries, lambda each: toolkit.in_world(each, yaw_is_projected=False), source)
    # Lyft's infos count no points.
    protocol = "nuscenes" if "lidar_points" in entries[0].extra and toolkit.has_nuscenes_classes(entries) else None
    origin = Origin(source.path, INFOS, "boxes", protocol, lists_frames=True)
    return toolkit.table_of(entries, origin, "world", has_old_boxes=is_old, floats_per_point=toolkit.NUSCENES_FLOATS)


def _new_infos(content: Pickled, source: Source) -> Boxes:
    """Those of 1.x."""
    about = content.get("metainfo")
    about = about if isinstance(about, dict) else {}
    data_set = str(about.get("dataset", about.get("DATASET", ""))).lower()
    if data_set == "waymo":
        raise InputError("mmdet3d scores Waymo against gt.bin, not against its infos. Give that file.", source.path)
    named, floats = _listed_classes(about, data_set), set()

    def entry(info: Pickled) -> Entry:
        boxes, lidar = info["instances"], info.get("lidar_points", {})
        columns = {name: [box[name] for box in boxes] for name in (boxes[0] if boxes else ())}
        is_camera = "Tr_velo_to_cam" in lidar
        lookup = named | {"-1": "DontCare" if is_camera else "other"}
        written = names_of([box["bbox_label_3d" if "bbox_label_3d" in box else "bbox_label"] for box in boxes])
        sweep = toolkit.path_of(lidar.get("lidar_path", ""))
        floats.add(int(lidar.get("num_pts_feats", 0)))
        found = Entry(
            str(info["token"] if "token" in info else toolkit.stem_of(sweep) or info["sample_idx"]),
            [lookup.get(number, number) for number in written],
            toolkit.box_values([box["bbox_3d"] for box in boxes], velocity=columns.get("velocity")),
            extra=toolkit.point_counts(columns if boxes else {"num_lidar_pts": [], "num_radar_pts": []}),
            sweep=sweep,
        )
        if is_camera:
            return _kitti_info(info, found)
        is_like_nuscenes = data_set in ("nuscenes", "lyft") or ("token" in info and "ego2global" in info)
        # mmdet3d's box class, which a custom data set fills as it is, takes z for the floor.
        return _nuscenes_info(info, found) if is_like_nuscenes else toolkit.lifted(found)

    entries = toolkit.parsed(content.get("data_list"), entry, source)
    if len({each.id for each in entries}) < len(entries) == len({each.sweep for each in entries}):
        entries = [replace(each, scene=each.sweep.rpartition("/")[0]) for each in entries]
    in_world = entries[0].world_from_ego is not None
    is_nuscenes = in_world and data_set in ("nuscenes", "") and toolkit.has_nuscenes_classes(entries)
    origin = Origin(
        source.path,
        INFOS,
        "boxes",
        "kitti" if entries[0].calibration else "nuscenes" if is_nuscenes else None,
        lists_frames=True,
        warnings=(toolkit.NO_RACKS,) if is_nuscenes else (),
        z_is_floor=not in_world,
    )
    context = {CLASS_NAMES: named, **({"floats_per_point": max(floats)} if max(floats) else {})}
    return toolkit.table_of(entries, origin, "world" if in_world else "ego", (), **context)


def _listed_classes(about: Pickled, data_set: str) -> dict[str, str]:
    listed = about.get("categories", about.get("classes"))
    if isinstance(listed, dict):
        return {str(number): str(name) for name, number in listed.items()}
    if isinstance(listed, list | tuple):
        return by_number(list(map(str, listed)))
    return by_number(TYPES if data_set == "kitti" else CLASS_ORDER.get(data_set, ()))


def _nuscenes_info(info: Pickled, boxes: Entry) -> Entry:
    entry = replace(
        boxes,
        time_s=float(info["timestamp"]),
        world_from_ego=numbers(info["ego2global"], 4, 4),
        ego_from_lidar=numbers(info["lidar_points"]["lidar2ego"], 4, 4),
    )
    return toolkit.in_world(entry, yaw_is_projected=False)


def _kitti_info(info: Pickled, boxes: Entry) -> Entry:
    camera, values = info["images"]["CAM2"], boxes.values
    columns = {name: [box[name] for box in info["instances"]] for name in ("truncated", "occluded", "alpha", "bbox")}
    places = {"location": values[:, :3], "dimensions": values[:, SIZE], "rotation_y": values[:, YAW]}
    size = (float(camera.get("width", IMAGE_SIZE[0])), float(camera.get("height", IMAGE_SIZE[1])))
    return replace(
        boxes,
        values=toolkit.kitti_values(columns | places, 1.0),
        calibration=Calibration(numbers(camera["lidar2cam"], 4, 4), numbers(camera["cam2img"], -1, 4)[[0, 1, 2]], size),
    )

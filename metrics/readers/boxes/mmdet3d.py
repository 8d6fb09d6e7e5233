"""mmdet3d's infos, old and new, and its results."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.poses import pose_matrices
from bevlens.metrics.readers.boxes import toolkit_entries as toolkit
from bevlens.metrics.readers.boxes.kitti_columns import IMAGE_SIZE, Calibration, is_kitti
from bevlens.metrics.readers.boxes.toolkit_entries import SCORE, SIZE, YAW, Entry, Pickled, names_of, numbers
from bevlens.metrics.readers.files.pickles import Record, is_pickle, unpickled
from bevlens.metrics.readers.source import Source, check_side
from bevlens.metrics.runtime.errors import InputError

NAME = "mmdet3d pickle"
IS_CACHED, SLOWNESS = True, toolkit.SLOWNESS
files_of, settings_of = toolkit.files_of, toolkit.settings_of
# What a class number means unless the training config says otherwise.
CLASS_ORDER = {
    "nuscenes": (
        *("car", "truck", "trailer", "bus", "construction_vehicle"),
        *("bicycle", "motorcycle", "pedestrian", "traffic_cone", "barrier"),
    ),
    "kitti": ("Pedestrian", "Cyclist", "Car"),
    "waymo": ("vehicle", "pedestrian", "cyclist"),
}
_KITTI_TYPES = (*CLASS_ORDER["kitti"], "Van", "Truck", "Person_sitting", "Tram", "Misc")
_NESTINGS = ("pred_instances_3d", "pts_bbox", "img_bbox")
_VEHICLE_M = 3.0  # anything this big is longer than wide
_FRAMES_TRIED = 100


def recognises(source: Source) -> bool:
    holds_labels = _holds_labels(source.head) if is_pickle(source) else None
    return holds_labels == source.is_labels if source.is_guess else holds_labels is not None


def read(source: Source) -> Boxes:
    content = unpickled(source)
    check_side(source, holds_labels=bool(_holds_labels(source.head)))
    if not source.is_labels:
        return _results(content, source)
    if not isinstance(content, dict):
        raise InputError("infos are a dict, with the key infos or data_list.", source.path)
    return _old_infos(content["infos"], source) if "infos" in content else _new_infos(content, source)


def _holds_labels(head: bytes) -> bool | None:
    if b"data_list" in head or (b"infos" in head and (b"lidar2ego_rotation" in head or b"lidar_path" in head)):
        return True
    return False if b"boxes_3d" in head else None


def _old_infos(infos: object, source: Source) -> Boxes:
    def entry(info: Pickled) -> Entry:
        world_from_ego, ego_from_lidar = (
            pose_matrices(numbers(info[f"{name}_translation"], 1, 3), numbers(info[f"{name}_rotation"], 1, 4))[0]
            for name in ("ego2global", "lidar2ego")
        )
        return Entry(
            str(info["token"]),
            names_of(info["gt_names"]),
            toolkit.box_values(info["gt_boxes"], velocity=info.get("gt_velocity")),
            extra=toolkit.point_counts(info),
            time_s=1e-6 * float(info["timestamp"]),
            world_from_ego=world_from_ego,
            ego_from_lidar=ego_from_lidar,
        )

    entries = toolkit.parsed(infos, entry, source)
    is_old = _has_old_boxes(entries, default=False)
    entries = toolkit.parsed(
        entries, lambda each: toolkit.in_world(_standard(each, is_old), yaw_is_projected=False), source
    )
    protocol = "nuscenes" if "lidar_points" in entries[0].extra else None  # Lyft's infos count no points
    origin = Origin(source.path, "mmdet3d infos", "boxes", protocol, lists_frames=True)
    return toolkit.table_of(entries, origin, "world", has_old_boxes=is_old)


def _new_infos(content: Mapping[str, Any], source: Source) -> Boxes:
    about = content.get("metainfo")
    about = about if isinstance(about, dict) else {}
    data_set = str(about.get("dataset", about.get("DATASET", ""))).lower()
    categories = about.get("categories")
    default = _KITTI_TYPES if data_set == "kitti" else CLASS_ORDER.get(data_set, ())
    named = _by_number(default)
    if isinstance(categories, dict):
        named = {str(number): str(name) for name, number in categories.items()}
    if data_set == "waymo":
        raise InputError("mmdet3d scores Waymo against gt.bin, not against its infos. Give that file.", source.path)

    def entry(info: Pickled) -> Entry:
        boxes = info["instances"]
        columns = {name: [box[name] for box in boxes] for name in (boxes[0] if boxes else ())}
        is_camera = "Tr_velo_to_cam" in info["lidar_points"]
        lookup = named | {"-1": "DontCare" if is_camera else "other"}
        names = [lookup.get(number, number) for number in names_of([box["bbox_label_3d"] for box in boxes])]
        extra = toolkit.point_counts(columns if boxes else {"num_lidar_pts": [], "num_radar_pts": []})
        values = toolkit.box_values([box["bbox_3d"] for box in boxes], velocity=columns.get("velocity"))
        return (_kitti_info if is_camera else _nuscenes_info)(info, Entry("", names, values, extra=extra))

    entries = toolkit.parsed(content.get("data_list"), entry, source)
    protocol = "kitti" if entries[0].calibration else "nuscenes" if data_set in ("nuscenes", "") else None
    warnings = (toolkit.NO_RACKS,) if protocol == "nuscenes" else ()
    origin = Origin(source.path, "mmdet3d infos", "boxes", protocol, lists_frames=True, warnings=warnings)
    return toolkit.table_of(entries, origin, "world", class_names=named)


def _nuscenes_info(info: Pickled, boxes: Entry) -> Entry:
    entry = replace(
        boxes,
        id=str(info["token"]),
        time_s=float(info["timestamp"]),
        world_from_ego=numbers(info["ego2global"], 4, 4),
        ego_from_lidar=numbers(info["lidar_points"]["lidar2ego"], 4, 4),
    )
    return toolkit.in_world(entry, yaw_is_projected=False)


def _kitti_info(info: Pickled, boxes: Entry) -> Entry:
    camera, lidar, values = info["images"]["CAM2"], info["lidar_points"], boxes.values
    columns = {name: [box[name] for box in info["instances"]] for name in ("truncated", "occluded", "alpha", "bbox")}
    places = {"location": values[:, :3], "dimensions": values[:, SIZE], "rotation_y": values[:, YAW]}
    size = (float(camera.get("width", IMAGE_SIZE[0])), float(camera.get("height", IMAGE_SIZE[1])))
    return replace(
        boxes,
        id=PurePosixPath(lidar["lidar_path"]).stem,
        values=toolkit.kitti_values(columns | places, 1.0),
        calibration=Calibration(numbers(camera["lidar2cam"], 4, 4), numbers(camera["cam2img"], -1, 4)[[0, 1, 2]], size),
    )


def _results(results: object, source: Source) -> Boxes:
    labels = source.labels_of("boxes", Boxes)
    if labels is None:
        raise InputError("mmdet3d's results name no frames, so they need boxes as labels.", source.path)
    named, kinds = _class_names(labels, source), set()

    def entry(result: Pickled) -> Entry:
        found = _fields(next((result[key] for key in _NESTINGS if key in result), result))
        boxes = found["bboxes_3d" if "bboxes_3d" in found else "boxes_3d"]
        kinds.add(boxes.kind if isinstance(boxes, Record) else "")
        values = toolkit.box_values(
            _fields(boxes)["tensor"] if isinstance(boxes, Record) else boxes, found["scores_3d"]
        )
        names = [named.get(number, number) for number in names_of(found["labels_3d"])]
        return Entry(PurePosixPath(result.get("lidar_path", "")).name, names, values)

    entries = toolkit.parsed(results, entry, source)
    in_lidar = "CameraInstance3DBoxes" not in kinds
    if in_lidar:
        is_old = _has_old_boxes(entries, default=labels.context.get("has_old_boxes", False))
        entries = [_lifted(_standard(each, is_old)) for each in entries]
    elif not is_kitti(labels):
        raise InputError("holds boxes in a camera's frame. Give the submission that mmdet3d exports.", source.path)
    frames, warnings = _frames_of(entries, labels, source)
    ids, scenes = labels.frames.ids[frames], labels.frames.scene[frames]
    entries = [replace(each, id=name, scene=scene) for each, name, scene in zip(entries, ids, scenes, strict=True)]
    if is_kitti(labels):
        entries = toolkit.seen_by_camera(entries, labels, in_lidar)
    origin = Origin(source.path, "mmdet3d results", "boxes", warnings=warnings, z_is_floor=True)
    return toolkit.table_of(
        entries, origin, "lidar", tuple(named.values()), guess_attributes=True, limit_ego_range=True
    )


def _class_names(labels: Boxes, source: Source) -> dict[str, str]:
    """A number whose name is declared in bevlens.toml stays a number until conventions are applied."""
    named = labels.context.get("class_names") or _by_number(CLASS_ORDER.get(labels.origin.protocol or "", ()))
    given = source.conventions.get("boxes", {}).get("classes")
    declared = _by_number(given) if isinstance(given, list) else given if isinstance(given, dict) else {}
    return {number: number if number in declared else name for number, name in named.items()}


def _fields(value: object) -> Any:
    return value.fields if isinstance(value, Record) else value


def _by_number(names: Sequence[str]) -> dict[str, str]:
    return {str(number): name for number, name in enumerate(names)}


def _has_old_boxes(entries: Sequence[Entry], default: bool) -> bool:
    """Nothing marks the convention of 0.x, but its vehicles are wider than long."""
    first, second, _ = np.concatenate([entry.values[:, SIZE] for entry in entries]).T
    big = np.maximum(first, second) > _VEHICLE_M
    return bool((second > first)[big].mean() > 0.5) if big.any() else default


def _standard(entry: Entry, is_old: bool) -> Entry:
    if not is_old:
        return entry
    values = entry.values.copy()
    values[:, SIZE], values[:, YAW] = values[:, [4, 3, 5]], -values[:, YAW] - np.pi / 2
    return replace(entry, values=values)


def _lifted(entry: Entry) -> Entry:
    """A result's z is that of its bottom face."""
    values = entry.values.copy()
    values[:, 2] += values[:, 5] / 2
    return replace(entry, values=values)


def _frames_of(entries: Sequence[Entry], labels: Boxes, source: Source) -> tuple[Ints, tuple[str, ...]]:
    """The labelled frame of each result, and a warning if the pairing is a guess."""
    by_file = _frames_by_lidar_file(labels)
    if all(entry.id in by_file for entry in entries):
        return np.array([by_file[entry.id] for entry in entries]), ()
    if len(entries) != len(labels.frames):
        raise InputError(
            f"these {len(entries):,} results name no frames, and the labels hold {len(labels.frames):,}. Give the "
            "infos that the model was tested on as labels, or the files that mmdet3d exports as predictions.",
            source.path,
        )
    # mmdet3d 0.x sorts nuScenes infos by time before it tests, and 1.x does not. The boxes tell which it was.
    orders = [np.arange(len(entries))]
    if labels.space == "world" and "time" in labels.frames.extra:
        orders.append(np.argsort(labels.frames.extra["time"], kind="stable"))
    order = max(orders, key=lambda order: _fit(entries, labels, order)) if len(orders) > 1 else orders[0]
    if order is orders[0] and labels.origin.format.endswith("infos"):
        return order, ()
    how = "the labels' order" if order is orders[0] else "order of time"
    return order, (f"mmdet3d's results name no frames, so they were paired with the labelled frames in {how}.",)


def _frames_by_lidar_file(labels: Boxes) -> dict[str, int]:
    position = {name: index for index, name in enumerate(labels.frames.ids)}
    if captures := labels.context.get("captures"):
        files = zip(captures.file, captures.frame_id, strict=True)
        return {file.rpartition("/")[2]: position[frame] for file, frame in files if file and frame in position}
    return {} if labels.frames.has_scenes else {f"{name}.bin": index for name, index in position.items()}


def _fit(entries: Sequence[Entry], labels: Boxes, order: Ints) -> int:
    """In how many of a few frames the best result lies on a label."""
    frames, hits = labels.frames, 0
    if frames.world_from_ego is None or frames.ego_from_lidar is None:
        return 0
    for place in range(0, len(entries), 1 + len(entries) // _FRAMES_TRIED):
        values, frame = entries[place].values, order[place]
        if len(values):
            best: Floats = np.append(values[values[:, SCORE].argmax(), :3], 1)
            spot = frames.world_from_ego[frame] @ frames.ego_from_lidar[frame] @ best
            hits += bool((np.linalg.norm(labels.center[labels.by_frame[frame], :2] - spot[:2], axis=1) < 1).any())
    return hits

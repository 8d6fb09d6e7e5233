"""OpenPCDet's infos and `result.pkl`. mmdet3d 0.x writes its KITTI and Waymo infos the same way."""

from dataclasses import replace

import numpy as np

from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.poses import inverted
from bevlens.metrics.readers.boxes import toolkit_entries as toolkit
from bevlens.metrics.readers.boxes.kitti_columns import ALL_ROUND, IMAGE_SIZE, Calibration, is_kitti
from bevlens.metrics.readers.boxes.toolkit_entries import Entry, Pickled, names_of, numbers
from bevlens.metrics.readers.conventions import CLASS_NAMES, by_number
from bevlens.metrics.readers.files.pickles import is_pickle, unpickled
from bevlens.metrics.readers.source import Source, check_side
from bevlens.metrics.readers.unrecognised import plain_route
from bevlens.metrics.runtime.errors import InputError

NAME = "OpenPCDet pickle"
IS_CACHED, SLOWNESS = True, toolkit.SLOWNESS
files_of, settings_of = toolkit.files_of, toolkit.settings_of
NOT_WAYMOS = "These are mmdet3d's infos for Waymo, which imply no benchmark. For Waymo's metrics, give gt.bin."
_WAYMO_CONTEXT = {ALL_ROUND: True, CLASS_NAMES: by_number(["Car", "Pedestrian", "Cyclist"]), "floats_per_point": 6}


def recognises(source: Source) -> bool:
    """As the last reader of pickles, it takes any that was named, to say what is wrong with it."""
    return is_pickle(source) and (not source.is_guess or _holds_labels(source.head) == source.is_labels)


def read(source: Source) -> Boxes:
    content, holds_labels = unpickled(source), _holds_labels(source.head)
    if holds_labels is None:
        problem = "this pickle holds no infos or results of mmdet3d or OpenPCDet."
        raise InputError(f"{problem} {plain_route(source)}", source.path)
    check_side(source, holds_labels=holds_labels)
    return _labels(content, source) if source.is_labels else _results(content, source)


def _holds_labels(head: bytes) -> bool | None:
    if b"car_from_global" in head or (b"annos" in head and b"point_cloud" in head):
        return True
    return False if b"boxes_lidar" in head and b"score" in head else None


def _labels(content: object, source: Source) -> Boxes:
    infos = content if isinstance(content, list | tuple) else []
    entries = toolkit.parsed(infos, _info, source)
    first, origin = entries[0], Origin(source.path, "OpenPCDet infos", "boxes", lists_frames=True)
    if first.world_from_ego is not None:
        if "ref_to_car" not in infos[0] and toolkit.has_nuscenes_classes(entries):  # only Lyft's have that key
            origin = replace(origin, protocol="nuscenes", warnings=(toolkit.NO_RACKS,))
        return toolkit.table_of(entries, origin, "world", floats_per_point=toolkit.NUSCENES_FLOATS)
    if first.calibration is None:
        return toolkit.table_of(entries, replace(origin, protocol="waymo" if first.scene else None), "ego")
    if _is_waymos(infos[0]):
        origin = replace(origin, format="mmdet3d infos", warnings=(NOT_WAYMOS,))
        return toolkit.table_of(entries, origin, "ego", (), **_WAYMO_CONTEXT)
    return toolkit.table_of(entries, replace(origin, protocol="kitti", holds_splits=True), "ego")


def _is_waymos(info: Pickled) -> bool:
    """mmdet3d converts Waymo to KITTI's layout, with a fifth camera and a pose."""
    return "P4" in info["calib"] or "pose" in info


def _nuscenes_info(info: Pickled) -> Entry:
    poses = (inverted(numbers(info[name], 4, 4)) for name in ("car_from_global", "ref_from_car"))
    entry = toolkit.nuscenes_entry(info, float(info["timestamp"]) if "timestamp" in info else None, *poses)
    return toolkit.in_world(entry, yaw_is_projected=True)


def _info(info: Pickled) -> Entry:
    if "car_from_global" in info:
        return _nuscenes_info(info)
    columns, cloud = info["annos"], info["point_cloud"]
    names, extra = names_of(columns["name"]), toolkit.point_counts(columns)
    if "calib" in info and "location" in columns:
        frame = str(cloud["lidar_idx"]) if "lidar_idx" in cloud else toolkit.stem_of(cloud["velodyne_path"])
        shape = info.get("image", {}).get("image_shape", IMAGE_SIZE[::-1])
        front = {"P2": info["calib"]["P0"]} if _is_waymos(info) and "P0" in info["calib"] else {}
        calibration = Calibration.of({**info["calib"], **front}, (shape[1], shape[0]))
        return Entry(frame, names, toolkit.kitti_values(columns, 1.0), extra=extra, calibration=calibration)
    frame, scene = _place(info) if "frame_id" in info else (str(cloud["lidar_idx"]), "")
    if scene and "difficulty" in columns:
        extra["level"] = numbers(columns["difficulty"])
    return Entry(frame, names, toolkit.box_values(columns["gt_boxes_lidar"]), scene, extra)


def _place(entry: Pickled) -> tuple[str, str]:
    """The frame and scene, under the data set's own names where the entry has them."""
    metadata = entry.get("metadata") or {}
    if "context_name" in metadata:
        return str(metadata["timestamp_micros"]), str(metadata["context_name"])
    return str(metadata["token"] if "token" in metadata else entry["frame_id"]), ""


def _results(results: object, source: Source) -> Boxes:
    labels = source.labels_of("boxes", Boxes)

    def entry(result: Pickled) -> Entry:
        score = result["score"]
        if is_kitti(labels) and "location" in result:
            values = toolkit.kitti_values(result, score)
        else:
            values = toolkit.box_values(result["boxes_lidar"], score)
        frame, scene = _place(result)
        if np.ndim(score) != 1:
            raise ValueError("it needs a score for each box")
        return Entry(frame, names_of(result["name"]), values, scene)

    entries = toolkit.parsed(results, entry, source)
    return toolkit.table_of(entries, Origin(source.path, "OpenPCDet results", "boxes"), "lidar", guess_attributes=True)

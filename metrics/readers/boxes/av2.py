"""Argoverse 2: an `annotations.feather` per log, and one Feather file of detections."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from bevlens.metrics.data.arrays import Column, Floats, Groups, Ints, Strings
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.frames import Frames, logged_frames
from bevlens.metrics.data.objects import rows_of
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.poses import inverted, pose_matrices, yaw_of
from bevlens.metrics.readers.files.arrow_files import numbers, read_feather
from bevlens.metrics.readers.sensors.av2_map import drivable_areas, map_file
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.files import is_there
from bevlens.metrics.runtime.parallel import thread_map

NAME = "Argoverse 2"
IS_CACHED = True
ANNOTATIONS, POSES = "annotations.feather", "city_SE3_egovehicle.feather"
CENTER, SIZE, ROTATION = ("tx_m", "ty_m", "tz_m"), ("length_m", "width_m", "height_m"), ("qw", "qx", "qy", "qz")
FIELD_NAMES = dict(zip(("x", "y", "z", "length", "width", "height"), CENTER + SIZE, strict=True)) | {"yaw": "qw"}
_NUMBER, _NAME = pa.float64(), pa.large_string()
_POSE_COLUMNS = {"timestamp_ns": pa.int64(), **dict.fromkeys(CENTER + ROTATION, _NUMBER)}
_BOX_COLUMNS = {**_POSE_COLUMNS, **dict.fromkeys(SIZE, _NUMBER), "category": _NAME}
_OPTIONAL = {"log_id": _NAME, "track_uuid": _NAME, "track_id": _NAME, "num_interior_pts": _NUMBER}


class Log(NamedTuple):
    """Where the vehicle drove. Labels keep one for each log that has poses, as `context["logs"]`."""

    timestamps_ns: Ints
    poses: Floats  # (n, 7): the translation and the quaternion
    drivable_areas: list[Floats]  # in the city's frame; none without a map

    def city_from_ego(self, frame_ids: Strings) -> Floats:
        """(n, 4, 4), NaN for a frame without a pose."""
        row_of = {str(time): row for row, time in enumerate(self.timestamps_ns.tolist())}
        poses = np.vstack([self.poses, np.full(7, np.nan)])[[row_of.get(name, -1) for name in frame_ids]]
        return pose_matrices(poses[:, :3], poses[:, 3:])

    def travel(self, start_ns: int, end_ns: int) -> Floats:
        """From the ego frame at one time to the ego frame at another, by the nearest poses."""
        poses = self.poses[[np.abs(self.timestamps_ns - time).argmin() for time in (start_ns, end_ns)]]
        start, end = pose_matrices(poses[:, :3], poses[:, 3:])
        return np.asarray(inverted(end) @ start)


def recognises(source: Source) -> bool:
    if source.path.is_dir():
        return source.is_labels and bool(_box_files(source.path))
    head = source.head
    is_boxes = head.startswith(b"ARROW1") and b"tx_m" in head and b"length_m" in head
    return is_boxes and not (source.is_guess and (b"\x05\0\0\0score" in head) == source.is_labels)


def files_of(source: Source) -> list[Path]:
    paths = _box_files(source.path)
    beside = [file for path in paths if source.is_labels for file in (path.with_name(POSES), map_file(path.parent))]
    return paths + [file for file in beside if file and is_there(file)]


def read(source: Source) -> Boxes:
    paths = _box_files(source.path)
    wanted = _BOX_COLUMNS | ({} if source.is_labels else {"score": _NUMBER, "log_id": _NAME})
    tables = list(thread_map(lambda path: read_feather(path, wanted, _OPTIONAL), paths))
    shared = [name for name in tables[0].column_names if all(name in each.column_names for each in tables)]
    table = pa.concat_tables(each.select(shared) for each in tables)
    file, row = rows_of([len(each) for each in tables])

    logs = [path.absolute().parent.name for path in paths]
    log = _categorical(table["log_id"]) if "log_id" in shared else pd.Categorical.from_codes(file, pd.Index(logs))
    frames, frame = logged_frames(log.codes, list(log.categories), table["timestamp_ns"].to_numpy(), 1e-9)
    posed = [path.absolute().parent for path in paths if source.is_labels and path.with_name(POSES).is_file()]
    drives = {folder.name: drive for folder, drive in zip(posed, thread_map(_log, posed), strict=True)}
    category, rotation = _categorical(table["category"]), numbers(table, ROTATION)
    tracks = [name for name in ("track_uuid", "track_id") if name in shared]
    extra: dict[str, Column] = {"track": _categorical(table[tracks[0]])} if tracks else {}
    if source.is_labels and "num_interior_pts" in shared:
        extra["lidar_points"] = table["num_interior_pts"].to_numpy()
    per_log = source.path.is_dir() and paths[0].parent != source.path
    path = paths[0].parent.parent if per_log else paths[0]
    pattern = f"{{scene}}/{ANNOTATIONS}" if per_log else ""
    return Boxes(
        origin=Origin(path, NAME, "boxes", "av2", file_pattern=pattern, field_names=FIELD_NAMES),
        frames=_with_poses(frames, drives),
        classes=tuple(category.categories),
        frame=frame,
        cls=category.codes.astype(np.int32),
        score=np.ones(len(table)) if source.is_labels else table["score"].to_numpy().copy(),
        row=row,
        center=numbers(table, CENTER),
        size=numbers(table, SIZE),
        yaw=yaw_of(rotation),
        quaternion=rotation,
        extra=extra,
        context={"logs": drives},
    )


def _box_files(path: Path) -> list[Path]:
    """A file, or the annotation files of a log, of a split, or of the validation split in a whole download."""
    if (lone := path / ANNOTATIONS if path.is_dir() else path).is_file():
        return [lone]
    found = (sorted((path / split).glob(f"*/{ANNOTATIONS}")) for split in ("", "val", "sensor/val"))
    return next(filter(None, found), [])


def _categorical(column: pa.ChunkedArray) -> pd.Categorical:
    coded = column.dictionary_encode().combine_chunks()
    return pd.Categorical.from_codes(coded.indices.to_numpy(), pd.Index(coded.dictionary.to_pandas()))


def _log(folder: Path) -> Log:
    table, path = read_feather(folder / POSES, _POSE_COLUMNS), map_file(folder)
    areas = [area for area in (drivable_areas(path) if path else []) if len(area)]
    return Log(table["timestamp_ns"].to_numpy(), numbers(table, CENTER + ROTATION), areas)


def _with_poses(frames: Frames, logs: Mapping[str, Log]) -> Frames:
    """Only if every frame has one."""
    if not len(frames) or not set(frames.scenes) <= set(logs):
        return frames
    poses, members = np.empty((len(frames), 4, 4)), Groups(frames.scene_index, len(frames.scenes))
    for scene, name in enumerate(frames.scenes):
        poses[members[scene]] = logs[name].city_from_ego(frames.ids[members[scene]])
    return replace(frames, world_from_ego=poses) if np.isfinite(poses).all() else frames

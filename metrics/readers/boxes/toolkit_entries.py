"""Boxes as a list with an entry per frame, as mmdet3d and OpenPCDet pickle them, and how it becomes a table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.boxes import Boxes, Space
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.objects import encode, rows_of
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.boxes import frame_order, kitti_columns
from bevlens.metrics.readers.boxes.kitti_columns import Calibration
from bevlens.metrics.readers.boxes.nuscenes_tables import is_nuscenes_class
from bevlens.metrics.readers.conventions import AS_READ
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.errors import InputError

Pickled = Mapping[str, Any]  # a dict from a pickle, whose values are checked only as they are used

NO_RACKS = (
    "These infos leave out bicycle racks, so parked cycles are scored. For the official metrics, give the tables."
)
# What a class number means unless the training config says otherwise.
CLASS_ORDER = {
    "nuscenes": (
        *("car", "truck", "trailer", "bus", "construction_vehicle"),
        *("bicycle", "motorcycle", "pedestrian", "traffic_cone", "barrier"),
    ),
    "lyft": (
        *("car", "truck", "bus", "emergency_vehicle", "other_vehicle"),
        *("motorcycle", "bicycle", "pedestrian", "animal"),
    ),
    "kitti": kitti_columns.TYPES[:3],
    "waymo": ("vehicle", "pedestrian", "cyclist"),
}
NUSCENES_FLOATS = 5  # for each point of a sweep; Lyft's too
_VEHICLE_M = 3.0  # anything this big is longer than wide
SLOWNESS = 8  # a byte of these takes so many times as long to read as a byte of JSON
# The columns of boxes that are not in KITTI's.
CENTER, SIZE, YAW, VELOCITY, SCORE, WIDTH = slice(0, 3), slice(3, 6), 6, slice(7, 9), 9, 10


@dataclass(frozen=True, eq=False)
class Entry:
    id: str
    names: Sequence[str]
    values: Floats  # a row per box, with the columns above or with KITTI's
    scene: str = ""
    extra: Mapping[str, Floats] = field(default_factory=dict)
    time_s: float | None = None
    world_from_ego: Floats | None = None
    ego_from_lidar: Floats | None = None
    calibration: Calibration | None = None
    sweep: str = ""  # the lidar's file

    def __post_init__(self) -> None:
        if {len(self.names), *map(len, self.extra.values())} != {len(self.values)}:
            raise ValueError("its columns differ in length")


def files_of(source: Source, own: Sequence[Path] = ()) -> list[Path]:
    """The files for the cache key. Results depend on the labels, so they are cached only if the labels are."""
    labels, paths = source.labels_of("boxes", Boxes), list(own or [source.path])
    if labels is None:
        return paths
    return [*paths, *frame_order.split_files(labels)] if labels.origin.cache_key.key else []


def settings_of(source: Source) -> object:
    if (labels := source.labels_of("boxes", Boxes)) is None:
        return None
    return labels.origin.cache_key.key, labels.frames.digest, labels.context[AS_READ].declared


def parsed(entries: object, parse: Callable[[Any], Entry], source: Source) -> list[Entry]:
    """A pickle can hold anything, so whatever goes wrong with an entry is the file's fault."""
    if not isinstance(entries, list | tuple) or not entries:
        raise InputError("this pickle holds no list of frames.", source.path)
    found: list[Entry] = []
    try:
        found.extend(map(parse, entries))  # keeps those before a failure
    except InputError:
        raise
    except KeyError as error:
        place = f"number {len(found) + 1}"
        raise InputError("this field is missing.", source.path, frame=place, field=error.args[0]) from None
    except (TypeError, ValueError, IndexError, AttributeError, OverflowError) as error:
        place = f"number {len(found) + 1}"
        raise InputError(f"is not as its toolkit writes it: {error}.", source.path, frame=place) from None
    return found


def numbers(values: ArrayLike, *shape: int) -> Floats:
    return np.array(values, np.float64).reshape(shape or -1)


def names_of(values: ArrayLike) -> list[str]:
    """Some models give their class numbers as floats."""
    listed = np.ravel(values).tolist()
    return [str(int(each) if isinstance(each, float) and each.is_integer() else each) for each in listed]


def path_of(written: object) -> str:
    """With forward slashes, also if it was written on Windows."""
    return str(written or "").replace("\\", "/")


def stem_of(written: object) -> str:
    return PurePosixPath(path_of(written)).stem.removesuffix(".pcd")


def has_nuscenes_classes(entries: Sequence[Entry]) -> bool:
    """Other data sets borrow nuScenes' layout, and its rules would leave their own classes out."""
    names = set(chain.from_iterable(entry.names for entry in entries)) - {"ignore", "other", *CLASS_ORDER["nuscenes"]}
    return all(is_nuscenes_class(name) or name.isdecimal() for name in names)


def box_values(boxes: ArrayLike, score: ArrayLike = 1.0, velocity: ArrayLike | None = None) -> Floats:
    """From rows of seven numbers, or of nine with the velocity."""
    given = np.array(boxes, np.float64)
    values = np.full((len(given), WIDTH), np.nan)
    if len(given):
        if given.ndim != 2 or given.shape[1] < 7:
            raise ValueError("a box needs 7 numbers or more")
        width = 9 if given.shape[1] >= 9 else 7
        values[:, :width], values[:, SCORE] = given[:, :width], score
        if velocity is not None:
            values[:, VELOCITY] = velocity
    return values


def kitti_values(columns: Pickled, score: ArrayLike) -> Floats:
    """From KITTI's columns as the toolkits keep them, with the sizes as length, height, width."""
    plain = [numbers(columns[name]) for name in ("truncated", "occluded", "alpha")]
    size, turn = numbers(columns["dimensions"], -1, 3)[:, [1, 2, 0]], numbers(columns["rotation_y"])
    places = [numbers(columns["bbox"], -1, 4), size, numbers(columns["location"], -1, 3), turn]
    return np.column_stack([*plain, *places, np.broadcast_to(numbers(score), turn.shape)])


def nuscenes_entry(info: Pickled, time_s: float | None, world_from_ego: Floats, ego_from_lidar: Floats) -> Entry:
    """From OpenPCDet's infos or those of mmdet3d 0.x, still in the lidar's frame."""
    return Entry(
        str(info["token"]),
        names_of(info["gt_names"]),
        box_values(info["gt_boxes"], velocity=info.get("gt_velocity")),
        extra=point_counts(info),
        time_s=time_s,
        world_from_ego=world_from_ego,
        ego_from_lidar=ego_from_lidar,
        sweep=path_of(info.get("lidar_path")),
    )


def in_world(entry: Entry, yaw_is_projected: bool) -> Entry:
    """nuScenes labels, back from the lidar's frame, where the toolkits dropped their tilt.

    They were upright in the world, which gives the heading and the velocity back exactly.
    """
    assert entry.world_from_ego is not None and entry.ego_from_lidar is not None
    pose, values = entry.world_from_ego @ entry.ego_from_lidar, entry.values.copy()
    unflatten, yaw = np.linalg.inv(pose[:2, :2]), values[:, YAW]
    values[:, CENTER] = values[:, CENTER] @ pose[:3, :3].T + pose[:3, 3]
    values[:, VELOCITY] = values[:, VELOCITY] @ unflatten
    if yaw_is_projected:
        x, y = (np.column_stack([np.cos(yaw), np.sin(yaw)]) @ unflatten).T
        values[:, YAW] = np.arctan2(y, x)
    else:  # an Euler angle
        values[:, YAW] = yaw + np.arctan2(pose[1, 0], pose[0, 0])
    return replace(entry, values=values)


def has_old_boxes(entries: Sequence[Entry], default: bool, least_m: float = _VEHICLE_M) -> bool:
    """Nothing marks the convention of mmdet3d 0.x, but its vehicles are wider than long."""
    first, second, _ = np.concatenate([entry.values[:, SIZE] for entry in entries]).T
    telling = (np.maximum(first, second) > least_m) & (first != second)
    return bool((second > first)[telling].mean() > 0.5) if telling.any() else default


def standard(entry: Entry, turn: float = 0.0) -> Entry:
    """From the convention of mmdet3d 0.x."""
    values = entry.values.copy()
    values[:, SIZE], values[:, YAW] = values[:, [4, 3, 5]], turn - values[:, YAW] - np.pi / 2
    return replace(entry, values=values)


def lifted(entry: Entry) -> Entry:
    """From a z that is the bottom face's."""
    values = entry.values.copy()
    values[:, 2] += values[:, 5] / 2
    return replace(entry, values=values)


def table_of(
    entries: Sequence[Entry], origin: Origin, space: Space, classes: Sequence[str] = (), **context: object
) -> Boxes:
    """`classes` come first in the table's list, so that their positions are the file's numbers."""
    if len({entry.values.shape[1] for entry in entries}) > 1:
        raise InputError("its frames are of different data sets.", origin.path)
    frames, values = _frames(entries), np.concatenate([entry.values for entry in entries])
    frame, row = rows_of([len(entry.values) for entry in entries])
    cls, names = encode(chain(classes, *(entry.names for entry in entries)))
    cls = cls[len(classes) :]
    shared = [name for name in entries[0].extra if all(name in entry.extra for entry in entries)]
    extra = {name: np.concatenate([entry.extra[name] for entry in entries]) for name in shared}
    context["sweeps"] = {entry.id: entry.sweep for entry in entries if entry.sweep and not entry.scene}
    if values.shape[1] != WIDTH:
        context["calibrations"] = {entry.id: entry.calibration for entry in entries}
        return kitti_columns.kitti_boxes(origin, frames, frame, row, (cls, names), values, extra, context)
    return Boxes(
        origin=origin,
        frames=frames,
        classes=names,
        frame=frame,
        cls=cls,
        score=values[:, SCORE].copy(),
        row=row,
        center=values[:, CENTER].copy(),
        size=values[:, SIZE].copy(),
        yaw=values[:, YAW].copy(),
        velocity=None if np.isnan(values[:, VELOCITY]).all() else values[:, VELOCITY].copy(),
        space=space,
        extra=extra,
        context=context,
    )


def point_counts(columns: Pickled) -> dict[str, Floats]:
    names = {"num_lidar_pts": "lidar_points", "num_points_in_gt": "lidar_points", "num_radar_pts": "radar_points"}
    return {ours: numbers(columns[theirs]) for theirs, ours in names.items() if theirs in columns}


def _frames(entries: Sequence[Entry]) -> Frames:
    def stacked(name: str) -> Floats | None:
        column = [getattr(entry, name) for entry in entries]
        return None if any(value is None for value in column) else np.array(column)

    time_s = stacked("time_s")
    return Frames.of(
        (entry.id for entry in entries),
        (entry.scene for entry in entries),
        world_from_ego=stacked("world_from_ego"),
        ego_from_lidar=stacked("ego_from_lidar"),
        extra={} if time_s is None else {"time": time_s},
    )

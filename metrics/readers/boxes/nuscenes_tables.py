"""nuScenes labels: the `v1.0-*` folder of tables. Lyft and others use the same layout."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
from msgspec import Struct

from bevlens.metrics.data.arrays import Floats, Ints, ratio
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.frames import Captures, Frames
from bevlens.metrics.data.objects import encode
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.poses import pose_matrices, yaw_of
from bevlens.metrics.readers.files.json_blocks import records
from bevlens.metrics.readers.files.json_files import Number, vectors
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.errors import InputError, some_of

NAME = "nuScenes tables"
IS_CACHED = True
FIELD_NAMES = dict.fromkeys("xyz", "translation") | dict.fromkeys(["length", "width", "height"], "size")
FIELD_NAMES |= {"yaw": "rotation", "score": "detection_score"}
CLASS_OF_CATEGORY = {
    **{f"vehicle.{name}": name for name in ("car", "truck", "trailer", "motorcycle", "bicycle")},
    **{f"vehicle.bus.{kind}": "bus" for kind in ("rigid", "bendy")},
    **{
        f"human.pedestrian.{kind}": "pedestrian" for kind in ("adult", "child", "construction_worker", "police_officer")
    },
    "vehicle.construction": "construction_vehicle",
    "movable_object.trafficcone": "traffic_cone",
    "movable_object.barrier": "barrier",
}
_VISIBILITY = {"1": "0-40%", "2": "40-60%", "3": "60-80%", "4": "80-100%"}
_LIDAR = "LIDAR_TOP"
_CATEGORY = re.compile(r"(human\.pedestrian|vehicle|movable_object|static_object)\..+|animal")
_FOLDERS = ("v1.0*", "data", "train_data", "annotation")


class Record(Struct, gc=False):
    token: str


class Named(Record, gc=False):
    name: str


class Sensor(Record, gc=False):
    channel: str
    modality: str = ""


class Instance(Record, gc=False):
    category_token: str


class Sample(Record, gc=False):
    timestamp: float
    scene_token: str


class Pose(Record, gc=False):
    translation: tuple[Number, Number, Number]
    rotation: tuple[Number, Number, Number, Number]


class Calibration(Pose, gc=False):
    sensor_token: str
    camera_intrinsic: list[tuple[float, float, float]] = []


class SampleData(Struct, gc=False):
    sample_token: str
    ego_pose_token: str
    calibrated_sensor_token: str
    is_key_frame: bool
    filename: str = ""


class Annotation(Pose, gc=False):
    sample_token: str
    instance_token: str
    size: tuple[Number, Number, Number]
    prev: str
    next: str
    num_lidar_pts: float
    num_radar_pts: float
    attribute_tokens: tuple[str, ...] = ()
    visibility_token: str = ""


Row = TypeVar("Row", bound=Record)
Value = TypeVar("Value")


def recognises(source: Source) -> bool:
    return source.is_labels and bool(_table_folders(source.path))


def files_of(source: Source) -> list[Path]:
    return sorted(_chosen_folder(source.path).glob("*.json"))


def read(source: Source) -> Boxes:
    folder = _chosen_folder(source.path)
    scenes, samples = _table(folder, "scene", Named), list(_table(folder, "sample", Sample).values())
    _follow(scenes, (sample.scene_token for sample in samples), folder / "sample.json", "scene_token")
    samples.sort(key=lambda sample: (scenes[sample.scene_token].name, sample.timestamp))
    poses, captures = _poses_and_captures(folder, [sample.token for sample in samples])
    time_s = 1e-6 * np.array([sample.timestamp for sample in samples])
    ids, scene_names = [sample.token for sample in samples], [scenes[sample.scene_token].name for sample in samples]
    frames = Frames.of(ids, scene_names, **poses, extra={"time": time_s})

    path = folder / "sample_annotation.json"
    boxes = list(records(path, Annotation))
    frame_of = {token: index for index, token in enumerate(ids)}
    frame = np.array(_follow(frame_of, (box.sample_token for box in boxes), path, "sample_token"), np.int32)
    instance_tokens = [box.instance_token for box in boxes]
    track, track_ids = encode(instance_tokens)
    instances = _follow(_table(folder, "instance", Instance), instance_tokens, path, "instance_token")
    category_tokens = (instance.category_token for instance in instances)
    categories = _follow(_table(folder, "category", Named), category_tokens, path, "category")
    cls, classes = encode(CLASS_OF_CATEGORY.get(category.name, category.name) for category in categories)
    attributes = {token: row.name for token, row in _table(folder, "attribute", Named).items()} | {"": ""}
    first_attributes = (box.attribute_tokens[0] if box.attribute_tokens else "" for box in boxes)
    center, rotation = vectors(boxes, "translation", 3), vectors(boxes, "rotation", 4)
    # nuScenes' rules would leave out another data set's own classes.
    protocol = "nuscenes" if all(map(is_nuscenes_class, {category.name for category in categories})) else None
    points = {
        "lidar_points": np.array([box.num_lidar_pts for box in boxes]),
        "radar_points": np.array([box.num_radar_pts for box in boxes]),
    }
    return Boxes(
        origin=Origin(path, NAME, "boxes", protocol, lists_frames=True, holds_splits=True, field_names=FIELD_NAMES),
        frames=frames,
        classes=classes,
        frame=frame,
        cls=cls,
        score=np.ones(len(boxes)),
        row=np.arange(1, len(boxes) + 1, dtype=np.int32),
        center=center,
        size=vectors(boxes, "size", 3).take([1, 0, 2], axis=1),
        yaw=yaw_of(rotation),
        quaternion=rotation,
        velocity=_velocities(boxes, center, time_s[frame], path),
        space="world",
        extra={
            "track": pd.Categorical.from_codes(track, pd.Index(track_ids)),
            "attribute": pd.Categorical(_follow(attributes, first_attributes, path, "attribute_tokens")),
            "visibility": pd.Categorical([_VISIBILITY.get(box.visibility_token) for box in boxes]),
            **({} if (points["lidar_points"] < 0).any() else points),  # Lyft writes -1 for "not counted"
        },
        context={
            "captures": captures,
            "ids": {"annotation_token": np.array([box.token.encode() for box in boxes], "S")},
        },
    )


def is_nuscenes_class(category: str) -> bool:
    return bool(_CATEGORY.fullmatch(category))


def _table_folders(path: Path) -> list[Path]:
    if not path.is_dir():
        return []
    folders = (path, *(folder for pattern in _FOLDERS for folder in sorted(path.glob(pattern))))
    return [folder for folder in folders if (folder / "sample_annotation.json").is_file()]


def _chosen_folder(path: Path) -> Path:
    """A full download holds mini, trainval and test. Test has no labels, and trainval contains mini."""
    folders = _table_folders(path)
    labelled = [folder for folder in folders if not folder.name.endswith("-test")] or folders
    chosen = [folder for folder in labelled if folder.name == "v1.0-trainval"] or labelled
    if len(chosen) > 1:
        raise InputError(f"holds several sets of tables ({some_of([f.name for f in chosen])}). Name one of them.", path)
    return chosen[0]


def _table(folder: Path, name: str, kind: type[Row]) -> dict[str, Row]:
    return {row.token: row for row in records(folder / f"{name}.json", kind)}


def _follow(table: Mapping[str, Value], tokens: Iterable[str], path: Path, field: str) -> list[Value]:
    found: list[Value] = []
    try:
        found.extend(map(table.__getitem__, tokens))
    except KeyError as token:
        raise InputError(
            f"nothing in the tables has the token {token}.", path, row=len(found) + 1, field=field
        ) from None
    return found


def _poses_and_captures(folder: Path, samples: list[str]) -> tuple[dict[str, Floats], Captures]:
    path = folder / "sample_data.json"
    rows = [row for row in records(path, SampleData) if row.is_key_frame]
    wanted = {row.ego_pose_token for row in rows}
    ego_poses = {pose.token: pose for pose in records(folder / "ego_pose.json", Pose) if pose.token in wanted}
    egos = _follow(ego_poses, (row.ego_pose_token for row in rows), path, "ego_pose_token")
    calibrations = _table(folder, "calibrated_sensor", Calibration)
    mounts = _follow(calibrations, (row.calibrated_sensor_token for row in rows), path, "calibrated_sensor_token")
    sensors = _follow(_table(folder, "sensor", Sensor), (mount.sensor_token for mount in mounts), path, "sensor_token")
    world_from_ego, ego_from_sensor = (
        pose_matrices(vectors(poses, "translation", 3), vectors(poses, "rotation", 4)) for poses in (egos, mounts)
    )
    usable = np.asarray(np.isfinite(world_from_ego).all(axis=(1, 2)))
    channel = _main_lidar(sensors)
    lidar_row = {row.sample_token: i for i, row in enumerate(rows) if sensors[i].channel == channel and usable[i]}
    if missing := [sample for sample in samples if sample not in lidar_row]:
        raise InputError(f"no {channel} key frame with a valid ego pose for {some_of(missing)}.", path)
    lidar = [lidar_row[sample] for sample in samples]
    intrinsics = [mount.camera_intrinsic if len(mount.camera_intrinsic) == 3 else np.zeros((3, 3)) for mount in mounts]
    return {"world_from_ego": world_from_ego[lidar], "ego_from_lidar": ego_from_sensor[lidar]}, Captures(
        root=folder.parent,
        frame_id=np.array([row.sample_token for row in rows], object),
        channel=np.array([sensor.channel for sensor in sensors], object),
        file=np.array([row.filename for row in rows], object),
        world_from_sensor=world_from_ego @ ego_from_sensor,
        intrinsic=np.array(intrinsics).reshape(-1, 3, 3),
    )


def _main_lidar(sensors: Iterable[Sensor]) -> str:
    """The channel whose pose is a sample's: the top lidar, or else the first lidar by name."""
    lidars = {each.channel for each in sensors if "lidar" in (each.modality or each.channel).lower()}
    return _LIDAR if _LIDAR in lidars else min(lidars, default=_LIDAR)


def _velocities(boxes: list[Annotation], center: Floats, time_s: Floats, path: Path) -> Floats:
    """Labels store no velocity. It comes from the annotations before and after, if they are recent enough."""
    position = {box.token: index for index, box in enumerate(boxes)}

    def neighbours(link: str) -> Ints:
        return np.array(_follow(position, (getattr(box, link) or box.token for box in boxes), path, link), np.int64)

    before, after, own = neighbours("prev"), neighbours("next"), np.arange(len(boxes))
    elapsed = time_s[after] - time_s[before]
    velocity = ratio(center[after, :2] - center[before, :2], elapsed[:, None])
    velocity[elapsed > np.where((before != own) & (after != own), 3.0, 1.5)] = np.nan
    return velocity

"""nuScenes labels: the `v1.0-*` folder of tables. Lyft and others use the same layout."""

import re
from collections.abc import Iterable, Mapping
from operator import attrgetter
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct, structs

from bevlens.metrics.data.arrays import Floats, Ints, ratio
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.frames import Captures, Frames
from bevlens.metrics.data.objects import encode
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.poses import pose_matrices, yaw_of
from bevlens.metrics.readers.files.json_files import Number, vectors
from bevlens.metrics.readers.json_blocks import batches, records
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


_ARROW_TYPES = {
    str: pa.string(),
    float: pa.float64(),
    tuple[str, ...]: pa.list_(pa.string()),
    tuple[Number, Number, Number]: pa.list_(pa.float64(), 3),
    tuple[Number, Number, Number, Number]: pa.list_(pa.float64(), 4),
}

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
    boxes, instances = _columns(path, Annotation), _columns(folder / "instance.json", Instance)
    frame = _positions(pa.array(ids, pa.string()), boxes["sample_token"], path, "sample_token")
    instance = _positions(instances["token"], boxes["instance_token"], path, "instance_token")
    category = _named(_names(folder, "category"), instances["category_token"].take(instance), path, "category")
    used_category, used = pd.factorize(category)
    class_of_category, classes = encode(CLASS_OF_CATEGORY.get(name, name) for name in used)
    first_attribute = pc.binary_join(pc.list_slice(boxes["attribute_tokens"], 0, 1), "")
    attribute = _named(_names(folder, "attribute") | {"": ""}, first_attribute, path, "attribute_tokens")
    center, size, rotation = (_vectors(boxes[name]) for name in ("translation", "size", "rotation"))
    # nuScenes' rules would leave out another data set's own classes.
    protocol = "nuscenes" if all(map(is_nuscenes_class, used)) else None
    points = {f"{sensor}_points": boxes[f"num_{sensor}_pts"].to_numpy().copy() for sensor in ("lidar", "radar")}
    return Boxes(
        origin=Origin(path, NAME, "boxes", protocol, lists_frames=True, holds_splits=True, field_names=FIELD_NAMES),
        frames=frames,
        classes=classes,
        frame=frame,
        cls=class_of_category[used_category],
        score=np.ones(len(boxes)),
        row=np.arange(1, len(boxes) + 1, dtype=np.int32),
        center=center,
        size=size.take([1, 0, 2], axis=1),
        yaw=yaw_of(rotation),
        quaternion=rotation,
        velocity=_velocities(boxes, center, time_s[frame], path),
        space="world",
        extra={
            "track": boxes["instance_token"].dictionary_encode().to_pandas().array,
            "attribute": attribute,
            "visibility": pd.Categorical(boxes["visibility_token"].to_pandas().map(_VISIBILITY)),
            **({} if (points["lidar_points"] < 0).any() else points),  # Lyft writes -1 for "not counted"
        },
        context={
            "captures": captures,
            "ids": {"annotation_token": np.array(boxes["token"].cast(pa.binary()), "S")},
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
        raise _unknown(token.args[0], path, len(found), field) from None
    return found


def _unknown(token: str, path: Path, index: int, field: str) -> InputError:
    return InputError(f"nothing in the tables has the token {token!r}.", path, row=index + 1, field=field)


def _columns(path: Path, kind: type[Struct]) -> pa.Table:
    """A long table, without a Python object for each cell."""
    schema = pa.schema({field.name: _ARROW_TYPES[field.type] for field in structs.fields(kind)})
    cells = ([list(map(attrgetter(name), batch)) for name in schema.names] for batch in batches(path, kind))
    return pa.Table.from_batches((pa.record_batch(each, schema=schema) for each in cells), schema).combine_chunks()


def _vectors(column: pa.ChunkedArray) -> Floats:
    numbers: Floats = pc.list_flatten(column).to_numpy().reshape(-1, column.type.list_size).copy()  # to be writable
    return numbers


def _positions(listed: pa.Array | pa.ChunkedArray, tokens: pa.ChunkedArray, path: Path, field: str) -> Ints:
    """Where each token is listed. As in the devkit, the last of equal ones counts."""
    from_end = pc.index_in(tokens, listed[::-1])
    if from_end.null_count:
        first = pc.index(from_end.is_null(), True).as_py()
        raise _unknown(tokens[first].as_py(), path, first, field)
    positions: Ints = len(listed) - 1 - from_end.to_numpy()
    return positions


def _names(folder: Path, table: str) -> dict[str, str]:
    return {token: row.name for token, row in _table(folder, table, Named).items()}


def _named(names: Mapping[str, str], tokens: pa.ChunkedArray, path: Path, field: str) -> "pd.Categorical[str]":
    return (
        pd.Categorical(list(names.values()))
        .take(_positions(pa.array(names, pa.string()), tokens, path, field))
        .remove_unused_categories()
    )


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


def _velocities(boxes: pa.Table, center: Floats, time_s: Floats, path: Path) -> Floats:
    """Labels store no velocity. It comes from the annotations before and after, if they are recent enough."""

    def neighbours(link: str) -> Ints:
        return _positions(
            boxes["token"], pc.if_else(pc.equal(boxes[link], ""), boxes["token"], boxes[link]), path, link
        )

    before, after, own = neighbours("prev"), neighbours("next"), np.arange(len(boxes))
    elapsed = time_s[after] - time_s[before]
    velocity = ratio(center[after, :2] - center[before, :2], elapsed[:, None])
    velocity[elapsed > np.where((before != own) & (after != own), 3.0, 1.5)] = np.nan
    return velocity

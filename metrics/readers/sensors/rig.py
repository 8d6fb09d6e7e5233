"""The lidar sweep, cameras and picture of a frame. They are context only, so an absent file is no error."""

from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.frames import Captures, Frames
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.data.poses import inverted
from bevlens.metrics.data.table import Table
from bevlens.metrics.readers.boxes.kitti_columns import EGO_FROM_CAMERA, Calibration, calibration_of, is_kitti
from bevlens.metrics.readers.files.array_files import array_file
from bevlens.metrics.readers.sensors.pictures import (
    file_inside,
    first_file,
    is_picture,
    picture_folders,
    picture_names,
    picture_size,
)
from bevlens.metrics.runtime import limits
from bevlens.metrics.runtime.errors import InputError, reading

SWEEP_BYTES = limits.Limit(2**28, "bytes in one lidar sweep")
NUSCENES_IMAGE_SIZE = (1600, 900)
_SWEEP_SUFFIXES = (".bin", ".pcd.bin", ".npy", ".npz")

Companions = Mapping[str, Path]


class Camera(NamedTuple):
    name: str
    image: Path | None
    size: tuple[int, int]  # width and height in pixels; the data set's usual ones if there is no image
    projection: Floats  # (3, 4), from the ego frame to pixels


def lidar_points(labels: Table, companions: Companions, frame_id: str) -> Floats | None:
    """(n, 3) in the ego frame of the labels."""
    frame = _position(labels.frames, frame_id)
    if frame is None or (sweep := _sweep(labels, companions, frame)) is None:
        return None
    path, ego_from_lidar = sweep
    with reading(path):
        points: Floats = _read_points(path) @ ego_from_lidar[:3, :3].T + ego_from_lidar[:3, 3]
    return points


def cameras(labels: Table, companions: Companions, frame_id: str) -> list[Camera]:
    frame = _position(labels.frames, frame_id)
    if frame is None:
        return []
    if calibration := _kitti_calibration(labels, frame):
        folders = [*_named(companions, "pictures"), *_kitti_folders(labels, "image_2", "image_02")]
        image = first_file(folders, picture_names(*_stems(labels.frames, frame)))
        projection = calibration.image_from_camera @ EGO_FROM_CAMERA.T
        return [_camera("Left colour camera", image, calibration.image_size, projection)]
    found = []
    for captures, row, ego_from_sensor in _captures(labels, frame):
        if captures.intrinsic[row].any():
            image = file_inside(captures.root, captures.file[row])
            projection = captures.intrinsic[row] @ inverted(ego_from_sensor)[:3]
            found.append(_camera(captures.channel[row], image, NUSCENES_IMAGE_SIZE, projection))
    # From straight ahead round to the back. The last row of a projection is the direction of view.
    return sorted(found, key=lambda camera: -camera.projection[2, 0])


def picture(labels: Table, companions: Companions, frame_id: str) -> Path | None:
    """The picture behind a frame's image boxes or mask."""
    frame = _position(labels.frames, frame_id)
    if frame is None:
        return None
    written = _context(labels).get("files", {}).get(labels.frames.ids[frame], "")
    names = [written, PureWindowsPath(written).name] if written else []
    names += picture_names(*_stems(labels.frames, frame))
    # The pictures in a folder of masks are the masks themselves.
    usual = [each for each in picture_folders(labels.origin.path) if not _is_mask_folder(labels, each)]
    return first_file([*_named(companions, "pictures"), *usual], (name for name in names if is_picture(name)))


def _sweep(labels: Table, companions: Companions, frame: int) -> tuple[Path, Floats] | None:
    """The file, and the pose of the lidar in the ego frame."""
    names = [stem + suffix for stem in _stems(labels.frames, frame) for suffix in _SWEEP_SUFFIXES]
    if isinstance(labels, Boxes) and is_kitti(labels):
        path = first_file(
            [*_named(companions, "lidar"), *_kitti_folders(labels, "velodyne", "velodyne_reduced")], names
        )
        calibration = _kitti_calibration(labels, frame)
        return (path, EGO_FROM_CAMERA @ calibration.camera_from_lidar) if path and calibration else None
    if path := first_file(_named(companions, "lidar"), names):
        poses = labels.frames.ego_from_lidar
        return path, np.eye(4) if poses is None else poses[frame]
    for captures, row, ego_from_sensor in _captures(labels, frame):
        name = captures.file[row]
        if (
            captures.channel[row] == "LIDAR_TOP"
            and name.endswith(".bin")
            and (path := file_inside(captures.root, name))
        ):
            return path, ego_from_sensor
    return None


def _read_points(path: Path) -> Floats:
    SWEEP_BYTES.check(size := path.stat().st_size, path)
    points: NDArray[Any]
    if path.suffix == ".bin":
        width = 5 if path.name.endswith(".pcd.bin") else 4
        if size % (4 * width):
            raise InputError(f"is cut short, or does not hold {width} float32 values for each point.", path)
        points = np.fromfile(path, "<f4").reshape(-1, width)
    else:
        arrays = array_file(path)
        points = arrays["points" if "points" in arrays.names else arrays.names[0]] if arrays.names else np.empty(0)
        if points.ndim != 2 or points.shape[1] < 3:
            raise InputError(f"holds an array of shape {points.shape}; a sweep has a row of x, y, z per point.", path)
    valid: Floats = points[np.isfinite(points[:, :3]).all(axis=1), :3].astype(np.float64)
    return valid


def _captures(labels: Table, frame: int) -> list[tuple[Captures, int, Floats]]:
    """Each sensor of a frame with its pose in the ego frame, which allows for the car's travel between the shots."""
    captures: Captures | None = _context(labels).get("captures")
    if captures is None or labels.frames.world_from_ego is None:
        return []
    ego_from_world = inverted(labels.frames.world_from_ego[frame])
    rows = np.flatnonzero(captures.frame_id == labels.frames.ids[frame]).tolist()
    return [(captures, row, ego_from_world @ captures.world_from_sensor[row]) for row in rows]


def _camera(name: str, image: Path | None, usual_size: Sequence[float], projection: Floats) -> Camera:
    size = picture_size(image) if image and is_picture(image.name) else None
    width, height = size or usual_size
    return Camera(name, image if size else None, (int(width), int(height)), projection)


def _kitti_calibration(labels: Table, frame: int) -> Calibration | None:
    if not (isinstance(labels, Boxes) and is_kitti(labels)):
        return None
    name = labels.origin.file_of(labels.frames.ids[frame], labels.frames.scene[frame]).name
    is_known = labels.frames.ids[frame] in labels.context.get("calibrations", {})
    return calibration_of(labels, frame) if is_known or file_inside(_kitti_folders(labels, "calib")[0], name) else None


def _kitti_folders(labels: Table, *names: str) -> list[Path]:
    """Beside the label folder, or under `training` beside a file of infos."""
    home = labels.origin.path.absolute().parent
    return [parent / name for parent in (home, home / "training") for name in names]


def _is_mask_folder(labels: Table, folder: Path) -> bool:
    return labels.origin.task == "masks" and folder == labels.origin.path.absolute()


def _context(labels: Table) -> Mapping[str, Any]:
    return labels.context if isinstance(labels, Objects) else {}


def _named(companions: Companions, key: str) -> list[Path]:
    return [companions[key]] if key in companions else []


def _position(frames: Frames, frame_id: str) -> int | None:
    """`frame_id` is one of `frames.names`, which has the scene in front where ids repeat."""
    found = np.flatnonzero((frames.names == frame_id) | (frames.scene + "/" + frames.ids == frame_id))
    return int(found[0]) if len(found) else None


def _stems(frames: Frames, frame: int) -> list[str]:
    """A frame's file without its suffix. The id alone will do only where no other scene has it too."""
    in_scene = [f"{frames.scene[frame]}/{frames.ids[frame]}"] if frames.scene[frame] else []
    return [*in_scene, frames.names[frame]]

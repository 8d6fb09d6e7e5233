"""Occ3D-nuScenes: gts/<scene>/<sample token>/labels.npz, and a <sample token>.npz for each predicted frame."""

import zipfile
from dataclasses import replace
from pathlib import Path

from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.grid_layout import GridLayout
from bevlens.metrics.data.grids import Grids
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.files.array_files import ARRAY_BYTES, ArrayFile, array_file, intact
from bevlens.metrics.readers.grids.folders import frame_files, holds_mostly, is_this_side, some_children
from bevlens.metrics.readers.grids.layouts import declared_for
from bevlens.metrics.readers.grids.plain_grids import SUFFIXES, TASK, label_grid, predictions
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.errors import InputError

NAME = "Occ3D"
LABELS_FILE = "labels.npz"

_GROUND = ("driveable_surface", "other_flat", "sidewalk", "terrain", "manmade", "vegetation", "free")
CLASSES = (
    *("others", "barrier", "bicycle", "bus", "car", "construction_vehicle", "motorcycle", "pedestrian"),
    *("traffic_cone", "trailer", "truck", *_GROUND),
)
# OpenOcc v2 has the same tree and grid, but numbers its classes differently.
_OPENOCC_CLASSES = (
    *("car", "truck", "trailer", "bus", "construction_vehicle", "bicycle", "motorcycle", "pedestrian"),
    *("traffic_cone", "barrier", *_GROUND),
)


def recognises(source: Source) -> bool:
    if source.is_labels:
        return _tree(source.path / "gts") is not None or _tree(source.path) is not None
    if TASK not in source.labels or not is_this_side(source, "occ"):
        return False
    if _is_submission(source) or (not source.is_guess and _tree(source.path) is not None):
        return True
    return source.labels[TASK].origin.format == NAME and holds_mostly(source.path, SUFFIXES)


def read(source: Source) -> Grids:
    if source.is_labels:
        return _labels(source)
    if source.path.is_file():
        return _submission(source)
    if _tree(source.path) is None:
        return predictions(source, NAME, frame_files(source.path, SUFFIXES))
    files = _labels_files(source.path)
    return predictions(source, NAME, files, Frames.of(path.parent.name for path in files))


def _labels(source: Source) -> Grids:
    files = _labels_files(source.path if _tree(source.path / "gts") is None else source.path / "gts")
    masks = tuple(sorted(label_grid(files[0]).masks))
    is_openocc = not masks and bool({"instances", "flow"} & set(array_file(files[0]).names))
    classes = _OPENOCC_CLASSES if is_openocc else CLASSES
    layout = GridLayout(
        shape=(200, 200, 16),
        voxel_size=(0.4, 0.4, 0.4),
        origin=(-40.0, -40.0, -1.0),
        classes=classes,
        values=tuple(range(len(classes))),
        ignore=(255,),
        free=classes.index("free"),
        drivable=(classes.index("driveable_surface"),),
        ray_origins=tuple(declared_for(TASK, source).ray_origins),
    )
    origin = Origin(source.path, NAME, TASK, "occ3d", lists_frames=True, holds_splits=True)
    return Grids(
        origin=replace(origin, format="OpenOcc v2", protocol=None) if is_openocc else origin,
        frames=Frames.of((path.parent.name for path in files), (path.absolute().parents[1].name for path in files)),
        layout=layout,
        files=files,
        load=label_grid,
        masks=masks,
        ignores_other_values=True,
    )


def _tree(folder: Path) -> str | None:
    """The pattern of the labels in a folder of scenes, or in one scene."""
    for child in some_children(folder, 6):
        if _has_labels(child):
            return f"*/{LABELS_FILE}"
        if child.name != "gts" and any(map(_has_labels, some_children(child, 3))):
            return f"*/*/{LABELS_FILE}"
    return None


def _has_labels(folder: Path) -> bool:
    return folder / LABELS_FILE in some_children(folder)


def _labels_files(folder: Path) -> list[Path]:
    return sorted(folder.glob(str(_tree(folder))), key=str)


def _is_submission(source: Source) -> bool:
    return source.path.suffix.lower() == ".zip" and b".npz" in source.head


def _submission(source: Source) -> Grids:
    """Read in place. The archive stays open, since listing it again for each frame would take longer than counting."""
    with intact(source.path):
        archive = zipfile.ZipFile(source.path)
    members = {source.path / member.filename: member for member in archive.infolist()}
    files = sorted(path for path in members if path.suffix == ".npz" and path.name[0] != ".")
    if not files:
        raise InputError("holds no .npz files.", source.path)

    def open_file(path: Path) -> ArrayFile:
        ARRAY_BYTES.check(members[path].file_size, path)
        with intact(source.path), archive.open(members[path]) as file:
            return ArrayFile(file.read(members[path].file_size), path)

    return predictions(source, NAME, files, open_file=open_file)

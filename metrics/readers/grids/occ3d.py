"""Occ3D-nuScenes: gts/<scene>/<sample token>/labels.npz, and predictions as <sample token>.npz or in a like tree."""

import zipfile
from pathlib import Path

from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.grids import GridLayout, Grids
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.files.array_files import ARRAY_BYTES, ArrayFile, Numbers, array_file, intact
from bevlens.metrics.readers.grids import plain_grids
from bevlens.metrics.readers.grids.folders import frames_of, holds_frames, is_this_side, some_children, tree_files
from bevlens.metrics.readers.grids.layouts import adjusted, declared_for, scores_alike
from bevlens.metrics.readers.grids.plain_grids import SUFFIXES, TASK, grid_array, label_grid, predictions
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.errors import InputError

NAME = "Occ3D"
SHARED_TASK = TASK
LABELS_FILE = "labels.npz"
_TREES = ("gts", "openocc_v2")
_SHAPE = (200, 200, 16)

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
        return _tree(_root(source.path)) is not None
    if TASK not in source.labels or not is_this_side(source, "occ"):
        return False
    return _is_submission(source) or (source.has_labels_in(NAME) and holds_frames(source, SUFFIXES, TASK))


def read(source: Source) -> Grids:
    if source.is_labels:
        return _labels(source)
    if source.path.is_file():
        return _submission(source)
    files = tree_files(source, SUFFIXES)
    return predictions(source, NAME, files, frames_of(files, source.path))


def _labels(source: Source) -> Grids:
    root = _root(source.path)
    files = sorted(root.glob(str(_tree(root))), key=str)
    frames = Frames.of((path.parent.name for path in files), (path.absolute().parents[1].name for path in files))
    first = label_grid(files[0])
    if first.values.shape != _SHAPE:  # a team's own grids in the same tree
        return plain_grids.labels(source, files, frames)
    masks = tuple(sorted(first.masks))
    is_openocc = not masks and bool({"instances", "flow"} & set(array_file(files[0]).names))
    classes = _OPENOCC_CLASSES if is_openocc else CLASSES
    known = layout_with(classes)
    layout = adjusted(known, declared_for(TASK, source))
    name, protocol = ("OpenOcc v2", "openocc") if is_openocc else (NAME, "occ3d")
    is_benchmark = scores_alike(layout, known)
    return Grids(
        origin=Origin(source.path, name, TASK, protocol if is_benchmark else None, True, holds_splits=True),
        frames=frames,
        layout=layout,
        files=files,
        load=label_grid,
        masks=masks,
        ignores_other_values=is_benchmark,
    )


def layout_with(classes: tuple[str, ...]) -> GridLayout:
    return GridLayout(
        shape=_SHAPE,
        voxel_size=(0.4, 0.4, 0.4),
        origin=(-40.0, -40.0, -1.0),
        classes=classes,
        values=tuple(range(len(classes))),
        ignore=(255,),
        free=classes.index("free"),
    )


def _root(folder: Path) -> Path:
    """The tree lies beside nuScenes' own tables, or is given by itself."""
    return next((folder / name for name in _TREES if _tree(folder / name)), folder)


def _tree(folder: Path) -> str | None:
    """The pattern of the labels in a folder of scenes, or in one scene."""
    for child in some_children(folder, 6):
        if _has_labels(child):
            return f"*/{LABELS_FILE}"
        if child.name not in _TREES and any(map(_has_labels, some_children(child, 3))):
            return f"*/*/{LABELS_FILE}"
    return None


def _has_labels(folder: Path) -> bool:
    return folder / LABELS_FILE in some_children(folder)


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

    def array(path: Path) -> Numbers:
        ARRAY_BYTES.check(members[path].file_size, path)
        with intact(source.path), archive.open(members[path]) as file:
            return grid_array(ArrayFile(file.read(members[path].file_size), path), False)

    return predictions(source, NAME, files, frames_of(files, source.path), array)

"""A folder of <frame>.npz or .npy, indexed [x, y, z] or [x, y]: class ids, or occupied probabilities."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.grid_layout import GridLayout, centred
from bevlens.metrics.data.grids import Grid, Grids, size_text
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.files.array_files import ArrayFile, array_file
from bevlens.metrics.readers.grids.folders import frame_files, holds_mostly, is_this_side
from bevlens.metrics.readers.grids.layouts import (
    Declared,
    class_id,
    declared_for,
    ids_named,
    label_classes,
    listed,
    predicted_classes,
)
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.errors import InputError, some_of

NAME = "plain grids"
TASK = "occupancy"
SUFFIXES = (".npz", ".npy")
DEFAULT_VOXEL_M = 0.4

_LABEL_KEYS = ("semantics", "labels", "label", "occupancy", "occ", "grid", "arr_0")
_PREDICTION_KEYS = ("pred", "prediction", "predictions", "pred_occ", "probabilities", "probability", *_LABEL_KEYS)
_MASK_KEYS = ("visible", "visibility", "valid")
_DRIVABLE = ("road", "drivable", "driveable", "drivable_area", "drivable_surface", "driveable_surface")


def recognises(source: Source) -> bool:
    return is_this_side(source, "occ") and holds_mostly(source.path, SUFFIXES)


def read(source: Source) -> Grids:
    files = frame_files(source.path, SUFFIXES)
    if not source.is_labels:
        return predictions(source, NAME, files)
    declared, first = declared_for(TASK, source), label_grid(files[0])
    layout, warnings = label_classes(declared, TASK, files, _label_values)
    layout = _placed(_with_meanings(layout, declared, first.values), declared, first.values.shape)
    origin = Origin(source.path, NAME, TASK, lists_frames=True, warnings=_assumptions(layout, declared) + warnings)
    frames = Frames.of(path.stem for path in files)
    return Grids(origin=origin, frames=frames, layout=layout, files=files, load=label_grid, masks=tuple(first.masks))


def predictions(
    source: Source,
    name: str,
    files: Sequence[Path],
    frames: Frames | None = None,
    open_file: Callable[[Path], ArrayFile] = array_file,
) -> Grids:
    """Predictions in the labels' layout. Without `frames`, each file is named for its frame."""
    labelled = source.labels_of(TASK, Grids)
    labels = GridLayout(classes=("0",), values=(0,)) if labelled is None else labelled.layout

    def load(path: Path) -> Grid:
        file = open_file(path)
        values = file[_grid_key(file, _PREDICTION_KEYS)]
        is_flattened = labels.shape and values.shape == (math.prod(labels.shape),)
        return Grid(_volume(values.reshape(labels.shape) if is_flattened else values, path))

    has_probabilities = _are_probabilities(files, load)
    return Grids(
        origin=Origin(source.path, name, TASK, lists_frames=True),
        frames=Frames.of(path.stem for path in files) if frames is None else frames,
        layout=labels if has_probabilities else predicted_classes(labels, files, load),
        files=files,
        load=load,
        has_probabilities=has_probabilities,
    )


def label_grid(path: Path) -> Grid:
    file = array_file(path)
    key = _grid_key(file, _LABEL_KEYS)
    values = _volume(file[key], path)
    names = [name for name in file.names if name != key and _is_mask(name)]
    masks = {name.removeprefix("mask_").removesuffix("_mask"): _non_zero(_volume(file[name], path)) for name in names}
    # A flat mask holds for whole columns.
    tall = {name: mask.repeat(values.shape[2], 2) for name, mask in masks.items() if mask.shape[2] < values.shape[2]}
    return Grid(values, masks | {name: mask for name, mask in tall.items() if mask.shape == values.shape})


def _label_values(path: Path) -> Grid:
    file = array_file(path)
    return Grid(_volume(file[_grid_key(file, _LABEL_KEYS)], path))


def _non_zero(mask: NDArray[Any]) -> NDArray[np.bool_]:
    """Bytes of 0 and 1 are booleans already, which spares a copy."""
    return mask.view(bool) if mask.dtype == np.uint8 and mask.max() <= 1 else mask.astype(bool, copy=False)


def _is_mask(key: str) -> bool:
    return key.startswith("mask") or key.endswith("mask") or key in _MASK_KEYS


def _grid_key(file: ArrayFile, known: Sequence[str]) -> str:
    others = [name for name in file.names if not _is_mask(name)] or file.names
    keys = [key for key in known if key in others] or (others if len(others) == 1 else [])
    if not keys:
        problem = f"cannot tell which array is the grid ({some_of(file.names) or 'it has none'}). Name it {known[0]}."
        raise InputError(problem, file.path)
    return keys[0]


def _volume(values: NDArray[Any], path: Path) -> NDArray[Any]:
    values = values[0] if values.ndim == 4 and len(values) == 1 else values
    if values.ndim not in (2, 3) or not values.size:
        problem = f"its array is {size_text(values.shape) or 'one number'}; a grid is indexed [x, y, z] or [x, y]."
        raise InputError(f"{problem} Take the argmax of per-class scores." if values.ndim == 4 else problem, path)
    return np.atleast_3d(values)


def _are_probabilities(files: Sequence[Path], load: Callable[[Path], Grid]) -> bool:
    """Floats and booleans are probabilities, unless they are class ids that were saved as floats."""
    for path in files:
        values = load(path).values
        if values.dtype.kind != "f":
            return values.dtype.kind == "b"
        if (values != values.round()).any():
            return True
        if values.max() > 1:
            return False
    return True


def _with_meanings(layout: GridLayout, declared: Declared, first: NDArray[Any]) -> GridLayout:
    if declared.free is not None:
        free = class_id(layout, declared.free, f"{TASK}.free")
    elif named := ids_named(layout, "free", "empty", "unoccupied", "air"):
        free = named[0]
    else:
        # Many data sets number free space last, and then it fills most of a volume.
        is_last = len(layout.values) > 2 and first.shape[2] > 1 and (first == layout.values[-1]).mean() > 0.5
        free = len(layout.values) - 1 if is_last else 0
    if not declared.classes:
        is_binary = layout.values in ((0, 1), (0, 255))
        names = ["free" if i == free else "occupied" if is_binary else name for i, name in enumerate(layout.classes)]
        layout = replace(layout, classes=tuple(names))
    roads: list[str | int] = listed(declared.drivable)
    drivable = tuple(class_id(layout, given, f"{TASK}.drivable") for given in roads)
    return replace(layout, free=free, drivable=ids_named(layout, *_DRIVABLE) if declared.drivable is None else drivable)


def _placed(layout: GridLayout, declared: Declared, shape: tuple[int, ...]) -> GridLayout:
    x, y, z = islice(cycle(listed(declared.voxel_size or DEFAULT_VOXEL_M)), 3)
    origin = centred(shape, (x, y, z))
    if declared.origin:
        origin = (declared.origin[0], declared.origin[1], (*declared.origin, origin[2])[2])
    return replace(layout, shape=shape, voxel_size=(x, y, z), origin=origin, ray_origins=tuple(declared.ray_origins))


def _assumptions(layout: GridLayout, declared: Declared) -> tuple[str, ...]:
    free = layout.free or 0
    is_free_known = declared.free is not None or (declared.classes and ids_named(layout, "free", "empty"))
    assumed = {
        f"the value {layout.values[free]} is free space": not is_free_known,
        f"cells measure {DEFAULT_VOXEL_M} m": declared.voxel_size is None,
        "the grid is centred on the vehicle": declared.origin is None,
    }
    text = "; ".join(what for what, is_assumed in assumed.items() if is_assumed)
    return (f"Assumed for the grids: {text}. The [occupancy] table of bevlens.toml sets these.",) if text else ()

"""A folder of <frame>.npz or .npy, indexed [x, y, z] or [x, y]: class ids, or occupied probabilities.

A file may also list its occupied voxels, with a row of x, y, z and class for each, as SurroundOcc's do.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from bevlens.metrics.data.arrays import Bools
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.grids import Grid, GridLayout, Grids, centred, size_text
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.files.array_files import NamedArrays, Numbers, array_file
from bevlens.metrics.readers.grids import layouts
from bevlens.metrics.readers.grids.folders import frames_of, holds_frames, is_this_side, named_like, tree_files
from bevlens.metrics.readers.grids.layouts import Declared, declared_for
from bevlens.metrics.readers.source import SETTINGS_FILE, Source
from bevlens.metrics.runtime.errors import InputError, some_of

NAME = "plain grids"
TASK = "occupancy"
SUFFIXES = (".npz", ".npy")
DEFAULT_VOXEL_M = 0.4
TURNED = "listed voxels, turned from the nuScenes lidar frame so that x is forward"

_LABEL_KEYS = ("semantics", "labels", "label", "occupancy", "occ", "grid", "arr_0")
_PREDICTION_KEYS = ("pred", "prediction", "predictions", "pred_occ", "probabilities", "probability", *_LABEL_KEYS)
_INVERTED_MASKS = ("ignore", "ignored", "invalid")  # these mark the cells that are not scored
_MASK_KEYS = ("visible", "visibility", "valid", *_INVERTED_MASKS)
_MOST_LAYERS = 64
_AXES_ADVICE = 'put conventions.occupancy.axes = "z,y,x" (or "x,y,z") under [labels] and each run in bevlens.toml.'
_SURROUNDOCC = GridLayout(
    shape=(200, 200, 16),
    voxel_size=(0.5, 0.5, 0.5),
    origin=(-50.0, -50.0, -5.0),
    classes=(
        *("free", "barrier", "bicycle", "bus", "car", "construction_vehicle", "motorcycle", "pedestrian"),
        *("traffic_cone", "trailer", "truck", "driveable_surface", "other_flat", "sidewalk", "terrain", "manmade"),
        "vegetation",
    ),
    values=tuple(range(17)),
    ignore=(255,),
    free=0,
    drivable=(11,),
)


def recognises(source: Source) -> bool:
    return is_this_side(source, "occ") and holds_frames(source, SUFFIXES, TASK)


def read(source: Source) -> Grids:
    files = tree_files(source, SUFFIXES)
    frames = frames_of(files, source.path)
    return labels(source, files, frames) if source.is_labels else predictions(source, NAME, files, frames)


def labels(source: Source, files: Sequence[Path], frames: Frames) -> Grids:
    declared, stored = declared_for(TASK, source), [_label_array(path) for path in files[:3]]
    if _are_sparse(stored) or (declared.shape and _has_voxel_rows(stored[0])):
        return _sparse_labels(source, files, frames)
    first = label_grid(files[0])
    shape = first.values.shape
    if declared.shape not in (None, shape):
        raise InputError(f"the labels' grids are {size_text(shape)}.", SETTINGS_FILE, field=f"{TASK}.shape")
    _require_voxels(first.values, source, files[0])
    layout, warnings = layouts.label_classes(declared, TASK, files, _label_values)
    layout = placed_layout(with_meanings(layout, declared, first.values), declared, shape)
    if _is_unsure(shape, source):
        warnings += (f"Grids of {size_text(shape)} are read as [x, y, z]. If they are [z, y, x], {_AXES_ADVICE}",)
    origin = Origin(
        source.path, NAME, TASK, lists_frames=True, warnings=layouts.assumptions(layout, declared, TASK) + warnings
    )
    return Grids(origin=origin, frames=frames, layout=layout, files=files, load=label_grid, masks=tuple(first.masks))


def may_be_layers(shape: tuple[int, ...]) -> bool:
    """A grid of voxels is low, so its short axis comes last. One that comes first may count a raster's layers."""
    return len(shape) == 3 and shape[0] <= _MOST_LAYERS and min(shape[1:]) >= max(2 * shape[0], 8)


def _is_unsure(shape: tuple[int, ...], source: Source) -> bool:
    return may_be_layers(shape) and "axes" not in source.conventions.get(TASK, {})


def _require_voxels(values: Numbers, source: Source, path: Path) -> None:
    """Ask about masks or probabilities that could as well be layers."""
    if _is_unsure(values.shape, source) and (len(found := np.unique(values[values != 255])) <= 2 or found.max() <= 1):
        raise InputError(
            f"its array is {size_text(values.shape)}, which may be [layers, H, W] of a BEV segmentation or voxels as "
            "[z, y, x]. For layers, name them in a layers.txt beside the folder, one to a line, or list the folder "
            f"under layers in bevlens.toml. For voxels, {_AXES_ADVICE}",
            path,
        )


def grid_array(file: NamedArrays, is_labels: bool) -> Numbers:
    return file[_grid_key(file, is_labels)]


def predictions(
    source: Source,
    name: str,
    files: Sequence[Path],
    frames: Frames,
    array: Callable[[Path], Numbers] = lambda path: grid_array(array_file(path), False),
) -> Grids:
    """Predictions in the labels' layout: whole, flattened, or as a list of voxels."""
    labelled = source.labels_of(TASK, Grids)
    layout = GridLayout(classes=("0",), values=(0,)) if labelled is None else labelled.layout

    def load(path: Path) -> Grid:
        values = array(path)
        if layout.shape and layout.shape[2] > 1 and _has_voxel_rows(values):
            return Grid(_dense(values, layout, path))
        is_flattened = layout.shape and values.shape == (math.prod(layout.shape),)
        return Grid(volume(values.reshape(layout.shape) if is_flattened else values, path))

    frames, warnings = named_like(frames, labelled)
    has_probabilities = _are_probabilities(files, load)
    if not source.labels:
        layout, warnings = _own_layout(source, files, load, has_probabilities)
    return Grids(
        origin=Origin(source.path, name, TASK, lists_frames=True, warnings=warnings),
        frames=frames,
        layout=layout if has_probabilities else layouts.predicted_classes(layout, files, load),
        files=files,
        load=load,
        has_probabilities=has_probabilities,
        axes=labelled.axes if labelled is not None and labelled.origin.format == TURNED else ("x", "y", "z"),
    )


def _own_layout(
    source: Source, files: Sequence[Path], load: Callable[[Path], Grid], has_probabilities: bool
) -> tuple[GridLayout, tuple[str, ...]]:
    """For predictions that are viewed without labels, and any warning."""
    declared, first = declared_for(TASK, source), load(files[0]).values
    _require_voxels(first, source, files[0])
    if has_probabilities:
        layout = GridLayout(classes=("free", "occupied"), values=(0, 1), free=0)
    else:
        layout = with_meanings(layouts.label_classes(declared, TASK, files, load)[0], declared, first)
    return placed_layout(layout, declared, first.shape), layouts.assumptions(layout, declared, TASK)


def _sparse_labels(source: Source, files: Sequence[Path], frames: Frames) -> Grids:
    """In SurroundOcc's layout, where a listed voxel of class 0 is noise, but for what bevlens.toml declares."""
    declared = declared_for(TASK, source)
    layout = layouts.adjusted(_SURROUNDOCC, declared)
    assumed = {
        "its 16 classes, with 0 not scored": not declared.classes,
        "200 × 200 × 16 voxels": declared.shape is None,
        "cells of 0.5 m": declared.voxel_size is None,
        "a corner at (-50, -50, -5) in the lidar's frame": declared.origin is None,
    }
    text = "; ".join(what for what, is_assumed in assumed.items() if is_assumed)
    said = f"The labels list voxels, and are read as SurroundOcc's: {text}. The [occupancy] table sets these."
    is_placed = declared.shape or declared.voxel_size or declared.origin or "axes" in source.conventions.get(TASK, {})
    name, axes = ("listed voxels", ("x", "y", "z")) if is_placed else (TURNED, ("y", "-x", "z"))
    warnings = (said,) if text else ()
    return Grids(
        origin=Origin(source.path, name, TASK, lists_frames=True, holds_splits=not declared.classes, warnings=warnings),
        axes=axes,
        frames=frames,
        layout=layout,
        files=files,
        load=partial(_listed_voxels, layout=layout, zero_is_ignored=not declared.classes),
    )


def _listed_voxels(path: Path, layout: GridLayout, zero_is_ignored: bool) -> Grid:
    return Grid(_dense(_label_array(path), layout, path, zero_is_ignored))


def label_grid(path: Path) -> Grid:
    return grid_of_labels(array_file(path))


def grid_of_labels(file: NamedArrays) -> Grid:
    key, path = _grid_key(file, True), file.path
    values = volume(file[key], path)
    names = [name for name in file.names if name != key and _is_mask(name)]
    masks = {name.removeprefix("mask_").removesuffix("_mask"): _non_zero(volume(file[name], path)) for name in names}
    masks |= {name: ~masks[name] for name in _INVERTED_MASKS if name in masks}
    # A flat mask holds for whole columns.
    tall = {name: mask.repeat(values.shape[2], 2) for name, mask in masks.items() if mask.shape[2] < values.shape[2]}
    return Grid(values, masks | {name: mask for name, mask in tall.items() if mask.shape == values.shape})


def _label_array(path: Path) -> Numbers:
    return grid_array(array_file(path), True)


def _label_values(path: Path) -> Grid:
    return Grid(volume(_label_array(path), path))


def _non_zero(mask: Numbers) -> Bools:
    """Bytes of 0 and 1 are booleans already, which spares a copy."""
    return mask.view(bool) if mask.dtype == np.uint8 and mask.max() <= 1 else mask.astype(bool, copy=False)


def _is_mask(key: str) -> bool:
    return key.startswith("mask") or key.endswith("mask") or key in _MASK_KEYS


def _grid_key(file: NamedArrays, is_labels: bool) -> str:
    known = _LABEL_KEYS if is_labels else _PREDICTION_KEYS
    others = [name for name in file.names if not _is_mask(name)] or file.names
    keys = [key for key in known if key in others] or (others if len(others) == 1 else [])
    if not keys:
        problem = f"cannot tell which array is the grid ({some_of(file.names) or 'it has none'}). Name it {known[0]}."
        raise InputError(problem, file.path)
    return keys[0]


def volume(values: Numbers, path: Path) -> Numbers:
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


def with_meanings(layout: GridLayout, declared: Declared, first: Numbers) -> GridLayout:
    if (free := layouts.known_free(layout, declared)) is None:
        # Many data sets number free space last, and then it fills most of a volume.
        is_last = len(layout.values) > 2 and first.shape[2] > 1 and (first == layout.values[-1]).mean() > 0.5
        free = len(layout.values) - 1 if is_last else 0
    if not declared.classes:
        is_binary = layout.values in ((0, 1), (0, 255))
        names = ["free" if i == free else "occupied" if is_binary else name for i, name in enumerate(layout.classes)]
        layout = replace(layout, classes=tuple(names))
    return layouts.with_drivable(replace(layout, free=free), declared)


def placed_layout(
    layout: GridLayout, declared: Declared, shape: tuple[int, ...], cell_m: float = DEFAULT_VOXEL_M
) -> GridLayout:
    """Centred on the vehicle, unless it is declared otherwise."""
    layout = layouts.placed(replace(layout, shape=shape, voxel_size=(cell_m,) * 3), declared)
    return layouts.placed(replace(layout, origin=centred(shape, layout.voxel_size)), declared)


def _has_voxel_rows(values: Numbers) -> bool:
    return values.ndim == 2 and values.shape[1] == 4


def _are_sparse(arrays: Sequence[Numbers]) -> bool:
    """Whether these list voxels. A flat grid that is four cells wide has one length, and holds small class ids."""
    if not all(map(_has_voxel_rows, arrays)):
        return False
    places = arrays[0][:, :3]
    is_listing = len(np.unique(places, axis=0)) > len(places) / 2 and ((places > 31) & (places != 255)).any()
    return bool(is_listing or len({len(each) for each in arrays}) > 1)


def _dense(rows: Numbers, layout: GridLayout, path: Path, zero_is_ignored: bool = False) -> Numbers:
    """Places are indices, or else the voxels' middles in metres. What is not listed is free."""
    assert layout.shape is not None
    if not _has_voxel_rows(rows):
        raise InputError("must list voxels as the other files do, with a row of x, y, z and class for each.", path)
    places, value = rows[:, :3], rows[:, 3]
    if (places != places.round()).any():
        places = np.floor(np.subtract(places, layout.origin) / layout.voxel_size)
    if not (inside := ((places >= 0) & (places < layout.shape)).all(axis=1)).all():
        size = " × ".join(map(str, layout.shape))
        problem = f"this voxel lies outside the grid of {size}. Set shape, origin and voxel_size under [occupancy]."
        raise InputError(problem, path, row=inside.argmin() + 1)
    if not (is_id := (value == value.round()) & (np.abs(value) < 2**15)).all():
        raise InputError("the fourth number must be a class id.", path, row=is_id.argmin() + 1)
    grid = np.full(layout.shape, layout.values[layout.free or 0], np.int32)
    is_ignored = zero_is_ignored and layout.ignore
    grid[tuple(places.astype(np.intp).T)] = np.where(value == 0, layout.ignore[0], value) if is_ignored else value
    return grid

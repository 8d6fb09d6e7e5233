"""BEV segmentation: a folder of <frame>.npz or .npy, each [layers, H, W] of masks or probabilities."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from bevlens.metrics.data.grids import Grid, GridLayout, size_text
from bevlens.metrics.data.layers import LayerMaps, checked_raster
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.files.array_files import NamedArrays, Numbers, array_file
from bevlens.metrics.readers.files.text_files import read_names
from bevlens.metrics.readers.grids import plain_grids
from bevlens.metrics.readers.grids.folders import frames_of, holds_frames, is_this_side, named_like, tree_files
from bevlens.metrics.readers.grids.layouts import Declared, assumptions, declared_for
from bevlens.metrics.readers.grids.plain_grids import SUFFIXES
from bevlens.metrics.readers.source import SETTINGS_FILE, Source
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.files import is_there

NAME = "layer rasters"
TASK = "layers"
NAMES_FILE = "layers.txt"
DEFAULT_CELL_M = 0.5
# BEVFusion's keys, and the layers of its nuScenes configuration.
LABELS_KEY, PREDICTIONS_KEY = "gt_masks_bev", "masks_bev"
_BEVFUSION = ("drivable_area", "ped_crossing", "walkway", "stop_line", "carpark_area", "divider")


def recognises(source: Source) -> bool:
    """[layers, H, W] could as well be voxels as [z, y, x], so it takes a further sign."""
    if source.task not in (None, TASK) or not (is_this_side(source, "layer") and holds_frames(source, SUFFIXES, TASK)):
        return False
    if source.task == TASK:
        return True
    file = array_file(tree_files(source, SUFFIXES)[0])
    if {LABELS_KEY, PREDICTIONS_KEY} & {*file.names}:
        return True
    is_declared = source.layouts.get(TASK) or TASK in source.expected or _names_file(source)
    is_expected = TASK in source.labels if source.labels else is_declared
    if not is_expected or not file.names:
        return False
    has_voxels = "occupancy" in source.labels or (source.is_labels and source.is_guess) or "occ" in source.path.name
    return not has_voxels or plain_grids.may_be_layers(file[file.names[0]].shape)


def read(source: Source) -> LayerMaps:
    files, labels = tree_files(source, SUFFIXES), source.labels_of(TASK, LayerMaps)
    load = partial(_layers, is_labels=source.is_labels)
    frames, first = frames_of(files, source.path), load(files[0]).values
    shape, is_bevfusion = first.shape, LABELS_KEY in array_file(files[0]).names
    declared, has_scores = declared_for(TASK, source), not source.is_labels and first.dtype.kind == "f"
    checked_raster(first, has_scores, files[0])
    known = labels.classes if labels else _BEVFUSION if is_bevfusion else ()
    names, warnings = _names(source, declared, shape[0], known)
    if labels is not None:
        frames, warnings = named_like(frames, labels)
    if labels is not None and labels.polygons is None:
        layout = replace(labels.layout, shape=(*shape[1:], 1), classes=names, values=tuple(range(len(names))))
    else:
        layout = raster_layout(names, shape[1:], declared)
        warnings += assumptions(layout, declared, TASK)
    origin = Origin(source.path, NAME, TASK, "bevfusion" if is_bevfusion else None, True, warnings=warnings)
    return LayerMaps(origin=origin, frames=frames, layout=layout, files=files, load=load, has_probabilities=has_scores)


def raster_layout(names: Sequence[str], cells: Sequence[int], declared: Declared) -> GridLayout:
    """Rows run along x and columns along y, centred on the vehicle unless it is declared otherwise."""
    if len({name.casefold() for name in names}) < len(names):
        raise InputError("each layer needs a name of its own.", SETTINGS_FILE, field=f"{TASK}.classes")
    layout = GridLayout(classes=tuple(names), values=tuple(range(len(names))))
    return plain_grids.placed_layout(layout, declared, (*cells, 1), DEFAULT_CELL_M)


def layers_in(file: NamedArrays, is_labels: bool) -> Numbers:
    """[layers, H, W], also from a single layer or a batch of one frame."""
    keys = [key for key in ([LABELS_KEY] if is_labels else [PREDICTIONS_KEY, LABELS_KEY]) if key in file.names]
    if not keys and PREDICTIONS_KEY in file.names:
        raise InputError("holds predictions, but is given as labels. Labels come first.", file.path)
    values = file[keys[0]] if keys else plain_grids.grid_array(file, is_labels)
    values = values[0] if values.ndim == 4 and len(values) == 1 else values[None] if values.ndim == 2 else values
    if values.ndim != 3 or not values.size or plain_grids.may_be_layers(values.shape[::-1]):
        problem = f"its array is {size_text(values.shape) or 'one number'}; it must be [layers, H, W]."
        raise InputError(problem, file.path)
    return values


def numbered(count: int) -> tuple[str, ...]:
    return tuple(f"layer {number}" for number in range(count))


def _layers(path: Path, is_labels: bool) -> Grid:
    return Grid(layers_in(array_file(path), is_labels))


def _names_file(source: Source) -> Path | None:
    folders = (source.path, source.path.absolute().parent)
    return next((folder / NAMES_FILE for folder in folders if is_there(folder / NAMES_FILE)), None)


def _names(
    source: Source, declared: Declared, count: int, known: Sequence[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The layers' names, and any warning. A folder of predictions may name its own."""
    own = source.conventions.get(TASK, {}).get("classes")
    path = _names_file(source)
    if isinstance(own, list):  # which names them once they are read
        return numbered(count), ()
    if declared.classes and not (path and path.parent == source.path and not source.is_labels):
        names, path = tuple(declared.classes), Path(SETTINGS_FILE)
    elif path and (not source.labels or path.parent == source.path):
        names = tuple(read_names(path))
    elif not source.is_labels and source.labels_of(TASK, LayerMaps):
        names, path = tuple(known), source.labels[TASK].origin.path
    else:
        names = tuple(known) if len(known) == count else numbered(count)
        return names, (f"The layers are taken to be {', '.join(names)}. Name them in {NAMES_FILE}, one to a line.",)
    if len(names) != count:
        advice = "" if source.is_labels else f" Name this folder's own in a {NAMES_FILE} inside it."
        raise InputError(f"its arrays have {count} layers, but {path} has {len(names)}.{advice}", source.path)
    return names, ()

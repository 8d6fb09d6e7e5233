"""The layout of plain grids and label maps: what bevlens.toml declares, and for the rest what the files hold."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
import numpy as np

from bevlens.metrics.data.arrays import Bools, Ints
from bevlens.metrics.data.grids import (
    GRID_CLASSES,
    GRID_PACKING,
    Grid,
    GridLayout,
    flat,
    loaded,
    require_cells,
    way_of,
    whole_numbers,
)
from bevlens.metrics.readers.source import SETTINGS_FILE, Source
from bevlens.metrics.runtime import disk_cache, limits, progress
from bevlens.metrics.runtime.errors import InputError, some_of
from bevlens.metrics.runtime.parallel import kernel, thread_map

Item = TypeVar("Item")

FIRST_COLOUR = 2**16  # a colour's value is this plus 0xRRGGBB, which keeps it apart from any grey
_LARGEST = FIRST_COLOUR + 2**24
_IGNORE = (255, -1)
_FREE = ("free", "empty", "unoccupied", "air")
_DRIVABLE = ("road", "drivable", "driveable", "drivable_area", "drivable_surface", "driveable_surface")
_BINARY = ({0, 1}, {0, 255})

_Value = Annotated[int, msgspec.Meta(ge=-(2**15), lt=_LARGEST)]
_Size = Annotated[float, msgspec.Meta(ge=1e-6, le=1e6)]
_Place = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]
_Cells = Annotated[int, msgspec.Meta(ge=1, le=2**16)]
_Byte = Annotated[int, msgspec.Meta(ge=0, le=255)]


class Declared(msgspec.Struct):
    """The [occupancy], [layers] or [masks] table. A class is referred to by its name or by its value in the files."""

    classes: list[str] = []
    values: list[_Value] = []
    colours: list[tuple[_Byte, _Byte, _Byte]] = []
    ignore: _Value | list[_Value] | None = None
    free: str | int | None = None
    background: str | int | None = None
    drivable: str | int | list[str | int] | None = None
    voxel_size: _Size | Annotated[list[_Size], msgspec.Meta(min_length=2, max_length=3)] | None = None
    origin: Annotated[list[_Place], msgspec.Meta(min_length=2, max_length=3)] | None = None
    ray_origins: list[tuple[_Place, _Place, _Place]] = []
    shape: tuple[_Cells, _Cells, _Cells] | None = None


_SHARED_KEYS = ("classes", "values", "ignore")
KEYS = {
    "occupancy": (*_SHARED_KEYS, "free", "drivable", "voxel_size", "origin", "shape", "ray_origins"),
    "layers": ("classes", "voxel_size", "origin"),
    "masks": (*_SHARED_KEYS, "colours", "background"),
}


def declared_for(task: str, source: Source) -> Declared:
    return declared_in(source.layouts.get(task, {}), task, SETTINGS_FILE)


def declared_in(table: Mapping[str, object], task: str, file: str | None) -> Declared:
    try:
        declared = msgspec.convert(table, Declared)
    except msgspec.ValidationError as error:
        raise InputError(f"{error}.".replace("$.", ""), file, field=task) from None
    if declared.values and declared.colours:
        raise InputError("give values or colours, not both.", file, field=f"{task}.colours")
    limits.GRID_CELLS.check(math.prod(declared.shape or ()), file)
    return declared


def placed(layout: GridLayout, declared: Declared) -> GridLayout:
    """With the declared size of a cell, corner and ray origins in place of the layout's own."""
    x, y, z = islice(cycle(listed(declared.voxel_size) or layout.voxel_size), 3)
    corner = (*(declared.origin or ()), *layout.origin[len(declared.origin or ()) :])
    return replace(
        layout, voxel_size=(x, y, z), origin=(corner[0], corner[1], corner[2]), ray_origins=tuple(declared.ray_origins)
    )


def adjusted(known: GridLayout, declared: Declared) -> GridLayout:
    """A data set's own layout, with whatever bevlens.toml declares in its place."""
    named = named_classes(declared, "occupancy", known.classes, known.ignore)
    free = known_free(named, declared)
    if free is None and len(named.classes) != len(known.classes):
        raise InputError("say which of these classes is free space.", SETTINGS_FILE, field="occupancy.free")
    layout = replace(known, classes=named.classes, values=named.values, ignore=named.ignore)
    layout = replace(layout, shape=declared.shape or known.shape, free=known.free if free is None else free)
    return placed(with_drivable(layout, declared), declared)


def known_free(layout: GridLayout, declared: Declared) -> int | None:
    """The class that is declared as free space, or is named so."""
    if declared.free is not None:
        return class_id(layout, declared.free, "occupancy.free")
    return next(iter(ids_named(layout, *_FREE)), None)


def with_drivable(layout: GridLayout, declared: Declared) -> GridLayout:
    roads: list[str | int] = listed(declared.drivable)
    drivable = tuple(class_id(layout, given, "occupancy.drivable") for given in roads)
    return replace(layout, drivable=ids_named(layout, *_DRIVABLE) if declared.drivable is None else drivable)


def scores_alike(one: GridLayout, other: GridLayout) -> bool:
    """Whether a benchmark's metrics are still its own under another layout."""
    return all(
        getattr(one, name) == getattr(other, name) for name in ("shape", "values", "ignore", "free", "voxel_size")
    )


def label_classes(
    declared: Declared, task: str, files: Sequence[Path], load: Callable[[Path], Grid]
) -> tuple[GridLayout, tuple[str, ...]]:
    """Classes, values and ignore values, and any warning. Undeclared classes are found by reading the files."""
    values = declared.values or colour_values(np.array(declared.colours, np.int32).reshape(-1, 3)).tolist()
    if len(declared.classes) == 2 and not values and 255 not in listed(declared.ignore):
        values = list(_binary_values(files, load) or ())
    if values or declared.classes:
        return named_classes(msgspec.structs.replace(declared, values=values), task, map(_value_name, values)), ()
    found, ignore = values_in(files, load) | {0}, _IGNORE if declared.ignore is None else listed(declared.ignore)
    is_kept = declared.ignore is None and (found == {0, 255} or max(found) >= FIRST_COLOUR)
    values = sorted(found if is_kept else found - set(ignore)) or [0]
    layout = named_classes(msgspec.structs.replace(declared, values=values), task, map(_value_name, values))
    unscored = sorted(found - set(values)) if declared.ignore is None else []
    warning = f"Cells labelled {some_of(unscored)} are not scored. To score them, set ignore = [] under [{task}]."
    return replace(layout, is_named=False), (warning,) if unscored else ()


def named_classes(
    declared: Declared, task: str, unnamed: Iterable[str], usual_ignore: Sequence[int] = _IGNORE
) -> GridLayout:
    """The declared classes, or else these, without a look at the files."""
    names = tuple(declared.classes or unnamed)
    values = tuple(declared.values or range(len(names)))
    if not len(set(names)) == len(names) == len(values) == len(set(values)):
        raise InputError("each class needs a name and a value of its own.", SETTINGS_FILE, field=f"{task}.classes")
    ignore = (
        [each for each in usual_ignore if each not in values] if declared.ignore is None else listed(declared.ignore)
    )
    return GridLayout(classes=names, values=values, ignore=tuple(ignore))


def assumptions(layout: GridLayout, declared: Declared, task: str) -> tuple[str, ...]:
    """A warning of what neither plain arrays nor bevlens.toml say, if anything."""
    is_free_known = layout.free is None or declared.free is not None or (declared.classes and ids_named(layout, *_FREE))
    assumed = {
        f"the value {layout.values[layout.free or 0]} is free space": not is_free_known,
        f"cells measure {layout.voxel_size[0]} m": declared.voxel_size is None,
        "the grid is centred on the vehicle": declared.origin is None,
    }
    text = "; ".join(what for what, is_assumed in assumed.items() if is_assumed)
    return (f"Assumed for the grids: {text}. The [{task}] table of bevlens.toml sets these.",) if text else ()


def predicted_classes(labels: GridLayout, files: Sequence[Path], load: Callable[[Path], Grid]) -> GridLayout:
    """The labels' layout, followed by any values that only predictions hold if nobody named the classes."""
    if set(labels.values) in _BINARY and (own := _binary_values(files, load)):
        # One side often holds 0 and 1 where the other holds 0 and 255.
        values = tuple(own[value > 0] for value in labels.values)
        return replace(labels, values=values, ignore=tuple(value for value in labels.ignore if value not in own))
    if labels.is_named:
        return labels
    new = sorted(values_in(files, load) - {*labels.values, *labels.ignore})
    return replace(labels, classes=(*labels.classes, *map(_value_name, new)), values=(*labels.values, *new))


def class_id(layout: GridLayout, given: str | int, field: str) -> int:
    names = [name.casefold() for name in layout.classes]
    known: Sequence[str | int] = layout.values if isinstance(given, int) else names
    key = given if isinstance(given, int) else given.casefold()
    if key not in known:
        raise InputError(
            f"{given!r} is none of the classes: {some_of(layout.classes, 20)}.", SETTINGS_FILE, field=field
        )
    return known.index(key)


def ids_named(layout: GridLayout, *names: str) -> tuple[int, ...]:
    return tuple(index for index, name in enumerate(layout.classes) if name.casefold() in names)


def listed(given: Item | list[Item] | None) -> list[Item]:
    return given if isinstance(given, list) else [] if given is None else [given]


def colour_values(rgb: Ints) -> Ints:
    """For (..., 3). A grey is its own level, so that it means the same in grey and in colour files."""
    red, green, blue = (rgb[..., channel].astype(np.int32) for channel in range(3))
    return np.where((red == green) & (red == blue), red, FIRST_COLOUR + (red << 16 | green << 8 | blue))


def values_in(files: Sequence[Path], load: Callable[[Path], Grid], while_binary: bool = False) -> set[int]:
    """The distinct values. They go in the disk cache, since this would take most of the time of reopening."""

    def distinct(path: Path) -> set[int]:
        values = whole_numbers(loaded(load, path).values, path)
        low, high = int(values.min()), int(values.max())
        if low < -(2**15) or high >= _LARGEST:
            require_cells((values >= -(2**15)) & (values < _LARGEST), values, "a class id", path)
        return set((np.flatnonzero(_present(flat(values), low, high)) + low)[: 2**12].tolist())

    def scan() -> set[int]:
        found, by_file = set[int](), progress.track(thread_map(distinct, files), len(files), "Finding the classes")
        for path, values in zip(files, by_file, strict=True):
            found |= values
            if while_binary and not any(found <= pair for pair in _BINARY):
                break
            GRID_CLASSES.check(len(found), path)
        return found

    return disk_cache.cached_by_files(("values", while_binary, way_of(load)), files, scan, GRID_PACKING)[0]


def _binary_values(files: Sequence[Path], load: Callable[[Path], Grid]) -> tuple[int, int] | None:
    """(0, 1) or (0, 255) if the files hold nothing else."""
    found = values_in(files, load, while_binary=True) | {0}
    return (0, max(found)) if found in _BINARY else None


def _value_name(value: int) -> str:
    return f"#{value - FIRST_COLOUR:06x}" if value >= FIRST_COLOUR else str(value)


@kernel
def _present(values: Ints, low: int, high: int) -> Bools:
    present = np.zeros(high - low + 1, np.bool_)
    for value in values:
        present[np.uint64(np.int64(value) - low)] = True
    return present

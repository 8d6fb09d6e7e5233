"""Occupancy grids and label maps. Only their files are listed here; a frame is read when it is needed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from bevlens.metrics.data import class_names
from bevlens.metrics.data.arrays import Bools, Floats, Ints
from bevlens.metrics.data.class_names import is_named, no_such_class
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.runtime import limits
from bevlens.metrics.runtime.errors import InputError, reading, some_of
from bevlens.metrics.runtime.parallel import kernel

Ids: TypeAlias = NDArray[np.uint8]
Triple: TypeAlias = tuple[float, float, float]

NO_CLASS = 255  # the id of a cell that holds the ignore value
_UNKNOWN = 254
GRID_CLASSES = limits.Limit(_UNKNOWN, "classes or distinct values in grids or label maps")
GRID_PACKING = 30  # about how many times its size a compressed grid holds
GRID_MASKS = limits.Limit(4, "masks in one file")


@dataclass(frozen=True, kw_only=True)
class GridLayout:
    """A class id is a position in `classes`. Label maps have no shape: each image has its own."""

    shape: tuple[int, ...] | None = None  # x, y, z; a flat grid has one layer
    voxel_size: Triple = (1.0, 1.0, 1.0)
    origin: Triple = (0.0, 0.0, 0.0)  # the grid's lowest corner in the ego frame
    classes: tuple[str, ...]
    values: tuple[int, ...]  # what the files hold for each class
    ignore: tuple[int, ...] = ()  # values in the files that stand for no class
    free: int | None = None  # the id of free space, or of a label map's background
    drivable: tuple[int, ...] = ()
    is_named: bool = True  # False if the classes are merely the values that were found
    ray_origins: tuple[Triple, ...] = ()

    def centres(self, axis: int) -> Floats:
        """Of the cells along x (0), y (1) or z (2), in metres. Occ3D's F-score depends on this order of operations."""
        size = self.voxel_size[axis]
        return (np.arange(self.shape[axis] if self.shape else 1) * size + size / 2) + self.origin[axis]

    @cached_property
    def columns_xy(self) -> Floats:
        """(x, y, 2): the middle of each column."""
        return np.stack(np.meshgrid(self.centres(0), self.centres(1), indexing="ij"), axis=-1)

    def layers(self, height_m: tuple[float, float] | None) -> range:
        """The layers whose middle lies in a height band, ends included."""
        middles = self.centres(2).round(9)
        low, high = height_m or (-np.inf, np.inf)
        return range(np.searchsorted(middles, low), np.searchsorted(middles, high, "right"))


def centred(shape: tuple[int, ...], voxel_size: Triple) -> Triple:
    """The origin of a grid that has the ego vehicle in its middle, and starts a metre under the ground."""
    return -shape[0] * voxel_size[0] / 2, -shape[1] * voxel_size[1] / 2, -1.0 if shape[2] > 1 else 0.0


class Grid(NamedTuple):
    """One frame. Arrays are (x, y, z), or (row, column, 1) for a label map."""

    values: NDArray[Any]
    masks: Mapping[str, Bools] = {}


class _Conventions(msgspec.Struct, forbid_unknown_fields=True):
    axes: str | None = None
    classes: dict[str, str] | list[str] = {}


@dataclass(frozen=True, eq=False, kw_only=True)
class Grids:
    origin: Origin
    frames: Frames
    layout: GridLayout
    files: Sequence[Path]  # one for each frame
    load: Callable[[Path], Grid]  # a file's arrays as they are stored
    side_files: Sequence[Path] = ()  # any others that `load` reads
    is_stored: bool = True  # False if `files` are mere names, by which nothing can be cached
    masks: tuple[str, ...] = ()
    has_probabilities: bool = False
    ignores_other_values: bool = False  # otherwise a value that the layout lacks is an error
    axes: tuple[str, ...] = ("x", "y", "z")  # which of the file's axes each true one is; "-" mirrors it
    renamed: Mapping[str, str] = field(default_factory=dict)  # the class that a value stands for, and the one it means

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def classes(self) -> tuple[str, ...]:
        """Probabilities tell only free from occupied."""
        is_binary = len(self.layout.classes) == 2 and self.layout.free == 0
        return ("free", "occupied") if self.has_probabilities and not is_binary else self.layout.classes

    def check(self) -> None:
        """Cells are checked as each frame is read."""
        GRID_CLASSES.check(len(self.classes), self.origin.path)
        GRID_MASKS.check(len(self.masks), self.origin.path)

    def with_conventions(self, declared: Mapping[str, object]) -> Self:
        """`axes` is such as "y,x" or "x,-y". `classes` renames some, or lists all in the order of the files' values."""
        given = self._declared(declared, "Grids")
        renamed = self._renamed(given.classes) if given.classes else {}
        turned = self if given.axes is None else self._with_axes(given.axes)
        return replace(turned, renamed=renamed)

    def decided(self) -> Self:
        """With 1 in place of each probability of a half or more, and 0 in place of the others."""
        if not self.has_probabilities:
            return self
        return replace(
            self, has_probabilities=False, load=lambda path: Grid((self.load(path).values >= 0.5).astype(np.uint8))
        )

    def stored(self, frame: int) -> Grid:
        """A frame's arrays as they came."""
        return loaded(self.load, self.files[frame]) if self.is_stored else self.load(self.files[frame])

    def read(self, frame: int, shape: tuple[int, ...] | None = None) -> Grid:
        """A frame's class ids or probabilities, and its masks. It must have the layout's shape, or the one given."""
        path = self.files[frame]
        stored = self.stored(frame)
        values = oriented(stored.values, self.axes)
        wanted = shape or self.layout.shape or values.shape
        if values.shape != wanted:
            raise InputError(f"its grid is {size_text(values.shape)}, but the labels' is {size_text(wanted)}.", path)
        for name in self.masks:
            if name not in stored.masks:
                raise InputError(f"lacks the mask {name!r}, which {self.files[0]} has.", path)
            if stored.masks[name].shape != stored.values.shape:
                sizes = size_text(stored.masks[name].shape), size_text(stored.values.shape)
                raise InputError("the mask is {}, but the grid is {}.".format(*sizes), path, field=name)
        masks = {name: oriented(stored.masks[name], self.axes) for name in self.masks}
        if not self.has_probabilities:
            return Grid(self._class_ids(values, path), masks)
        return Grid(1 - _probabilities(values, path) if self.renamed else _probabilities(values, path), masks)

    def _declared(self, declared: Mapping[str, object], what: str) -> _Conventions:
        try:
            return msgspec.convert(declared, _Conventions)
        except msgspec.ValidationError as error:
            raise InputError(f"{error}. {what} have axes and classes.", self.origin.path, field="conventions") from None

    def _renamed(self, names: dict[str, str] | list[str]) -> dict[str, str]:
        """The classes whose values stand for another class."""

        def error(problem: str) -> InputError:
            return InputError(problem, self.origin.path, field=f"conventions.{self.origin.task}.classes")

        if isinstance(names, list):
            if len(names) > len(self.classes):
                raise error(f"lists {len(names)} classes, but these files have {len(self.classes)}.")
            names = dict(zip(self.classes, names, strict=False))
        spelled = {name.casefold(): name for name in self.classes}
        unknown = [key for key in names if not any(is_named(name, key) for name in self.classes)]
        if unknown := unknown + [name for name in names.values() if name.casefold() not in spelled]:
            raise error(no_such_class(unknown[0], self.classes))
        meant = {name: spelled[class_names.looked_up(name, names, name).casefold()] for name in self.classes}
        renamed = {name: other for name, other in meant.items() if other != name}
        if self.has_probabilities and len(renamed) == 1:
            raise error("these files hold probabilities, whose two classes can only be exchanged.")
        return renamed

    def _with_axes(self, text: str) -> Self:
        axes = (*text.lower().replace(" ", "").split(","), "z")[:3]
        if text.count(",") > 2 or sorted(axis.removeprefix("-") for axis in axes) != ["x", "y", "z"]:
            problem = f'found {text!r}; expected the axes in their order, such as "y,x", "x,-y" or "y,z,x".'
            raise InputError(problem, self.origin.path, field="conventions.axes")
        layout = self.layout
        if layout.shape:
            shape = tuple(layout.shape["xyz".index(axis[-1])] for axis in axes)
            is_centred = layout.origin == centred(layout.shape, layout.voxel_size)
            origin = centred(shape, layout.voxel_size) if is_centred else layout.origin
            layout = replace(layout, shape=shape, origin=origin)
        return replace(self, axes=axes, layout=layout)

    def _class_ids(self, values: NDArray[Any], path: Path) -> Ids:
        if self._values_are_ids and values.dtype == np.uint8:
            count = len(self.classes)
            # Adding 1 wraps NO_CLASS around to 0.
            if values.max() < count or (NO_CLASS in self.layout.ignore and (values + 1).max() <= count):
                return values
        lowest, table = self._id_table
        ids = looked_up(flat(whole_numbers(values, path)), table, lowest, _UNKNOWN).reshape(values.shape)
        if self.ignores_other_values:
            return np.where(ids == _UNKNOWN, np.uint8(NO_CLASS), ids)
        known = some_of(self.layout.values, 3)
        place = f"under [{self.origin.task}] in bevlens.toml" if self.is_stored else "as keywords of the Evaluator"
        wanted = f"the value of a class ({known}). Set classes, values or ignore {place}"
        require_cells(ids != _UNKNOWN, values, wanted, path)
        return ids

    @cached_property
    def _values_are_ids(self) -> bool:
        count = len(self.classes)
        is_plain = not self.renamed and not any(0 <= value < count for value in self.layout.ignore)
        return is_plain and self.layout.values == tuple(range(count))

    @cached_property
    def _id_table(self) -> tuple[int, Ids]:
        """The lowest known value, and the id of each value from there on."""
        ids = [self.classes.index(self.renamed.get(name, name)) for name in self.classes]
        known = dict(zip(self.layout.values, ids, strict=True)) | dict.fromkeys(self.layout.ignore, NO_CLASS)
        table = np.full(max(known) - min(known) + 1, _UNKNOWN, np.uint8)
        table[np.array(list(known)) - min(known)] = list(known.values())
        return min(known), table


def way_of(load: Callable[[Path], Grid]) -> object:
    """How files are read, for the disk cache: the same picture may be read by palette index or by colour."""
    return (load.func.__qualname__, load.keywords) if isinstance(load, partial) else load.__qualname__


def loaded(load: Callable[[Path], Grid], path: Path) -> Grid:
    """One file's grid. Files are read long after they were listed, so they may be gone by then."""
    with reading(path):
        return load(path)


def oriented(values: NDArray[Any], axes: Sequence[str]) -> NDArray[Any]:
    turned = values.transpose(["xyz".index(axis[-1]) for axis in axes])
    return np.ascontiguousarray(turned[tuple(slice(None, None, -1 if axis[0] == "-" else 1) for axis in axes)])


def flat(values: NDArray[Any]) -> NDArray[Any]:
    """A flat view. It is always read-only, so that numba compiles each kernel only once."""
    view = values.reshape(-1)
    view.flags.writeable = False
    return view


def size_text(shape: Sequence[int]) -> str:
    return " × ".join(map(str, shape[:2] if len(shape) == 3 and shape[2] == 1 else shape))


def require_cells(valid: Bools, values: NDArray[Any], wanted: str, path: Path) -> None:
    if not valid.all():
        cell = np.unravel_index(valid.argmin(), valid.shape)
        place = ", ".join(map(str, cell[:2] if values.shape[2] == 1 else cell))
        raise InputError(f"cell [{place}] holds {values[cell]!s}; it must be {wanted}.", path)


def whole_numbers(values: NDArray[Any], path: Path) -> Ints:
    if values.dtype.kind == "f":
        is_whole = (values == values.round()) & (np.abs(values) < np.float32(2**31))
        require_cells(is_whole, values, "a class id, which is a whole number", path)
        return values.astype(np.int32)
    return values.view(np.uint8) if values.dtype == bool else values


def _probabilities(values: NDArray[Any], path: Path) -> Floats:
    require_cells((values >= 0) & (values <= 1), values, "a probability from 0 to 1", path)
    return values if values.dtype.kind == "f" else values.astype(np.float32)


@kernel
def looked_up(values: Ints, table: Ids, lowest: int, default: int) -> Ids:
    """`table[values - lowest]`, with a default beyond the table's ends."""
    ids = np.empty(len(values), np.uint8)
    for i in range(len(values)):
        place = np.uint64(np.int64(values[i]) - lowest)
        ids[i] = table[place] if place < np.uint64(len(table)) else default
    return ids

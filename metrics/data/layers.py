"""BEV segmentation: layers that may overlap, as rasters of probabilities or as polygons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import shapely
from numpy.typing import NDArray

from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.class_names import is_named, looked_up, no_such_class
from bevlens.metrics.data.grids import GridLayout, Grids, oriented, size_text
from bevlens.metrics.runtime.errors import InputError


class Polygons(NamedTuple):
    """Those of one frame, in the ego frame."""

    layer: Ints
    score: Floats
    geometry: NDArray[np.object_]


@dataclass(frozen=True, eq=False, kw_only=True)
class LayerMaps(Grids):
    """The layout's classes name the layers, and its shape is (H, W, 1). `load` gives [layers, H, W]."""

    polygons: Sequence[Polygons] | None = None  # for each frame, in place of rasters

    @property
    def classes(self) -> tuple[str, ...]:
        return self.layout.classes

    def with_conventions(self, declared: Mapping[str, object]) -> Self:
        """`classes` renames some layers, or names all in the file's order."""
        given = self._declared(declared, "Layers")
        if given.axes and (self.polygons is not None or "z" in given.axes.lower()):
            raise InputError(
                "it is for the rows and columns of rasters, such as y,x.", self.origin.path, field="conventions.axes"
            )
        turned = self._with_axes(given.axes) if given.axes else self
        return replace(turned, layout=replace(turned.layout, classes=self._named(given.classes)))

    def raster(self, frame: int, layout: GridLayout) -> NDArray[Any]:
        """[layers, H, W]: booleans, or probabilities. Polygons hold the cells whose middle they cover."""
        if self.polygons is not None:
            return _rasterised(self.polygons[frame], len(self.classes), layout, self.has_probabilities)
        path = self.files[frame]
        values = self.stored(frame).values
        if self.axes != ("x", "y", "z"):
            values = oriented(values.transpose(1, 2, 0), self.axes).transpose(2, 0, 1)
        wanted = (len(self.classes), *(layout.shape or ())[:2])
        if values.shape != wanted:
            raise InputError(f"its array is {size_text(values.shape)}, but must be {size_text(wanted)}.", path)
        return checked_raster(values, self.has_probabilities, path)

    def _named(self, given: dict[str, str] | list[str]) -> tuple[str, ...]:
        if isinstance(given, list):
            if len(given) != len(self.classes):
                problem = f"names {len(given)} layers, but there are {len(self.classes)}."
                raise InputError(problem, self.origin.path, field="conventions.classes")
            return tuple(given)
        if unknown := [old for old in given if not any(is_named(name, old) for name in self.classes)]:
            raise InputError(no_such_class(unknown[0], self.classes), self.origin.path, field="conventions.classes")
        return tuple(looked_up(name, given, name) for name in self.classes)


def checked_raster(values: NDArray[Any], has_probabilities: bool, path: Path) -> NDArray[Any]:
    """Masks as booleans; they hold 0 and 1, or 0 and 255. Probabilities in the file's own precision."""
    if values.dtype == bool:
        return values
    low, high = values.min(), values.max()
    if has_probabilities and values.dtype.kind == "f":
        if not (low >= 0 and high <= 1):
            raise InputError(
                f"holds values from {low:g} to {high:g}; probabilities lie in 0 to 1. For logits, apply a sigmoid.",
                path,
            )
        return values
    mask: NDArray[np.bool_] = values != 0
    if high not in (0, 1, 255) or np.count_nonzero(values == high) != (np.count_nonzero(mask) or values.size):
        raise InputError(
            f"holds values from {low:g} to {high:g}; a layer's mask holds only 0 and 1, or 0 and 255.", path
        )
    return mask


def _rasterised(polygons: Polygons, layers: int, layout: GridLayout, has_scores: bool) -> NDArray[Any]:
    values = np.zeros((layers, *layout.columns_xy.shape[:2]))
    x, y = layout.centres(0), layout.centres(1)
    for layer, score, geometry in zip(*polygons, strict=True):
        left, bottom, right, top = shapely.bounds(geometry)
        rows, columns = slice(*np.searchsorted(x, [left, right])), slice(*np.searchsorted(y, [bottom, top]))
        inside = shapely.contains_xy(geometry, x[rows, None], y[None, columns])
        values[layer, rows, columns] = np.maximum(values[layer, rows, columns], inside * score)
    return values if has_scores else values > 0

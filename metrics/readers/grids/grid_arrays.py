"""One frame of a grid task from memory, read as its file would be."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np

from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.grids import Grid, GridLayout, Grids, size_text
from bevlens.metrics.data.layers import LayerMaps
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.files.array_files import Numbers
from bevlens.metrics.readers.frame_arrays import NAME, as_array
from bevlens.metrics.readers.grids import label_maps, layer_rasters, occ3d, plain_grids
from bevlens.metrics.readers.grids.layouts import Declared, adjusted, named_classes
from bevlens.metrics.runtime.errors import InputError

_ONE_FRAME = Frames.of(["frame"])


@dataclass(frozen=True)
class FrameArrays:
    """An array, or a dict of them that stands for a .npz. Single values in a dict describe the frame."""

    path: Path
    arrays: Mapping[str, Numbers]
    conditions: Mapping[str, object]

    @classmethod
    def of(cls, given: object, side: str) -> Self:
        entries = given.items() if isinstance(given, Mapping) else [(None, given)]
        # No cell is kept, so numpy's own arrays need no copy.
        each = {
            "arr_0" if key is None else str(key): values if type(values) is np.ndarray else as_array(values, side, key)
            for key, values in entries
        }
        arrays = {name: values for name, values in each.items() if values.ndim and values.dtype.kind in "biuf"}
        if not arrays:
            raise InputError(f"found {type(given).__name__}; each frame is an array of numbers.", side)
        return cls(Path(side), arrays, {name: values.item() for name, values in each.items() if not values.ndim})

    @property
    def names(self) -> list[str]:
        return list(self.arrays)

    def __getitem__(self, name: str) -> Numbers:
        return self.arrays[name]


# Of (predictions, labels, what is declared, the protocol's name): the predictions and the labels.
FrameReader: TypeAlias = Callable[[FrameArrays, FrameArrays, Declared, str | None], tuple[Grids, Grids]]


def occupancy_frame(
    predictions: FrameArrays, labels: FrameArrays, declared: Declared, protocol: str | None
) -> tuple[Grids, Grids]:
    task, labelled = plain_grids.TASK, plain_grids.grid_of_labels(labels)
    predicted = plain_grids.volume(plain_grids.grid_array(predictions, False), predictions.path)
    is_occ3d = protocol == "occ3d"
    if is_occ3d:
        layout = adjusted(occ3d.layout_with(occ3d.CLASSES), declared)
    else:
        named = named_classes(declared, task, unnamed=("free", "occupied"))
        layout = plain_grids.placed_layout(
            plain_grids.with_meanings(named, declared, labelled.values), declared, labelled.values.shape
        )
    is_binary = len(layout.classes) == 2 or predicted.dtype == bool
    has_probabilities = predicted.dtype.kind in "bf" and (is_binary or bool((predicted != predicted.round()).any()))
    return (
        Grids(**_fields(task, predictions, layout, Grid(predicted)), has_probabilities=has_probabilities),
        Grids(
            **_fields(task, labels, layout, labelled),
            masks=tuple(sorted(labelled.masks)),
            ignores_other_values=is_occ3d,
        ),
    )


def masks_frame(
    predictions: FrameArrays, labels: FrameArrays, declared: Declared, protocol: str | None
) -> tuple[Grids, Grids]:
    task = label_maps.TASK
    layout = label_maps.with_background(named_classes(declared, task, unnamed=("0", "1")), declared)

    def side(arrays: FrameArrays, is_labels: bool) -> Grids:
        values = plain_grids.grid_array(arrays, is_labels)
        if (image := values[0] if values.ndim == 3 and len(values) == 1 else values).ndim != 2:
            problem = f"its array is {size_text(values.shape)}, but must be [rows, columns] of class ids."
            raise InputError(f"{problem} Take the argmax of per-class scores.", arrays.path)
        return Grids(**_fields(task, arrays, layout, Grid(image[..., None])))

    return side(predictions, False), side(labels, True)


def layers_frame(
    predictions: FrameArrays, labels: FrameArrays, declared: Declared, protocol: str | None
) -> tuple[Grids, Grids]:
    @cache
    def layout_of(shape: tuple[int, ...]) -> GridLayout:
        return layer_rasters.raster_layout(declared.classes or layer_rasters.numbered(shape[0]), shape[1:], declared)

    def side(arrays: FrameArrays, is_labels: bool) -> LayerMaps:
        values = layer_rasters.layers_in(arrays, is_labels)
        fields = _fields(layer_rasters.TASK, arrays, layout_of(values.shape), Grid(values))
        return LayerMaps(**fields, has_probabilities=not is_labels and values.dtype.kind == "f")

    return side(predictions, False), side(labels, True)


@cache
def origin_of(task: str, side: str) -> Origin:
    return Origin(Path(side), NAME, task, lists_frames=True)


def _fields(task: str, arrays: FrameArrays, layout: GridLayout, grid: Grid) -> dict[str, Any]:
    return {
        "origin": origin_of(task, arrays.path.name),
        "frames": _ONE_FRAME,
        "layout": _shared(layout),
        "files": [arrays.path],
        "load": lambda path: grid,
        "is_stored": False,
    }


@lru_cache(8)
def _shared(layout: GridLayout) -> GridLayout:
    """Frames share one layout, and with it the positions of its cells."""
    return layout

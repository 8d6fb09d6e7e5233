"""How an `Evaluator` takes grids, label maps and layers: each frame is counted at once, and its cells are let go."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.grids import GridLayout, Grids
from bevlens.metrics.data.layers import LayerMaps
from bevlens.metrics.readers.frame_arrays import InMemory, Ready, Setup
from bevlens.metrics.readers.grids.grid_arrays import FrameArrays, FrameReader, origin_of
from bevlens.metrics.readers.grids.layouts import KEYS, Declared, declared_in
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.scoring.grids.layer_counts import level_edges, off_level, raster_counts
from bevlens.metrics.scoring.grids.layers import layer_thresholds
from bevlens.metrics.scoring.grids.reduced import CountedGrids, CountedLayers, FrameCounts, no_cells
from bevlens.metrics.scoring.grids.task import GridTask
from bevlens.metrics.scoring.task import Sides

_SAMPLED = 31  # every so many cells tell a repeated frame from another


class _Meaning(NamedTuple):
    """What all frames of one side must share."""

    layout: GridLayout
    masks: tuple[str, ...]
    has_probabilities: bool

    @classmethod
    def of(cls, table: Grids) -> Self:
        # A copy of the layout, without the positions of its cells.
        return cls(replace(table.layout), table.masks, table.has_probabilities)


class GridRecord(NamedTuple):
    meaning: Sides[_Meaning]
    counts: Any
    checksums: Sides[int]
    values: tuple[bool, bool]  # whether the labels hold 1, and 255
    scene: str
    conditions: Mapping[str, object]

    def has_labels_of(self, other: Self) -> bool:
        return self.checksums.labels == other.checksums.labels

    def has_predictions_of(self, other: Self) -> bool:
        return self.checksums.predictions == other.checksums.predictions


@dataclass(frozen=True)
class CellCollector(ABC):
    read: FrameReader
    setup: Setup
    table: ClassVar[type[CountedGrids | CountedLayers]]

    @property
    def thresholds(self) -> Mapping[str, object]:
        return {key: value for key, value in self.setup.settings.items() if key not in self._layout_keys}

    def record(self, labels: object, predictions: object, scene: str, frame: str) -> GridRecord:
        try:
            given = Sides(FrameArrays.of(predictions, "predictions"), FrameArrays.of(labels, "labels"))
            tables = self.read(*given, self._declared, self.setup.protocol)
            declared = zip(tables, self.setup.conventions, strict=True)
            sides = Sides(*(table.with_conventions(own) if own else table for table, own in declared))
            counts = self._counted(sides)
        except InputError as error:
            raise InputError(str(error), frame=frame) from None
        cells = Sides(*(side.stored(0).values.reshape(-1)[::_SAMPLED] for side in sides))
        conditions = {**given.predictions.conditions, **given.labels.conditions}
        return GridRecord(
            self._meanings.setdefault(meaning := Sides(*map(_Meaning.of, sides)), meaning),
            counts,
            Sides(*(zlib.crc32(each.astype(np.float32).round(1).tobytes()) for each in cells)),
            self._telling_values(sides.labels),
            str(conditions.pop("scene", scene)),
            conditions,
        )

    def sources(self, frames: Frames, records: Sequence[GridRecord]) -> tuple[InMemory, InMemory]:
        first = records[0].meaning
        for record, name in zip(records, frames.names, strict=True):
            if record.meaning != first:
                problem = (
                    f"differs from {frames.names[0]} in its shape, its masks, its type of number or its free class."
                )
                raise InputError(f"{problem} All frames must be alike.", frame=name)
        if tuple(np.any([record.values for record in records], axis=0)) == (False, True):
            raise InputError(
                "the labels hold only 0 and 255. Give values=[0, 255], or ignore=255 if it means unlabelled."
            )
        table = partial(self.table, frames=frames, files=[Path()] * len(frames), load=no_cells, is_stored=False)
        counts = [record.counts for record in records]
        predictions, labels = (
            table(**meaning._asdict(), origin=origin_of(self.setup.task, side), counts=counts)
            for side, meaning in first._asdict().items()
        )
        return Ready(self.setup.task, predictions), Ready(self.setup.task, labels)

    @abstractmethod
    def _counted(self, sides: Sides[Any]) -> object: ...

    def _telling_values(self, labels: Grids) -> tuple[bool, bool]:
        return True, True

    @property
    def _layout_keys(self) -> set[str]:
        return {*KEYS[self.setup.task]} - {"classes"}

    @cached_property
    def _declared(self) -> Declared:
        names, settings = self.setup.class_names, self.setup.settings
        table = {"classes": list(names.values())} | {key: settings[key] for key in self._layout_keys & settings.keys()}
        if list(names) != list(range(len(names))):
            table.setdefault("values", list(names))
        return declared_in({key: np.asarray(value).tolist() for key, value in table.items()}, self.setup.task, None)

    @cached_property
    def _meanings(self) -> dict[Sides[_Meaning], Sides[_Meaning]]:
        """So that frames share one."""
        return {}


class GridCollector(CellCollector):
    table = CountedGrids

    def _counted(self, sides: Sides[Grids]) -> FrameCounts:
        return FrameCounts.of(GridTask(sides.labels, sides.predictions).score(self.thresholds))

    def _telling_values(self, labels: Grids) -> tuple[bool, bool]:
        """A binary mask may hold 255 for its second class, which otherwise means unlabelled."""
        if len(labels.classes) != 2 or self._declared.values or self._declared.ignore is not None:
            return True, True
        values = labels.stored(0).values
        return bool((values == 1).any()), bool((values == 255).any())


class LayerCollector(CellCollector):
    table = CountedLayers

    def _counted(self, sides: Sides[LayerMaps]) -> object:
        names, layout = sides.labels.classes, sides.labels.layout
        if sorted(sides.predictions.classes) != sorted(names):
            raise InputError(f"the predictions must have the labels' layers: {', '.join(names)}.")
        predictions, labels = (side.raster(0, layout) for side in sides)
        if sides.predictions.classes != names:
            predictions = predictions[[sides.predictions.classes.index(name) for name in names]]
        band = np.zeros(labels.shape[1:], np.int8)
        odd = off_level(layer_thresholds(self.thresholds, names, self.setup.task)[0])
        return {each: raster_counts(labels, predictions, band, level_edges(len(names), each))[0] for each in {(), odd}}

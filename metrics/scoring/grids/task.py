"""Occupancy grids or label maps, counted once and scored under any mask, height band, range and threshold."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from bevlens.metrics.data.grids import GRID_PACKING, Grids, way_of
from bevlens.metrics.data.subset import EVERYTHING, Subset
from bevlens.metrics.runtime import disk_cache
from bevlens.metrics.runtime.errors import InputError, some_of
from bevlens.metrics.runtime.memo import Memo
from bevlens.metrics.scoring.grids.counts import DEFAULT_SCORE, Region, Tally, tally
from bevlens.metrics.scoring.grids.pairs import NO_MASK, Cells, GridPairs
from bevlens.metrics.scoring.grids.result import GridResult, GridSettings
from bevlens.metrics.scoring.task import NO_OPTIONS, Options, checked

_Height = Annotated[float, Meta(ge=-1e9, le=1e9)]


class GridOptions(Struct, forbid_unknown_fields=True):
    mask: str | None = None
    height: tuple[_Height, _Height] | None = None
    score: Annotated[float, Meta(ge=0, le=1)] | None = None
    tolerance: Annotated[float, Meta(ge=0, le=1e6)] | None = None


@dataclass(frozen=True)
class GridRules:
    mask: str | None = None  # the one that the benchmark needs


class GridTask:
    """`classes` are those that mIoU averages: all of a label map's, and a grid's without free space."""

    headline = "mIoU"

    def __init__(self, labels: Grids, predictions: Grids, rules: GridRules) -> None:
        self.name, self.labels, self.predictions = labels.origin.task, labels, predictions
        self.pairs = pairs = GridPairs(labels, predictions)
        self.frames, self.layout, self.masks = pairs.frames, pairs.layout, pairs.masks
        self.has_probabilities = pairs.has_probabilities
        self.class_ids = np.array(
            [i for i in range(len(self.layout.classes)) if pairs.is_image or i != self.layout.free], int
        )
        self.classes = tuple(self.layout.classes[i] for i in self.class_ids)
        own_mask = "camera" if "camera" in self.masks else (*self.masks, NO_MASK)[0]
        self.default_mask = self._known_mask(rules.mask or own_mask)
        self.furthest_m = float(np.linalg.norm(self.layout.columns_xy, axis=-1).max())
        self._cells, self._tallies = Memo(4), Memo(6)
        self.memo = Memo(6)  # for what is derived from this task
        meaning = [
            (side.origin.format, way_of(side.load), side.layout, side.axes, side.renamed)
            for side in (labels, predictions)
        ]
        self.whole, self.cache_key = disk_cache.cached_by_files(
            (meaning, pairs.label_of.tolist(), pairs.prediction_of.tolist()),
            [*labels.files, *labels.side_files, *predictions.files],
            lambda: tally(pairs, Region(), np.arange(len(self.frames))),
            packing=GRID_PACKING,
        )
        self.warnings = [*pairs.warnings, *self._unclassed_warning()]

    def takes(self, option: str, value: Any) -> bool:
        is_image = self.pairs.is_image
        return {
            "mask": not is_image,
            "height": not is_image,
            "score": self.has_probabilities,
            "tolerance": is_image or bool(self.layout.drivable),
        }.get(option, False)

    def score(self, options: Options = NO_OPTIONS, subset: Subset = EVERYTHING) -> GridResult:
        given = checked(options, GridOptions, self.name)
        for option, value in options.items():
            if value is not None and not self.takes(option, value):
                raise InputError(f"settings for {self.name}: {option} does not apply to these files.")
        if given.height and given.height[0] > given.height[1]:
            raise InputError(f"settings for {self.name}: height runs from low to high, such as [0.2, 2.0].")
        mask = self._known_mask(self.default_mask if given.mask is None else given.mask)
        score = DEFAULT_SCORE if given.score is None else round(given.score, 12)
        if self.pairs.is_image:
            subset = replace(subset, range_m=None, sector_deg=None)
        return GridResult(self, GridSettings(mask, given.height, score, given.tolerance), subset)

    def cells(self, frame_index: int) -> Cells:
        """Labels, predictions and masks of one frame. The last few are remembered."""
        return self._cells.get(int(frame_index), lambda: self.pairs.read(frame_index))

    def tally(self, region: Region) -> Tally:
        """The counts of a region. Any but the whole data set means reading its files again, once."""
        if region == Region():
            return self.whole
        frames = np.flatnonzero(region.subset.keeps_frames(self.frames))
        return self._tallies.get(region, lambda: tally(self.pairs, region, frames))

    def _known_mask(self, name: str) -> str:
        if name not in (*self.masks, NO_MASK):
            problem = f"has no mask {name!r}. Choose from {some_of([*self.masks, NO_MASK])}."
            raise InputError(problem, self.labels.origin.path)
        return name

    def _unclassed_warning(self) -> list[str]:
        predicted = self.pairs.prediction_of >= 0
        count = 0 if self.has_probabilities else self.whole.by_frame[predicted, 0, 1, -1].sum()
        text = f"{count:,} labelled cells are predicted as the ignore value. They count as nothing predicted."
        return [text] if count else []


def build_task(labels: Grids, predictions: Grids, rules: GridRules | None) -> GridTask:
    return GridTask(labels, predictions, rules or GridRules())

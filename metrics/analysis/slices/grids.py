"""Where occupancy grids and masks go wrong: by frame, by range and by any column of the frames."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from bevlens.metrics.analysis.slices.dimensions import RANGE_EDGES_M, Dimension, bin_table, frame_dimensions
from bevlens.metrics.data.arrays import Groups, Ints
from bevlens.metrics.runtime.limits import LARGEST_COORDINATE
from bevlens.metrics.scoring.grids.confusion import mean_iou
from bevlens.metrics.scoring.grids.result import CellResult


@dataclass(frozen=True)
class GridSlices:
    result: CellResult

    @cached_property
    def dimensions(self) -> dict[str, Dimension]:
        """The conditions of whole frames. Range is not among them, since it cuts through each frame."""
        return frame_dimensions(self.result.task.frames)

    @property
    def titles(self) -> dict[str, str]:
        own = {"range": "Range"} if self.result.task.has_positions else {}
        return own | {name: each.title for name, each in self.dimensions.items()}

    def table(self, dimension: str) -> pd.DataFrame:
        """A row per bin that holds anything: labelled cells, tp, fp, fn, precision, recall, f1 and mIoU."""
        by_bin = self._by_condition(dimension) if dimension in self.dimensions else self._by_range()
        counts = np.array(list(by_bin.values()))
        table = bin_table(dimension, tuple(by_bin), *counts.sum(axis=1).T)
        return table.assign(mIoU=mean_iou(counts)).query("tp + fp + fn > 0")

    def frames_by_bin(self, dimension: str) -> dict[str, Ints]:
        kept, bins = self.result.kept_frames, self.dimensions[dimension].bins
        groups = Groups(self.bin_of_frames(dimension)[kept], len(bins))
        return {name: kept[groups[code]] for code, name in enumerate(bins)}

    def bin_of_frames(self, dimension: str) -> Ints:
        codes = self.dimensions[dimension].codes.labels
        assert codes is not None
        return codes

    def _by_condition(self, dimension: str) -> dict[str, Ints]:
        by_frame = self.result.pooled_class_counts(self.bin_of_frames(dimension))
        return {name: by_frame[frames].sum(axis=0) for name, frames in self.frames_by_bin(dimension).items()}

    def _by_range(self) -> dict[str, Ints]:
        nearest, furthest = self.result.subset.range_m or (0, LARGEST_COORDINATE)
        counts = {}
        for low, high in pairwise([nearest, *(edge for edge in RANGE_EDGES_M if nearest < edge < furthest), furthest]):
            title = f"{low:g} to {high:g} m" if high < LARGEST_COORDINATE else f"{low:g} m or more"
            counts[title] = self.result.class_counts_within((low, high))
        return counts

"""A grid task: occupancy or masks, ready to be scored."""

from bevlens.metrics.data.subset import EVERYTHING, Subset
from bevlens.metrics.scoring.grids.measured import MeasuredGrids
from bevlens.metrics.scoring.grids.result import GridResult
from bevlens.metrics.scoring.task import NO_OPTIONS, Options, Task


class GridTask(MeasuredGrids, Task):
    def score(self, options: Options = NO_OPTIONS, subset: Subset = EVERYTHING) -> GridResult:
        return GridResult(self, self.settings(options), subset)

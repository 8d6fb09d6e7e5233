"""An object task: boxes, polylines or image boxes, ready to be scored."""

from bevlens.metrics.data.objects import Shaped
from bevlens.metrics.data.subset import EVERYTHING, Subset
from bevlens.metrics.scoring.objects.matches import Matches, cached_matches
from bevlens.metrics.scoring.objects.measured import MeasuredObjects
from bevlens.metrics.scoring.objects.result import ObjectResult
from bevlens.metrics.scoring.objects.settings import Settings
from bevlens.metrics.scoring.task import NO_OPTIONS, Options, Task


class ObjectTask(MeasuredObjects[Shaped], Task):
    def score(self, options: Options = NO_OPTIONS, subset: Subset = EVERYTHING) -> ObjectResult:
        return ObjectResult(self, options, subset)

    def match(self, settings: Settings, subset: Subset = EVERYTHING) -> Matches:
        return cached_matches(self, settings, subset)

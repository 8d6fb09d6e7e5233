"""The usual mistakes in files of polylines."""

from bevlens.metrics.analysis.checks.convention_search import (
    WRONG_AXES,
    WRONG_CLASSES,
    Attempt,
    Proximity,
    corrected,
    far_apart,
)
from bevlens.metrics.analysis.checks.findings import Checked
from bevlens.metrics.data.polylines import Polylines
from bevlens.metrics.scoring.objects.polylines import POLYLINES
from bevlens.metrics.scoring.objects.task import ObjectTask

_PROXIMITY = Proximity(POLYLINES, "chamfer", reach_m=1.5, most_labels=200)


def check(task: ObjectTask[Polylines]) -> Checked:
    start = Attempt.of(task, _PROXIMITY)
    if not len(start.labels):
        return Checked()
    attempt, found = corrected(start, [WRONG_AXES, WRONG_CLASSES], {"mAP": {}})
    return Checked(found.tried, found.findings + far_apart(attempt))

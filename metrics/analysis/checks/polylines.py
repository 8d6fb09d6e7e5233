"""The usual mistakes in files of polylines."""

from bevlens.metrics.analysis.checks.convention_search import (
    WRONG_AXES,
    WRONG_CLASSES,
    Attempt,
    Proximity,
    corrected,
    far_apart,
)
from bevlens.metrics.analysis.checks.findings import Finding
from bevlens.metrics.data.polylines import Polylines
from bevlens.metrics.scoring.objects.polylines import POLYLINES
from bevlens.metrics.scoring.objects.task import ObjectTask

_PROXIMITY = Proximity(POLYLINES, "chamfer", reach_m=1.5, most_labels=200)


def find_mistakes(task: ObjectTask[Polylines]) -> list[Finding]:
    start = Attempt.of(task, _PROXIMITY)
    if not len(start.labels):
        return []
    attempt, findings = corrected(start, [WRONG_AXES, WRONG_CLASSES], {"mAP": {}})
    return findings + far_apart(attempt)

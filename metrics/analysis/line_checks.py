"""The usual mistakes in files of polylines."""

from bevlens.metrics.analysis.findings import Finding
from bevlens.metrics.analysis.trials import AXES_CHECK, CLASS_CHECK, Closeness, Trial, corrected, far_apart
from bevlens.metrics.data.polylines import Polylines
from bevlens.metrics.scoring.object_task import ObjectTask
from bevlens.metrics.scoring.polylines import POLYLINES

_CLOSENESS = Closeness(POLYLINES, "chamfer", reach_m=1.5, most_labels=200)


def find_mistakes(task: ObjectTask[Polylines]) -> list[Finding]:
    start = Trial.of(task, _CLOSENESS)
    if not len(start.labels):
        return []
    trial, findings = corrected(start, [AXES_CHECK, CLASS_CHECK], {"mAP": {}})
    return findings + far_apart(trial)

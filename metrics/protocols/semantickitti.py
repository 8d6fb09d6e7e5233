"""SemanticKITTI scene completion: mIoU over 19 classes, and the IoU of occupied against empty."""

import numpy as np

from bevlens.metrics.data.arrays import defined_mean
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.protocols.protocol import Official, Protocol, unlabelled_note
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.scoring.grids.confusion import two_classes
from bevlens.metrics.scoring.grids.measured import GridRules
from bevlens.metrics.scoring.grids.task import GridTask

_EPSILON = float(np.finfo(np.float32).eps)


def _score(task: GridTask, subset: Subset) -> Official:
    result = task.score({}, subset)
    if count := result.matrix[:, -1].sum():
        problem = (
            f"{count:,} scored voxels hold an id of no class, which the benchmark refuses. "
            "Predictions hold raw ids (10 for car, 40 for road), not the training ids 0 to 19."
        )
        raise InputError(problem, task.predictions.origin.path)
    classes = result.classes()[["labels", "IoU"]].fillna(0.0)
    (_, fp), (fn, tp) = two_classes(result.matrix[:, :-1], result.chosen).tolist()
    summary = {
        "mIoU": defined_mean(classes["IoU"]),
        "completion_IoU": tp / max(tp + fp + fn, 1),
        "precision": tp / (tp + fp + _EPSILON),
        "recall": tp / (tp + fn + _EPSILON),
    }
    is_complete = (task.pairs.prediction_of >= 0).all()
    warnings = () if is_complete else ("The benchmark refuses a sequence with frames missing.",)
    return Official(summary, classes, unlabelled_note(classes, "mIoU"), warnings)


PROTOCOLS = (
    Protocol(
        name="semantickitti",
        title="SemanticKITTI",
        task="occupancy",
        headline="mIoU",
        rules=GridRules(),
        score=_score,
        explanations={
            "mIoU": "Mean IoU of the 19 classes over all valid voxels. A class that never occurs counts as 0.",
            "completion_IoU": "IoU of occupied against empty voxels, whatever their class.",
            "precision": "Share of the voxels predicted as occupied that are occupied.",
            "recall": "Share of the occupied voxels that are predicted as occupied.",
        },
    ),
)

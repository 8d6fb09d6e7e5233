"""Pascal VOC detection: mAP as from 2010 on, and the eleven points of 2007."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import defined_mean
from bevlens.metrics.data.image_boxes import ImageBoxes
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.protocols.protocol import Official, Protocol
from bevlens.metrics.scoring.curves import Curve, envelope_area, envelope_at
from bevlens.metrics.scoring.objects.matching import Claim
from bevlens.metrics.scoring.objects.shape import Rules
from bevlens.metrics.scoring.objects.task import ObjectTask
from bevlens.metrics.scoring.roles import Role, Roles

IOU_THRESHOLDS = {"AP": 0.5, "AP@0.3": 0.3, "AP@0.75": 0.75}
# As the usual evaluator builds them, so a recall of exactly 3/10 misses the fourth.
ELEVEN_LEVELS = np.arange(11, dtype=np.float64) * 0.1


def _label_roles(labels: ImageBoxes) -> Roles:
    roles = Roles.counted(len(labels)).demoted(labels.flagged("difficult"), Role.CROWD, "marked as difficult")
    return roles.demoted(labels.flagged("crowd"), Role.CROWD, "a crowd")


def _eleven_points(curve: Curve) -> float:
    return float(envelope_at(curve, ELEVEN_LEVELS).mean()) if curve.labels else np.nan


def _score(task: ObjectTask[ImageBoxes], subset: Subset, integrate: Callable[[Curve], float]) -> Official:
    columns = {}
    for name, threshold in IOU_THRESHOLDS.items():
        matches = task.match(task.settings({"iou": threshold}), subset)
        columns[name] = [integrate(matches.curve(cls, every_prediction=True)) for cls in range(len(task.classes))]
    classes = pd.DataFrame(columns, pd.Index(task.classes, name="class")).assign(labels=matches.label_counts)
    no_pixels = "VOC adds a pixel to each width and height. Without the images' sizes, none is added."
    return Official(
        {f"m{name}": defined_mean(values) for name, values in columns.items()},
        classes[matches.chosen_classes],
        warnings=(no_pixels,) if task.labels.is_relative else (),
    )


_RULES = Rules(
    claim=Claim.BEST_OR_NOTHING,
    prepare=lambda boxes: replace(boxes, is_inclusive=not boxes.is_relative),
    label_roles=_label_roles,
)

PROTOCOLS = tuple(
    Protocol(
        name=name,
        title=title,
        task="images",
        headline="mAP",
        rules=_RULES,
        score=partial(_score, integrate=integrate),
        explanations={
            "mAP": f"Mean over classes of {rule}, at an IoU of 0.5. Difficult labels are ignored.",
            "mAP@0.3": "The same rule at an IoU of 0.3. VOC itself ranks at 0.5.",
            "mAP@0.75": "The same rule at an IoU of 0.75. VOC itself ranks at 0.5.",
        },
    )
    for name, title, integrate, rule in (
        ("voc", "Pascal VOC", envelope_area, "the area under the precision envelope"),
        ("voc07", "Pascal VOC 2007", _eleven_points, "the best precision at eleven recall levels"),
    )
)

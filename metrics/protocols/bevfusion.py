"""BEVFusion's map segmentation: each layer's best IoU over seven thresholds, and their mean."""

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import defined_mean
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.protocols.protocol import Official, Protocol, unlabelled_note
from bevlens.metrics.scoring.grids.layers import LayerTask
from bevlens.metrics.scoring.grids.measured import GridRules

PERCENTS = range(35, 70, 5)
_TINY = 1e-7


def _score(task: LayerTask, subset: Subset) -> Official:
    result = task.score({}, subset)
    counts = result.by_level[list(PERCENTS)]
    iou = counts[..., 0] / (counts.sum(axis=-1) + _TINY)
    columns = {f"IoU@{percent / 100:.2f}": row for percent, row in zip(PERCENTS, iou, strict=True)}
    labels = result.counts[:, 0] + result.counts[:, 2]
    columns = {"IoU": np.max(iou, axis=0), "labels": labels, **columns}
    classes = pd.DataFrame(columns, pd.Index(task.classes, name="class"))[result.chosen]
    return Official({"mIoU": defined_mean(classes["IoU"])}, classes, unlabelled_note(classes, "mIoU"))


PROTOCOLS = (
    Protocol(
        name="bevfusion",
        title="BEVFusion",
        task="layers",
        headline="mIoU",
        rules=GridRules(),
        score=_score,
        explanations={"mIoU": "Mean over the layers of each one's best IoU at thresholds from 0.35 to 0.65."},
    ),
)

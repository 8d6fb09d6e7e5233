"""Occ3D-nuScenes: mIoU and geometry IoU under the camera mask; on request, the F-score and RayIoU. OpenOcc v2."""

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Floats, defined_mean
from bevlens.metrics.data.grids import NO_CLASS, GridLayout
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.geometry.rays import count_near
from bevlens.metrics.protocols.protocol import Official, Protocol
from bevlens.metrics.protocols.ray_iou import openocc_ray_iou, ray_iou
from bevlens.metrics.scoring.grids.counts import DEFAULT_SCORE
from bevlens.metrics.scoring.grids.measured import GridRules
from bevlens.metrics.scoring.grids.pairs import Cells
from bevlens.metrics.scoring.grids.task import GridTask

MASK = "camera"
# The data set's evaluation passes 0.4 m, exactly one voxel, so rounding decides on neighbours. Its default is 0.6 m.
F_SCORE_M = {"": 0.4, "@0.6": 0.6}
_RAY_IOU = "Mean IoU of the classes that simulated lidar rays hit, at depth errors under 1, 2 and 4 m."
_TINY = 1e-8


def _score(task: GridTask, subset: Subset) -> Official:
    result = task.score({"mask": MASK}, subset)
    metrics = result.headline_metrics()
    summary = {"mIoU": metrics["mIoU"], "geometry_IoU": metrics["occupied_IoU"]}
    return Official(summary, result.classes()[["labels", "IoU"]], ("Only voxels in the camera mask are scored.",))


def frame_f_scores(cells: Cells, layout: GridLayout, subset: Subset) -> Floats:
    """(distances, 3): F, accuracy and completeness of one frame."""
    visible = cells.masks[MASK] & subset.keeps_positions(layout.columns_xy)[..., None]
    left_out = [NO_CLASS, layout.free, *np.flatnonzero(~subset.keeps_classes(layout.classes)).tolist()]
    labelled, predicted = (
        visible & np.all([ids != each for each in left_out], axis=0)
        for ids in (cells.labels, cells.predicted_ids(DEFAULT_SCORE))
    )
    scores = np.zeros((len(F_SCORE_M), 3))
    if not predicted.any() or not labelled.any():
        return scores
    centres = layout.centres(0), layout.centres(1), layout.centres(2)
    for row, limit_m in zip(scores, F_SCORE_M.values(), strict=True):
        reach = (limit_m / np.array(layout.voxel_size) + _TINY).astype(np.int64)
        for column, (own, other) in enumerate([(predicted, labelled), (labelled, predicted)], 1):
            row[column] = count_near(own, other, centres, reach, limit_m) / np.count_nonzero(own)
        row[0] = 2 / (1 / (row[1:] + _TINY)).sum()
    return scores


def f_score(task: GridTask, subset: Subset) -> Official:
    frames = task.score({"mask": MASK}, subset).kept_frames
    each = task.pairs.map(lambda _, cells: frame_f_scores(cells, task.layout, subset), frames, "Measuring F-score")
    names = [f"F-score{part}{suffix}" for suffix in F_SCORE_M for part in ("", "_accuracy", "_completeness")]
    by_frame = np.reshape(list(each), (len(frames), len(names)))
    return Official(
        {name: defined_mean(column) for name, column in zip(names, by_frame.T, strict=True)}, pd.DataFrame()
    )


PROTOCOLS = (
    Protocol(
        name="occ3d",
        title="Occ3D",
        task="occupancy",
        headline="mIoU",
        rules=GridRules(MASK),
        score=_score,
        explanations={
            "mIoU": "Mean IoU of the classes that occur, without free space, over all voxels in the camera mask.",
            "geometry_IoU": "IoU of occupied against free voxels in the camera mask, whatever their class.",
            "F-score": "Mean over frames of the F1 of occupied voxels, each found if the other side has one "
            "nearer than 0.4 m.",
            "RayIoU": _RAY_IOU,
        },
        on_request={"fscore": f_score, "rayiou": ray_iou},
    ),
    Protocol("openocc", "OpenOcc v2", "occupancy", "RayIoU", GridRules(), openocc_ray_iou, {"RayIoU": _RAY_IOU}),
)

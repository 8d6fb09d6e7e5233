"""Waymo detection: AP and heading-weighted AP at two levels, overall and by range."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Bools, Floats, Groups, Ints, defined_mean, ratio
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.protocols.protocol import Official, Protocol, require_heights, unlabelled_note
from bevlens.metrics.runtime.parallel import thread_map
from bevlens.metrics.scoring.assignment import best_assignment
from bevlens.metrics.scoring.objects.pairs import class_groups
from bevlens.metrics.scoring.objects.shape import Rules
from bevlens.metrics.scoring.objects.task import ObjectTask
from bevlens.metrics.scoring.roles import Role, Roles
from bevlens.metrics.scoring.task import Sides

IOU = {"vehicle": 0.7, "pedestrian": 0.5, "cyclist": 0.5, "sign": 0.5}
CUT_OFFS = (0.01 * np.arange(101)).astype(np.float32)
RANGES_M = {" 0-30 m": 30.0, " 30-50 m": 50.0, " 50+ m": np.inf}
THINNEST_M = 0.01
FEW_POINTS = 5
RECALL_STEP = 0.05
SUMMARY = {"mAPH": "APH L2", "mAP": "AP L2", "mAPH_L1": "APH L1", "mAP_L1": "AP L1"}


class _Candidates(NamedTuple):
    """The pairs that overlap enough."""

    prediction: Ints
    label: Ints
    group: Ints  # the frame and class
    weight: Floats
    gains: Floats  # (4, n): a match, its heading accuracy, a prediction no longer false, a level 1 label found

    def where(self, kept: Bools) -> "_Candidates":
        return _Candidates._make(column[..., kept] for column in self)


def _label_roles(labels: Boxes) -> Roles:
    return Roles.counted(len(labels)).dropped(labels.numbers("lidar_points", np.inf) <= 0, "no lidar points")


def _prediction_roles(predictions: Boxes, labels: Boxes) -> Roles:
    excused = predictions.numbers("in_no_label_zone", 0) == 1
    return Roles.counted(len(predictions)).demoted(excused, Role.IGNORED, "in a zone without labels")


def _is_level_1(labels: Boxes) -> Bools:
    stored = labels.numbers("level", 0)
    return np.where(stored > 0, stored == 1, ~(labels.numbers("lidar_points", np.inf) <= FEW_POINTS))


def average_precision(precision: Floats, recall: Floats) -> float:
    """The area under the envelope. A wide gap in recall is bridged at the lower precision, not by a slope."""
    best = {0.0: 1.0}
    for height, place in zip(precision.tolist(), recall.tolist(), strict=True):
        best[place] = max(best.get(place, 0.0), height)
    recalls: list[float] = []
    heights, highest = [], 0.0
    for place in sorted(best, reverse=True):
        while recalls and recalls[-1] - place > RECALL_STEP + 1e-6:
            recalls.append(recalls[-1] - RECALL_STEP)
            heights.append(highest)
        highest = max(highest, best[place]) if place > 0 else highest
        recalls.append(place)
        heights.append(highest)
    return float(-np.diff(recalls) @ np.add(heights[:-1], heights[1:]) / 2)


def _score(task: ObjectTask[Boxes], subset: Subset) -> Official:
    require_heights(task, "Waymo")
    roles = task.roles(task.settings(), subset)
    is_level_1 = _is_level_1(task.labels)
    candidates = _candidates(task, roles, is_level_1)
    parts = thread_map(lambda bands: _metrics(task, roles, is_level_1, candidates, bands), ({"": np.inf}, RANGES_M))
    classes = pd.DataFrame({name: column for part in parts for name, column in part.items()}, pd.Index(list(IOU)))
    classes.insert(0, "AP", classes["AP L2"])
    for side in ("label", "prediction"):
        classes[f"{side}s"] = np.bincount(task.tables.of(side).cls[roles.of(side).plays], minlength=len(IOU))
    classes = classes.rename_axis("class")[subset.keeps_classes(list(IOU))]
    ranked = classes.drop("sign", errors="ignore") if len(classes) > 1 else classes
    summary = {key: defined_mean(ranked[column]) for key, column in SUMMARY.items()}
    return Official(summary, classes, unlabelled_note(ranked, "mAPH"), _doubts(task))


def _candidates(task: ObjectTask[Boxes], roles: Sides[Roles], is_level_1: Bools) -> _Candidates:
    pairs = task.pairs()
    close = np.flatnonzero(pairs["iou3d"] >= min(IOU.values()))
    prediction, label, iou = pairs.prediction[close], pairs.label[close], pairs["iou3d"][close]
    kept = iou >= task.labels.per_class(IOU, np.inf)[label]
    for boxes, index, side in ((task.predictions, prediction, roles.predictions), (task.labels, label, roles.labels)):
        kept &= (side.plays & ~(boxes.size <= THINNEST_M).any(axis=1))[index]
    prediction, label = prediction[kept], label[kept]
    accuracy = 1 - pairs.measured("heading", close[kept]) / 180
    gains = np.array([np.ones(len(label)), accuracy, roles.predictions.counts[prediction], is_level_1[label]])
    return _Candidates(prediction, label, class_groups(task.labels)[label], np.round(1e6 * iou[kept]), gains)


def _metrics(
    task: ObjectTask[Boxes], roles: Sides[Roles], is_level_1: Bools, pairs: _Candidates, bands: dict[str, float]
) -> dict[str, list[float]]:
    """A column per metric and range band. Labels and predictions are split into the bands before matching."""
    groups = len(IOU) * len(bands)
    predicted, labelled = (
        boxes.cls * len(bands) + np.searchsorted(list(bands.values()), boxes.range_3d_m, side="right")
        for boxes in (task.predictions, task.labels)
    )
    # In how many of the rising cut-offs each prediction takes part.
    reach = np.searchsorted(CUT_OFFS, task.predictions.score.astype(np.float32), side="right")
    same = predicted[pairs.prediction] == labelled[pairs.label]
    pairs = pairs.where(same)
    tp, heading, cleared, level_1_found = _matched_sums(pairs, labelled[pairs.label], groups, reach[pairs.prediction])
    claimed = tp + _per_cut_off(predicted, groups, reach, roles.predictions.counts) - cleared
    level_1, level_2 = (
        np.bincount(labelled[which], minlength=groups)[:, None]
        for which in (roles.labels.plays & is_level_1, roles.labels.plays)
    )
    # A match counts at both levels, even to a label of level 2.
    recalls = {"L1": ratio(tp, np.maximum(tp + level_1 - level_1_found, 1)), "L2": ratio(tp, np.maximum(level_2, 1))}
    precisions = {"AP": ratio(tp, np.maximum(claimed, 1)), "APH": ratio(heading, np.maximum(claimed, 1))}
    return {
        f"{name} {level}{band}": list(
            map(average_precision, precision[place :: len(bands)], recall[place :: len(bands)])
        )
        for place, band in enumerate(bands)
        for level, recall in recalls.items()
        for name, precision in precisions.items()
    }


def _matched_sums(pairs: _Candidates, group: Ints, groups: int, reach: Ints) -> Floats:
    """(4, groups, cut-offs): the gains of the best assignment at every cut-off."""
    is_lone = (np.bincount(pairs.prediction)[pairs.prediction] == 1) & (np.bincount(pairs.label)[pairs.label] == 1)
    sums = np.array([_per_cut_off(group, groups, reach, gain * is_lone) for gain in pairs.gains])
    # Only pairs with a rival depend on the cut-off, and only where a prediction of their frame and class joins.
    rivals = np.flatnonzero(~is_lone)
    rivalry = np.unique(pairs.group[rivals], return_inverse=True)[1]
    joining, is_chosen = Groups(reach[rivals], len(CUT_OFFS) + 1), np.zeros(len(group), np.int8)
    for cut_off in reversed(range(len(CUT_OFFS))):
        part = rivals[np.isin(rivalry, rivalry[joining[cut_off + 1]], kind="table")]
        part = part[reach[part] > cut_off]
        row, column = (np.unique(index[part], return_inverse=True)[1] for index in (pairs.prediction, pairs.label))
        change = -is_chosen[part]
        change[best_assignment(row, column, pairs.weight[part])] += 1
        is_chosen[part] += change
        for total, gain in zip(sums, pairs.gains, strict=True):
            total[:, : cut_off + 1] += np.bincount(group[part], gain[part] * change, groups)[:, None]
    return sums


def _per_cut_off(group: Ints, groups: int, reach: Ints, values: Floats | Bools) -> Floats:
    """(groups, cut-offs): the sum of the values that take part."""
    width = len(CUT_OFFS) + 1
    totals = np.bincount(group * width + reach, values, groups * width)[: groups * width].reshape(groups, width)
    return np.cumsum(totals[:, ::-1], axis=1, dtype=np.float64)[:, -2::-1]


def _doubts(task: ObjectTask[Boxes]) -> tuple[str, ...]:
    doubts, score = [], task.predictions.score
    if outside := np.count_nonzero((score < 0) | (score > 1)):
        doubts.append(f"{outside:,} scores lie outside 0 to 1, where Waymo's cut-offs are, which lowers its metrics.")
    if len(task.labels) and not task.benchmark_roles.labels.plays.any():
        doubts.append("No label is a vehicle, pedestrian, cyclist or sign with lidar points, so Waymo scores none.")
    return tuple(doubts)


PROTOCOLS = (
    Protocol(
        name="waymo",
        title="Waymo",
        task="boxes",
        headline="mAPH",
        rules=Rules(
            classes=tuple(IOU),
            measure="iou3d",
            threshold=0.5,
            class_thresholds={"vehicle": IOU["vehicle"]},
            label_roles=_label_roles,
            prediction_roles=_prediction_roles,
        ),
        score=_score,
        explanations={
            "mAPH": "Mean over vehicles, pedestrians and cyclists of AP weighted by heading accuracy, at level 2 "
            "(all labels with lidar points), at a 3D IoU of 0.7 for vehicles and 0.5 for the others.",
            "mAP": "The same without the weight for heading.",
            "mAPH_L1": "mAPH at level 1, where labels that are marked hard or have 5 points or fewer may be missed.",
            "mAP_L1": "mAP at level 1.",
        },
    ),
)

"""nuScenes detection: mAP, the five true-positive errors and NDS, as in detection_cvpr_2019."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Bools, Floats, Ints, Strings, defined_mean, ratio
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.objects import Objects, encode
from bevlens.metrics.data.poses import pose_matrices
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.geometry.neighbours import touching
from bevlens.metrics.protocols.protocol import Official, Protocol, unlabelled_note
from bevlens.metrics.readers.boxes.nuscenes_submission import TRACKING
from bevlens.metrics.scoring.curves import Curve, interpolated, pr_curve
from bevlens.metrics.scoring.objects.boxes import BOXES, heading_measures
from bevlens.metrics.scoring.objects.matches import Matches
from bevlens.metrics.scoring.objects.shape import Rules
from bevlens.metrics.scoring.objects.task import ObjectTask
from bevlens.metrics.scoring.roles import Outcome, Roles

RANGE_M = {
    **dict.fromkeys(("car", "truck", "bus", "trailer", "construction_vehicle"), 50.0),
    **dict.fromkeys(("pedestrian", "motorcycle", "bicycle"), 40.0),
    **dict.fromkeys(("traffic_cone", "barrier"), 30.0),
}
TRACKED_CLASSES = ("car", "truck", "bus", "trailer", "pedestrian", "motorcycle", "bicycle")
DISTANCES_M = (0.5, 1.0, 2.0, 4.0)
ERRORS_AT_M = 2.0
ERRORS = ("ATE", "ASE", "AOE", "AVE", "AAE")
UNDEFINED_ERRORS = {"traffic_cone": ("AOE", "AVE", "AAE"), "barrier": ("AVE", "AAE")}
FIRST_LEVEL = 11  # recalls up to 0.1 are left out
LEAST_PRECISION = 0.1
MOST_PER_FRAME = 500
RACK = "static_object.bicycle_rack"
MOVING_MPS = 0.2
AT_REST_AND_MOVING = {
    **dict.fromkeys(("car", "truck", "trailer", "construction_vehicle"), ("vehicle.parked", "vehicle.moving")),
    **dict.fromkeys(("bicycle", "motorcycle"), ("cycle.without_rider", "cycle.with_rider")),
    "bus": ("vehicle.stopped", "vehicle.moving"),
    "pedestrian": ("pedestrian.standing", "pedestrian.moving"),
}


def _with_guessed_attributes(boxes: Boxes) -> Boxes:
    """As mmdet3d and OpenPCDet do on export. It goes by class, so it waits for any declared class order."""
    if not boxes.context.get("guess_attributes"):
        return boxes
    is_moving = False if boxes.velocity is None else np.linalg.norm(boxes.velocity, axis=1) > MOVING_MPS
    codes, names = encode(name for cls in boxes.classes for name in AT_REST_AND_MOVING.get(cls.casefold(), ("", "")))
    attribute = pd.Categorical.from_codes(codes[2 * boxes.cls + is_moving], pd.Index(names))
    return replace(boxes, extra={**boxes.extra, "attribute": attribute})


def _limited_range_m(boxes: Boxes) -> Floats:
    """mmdet3d applies the range limit in the tilted ego frame first, which drops a few boxes more."""
    if not boxes.context.get("limit_ego_range"):
        return boxes.range_m
    farther: Floats = np.maximum(boxes.range_m, np.linalg.norm(boxes.ego_xy, axis=1))
    return farther


def prediction_roles(boxes: Boxes, labels: Boxes) -> Roles:
    too_far = _limited_range_m(boxes) >= boxes.per_class(RANGE_M, np.inf)
    roles = Roles.counted(len(boxes)).dropped(too_far, "beyond the benchmark's range for its class")
    return roles.dropped(_in_rack(boxes, labels[labels.is_class(RACK)]), "parked in a bicycle rack")


def label_roles(labels: Boxes) -> Roles:
    points = labels.numbers("lidar_points", np.nan) + np.nan_to_num(labels.numbers("radar_points", 0))
    return prediction_roles(labels, labels).dropped(points == 0, "no lidar or radar points")


def _in_rack(boxes: Boxes, racks: Boxes) -> Bools:
    cycles = np.flatnonzero(boxes.is_class("bicycle", "motorcycle"))
    spots = np.tile(boxes.center[cycles, :2], 2)
    near, rack = touching(
        spots, boxes.frame[cycles], BOXES.extents(racks, 0.0) + np.array([-1, -1, 1, 1]), racks.by_frame
    )
    axes = pose_matrices(racks.center, racks.rotation)[rack, :3, :3]
    local = np.einsum("nij,ni->nj", axes, boxes.center[cycles[near]] - racks.center[rack])
    inside = np.zeros(len(boxes), bool)
    inside[cycles[near[(np.abs(local) <= racks.size[rack] / 2).all(axis=1)]]] = True
    return inside


def average_precision(curve: Curve) -> float:
    # There is no running maximum here, unlike in other benchmarks.
    precision = interpolated(curve, curve.precision)[FIRST_LEVEL:]
    return float(np.maximum(precision - LEAST_PRECISION, 0).mean() / (1 - LEAST_PRECISION))


def _score(task: ObjectTask[Boxes], subset: Subset) -> Official:
    by_distance = {metres: task.match(task.settings({"distance": metres}), subset) for metres in DISTANCES_M}
    matches = by_distance[ERRORS_AT_M]
    classes = pd.DataFrame(
        [_class_metrics(by_distance, cls) for cls in range(len(task.classes))], pd.Index(task.classes, name="class")
    )[matches.chosen_classes]
    mean_ap, errors = defined_mean(classes["AP"]), {f"m{name}": defined_mean(classes[name]) for name in ERRORS}
    nds = (5 * mean_ap + sum(max(0.0, 1 - error) for error in errors.values())) / 10
    summary = {"mAP": mean_ap, "NDS": nds, **errors}
    return Official(summary, classes, unlabelled_note(classes, "mAP"), _doubts(task, matches), _caveat(task))


def _caveat(task: ObjectTask[Boxes]) -> str:
    """What predictions lack, the benchmark holds against them too. What labels lack, it would have."""
    if task.predictions.origin.format == TRACKING:
        return "of a tracking submission"
    has = {"velocities": task.labels.velocity is not None, "attributes": "attribute" in task.labels.extra}
    lacking = " and ".join(name for name in has if not has[name])
    return f"without the labels' {lacking}" if lacking else ""


def _class_metrics(by_distance: dict[float, Matches], cls: int) -> dict[str, float]:
    curves = {metres: matches.curve(cls, every_prediction=True) for metres, matches in by_distance.items()}
    aps = {f"AP@{metres:g}": average_precision(curve) for metres, curve in curves.items()}
    matches, curve = by_distance[ERRORS_AT_M], curves[ERRORS_AT_M]
    hits = matches.hits_of_class(cls)
    scores = matches.task.predictions.score[matches.pairs.prediction[hits]]
    level_scores = interpolated(curve, curve.score)
    errors = {name: _mean_error(values, scores, level_scores) for name, values in _errors(matches, hits).items()}
    errors |= dict.fromkeys(UNDEFINED_ERRORS.get(matches.task.classes[cls], ()), np.nan)
    counts = {"labels": curve.labels, "predictions": len(curve.tp)}
    return {"AP": defined_mean(list(aps.values())), **aps, **errors, **counts}


def _errors(matches: Matches, hits: Ints) -> dict[str, Floats]:
    pairs, task = matches.pairs, matches.task
    predicted = _attributes(task.predictions, pairs.prediction[hits])
    labelled = _attributes(task.labels, pairs.label[hits])
    return {
        "ATE": pairs.measured("distance", hits),
        "ASE": pairs.measured("size", hits),
        "AOE": np.radians(pairs.measured("heading", hits)),
        "AVE": pairs.measured("velocity", hits),
        "AAE": np.where(labelled == "", np.nan, predicted != labelled),
    }


def _attributes(boxes: Objects, rows: Ints) -> Strings:
    """Empty where a box has none: a submission says so with "", and a table with an empty cell."""
    if "attribute" not in boxes.extra:
        return np.full(len(rows), "", object)
    attributes = np.asarray(boxes.extra["attribute"][rows], object)
    return np.where(pd.isna(attributes), "", attributes)


def _mean_error(values: Floats, scores: Floats, level_scores: Floats) -> float:
    """The running mean of an error over the matches, averaged over the recall levels that were reached."""
    reached = np.flatnonzero(level_scores)
    if np.isnan(values).all() or not len(reached) or reached[-1] < FIRST_LEVEL:
        return 1.0
    running = np.nan_to_num(ratio(np.nancumsum(values), np.cumsum(~np.isnan(values))))
    return float(np.interp(level_scores, scores[::-1], running[::-1])[FIRST_LEVEL : reached[-1] + 1].mean())


def crowding(predictions: Objects) -> tuple[str, ...]:
    crowded = np.count_nonzero(np.bincount(predictions.frame) > MOST_PER_FRAME)
    doubt = f"{crowded:,} frames hold over {MOST_PER_FRAME} boxes. All are scored; nuScenes would refuse the file."
    return (doubt,) if crowded else ()


def _lacks_velocities(boxes: Boxes) -> bool:
    return boxes.velocity is None or bool(len(boxes) and np.isnan(boxes.velocity).any(axis=1).all())


def _lacks_attributes(boxes: Boxes) -> bool:
    if "attribute" not in boxes.extra:
        return True
    with_any = boxes.extra["attribute"][boxes.is_class(*AT_REST_AND_MOVING)]
    return bool(len(with_any)) and all(pd.isna(name) or name == "" for name in pd.unique(with_any))


def _doubts(task: ObjectTask[Boxes], matches: Matches) -> tuple[str, ...]:
    predictions, doubts = task.predictions, list(crowding(task.predictions))
    if (predictions.score[matches.pairs.prediction[matches.hits]] == 0).any():
        doubts.append(
            "Some matches have a score of exactly 0, which nuScenes treats as unreached: it raises their errors."
        )
    if any(map(_lacks_velocities, task.tables)):
        doubts.append("Without velocities on both sides, mAVE is 1 and NDS is lower than the benchmark's.")
    if any(map(_lacks_attributes, task.tables)):
        doubts.append("Without attributes on both sides, mAAE is 1 and NDS is lower than the benchmark's.")
    if (swing := sum(_tie_swing(matches, cls) for cls in range(len(task.classes))) / len(task.classes)) > 0.01:
        doubts.append(f"nuScenes ranks equal scores by their order in the file; here that can move mAP by {swing:.2f}.")
    return tuple(doubts)


def _tie_swing(matches: Matches, cls: int) -> float:
    """AP with the hits first among equal scores, less AP with them last."""
    outcome, score = matches.outcome[matches.of_class(cls)], matches.task.predictions.score[matches.of_class(cls)]
    tied = score[1:] == score[:-1]
    if not (tied & (outcome[1:] != outcome[:-1])).any():
        return 0.0
    tie, labels = len(Outcome) * np.concatenate([[0], np.cumsum(~tied)]), int(matches.label_counts[cls])
    hits_first, hits_last = (
        average_precision(pr_curve(outcome[np.argsort(key, kind="stable")], score, labels, every_prediction=True))
        for key in (tie + outcome, tie - outcome)
    )
    return hits_first - hits_last


_RULES = Rules(
    classes=tuple(RANGE_M),
    measure="distance",
    threshold=ERRORS_AT_M,
    measures={
        "distance": replace(BOXES.measures["distance"], strict=True),
        **heading_measures({"barrier": np.pi, "traffic_cone": np.nan}),
    },
    prepare=_with_guessed_attributes,
    tie_order=lambda predictions: np.arange(len(predictions))[::-1],
    label_roles=label_roles,
    prediction_roles=prediction_roles,
)
_RULES_FOR_TRACKERS = replace(_RULES, classes=TRACKED_CLASSES)

PROTOCOLS = (
    Protocol(
        name="nuscenes",
        title="nuScenes",
        task="boxes",
        headline="mAP",
        rules=_RULES,
        rules_instead=lambda predictions: _RULES_FOR_TRACKERS if predictions.origin.format == TRACKING else None,
        also_ranks_by=("NDS",),
        lower_is_better=tuple(f"m{name}" for name in ERRORS),
        score=_score,
        explanations={
            "mAP": "Mean over ten classes and centre distances of 0.5, 1, 2 and 4 m of the precision above 0.1, "
            "at 90 recall levels above 0.1.",
            "NDS": "The nuScenes detection score: half mAP, half the five errors of the matches.",
            "mATE": "Mean distance between matched centres, in metres.",
            "mASE": "Mean of 1 − IoU of matched sizes, with centres and headings aligned.",
            "mAOE": "Mean heading error of the matches, in radians.",
            "mAVE": "Mean velocity error of the matches, in m/s.",
            "mAAE": "Share of the matches with the wrong attribute, such as parked or moving.",
        },
    ),
)

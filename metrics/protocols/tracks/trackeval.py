"""MOTChallenge and KITTI tracking: HOTA, CLEAR and the identity metrics, after TrackEval's preprocessing."""

import numpy as np
import pandas as pd

from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.data.tracks import Tracks
from bevlens.metrics.protocols.kitti import dont_care_share, with_lookalikes
from bevlens.metrics.protocols.protocol import Official, Protocol
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.scoring.roles import Role, Roles
from bevlens.metrics.scoring.task import Sides
from bevlens.metrics.scoring.tracks.frame_matches import EPSILON, Counts, Metrics, frame_metrics, summed
from bevlens.metrics.scoring.tracks.measured import TrackRules
from bevlens.metrics.scoring.tracks.task import TrackTask, has_image_boxes, image_corners

MOT_PEDESTRIAN = 1
MOT_DISTRACTORS = (2, 7, 8, 12)  # a person on a vehicle, a static person, a distractor, a reflection
MOT20_DISTRACTOR = 6  # a vehicle without a motor
KITTI_CLASSES = ("Car", "Pedestrian")
KITTI_LEAST_HEIGHT_PX = 25
KITTI_MOST_OCCLUSION = 2

EXPLANATIONS = {
    "HOTA": "The geometric mean of detection and association accuracy, averaged over 19 IoU thresholds.",
    "MOTA": "1 less the misses, false boxes and identity switches per label. It can be negative.",
    "IDF1": "F1 of the boxes when each labelled track keeps one predicted track throughout.",
    "MOTP": "Mean similarity of the matched boxes: their IoU, unless they are matched by distance.",
    "IDSW": "How often a labelled track's partner differs from its last one.",
    "DetA": "Detection accuracy, TP / (TP + FP + FN), averaged over 19 thresholds.",
    "AssA": "Association accuracy: how much of the two tracks of a match coincide, on average.",
}


def _mot_tables(predictions: Tracks, labels: Tracks) -> tuple[Tracks, Tracks, int]:
    if labels.origin.task == "tracks" and (labels.corners is None or predictions.corners is None):
        raise InputError("the protocol mot needs boxes; these trajectories have no sizes.", predictions.origin.path)
    return predictions, labels, len(labels.classes)


def _mot_roles(predictions: Tracks, labels: Tracks) -> Sides[Roles]:
    roles = Roles.counted(len(labels))
    if labels.origin.protocol == "mot":
        kind = labels.extra["kind"]
        is_mot20 = np.array(["MOT20" in (scene or str(labels.origin.path)) for scene in labels.frames.scene], bool)
        distracts = np.isin(kind, MOT_DISTRACTORS) | (is_mot20[labels.frame] & (kind == MOT20_DISTRACTOR))
        roles = roles.demoted(distracts, Role.IGNORED, "easily taken for a pedestrian")
        roles = roles.dropped(~distracts & (labels.extra["skipped"] | (kind != MOT_PEDESTRIAN)), "marked to skip")
    return Sides(Roles.counted(len(predictions)), roles)


def _kitti_tables(predictions: Boxes, labels: Boxes) -> tuple[Boxes, Boxes, int]:
    """Only the classes that a tracker gives are scored. As in detection, a van is a car marked as a lookalike."""
    for side in (predictions, labels):
        if not has_image_boxes(side):
            problem = "KITTI tracking needs boxes in the image. The protocol none scores footprints instead."
            raise InputError(problem, side.origin.path)
    predictions, labels = map(with_lookalikes, (predictions, labels))
    given = {predictions.classes[cls] for cls in np.unique(predictions.cls[~predictions.extra["lookalike"]])}
    scored = [name for name in KITTI_CLASSES if name in given] or list(KITTI_CLASSES)
    predictions = predictions.with_classes(labels.with_classes(scored).classes)
    return predictions, labels.with_classes(predictions.classes), len(scored)


def _kitti_roles(predictions: Boxes, labels: Boxes) -> Sides[Roles]:
    # TrackEval reads both levels as whole numbers.
    occluded, truncated = (np.trunc(labels.numbers(name, 0)) for name in ("occluded", "truncated"))
    hard = labels.extra["lookalike"] | (occluded > KITTI_MOST_OCCLUSION) | (truncated > 0)
    corners = image_corners(predictions)
    unsure = corners[:, 3] - corners[:, 1] <= KITTI_LEAST_HEIGHT_PX + EPSILON
    unsure |= dont_care_share(predictions, corners, labels) > 0.5 + EPSILON
    predicted = Roles.counted(len(predictions)).dropped(predictions.extra["lookalike"], "not a class of this benchmark")
    return Sides(
        predicted.demoted(unsure, Role.IGNORED, "small, or in an unlabelled region"),
        Roles.counted(len(labels)).demoted(hard, Role.IGNORED, "hidden, cut off or of a neighbouring class"),
    )


def _score(task: TrackTask, subset: Subset) -> Official:
    matches = task.score({}, subset).by_frame
    assert matches is not None
    classes = pd.DataFrame(_metrics(summed(matches.counts, 0)), pd.Index(task.labels.classes, name="class"))
    summary = {name: np.asarray(value).item() for name, value in _metrics(summed(matches.counts, (0, 1))).items()}
    is_pooled = task.rules is _KITTI and len(task.classes) > 1
    notes = ("The summary pools the classes that the tracker gives; KITTI ranks each alone.",) if is_pooled else ()
    scored = classes.iloc[: len(task.classes)][subset.keeps_classes(task.classes)]
    return Official(summary, scored, notes, _doubts(task))


def _metrics(counts: Counts) -> Metrics:
    """Under TrackEval's names, and with its 0 for a metric that is undefined."""
    tp, fp, fn, same = (counts[name] for name in ("tp", "fp", "fn", "IDTP"))
    totals = {"CLR_TP": tp, "CLR_FP": fp, "CLR_FN": fn, "IDTP": same, "IDFP": tp + fp - same, "IDFN": tp + fn - same}
    return {name: np.nan_to_num(value) for name, value in frame_metrics(counts).items()} | totals


def _doubts(task: TrackTask) -> tuple[str, ...]:
    if task.labels.origin.protocol != "mot":
        return ()
    others = np.count_nonzero(~task.labels.extra["skipped"] & (task.labels.extra["kind"] != MOT_PEDESTRIAN))
    doubt = f"MOTChallenge scores class 1 alone and leaves out {others:,} labels here. The protocol none counts them."
    return (doubt,) if others else ()


_MOT = TrackRules(_mot_tables, _mot_roles, dropped_labels_compete=True, measure="iou")
_KITTI = TrackRules(_kitti_tables, _kitti_roles, measure="iou2d")
_ERRORS = ("CLR_FP", "CLR_FN", "IDFP", "IDFN")
PROTOCOLS = tuple(
    Protocol(name, title, "tracks", "HOTA", rules, _score, EXPLANATIONS, lower_is_better=_ERRORS)
    for name, title, rules in (("mot", "MOTChallenge", _MOT), ("kitti_tracking", "KITTI tracking", _KITTI))
)

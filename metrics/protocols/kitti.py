"""KITTI object detection: AP in the image, from above and in 3D, and AOS, at three difficulties."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Bools, Floats, Groups, defined_mean
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.image_boxes import EDGES
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.geometry.neighbours import touching
from bevlens.metrics.geometry.rectangles import covered_share, rectangle_iou
from bevlens.metrics.protocols.kitti_matching import STEPS, Candidates, precision_slots
from bevlens.metrics.protocols.protocol import Official, Protocol, require_heights, unlabelled_note
from bevlens.metrics.readers.boxes.kitti import TRACKING
from bevlens.metrics.readers.boxes.kitti_columns import NO_ALPHA
from bevlens.metrics.scoring.objects.boxes import BOXES, overlap
from bevlens.metrics.scoring.objects.shape import Rules
from bevlens.metrics.scoring.objects.task import ObjectTask
from bevlens.metrics.scoring.roles import Role, Roles


class Difficulty(NamedTuple):
    occluded: int
    truncated: float
    height_px: int


IOU = {"Car": 0.7, "Pedestrian": 0.5, "Cyclist": 0.5}
LOOSE_IOU = {"Car": 0.5, "Pedestrian": 0.25, "Cyclist": 0.25}  # the toolkits print these too, for BEV and 3D
DIFFICULTIES = {"easy": Difficulty(0, 0.15, 40), "moderate": Difficulty(1, 0.3, 25), "hard": Difficulty(2, 0.5, 25)}
LOOKALIKES = {"van": "Car", "person_sitting": "Pedestrian"}
SLOTS = {"R40": slice(1, None), "R11": slice(None, None, 4)}
SUMMARY = {
    "mAP": "3D R40 moderate",
    "mAP_easy": "3D R40 easy",
    "mAP_hard": "3D R40 hard",
    "mAP_BEV": "BEV R40 moderate",
    "mAP_2D": "2D R40 moderate",
    "AOS": "AOS R40 moderate",
    "mAP_R11": "3D R11 moderate",
}


def with_lookalikes(boxes: Boxes) -> Boxes:
    """A van joins the cars, marked, so that it can excuse a predicted car."""
    lookalikes = LOOKALIKES | ({"person": "Pedestrian"} if boxes.origin.format == TRACKING else {})
    renamed = {name: lookalikes[name.casefold()] for name in boxes.classes if name.casefold() in lookalikes}
    marked = boxes.is_class(*renamed) | boxes.extra.get("lookalike", False)
    return replace(boxes.with_classes(tuple(IOU), renamed), extra={**boxes.extra, "lookalike": marked})


def _image_boxes(boxes: Boxes) -> Floats | None:
    """None if the file has none, or only placeholders."""
    corners = np.column_stack([boxes.numbers(side, 0) for side in EDGES])
    return corners if not len(boxes) or (np.abs(corners[:, 3] - corners[:, 1]) > 0).any() else None


def _heights_px(boxes: Boxes) -> Floats:
    corners = _image_boxes(boxes)
    return np.full(len(boxes), np.inf) if corners is None else np.abs(corners[:, 3] - corners[:, 1])


def _label_roles(labels: Boxes, level: Difficulty = DIFFICULTIES["hard"]) -> Roles:
    roles = Roles.counted(len(labels))
    for which, reason in (
        (labels.extra["lookalike"], "a van or a sitting person, which may be found or missed"),
        (labels.numbers("occluded", 0) > level.occluded, "too occluded for the benchmark"),
        (labels.numbers("truncated", 0) > level.truncated, "too far outside the image for the benchmark"),
        (_heights_px(labels) <= level.height_px, f"at most {level.height_px} px tall in the image"),
    ):
        roles = roles.demoted(which, Role.IGNORED, reason)
    return roles


def _prediction_roles(predictions: Boxes, labels: Boxes) -> Roles:
    least = DIFFICULTIES["hard"].height_px
    roles = Roles.counted(len(predictions)).dropped(predictions.extra["lookalike"], "not a class of this benchmark")
    return roles.demoted(_heights_px(predictions) < least, Role.IGNORED, f"under {least} px tall in the image")


def dont_care_share(predictions: Boxes, corners: Floats, labels: Boxes) -> Floats:
    """The greatest share of each predicted image box that lies in one of the labels' DontCare regions."""
    share = np.zeros(len(predictions))
    if "dont_care" in labels.context:
        _, frame, regions = labels.context["dont_care"].on(labels.frames)
        i, j = touching(corners, predictions.frame, regions, Groups(frame, len(labels.frames)))
        np.maximum.at(share, i, covered_share(corners, regions, i, j))
    return share


class _Sides:
    """Labels and predictions in file order, on which KITTI's matching depends, and their overlaps of each kind."""

    def __init__(self, task: ObjectTask[Boxes], subset: Subset) -> None:
        self.labels, self.predictions = (_in_file_order(boxes, subset) for boxes in (task.labels, task.predictions))
        labels, predictions = self.labels, self.predictions
        self.label_counts = {name: _label_roles(labels, level).counts for name, level in DIFFICULTIES.items()}
        self.heights_px = _heights_px(predictions)
        self.predicted_alpha, self.labelled_alpha = (side.numbers("alpha", NO_ALPHA) for side in (predictions, labels))
        self.has_alpha = (self.predicted_alpha != NO_ALPHA).all() and (self.labelled_alpha != NO_ALPHA).any()

        # Pairs span classes: a small prediction of any class can use a label up.
        j, i = touching(BOXES.extents(labels, 0.0), labels.frame, BOXES.extents(predictions, 0.0), predictions.by_frame)
        self.overlaps = {kind: (j, i, overlap(predictions, labels, i, j, kind == "3D")) for kind in ("3D", "BEV")}
        self.in_dont_care = np.zeros(len(predictions))
        labelled, predicted = _image_boxes(labels), _image_boxes(predictions)
        if labelled is not None and predicted is not None:
            j, i = touching(labelled, labels.frame, predicted, predictions.by_frame)
            self.overlaps["2D"] = (j, i, rectangle_iou(predicted, labelled, i, j))
            self.in_dont_care = dont_care_share(predictions, predicted, labels)

    def counted_labels(self, cls: int, difficulty: str) -> Bools:
        counted: Bools = self.label_counts[difficulty] & (self.labels.cls == cls)
        return counted

    def slots(self, cls: int, difficulty: str, kind: str, least_iou: float) -> Floats:
        """Precision and orientation similarity at 41 recall levels; NaN where the files cannot tell."""
        if kind not in self.overlaps:
            return np.full((2, STEPS + 1), np.nan)
        predictions, (label, prediction, iou) = self.predictions, self.overlaps[kind]
        is_small = self.heights_px < DIFFICULTIES[difficulty].height_px
        counts = (predictions.cls == cls) & ~predictions.extra["lookalike"] & ~is_small
        kept = (iou > least_iou) & (self.labels.cls[label] == cls) & (counts | is_small)[prediction]
        label, prediction = label[kept], prediction[kept]
        similarity = (1 + np.cos(self.predicted_alpha[prediction] - self.labelled_alpha[label])) / 2
        can_be_false = counts & (self.in_dont_care <= least_iou) if kind == "2D" else counts
        candidates = Candidates(label, prediction, iou[kept], similarity)
        slots = precision_slots(
            candidates, self.counted_labels(cls, difficulty), counts, can_be_false, predictions.score
        )
        if not self.has_alpha:
            slots[1] = np.nan
        return slots


def _in_file_order(boxes: Boxes, subset: Subset) -> Boxes:
    kept = replace(subset, classes=()).keeps(boxes, boxes.ego_xy)
    order = np.lexsort((boxes.row, boxes.frame))
    return boxes[order[kept[order]]]


def _score(task: ObjectTask[Boxes], subset: Subset) -> Official:
    require_heights(task, "KITTI")
    sides = _Sides(task, subset)
    rows = [_class_metrics(sides, cls, name) for cls, name in enumerate(IOU)]
    classes = pd.DataFrame(rows, pd.Index(list(IOU), name="class"))[subset.keeps_classes(list(IOU))]
    summary = {key: defined_mean(classes[column]) for key, column in SUMMARY.items()}
    caveat = "on tracking labels" if task.labels.origin.format == TRACKING else ""  # whose truncation is no fraction
    return Official(summary, classes, _notes(classes), _doubts(task), caveat)


def _class_metrics(sides: _Sides, cls: int, name: str) -> dict[str, float]:
    curves: dict[tuple[str, str, str], Floats] = {}
    for level in DIFFICULTIES:
        for kind in ("3D", "BEV"):
            curves[kind, level, ""] = sides.slots(cls, level, kind, IOU[name])[0]
            curves[kind, level, " loose"] = sides.slots(cls, level, kind, LOOSE_IOU[name])[0]
        curves["2D", level, ""], curves["AOS", level, ""] = sides.slots(cls, level, "2D", IOU[name])
    metrics = {
        f"{kind} {recalls} {level}{loose}": float(curves[kind, level, loose][slots].mean())
        for loose, kinds in (("", ("3D", "BEV", "2D", "AOS")), (" loose", ("3D", "BEV")))
        for recalls, slots in SLOTS.items()
        for kind in kinds
        for level in DIFFICULTIES
    }
    labels = {level: int(sides.counted_labels(cls, level).sum()) for level in DIFFICULTIES}
    return {
        "AP": metrics[SUMMARY["mAP"]],
        **metrics,
        "labels": labels["moderate"],
        "labels easy": labels["easy"],
        "labels hard": labels["hard"],
        "predictions": int(((sides.predictions.cls == cls) & ~sides.predictions.extra["lookalike"]).sum()),
    }


def _notes(classes: pd.DataFrame) -> tuple[str, ...]:
    notes = list(unlabelled_note(classes, "mAP"))
    counts = classes[["labels easy", "labels", "labels hard"]].set_axis(list(DIFFICULTIES), axis=1)
    few = [f"{name} {level}: {n}" for name, row in counts.iterrows() for level, n in row.items() if 0 < n <= STEPS]
    if few:
        notes.append(
            f"With n labels up to {STEPS}, even a perfect detector gets an R40 of (n − 1)/{STEPS} ({', '.join(few)})."
        )
    if absent := list(classes.index[(classes["predictions"] == 0) & (classes["labels"] > 0)]):
        notes.append(f"Classes without predictions ({', '.join(absent)}) count as 0 in the means.")
    return tuple(notes)


def _doubts(task: ObjectTask[Boxes]) -> tuple[str, ...]:
    doubts = [
        f"The {side} have no image boxes, so there is no 2D AP or AOS, and none is ignored for being small. "
        "KITTI's own evaluator would ignore them all."
        for side, boxes in (("labels", task.labels), ("predictions", task.predictions))
        if _image_boxes(boxes) is None
    ]
    if len(task.labels) and not task.labels.is_class(*IOU).any():
        doubts.append("No label is a Car, Pedestrian or Cyclist. To score other classes, choose the protocol none.")
    return tuple(doubts)


PROTOCOLS = (
    Protocol(
        name="kitti",
        title="KITTI",
        task="boxes",
        headline="mAP",
        rules=Rules(
            classes=tuple(IOU),
            measure="iou3d",
            threshold=0.5,
            class_thresholds={"Car": IOU["Car"]},
            measures={name: replace(BOXES.measures[name], strict=True) for name in ("iou", "iou3d")},
            prepare=with_lookalikes,
            label_roles=_label_roles,
            prediction_roles=_prediction_roles,
        ),
        score=_score,
        explanations={
            "mAP": "Mean over Car, Pedestrian and Cyclist of the precision at 40 recall levels, on moderate labels, "
            "at a 3D IoU above 0.7 for cars and 0.5 for the others.",
            "mAP_easy": "The same on easy labels: fully visible and over 40 px tall.",
            "mAP_hard": "The same on hard labels, which may be largely occluded.",
            "mAP_BEV": "The same on moderate labels, with the IoU of the footprints.",
            "mAP_2D": "The same on moderate labels, with the IoU of the image boxes.",
            "AOS": "The 2D metric, with each match weighted by how well its viewing angle agrees.",
            "mAP_R11": "3D mAP on moderate labels at 11 recall levels, as in papers before 2020.",
        },
    ),
)

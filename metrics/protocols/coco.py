"""COCO detection: the twelve metrics of pycocotools, for boxes."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Bools, Floats, Ints, defined_mean
from bevlens.metrics.data.image_boxes import ImageBoxes
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.protocols.caps import cap_warning, capped, ranks
from bevlens.metrics.protocols.protocol import Official, Protocol
from bevlens.metrics.runtime.parallel import kernel, thread_map
from bevlens.metrics.scoring.curves import RECALL_LEVELS
from bevlens.metrics.scoring.objects.image_boxes import IMAGES, overlap
from bevlens.metrics.scoring.objects.matching import greedy_matches
from bevlens.metrics.scoring.objects.shape import Rules
from bevlens.metrics.scoring.objects.task import ObjectTask
from bevlens.metrics.scoring.roles import Role, Roles

# As pycocotools builds them: the ninth is 0.8999999999999999.
IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
AREAS_PX = {"": (0.0, 1e10), "s": (0.0, 32.0**2), "m": (32.0**2, 96.0**2), "l": (96.0**2, 1e10)}
MOST_PER_IMAGE = (1, 10, 100)  # of each class
METRICS = ("AP", "AP50", "AP75", "APs", "APm", "APl", "AR1", "AR10", "AR100", "ARs", "ARm", "ARl")


class _Candidates(NamedTuple):
    prediction: Ints
    label: Ints
    cost: Floats  # the IoU, negated
    rank: Ints  # of the prediction, among those of its class in its image


def _label_roles(labels: ImageBoxes) -> Roles:
    return Roles.counted(len(labels)).demoted(labels.flagged("crowd"), Role.CROWD, "a crowd")


def _prediction_roles(predictions: ImageBoxes, labels: ImageBoxes) -> Roles:
    return capped(predictions, Roles.counted(len(predictions)), MOST_PER_IMAGE[-1])


def _score(task: ObjectTask[ImageBoxes], subset: Subset) -> Official:
    labels, (prediction_roles, label_roles) = task.labels, task.roles(task.settings(), subset)
    in_range = partial(_in_range, task, subset, _candidates(task))
    ranges = {"": AREAS_PX[""]} if labels.is_relative else AREAS_PX
    columns = dict.fromkeys(METRICS, np.full(len(task.classes), np.nan))
    for size, metrics in zip(ranges, thread_map(in_range, ranges.values()), strict=True):
        ap, *recalls = metrics.mean(axis=0).T
        if size:
            columns |= {f"AP{size}": ap, f"AR{size}": recalls[-1]}
        else:
            columns |= {"AP": ap, "AP50": metrics[0, :, 0], "AP75": metrics[5, :, 0]}
            columns |= {f"AR{most}": recall for most, recall in zip(MOST_PER_IMAGE, recalls, strict=True)}
    counts = np.bincount(labels.cls[label_roles.counts], minlength=len(task.classes))
    classes = pd.DataFrame(columns | {"labels": counts}, pd.Index(task.classes, name="class"))
    summary = {name: defined_mean(values) for name, values in columns.items()}
    warnings = cap_warning(prediction_roles, MOST_PER_IMAGE[-1], "COCO")
    return Official(summary, classes[subset.keeps_classes(task.classes)], _notes(labels), warnings)


def _candidates(task: ObjectTask[ImageBoxes]) -> list[_Candidates]:
    """For each threshold, the pairs that pass it."""
    predictions, pairs = task.predictions, task.pairs()
    rank = ranks(predictions, np.ones(len(predictions), bool)).take(pairs.prediction)
    each = [_Candidates(pairs.prediction, pairs.label, -pairs["iou"], rank)]
    for least in IOU_THRESHOLDS:
        passing = np.flatnonzero(each[-1].cost <= -least)
        each.append(_Candidates._make(column.take(passing) for column in each[-1]))
    return each[1:]


def _in_range(
    task: ObjectTask[ImageBoxes], subset: Subset, candidates: list[_Candidates], bounds: tuple[float, float]
) -> Floats:
    """(thresholds, classes, 4): AP and the recall at each cap, for objects of one size."""
    predictions, labels, rules = task.predictions, task.labels, task.rules
    prediction_roles, label_roles = task.roles(task.settings(), subset)
    area, (least, most) = labels.extra.get("mask_area", labels.area), bounds
    label_roles = label_roles.demoted((area < least) | (area > most), Role.IGNORED, "of another size")
    counted = prediction_roles.counts & (predictions.area >= least) & (predictions.area <= most)
    wanted = np.bincount(labels.cls[label_roles.counts], minlength=len(task.classes))
    scene = (_counted_ahead(counted), task.class_starts, label_roles.counts, wanted)
    claiming = (prediction_roles.role, label_roles.role, rules.claim.value, rules.later_label_wins)
    metrics = []
    for prediction, label, cost, rank in candidates:
        matched = greedy_matches(prediction, label, cost, np.ones(len(cost), bool), *claiming)
        metrics.append(_metrics(matched, prediction, label, rank, *scene))
    return np.array(metrics)


def _notes(labels: ImageBoxes) -> tuple[str, ...]:
    notes = []
    if labels.is_relative:
        notes.append("The metrics by size need each image's size: add the images or image_sizes.csv.")
    if difficult := np.count_nonzero(labels.flagged("difficult")):
        notes.append(f"COCO has no difficult flag, so the {difficult:,} difficult labels count like any other.")
    return tuple(notes)


@kernel
def _counted_ahead(counted: Bools) -> Ints:
    ahead = np.zeros(len(counted) + 1, np.int32)
    for i in range(len(counted)):
        ahead[i + 1] = ahead[i] + counted[i]
    return ahead


@kernel
def _metrics(
    matched: Ints,
    prediction: Ints,
    label: Ints,
    rank: Ints,
    ahead: Ints,
    class_starts: Ints,
    counts: Bools,
    wanted: Ints,
) -> Floats:
    """(classes, 4): AP, and recall at each cap. `matched` holds positions in the three arrays after it.

    Precision peaks only at true positives, and the false ones before each follow from how many counted predictions
    are `ahead` of it. So this visits the matches alone, which are few beside the predictions.
    """
    metrics = np.full((len(wanted), 1 + len(MOST_PER_IMAGE)), np.nan)
    precision = np.empty(len(matched) + 1)
    place = 0
    for current in range(len(wanted)):
        tp = counted_matches = 0
        found = np.zeros(len(MOST_PER_IMAGE))
        while place < len(matched) and prediction[matched[place]] < class_starts[current + 1]:
            pair = matched[place]
            before = ahead[prediction[pair]]
            if counts[label[pair]]:
                precision[tp] = (tp + 1) / (tp + 1 + before - ahead[class_starts[current]] - counted_matches)
                tp += 1
                for cap, most in enumerate(MOST_PER_IMAGE):
                    found[cap] += rank[pair] < most
            counted_matches += ahead[prediction[pair] + 1] - before
            place += 1
        if wanted[current]:
            metrics[current, 0] = _mean_envelope(precision[:tp], wanted[current])
            metrics[current, 1:] = found / wanted[current]
    return metrics


@kernel
def _mean_envelope(precision: Floats, labels: int) -> float:
    """From the precision at each true positive: the mean over the recall levels of the best at that recall or more."""
    total, best, tp = 0.0, 0.0, len(precision)
    for level in RECALL_LEVELS[::-1]:
        while tp and tp / labels >= level:
            tp -= 1
            best = max(best, precision[tp])
        total += best
    return total / len(RECALL_LEVELS)


PROTOCOLS = (
    Protocol(
        name="coco",
        title="COCO",
        task="images",
        headline="AP",
        rules=Rules(
            later_label_wins=True,
            measures={"iou": replace(IMAGES.measures["iou"], compute=partial(overlap, crowds=True))},
            tie_order=lambda predictions: predictions.by_frame.order,
            label_roles=_label_roles,
            prediction_roles=_prediction_roles,
        ),
        score=_score,
        explanations={
            "AP": "Mean precision over classes, 101 recall levels and IoU thresholds from 0.5 to 0.95.",
            "AP50": "AP at an IoU of 0.5.",
            "AP75": "AP at an IoU of 0.75.",
            "APs": "AP of small objects, up to 32 × 32 pixels in area.",
            "APm": "AP of medium objects, from 32 × 32 to 96 × 96 pixels in area.",
            "APl": "AP of large objects, from 96 × 96 pixels in area.",
            "AR1": "Mean recall with only the best prediction of each class in each image.",
            "AR10": "Mean recall with the best 10 predictions of each class in each image.",
            "AR100": "Mean recall with the best 100 predictions of each class in each image.",
            "ARs": "AR100 of small objects.",
            "ARm": "AR100 of medium objects.",
            "ARl": "AR100 of large objects.",
        },
    ),
)

"""Label errors: finding the likely ones, and scoring without those that reviewers have marked."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bevlens.metrics.analysis.failures.attribution import Cause
from bevlens.metrics.analysis.failures.causes import diagnose
from bevlens.metrics.analysis.failures.object_index import object_index
from bevlens.metrics.analysis.failures.ranking import failures_of
from bevlens.metrics.analysis.failures.review import Place
from bevlens.metrics.data.arrays import Bools, Ints
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.scoring.objects.pairs import Pairs, same_class_neighbours
from bevlens.metrics.scoring.objects.result import ObjectResult
from bevlens.metrics.scoring.own_rules import OwnRules

FEWEST_FRAMES = 3
CONFIDENT_QUANTILE = 0.25  # of the scores of the class's matches, since each model has its own scale


class LabelErrors(NamedTuple):
    prediction: Ints  # rising
    frames: Ints  # how many in a row each persists for
    runs: Mapping[str, Bools]  # which of them each other run predicts as well

    def support(self, index: int) -> tuple[int, list[str]]:
        """For one of these predictions: the frames that it persists for, and the runs that agree."""
        row = int(np.searchsorted(self.prediction, index))
        return int(self.frames[row]), [name for name, agrees in self.runs.items() if agrees[row]]


def likely_label_errors(result: ObjectResult, other_runs: Mapping[str, ObjectResult]) -> LabelErrors:
    """Confident predictions on nothing that persist, or that another run makes too."""
    task, rows = result.task, _confident_background(result)
    unlabelled, runs = task.predictions[rows], {}
    for name, other in other_runs.items():
        theirs = other.task.predictions[_confident_background(other)]
        positions = task.frames.locate(other.task.frames)
        theirs = theirs.on_frames(task.frames, positions).with_classes(unlabelled.classes)
        theirs = replace(theirs[theirs.cls < len(unlabelled.classes)], classes=unlabelled.classes)
        runs[name] = np.isin(np.arange(len(rows)), _coinciding(result, unlabelled, theirs)[0])
    frames = _persistence(result, rows)
    likely = np.any([frames >= FEWEST_FRAMES, *runs.values()], axis=0)
    return LabelErrors(rows[likely], frames[likely], {name: agrees[likely] for name, agrees in runs.items()})


def rules_setting_aside(result: ObjectResult, label_errors: frozenset[Place], others: frozenset[Place]) -> OwnRules:
    """The task's own rules, which then ignore each label error with the rest of its entry in the list of failures.

    Where an entry also holds one of the `others`, which have another verdict, only its marked objects are ignored.
    """
    failures = failures_of(result)
    objects, entry = failures.objects, failures.entry
    marked, contested = (np.array([objects.row(*place) for place in each], int) for each in (label_errors, others))
    is_aside = failures.flags(marked) | failures.flags(np.setdiff1d(entry[marked], entry[contested]))[entry]
    predictions, labels = np.split(is_aside, [objects.first_label])
    return replace(result.task.own_rules, set_aside={"prediction": predictions, "label": labels})


def _confident_background(result: ObjectResult) -> Ints:
    diagnosis, matches, predictions = diagnose(result), result.matches, result.task.predictions
    least = np.full(len(predictions.classes), np.inf)
    for cls in range(len(result.task.classes)):
        own = matches.hits_of_class(cls)
        hits = own if len(own) else matches.hits  # a class that never matches is held to the standard of all classes
        if len(hits):
            least[cls] = np.quantile(predictions.score[matches.pairs.prediction[hits]], CONFIDENT_QUANTILE)
    unlabelled = (diagnosis.prediction_cause == Cause.BACKGROUND.value) & (diagnosis.prediction_partner < 0)
    return np.flatnonzero(unlabelled & (predictions.score >= least.take(predictions.cls)))


def _persistence(result: ObjectResult, rows: Ints) -> Ints:
    """By track id; without ids, by staying in place from one frame of a scene to the next."""
    task, start = result.task, np.arange(len(rows))
    if "track" in task.predictions.extra:
        among = np.zeros(len(object_index(task)), bool)
        among[rows] = True
        start = np.unique(object_index(task).streaks(among)[rows], return_inverse=True)[1]
    elif task.frames.has_scenes:
        unlabelled = task.predictions[rows]
        next_frame = object_index(task).next_frame[unlabelled.frame]
        continues = next_frame >= 0
        later, earlier = _coinciding(result, unlabelled, replace(unlabelled[continues], frame=next_frame[continues]))
        start[later] = np.flatnonzero(continues)[earlier]
        while (start != start[start]).any():
            start = start[start]
    frames_of_start = np.unique(start * len(task.frames) + task.predictions.frame[rows]) // max(len(task.frames), 1)
    return np.bincount(frames_of_start)[start]


def _coinciding(result: ObjectResult, objects: Objects, others: Objects) -> tuple[Ints, Ints]:
    """The pairs that would be close enough to match."""
    task, settings = result.task, result.matches.settings
    pairs = Pairs(
        objects, others, task.measures, *same_class_neighbours(task.shape, objects, others, task.reach_m(settings))
    )
    close = pairs.close_enough(settings)
    return pairs.prediction[close], pairs.label[close]

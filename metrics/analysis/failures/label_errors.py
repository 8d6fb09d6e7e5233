"""Likely label errors: confident predictions on nothing that persist, or that another run makes too."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bevlens.metrics.analysis.failures.attribution import Cause
from bevlens.metrics.analysis.failures.causes import diagnose
from bevlens.metrics.analysis.failures.object_index import object_index
from bevlens.metrics.data.arrays import Bools, Ints
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.scoring.objects.pairs import Pairs, same_class_neighbours
from bevlens.metrics.scoring.objects.result import ObjectResult

FEWEST_FRAMES = 3
CONFIDENT_QUANTILE = 0.25  # of the scores of the class's matches, since each model has its own scale


class LabelErrors(NamedTuple):
    prediction: Ints  # rising
    frames: Ints  # how many in a row each persists for
    runs: Mapping[str, Bools]  # which of them each other run predicts as well

    def reason(self, index: int) -> str:
        place = int(np.searchsorted(self.prediction, index))
        agreeing = [name for name, agrees in self.runs.items() if agrees[place]]
        reasons = [f"persists for {self.frames[place]} frames"] if self.frames[place] >= FEWEST_FRAMES else []
        if agreeing:
            reasons.append(f"is also predicted by {', '.join(agreeing)}")
        return f"Confident, has no label, and {' and '.join(reasons)}."


def likely_label_errors(outcomes: ObjectResult, other_runs: Mapping[str, ObjectResult]) -> LabelErrors:
    task, rows = outcomes.task, _confident_ghosts(outcomes)
    ghosts, runs = task.predictions[rows], {}
    for name, other in other_runs.items():
        theirs = other.task.predictions[_confident_ghosts(other)]
        positions = task.memo.get(("frames of", other.task), partial(task.frames.locate, other.task.frames))
        theirs = theirs.on_frames(task.frames, positions).with_classes(ghosts.classes)
        theirs = replace(theirs[theirs.cls < len(ghosts.classes)], classes=ghosts.classes)
        runs[name] = np.isin(np.arange(len(rows)), _coinciding(outcomes, ghosts, theirs)[0])
    frames = _persistence(outcomes, rows)
    likely = np.any([frames >= FEWEST_FRAMES, *runs.values()], axis=0)
    return LabelErrors(rows[likely], frames[likely], {name: agrees[likely] for name, agrees in runs.items()})


def _confident_ghosts(outcomes: ObjectResult) -> Ints:
    diagnosis, matches, predictions = diagnose(outcomes), outcomes.matches, outcomes.task.predictions
    least = np.full(len(predictions.classes), np.inf)
    for cls in range(len(outcomes.task.classes)):
        own = matches.hits_of_class(cls)
        hits = own if len(own) else matches.hits  # a class that never matches is held to the standard of all classes
        if len(hits):
            least[cls] = np.quantile(predictions.score[matches.pairs.prediction[hits]], CONFIDENT_QUANTILE)
    ghosts = (diagnosis.prediction_cause == Cause.BACKGROUND.value) & (diagnosis.prediction_partner < 0)
    return np.flatnonzero(ghosts & (predictions.score >= least.take(predictions.cls)))


def _persistence(outcomes: ObjectResult, rows: Ints) -> Ints:
    """By track id; without ids, by staying in place from one frame of a scene to the next."""
    task, start = outcomes.task, np.arange(len(rows))
    if "track" in task.predictions.extra:
        among = np.zeros(len(object_index(task)), bool)
        among[rows] = True
        start = np.unique(object_index(task).streaks(among)[rows], return_inverse=True)[1]
    elif task.frames.has_scenes:
        ghosts = task.predictions[rows]
        next_frame = object_index(task).next_frame[ghosts.frame]
        continues = next_frame >= 0
        later, earlier = _coinciding(outcomes, ghosts, replace(ghosts[continues], frame=next_frame[continues]))
        start[later] = np.flatnonzero(continues)[earlier]
        while (start != start[start]).any():
            start = start[start]
    frames_of_start = np.unique(start * len(task.frames) + task.predictions.frame[rows]) // max(len(task.frames), 1)
    return np.bincount(frames_of_start)[start]


def _coinciding(outcomes: ObjectResult, objects: Objects, others: Objects) -> tuple[Ints, Ints]:
    """The pairs that would be close enough to match."""
    task, settings = outcomes.task, outcomes.matches.settings
    pairs = Pairs(
        objects, others, task.measures, *same_class_neighbours(task.shape, objects, others, task.reach_m(settings))
    )
    close = pairs.close_enough(settings)
    return pairs.prediction[close], pairs.label[close]

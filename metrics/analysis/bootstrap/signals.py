"""Numbers for each frame, from which the bootstrap tells independent frames from a drive."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bevlens.metrics.analysis.bootstrap.units import Signals
from bevlens.metrics.data.arrays import Floats, Ints, ratio
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.scoring.grids.result import CellResult
from bevlens.metrics.scoring.objects.result import ObjectResult
from bevlens.metrics.scoring.roles import Outcome


def object_signals(results: Sequence[ObjectResult], frames: Frames) -> Signals:
    """The labels' places and sizes; and how each run's hits, their scores and its false positives differ."""
    task, rows = results[0].task, _counted(results[0])
    frame, cls = frames.locate(task.frames)[task.labels.frame[rows]], task.labels.cls[rows]

    def by_frame(values: Floats) -> Floats:
        # Less the class's mean, since independent images are often sorted by class.
        values = np.nan_to_num(values).astype(float)
        centred = values - ratio(np.bincount(cls, values), np.bincount(cls))[cls]
        expected = np.sqrt(np.bincount(frame, minlength=len(frames)) * np.square(centred).sum() / max(len(cls), 1))
        return np.where(expected > 1e-9, ratio(np.bincount(frame, centred, len(frames)), expected), 0)

    labels = [by_frame(column[rows]) for column in task.shape.columns(task.labels).values()]
    (before, false_before), *others = (_outcomes(result, frames) for result in results)
    errors = [by_frame(each) for after, _ in others for each in after - before]
    errors += [_scaled(each) for _, false in others for each in false - false_before]
    first_track = None
    if "track" in task.labels.extra:
        first_track = np.full(len(frames), len(rows))
        np.minimum.at(first_track, frame, pd.factorize(task.labels.extra["track"][rows], sort=True)[0])
    return Signals(np.array(labels), np.array(errors), first_track)


def grid_signals(results: Sequence[CellResult], frames: Frames) -> Signals:
    """Each class's labelled cells; and how each run's true and false cells differ."""
    before, *others = (each.class_counts_by_frame()[each.task.frames.locate(frames)].T for each in results)
    tp, _, fn = before
    errors = [_scaled(each) for after in others for each in (after.sum(axis=1) - before.sum(axis=1))[:2]]
    return Signals(np.reshape([_scaled(each) for each in tp + fn], tp.shape), np.array(errors))


def _counted(result: ObjectResult) -> Ints:
    return np.flatnonzero(result.matches.label_roles.counts)


def _outcomes(result: ObjectResult, frames: Frames) -> tuple[Floats, Floats]:
    """For each label, whether it is found and at what score; for each frame, its false positives and their scores."""
    predictions, partner = result.task.predictions, result.matches.label_partner[_counted(result)]
    false = result.matches.outcome == Outcome.FP.value
    frame = frames.locate(result.task.frames)[predictions.frame[false]]
    weights = (np.ones(len(frame)), predictions.score[false])
    by_frame = [np.bincount(frame[frame >= 0], each[frame >= 0], len(frames)) for each in weights]
    return np.array([partner >= 0, np.append(predictions.score, 0)[partner]], float), np.array(by_frame)


def _scaled(values: Floats) -> Floats:
    return ratio(values - values.mean(), values.std() or 1)

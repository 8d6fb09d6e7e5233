"""What a bootstrap may draw apart: scenes, or where the files name none, stretches as long as frames stay alike."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from bevlens.metrics.analysis.slices.dimensions import frame_dimensions
from bevlens.metrics.data.arrays import Floats, Ints, ratio
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.readers.grids.folders import counting_order
from bevlens.metrics.scoring.grids.result import CellResult
from bevlens.metrics.scoring.objects.result import ObjectResult
from bevlens.metrics.scoring.roles import Outcome

FEWEST_UNITS = 5
FEWEST_EVEN_UNITS = 3.0  # see `even_units`
FEWEST_FRAMES = 10  # fewer cannot show whether they are independent
_SPANS = (1, 4, 16)  # how many lags each test of independence sums
_SURE_Z, _PLAINLY_ALIKE = 3.0, 0.4
_STILL_LABELS, _STILL_ERRORS = 0.1, 0.75  # variances, where independent objects give 1


class Units(NamedTuple):
    kind: Literal["scenes", "frames", "stretches"]
    of_frame: Ints

    @property
    def total(self) -> int:
        return int(self.of_frame.max(initial=-1)) + 1


class Signals(NamedTuple):
    """Numbers for each frame, (series, frames), which vary by about 1 if frames are independent."""

    labels: Floats
    errors: Floats  # how the runs differ
    first_track: Ints | None = None  # frames that share objects have close values


def scene_units(frames: Frames) -> Units:
    return Units("scenes", frames.scene_index)


def _units_without_scenes(frames: Frames, signals: Signals) -> Units:
    """Single frames if nothing links neighbours. Else stretches of three times as long as they stay alike."""
    count = len(frames)
    if count < FEWEST_FRAMES or _is_still(signals):
        return Units("stretches", np.zeros(count, np.int32))
    groups = signals.labels, _within_conditions(signals.errors, frames)
    timed = ((max(_time_alike(series[:, order]) for series in groups), order) for order in _orders(frames, signals))
    time, order = max(timed, key=lambda each: each[0])
    if not time:
        return Units("frames", np.arange(count))
    # Twice as long will do to keep up to ten: with so few, Student's t allows for what neighbouring stretches share.
    stretches = int(max(count / (3 * time), min(count / (2 * time), 10), 1))
    return Units("stretches", np.argsort(order) * stretches // count)


def even_units(held: Floats) -> float:
    """How many units of equal size these counts are worth (Kish's effective number), or 0 if too few to tell by."""
    even = float(ratio(held.sum() ** 2, np.square(held, dtype=float).sum()))
    return even if np.count_nonzero(held) >= FEWEST_UNITS and even >= FEWEST_EVEN_UNITS else 0.0


def _orders(frames: Frames, signals: Signals) -> Iterator[Ints]:
    """The orders in which the frames may have been recorded."""
    by_name = np.argsort([counting_order(name.casefold()) for name in frames.ids], kind="stable")
    yield np.arange(len(frames))
    yield by_name
    for column in (frames.extra.get("time"), signals.first_track):
        if column is not None:
            yield by_name[np.argsort(pd.factorize(column, sort=True)[0][by_name], kind="stable")]


def _is_still(signals: Signals) -> bool:
    """Every frame holds the same objects with the same errors, so no series moves enough to show a drive."""
    labels, errors = (series[series.any(axis=1)].var(axis=1) for series in (signals.labels, signals.errors))
    return bool((labels < _STILL_LABELS).all() and (errors < _STILL_ERRORS).any() and signals.labels.any())


def _within_conditions(series: Floats, frames: Frames) -> Floats:
    """A run that is worse throughout the rainy frames does not make those frames depend on each other."""
    for dimension in frame_dimensions(frames).values():
        bins, _, codes = dimension.codes
        if codes is not None and len(bins) * FEWEST_FRAMES <= len(frames):
            means = [ratio(np.bincount(codes, each), np.bincount(codes))[codes] for each in series]
            series = series - np.reshape(means, series.shape)
    return series


def _time_alike(series: Floats) -> float:
    """The integrated autocorrelation time of what persists in these series, in frames; 0 if they are just noise."""
    series = series[series.std(axis=1) > 1e-9]
    if not len(series):
        return 0.0
    count = series.shape[1]
    series = (series - series.mean(axis=1, keepdims=True)) / series.std(axis=1, keepdims=True)
    power = np.abs(np.fft.rfft(series, 2 * count)) ** 2
    alike = np.fft.irfft(power.mean(axis=0))[1:count] / count  # the mean autocorrelation, from lag 1
    # Its standard error for noise. Series that repeat each other count once.
    error = np.linalg.norm(series @ series.T / count) / len(series) / np.sqrt(count)
    sure = any(alike[:span].sum() > _SURE_Z * error * np.sqrt(span) for span in _SPANS)
    if not sure and alike[0] < _PLAINLY_ALIKE:
        return 0.0
    # Lags are summed in fours until they fade into the noise. Dividing by their peak sets aside what does not persist.
    fours = np.add.reduceat(alike, np.arange(0, len(alike), 4))
    lasting = fours[np.logical_and.accumulate(fours > 0)].sum()
    return float(1 + 2 * max(lasting / max(alike[:4].max(), error), 1))


def object_units(results: Sequence[ObjectResult], frames: Frames) -> Units:
    """Judged by the labels' places and sizes, and by how the runs' hits, scores and false positives differ."""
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
    return _units_without_scenes(frames, Signals(np.array(labels), np.array(errors), first_track))


def grid_units(results: Sequence[CellResult], frames: Frames) -> Units:
    """Judged by each class's labelled cells, and by how each run's true and false cells differ."""
    before, *others = (each.class_counts_by_frame()[each.task.frames.locate(frames)].T for each in results)
    tp, _, fn = before
    errors = [_scaled(each) for after in others for each in (after.sum(axis=1) - before.sum(axis=1))[:2]]
    labels = np.reshape([_scaled(each) for each in tp + fn], tp.shape)
    return _units_without_scenes(frames, Signals(labels, np.array(errors)))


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

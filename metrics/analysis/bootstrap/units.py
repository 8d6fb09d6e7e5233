"""What a bootstrap may draw apart: scenes, or where the files name none, stretches as long as frames stay alike."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from bevlens.metrics.analysis.slices.dimensions import frame_dimensions
from bevlens.metrics.data.arrays import Floats, Ints, ratio
from bevlens.metrics.data.frames import Frames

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


def units_without_scenes(frames: Frames, signals: Signals) -> Units:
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


def natural_order(names: Sequence[str]) -> list[int]:
    """The positions of the names when their digits sort as numbers: epoch_2 before epoch_10."""
    keys = [re.sub(r"[0-9]+", lambda digits: digits[0].zfill(30), name.casefold()) for name in names]
    return sorted(range(len(keys)), key=keys.__getitem__)


def _orders(frames: Frames, signals: Signals) -> Iterator[Ints]:
    """The orders in which the frames may have been recorded."""
    by_name = np.array(natural_order(list(frames.ids)))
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

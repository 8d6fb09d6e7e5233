"""Whole trajectories, paired one to one by their mean absolute error over the frames that both have."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Bools, Floats, Groups, Ints, ratio
from bevlens.metrics.geometry.neighbours import touching
from bevlens.metrics.runtime.parallel import in_chunks, kernel
from bevlens.metrics.scoring.assignment import best_assignment
from bevlens.metrics.scoring.task import Sides
from bevlens.metrics.scoring.tracks.frame_matches import Counts, Metrics
from bevlens.metrics.scoring.tracks.identities import Identities

_POINTS_AT_ONCE = 500_000  # neighbours meet again in every frame, so their pairs are thinned out as they come


class Paths(NamedTuple):
    """The counted points of one side, track by track in order of time."""

    starts: Ints  # track k has the points from starts[k] up to starts[k + 1]
    time: Ints
    xy: Floats
    lane: Ints

    @classmethod
    def of(cls, side: Identities, counted: Bools, xy: Floats, lane: Ints | None) -> Self:
        points = side.in_order[counted[side.in_order]]
        starts = np.concatenate([[0], np.cumsum(side.lengths(counted))])
        lanes = np.zeros(len(points), np.int64) if lane is None else lane[points].astype(np.int64)
        return cls(starts, side.time[points], xy.take(points, axis=0), lanes)

    @property
    def lengths(self) -> Ints:
        return np.diff(self.starts)

    @property
    def track(self) -> Ints:
        return np.repeat(np.arange(len(self.lengths)), self.lengths)


@dataclass(frozen=True, eq=False)
class Candidates:
    """The couples of tracks that share a lane in some frame and whose error is within reach."""

    predictions: Identities
    labels: Identities
    predicted: Paths
    labelled: Paths
    prediction: Ints
    label: Ints
    sums: Floats  # (n, 4): common frames, and their total absolute, squared and signed error

    @classmethod
    def measure(cls, sides: Sides[Identities], paths: Sides[Paths], across_classes: bool, reach_m: float) -> Self:
        classes = 1 if across_classes else len(sides.labels.objects.classes)
        cells = (each.time * classes + side.cls[each.track] % classes for side, each in zip(sides, paths, strict=True))
        prediction, label = _meeting(paths, Sides(*cells), reach_m)
        parts = in_chunks(lambda part: _errors(*paths, prediction[part], label[part], reach_m), len(label))
        sums = np.concatenate(parts)
        near = sums[:, 0] > 0
        return cls(*sides, *paths, prediction[near], label[near], sums[near])

    @cached_property
    def mae_m(self) -> Floats:
        # Rounded, so that an error of exactly 15 ft is not under 15 ft.
        return (self.sums[:, 1] / self.sums[:, 0]).round(9)

    @cached_property
    def overlap(self) -> Floats:
        """The share of the labelled track's frames that the predicted one has too."""
        return ratio(self.sums[:, 0], self.labelled.lengths[self.label])


@dataclass(frozen=True, eq=False)
class TrajectoryMatches:
    candidates: Candidates
    mae_m: float
    overlap: float

    @cached_property
    def matched(self) -> Ints:
        """Positions among the candidates: as many couples as can be, and of those the least error in total."""
        near = self.candidates
        passes = (near.mae_m < round(self.mae_m, 9)) & (near.overlap >= self.overlap)
        weight = np.where(passes, len(near.labels) + 1 - near.mae_m / max(self.mae_m, 1e-9), 0.0)
        return best_assignment(near.label, near.prediction, weight)

    @cached_property
    def counts(self) -> Counts:
        near = self.candidates
        label, prediction = near.label[self.matched], near.prediction[self.matched]
        tp = near.labels.by_cell(label)
        sums = dict(zip(("frames", "absolute", "squared", "signed"), near.sums[self.matched].T, strict=True))
        return {
            "tp": tp,
            "fp": near.predictions.by_cell(near.predicted.lengths > 0) - near.predictions.by_cell(prediction),
            "fn": near.labels.by_cell(near.labelled.lengths > 0) - tp,
            "mae": near.labels.by_cell(label, near.mae_m[self.matched]),
            **{name: near.labels.by_cell(label, values) for name, values in sums.items()},
        }


def _meeting(paths: Sides[Paths], cells: Sides[Ints], reach_m: float) -> tuple[Ints, Ints]:
    """The couples of tracks that come within reach in some cell, a frame and class. Others have a greater error."""
    (predicted, labelled), margin = paths, np.array([-1, -1, 1, 1]) * (reach_m + 1e-6)
    track, other_track, others = predicted.track, labelled.track, np.tile(labelled.xy, 2)
    by_cell, couples = Groups(cells.labels, 1 + int(cells.predictions.max(initial=0))), [np.empty(0, np.int64)]
    for start in range(0, len(track), _POINTS_AT_ONCE):
        part = slice(start, start + _POINTS_AT_ONCE)
        i, j = touching(np.tile(predicted.xy[part], 2) + margin, cells.predictions[part], others, by_cell)
        couples.append(pd.unique(track[part][i] * len(labelled.starts) + other_track[j]))
    prediction, label = np.divmod(np.unique(np.concatenate(couples)), len(labelled.starts))
    return prediction, label


def trajectory_metrics(counts: Counts) -> Metrics:
    tp, fp, fn = counts["tp"], counts["fp"], counts["fn"]
    return {"detection_rate": ratio(tp, tp + fn), "false_rate": ratio(fp, tp + fp), "mae_m": ratio(counts["mae"], tp)}


def pooled_errors(counts: Counts) -> Metrics:
    """Over all frames of the matched tracks. The bias is along the road, and positive when predictions run ahead."""
    absolute, squared, signed = (ratio(counts[name], counts["frames"]) for name in ("absolute", "squared", "signed"))
    return {"pooled_mae_m": absolute, "rmse_m": np.sqrt(squared), "bias_m": signed}


@kernel
def _errors(predicted: Paths, labelled: Paths, prediction: Ints, label: Ints, reach_m: float) -> Floats:
    """The sums of each couple; zeros for one that shares no lane, or whose mean error is surely out of reach."""
    (starts, time, xy, lane), (other_starts, other_time, other_xy, other_lane) = predicted, labelled
    sums = np.zeros((len(label), 4))
    for k in range(len(label)):
        i, stop = starts[prediction[k]], starts[prediction[k] + 1]
        j, other_stop = other_starts[label[k]], other_starts[label[k] + 1]
        i += np.searchsorted(time[i:stop], other_time[j])
        j += np.searchsorted(other_time[j:other_stop], time[i]) if i < stop else 0
        most = reach_m * min(stop - i, other_stop - j)
        frames, absolute, squared, signed, shares_lane = 0, 0.0, 0.0, 0.0, False
        while i < stop and j < other_stop and absolute <= most:
            lead = time[i] - other_time[j]
            if lead == 0:
                ahead, aside = xy[i, 0] - other_xy[j, 0], xy[i, 1] - other_xy[j, 1]
                square = ahead * ahead + aside * aside
                frames, absolute, squared, signed = frames + 1, absolute + square**0.5, squared + square, signed + ahead
                shares_lane |= lane[i] == other_lane[j]
            i, j = i + (lead <= 0), j + (lead >= 0)
        if shares_lane and absolute <= reach_m * frames:
            sums[k, 0], sums[k, 1], sums[k, 2], sums[k, 3] = frames, absolute, squared, signed
    return sums

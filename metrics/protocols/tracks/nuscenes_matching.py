"""Tracks as nuScenes sees them: with one score each and their gaps filled, matched at many score thresholds at once."""

from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Bools, Floats, Groups, Ints
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.objects import rows_of
from bevlens.metrics.geometry.neighbours import touching
from bevlens.metrics.runtime.limits import Limit
from bevlens.metrics.scoring.assignment import best_assignment

REACH_M = 2.0
FILLED_BOXES = Limit(20_000_000, "boxes to fill the gaps in tracks with")
_PAIR_WORTH = 1e5  # more than any saving in distance, so that the most pairs come first


class Fate(IntEnum):
    MISSED = 0
    MATCHED = 1
    SWITCHED = 2


class Timeline(NamedTuple):
    """The scored frames, scene by scene in order of time."""

    moment: Ints  # of each of the task's frames: its position here
    clock: Floats  # of each moment
    step: Ints  # of each moment: its position in its scene

    @classmethod
    def of(cls, frames: Frames, time_ranks: Ints, kept: Bools) -> Self:
        order = np.argsort(time_ranks)
        order = order[kept[order]]
        moment = np.full(len(kept), -1)
        moment[order] = np.arange(len(order))
        seconds = frames.extra.get("time", np.array([np.nan]))
        has_times = seconds.dtype.kind in "iuf" and np.isfinite(seconds).all()
        # Back to the tables' microseconds, on which the last bit of a filled box's score depends.
        clock = np.round(seconds[order] / 1e-6) if has_times else np.arange(len(order), dtype=float)
        scene = frames.scene_index[order]
        return cls(moment, clock, np.arange(len(order)) - np.searchsorted(scene, scene))


class Points(NamedTuple):
    """The boxes of one side, moment by moment: those of the file in its order, and then the filled ones."""

    moment: Ints
    track: Ints
    cls: Ints
    xy: Floats
    score: Floats

    @classmethod
    def of(cls, boxes: Boxes, timeline: Timeline) -> Self:
        boxes = boxes[np.lexsort((boxes.row, timeline.moment[boxes.frame]))]
        code, ids = pd.factorize(boxes.extra["track"])
        # An id names one track in a scene, whatever its class. Tracks are numbered as they first appear.
        track = pd.factorize(boxes.frames.scene_index[boxes.frame].astype(np.int64) * len(ids) + code)[0]
        by_track = Groups(track, 0)
        given = cls(timeline.moment[boxes.frame], track, boxes.cls, boxes.center[:, :2], boxes.score)
        given = given._replace(score=_means(boxes.score, by_track)[track])
        filled = _filling(given, by_track.order, timeline.clock)
        order = np.argsort(np.concatenate([given.moment, filled.moment]), kind="stable")
        return cls._make(np.concatenate(parts)[order] for parts in zip(given, filled, strict=True))


def _means(scores: Floats, by_track: Groups) -> Floats:
    """Summed as `numpy.mean` sums one track: tracks of equal length go together, as the rows of a matrix."""
    lengths = np.diff(by_track.starts)
    means, by_length = np.empty(len(lengths)), Groups(lengths, 0)
    for length in np.unique(lengths).tolist():
        tracks = by_length[length]
        means[tracks] = scores[by_track.order[by_track.starts[tracks, None] + np.arange(length)]].mean(axis=1)
    return means


def _filling(points: Points, by_track: Ints, clock: Floats) -> Points:
    left, right = by_track[:-1], by_track[1:]
    gaps = np.maximum(points.moment[right] - points.moment[left] - 1, 0) * (points.track[left] == points.track[right])
    FILLED_BOXES.check(int(gaps.sum()))
    gap, place = rows_of(gaps)
    left, right = left[gap], right[gap]
    moment, start, end = points.moment[left] + place, clock[points.moment[left]], clock[points.moment[right]]
    # The devkit lets the farther box weigh more, and blends the two equal scores too, which moves their last bit.
    weight = np.divide(end - clock[moment], end - start, out=np.full(len(gap), 0.5), where=end > start)
    xy = (1 - weight[:, None]) * points.xy[left] + weight[:, None] * points.xy[right]
    score = (1 - weight) * points.score[left] + weight * points.score[right]
    return Points(moment, points.track[right], points.cls[right], xy, score)


class Matching(NamedTuple):
    """Each array is (thresholds, labels)."""

    fate: Ints
    pair: Ints  # a position among the `TrackPairs`, or -1


class TrackPairs:
    """The pairs of a label and a prediction that could match, step by step through all scenes at once."""

    def __init__(self, predictions: Points, labels: Points, timeline: Timeline, classes: int) -> None:
        self.predictions, self.labels = predictions, labels
        self.label_track = pd.factorize(labels.track * classes + labels.cls)[0]  # each class is scored alone
        cells = [side.moment * classes + side.cls for side in (labels, predictions)]
        near = np.tile(labels.xy, 2) + np.array([-1, -1, 1, 1]) * REACH_M
        by_cell = Groups(cells[1], len(timeline.clock) * classes)
        label, prediction = touching(near, cells[0], np.tile(predictions.xy, 2), by_cell)
        distance = np.hypot(*(labels.xy[label] - predictions.xy[prediction]).T)
        step = timeline.step[labels.moment[label]]
        kept = np.flatnonzero(distance < REACH_M)
        kept = kept[np.argsort(step[kept], kind="stable")]
        self.label, self.prediction, self.distance = label[kept], prediction[kept], distance[kept]
        self._starts = [*np.flatnonzero(np.diff(step[kept], prepend=-1)), len(kept)]

    def matched(self, thresholds: Floats) -> Matching:
        """`thresholds` is (levels, classes). A NaN keeps no prediction."""
        shape = len(thresholds), len(self.labels.track)
        fates, pairs = np.zeros(shape, np.int8), np.full(shape, -1, np.int32)
        last_partner = np.full((len(thresholds), self.label_track.max(initial=-1) + 1), -1, np.int32)
        for start, stop in pairwise(self._starts):
            label, prediction = self.label[start:stop], self.prediction[start:stop]
            level, pair = np.nonzero(self.predictions.score[prediction] >= thresholds[:, self.labels.cls[label]])
            row, column = (level * len(side) + pd.factorize(side)[0][pair] for side in (label, prediction))
            track, partner = self.label_track[label[pair]], self.predictions.track[prediction[pair]]
            before = last_partner[level, track]
            chosen = _chosen(row, column, self.distance[start + pair], before == partner)
            level, pair, before, partner = level[chosen], pair[chosen], before[chosen], partner[chosen]
            is_switch = (before >= 0) & (before != partner)
            fates[level, label[pair]] = np.where(is_switch, Fate.SWITCHED, Fate.MATCHED)
            pairs[level, label[pair]], last_partner[level, track[chosen]] = start + pair, partner
        return Matching(fates, pairs)


def _chosen(row: Ints, column: Ints, distance: Floats, were_partners: Bools) -> Ints:
    """Labels first retake their last partner, the earlier label winning. The rest are assigned."""
    retaken = np.flatnonzero(were_partners)
    retaken = retaken[np.unique(column[retaken], return_index=True)[1]]
    is_free = ~np.isin(row, row[retaken], kind="table") & ~np.isin(column, column[retaken], kind="table")
    return np.concatenate([retaken, best_assignment(row, column, is_free * (_PAIR_WORTH - distance))])

"""The sparse table of predictions and labels that are close enough to compare. Geometry ends here."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bevlens.metrics.data.arrays import Bools, Floats, Groups, Ints
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.geometry.neighbours import nearest, touching
from bevlens.metrics.runtime.disk_cache import NO_CACHE, CacheKey
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.scoring.measures import Measure
from bevlens.metrics.scoring.objects.settings import Settings
from bevlens.metrics.scoring.objects.shape import Shape

REACH_M = 5.0  # as far as any slider goes
_BLOCK = 2**21  # pairs
_MOST_GROUPS_PER_OBJECT = 16


@dataclass(frozen=True, eq=False)
class Pairs:
    """Pairs come prediction by prediction, the best score first. Each measure is taken once, when first asked for."""

    predictions: Objects
    labels: Objects
    measures: Mapping[str, Measure]
    prediction: Ints
    label: Ints
    cache_key: CacheKey = NO_CACHE  # for the measures

    def __len__(self) -> int:
        return len(self.prediction)

    @memoized(32)
    def __getitem__(self, measure: str) -> Floats:
        return self.cache_key.get(measure, lambda: self._in_blocks(measure))

    def _in_blocks(self, measure: str) -> Floats:
        """A measure's working arrays take many times the room of its result."""
        if len(self) <= _BLOCK:
            return self.measured(measure, slice(None))
        values = np.empty(len(self))
        for start in range(0, len(self), _BLOCK):
            values[start : start + _BLOCK] = self.measured(measure, slice(start, start + _BLOCK))
        return values

    def taken(self, measure: str, which: Ints) -> Floats:
        """A measure of some pairs. It is kept for all, for the next move of a slider, unless these are a tiny share."""
        is_crowded = len(self) > max(_BLOCK, 64 * len(which))
        return self.measured(measure, which) if is_crowded else self[measure].take(which)

    def measured(self, measure: str, which: Ints | slice) -> Floats:
        """A measure of a few pairs, without taking it for all."""
        return self.measures[measure].compute(self.predictions, self.labels, self.prediction[which], self.label[which])

    @memoized(4)
    def cost(self, measure: str) -> Floats:
        """Less is closer; infinite where nothing overlaps."""
        values = self[measure]
        return np.where(values > 0, -values, np.inf) if self.measures[measure].is_overlap else values

    @cached_property
    def label_class(self) -> Ints:
        return self.labels.cls[self.label]

    def close_enough(self, settings: Settings) -> Bools:
        uniform = len(set(settings.thresholds)) == 1
        threshold = settings.thresholds[0] if uniform else np.array(settings.thresholds).take(self.label_class)
        return self.measures[settings.measure].passes(self[settings.measure], threshold)

    def passing(self, settings: Settings) -> Bools:
        """Which pairs are close enough and pass every further gate."""
        passes = self.close_enough(settings)
        for gate, limit in settings.gates.items():
            passes &= self.measures[gate].passes(self[gate], limit)
        return passes


def class_groups(objects: Objects) -> Ints:
    return objects.frame.astype(np.int64) * len(objects.classes) + objects.cls


def numbered_groups(*sides: Objects) -> tuple[list[Ints], int]:
    """Each side's `class_groups` and their count. Where most would be empty, only those in use get a number."""
    groups, count = [class_groups(side) for side in sides], len(sides[0].frames) * len(sides[0].classes)
    if count <= _MOST_GROUPS_PER_OBJECT * sum(map(len, sides)):
        return groups, count
    used = np.unique(np.concatenate(groups))
    return [np.searchsorted(used, each) for each in groups], len(used)


def same_class_neighbours(shape: Shape, predictions: Objects, labels: Objects, reach_m: float) -> tuple[Ints, Ints]:
    (labelled, predicted), count = numbered_groups(labels, predictions)
    groups = Groups(labelled, count)
    return touching(shape.extents(predictions, reach_m), predicted, shape.extents(labels, reach_m), groups)


def all_neighbours(shape: Shape, objects: Objects, order: Ints, others: Objects, reach_m: float) -> tuple[Ints, Ints]:
    """Pairs of any classes, with `objects` in the given order."""
    extents = shape.extents(objects, reach_m).take(order, axis=0)
    place, other = touching(extents, objects.frame[order], shape.extents(others, reach_m), others.by_frame)
    return order[place], other


def with_nearest(pairs: tuple[Ints, Ints], predictions: Boxes, labels: Boxes, playing: Bools) -> tuple[Ints, Ints]:
    """Add each prediction's nearest playing label, however far: under one claim rule it can use that label up."""
    (labelled, predicted), count = numbered_groups(labels, predictions)
    groups = Groups(np.where(playing, labelled, count), count + 1)
    label = nearest(predictions.center, predicted, labels.center, groups)
    missing = label >= 0
    missing[pairs[0][label[pairs[0]] == pairs[1]]] = False
    added = np.flatnonzero(missing)
    places = np.searchsorted(pairs[0], added)
    return np.insert(pairs[0], places, added), np.insert(pairs[1], places, label[added])

"""The sparse table of predictions and labels that are close enough to compare. Geometry ends here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bevlens.metrics.data.arrays import Bools, Floats, Groups, Ints
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.geometry.neighbours import nearest, touching, touching_in_parts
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
    _asked: set[str] = field(default_factory=set, init=False)  # the measures that were taken, of some pairs or of all

    def __len__(self) -> int:
        return len(self.prediction)

    @memoized(32)
    def __getitem__(self, measure: str) -> Floats:
        self._asked.add(measure)
        return self.cache_key.get(measure, lambda: self._in_blocks(measure))

    def _in_blocks(self, measure: str) -> Floats:
        """A measure's working arrays take many times the room of its result."""
        values = np.empty(len(self))
        for start in range(0, len(self), _BLOCK):
            values[start : start + _BLOCK] = self.measured(measure, slice(start, start + _BLOCK))
        return values

    def taken(self, measure: str, which: Ints) -> Floats:
        """A measure of some pairs. `eval` asks once, and pays for these alone; a slider asks again, so it is kept."""
        if measure in self._asked and self.is_worth_keeping(which):
            return self[measure].take(which)
        self._asked.add(measure)
        return self.measured(measure, which)

    def is_worth_keeping(self, needed: Ints) -> bool:
        """Whether a measure of all pairs is worth its room. It is not if only a tiny share of many is needed."""
        return len(self) <= max(_BLOCK, 64 * len(needed))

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
    """A number for each class in each frame. Predictions come class by class, so those of a class lie together."""
    return objects.cls.astype(np.int64) * len(objects.frames) + objects.frame


def numbered_groups(labels: Objects, predictions: Objects) -> tuple[Callable[[Objects], Ints], int]:
    """How to number the `class_groups` of either side, and their count.

    Where most would be empty, only those with labels get a number of their own, and the others share the last.
    """
    count = len(labels.frames) * len(labels.classes)
    if count <= _MOST_GROUPS_PER_OBJECT * (len(labels) + len(predictions)):
        return class_groups, count
    used = np.append(np.unique(class_groups(labels)), count)

    def numbered(objects: Objects) -> Ints:
        place = np.searchsorted(used, groups := class_groups(objects))
        return np.where(used[place] == groups, place, len(used) - 1)

    return numbered, len(used)


def same_class_neighbours(shape: Shape, predictions: Objects, labels: Objects, reach_m: float) -> tuple[Ints, Ints]:
    group_of, count = numbered_groups(labels, predictions)

    def of_part(part: slice) -> tuple[Floats, Ints]:
        some = predictions[part]
        return shape.extents(some, reach_m), group_of(some)

    return touching_in_parts(of_part, len(predictions), shape.extents(labels, reach_m), Groups(group_of(labels), count))


def all_neighbours(shape: Shape, objects: Objects, order: Ints, others: Objects, reach_m: float) -> tuple[Ints, Ints]:
    """Pairs of any classes, with `objects` in the given order."""
    extents = shape.extents(objects, reach_m).take(order, axis=0)
    place, other = touching(extents, objects.frame[order], shape.extents(others, reach_m), others.by_frame)
    return order[place], other


def with_nearest(pairs: tuple[Ints, Ints], predictions: Boxes, labels: Boxes, playing: Bools) -> tuple[Ints, Ints]:
    """Add each prediction's nearest playing label, however far: under one claim rule it can use that label up."""
    group_of, count = numbered_groups(labels, predictions)
    groups = Groups(np.where(playing, group_of(labels), count), count + 1)
    label = nearest(predictions.center, group_of(predictions), labels.center, groups)
    missing = label >= 0
    missing[pairs[0][label[pairs[0]] == pairs[1]]] = False
    added = np.flatnonzero(missing)
    places = np.searchsorted(pairs[0], added)
    return np.insert(pairs[0], places, added), np.insert(pairs[1], places, label[added])

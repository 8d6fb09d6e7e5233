"""Labels and predictions of one kind of object, measured once and matched at any thresholds."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Generic, Self, cast

import numpy as np

from bevlens.metrics.data.arrays import Floats, Groups, Ints, falling_order
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.frames import pair_frames
from bevlens.metrics.data.objects import Objects, Reordered, Shaped
from bevlens.metrics.data.subset import EVERYTHING, Subset
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.disk_cache import NO_CACHE
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.runtime.parallel import thread_map
from bevlens.metrics.scoring.objects.matching import Claim
from bevlens.metrics.scoring.objects.pairs import REACH_M, Pairs, all_neighbours, same_class_neighbours, with_nearest
from bevlens.metrics.scoring.objects.settings import Resolved, Settings, resolve
from bevlens.metrics.scoring.objects.shape import PLAIN, Rules, Shape
from bevlens.metrics.scoring.objects.suppression import Overlaps
from bevlens.metrics.scoring.own_rules import OwnRules
from bevlens.metrics.scoring.roles import Roles
from bevlens.metrics.scoring.task import NO_OPTIONS, OUTSIDE_SUBSET, Measured, Options, RowCount, Sides

SUPPRESSED = "suppressed by a better-scored box"


class MeasuredObjects(Measured, Generic[Shaped]):
    """Both tables share `frames` and their class list. Predictions are sorted by class and then falling score."""

    headline = "mAP"

    def __init__(self, shape: Shape, labels: Shaped, predictions: Shaped, rules: Rules | None = None) -> None:
        rules, labels = rules or PLAIN, shape.prepare_labels(labels)
        self.shape, self.rules, self.name = shape, rules, shape.task
        self.frames, of_labels, of_predictions, self.warnings, self.cuts_scenes = pair_frames(
            labels.frames, predictions.frames, labels.origin, predictions.origin, labels.frame
        )
        read = Sides(predictions, labels)
        labels = rules.prepare(labels.on_frames(self.frames, of_labels)).with_classes(rules.classes)
        predictions = rules.prepare(predictions.on_frames(self.frames, of_predictions).aligned_with(labels))
        self.listed_classes = Sides(predictions.classes, labels.classes)  # as each side names them
        self.rows = Sides(
            *(RowCount.of(was, len(was) - len(now)) for was, now in zip(read, (predictions, labels), strict=True))
        )
        self.has_positions = shape.positions is not None
        predictions = predictions.with_classes(labels.classes)
        self.labels: Shaped = labels.with_classes(predictions.classes)
        order, class_starts = _ranking(predictions, rules)
        self._ranked = Reordered(predictions, order)
        # The scored classes come first in the tables' list, so a class code is also a position here.
        self.classes = rules.classes or self.labels.classes
        self.class_starts = class_starts[: len(self.classes) + 1]
        self.measures = {
            name: measure
            for name, measure in {**shape.measures, **rules.measures}.items()
            if measure.available(self.labels) and measure.available(predictions)
        }

    @property
    def predictions(self) -> Shaped:
        return self._ranked.table

    def takes(self, option: str, value: object) -> bool:
        if option in ("measure", "angle_method"):
            return value in self.measures
        needed = "iou" if option in ("nms", "nms_across_classes") else option
        return option == "score" or any(measure.kind == needed for measure in self.measures.values())

    def under(self, rules: OwnRules) -> Self:
        ruled = super().under(rules)
        ruled.benchmark_roles  # noqa: B018 (a rule that cannot act is refused now, not at the first score)
        return ruled

    def resolved(self, options: Options) -> Resolved:
        resolved = resolve(options, self.name, self.labels.classes, self.measures, self.rules)
        self.require_taken({option: value for option, value in options.items() if option != "classes"})
        return resolved

    def settings(self, options: Options = NO_OPTIONS) -> Settings:
        return self.resolved(options).settings

    @property
    def tables(self) -> Sides[Shaped]:
        return Sides(self.predictions, self.labels)

    @property
    def class_counts(self) -> Sides[Ints]:
        """How many objects each of the tables' classes has."""
        return Sides(*(np.bincount(table.cls, minlength=len(table.classes)) for table in self.tables))

    def reach_m(self, settings: Settings) -> float:
        return max([REACH_M, *settings.thresholds])

    def pairs(self, reach_m: float = REACH_M, subset: Subset = EVERYTHING) -> Pairs:
        """Pairs of the same class that overlap or lie within reach."""
        subset = subset if self.rules.claim == Claim.NEAREST_FIRST else EVERYTHING
        return self.without_own_rules._same_class_pairs(reach_m, subset)

    @memoized(2)
    def cross_class_pairs(self, reach_m: float) -> Pairs:
        """Pairs of different classes. They never match, but they explain failures."""
        if self is not self.without_own_rules:
            return self.without_own_rules.cross_class_pairs(reach_m)

        def find() -> tuple[Ints, Ints]:
            progress.report(f"Measuring {self.name} across classes")
            reach = reach_m / self.rules.least_factor
            prediction, label = all_neighbours(self.shape, self.predictions, self.by_score, self.labels, reach)
            differ = self.predictions.cls[prediction] != self.labels.cls[label]
            return prediction[differ], label[differ]

        return self._found_pairs(find, "across classes" if reach_m == REACH_M else None)

    def roles(self, settings: Settings, subset: Subset) -> Sides[Roles]:
        roles = self._subset_roles(subset)
        if settings.nms is None:
            return roles
        playing = self.benchmark_roles.predictions.plays
        gone = self._overlaps.suppressed(settings.nms, settings.nms_across_classes, playing)
        return Sides(roles.predictions.dropped(gone, SUPPRESSED), roles.labels)

    @cached_property
    def benchmark_roles(self) -> Sides[Roles]:
        """Under the protocol's rules and the team's own."""
        unscored, own = "not a class of this benchmark", self.own_rules
        predictions = self.rules.prediction_roles(self.predictions, self.labels)
        predictions = predictions.dropped(self.predictions.cls >= len(self.classes), unscored)
        labels = self.rules.label_roles(self.labels).dropped(self.labels.cls >= len(self.classes), unscored)
        if not own:
            return Sides(predictions, labels)
        predicted_xy, labelled_xy = self.positions or (None, None)
        return Sides(
            own.of_predictions(predictions, self.predictions, predicted_xy),
            own.of_labels(labels, self.labels, labelled_xy, self.shape.columns(self.labels)),
        )

    @cached_property
    def by_score(self) -> Ints:
        """The predictions of all classes together, by falling score."""
        return falling_order(self.predictions.score)

    @cached_property
    def falling_scores(self) -> Floats:
        return self.predictions.score.take(self.by_score)

    @cached_property
    def positions(self) -> Sides[Floats] | None:
        """(n, 2): x and y in the ego frame, if the objects have any."""
        locate = self.shape.positions
        return None if locate is None else Sides(locate(self.predictions), locate(self.labels))

    @cached_property
    def range_m(self) -> Sides[Floats] | None:
        return None if self.positions is None else Sides(*(np.hypot(*xy.T) for xy in self.positions))

    @cached_property
    def _overlaps(self) -> Overlaps:
        progress.report("Measuring overlaps between predictions")
        return Overlaps(replace(self.shape, measures=self.measures), self.predictions)

    @memoized(3)
    def _same_class_pairs(self, reach_m: float, subset: Subset) -> Pairs:
        def find() -> tuple[Ints, Ints]:
            progress.report(f"Measuring {self.name}")
            found = same_class_neighbours(self.shape, self.predictions, self.labels, reach_m / self.rules.least_factor)
            if self.rules.claim == Claim.NEAREST_FIRST:
                predictions, labels = cast(Sides[Boxes], self.tables)
                found = with_nearest(found, predictions, labels, self._subset_roles(subset).labels.plays)
            return found

        return self._found_pairs(find, "same class" if reach_m == REACH_M and not subset else None)

    def _found_pairs(self, find: Callable[[], tuple[Ints, Ints]], cached_as: str | None) -> Pairs:
        key = self.cache_key.under(cached_as) if cached_as else NO_CACHE
        return Pairs(self.predictions, self.labels, self.measures, *key.get((), find), key)

    @memoized(8)
    def _subset_roles(self, subset: Subset) -> Sides[Roles]:
        if not subset:
            return self.benchmark_roles
        positions = (self.positions if subset.is_by_place else None) or (None, None)
        sides = zip(self.benchmark_roles, self.tables, positions, strict=True)
        return Sides(*(roles.dropped(~subset.keeps(table, xy), OUTSIDE_SUBSET) for roles, table, xy in sides))


def _ranking(predictions: Objects, rules: Rules) -> tuple[Ints, Ints]:
    """The order by class and falling score, and where each class starts in it."""
    ties = None if rules.tie_order is None else rules.tie_order(predictions)
    by_class = Groups(predictions.cls if ties is None else predictions.cls[ties], len(predictions.classes))

    def rank(cls: int) -> None:
        members = by_class[cls] if ties is None else ties.take(by_class[cls])
        by_class[cls][:] = members.take(falling_order(predictions.score.take(members)))

    list(thread_map(rank, range(len(predictions.classes))))
    return by_class.order, by_class.starts

"""Labels and predictions of one kind of object, measured once and matched at any thresholds."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, Generic, TypeVar, cast

import numpy as np

from bevlens.metrics.data.arrays import Floats, Groups, Ints, falling_order
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.data.pairing import pair_frames
from bevlens.metrics.data.subset import EVERYTHING, Subset
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.disk_cache import NO_CACHE
from bevlens.metrics.runtime.memo import Memo
from bevlens.metrics.runtime.parallel import thread_map
from bevlens.metrics.scoring.objects.matches import Matches
from bevlens.metrics.scoring.objects.matching import Claim, greedy_matches
from bevlens.metrics.scoring.objects.pairs import REACH_M, Pairs, all_neighbours, same_class_neighbours, with_nearest
from bevlens.metrics.scoring.objects.result import ObjectResult
from bevlens.metrics.scoring.objects.rules import PLAIN, Rules
from bevlens.metrics.scoring.objects.settings import Settings, resolve
from bevlens.metrics.scoring.objects.shape import Shape
from bevlens.metrics.scoring.objects.suppression import Overlaps
from bevlens.metrics.scoring.roles import Roles
from bevlens.metrics.scoring.task import NO_OPTIONS, Options

Table = TypeVar("Table", bound=Objects)

OUTSIDE_SUBSET = "outside the chosen subset"
SUPPRESSED = "suppressed by a better-scored box"
_ACROSS_CLASSES = "across classes"


class ObjectTask(Generic[Table]):
    """Both tables share `frames` and their class list. Predictions are sorted by class and then falling score."""

    headline = "mAP"
    cache_key = NO_CACHE  # set if the tables are just as they were read from files

    def __init__(self, shape: Shape, labels: Table, predictions: Table, rules: Rules = PLAIN) -> None:
        self.shape, self.rules, self.name = shape, rules, shape.task
        self.frames, of_labels, of_predictions, self.warnings = pair_frames(
            labels.frames, predictions.frames, labels.origin, predictions.origin
        )
        labels = rules.prepare(labels.on_frames(self.frames, of_labels)).with_classes(rules.classes)
        predictions = predictions.on_frames(self.frames, of_predictions).aligned_with(labels)
        predictions = rules.prepare(predictions).with_classes(labels.classes)
        self.labels: Table = labels.with_classes(predictions.classes)
        self.predictions: Table = predictions[_ranking(predictions, rules)]
        # The scored classes come first in the tables' list, so a class code is also a position here.
        self.classes = rules.classes or self.labels.classes
        self.class_starts = np.searchsorted(self.predictions.cls, np.arange(len(self.classes) + 1))
        self.measures = {
            name: measure
            for name, measure in {**shape.measures, **rules.measures}.items()
            if measure.available(self.labels) and measure.available(self.predictions)
        }
        self._pairs, self._roles, self._matches = Memo(4), Memo(8), Memo(12)
        self.memo = Memo(64)  # for small answers that are derived from this task

    def takes(self, option: str, value: Any) -> bool:
        if option in ("measure", "angle_method"):
            return value in self.measures
        needed = "iou" if option in ("nms", "nms_across_classes") else option
        return option == "score" or any(measure.kind == needed for measure in self.measures.values())

    def score(self, options: Options = NO_OPTIONS, subset: Subset = EVERYTHING) -> ObjectResult:
        settings, score_cuts, full = resolve(options, self.name, self.labels.classes, self.measures, self.rules)
        return ObjectResult(self.match(settings, subset), np.array(score_cuts), full)

    def settings(self, options: Options = NO_OPTIONS) -> Settings:
        return resolve(options, self.name, self.labels.classes, self.measures, self.rules)[0]

    def match(self, settings: Settings, subset: Subset = EVERYTHING) -> Matches:
        return self._matches.get((settings, subset), lambda: self.rematch(settings, subset))

    def rematch(
        self, settings: Settings, subset: Subset = EVERYTHING, roles: tuple[Roles, Roles] | None = None
    ) -> Matches:
        """Match afresh, without remembering the answer; with other (prediction, label) roles if they are given."""
        pairs, roles = self.pairs(self.reach_m(settings), subset), roles or self.roles(settings, subset)
        matched = greedy_matches(
            pairs.prediction,
            pairs.label,
            pairs.cost(settings.measure),
            pairs.passing(settings),
            roles[0].role,
            roles[1].role,
            self.rules.claim.value,
            self.rules.later_label_wins,
        )
        return Matches(self, settings, subset, pairs, matched, *roles)

    def reach_m(self, settings: Settings) -> float:
        return max([REACH_M, *settings.thresholds])

    def pairs(self, reach_m: float = REACH_M, subset: Subset = EVERYTHING) -> Pairs:
        """Pairs of the same class that overlap or lie within reach."""
        needs_nearest = self.rules.claim == Claim.NEAREST_FIRST
        subset = subset if needs_nearest else EVERYTHING

        def find() -> tuple[Ints, Ints]:
            progress.report(f"Measuring {self.name}")
            found = same_class_neighbours(self.shape, self.predictions, self.labels, reach_m)
            if needs_nearest:
                boxes = cast(tuple[Boxes, Boxes], (self.predictions, self.labels))
                found = with_nearest(found, *boxes, self._subset_roles(subset)[1].plays)
            return found

        return self._kept_pairs(reach_m, subset, find)

    def cross_class_pairs(self, reach_m: float = REACH_M) -> Pairs:
        """Pairs of different classes. They never match, but they explain failures."""

        def find() -> tuple[Ints, Ints]:
            progress.report(f"Measuring {self.name} across classes")
            prediction, label = all_neighbours(self.shape, self.predictions, self.by_score, self.labels, reach_m)
            differ = self.predictions.cls[prediction] != self.labels.cls[label]
            return prediction[differ], label[differ]

        return self._kept_pairs(reach_m, _ACROSS_CLASSES, find)

    def _kept_pairs(self, reach_m: float, kind: Subset | str, find: Callable[[], tuple[Ints, Ints]]) -> Pairs:
        def pairs() -> Pairs:
            cache_key = (
                self.cache_key.under(kind) if reach_m == REACH_M and kind in (EVERYTHING, _ACROSS_CLASSES) else NO_CACHE
            )
            return Pairs(self.predictions, self.labels, self.measures, *cache_key.get((), find), cache_key)

        return self._pairs.get((reach_m, kind), pairs)

    def roles(self, settings: Settings, subset: Subset) -> tuple[Roles, Roles]:
        """Of the predictions and of the labels."""
        predictions, labels = self._subset_roles(subset)
        if settings.nms is None:
            return predictions, labels
        gone = self._overlaps.suppressed(settings.nms, settings.nms_across_classes, self.benchmark_roles[0].plays)
        return predictions.dropped(gone, SUPPRESSED), labels

    @cached_property
    def benchmark_roles(self) -> tuple[Roles, Roles]:
        unscored = "not a class of this benchmark"
        predictions = self.rules.prediction_roles(self.predictions, self.labels)
        return (
            predictions.dropped(self.predictions.cls >= len(self.classes), unscored),
            self.rules.label_roles(self.labels).dropped(self.labels.cls >= len(self.classes), unscored),
        )

    @cached_property
    def by_score(self) -> Ints:
        """The predictions of all classes together, by falling score."""
        return falling_order(self.predictions.score)

    @cached_property
    def positions(self) -> tuple[Floats, Floats] | None:
        """Ego x and y of the predictions and of the labels, if they have any."""
        locate = self.shape.positions
        return None if locate is None else (locate(self.predictions), locate(self.labels))

    @cached_property
    def _overlaps(self) -> Overlaps:
        progress.report("Measuring overlaps between predictions")
        return Overlaps(replace(self.shape, measures=self.measures), self.predictions, self.by_score)

    def _subset_roles(self, subset: Subset) -> tuple[Roles, Roles]:
        def narrowed(side: int, objects: Objects) -> Roles:
            kept = subset.keeps_frames(self.frames)[objects.frame] & subset.keeps_classes(objects.classes)[objects.cls]
            if (subset.range_m or subset.sector_deg) and self.positions:
                kept &= subset.keeps_positions(self.positions[side])
            return self.benchmark_roles[side].dropped(~kept, OUTSIDE_SUBSET)

        if not subset:
            return self.benchmark_roles
        return self._roles.get(subset, lambda: (narrowed(0, self.predictions), narrowed(1, self.labels)))


def _ranking(predictions: Any, rules: Rules) -> Ints:
    order = np.arange(len(predictions)) if rules.tie_order is None else rules.tie_order(predictions)
    by_class = Groups(predictions.cls[order], len(predictions.classes))

    def ranked(cls: int) -> Ints:
        members = order[by_class[cls]]
        return members.take(falling_order(predictions.score.take(members)))

    return np.concatenate([order[:0], *thread_map(ranked, range(len(predictions.classes)))])

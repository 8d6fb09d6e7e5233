"""Labelled and predicted tracks, measured once and matched at any thresholds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from msgspec import Struct, structs

from bevlens.metrics.data.arrays import Bools, Floats, Ints
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.data.tracks import Tracks
from bevlens.metrics.geometry.neighbours import touching
from bevlens.metrics.geometry.rectangles import rectangle_iou
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.scoring.assignment import best_assignment
from bevlens.metrics.scoring.measures import Fraction, Measure, Metres, Score, match_rule
from bevlens.metrics.scoring.objects.boxes import BOXES
from bevlens.metrics.scoring.roles import Role, Roles
from bevlens.metrics.scoring.task import OUTSIDE_SUBSET, UNDER_SCORE, Measured, Options, Sides, checked
from bevlens.metrics.scoring.tracks.frame_matches import EPSILON, FrameMatches, FramePairs
from bevlens.metrics.scoring.tracks.identities import Identities, time_ranks
from bevlens.metrics.scoring.tracks.trajectories import Candidates, Paths, TrajectoryMatches

DEFAULT_MAE_M = 4.572  # 15 ft
MAE_REACH_M = 10.0  # as far as the slider goes
HALF = 0.5  # the similarity at which an ignored label excuses a prediction, and that a distance threshold stands for


class TrackOptions(Struct, frozen=True, forbid_unknown_fields=True):
    mae: Metres = DEFAULT_MAE_M
    overlap: Fraction = 0.0
    measure: str | None = None
    iou: Fraction | None = None
    distance: Metres | None = None
    score: Score | None = None


class Closeness(NamedTuple):
    measure: Measure
    extents: Callable[[Any, float], Floats]  # as in `Shape`


def rectangles(title: str, corners: Callable[[Any], Floats]) -> Closeness:
    measure = Measure(title, "", "iou", lambda one, other, i, j: rectangle_iou(corners(one), corners(other), i, j))
    return Closeness(measure, lambda objects, reach_m: corners(objects))


def _unskipped(predictions: Objects, labels: Objects) -> Sides[Roles]:
    skipped = labels.numbers("skipped", 0) == 1
    return Sides(Roles.counted(len(predictions)), Roles.counted(len(labels)).dropped(skipped, "marked to skip"))


@dataclass(frozen=True)
class TrackRules:
    """What a benchmark changes. An ignored label excuses its partner; an ignored prediction counts only if matched."""

    # (predictions, labels) -> both, recoded to one list of classes, and how many of those are scored
    prepare: Callable[[Any, Any], tuple[Any, Any, int]] = lambda one, labels: (one, labels, len(labels.classes))
    roles: Callable[[Any, Any], Sides[Roles]] = _unskipped  # of (predictions, labels)
    dropped_labels_compete: bool = False  # for predictions, with the labels that would excuse them
    measure: str | None = None  # where the sliders open
    threshold: float | None = None


class _Selection(NamedTuple):
    """The options that decide which objects take part and how similar they are."""

    measure: str
    distance_m: float
    score: float | None
    subset: Subset

    @classmethod
    def of(cls, options: Options, subset: Subset) -> Self:
        return cls(options.get("measure", ""), options.get("distance", 0.0), options.get("score"), subset)


class MeasuredTracks(Measured):
    """Both tables, of `Tracks` or of `Boxes`, share their frames and their list of classes."""

    name = "tracks"

    def __init__(
        self,
        labels: Tracks | Boxes,
        predictions: Tracks | Boxes,
        closeness: Mapping[str, Closeness],
        rules: TrackRules,
        warnings: list[str],
    ) -> None:
        self.predictions, self.labels, scored = rules.prepare(predictions, labels)
        self.tables = Sides(self.predictions, self.labels)
        self.frames, self.closeness, self.rules, self.warnings = labels.frames, closeness, rules, warnings
        self.classes = self.labels.classes[:scored]
        self.is_from_boxes = self.has_positions = isinstance(labels, Boxes)
        self.is_road = isinstance(labels, Tracks) and labels.along_m is not None
        self.has_trajectories = self.is_road or self.is_from_boxes  # whether positions are in metres
        self.headline = "f1" if self.is_road else "HOTA"
        # What TP, FP and FN can be matched by. On a road that is the mean error instead.
        self.measures = {} if self.is_road else {name: each.measure for name, each in closeness.items()}

    def takes(self, option: str, value: object) -> bool:
        if option == "measure":
            return value in self.closeness
        if option in ("mae", "overlap"):
            return self.has_trajectories
        kinds = {each.measure.kind for each in self.closeness.values()}
        return (option == "score" and not self.is_road) or option in kinds

    def resolved(self, options: Options) -> dict[str, Any]:
        """The options spelled out in full, as the methods below take them."""
        given = checked(options, TrackOptions, self.name)
        full: dict[str, Any] = {"mae": given.mae, "overlap": given.overlap} if self.has_trajectories else {}
        if measures := {name: each.measure for name, each in self.closeness.items()}:
            rule = match_rule(structs.asdict(given), measures, self.rules.measure, self.rules.threshold, self.name)
            full |= {"measure": rule.measure, rule.kind: rule.threshold}
        return full if self.is_road else full | {"score": given.score}

    @cached_property
    def time_ranks(self) -> Ints:
        return time_ranks(self.frames, self.labels)

    @cached_property
    def identities(self) -> Sides[Identities]:
        return Sides(Identities(self.predictions, self.time_ranks), Identities(self.labels, self.time_ranks))

    def frame_matches(self, options: Options, subset: Subset) -> FrameMatches:
        return self._frame_matches(_Selection.of(options, subset), options.get("iou", HALF))

    def trajectory_matches(self, options: Options, subset: Subset) -> TrajectoryMatches:
        candidates = self._candidates(_Selection.of(options, subset), max(MAE_REACH_M, options["mae"]))
        return TrajectoryMatches(candidates, options["mae"], options["overlap"])

    def counted(self, options: Options, subset: Subset) -> Sides[Bools]:
        """Which objects take part."""
        return self._counted(_Selection.of(options, subset))

    def left_out(self, options: Options, subset: Subset) -> Sides[dict[str, int]]:
        """How many of the other objects have each reason."""
        predicted, labelled = (
            roles.dropped(~kept, OUTSIDE_SUBSET) for roles, kept in zip(self._roles, self._within(subset), strict=True)
        )
        if options.get("score") is not None:
            predicted = predicted.dropped(self.predictions.score < options["score"], UNDER_SCORE)
        sides = zip((predicted, labelled), self.counted(options, subset), strict=True)
        return Sides(*(each.demoted(~own, Role.IGNORED, "matches an ignored label").tally(~own) for each, own in sides))

    @memoized(16)
    def _frame_matches(self, selection: _Selection, threshold: float) -> FrameMatches:
        return FrameMatches(self._frame_pairs(selection), threshold)

    @memoized(4)
    def _frame_pairs(self, selection: _Selection) -> FramePairs:
        counted = self._counted(selection)
        i, j, similarity = self._similar(selection.measure, selection.distance_m)
        kept = counted.predictions[i] & counted.labels[j]
        return FramePairs(*self.identities, *counted, i[kept], j[kept], similarity[kept], self.is_road)

    @memoized(4)
    def _candidates(self, selection: _Selection, reach_m: float) -> Candidates:
        if self.is_road:
            has_lanes = self.labels.lane is not None and self.predictions.lane is not None
            places = [
                (np.column_stack([each.along_m, np.zeros(len(each))]), each.lane if has_lanes else None)
                for each in self.tables
            ]
        else:
            places = [(np.ascontiguousarray(each.center[:, :2]), None) for each in self.tables]
        sides = zip(self.identities, self._counted(selection), places, strict=True)
        paths = Sides(*(Paths.of(side, counted, *place) for side, counted, place in sides))
        return Candidates.measure(self.identities, paths, self.is_road, reach_m)

    @cached_property
    def _roles(self) -> Sides[Roles]:
        roles, own = self.rules.roles(self.predictions, self.labels), self.own_rules
        predicted, labelled = (
            each.dropped(table.cls >= len(self.classes), "not a scored class")
            for each, table in zip(roles, self.tables, strict=True)
        )
        if own and self.is_from_boxes:
            predicted = own.of_predictions(predicted, self.predictions, self.predictions.ego_xy)
            labelled = own.of_labels(labelled, self.labels, self.labels.ego_xy, BOXES.columns(self.labels))
        elif own.flags:
            labelled = own.of_labels(labelled, self.labels, None, {})
        return Sides(predicted, labelled)

    @memoized(3)
    def _similar(self, name: str, distance_m: float) -> tuple[Ints, Ints, Floats]:
        """The (prediction, label, similarity) above 0. It falls from 1 to a half at the distance threshold."""
        progress.report("Measuring tracks")
        predictions, labels, (measure, extents) = self.predictions, self.labels, self.closeness[name]
        reach_m = max(distance_m / HALF, 1e-9)
        i, j = touching(extents(predictions, reach_m), predictions.frame, extents(labels, reach_m), labels.by_frame)
        alike = self._roles.predictions.plays[i] & (self.is_road | (predictions.cls[i] == labels.cls[j]))
        i, j = i[alike], j[alike]
        values = measure.compute(predictions, labels, i, j)
        similarity = values if measure.is_overlap else 1 - values / reach_m
        return i[similarity > 0], j[similarity > 0], similarity[similarity > 0]

    def _counted(self, selection: _Selection) -> Sides[Bools]:
        (predicted, labelled), (name, distance_m, score, subset) = self._roles, selection
        counted = predicted.plays & (self.predictions.score >= (-np.inf if score is None else score))
        excuses = labelled.plays & ~labelled.counts
        if excuses.any() or (predicted.role == Role.IGNORED.value).any():
            i, j, similarity = self._similar(name, distance_m)
            competes = (labelled.plays | self.rules.dropped_labels_compete)[j] & counted[i]
            chosen = best_assignment(j, i, similarity * (competes & (similarity >= HALF - EPSILON)))
            counted &= predicted.counts
            counted[i[chosen]] = ~excuses[j[chosen]]
        within = self._within(subset)
        return Sides(counted & within.predictions, labelled.counts & within.labels)

    def _within(self, subset: Subset) -> Sides[Bools]:
        by_place = self.is_from_boxes and subset.is_by_place
        return Sides(*(subset.keeps(each, each.ego_xy if by_place else None) for each in self.tables))

"""Labelled and predicted tracks, measured once and matched at any thresholds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta, Struct

from bevlens.metrics.data.arrays import Bools, Floats, Ints
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.data.pairing import pair_frames
from bevlens.metrics.data.subset import EVERYTHING, Subset
from bevlens.metrics.data.tracks import Tracks
from bevlens.metrics.geometry.neighbours import touching
from bevlens.metrics.geometry.rectangles import rectangle_iou
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.errors import InputError, some_of
from bevlens.metrics.runtime.memo import Memo
from bevlens.metrics.scoring.assignment import best_assignment
from bevlens.metrics.scoring.objects.settings import DEFAULT_THRESHOLDS, Fraction, Metres
from bevlens.metrics.scoring.objects.shape import Measure
from bevlens.metrics.scoring.roles import Role, Roles
from bevlens.metrics.scoring.task import NO_OPTIONS, Options, checked
from bevlens.metrics.scoring.tracks.frame_matches import EPSILON, FrameMatches, FramePairs
from bevlens.metrics.scoring.tracks.identities import Identities, time_ranks
from bevlens.metrics.scoring.tracks.result import TrackResult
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
    score: Annotated[float, Meta(ge=-1e9, le=1e9)] | None = None


class Closeness(NamedTuple):
    measure: Measure
    extents: Callable[[Any, float], Floats]  # as in `Shape`


def rectangles(title: str, corners: Callable[[Any], Floats]) -> Closeness:
    measure = Measure(title, "", "iou", lambda one, other, i, j: rectangle_iou(corners(one), corners(other), i, j))
    return Closeness(measure, lambda objects, reach_m: corners(objects))


def unskipped(predictions: Objects, labels: Objects) -> tuple[Roles, Roles]:
    skipped = labels.extra.get("skipped", np.zeros(len(labels), bool)) if isinstance(labels, Tracks) else False
    return Roles.counted(len(predictions)), Roles.counted(len(labels)).dropped(np.asarray(skipped), "marked to skip")


@dataclass(frozen=True)
class TrackRules:
    """What a benchmark changes. An ignored label excuses its partner; an ignored prediction counts only if matched."""

    # (predictions, labels) -> both, recoded to one list of classes, and how many of those are scored
    prepare: Callable[[Any, Any], tuple[Any, Any, int]] = lambda one, labels: (one, labels, len(labels.classes))
    roles: Callable[[Any, Any], tuple[Roles, Roles]] = unskipped  # of (predictions, labels)
    dropped_labels_compete: bool = False  # for predictions, with the labels that would excuse them
    measure: str | None = None  # where the sliders open
    threshold: float | None = None


class TrackTask:
    """Both tables, of `Tracks` or of `Boxes`, share their frames and their list of classes."""

    name = "tracks"

    def __init__(
        self, labels: Any, predictions: Any, closeness: Mapping[str, Closeness], rules: TrackRules, warnings: list[str]
    ) -> None:
        self.predictions, self.labels, scored = rules.prepare(predictions, labels)
        self.frames, self.closeness, self.rules, self.warnings = labels.frames, closeness, rules, warnings
        self.classes: tuple[str, ...] = self.labels.classes[:scored]
        self.is_from_boxes = isinstance(labels, Boxes)
        self.is_road = isinstance(labels, Tracks) and labels.along_m is not None
        self.has_trajectories = self.is_road or self.is_from_boxes  # whether positions are in metres
        self.headline = "f1" if self.is_road else "HOTA"
        # What TP, FP and FN can be matched by. On a road that is the mean error instead.
        self.measures = {} if self.is_road else {name: each.measure for name, each in closeness.items()}
        self._pairs, self._frame_pairs_memo, self._candidates, self._matches = Memo(3), Memo(4), Memo(4), Memo(16)

    def takes(self, option: str, value: Any) -> bool:
        if option == "measure":
            return value in self.closeness
        if option in ("mae", "overlap"):
            return self.has_trajectories
        kinds = {each.measure.kind for each in self.closeness.values()}
        return (option == "score" and not self.is_road) or option in kinds

    def score(self, options: Options = NO_OPTIONS, subset: Subset = EVERYTHING) -> TrackResult:
        given = checked(options, TrackOptions, self.name)
        full: dict[str, Any] = {"mae": given.mae, "overlap": given.overlap} if self.has_trajectories else {}
        if self.closeness:
            name = given.measure or self._implied_measure(given)
            if name not in self.closeness:
                allowed = some_of(list(self.closeness))
                raise InputError(f"settings for tracks: measure is {name!r}; these files allow {allowed}.")
            kind = self.closeness[name].measure.kind
            own = self.rules.threshold if name == self.rules.measure else None
            threshold = next(each for each in (getattr(given, kind), own, DEFAULT_THRESHOLDS[kind]) if each is not None)
            full |= {"measure": name, kind: threshold}
        return TrackResult(self, full if self.is_road else full | {"score": given.score}, subset)

    @cached_property
    def time_ranks(self) -> Ints:
        return time_ranks(self.frames)

    @cached_property
    def sides(self) -> tuple[Identities, Identities]:
        """Of the predictions and of the labels."""
        return Identities(self.predictions, self.time_ranks), Identities(self.labels, self.time_ranks)

    def frame_matches(self, options: Options, subset: Subset) -> FrameMatches:
        """For options that are spelled out in full, as are those below."""
        key, threshold = _pairs_key(options, subset), options.get("iou", HALF)
        return self._matches.get((key, threshold), lambda: FrameMatches(self._frame_pairs(*key), threshold))

    def trajectory_matches(self, options: Options, subset: Subset) -> TrajectoryMatches:
        key, reach_m = _pairs_key(options, subset), max(MAE_REACH_M, options["mae"])

        def measure() -> Candidates:
            first, second = (
                Paths.of(side, counted, *self._places(side.objects))
                for side, counted in zip(self.sides, self.counted(options, subset), strict=True)
            )
            return Candidates.measure(self.sides, (first, second), self.is_road, reach_m)

        return TrajectoryMatches(self._candidates.get((key, reach_m), measure), options["mae"], options["overlap"])

    def counted(self, options: Options, subset: Subset) -> tuple[Bools, Bools]:
        """Which predictions and which labels take part."""
        return self._counted(*_pairs_key(options, subset))

    def _implied_measure(self, given: TrackOptions) -> str:
        """Giving a threshold chooses its measure, the benchmark's own if that is of the same kind."""
        names = sorted(self.closeness, key=lambda name: name != self.rules.measure)
        implied = [name for name in names if getattr(given, self.closeness[name].measure.kind) is not None]
        return (implied or names)[0]

    def _places(self, objects: Any) -> tuple[Floats, Ints | None]:
        if not self.is_road:
            return np.ascontiguousarray(objects.center[:, :2]), None
        has_lanes = self.labels.lane is not None and self.predictions.lane is not None
        return np.column_stack([objects.along_m, np.zeros(len(objects))]), objects.lane if has_lanes else None

    @cached_property
    def _roles(self) -> tuple[Roles, Roles]:
        predicted, labelled = self.rules.roles(self.predictions, self.labels)
        return (
            predicted.dropped(self.predictions.cls >= len(self.classes), "not a scored class"),
            labelled.dropped(self.labels.cls >= len(self.classes), "not a scored class"),
        )

    def _similar(self, name: str, distance_m: float) -> tuple[Ints, Ints, Floats]:
        """The (prediction, label, similarity) above 0. It falls from 1 to a half at the distance threshold."""

        def find() -> tuple[Ints, Ints, Floats]:
            progress.report("Measuring tracks")
            predictions, labels, (measure, extents) = self.predictions, self.labels, self.closeness[name]
            reach_m = max(distance_m / HALF, 1e-9)
            i, j = touching(extents(predictions, reach_m), predictions.frame, extents(labels, reach_m), labels.by_frame)
            alike = self._roles[0].plays[i] & (self.is_road | (predictions.cls[i] == labels.cls[j]))
            i, j = i[alike], j[alike]
            values = measure.compute(predictions, labels, i, j)
            similarity = values if measure.is_overlap else 1 - values / reach_m
            return i[similarity > 0], j[similarity > 0], similarity[similarity > 0]

        return self._pairs.get((name, distance_m), find)

    def _counted(self, name: str, distance_m: float, score: float | None, subset: Subset) -> tuple[Bools, Bools]:
        predicted, labelled = self._roles
        counted = predicted.plays & (self.predictions.score >= (-np.inf if score is None else score))
        excuses = labelled.plays & ~labelled.counts
        if excuses.any() or (predicted.role == Role.IGNORED.value).any():
            i, j, similarity = self._similar(name, distance_m)
            competes = (labelled.plays | self.rules.dropped_labels_compete)[j] & counted[i]
            chosen = best_assignment(j, i, similarity * (competes & (similarity >= HALF - EPSILON)))
            counted &= predicted.counts
            counted[i[chosen]] = ~excuses[j[chosen]]
        return counted & _within(self.predictions, subset), labelled.counts & _within(self.labels, subset)

    def _frame_pairs(self, name: str, distance_m: float, score: float | None, subset: Subset) -> FramePairs:
        def gather() -> FramePairs:
            predicted, labelled = self._counted(name, distance_m, score, subset)
            i, j, similarity = self._similar(name, distance_m)
            kept = predicted[i] & labelled[j]
            return FramePairs(*self.sides, predicted, labelled, i[kept], j[kept], similarity[kept], self.is_road)

        return self._frame_pairs_memo.get((name, distance_m, score, subset), gather)


def build_task(labels: Tracks, predictions: Tracks, rules: TrackRules | None = None) -> TrackTask:
    if (labels.along_m is None) != (predictions.along_m is None):
        problem = f"holds {predictions.origin.format} tracks, but the labels are {labels.origin.format}."
        raise InputError(problem, predictions.origin.path)
    frames, of_labels, of_predictions, warnings = pair_frames(
        labels.frames, predictions.frames, labels.origin, predictions.origin
    )
    predictions = predictions.on_frames(frames, of_predictions).with_classes(labels.classes)
    labels = labels.on_frames(frames, of_labels).with_classes(predictions.classes)
    overlap = rectangles("IoU" if labels.along_m is None else "Footprint IoU", lambda tracks: tracks.corners)
    closeness = {} if labels.corners is None or predictions.corners is None else {"iou": overlap}
    return TrackTask(labels, predictions, closeness, rules or TrackRules(), warnings)


def _pairs_key(options: Options, subset: Subset) -> tuple[str, float, float | None, Subset]:
    return options.get("measure", ""), options.get("distance", 0.0), options.get("score"), subset


def _within(objects: Objects, subset: Subset) -> Bools:
    kept: Bools = (
        subset.keeps_frames(objects.frames)[objects.frame] & subset.keeps_classes(objects.classes)[objects.cls]
    )
    if isinstance(objects, Boxes) and (subset.range_m or subset.sector_deg):
        kept &= subset.keeps_positions(objects.ego_xy)
    return kept

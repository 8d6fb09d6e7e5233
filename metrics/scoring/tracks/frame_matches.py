"""Tracks matched frame by frame, as TrackEval does it: CLEAR, the identity metrics and HOTA."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Bools, Floats, Ints, ratio
from bevlens.metrics.scoring.assignment import assign_in_steps, best_assignment
from bevlens.metrics.scoring.tracks.identities import Identities

EPSILON = float(np.finfo(float).eps)
ALPHAS = np.arange(0.05, 0.99, 0.05)
_CONTINUITY_BONUS = 1000.0

# Arrays of (scenes, classes), and for HOTA (scenes, classes, alphas). They add up over any scenes and classes.
Counts: TypeAlias = Mapping[str, np.ndarray]
Metrics: TypeAlias = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class FramePairs:
    """The objects that count, and the pairs of them with a similarity above 0. No threshold applies yet."""

    predictions: Identities
    labels: Identities
    counted_predictions: Bools
    counted_labels: Bools
    prediction: Ints
    label: Ints
    similarity: Floats
    across_classes: bool

    @cached_property
    def couples(self) -> tuple[Ints, Ints, Ints]:
        """Each pair's couple of tracks, and each couple's predicted and labelled track."""
        count = max(len(self.labels), 1)
        couple, keys = pd.factorize(self.predictions.track[self.prediction] * count + self.labels.track[self.label])
        return couple, keys // count, keys % count

    @cached_property
    def label_lengths(self) -> Ints:
        return self.labels.lengths(self.counted_labels)

    @cached_property
    def prediction_lengths(self) -> Ints:
        return self.predictions.lengths(self.counted_predictions)

    @cached_property
    def step(self) -> Ints:
        """Each pair's place among those frames of its scene in which both sides hold an object of its class."""
        frames = self.labels.objects.frames
        present = np.zeros((2, len(frames), len(self.labels.objects.classes)), bool)
        sides = (self.predictions, self.counted_predictions), (self.labels, self.counted_labels)
        for holds, (side, counted) in zip(present, sides, strict=True):
            holds[side.time[counted], side.objects.cls[counted]] = True
        if self.across_classes:
            present[:] = present.any(axis=2, keepdims=True)
        steps = np.cumsum(present[0] & present[1], axis=0, dtype=np.int64)
        scene = np.sort(frames.scene_index)
        steps -= steps[np.searchsorted(scene, scene)]
        step: Ints = steps[self.labels.time[self.label], self.labels.objects.cls[self.label]]
        return step

    @cached_property
    def previous(self) -> Ints:
        """The pair of the same two tracks one step earlier, or -1."""
        key = self.couples[0] * (self.step.max(initial=0) + 3) + self.step
        order = np.argsort(key, kind="stable")
        follows = np.flatnonzero(np.diff(key[order]) == 1)
        previous = np.full(len(key), -1)
        previous[order[follows + 1]] = order[follows]
        return previous

    @cached_property
    def by_label(self) -> Ints:
        """The pairs, labelled track by track in order of time."""
        labels = self.labels
        return np.argsort((labels.track * len(labels.objects.frames) + labels.time)[self.label], kind="stable")

    @cached_property
    def hota_counts(self) -> Counts:
        couple, predicted, labelled = self.couples
        similarity, lengths = self.similarity, self.prediction_lengths[predicted] + self.label_lengths[labelled]
        rivalry = sum(np.bincount(side, similarity)[side] for side in (self.prediction, self.label)) - similarity
        together = np.bincount(couple, similarity / rivalry)
        chosen = best_assignment(self.label, self.prediction, (together / (lengths - together))[couple] * similarity)
        # A match holds at every alpha up to its similarity: count it once at the highest, and sum downwards.
        used, place = np.unique(couple[chosen], return_inverse=True)
        shape = len(used), len(ALPHAS) + 1
        slot = place * shape[1] + np.searchsorted(ALPHAS - EPSILON, similarity[chosen], "right")
        matches, location = (
            np.bincount(slot, weights, shape[0] * shape[1]).reshape(shape)[:, :0:-1].cumsum(axis=1)[:, ::-1]
            for weights in (None, similarity[chosen])
        )
        association = matches * matches / (lengths[used, None] - matches)
        return {
            name: np.stack([self.labels.by_cell(labelled[used], column) for column in values.T], axis=-1)
            for name, values in {"matches": matches, "association": association, "location": location}.items()
        }


@dataclass(frozen=True, eq=False)
class FrameMatches:
    pairs: FramePairs
    threshold: float

    @cached_property
    def matched(self) -> Ints:
        """Positions among the pairs, labelled track by track in order of time."""
        pairs = self.pairs
        passing = np.flatnonzero(pairs.similarity >= self.threshold - EPSILON)
        label, prediction = pairs.label[passing], pairs.prediction[passing]
        is_alone = (np.bincount(label)[label] == 1) & (np.bincount(prediction)[prediction] == 1)
        is_matched = np.zeros(len(pairs.label) + 1, bool)  # the last stands for "no previous pair"
        is_matched[passing[is_alone]] = True
        # Among rivals, a pair that was matched one step before is preferred.
        columns = pairs.step, pairs.label, pairs.prediction, pairs.similarity, pairs.previous
        assign_in_steps(*columns, _CONTINUITY_BONUS, passing[~is_alone], is_matched)
        return pairs.by_label.compress(is_matched.take(pairs.by_label))

    @cached_property
    def tracks(self) -> tuple[Ints, Ints]:
        """The predicted and the labelled track of each match."""
        couple, predicted, labelled = self.pairs.couples
        return predicted[couple[self.matched]], labelled[couple[self.matched]]

    @cached_property
    def switches(self) -> Ints:
        """The matches whose label had another partner at its match before, however long ago."""
        predicted, labelled = self.tracks
        return np.flatnonzero((np.diff(labelled) == 0) & (np.diff(predicted) != 0)) + 1

    @cached_property
    def counts(self) -> Counts:
        pairs, (predicted, labelled), every = self.pairs, self.tracks, slice(None)
        of_labels, of_predictions = pairs.labels.by_cell, pairs.predictions.by_cell
        tp, resumed = of_labels(labelled), (np.diff(labelled) == 0) & (np.diff(pairs.step[self.matched]) != 1)
        followed = ratio(np.bincount(labelled, minlength=len(pairs.labels)), pairs.label_lengths)
        return {
            "tp": tp,
            "fp": of_predictions(every, pairs.prediction_lengths).astype(int) - of_predictions(predicted),
            "fn": of_labels(every, pairs.label_lengths).astype(int) - tp,
            "similarity": of_labels(labelled, pairs.similarity[self.matched]),
            "IDSW": of_labels(labelled[self.switches]),
            "Frag": of_labels(labelled[1:][resumed]),
            "MT": of_labels(followed > 0.8),
            "PT": of_labels((followed >= 0.2) & (followed <= 0.8)),
            "ML": of_labels(followed < 0.2),
            "IDTP": self._identity_matches(),
            **pairs.hota_counts,
        }

    def _identity_matches(self) -> Ints:
        couple, predicted, labelled = self.pairs.couples
        together = np.bincount(couple[self.pairs.similarity >= self.threshold], minlength=len(labelled))
        chosen = best_assignment(labelled, predicted, together.astype(float))
        return self.pairs.labels.by_cell(labelled[chosen], together[chosen]).astype(int)


def summed(counts: Counts, axis: int | tuple[int, int]) -> Counts:
    return {name: values.sum(axis=axis) for name, values in counts.items()}


def hota_parts(objects: Floats, matches: Floats, association: Floats) -> tuple[Floats, Floats]:
    """DetA and AssA at each alpha. `objects` counts labels and predictions together."""
    return ratio(matches, np.asarray(objects)[..., None] - matches), association / np.maximum(matches, 1)


def frame_metrics(counts: Counts) -> Metrics:
    """From counts that are summed to one value, or to one for each class or scene."""
    tp, fp, fn, matches = counts["tp"], counts["fp"], counts["fn"], counts["matches"]
    detection, association = hota_parts(2 * tp + fp + fn, matches, counts["association"])
    return {
        "HOTA": np.sqrt(detection * association).mean(axis=-1),
        "MOTA": np.where(tp + fn > 0, ratio(tp - fp - counts["IDSW"], tp + fn), np.nan),
        "MOTP": ratio(counts["similarity"], tp),
        "IDF1": ratio(2 * counts["IDTP"], 2 * tp + fp + fn),
        "IDSW": counts["IDSW"],
        "DetA": detection.mean(axis=-1),
        "AssA": association.mean(axis=-1),
        "LocA": np.where(matches > 0, ratio(counts["location"], matches), 1.0).mean(axis=-1),
        **{name: counts[name] for name in ("Frag", "MT", "PT", "ML")},
    }

"""Matches cut at a score threshold: each object's outcome, and the metrics that count them."""

from collections.abc import Hashable
from functools import cached_property, partial

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Bools, Floats, Index, Ints, defined_mean, ratio, reaching
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.runtime.parallel import thread_map
from bevlens.metrics.scoring.counts import overall, rates
from bevlens.metrics.scoring.objects.matches import Matches, cached_matches
from bevlens.metrics.scoring.objects.matching import Claim, greedy_matches
from bevlens.metrics.scoring.objects.measured import MeasuredObjects
from bevlens.metrics.scoring.objects.settings import Settings
from bevlens.metrics.scoring.roles import Outcome, Role
from bevlens.metrics.scoring.task import UNDER_SCORE, Options, Result, RowCount, Side, Sides

BACKGROUND = "background"
ALL = slice(None)


class ObjectResult(Result):
    task: MeasuredObjects

    def __init__(self, task: MeasuredObjects, options: Options, subset: Subset) -> None:
        self.settings, score_cuts, self.options = task.resolved(options)
        self.task, self.subset = task, subset
        self.score_cuts: Floats = np.array(score_cuts)  # for each class; a prediction with exactly this score is kept

    @property
    def key(self) -> Hashable:
        return self.task, self.subset, self.settings, self.score_cuts.tobytes()

    @property
    @memoized()
    def matches(self) -> Matches:
        return cached_matches(self.task, self.settings, self.subset)

    def kept(self, which: Index = ALL) -> Bools:
        """Which of these predictions reach their score threshold."""
        return self._kept[which]

    @cached_property
    def _kept(self) -> Bools:
        predictions = self.task.predictions
        starts = np.searchsorted(predictions.cls, np.arange(len(self.score_cuts) + 1, dtype=predictions.cls.dtype))
        kept = np.zeros(len(predictions), bool)
        for start, stop, cut in zip(starts, starts[1:], self.score_cuts, strict=False):
            kept[start : start + reaching(predictions.score[start:stop], cut)] = True
        kept.flags.writeable = False
        return kept

    def of_predictions(self, which: Index = ALL) -> Ints:
        """TP, FP, IGNORED or CUT."""
        return np.where(self.kept(which), self.matches.outcome[which], np.int8(Outcome.CUT))

    def of_labels(self, which: Index = ALL) -> Ints:
        """TP, FN or IGNORED."""
        partner = self.matches.label_partner[which]
        outcome = np.full(len(partner), Outcome.FN, np.int8)
        matched = np.flatnonzero(partner >= 0)
        outcome[matched[self.kept(partner[matched])]] = Outcome.TP
        outcome[self.matches.label_roles.role[which] != Role.COUNTED.value] = Outcome.IGNORED
        return outcome

    def of_side(self, side: Side, which: Index = ALL) -> Ints:
        return self.of_labels(which) if side == "label" else self.of_predictions(which)

    @cached_property
    def hits(self) -> Ints:
        """The positions in the pair table of the true positives that are kept."""
        return self.matches.hits[self.kept(self.matches.pairs.prediction[self.matches.hits])]

    @cached_property
    def counts(self) -> tuple[Ints, Ints, Ints]:
        """TP, FP and FN for each class."""
        tp, fp = np.zeros((2, len(self.task.classes)), np.int64)
        for cls in range(len(tp)):
            part = self.matches.of_class(cls)
            kept = self.matches.outcome[part][: np.count_nonzero(self.kept(part))]
            tp[cls], fp[cls] = np.count_nonzero(kept == Outcome.TP.value), np.count_nonzero(kept == Outcome.FP.value)
        return tp, fp, self.matches.label_counts - tp

    def frame_counts(self, frames: Ints | None = None) -> Ints:
        """(frames, 3): TP, FP and FN in each of these frames, or in all."""
        predictions, labels, count = self.task.predictions, self.task.labels, len(self.task.frames)
        few = frames if frames is not None and len(frames) < count / 10 else None
        predicted, labelled = (ALL if few is None else table.rows_in(few) for table in (predictions, labels))
        of_labels = self.of_labels(labelled)
        is_false = self.kept(predicted) & (self.matches.outcome[predicted] == Outcome.FP.value)
        false = predictions.frame[predicted][is_false]
        found, missed = (labels.frame[labelled][of_labels == kind.value] for kind in (Outcome.TP, Outcome.FN))
        counts = np.column_stack([np.bincount(frame, minlength=count) for frame in (found, false, missed)])
        return counts if frames is None else counts[frames]

    def rows(self) -> Sides[RowCount]:
        matches, (predictions, labels) = self.matches, self.task.rows
        ignored, partner = matches.outcome == Outcome.IGNORED.value, matches.prediction_partner
        predictions = predictions.leaving(matches.prediction_roles.tally(ignored & (partner < 0)))
        predictions = predictions.leaving({"matches an ignored label": int(np.count_nonzero(partner[ignored] >= 0))})
        return Sides(
            predictions.leaving({UNDER_SCORE: int(np.count_nonzero(~ignored & ~self.kept()))}),
            labels.leaving(matches.label_roles.tally(~matches.label_roles.counts)),
        )

    @property
    def fp_per_frame(self) -> Floats:
        """For each class."""
        return ratio(self.counts[1], self.matches.frames_scored)

    @property
    def ap(self) -> Floats:
        """For each class. The score threshold does not cut it."""
        return self.matches.ap

    def headline_metrics(self) -> dict[str, float]:
        return overall(*self.counts) | {"mAP": defined_mean(self.ap)}

    def headline_classes(self) -> pd.DataFrame:
        tp, _, fn = self.counts
        table = pd.DataFrame({"tp": tp, "fn": fn, "AP": self.matches.ap}, pd.Index(self.task.classes, name="class"))
        return table[self.matches.chosen_classes]

    def summary(self) -> dict[str, float]:
        tp, _, fn = self.counts
        return {
            **self.headline_metrics(),
            self.task.shape.sweep.name: defined_mean(self.swept_ap),
            "classes_in_mAP": int(np.count_nonzero(tp + fn)),
            **{name: defined_mean(values) for name, values in self.errors.items()},
        }

    def classes(self) -> pd.DataFrame:
        tp, fp, fn = self.counts
        columns = {"labels": tp + fn, "tp": tp, "fp": fp, "fn": fn, **rates(tp, fp, fn), "AP": self.ap}
        columns[self.task.shape.sweep.name.removeprefix("m")] = self.swept_ap
        for name, values in self.errors.items():
            columns[name] = np.array([defined_mean(part) for part in np.split(values, np.cumsum(tp))[:-1]])
        table = pd.DataFrame(columns, pd.Index(self.task.classes, name="class"))
        return table[self.subset.keeps_classes(self.task.classes)]

    @property
    @memoized()  # as in `Matches`: the lock of a `cached_property` would make other results wait
    def errors(self) -> dict[str, Floats]:
        """Each error of the kept true positives, in the order of `hits`."""
        columns = thread_map(partial(self.matches.pairs.taken, which=self.hits), self.error_measures.values())
        return dict(zip(self.error_measures, columns, strict=True))

    @property
    def error_measures(self) -> dict[str, str]:
        """The measure behind each of the `errors`."""
        method = self.settings.angle_method
        return {key: method if name == "angle" and method else name for key, name in self.task.shape.errors.items()}

    def keep_errors(self) -> None:
        """Measure the errors of all pairs now, so that no other threshold has to."""
        pairs = self.matches.pairs
        if pairs.is_worth_keeping(self.hits):
            list(thread_map(pairs.__getitem__, self.error_measures.values()))

    @property
    def swept_ap(self) -> Floats:
        """Each class's AP averaged over the shape's fixed thresholds, under the same gates."""
        return _mean_ap_over(self.task, self.sweep_steps, self.subset)

    @property
    def sweep_steps(self) -> tuple[Settings, ...]:
        task, settings = self.task, self.settings
        sweep = task.shape.sweep
        # A sweep over IoU follows the choice between footprints and volumes.
        measure = settings.measure if task.measures[settings.measure].is_overlap else sweep.measure
        return tuple(settings.at(threshold, measure) for threshold in sweep.thresholds)

    @memoized(3, on="task")
    def confused_pairs(self) -> tuple[Ints, Ints]:
        """False positives and the missed labels that they would have matched but for their class."""
        settings = self.settings
        pairs = self.task.cross_class_pairs(self.task.reach_m(settings))
        false, missed = self.of_predictions() == Outcome.FP.value, self.of_labels() == Outcome.FN.value
        roles = ~false * np.int8(Role.DROPPED), ~missed * np.int8(Role.DROPPED)
        cost, passes = pairs.cost(settings.measure), pairs.passing(settings)
        matched = greedy_matches(pairs.prediction, pairs.label, cost, passes, *roles, Claim.BEST_FREE.value, False)
        return pairs.prediction[matched], pairs.label[matched]

    def confusion(self) -> pd.DataFrame:
        """Rows are labels and columns are predictions, each ending with the background."""
        tp, fp, fn = self.counts
        prediction, label = self.confused_pairs()
        matrix = np.zeros((len(tp) + 1,) * 2, np.int64)
        np.add.at(matrix, (self.task.labels.cls[label], self.task.predictions.cls[prediction]), 1)
        matrix[:-1, -1], matrix[-1, :-1] = fn - matrix[:-1].sum(axis=1), fp - matrix[:, :-1].sum(axis=0)
        matrix[np.diag_indices(len(tp))] = tp
        names = [*self.task.classes, BACKGROUND]
        shown = np.append(self.matches.chosen_classes, True)
        return pd.DataFrame(matrix, pd.Index(names, name="label"), pd.Index(names, name="prediction")).loc[shown, shown]


@memoized(32)
def _mean_ap_over(task: MeasuredObjects, steps: tuple[Settings, ...], subset: Subset) -> Floats:
    each = thread_map(lambda step: Matches(task, step, subset).ap, steps)
    ap: Floats = np.mean(list(each), 0)
    return ap

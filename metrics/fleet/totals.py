"""What a worker returns of its frames, and how that merges into one machine's numbers, bit for bit."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bevlens.metrics.analysis.label_digest import Hashes, label_hashes
from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.runtime.parallel import thread_map
from bevlens.metrics.scoring.curves import envelope_area, pr_curve
from bevlens.metrics.scoring.objects.matches import Matches
from bevlens.metrics.scoring.objects.result import ObjectResult
from bevlens.metrics.scoring.roles import Outcome
from bevlens.metrics.scoring.task import RowCount, Sides


class Totals(NamedTuple):
    """What adds up, or is only joined."""

    counts: Ints  # (3, classes): TP, FP and FN
    frames: Ints  # positions in the whole task; one may come again, without counts
    frame_counts: Ints  # (frames, 3)
    label_hashes: Hashes
    rows: Sides[RowCount]
    class_counts: Sides[Ints]
    sample: Sides[pa.Table]


class Ranked(NamedTuple):
    """One class's predictions, for the metrics that depend on their order. A step is one set of thresholds."""

    labels: int
    false_scores: Floats  # of those that are false at every step, which most are
    scores: Floats  # of the others that count at any step
    outcomes: Ints  # (steps, others)
    hit_scores: Floats  # of the true positives that the score threshold keeps
    hit_rows: Ints
    errors: Mapping[str, Floats]  # of the same


class ClassMetrics(NamedTuple):
    ap: Floats  # at the live thresholds, and then at each step of the sweep
    errors: Mapping[str, Floats]  # by falling score and then by row


def totals_of(result: ObjectResult, frames: Ints, sample: Sides[pa.Table]) -> Totals:
    counts, by_class = np.array(result.counts), result.task.class_counts
    return Totals(counts, frames, result.frame_counts(), label_hashes(result), result.rows(), by_class, sample)


def added(parts: Sequence[Totals]) -> Totals:
    counts, frames, frame_counts, hashes, rows, by_class, samples = zip(*parts, strict=True)
    return Totals(
        np.sum(counts, axis=0),
        np.concatenate(frames),
        np.concatenate(frame_counts),
        np.concatenate(hashes),
        Sides(*map(_added_rows, zip(*rows, strict=True))),
        Sides(*np.sum(by_class, axis=0)),
        Sides(*map(pa.concat_tables, zip(*samples, strict=True))),
    )


def ranked_by_class(result: ObjectResult) -> list[Ranked]:
    task, matches, subset = result.task, result.matches, result.subset
    swept = thread_map(lambda step: Matches(task, step, subset).outcome, result.sweep_steps)
    outcomes = np.stack([matches.outcome, *swept])
    is_false, is_ignored = ((outcomes == kind.value).all(axis=0) for kind in (Outcome.FP, Outcome.IGNORED))
    hits = matches.pairs.prediction[result.hits]
    first_hits, score = np.searchsorted(hits, task.class_starts), task.predictions.score

    def ranked(cls: int) -> Ranked:
        own, found = matches.of_class(cls), slice(*first_hits[cls : cls + 2])
        others = own.start + np.flatnonzero(~is_false[own] & ~is_ignored[own])
        return Ranked(
            int(matches.label_counts[cls]),
            score[own][is_false[own]],
            score[others],
            outcomes[:, others],
            score[hits[found]],
            task.predictions.row[hits[found]],
            {name: values[found] for name, values in result.errors.items()},
        )

    return [ranked(cls) for cls in range(len(task.classes))]


def class_metrics(parts: Sequence[Ranked]) -> ClassMetrics:
    """Equal scores are one step of a curve, so their order is free. A mean's rounding does depend on its order."""
    labels, false_scores, scores, outcomes, hit_scores, hit_rows, errors = zip(*parts, strict=True)
    score, places, order = _merged(false_scores, np.concatenate(scores))
    outcome, ap = np.full(len(score), Outcome.FP, np.int8), []
    for step in zip(*outcomes, strict=True):
        outcome[places] = np.concatenate(step)[order]
        ap.append(envelope_area(pr_curve(outcome, score, sum(labels))))
    ranking = np.lexsort((np.concatenate(hit_rows), -np.concatenate(hit_scores)))
    return ClassMetrics(
        np.array(ap), {name: np.concatenate([own[name] for own in errors])[ranking] for name in errors[0]}
    )


def _merged(false_scores: Sequence[Floats], others: Floats) -> tuple[Floats, Ints, Ints]:
    """All scores, falling; the places of the others among them; and which of the others is in each place.

    The many false ones are sorted in place, without an index.
    """
    negated = np.concatenate([*false_scores, others])
    np.negative(negated, out=negated).sort()
    order = np.argsort(-others)
    own = -others[order]
    places = np.searchsorted(negated, own) + np.arange(len(own)) - np.searchsorted(own, own)
    return np.negative(negated, out=negated), places, order


def _added_rows(parts: Sequence[RowCount]) -> RowCount:
    return reduce(RowCount.leaving, (part.left_out for part in parts), RowCount(sum(part.read for part in parts)))

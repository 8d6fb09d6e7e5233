"""KITTI's own matching: labels choose in file order, afresh at each of up to 41 score cut-offs."""

from typing import NamedTuple

import numpy as np

from bevlens.metrics.data.arrays import Bools, Floats, Ints, ratio
from bevlens.metrics.runtime.parallel import kernel

STEPS = 40


class Candidates(NamedTuple):
    """The pairs that overlap enough, by label and then prediction, both in file order."""

    label: Ints
    prediction: Ints
    iou: Floats
    similarity: Floats  # of the viewing angles, 0..1


def precision_slots(
    pairs: Candidates, label_counts: Bools, counts: Bools, can_be_false: Bools, score: Floats
) -> Floats:
    """(2, 41): the envelopes of precision and of orientation similarity. Objects that do not count are ignored."""
    pair_score, pair_counts = score[pairs.prediction], counts[pairs.prediction]
    is_hit = pair_counts & label_counts[pairs.label]

    def chosen(merit: Floats, cut_off: float) -> Ints:
        return _choices(pairs.label, pairs.prediction, merit, pair_score >= cut_off, len(score))

    first = chosen(pair_score, -np.inf)
    cut_offs = _cut_offs(-np.sort(-pair_score[first[is_hit[first]]]), int(label_counts.sum()))
    # An ignored prediction is the last resort, and of those the first is taken.
    merit, falsifiable = np.where(pair_counts, pairs.iou, 0.0), np.sort(score[can_be_false])
    slots = np.zeros((2, STEPS + 1))
    for slot, cut_off in enumerate(cut_offs):
        used = chosen(merit, cut_off)
        hits = used[is_hit[used]]
        false = len(falsifiable) - np.searchsorted(falsifiable, cut_off) - can_be_false[pairs.prediction[used]].sum()
        slots[:, slot] = ratio(np.array([len(hits), pairs.similarity[hits].sum()]), max(len(hits) + false, 1))
    return np.maximum.accumulate(slots[:, ::-1], axis=1)[:, ::-1]


@kernel
def _choices(label: Ints, prediction: Ints, merit: Floats, takes_part: Bools, predictions: int) -> Ints:
    """Each label takes its free prediction of greatest merit, the first on a tie. Returns those pairs."""
    taken, chosen = np.zeros(predictions, np.bool_), np.empty(len(label), np.int64)
    found, best = 0, -1
    for pair in range(len(label)):
        if takes_part[pair] and not taken[prediction[pair]] and (best < 0 or merit[pair] > merit[best]):
            best = pair
        if best >= 0 and (pair + 1 == len(label) or label[pair + 1] != label[pair]):
            taken[prediction[best]], chosen[found] = True, best
            found, best = found + 1, -1
    return chosen[:found]


@kernel
def _cut_offs(falling_scores: Floats, labels: int) -> Floats:
    """The scores nearest to each step of recall. Adding the step up, with its rounding, is part of the rule."""
    kept, found, recall = np.empty(STEPS + 1), 0, 0.0
    for i in range(len(falling_scores)):
        is_last = i + 1 == len(falling_scores)
        if found <= STEPS and (is_last or (i + 2) / labels - recall >= recall - (i + 1) / labels):
            kept[found] = falling_scores[i]
            found, recall = found + 1, recall + 1 / STEPS
    return kept[:found]

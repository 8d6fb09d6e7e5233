"""Non-maximum suppression as a what-if: overlaps are measured once, and each threshold is one pass."""

import numpy as np

from bevlens.metrics.data.arrays import Bools, Ints, falling_order
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.runtime.parallel import kernel
from bevlens.metrics.scoring.objects.pairs import all_neighbours
from bevlens.metrics.scoring.objects.shape import Shape


class Overlaps:
    """Each prediction with every better-scored one that it overlaps, the best scores first."""

    def __init__(self, shape: Shape, predictions: Objects) -> None:
        in_file_order = np.argsort(predictions.row, kind="stable")  # which breaks ties, also between classes
        by_score = in_file_order.take(falling_order(predictions.score.take(in_file_order)))
        rank = np.empty_like(by_score)
        rank[by_score] = np.arange(len(by_score))
        weaker, stronger = all_neighbours(shape, predictions, by_score, predictions, 0.0)
        outranked = rank[stronger] < rank[weaker]
        weaker, stronger = weaker[outranked], stronger[outranked]
        iou = shape.measures["iou"].compute(predictions, predictions, weaker, stronger)
        self.weaker, self.stronger, self.iou = weaker[iou > 0], stronger[iou > 0], iou[iou > 0]
        self.same_class = predictions.cls[self.weaker] == predictions.cls[self.stronger]

    def suppressed(self, threshold: float, across_classes: bool, playing: Bools) -> Bools:
        """Which predictions overlap a surviving, better-scored one by more than the threshold."""
        active = (self.iou > threshold) & (self.same_class | across_classes)
        return playing & ~_survivors(self.weaker, self.stronger, active, playing)


@kernel
def _survivors(weaker: Ints, stronger: Ints, active: Bools, playing: Bools) -> Bools:
    alive = playing.copy()
    for pair in range(len(weaker)):
        if active[pair] and alive[stronger[pair]]:
            alive[weaker[pair]] = False
    return alive

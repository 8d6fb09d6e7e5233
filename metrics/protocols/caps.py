"""For benchmarks that keep only the best predictions of each class in each frame."""

import numpy as np

from bevlens.metrics.data.arrays import Bools, Ints
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.runtime.parallel import kernel
from bevlens.metrics.scoring.roles import Roles


def ranks(predictions: Objects, among: Bools) -> Ints:
    """How many of those `among` precede each prediction in its class and frame. They come by class and score."""
    return _ranks(predictions.frame, predictions.cls, among, len(predictions.frames))


def capped(predictions: Objects, roles: Roles, most: int) -> Roles:
    """Predictions that are dropped already use up no place."""
    return roles.dropped(ranks(predictions, roles.plays) >= most, _reason(most))


def cap_warning(roles: Roles, most: int, benchmark: str) -> tuple[str, ...]:
    if _reason(most) not in roles.reasons:
        return ()
    dropped = np.count_nonzero(roles.reason == roles.reasons.index(_reason(most)))
    return (f"{benchmark} keeps the {most} best predictions per class and frame; that dropped {dropped:,}.",)


def _reason(most: int) -> str:
    return f"not among the {most} best of its class in its frame"


@kernel
def _ranks(frame: Ints, cls: Ints, among: Bools, frames: int) -> Ints:
    rank, seen, class_seen = np.empty(len(frame), np.int32), np.zeros(frames, np.int32), np.zeros(frames, np.int32)
    for i in range(len(frame)):
        rank[i] = seen[frame[i]] if class_seen[frame[i]] == cls[i] else 0
        seen[frame[i]], class_seen[frame[i]] = rank[i] + among[i], cls[i]
    return rank

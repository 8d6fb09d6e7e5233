"""The part that each object plays in matching, and what becomes of it."""

from collections import Counter
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np

from bevlens.metrics.data.arrays import Bools, Ints


class Role(IntEnum):
    COUNTED = 0
    IGNORED = 1  # a label that excuses one prediction; a prediction that counts only if it matches
    CROWD = 2  # a label that excuses any number of predictions
    DROPPED = 3  # plays no part: a prediction on a dropped label is false


class Outcome(IntEnum):
    TP = 0
    FP = 1
    FN = 2
    IGNORED = 3
    CUT = 4  # a prediction under the score threshold


@dataclass(frozen=True, eq=False)
class Roles:
    role: Ints  # int8
    reason: Ints  # int16, position in `reasons`
    reasons: tuple[str, ...] = ("",)

    @classmethod
    def counted(cls, count: int) -> Self:
        return cls(np.zeros(count, np.int8), np.zeros(count, np.int16))

    def demoted(self, which: Bools, role: Role, reason: str) -> "Roles":
        """Give these objects a lesser role. The reason reads on from "Ignored: "."""
        which = which & (self.role < role.value)
        if not which.any():
            return self
        return Roles(
            np.where(which, np.int8(role), self.role),
            np.where(which, np.int16(len(self.reasons)), self.reason),
            (*self.reasons, reason),
        )

    def dropped(self, which: Bools, reason: str) -> "Roles":
        return self.demoted(which, Role.DROPPED, reason)

    @cached_property
    def counts(self) -> Bools:
        counts: Bools = self.role == Role.COUNTED.value
        return counts

    @cached_property
    def plays(self) -> Bools:
        plays: Bools = self.role != Role.DROPPED.value
        return plays

    def tally(self, which: Bools | Ints) -> dict[str, int]:
        """How many of these objects have each reason."""
        counts = Counter[str]()
        for code, count in enumerate(np.bincount(self.reason[which]).tolist()):
            counts[self.reasons[code]] += count
        return counts

    def why(self, index: int) -> str:
        return self.reasons[int(self.reason[index])]

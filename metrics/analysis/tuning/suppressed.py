"""What non-maximum suppression takes away, and what that does to the metrics."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Ints
from bevlens.metrics.scoring.objects.result import ObjectResult
from bevlens.metrics.scoring.roles import Outcome


@dataclass(frozen=True, eq=False)
class SuppressionEffect:
    before: ObjectResult
    after: ObjectResult

    @cached_property
    def removed(self) -> Ints:
        """The predictions that go, among those in the subset that reach their score threshold."""
        gone = np.flatnonzero(self.before.matches.prediction_roles.plays & ~self.after.matches.prediction_roles.plays)
        return gone[self.before.kept(gone)]

    @cached_property
    def were_right(self) -> int:
        """How many of them were true positives. Another box may take over the label."""
        return int(np.count_nonzero(self.before.matches.outcome[self.removed] == Outcome.TP.value))

    def metrics(self) -> pd.DataFrame:
        """The headline metrics, in the columns before and after."""
        return pd.DataFrame({"before": self.before.headline_metrics(), "after": self.after.headline_metrics()})

    def frames(self) -> Ints:
        """The frames that lose a box, those that lose most first."""
        lost = np.bincount(self.before.task.predictions.frame[self.removed])
        return np.argsort(-lost, kind="stable")[: np.count_nonzero(lost)]

    def removed_in(self, frame: int) -> Ints:
        rows: Ints = self.removed[self.before.task.predictions.frame[self.removed] == frame]
        return rows


def suppression_effect(result: ObjectResult, overlap: float, across_classes: bool = False) -> SuppressionEffect:
    """This result without suppression, and with every box gone that overlaps a better one by more than this."""
    others = {name: value for name, value in result.options.items() if not name.startswith("nms")}
    with_nms = others | {"nms": overlap, "nms_across_classes": across_classes}
    return SuppressionEffect(*(ObjectResult(result.task, options, result.subset) for options in (others, with_nms)))

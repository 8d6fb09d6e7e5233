"""What a benchmark changes about live scoring. The defaults are those of plain files."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from bevlens.metrics.data.arrays import Ints
from bevlens.metrics.scoring.objects.matching import Claim
from bevlens.metrics.scoring.objects.shape import Measure
from bevlens.metrics.scoring.roles import Roles


def _all_counted(objects: Any) -> Roles:
    return Roles.counted(len(objects))


@dataclass(frozen=True)
class Rules:
    classes: tuple[str, ...] = ()  # the scored classes; others are dropped. Empty scores them all
    claim: Claim = Claim.BEST_FREE
    later_label_wins: bool = False  # of two equally close labels
    measure: str | None = None  # where the sliders open
    threshold: float | None = None
    class_thresholds: Mapping[str, float] = field(default_factory=dict)  # in force until a threshold is given
    measures: Mapping[str, Measure] = field(default_factory=dict)  # added to the shape's, or in their place
    prepare: Callable[[Any], Any] = lambda objects: objects  # applied to labels and to predictions first
    tie_order: Callable[[Any], Ints] | None = None  # predictions -> the order among equal scores; else file order
    label_roles: Callable[[Any], Roles] = _all_counted
    # (predictions sorted by class and falling score, labels) -> roles
    prediction_roles: Callable[[Any, Any], Roles] = lambda predictions, labels: _all_counted(predictions)


PLAIN = Rules()

"""The thresholds of an object task: as a person gives them, and resolved for each class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from msgspec import Meta, Struct, structs

from bevlens.metrics.scoring.measures import Fraction, Measure, Metres, Score, chosen, match_rule
from bevlens.metrics.scoring.objects.shape import Rules
from bevlens.metrics.scoring.task import Options, checked, class_in_settings

NO_ANGLE_LIMIT = 180.0


class ClassOptions(Struct, forbid_unknown_fields=True):
    iou: Fraction | None = None
    distance: Metres | None = None
    chamfer: Metres | None = None
    score: Score | None = None


class ObjectOptions(ClassOptions):
    measure: str | None = None
    angle: Annotated[float, Meta(ge=0, le=180)] = NO_ANGLE_LIMIT
    angle_method: str | None = None
    length: Metres | None = None
    nms: Fraction | None = None
    nms_across_classes: bool = False
    classes: dict[str, ClassOptions] = {}


@dataclass(frozen=True)
class Settings:
    """Everything that matching depends on. The score threshold is not part of it: it only cuts the outcomes."""

    measure: str
    thresholds: tuple[float, ...]  # one for each class
    angle: float = NO_ANGLE_LIMIT
    angle_method: str | None = None
    length: float | None = None
    nms: float | None = None
    nms_across_classes: bool = False

    def at(self, threshold: float, measure: str | None = None) -> Self:
        """The same gates, with one threshold for every class."""
        return replace(self, measure=measure or self.measure, thresholds=(threshold,) * len(self.thresholds))

    @property
    def gates(self) -> dict[str, float]:
        """The further measures that are limited, and their limits."""
        gates = {self.angle_method: self.angle} if self.angle_method and self.angle < NO_ANGLE_LIMIT else {}
        return gates if self.length is None else gates | {"length": self.length}


class Resolved(NamedTuple):
    settings: Settings
    score_cuts: tuple[float, ...]  # one for each class
    options: dict[str, Any]  # spelled out in full


def resolve(
    options: Options, task: str, classes: Sequence[str], measures: Mapping[str, Measure], rules: Rules
) -> Resolved:
    given = checked(options, ObjectOptions, task)
    name, kind, threshold, is_benchmarks = match_rule(
        structs.asdict(given), measures, rules.measure, rules.threshold, task
    )
    by_class = {cls: {kind: value} for cls, value in rules.class_thresholds.items() if is_benchmarks}
    for cls, own_options in given.classes.items():
        values = {key: getattr(own_options, key) for key in (kind, "score") if getattr(own_options, key) is not None}
        cls = class_in_settings(cls, classes, task)
        by_class[cls] = by_class.get(cls, {}) | values

    angles = [method for method, measure in measures.items() if measure.kind == "angle"]
    method = chosen("angle_method", given.angle_method or angles[0], angles, task) if angles else None

    full = {"measure": name, kind: threshold, "score": given.score}
    full |= {"angle": given.angle, "angle_method": method} if angles else {}
    full |= {} if given.length is None else {"length": given.length}
    full |= {} if given.nms is None else {"nms": given.nms, "nms_across_classes": given.nms_across_classes}
    full |= {"classes": by_class} if any(by_class.values()) else {}
    thresholds = tuple(by_class.get(cls, {}).get(kind, threshold) for cls in classes)
    cuts = tuple(by_class.get(cls, {}).get("score", -np.inf if given.score is None else given.score) for cls in classes)
    settings = Settings(name, thresholds, given.angle, method, given.length, given.nms, given.nms_across_classes)
    return Resolved(settings, cuts, full)

"""The thresholds of an object task: as a person gives them, and resolved for each class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from msgspec import Meta, Struct

from bevlens.metrics.runtime.errors import InputError, some_of
from bevlens.metrics.scoring.objects.rules import Rules
from bevlens.metrics.scoring.objects.shape import CLOSENESS, Measure
from bevlens.metrics.scoring.task import Options, checked

DEFAULT_THRESHOLDS = {"iou": 0.5, "distance": 2.0, "chamfer": 1.0}
NO_ANGLE_LIMIT = 180.0

Fraction = Annotated[float, Meta(ge=0, le=1)]
Metres = Annotated[float, Meta(ge=0, le=1e9)]


class ClassOptions(Struct, forbid_unknown_fields=True):
    iou: Fraction | None = None
    distance: Metres | None = None
    chamfer: Metres | None = None
    score: Annotated[float, Meta(ge=-1e9, le=1e9)] | None = None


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


def overlaid(base: Options, given: Options) -> dict[str, Any]:
    """`given` on top of `base`. A threshold of another kind brings its own measure."""
    given = {name: value for name, value in given.items() if value is not None}
    kinds = [kind for kind in CLOSENESS if kind in given]
    if kinds and not any(kind in base for kind in kinds) and any(kind in base for kind in CLOSENESS):
        base = {name: value for name, value in base.items() if name not in (*CLOSENESS, "measure")}
    return {**base, **given}


def resolve(
    options: Options, task: str, classes: Sequence[str], measures: Mapping[str, Measure], rules: Rules
) -> tuple[Settings, tuple[float, ...], dict[str, Any]]:
    """The settings, each class's score threshold, and the options spelled out in full."""
    given = checked(options, ObjectOptions, task)
    closeness = {name: measure for name, measure in measures.items() if measure.kind in CLOSENESS}
    own = rules.measure if rules.measure in closeness else next(iter(closeness))
    name = _chosen("measure", given.measure or _implied_measure(given, closeness, own), list(closeness), task)
    kind = closeness[name].kind

    threshold = getattr(given, kind)
    by_class: dict[str, dict[str, float]] = {}
    if threshold is None:
        like_benchmark = kind == closeness[own].kind and rules.threshold is not None
        threshold = rules.threshold if like_benchmark else DEFAULT_THRESHOLDS[kind]
        by_class = {cls: {kind: value} for cls, value in rules.class_thresholds.items() if like_benchmark}
    spelled = {cls.casefold(): cls for cls in classes}
    for cls, own_options in given.classes.items():
        values = {key: getattr(own_options, key) for key in (kind, "score") if getattr(own_options, key) is not None}
        cls = spelled.get(cls.casefold(), cls)
        by_class[cls] = by_class.get(cls, {}) | values

    angles = [method for method, measure in measures.items() if measure.kind == "angle"]
    method = _chosen("angle_method", given.angle_method or angles[0], angles, task) if angles else None
    if given.length is not None and "length" not in measures:
        raise InputError(f"settings for {task}: only polylines have a length limit.")
    if given.nms is not None and "iou" not in measures:
        raise InputError(f"settings for {task}: only boxes can be suppressed.")

    full = {"measure": name, kind: threshold, "score": given.score}
    full |= {"angle": given.angle, "angle_method": method} if angles else {}
    full |= {} if given.length is None else {"length": given.length}
    full |= {} if given.nms is None else {"nms": given.nms, "nms_across_classes": given.nms_across_classes}
    full |= {"classes": by_class} if any(by_class.values()) else {}
    thresholds = tuple(by_class.get(cls, {}).get(kind, threshold) for cls in classes)
    cuts = tuple(by_class.get(cls, {}).get("score", -np.inf if given.score is None else given.score) for cls in classes)
    settings = Settings(name, thresholds, given.angle, method, given.length, given.nms, given.nms_across_classes)
    return settings, cuts, full


def _implied_measure(given: ObjectOptions, closeness: Mapping[str, Measure], own: str) -> str:
    """Giving a threshold chooses its measure, the benchmark's own if that is of the same kind."""
    by_kind = {measure.kind: name for name, measure in reversed(list(closeness.items()))} | {closeness[own].kind: own}
    kinds = [kind for kind in by_kind if getattr(given, kind) is not None]
    if len(kinds) > 1:
        raise InputError(f"{' and '.join(kinds)} are both given. Give one, or name the measure to match by.")
    return by_kind[kinds[0]] if kinds else own


def _chosen(option: str, name: str, choices: Sequence[str], task: str) -> str:
    if name not in choices:
        raise InputError(f"settings for {task}: {option} is {name!r}; these files allow {some_of(choices)}.")
    return name

"""Measures of how close a prediction is to a label, and choosing the one to match by."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta

from bevlens.metrics.data.arrays import Bools, Floats, Ints
from bevlens.metrics.runtime.errors import InputError, some_of

MeasureKind = Literal["iou", "distance", "chamfer", "angle", "length", "error"]
DEFAULT_THRESHOLDS = {"iou": 0.5, "distance": 2.0, "chamfer": 1.0}
CLOSENESS = tuple(DEFAULT_THRESHOLDS)  # the kinds of measure that matching can go by

Fraction = Annotated[float, Meta(ge=0, le=1)]
Metres = Annotated[float, Meta(ge=0, le=1e9)]
Score = Annotated[float, Meta(ge=-1e9, le=1e9)]


@dataclass(frozen=True)
class Measure:
    """`compute(predictions, labels, p, l)` gives a value for each pair (p[k], l[k]); NaN passes any gate."""

    title: str
    unit: str  # "", " m" or "°"
    kind: MeasureKind  # the option that holds its threshold; an "error" has none and is only reported
    compute: Callable[[Any, Any, Ints, Ints], Floats]
    strict: bool = False  # a value exactly on the threshold fails
    available: Callable[[Any], bool] = lambda objects: True

    @property
    def is_overlap(self) -> bool:
        return self.kind == "iou"

    def passes(self, values: Floats, threshold: float | Floats) -> Bools:
        if self.is_overlap:
            return (values > threshold if self.strict else values >= threshold) & (values > 0)
        return ~(values >= threshold if self.strict else values > threshold)

    def format(self, value: float) -> str:
        return f"{value:.0f}°" if self.unit == "°" and (value >= 10 or value % 1 == 0) else f"{value:.2f}{self.unit}"


class MatchRule(NamedTuple):
    measure: str
    kind: str
    threshold: float
    is_benchmarks: bool  # no threshold was given, and the benchmark has one of this kind


def match_rule(
    given: Mapping[str, Any],
    measures: Mapping[str, Measure],
    usual: str | None,
    usual_threshold: float | None,
    task: str,
) -> MatchRule:
    """The measure that is named, or else implied by a threshold; the benchmark's `usual` one if it is of that kind."""
    kinds = {name: measure.kind for name, measure in measures.items() if measure.kind in CLOSENESS}
    usual = usual if usual in kinds else next(iter(kinds))
    by_kind = {kind: name for name, kind in reversed(kinds.items())} | {kinds[usual]: usual}
    implied = [kind for kind in by_kind if given.get(kind) is not None]
    if len(implied) > 1 and not given.get("measure"):
        raise InputError(f"{' and '.join(implied)} are both given. Give one, or name the measure to match by.")
    name = chosen("measure", given.get("measure") or (by_kind[implied[0]] if implied else usual), list(kinds), task)
    if (kind := kinds[name]) in implied:
        return MatchRule(name, kind, given[kind], False)
    if kind == kinds[usual] and usual_threshold is not None:
        return MatchRule(name, kind, usual_threshold, True)
    return MatchRule(name, kind, DEFAULT_THRESHOLDS[kind], False)


def overlaid(base: Mapping[str, Any], given: Mapping[str, Any], measures: Mapping[str, Measure]) -> dict[str, Any]:
    """`given` on top of `base`. Unless it names a measure, a threshold of another kind brings its own."""
    given = {name: value for name, value in given.items() if value is not None}
    if (kinds := [kind for kind in CLOSENESS if kind in given]) and "measure" not in given:
        measure = measures.get(base.get("measure", ""))
        replaced = () if measure and measure.kind in kinds else (*CLOSENESS, "measure")
        base = {name: value for name, value in base.items() if name not in replaced}
    return {**base, **given}


def chosen(option: str, name: str, choices: Sequence[str], task: str) -> str:
    if name not in choices:
        raise InputError(f"settings for {task}: {option} is {name!r}; these files allow {some_of(choices)}.")
    return name

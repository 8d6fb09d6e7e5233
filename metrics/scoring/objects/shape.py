"""All that scoring knows of a kind of object: how to find its neighbours, and how to measure a pair."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from bevlens.metrics.data.arrays import Floats, Ints

MeasureKind = Literal["iou", "distance", "chamfer", "angle", "length", "error"]
CLOSENESS = ("iou", "distance", "chamfer")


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

    def passes(self, values: Any, threshold: Any) -> Any:
        if self.is_overlap:
            return (values > threshold if self.strict else values >= threshold) & (values > 0)
        return ~(values >= threshold if self.strict else values > threshold)

    def format(self, value: float) -> str:
        return f"{value:.0f}°" if self.unit == "°" and (value >= 10 or value % 1 == 0) else f"{value:.2f}{self.unit}"


@dataclass(frozen=True)
class Sweep:
    """A mean AP over fixed thresholds, reported beside the live one."""

    name: str
    measure: str
    thresholds: tuple[float, ...]


@dataclass(frozen=True)
class Shape:
    task: str
    measures: Mapping[str, Measure]  # the first of each kind is the default
    # (objects, reach in metres) -> (n, 4) rectangles that meet for any pair that overlaps or is within that reach
    extents: Callable[[Any, float], Floats]
    # objects -> (n, 2) in the ego frame, for range and sector; None where the objects have no such place
    positions: Callable[[Any], Floats] | None
    sweep: Sweep
    errors: Mapping[str, str]  # summary key -> the measure averaged over the matches; "angle" is the method in force

"""All that scoring knows of a kind of object, and what a benchmark changes about it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple

from typing_extensions import TypeVar

from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.scoring.measures import Measure
from bevlens.metrics.scoring.objects.matching import Claim
from bevlens.metrics.scoring.roles import Roles

Kind = TypeVar("Kind", default=Any)  # of table


class Sweep(NamedTuple):
    """A mean AP over fixed thresholds, reported beside the live one."""

    name: str
    measure: str
    thresholds: tuple[float, ...]


IOU_SWEEP = Sweep("mAP_50_95", "iou", tuple(percent / 100 for percent in range(50, 100, 5)))


class SizeScale(NamedTuple):
    """The bins of a slice by size."""

    title: str
    edges: tuple[float, ...]
    unit: str


@dataclass(frozen=True)
class Shape(Generic[Kind]):
    task: str
    measures: Mapping[str, Measure]  # the first of each kind is the default
    # (objects, reach in metres) -> (n, 4) rectangles that meet for any pair that overlaps or is within that reach
    extents: Callable[[Kind, float], Floats]
    # objects -> (n, 2) in the ego frame, for range and sector; None where the objects have no such place
    positions: Callable[[Kind], Floats] | None
    sweep: Sweep
    errors: Mapping[str, str]  # summary key -> the measure averaged over the matches; "angle" is the method in force
    size: Callable[[Kind], Floats]
    size_scale: Callable[[Kind], SizeScale]
    columns: Callable[[Kind], dict[str, Floats]]  # place and shape, in the labels' coordinates
    velocity: Callable[[Kind], Floats | None] = lambda objects: None
    prepare_labels: Callable[[Kind], Kind] = lambda labels: labels
    has_road_users: bool = True  # False where a class such as "pedestrian crossing" is no person


@dataclass(frozen=True)
class Rules:
    """What a benchmark changes about live scoring. The defaults are those of plain files."""

    classes: tuple[str, ...] = ()  # the scored classes; others are dropped. Empty scores them all
    claim: Claim = Claim.BEST_FREE
    later_label_wins: bool = False  # of two equally close labels
    measure: str | None = None  # where the sliders open
    threshold: float | None = None
    class_thresholds: Mapping[str, float] = field(default_factory=dict)  # in force until a threshold is given
    measures: Mapping[str, Measure] = field(default_factory=dict)  # added to the shape's, or in their place
    least_factor: float = 1.0  # by which those measures shrink a distance, so that farther objects come within reach
    prepare: Callable[[Any], Any] = lambda objects: objects  # applied to labels and to predictions first
    tie_order: Callable[[Any], Ints] | None = None  # predictions -> the order among equal scores; else file order
    label_roles: Callable[[Any], Roles] = lambda labels: Roles.counted(len(labels))
    # (predictions sorted by class and falling score, labels) -> roles
    prediction_roles: Callable[[Any, Any], Roles] = lambda predictions, labels: Roles.counted(len(predictions))


PLAIN = Rules()

"""What a benchmark is: its rules for live scoring, and how it arrives at its own metrics."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import pandas as pd

from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.data.table import Table
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.scoring.grids.measured import GridRules
from bevlens.metrics.scoring.objects.shape import Rules
from bevlens.metrics.scoring.objects.task import ObjectTask
from bevlens.metrics.scoring.tracks.measured import TrackRules

NO_PROTOCOL = "none"
# Each protocol's module, which lists it in `PROTOCOLS`. A module is imported only when it is used.
MODULES = {
    **{name: name for name in ("nuscenes", "kitti", "av2", "waymo", "openlane", "semantickitti", "coco", "bevfusion")},
    **dict.fromkeys(("occ3d", "openocc"), "occ3d"),
    **dict.fromkeys(("maptr", "streammapnet", "streammapnet_100x50", "hdmap"), "vector_maps"),
    **dict.fromkeys(("voc", "voc07"), "voc"),
    **dict.fromkeys(("mot", "kitti_tracking"), "tracks.trackeval"),
    "nuscenes_tracking": "tracks.nuscenes",
}


@dataclass(frozen=True, eq=False)
class Official:
    summary: dict[str, float]
    classes: pd.DataFrame  # a row per class, indexed by its name
    notes: tuple[str, ...] = ()  # how the benchmark's rule bears on these metrics
    warnings: tuple[str, ...] = ()  # what in these files makes them doubtful
    caveat: str = ""  # why they are not the benchmark's, for headings; such as "without the map's region filter"
    frames: int = 0  # that are scored. The run fills in this and `is_subset`
    is_subset: bool = False

    @property
    def is_benchmarks(self) -> bool:
        return not self.is_subset and not self.caveat


@dataclass(frozen=True, eq=False)
class Protocol:
    name: str
    title: str
    task: str
    headline: str  # the key in the summary that ranks models
    rules: Rules | GridRules | TrackRules  # of the task's family
    score: Callable[[Any, Subset], Official]
    explanations: Mapping[str, str]  # a sentence for each key of the summary worth pinning, the headline first
    on_request: Mapping[str, Callable[[Any, Subset], Official]] = field(default_factory=dict)  # costly metrics
    also_ranks_by: tuple[str, ...] = ()  # further keys in the summary that the benchmark ranks models by
    lower_is_better: tuple[str, ...] = ()  # keys in the summary, beyond those that the live summary has too
    # The live rules for predictions that were made for another benchmark on the same labels, and get no metrics here.
    rules_instead: Callable[[Table], Rules | None] = lambda predictions: None


def protocol_named(name: str) -> Protocol:
    if name not in MODULES:
        raise InputError(f"there is no protocol {name!r}. Choose from {', '.join(MODULES)} or {NO_PROTOCOL}.")
    listed: tuple[Protocol, ...] = import_module(f"bevlens.metrics.protocols.{MODULES[name]}").PROTOCOLS
    return next(protocol for protocol in listed if protocol.name == name)


def unlabelled_note(classes: pd.DataFrame, headline: str) -> tuple[str, ...]:
    """For benchmarks that score a class without labels as 0. `classes` has a column "labels"."""
    absent = list(classes.index[classes["labels"] == 0])
    most = 1 - len(absent) / max(len(classes), 1)
    names = ", ".join(absent) if len(absent) <= 4 else f"{len(absent)} of {len(classes)}"
    return (f"Classes without labels ({names}) count as 0, so {headline} cannot exceed {most:.2f}.",) if absent else ()


def require_heights(task: ObjectTask[Boxes], title: str) -> None:
    """For benchmarks that measure boxes in three dimensions."""
    for boxes in (task.labels, task.predictions):
        if not boxes.has_height:
            raise InputError(f"{title} scores boxes in 3D, so it needs z and height.", boxes.origin.path)

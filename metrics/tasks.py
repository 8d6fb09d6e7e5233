"""The registry: a record for each task. Nothing else in the library asks which task it has."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, overload

import pandas as pd

from bevlens.metrics.analysis.bootstrap.samples import GridSamples, ObjectSamples, RunSamples, TrackSamples
from bevlens.metrics.analysis.changes import Changes, changes_between
from bevlens.metrics.analysis.checks import boxes, grids, images, layers, polylines, tracks
from bevlens.metrics.analysis.checks.findings import Checked
from bevlens.metrics.analysis.class_coverage import class_warnings
from bevlens.metrics.analysis.object_table import object_table
from bevlens.metrics.analysis.slices.dimensions import Dimension, frame_dimensions, slice_dimensions
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.data.table import Table
from bevlens.metrics.protocols.protocol import Protocol, protocol_named
from bevlens.metrics.readers.boxes.kitti_columns import is_kitti
from bevlens.metrics.readers.frame_arrays import (
    BOX_ARRAYS,
    IMAGE_ARRAYS,
    LINE_ARRAYS,
    TRACK_ARRAYS,
    Collector,
    ObjectCollector,
    Setup,
)
from bevlens.metrics.readers.grids.grid_arrays import layers_frame, masks_frame, occupancy_frame
from bevlens.metrics.runtime.disk_cache import NO_CACHE, CacheKey
from bevlens.metrics.scoring.grids.collectors import GridCollector, LayerCollector
from bevlens.metrics.scoring.grids.layers import LayerTask
from bevlens.metrics.scoring.grids.reduced import grid_task, layer_task
from bevlens.metrics.scoring.grids.task import GridTask
from bevlens.metrics.scoring.objects.boxes import BOXES
from bevlens.metrics.scoring.objects.image_boxes import IMAGES
from bevlens.metrics.scoring.objects.polylines import POLYLINES
from bevlens.metrics.scoring.objects.settings import ObjectOptions
from bevlens.metrics.scoring.objects.task import ObjectTask
from bevlens.metrics.scoring.task import Options, Task
from bevlens.metrics.scoring.tracks.measured import TrackOptions
from bevlens.metrics.scoring.tracks.task import TrackTask, track_task, tracks_of


@dataclass(frozen=True)
class Family:
    """What can be done with a result of this family. Each function takes results of the family's own type."""

    samples: type[RunSamples[Any]]
    changes: Callable[[Any, Any], Changes] | None = None  # of (baseline, candidate)
    object_table: Callable[[Any, Any], pd.DataFrame] | None = None
    # Its files have no row for an empty frame, and its frames are not those that the Scene page shows.
    has_own_frames: bool = False
    class_warnings: Callable[[Any], Iterable[str]] = lambda task: ()
    options: type | None = None  # what its thresholds must fit. Those of grids are checked as a frame is counted
    dimensions: Callable[[Any], Mapping[str, Dimension]] = lambda result: {}  # to compare runs along


@dataclass(frozen=True)
class Derivation:
    """How a task follows from another, if both sides of that one have a certain column."""

    source: str
    column: str
    build: Callable[[Any, Any], Task]  # of (the source task, a protocol's rules or None)
    protocols: Mapping[str, str]  # the source's protocol -> the one that it implies for this task

    def applies_to(self, tables: Mapping[str, Table]) -> bool:
        table = tables.get(self.source)
        return isinstance(table, Objects) and self.column in table.extra


@dataclass(frozen=True)
class TaskKind:
    family: Family
    build: Callable[[Any, Any, Any], Task]  # of (labels, predictions, a protocol's rules or None)
    collector: Callable[[Setup], Collector]  # how an `Evaluator` takes its frames
    check: Callable[[Any], Checked] = lambda task: Checked()
    # Further checks that matter only under these thresholds.
    check_under: Callable[[Any, Options], Checked] = lambda task, options: Checked()
    derivation: Derivation | None = None
    # The keys of bevlens.toml for sensor files that can be shown with these labels.
    sensors: Callable[[Any], Iterable[str]] = lambda labels: ("lidar", "cameras")
    stored_as: str = ""  # the task that release 0.2.0 took its files for


def _pictures(labels: Table) -> Iterable[str]:
    return ("pictures",)


def _box_sensors(labels: Boxes) -> Iterable[str]:
    return ("lidar", "cameras", *(["pictures"] if is_kitti(labels) else []))


OBJECTS = Family(
    ObjectSamples,
    changes_between,
    object_table,
    class_warnings=class_warnings,
    options=ObjectOptions,
    dimensions=lambda result: slice_dimensions(result.task),
)
GRIDS = Family(GridSamples, dimensions=lambda result: frame_dimensions(result.task.frames))
TRACKS = Family(TrackSamples, has_own_frames=True, options=TrackOptions)

TASKS = {
    "boxes": TaskKind(
        OBJECTS,
        partial(ObjectTask, BOXES),
        partial(ObjectCollector, BOX_ARRAYS),
        boxes.check,
        boxes.check_in_3d,
        sensors=_box_sensors,
    ),
    "polylines": TaskKind(
        OBJECTS, partial(ObjectTask, POLYLINES), partial(ObjectCollector, LINE_ARRAYS), polylines.check
    ),
    "occupancy": TaskKind(GRIDS, grid_task, partial(GridCollector, occupancy_frame), grids.check),
    "layers": TaskKind(GRIDS, layer_task, partial(LayerCollector, layers_frame), layers.check, stored_as="occupancy"),
    "images": TaskKind(
        OBJECTS,
        partial(ObjectTask, IMAGES),
        partial(ObjectCollector, IMAGE_ARRAYS),
        images.check,
        sensors=_pictures,
    ),
    "masks": TaskKind(GRIDS, grid_task, partial(GridCollector, masks_frame), grids.check, sensors=_pictures),
    "tracks": TaskKind(
        TRACKS,
        track_task,
        partial(ObjectCollector, TRACK_ARRAYS),
        tracks.check,
        derivation=Derivation(
            "boxes", "track", tracks_of, {"kitti": "kitti_tracking", "nuscenes": "nuscenes_tracking"}
        ),
        sensors=lambda labels: () if labels.along_m is None else ("stmap",),
    ),
}


class Tasks(dict[str, Task]):
    """Tasks by name. A type checker knows the family of each name."""

    if TYPE_CHECKING:

        @overload
        def __getitem__(self, name: Literal["boxes", "polylines", "images"]) -> ObjectTask: ...
        @overload
        def __getitem__(self, name: Literal["occupancy", "masks"]) -> GridTask: ...
        @overload
        def __getitem__(self, name: Literal["layers"]) -> LayerTask: ...
        @overload
        def __getitem__(self, name: Literal["tracks"]) -> TrackTask: ...
        @overload
        def __getitem__(self, name: str) -> Task: ...
        def __getitem__(self, name: str) -> Task: ...


def build_task(labels: Table, predictions: Table, protocol: Protocol | None, cache_key: CacheKey = NO_CACHE) -> Task:
    task = TASKS[labels.origin.task].build(labels, predictions, protocol and protocol.rules)
    task.cache_key = cache_key
    return task


def derivations(tables: Mapping[str, Table]) -> dict[str, Derivation]:
    """The tasks that these tables imply without holding them."""
    return {
        name: kind.derivation for name, kind in TASKS.items() if kind.derivation and kind.derivation.applies_to(tables)
    }


def implied_protocols(labels: Mapping[str, Table]) -> list[Protocol]:
    """The benchmarks that these labels come from."""
    names = [
        derivation.protocols.get(labels[derivation.source].origin.protocol or "")
        for derivation in derivations(labels).values()
    ]
    return [protocol_named(name) for name in (*names, *(table.origin.protocol for table in labels.values())) if name]

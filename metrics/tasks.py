"""Turning a table of labels and one of predictions into the task that scores them."""

from importlib import import_module
from typing import Any

from bevlens.metrics.protocols.protocol import Protocol, protocol_named
from bevlens.metrics.runtime.disk_cache import NO_CACHE, CacheKey
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.scoring.objects.task import ObjectTask
from bevlens.metrics.scoring.task import Task

# Each task's module in `scoring`, which has `build_task(labels, predictions, rules or None)`.
_MODULES = {
    "boxes": "objects.boxes",
    "polylines": "objects.polylines",
    "occupancy": "grids.task",
    "images": "objects.image_boxes",
    "masks": "grids.task",
    "tracks": "tracks.task",
}


def build_task(labels: Any, predictions: Any, protocol: Protocol | None, cache_key: CacheKey = NO_CACHE) -> Task:
    module = import_module(f"bevlens.metrics.scoring.{_MODULES[labels.origin.task]}")
    task: Task = module.build_task(labels, predictions, protocol.rules if protocol else None)
    if isinstance(task, ObjectTask):
        task.cache_key = cache_key
    return task


def implied_protocols(labels: Any) -> list[Protocol]:
    """The benchmarks that these labels come from. KITTI's tracking labels serve two."""
    name = labels.origin.protocol
    if name == "kitti" and "track" in labels.extra:
        return [protocol_named(name), protocol_named("kitti_tracking")]
    return [protocol_named(name)] if name else []


def derived_tracks(boxes: Any, protocol: Protocol | None) -> tuple[Task | None, list[str]]:
    """The tracks in a boxes task whose two sides have ids; or else none, and why if that is news."""
    if not all("track" in side.extra for side in (boxes.labels, boxes.predictions)):
        return None, []
    from bevlens.metrics.scoring.tracks.from_boxes import tracks_of

    try:
        return tracks_of(boxes, protocol.rules if protocol else None), []
    except InputError as error:
        return None, [f"Tracks are not scored. {error}"]

"""Turning a table of labels and one of predictions into the task that scores them."""

from importlib import import_module
from typing import Any

from bevlens.metrics.protocols.protocol import Protocol
from bevlens.metrics.scoring.task import Task

# Each task's module in `scoring`, which has `build_task(labels, predictions, rules or None)`.
_MODULES = {
    "boxes": "boxes",
    "polylines": "polylines",
    "occupancy": "grid_task",
    "images": "image_boxes",
    "masks": "grid_task",
    "tracks": "track_task",
}


def build_task(labels: Any, predictions: Any, protocol: Protocol | None) -> Task:
    module = import_module(f"bevlens.metrics.scoring.{_MODULES[labels.origin.task]}")
    task: Task = module.build_task(labels, predictions, protocol.rules if protocol else None)
    return task

"""Why is my score zero? Each task tries its usual mistakes on a sample, and reports those that explain a poor fit."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any

from bevlens.metrics.analysis.checks.findings import Finding
from bevlens.metrics.scoring.task import Options, Task

_MODULES = {
    "boxes": "boxes",
    "polylines": "polylines",
    "occupancy": "grids",
    "masks": "grids",
    "images": "images",
}


def find_mistakes(task: Task) -> list[Finding]:
    """Nothing is repaired: a finding names the conventions that the user may declare."""
    if task.name not in _MODULES:
        return []
    findings: list[Finding] = import_module(f"bevlens.metrics.analysis.checks.{_MODULES[task.name]}").find_mistakes(
        task
    )
    return findings


def mistakes_in_3d(boxes: Any, options: Iterable[Options]) -> list[Finding]:
    """If any of these options match by 3D IoU, the mistakes in boxes, with z tried whatever their benchmark."""
    if boxes is None or not any(each.get("measure") == "iou3d" for each in options):
        return []
    from bevlens.metrics.analysis.checks import boxes as box_checks

    findings: list[Finding] = boxes.memo.get("mistakes in 3D", lambda: box_checks.find_mistakes(boxes, True))
    return findings

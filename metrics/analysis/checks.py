"""Why is my score zero? Each task tries its usual mistakes on a sample, and reports those that explain a poor fit."""

from importlib import import_module

from bevlens.metrics.analysis.findings import Finding
from bevlens.metrics.scoring.task import Task

_MODULES = {
    "boxes": "box_checks",
    "polylines": "line_checks",
    "occupancy": "grid_checks",
    "masks": "grid_checks",
    "images": "image_checks",
}


def find_mistakes(task: Task) -> list[Finding]:
    """Nothing is repaired: a finding names the conventions that the user may declare."""
    if task.name not in _MODULES:
        return []
    findings: list[Finding] = import_module(f"bevlens.metrics.analysis.{_MODULES[task.name]}").find_mistakes(task)
    return findings

"""Judge driving perception: boxes, map polylines, occupancy, image boxes, masks and tracks.

from bevlens.metrics import evaluate
evaluation = evaluate("labels.csv", "predictions.csv", iou=0.7)
evaluation["boxes"].classes
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bevlens.metrics.data.subset import Subset
    from bevlens.metrics.evaluation import evaluate
    from bevlens.metrics.runtime.errors import InputError
    from bevlens.metrics.study import load

__all__ = ["InputError", "Subset", "evaluate", "load"]
_HOMES = {"InputError": "runtime.errors", "Subset": "data.subset", "evaluate": "evaluation", "load": "study"}


def __getattr__(name: str) -> Any:
    # On first use, so that any one module can be imported without all the others.
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

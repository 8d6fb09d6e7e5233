"""Judge driving perception: boxes, map polylines, occupancy, image boxes, masks and tracks.

from bevlens.metrics import evaluate

evaluation = evaluate("labels.csv", "predictions.csv", iou=0.7)
evaluation["boxes"].classes
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bevlens.metrics.analysis.object_table import object_table as object_table
    from bevlens.metrics.analysis.solver import Goal as Goal
    from bevlens.metrics.analysis.solver import solve as solve
    from bevlens.metrics.comparison import Comparison as Comparison
    from bevlens.metrics.comparison import compare as compare
    from bevlens.metrics.data.subset import Subset as Subset
    from bevlens.metrics.evaluation import Evaluation as Evaluation
    from bevlens.metrics.evaluation import evaluate as evaluate
    from bevlens.metrics.evaluator import Evaluator as Evaluator
    from bevlens.metrics.runtime.errors import InputError as InputError
    from bevlens.metrics.scoring.grids.layers import LayerResult as LayerResult
    from bevlens.metrics.scoring.grids.result import GridResult as GridResult
    from bevlens.metrics.scoring.objects.result import ObjectResult as ObjectResult
    from bevlens.metrics.scoring.roles import Outcome as Outcome
    from bevlens.metrics.scoring.task import Result as Result
    from bevlens.metrics.scoring.task import Side as Side
    from bevlens.metrics.scoring.task import Task as Task
    from bevlens.metrics.scoring.tracks.result import TrackResult as TrackResult
    from bevlens.metrics.stored import compare_with_stored as compare_with_stored
    from bevlens.metrics.study import Run as Run
    from bevlens.metrics.study import Study as Study
    from bevlens.metrics.study import load as load
else:
    _HOMES = {
        "analysis.object_table": ["object_table"],
        "analysis.solver": ["Goal", "solve"],
        "comparison": ["Comparison", "compare"],
        "data.subset": ["Subset"],
        "evaluation": ["Evaluation", "evaluate"],
        "evaluator": ["Evaluator"],
        "runtime.errors": ["InputError"],
        "scoring.grids.layers": ["LayerResult"],
        "scoring.grids.result": ["GridResult"],
        "scoring.objects.result": ["ObjectResult"],
        "scoring.roles": ["Outcome"],
        "scoring.task": ["Result", "Side", "Task"],
        "scoring.tracks.result": ["TrackResult"],
        "stored": ["compare_with_stored"],
        "study": ["Run", "Study", "load"],
    }
    __all__ = [name for names in _HOMES.values() for name in names]

    def __getattr__(name: str) -> object:
        # On first use, so that `bevlens --help` need not wait for pandas and numba.
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

"""The row of headline figures: live ones, with the benchmark's pinned beside them."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from bevlens.dashboard import terms
from bevlens.dashboard.html import markup
from bevlens.dashboard.html.markup import Tile
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.scoring.objects.result import ObjectResult
from bevlens.metrics.study import Run

_MAIN_FIGURES = {
    "occupancy": ("occupied_IoU", "drivable_IoU", "AP"),
    "masks": ("global_accuracy", "mean_accuracy", "mean_BF"),
    "tracks": ("MOTA", "IDF1", "detection_rate", "false_rate"),
}


def pinned_tiles(run: Run, task: str, subset: Subset, most: int, on_request: Sequence[str] = ()) -> list[Tile]:
    official = run.official(task, subset, on_request)
    if official is None:
        return []
    protocol = run.protocols[task]
    standing = "This is a subset, so it is not the benchmark's figure." if subset else "No threshold moves it."
    suffix = ", subset" if subset else ""
    return [
        Tile(
            (f"{protocol.title} {key}{suffix}" if most < 3 else key).replace("_", " "),
            terms.shown("", official.summary[key]),
            f"{explanation} {standing}",
            f"{task}.official.{key}",
            pinned=True,
        )
        for key, explanation in protocol.explanations.items()
        if key in official.summary
    ][:most]


def official_classes(official: Any) -> pd.DataFrame:
    """A benchmark's table, without the classes for which it has no figure."""
    table: pd.DataFrame = official.classes
    return table[table.select_dtypes(float).notna().any(axis=1)]


def task_card(run: Run, task: str, result: Any, subset: Subset, room: int, footer: str = "") -> str:
    """A task's main figures for the whole set, in at most `room` tiles. `footer` is HTML."""
    pinned = pinned_tiles(run, task, subset, 1 if room < 6 else 2)
    if isinstance(result, ObjectResult):
        live = markup.live_tiles(
            task, result.headline_metrics(), ("mAP", "f1", "precision", "recall", "tp", "fp", "fn")
        )
    else:
        summary = result.summary()
        live = markup.live_tiles(task, summary, dict.fromkeys((run.tasks[task].headline, *_MAIN_FIGURES[task])))
    note = terms.settings_text(run.tasks[task], result.options)
    return markup.card(terms.TASK_TITLES[task], note, markup.tiles(live[: room - len(pinned)] + pinned) + footer)

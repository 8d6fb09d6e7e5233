"""The presenters of a loaded study, and of comparisons between its runs."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np
import pandas as pd

from bevlens.dashboard.presenters.base import Presenter
from bevlens.dashboard.presenters.comparison import ComparisonPresenter
from bevlens.dashboard.presenters.grids import GridPresenter
from bevlens.dashboard.presenters.layers import LayerPresenter
from bevlens.dashboard.presenters.objects import ObjectPresenter
from bevlens.dashboard.presenters.scenery import Scenery
from bevlens.dashboard.presenters.steps import opening_score, unlabelled_score
from bevlens.dashboard.presenters.tasks import STYLES
from bevlens.dashboard.presenters.tracks import TrackPresenter, source_of
from bevlens.metrics import Comparison, Run, Study, Subset, Task
from bevlens.metrics.analysis.label_statistics import Anchors, anchor_shapes, label_sizes
from bevlens.metrics.comparison import compare_task
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.image_boxes import ImageBoxes
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.project.file import Tables
from bevlens.metrics.runtime.memo import Memo, memoized
from bevlens.metrics.scoring.objects.measured import MeasuredObjects
from bevlens.metrics.scoring.objects.task import ObjectTask
from bevlens.metrics.scoring.task import Options
from bevlens.metrics.settings import options_by_task

_FEW_RUNS = 4
_FAMILIES: dict[str, type[Presenter]] = {
    "objects": ObjectPresenter,
    "grids": GridPresenter,
    "layers": LayerPresenter,
    "tracks": TrackPresenter,
}


def family_of(task: str) -> type[Presenter]:
    return _FAMILIES[STYLES[task].presenter]


class SharedStudy:
    """A study with its cached presenters and pictures. All who view the study share one."""

    def __init__(self, study: Study) -> None:
        self.study, self.scenery = study, Scenery(study)
        kept = 4 if len(study.runs) <= _FEW_RUNS else 2  # each holds the matches of its thresholds
        self._comparisons: Memo[Hashable, Comparison] = Memo(kept)
        self._presenters: dict[Task, Memo[Hashable, Presenter]] = {
            task: Memo(kept) for run in study.runs.values() for task in run.tasks.values()
        }

    def presenter(self, run: Run, task: str, options: Options, subset: Subset) -> Presenter:
        """Cached, since a slider moves one task and leaves the others as they are."""
        scorer = run.tasks[task]
        return self._presenters[scorer].get(
            (repr(options), subset), lambda: family_of(task)(self.scenery, run, scorer.score(options, subset))
        )

    def comparison(self, task: str, options_by_run: Tables, subset: Subset) -> ComparisonPresenter:
        comparison = self._comparisons.get(
            (task, repr(options_by_run), subset), lambda: compare_task(self.study, task, options_by_run, subset)
        )
        runs = comparison.runs.items()
        return ComparisonPresenter(
            comparison, {name: self.presenter(run, task, options_by_run[name], comparison.subset) for name, run in runs}
        )

    def opening_options(self, run: Run, task: str, flags: Options, subset: Subset) -> Options:
        """The thresholds of bevlens.toml and the command line. Without a score there, a run opens at its best F1."""
        options, scorer = options_by_task(self.study, run, {}, flags)[task], run.tasks[task]
        if isinstance(scorer, ObjectTask):
            # Spelled out, so that a class keeps the benchmark's own threshold when a slider moves the shared one.
            if by_class := scorer.resolved(options).options.get("classes"):
                options["classes"] = by_class
            if "score" not in options:
                options["score"] = (
                    unlabelled_score(scorer) if self.study.alone else opening_score(scorer, options, subset)
                )
        return options

    @property
    def object_tasks(self) -> list[MeasuredObjects]:
        """Of every run."""
        return [task for task in self._presenters if isinstance(task, MeasuredObjects)]

    @cached_property
    def opening_frame(self) -> int:
        """The first with a label that counts."""
        for task in self.study.run().tasks.values():
            if isinstance(task, ObjectTask) and (counted := task.benchmark_roles.labels.counts).any():
                return int(np.argmax(self.study.frames_in(task) == task.labels.frame[counted].min()))
        return 0

    @property
    def sized_labels(self) -> dict[str, Boxes | ImageBoxes]:
        """The labels that have sizes to cluster, by task."""
        return {name: table for name, table in self.study.labels.items() if isinstance(table, Boxes | ImageBoxes)}

    @memoized(40)
    def anchors(self, task: str, count: int) -> Anchors:
        return anchor_shapes(label_sizes(self.sized_labels[task]), count)

    def sources(self, run: Run) -> pd.DataFrame:
        """A row for each file that was read, with the benchmarks that `run` is scored by."""
        files = [("labels", table.origin, table.frames, table) for table in self.study.labels.values()] + [
            (each.name, each.origins[name], each.predicted_frames[name], getattr(task, "predictions", None))
            for each in self.study.runs.values()
            for name, task in each.tasks.items()
            if not source_of(task)
        ]
        rows = []
        for side, origin, frames, table in files:
            protocol, path = run.protocols.get(origin.task), "/".join(origin.path.parts[-2:])
            counts = f"{len(frames):,}", f"{len(table):,}" if isinstance(table, Objects) else None
            rows.append((side, STYLES[origin.task].title, origin.format, path, *counts, protocol and protocol.title))
        columns = ["Side", "Task", "Recognised as", "File", "Frames", "Objects", "Benchmark"]
        return pd.DataFrame(rows, columns=columns).set_index("Side").dropna(axis=1, how="all")

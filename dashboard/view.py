"""What a page works from: the shared data, seen through one viewer's thresholds and filters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any

import msgspec
import numpy as np
import streamlit as st

from bevlens.dashboard.launch import Overrides
from bevlens.dashboard.state import Channel, State
from bevlens.metrics.analysis.tuning.operating_point import opening_score
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.evaluation import options_by_task, saved_subset
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.memo import Memo
from bevlens.metrics.scoring.objects.settings import overlaid
from bevlens.metrics.scoring.objects.task import ObjectTask
from bevlens.metrics.scoring.task import Result, Task
from bevlens.metrics.study import Run, Study

Part = Callable[["View"], object]  # HTML, a chart or a group of sliders; None dims it
Move = Callable[["View", Mapping[str, float]], None]
_Edge = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]
_Span = tuple[_Edge, _Edge] | bool  # False lifts a limit that bevlens.toml or a flag has set


@dataclass(eq=False)
class View:
    """Made anew for each run of the script. `state` lasts as long as the viewer's tab."""

    state: State
    study: Study
    overrides: Overrides
    channel: Channel
    finally_shown: list[Callable[[], None]] = field(default_factory=list, init=False)
    live_parts: dict[str, Part] = field(default_factory=dict, init=False)  # by the CSS selector of each one's node
    live_moves: dict[str, Move] = field(default_factory=dict, init=False)  # by the key of a group of sliders
    memo: Memo = field(default_factory=lambda: Memo(64), init=False)

    def afresh(self) -> "View":
        """For the state as it is now."""
        return replace(self)

    @property
    def run(self) -> Run:
        return self.study.runs.get(self.state.get("run", ""), self.study.run())

    @property
    def object_tasks(self) -> list[str]:
        """The tasks of this run that match objects: boxes, polylines and image boxes."""
        return [name for name, task in self.run.tasks.items() if isinstance(task, ObjectTask)]

    @property
    def has_tracked_boxes(self) -> bool:
        """Whether this run's tracks are made of its boxes."""
        return getattr(self.run.tasks.get("tracks"), "is_from_boxes", False)

    @cached_property
    def opening_subset(self) -> Subset:
        return self.overrides.narrowed(saved_subset(self.study))

    @cached_property
    def subset(self) -> Subset:
        subset, get = self.opening_subset, self.state.get
        try:
            return replace(
                subset,
                classes=get("classes", subset.classes, tuple[str, ...]),
                scenes=get("scenes", subset.scenes, tuple[str, ...]),
                range_m=get("range", subset.range_m, _Span) or None,
                sector_deg=get("sector", subset.sector_deg, _Span) or None,
            )
        except (InputError, TypeError):
            return subset

    def options(self, task: str, run: Run | None = None) -> dict[str, Any]:
        """The thresholds as chosen. Until somebody sets a score, each run stands at its own best F1."""
        run = run or self.run
        opening = options_by_task(self.study, run, {}, self.overrides.thresholds)[task]
        scorer = run.tasks[task]
        if isinstance(scorer, ObjectTask) and "score" not in opening:
            opening["score"] = opening_score(scorer, opening, self.opening_subset)
        if getattr(scorer, "is_from_boxes", False):  # tracks are made of the boxes that are shown
            opening["score"] = self.options("boxes", run).get("score")
        chosen = self.state.under(f"{task}.")
        # False switches off a limit that bevlens.toml or a flag has set.
        return {name: value for name, value in overlaid(opening, chosen).items() if value is not False}

    def result(self, task: str, run: Run | None = None) -> Any:
        """The task scored at the viewer's settings: `ObjectResult`, a `GridResult` or a result for tracks."""
        run = run or self.run

        def scored() -> Any:
            try:
                return run.tasks[task].score(self.options(task, run), self.subset)
            except InputError:
                if not self.state.under(f"{task}."):
                    raise
                self.state.clear(f"{task}.")  # an address made for other files, or edited
                return scored()

        return self.memo.get((run.name, task), scored)

    def summary(self, task: str) -> dict[str, float]:
        result: Result = self.result(task)
        return self.memo.get(("summary", self.run.name, task), result.summary)

    def set_options(self, task: str, **options: Any) -> None:
        """Move the sliders. Call it from a callback, so that the whole page sees the new values."""
        for name, value in options.items():
            self.state.set(f"{task}.{name}", value)

    @property
    def frame(self) -> int:
        """The position in `study.frames` of the frame on the Scene page."""
        found = np.flatnonzero(self.study.frames.names == self.state.get("frame", ""))
        return int(found[0]) if len(found) else self.study.memo.get("opening frame", self._first_labelled_frame)

    def _first_labelled_frame(self) -> int:
        """A frame whose labels are all ignored makes a poor start."""
        for task in self.study.run().tasks.values():
            if isinstance(task, ObjectTask) and (counted := task.benchmark_roles[1].counts).any():
                return self.position_of(task, task.labels.frame[counted].min())
        return 0

    def position_of(self, task: Task, frame: int) -> int:
        """Where one of a task's own frames is in `study.frames`."""
        return int(np.flatnonzero(self.study.frames_in(task) == frame)[0])

    def point_at(self, task: str, frame: int, selected: tuple[str, int] | None = None, zoom: Any = None) -> None:
        """Set the Scene page to one of the task's frames. `selected` is a side and a row, and `zoom` a window."""
        position = self.position_of(self.run.tasks[task], frame)
        self.state.set("frame", self.study.frames.names[position])
        self.state.set("object", selected and (task, *selected))
        self.state.set("zoom", zoom)
        self.state.set("projection", None)
        st.session_state["jumps"] = st.session_state.get("jumps", 0) + 1

    def go(self, page: str) -> None:
        """Switch page, from a callback."""
        st.session_state["next_page"] = page

"""What a page works from: the shared data, seen through one viewer's thresholds and filters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any

import msgspec
import numpy as np
import streamlit as st

from bevlens.dashboard.launch import Overrides
from bevlens.dashboard.presenters.base import Family, FramePresenter, Presenter, of_family
from bevlens.dashboard.presenters.objects import ObjectPresenter
from bevlens.dashboard.presenters.study import SharedStudy, family_of
from bevlens.dashboard.presenters.tracks import TrackPresenter, source_of
from bevlens.dashboard.presenters.wording import own_values
from bevlens.dashboard.state import Channel, State
from bevlens.metrics import InputError, Run, Study, Subset
from bevlens.metrics.analysis.failures.marks import MarkStore
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.scoring.measures import overlaid
from bevlens.metrics.scoring.task import Options

Part = Callable[["View"], object]  # HTML, a chart or a group of sliders; None dims it
Move = Callable[["View", Mapping[str, float]], None]
PAGES = ("Scene", "Metrics", "Failures", "Tune", "Compare", "Tracks")  # and Data, which every run has
_NEED_FRAMES = ("Scene", "Failures")
_SCORES = "scores"  # in the state: each run's own scores by class
_ByName = dict[str, dict[str, float]]
Edge = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]
_Span = tuple[Edge, Edge] | bool  # False lifts a limit that bevlens.toml or a flag has set


@dataclass(eq=False)
class View:
    """One is made for each run of the script. `state` lasts as long as the viewer's tab."""

    state: State
    shared: SharedStudy
    overrides: Overrides
    channel: Channel
    finally_shown: list[Callable[[], None]] = field(default_factory=list, init=False)
    live_parts: dict[str, Part] = field(default_factory=dict, init=False)  # by the CSS selector of each one's node
    live_moves: dict[str, Move] = field(default_factory=dict, init=False)  # by the key of a group of sliders

    @classmethod
    def of(cls, study: Study, overrides: Overrides) -> "View":
        """As a new tab would open it, for a command."""
        return cls(State({}), SharedStudy(study), overrides, Channel())

    def afresh(self) -> "View":
        """A view with nothing cached, for the state as it is now."""
        return replace(self)

    @property
    def study(self) -> Study:
        return self.shared.study

    @property
    def store(self) -> MarkStore:
        return MarkStore.at(self.study.project.marks)

    @property
    def run(self) -> Run:
        return self.study.runs.get(self.state.get("run", ""), self.study.run())

    @cached_property
    def opening_subset(self) -> Subset:
        return self.overrides.subset_of(self.study)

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

    @property
    def pages(self) -> list[str]:
        """Those that apply to the chosen run. The first one opens."""
        if not self.study.runs:
            return ["Map", "Data"]
        if self.study.alone:
            return ["Scene", "Data"] if len(self.study.frames) else ["Tracks", "Data"]
        offered = [
            page for page in PAGES if self.tasks_on(page) and (len(self.study.frames) or page not in _NEED_FRAMES)
        ]
        if len(self.study.runs) < 2:
            offered.remove("Compare")
        home = family_of(next(iter(self.run.tasks))).pages[0]
        return [*sorted(offered, key=lambda page: page != home), "Data"]

    def tasks_on(self, page: str) -> list[str]:
        """The run's tasks that a page offers."""
        return [name for name in self.run.tasks if page in family_of(name).pages]

    def options(self, task: str, run: Run | None = None) -> Options:
        """The thresholds as chosen."""
        run = run or self.run
        opening = self.shared.opening_options(run, task, self.overrides.thresholds, self.opening_subset)
        if source := source_of(run.tasks[task]):  # tracks are made of the boxes that are shown
            opening = {**opening, "score": self.options(source, run).get("score")}
        # False switches off a limit that bevlens.toml or a flag has set.
        chosen = overlaid(opening, self.state.under(f"{task}.") | {_SCORES: None}, run.tasks[task].measures)
        if (scores := self._scores_by_run(task).get(run.name)) is not None:
            chosen["classes"] = _with_scores(self._shared_classes(task, run), scores)
        return {name: value for name, value in chosen.items() if value is not False}

    @memoized(64)
    def presenter(self, task: str, run: Run | None = None) -> Presenter:
        """The task scored at the viewer's settings."""
        try:
            return self.shared.presenter(run or self.run, task, self.options(task, run), self.subset)
        except InputError:
            if not self.state.under(f"{task}."):
                raise
            self.state.clear(f"{task}.")  # an address made for other files, or edited
            return self.shared.presenter(run or self.run, task, self.options(task, run), self.subset)

    def presenters(self, family: type[Family], run: Run | None = None) -> dict[str, Family]:
        """Those of one family, by task. No other task is scored."""
        names = [name for name in (run or self.run).tasks if issubclass(family_of(name), family)]
        return of_family(family, {name: self.presenter(name, run) for name in names})

    @property
    def objects(self) -> dict[str, ObjectPresenter]:
        return self.presenters(ObjectPresenter)

    @property
    def drawn(self) -> dict[str, FramePresenter]:
        """The tasks that are drawn on frames."""
        return self.presenters(FramePresenter)  # type: ignore[type-abstract]

    def tracks_from(self, task: str) -> TrackPresenter | None:
        """The tracks that are made of this task's objects, if any."""
        return next((each for each in self.presenters(TrackPresenter).values() if each.source == task), None)

    def all_options(self, run: Run) -> dict[str, Options]:
        """The thresholds in force, by task."""
        return {task: self.presenter(task, run).result.options for task in run.tasks}

    def set_options(self, task: str, run: Run | None = None, /, **options: Any) -> None:
        """Move the sliders. Call it from a callback, so that the whole page sees the new values.

        Two models' scores do not compare, so those of single classes are kept for the one run.
        """
        run = run or self.run
        if "classes" in options and len(self.study.runs) > 1:
            options[_SCORES] = self._scores_by_run(task) | {run.name: own_values(options, "score")}
            shared = own_values({"classes": self._shared_classes(task, run)}, "score")
            options["classes"] = _with_scores(options["classes"], shared)
        for name, value in options.items():
            self.state.set(f"{task}.{name}", value)

    def _scores_by_run(self, task: str) -> _ByName:
        return self.state.get(f"{task}.{_SCORES}", {}, _ByName)

    def _shared_classes(self, task: str, run: Run) -> _ByName:
        opening = self.shared.opening_options(run, task, self.overrides.thresholds, self.opening_subset)
        classes: _ByName = self.state.get(f"{task}.classes", opening.get("classes", {}), _ByName)
        return classes

    @property
    def frame(self) -> int:
        """The position in `study.frames` of the frame on the Scene page."""
        found = np.flatnonzero(self.study.frames.names == self.state.get("frame", ""))
        return int(found[0]) if len(found) else self.shared.opening_frame

    def go(self, page: str) -> None:
        """Switch page, from a callback."""
        st.session_state["next_page"] = page

    def jump(self, **values: object) -> None:
        """Store the state of another place, from a callback. Charts then drop the viewer's zoom."""
        self.state.update(**values)
        st.session_state["jumps"] = st.session_state.get("jumps", 0) + 1


def _with_scores(classes: _ByName, scores: Mapping[str, float]) -> _ByName:
    """Thresholds by class, with these scores in place of their own."""
    merged = {name: {key: value for key, value in own.items() if key != "score"} for name, own in classes.items()}
    for name, score in scores.items():
        merged.setdefault(name, {})["score"] = score
    return {name: own for name, own in merged.items() if own}

"""Review marks across a study's runs and tasks."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from bevlens.dashboard.presenters.study import SharedStudy
from bevlens.dashboard.presenters.tasks import STYLES
from bevlens.dashboard.presenters.tracks import source_of
from bevlens.dashboard.presenters.wording import counted
from bevlens.metrics import ObjectResult, Run, Study, Subset
from bevlens.metrics.analysis.failures.identity import file_of
from bevlens.metrics.analysis.failures.marks import MarkStore
from bevlens.metrics.analysis.failures.review import Opinions, Place, opinions_by_identity
from bevlens.metrics.analysis.failures.set_aside import rules_setting_aside
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.scoring.objects.task import ObjectTask
from bevlens.metrics.scoring.task import SIDES, Options
from bevlens.metrics.tasks import Tasks


class Marked(NamedTuple):
    result: ObjectResult
    label_errors: frozenset[Place]
    others: frozenset[Place]


class WithoutLabelErrors(SharedStudy):
    """The study, with one run's label errors ignored."""

    def __init__(self, whole: SharedStudy, run: Run, marked: tuple[Marked, ...]) -> None:
        rules = {each.result.task.name: rules_setting_aside(*each) for each in marked}
        predictions, labels = (sum(int(each.set_aside[side].sum()) for each in rules.values()) for side in SIDES)
        self.note = (
            f"Marked label errors are set aside: the live metrics of {run.name} ignore "
            f"{counted(labels, 'label')} and {counted(predictions, 'prediction')}."
        )
        own = {name: rules.get(source_of(task) or name) for name, task in run.tasks.items()}
        tasks = Tasks({name: run.tasks[name].under(each) if each else run.tasks[name] for name, each in own.items()})
        runs = {**whole.study.runs, run.name: replace(run, tasks=tasks, notes=(self.note, *run.notes))}
        super().__init__(replace(whole.study, runs=runs))
        self._whole, self.scenery = whole, whole.scenery

    def opening_options(self, run: Run, task: str, flags: Options, subset: Subset) -> Options:
        """The switch moves no threshold."""
        return self._whole.opening_options(self._whole.study.runs[run.name], task, flags, subset)


@memoized(2)
def without_label_errors(whole: SharedStudy, run: Run, marked: tuple[Marked, ...]) -> WithoutLabelErrors:
    return WithoutLabelErrors(whole, run, marked)


def markable_tasks(run: Run) -> dict[str, ObjectTask]:
    return {name: task for name, task in run.tasks.items() if isinstance(task, ObjectTask)}


def marks_elsewhere(
    study: Study, store: MarkStore, run: Run, task: str, is_wanted: Callable[[Opinions], bool]
) -> Iterator[str]:
    """How many marked objects lie outside one task of one run, and where."""
    own = markable_tasks(run)[task]
    seen = {change for history in store.review(own).history.values() for change in history}
    for each in (run, *study.runs.values()):
        for name, other in markable_tasks(each).items():
            review = store.review(other)
            unseen = [opinions for opinions in review.opinions.values() if seen.isdisjoint(opinions.changes)]
            if count := sum(map(is_wanted, unseen)):
                yield f"{count:,} on the {STYLES[name].title.lower()} of {each.name}"
            seen.update(*review.history.values())
    files = {file_of(own, side) for side in SIDES}
    astray = [change for change in store.review(own).changes if change.file in files and change not in seen]
    if count := sum(map(is_wanted, opinions_by_identity(astray))):
        yield f"{count:,} on objects that have changed since, which the export of marks still holds"

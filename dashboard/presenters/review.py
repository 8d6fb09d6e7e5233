"""Review marks across a study's runs and tasks."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bevlens.dashboard.presenters.study import SharedStudy
from bevlens.dashboard.presenters.tasks import STYLES
from bevlens.dashboard.presenters.tracks import source_of
from bevlens.dashboard.presenters.wording import counted
from bevlens.metrics import InputError, ObjectResult, Run, Study, Subset
from bevlens.metrics.analysis.failures.exported_marks import read_marks
from bevlens.metrics.analysis.failures.identity import file_of, rows_of
from bevlens.metrics.analysis.failures.label_errors import rules_setting_aside
from bevlens.metrics.analysis.failures.marks import MarkStore
from bevlens.metrics.analysis.failures.review import Change, Opinions, Place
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


def sets_aside(run: Run) -> bool:
    """Whether its live metrics ignore marked label errors, which those of the command line never do."""
    return any(task.own_rules.set_aside for task in run.tasks.values())


def label_errors(run: Run, store: MarkStore) -> dict[str, tuple[frozenset[Place], frozenset[Place]]]:
    """For each task with marked label errors: those, and the objects with another verdict."""
    found = {}
    for name, task in markable_tasks(run).items():
        with suppress(InputError):  # the pages that show marks say why they cannot be read
            if (review := store.review(task)).label_errors:
                judged = frozenset(place for place, opinions in review.opinions.items() if opinions.verdicts)
                found[name] = review.label_errors, judged - review.label_errors
    return found


def uploaded_marks(name: str, content: bytes) -> list[Change]:
    with TemporaryDirectory() as folder:
        (path := Path(folder) / "marks").write_bytes(content)
        try:
            return read_marks(path)
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from None


def add_marks(shared: SharedStudy, store: MarkStore, changes: list[Change]) -> str:
    """Returns what became of them."""
    new, tasks = store.add(changes), shared.object_tasks
    report = f"Read {len(changes):,}: {new:,} new, {len(changes) - new:,} known."
    if astray := sum(not any(rows_of(task, each.identity, each.file) for task in tasks) for each in changes):
        report += f" No loaded run has the object of {astray:,}; they are kept for when it is opened."
    return report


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
    if count := sum(map(is_wanted, Opinions.by_object(astray))):
        yield f"{count:,} on objects that have changed since, which the export of marks still holds"

"""The thresholds and the subset that a run is scored at: those given, over those of bevlens.toml."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bevlens.metrics.data.subset import Subset
from bevlens.metrics.data.table import Table
from bevlens.metrics.project.file import Tables
from bevlens.metrics.runtime.errors import InputError, some_of
from bevlens.metrics.scoring.measures import CLOSENESS, overlaid
from bevlens.metrics.scoring.task import Options, Task, checked, plain_table
from bevlens.metrics.study import Run, Study


def options_by_task(study: Study, run: Run, thresholds: Tables, shared: Options) -> dict[str, dict[str, Any]]:
    """The thresholds of bevlens.toml, under those given for all tasks, under those given for one."""
    thresholds = plain_table(thresholds, "thresholds")
    if unknown := [name for name in thresholds if name not in study.tasks]:
        known = ", ".join(study.tasks)
        raise InputError(f"thresholds are given by task, and {unknown[0]!r} is none. Choose from {known}.")
    thresholds = {name: plain_table(table, name) for name, table in thresholds.items()}
    shared = {name: value for name, value in shared.items() if value is not None}
    own = {name: _meant_for(task, shared) for name, task in run.tasks.items()}
    for key, value in shared.items():
        if not any(key in options for options in own.values()):
            by = f" when matching by {shared['measure']}" if key in CLOSENESS and "measure" in shared else ""
            raise InputError(f"{key} = {value} does not apply to {' or '.join(run.tasks)} in these files{by}.")
    options: dict[str, dict[str, Any]] = {name: {} for name in run.tasks}
    for layer in (study.project.thresholds, own, thresholds):
        for name, task in run.tasks.items():
            if given := layer.get(name):
                options[name] = overlaid(options[name], _without_others_classes(given, study, task), task.measures)
                _require_effect(task, given, task.score(options[name]).options)
    return options


def _meant_for(task: Task, shared: Options) -> dict[str, Any]:
    measure = task.measures.get(shared.get("measure", ""))
    idle = set(CLOSENESS) - {measure.kind} if measure else set()
    return {key: value for key, value in shared.items() if task.takes(key, value) and key not in idle}


def _without_others_classes(given: Options, study: Study, task: Task) -> Options:
    """Thresholds serve all runs, so they may name a class that only another run predicts."""
    if not isinstance(by_class := given.get("classes"), Mapping):
        return given
    runs = (run.tasks[task.name] for run in study.runs.values() if task.name in run.tasks)
    others = {name.casefold() for each in runs for name in each.classes} - {name.casefold() for name in task.classes}
    return {**given, "classes": {name: own for name, own in by_class.items() if name.casefold() not in others}}


def _require_effect(task: Task, given: Options, in_force: Options) -> None:
    """A table that names its measure may keep another kind of threshold beside that one's, for the page's switch."""
    tables = [given, *given.get("classes", {}).values()] if given.get("classes") else [given]
    kinds = {kind for table in tables for kind in CLOSENESS if table.get(kind) is not None}
    task.require_taken({key: value for key, value in given.items() if key != "classes"} | dict.fromkeys(kinds, 0))
    if (idle := sorted(kinds - in_force.keys())) and not (given.get("measure") and kinds & in_force.keys()):
        problem = f"{idle[0]} has no effect while they are matched by {in_force['measure']}"
        raise InputError(f"settings for {task.name}: {problem}. Remove it, or choose a measure that uses it.")


def saved_subset(study: Study) -> Subset:
    return checked(study.project.subset, Subset, "the subset")


def require_subset(given: object) -> None:
    if not isinstance(given, Subset | None):
        raise InputError(f"found {given!r:.40} where a Subset belongs, such as Subset(range_m=(0, 30)).")


def subset_to_score(study: Study, run: Run, given: Subset | None) -> Subset:
    """The given one, or else that of bevlens.toml."""
    require_subset(given)
    subset = saved_subset(study) if given is None else given
    check_subset(study, run, subset)
    return subset


def check_subset(study: Study, run: Run, subset: Subset) -> None:
    """A subset serves all runs, so it may name what only a task that this run lacks has, or another run's class."""
    tasks: list[Task | Table] = [
        *run.tasks.values(),
        *(labels for name, labels in study.labels.items() if name not in run.tasks),
    ]
    _require("scene", subset.scenes, (scene for task in tasks for scene in task.frames.scenes if scene))
    if subset.is_by_place and not any(
        task.has_positions for other in study.runs.values() for task in other.tasks.values()
    ):
        raise InputError(
            f"a range or sector does not apply to {' or '.join(study.tasks)}: they have no place around a vehicle."
        )
    _require("frame", subset.frames, (name for task in tasks for name in (*task.frames.names, *task.frames.ids)))
    tasks += [task for other in study.runs.values() for task in other.tasks.values()]
    classes = [name.casefold() for name in subset.classes]
    _require("class", classes, (name.casefold() for task in tasks for name in task.classes))


def _require(kind: str, wanted: Sequence[str], known: Iterable[str]) -> None:
    names = dict.fromkeys(known) if wanted else {}
    if unknown := [name for name in wanted if name not in names]:
        raise InputError(f"there is no {kind} {unknown[0]!r}. These files have: {some_of(list(names), 10) or 'none'}.")

"""Loading a project: its labels once, and each run measured against them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import islice

import pandas as pd

from bevlens.metrics.analysis.checks.findings import Checked, Finding
from bevlens.metrics.data.arrays import Ints
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.subset import EVERYTHING, Subset
from bevlens.metrics.data.table import Table
from bevlens.metrics.project.file import Input, Inputs, Project, Tables
from bevlens.metrics.project.inputs import (
    absent_files,
    frames_of_both,
    migrated,
    read_side,
    require_effect,
    with_known_frames,
)
from bevlens.metrics.project.one_side import with_other_side
from bevlens.metrics.project.rules import own_rules
from bevlens.metrics.protocols.protocol import NO_PROTOCOL, Official, Protocol
from bevlens.metrics.readers.ahead import decoding_ahead
from bevlens.metrics.readers.grids import layer_polygons
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.disk_cache import NO_CACHE, CacheKey
from bevlens.metrics.runtime.errors import InputError, some_of
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.scoring.task import Measured, Result, Side
from bevlens.metrics.tasks import TASKS, Tasks, build_task, derivations, implied_protocols


@dataclass(frozen=True, eq=False)
class Run:
    """One model's predictions. Every mapping is by task."""

    name: str
    tasks: Tasks
    protocols: Mapping[str, Protocol]
    origins: Mapping[str, Origin]
    facts: Mapping[str, float]
    notes: tuple[str, ...]
    predicted_frames: Mapping[str, Frames]  # as the predictions list them

    def official(self, task: str, subset: Subset = EVERYTHING, on_request: Sequence[str] = ()) -> Official | None:
        """The benchmark's own metrics, with any costly ones that are asked for by name."""
        protocol = self.protocols.get(task)
        if protocol is None:
            return None
        names = ["", *(name for name in on_request if name in protocol.on_request)]
        parts = [self._official(task, subset, name) for name in dict.fromkeys(names)]
        return Official(
            {name: value for part in parts for name, value in part.summary.items()},
            pd.concat([part.classes for part in parts], axis=1),
            tuple(note for part in parts for note in part.notes),
            tuple(warning for part in parts for warning in part.warnings),
            parts[0].caveat,
            int(subset.keeps_frames(self.tasks[task].frames).sum()),
            bool(subset) or self.tasks[task].cuts_scenes,
        )

    @memoized(32)
    def _official(self, name: str, subset: Subset, on_request: str) -> Official:
        task, protocol = self.tasks[name].without_own_rules, self.protocols[name]
        score = partial(protocol.on_request.get(on_request, protocol.score), task, subset)
        return (NO_CACHE if subset else task.cache_key).get(("official", on_request), score)

    @cached_property
    def checked(self) -> dict[str, Checked]:
        """What the input checks tried and found, by task."""
        progress.report("Checking the inputs")
        return {
            name: task.cache_key.get("checks", partial(TASKS[name].check, task.without_own_rules))
            for name, task in self.tasks.items()
        }

    @property
    def findings(self) -> list[Finding]:
        """The usual mistakes whose correction would sharply improve the fit."""
        return [finding for checked in self.checked.values() for finding in checked.findings]

    def further_findings(self, results: Iterable[Result]) -> list[Finding]:
        """Those that matter only under the thresholds of these results."""
        each = (TASKS[result.task.name].check_under(result.task, result.options) for result in results)
        return [finding for checked in each for finding in checked.findings if finding not in self.findings]

    @cached_property
    def warnings(self) -> list[str]:
        by_task = [
            f"{name}: {text}" if len(self.tasks) > 1 else text
            for name, task in self.tasks.items()
            for text in (*task.warnings, *TASKS[name].family.class_warnings(task))
        ]
        return [*(finding.warning for finding in self.findings), *self.notes, *by_task]


@dataclass(frozen=True, eq=False)
class Study:
    project: Project
    labels: Mapping[str, Table]  # by task
    runs: Mapping[str, Run]

    def __repr__(self) -> str:
        return f"Study(runs={list(self.runs)}, tasks={self.tasks})"

    def __reduce__(self) -> tuple[Callable[[Project], "Study"], tuple[Project]]:
        """It is pickled as its inputs, and measured again."""
        return load, (self.project,)

    @property
    def alone(self) -> Side | None:
        """The only side that was given. The other one is empty; for grids it is the same."""
        return self.project.alone

    @cached_property
    def frames(self) -> Frames:
        """Every frame that any run scores. Tracks keep their own frames."""
        tasks = (task for run in self.runs.values() for task in run.tasks.values())
        each = [task.frames for task in tasks if not TASKS[task.name].family.has_own_frames]
        return reduce(frames_of_both, each) if each else Frames.of([])

    @memoized(256)
    def frames_in(self, task: Measured) -> Ints:
        """The position of each of `frames` in a task's own frames, or -1."""
        return task.frames.locate(self.frames)

    @property
    def tasks(self) -> list[str]:
        return [name for name in TASKS if any(name in run.tasks for run in self.runs.values())]

    def run(self, name: str | None = None) -> Run:
        """The run of this name; else the one that bevlens.toml names, or the first."""
        name = self.project.run if name is None else name
        if name is not None and name not in self.runs:
            raise InputError(f"there is no run {name!r}. Choose from {some_of(list(self.runs), 10)}.")
        return self.runs[next(iter(self.runs)) if name is None else name]


def load(
    labels: Input | Project,
    *predictions: Input | Mapping[str, Input],
    protocol: str | Sequence[str] | None = None,
    rules: Tables | None = None,
    conventions: Tables | None = None,
    **named: Input,
) -> Study:
    """Read labels and any number of runs, or one bevlens.toml. The result can be scored at any thresholds.

    Runs are named after their files, or by a mapping or keywords. `rules` and the predictions' `conventions` are by
    task, and replace those of bevlens.toml.
    """
    project = labels if isinstance(labels, Project) else Project.of(labels, [*predictions, named])
    project = project.declaring(rules or {}, conventions or {}).under(protocol)
    given, project = project, with_other_side(project) if project.alone else project
    chosen = project.named_protocols
    with decoding_ahead(each for side in islice(project.runs.values(), 1) for each in side.sources.values()):
        tables = with_known_frames(read_side(project.labels, project, None), project)
        given, project = migrated(given, tables), migrated(project, tables)
        require_effect(project, tables)
        project = replace(project, warnings=(*project.warnings, *absent_files(project, tables)))
        protocols = _protocols(tables, chosen, implied=NO_PROTOCOL not in map(str.lower, project.protocols))
        runs = {name: _run(name, side, project, tables, protocols, chosen) for name, side in project.runs.items()}
    origins = [each.origin for each in tables.values()]
    origins += [each for run in runs.values() for each in run.origins.values()]
    layer_polygons.require_rasters(project.layouts, origins, project.file)
    # Runs are compared under the same rules, so a protocol that one of them is meant for holds for all.
    used = [protocol for run in runs.values() for protocol in run.protocols.values()]
    for name, run in runs.items():
        if any(each.task in run.tasks and each.task not in run.protocols for each in used):
            runs[name] = _run(name, project.runs[name], project, tables, protocols, used)
    if idle := [each for each in chosen if each not in used and each.task not in tables]:
        notes = "".join(f" {note}" for run in runs.values() for note in run.notes if "are not scored" in note)
        raise InputError(f"the protocol {idle[0].name} scores {idle[0].task}, and no run has any.{notes}")
    return Study(given, tables, runs)


def _protocols(labels: Mapping[str, Table], chosen: list[Protocol], implied: bool) -> dict[str, Protocol]:
    for protocol in chosen:
        if protocol.task not in labels and protocol.task not in derivations(labels):
            raise InputError(
                f"the protocol {protocol.name} scores {protocol.task}; the labels hold {', '.join(labels)}."
            )
    if twice := [protocol.name for protocol in chosen if sum(protocol.task == each.task for each in set(chosen)) > 1]:
        raise InputError(f"the protocols {' and '.join(twice)} score the same task. Choose one.")
    own = implied_protocols(labels) if implied else []
    return {protocol.task: protocol for protocol in (*own, *chosen)}


def _run(
    name: str,
    side: Inputs,
    project: Project,
    labels: Mapping[str, Table],
    protocols: Mapping[str, Protocol],
    binding: Sequence[Protocol],
) -> Run:
    """The `binding` protocols apply even to predictions that were made for another benchmark."""
    predictions = read_side(side, project, labels)
    shared = [task for task in TASKS if task in labels and task in predictions]
    if not shared:
        path = next(iter(predictions.values())).origin.path
        raise InputError(f"holds {', '.join(predictions)}, but the labels hold {', '.join(labels)}.", path)
    notes = [*project.warnings]
    notes += [text for task in shared for table in (labels[task], predictions[task]) for text in table.origin.warnings]
    notes += [f"There are no labels for the predicted {task}." for task in predictions if task not in labels]
    settings = (
        project.labels.conventions,
        side.conventions,
        project.layouts,
        [protocol.name for protocol in protocols.values()],
    )
    tasks, protocols = Tasks(), dict(protocols)
    for task in shared:
        key, protocol = _cache_key(labels[task], predictions[task]).under(settings), protocols.get(task)
        if protocol and protocol not in binding and (rules := protocol.rules_instead(predictions[task])):
            key, protocol = key.under("other rules"), replace(protocols.pop(task), rules=rules)
        tasks[task] = build_task(labels[task], predictions[task], protocol, key)
    origins = {task: predictions[task].origin for task in tasks}
    frames = {task: predictions[task].frames for task in tasks}
    derived = {
        task: each for task, each in derivations(labels).items() if task not in tasks and each.applies_to(predictions)
    }
    predictions.clear()  # so that the tasks can sort them without holding them twice
    for task, derivation in derived.items():
        source, protocol = tasks[derivation.source], protocols.get(task)
        try:
            tasks[task] = derivation.build(source, protocol and protocol.rules)
        except InputError as error:
            notes.append(f"{task.capitalize()} are not scored. {error}")
        else:
            tasks[task].cache_key = source.cache_key.under(task)
            origins[task], frames[task] = origins[source.name], frames[source.name]
    tasks = _under_own_rules(tasks, labels, project, notes)
    own = {task: protocols[task] for task in tasks if task in protocols}
    return Run(name, tasks, own, origins, side.facts, tuple(notes), frames)


def _under_own_rules(tasks: Tasks, labels: Mapping[str, Table], project: Project, notes: list[str]) -> Tasks:
    """A derived task follows the rules of its source. Warnings are added to `notes`."""
    sources = {name: each.source for name, each in derivations(labels).items() if name in tasks and name not in labels}
    if ruled := [name for name, table in project.rules.items() if table and TASKS[name].derivation]:
        raise InputError(
            "only tracks that are made of boxes have rules: those of the boxes.",
            project.file,
            field=f"rules.{ruled[0]}",
        )
    rules = {
        name: own_rules(project.rules.get(name, {}), task, labels[name], project.file)
        for name, task in tasks.items()
        if name not in sources
    }
    notes += [text for name, own in rules.items() for text in own.idle_classes(tasks[name].classes)]
    by_task = {name: rules[sources.get(name, name)] for name in tasks}
    return Tasks({name: task.under(by_task[name]) if by_task[name] else task for name, task in tasks.items()})


def _cache_key(labels: Table, predictions: Table) -> CacheKey:
    """The labels' frames may have been described by other files, so they count by their content."""
    cache_key = labels.origin.cache_key + predictions.origin.cache_key
    return cache_key.under(labels.frames.digest) if cache_key.key else cache_key

"""Loading a project: its labels once, and each run measured against them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from pathlib import Path
from typing import Any

import pandas as pd

from bevlens.metrics.analysis.checks.dispatch import find_mistakes, mistakes_in_3d
from bevlens.metrics.analysis.checks.findings import Finding
from bevlens.metrics.data.arrays import Ints
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.subset import EVERYTHING, Subset
from bevlens.metrics.project.file import TASKS, Input, Project, Side
from bevlens.metrics.protocols.protocol import NO_PROTOCOL, Official, Protocol, protocol_named
from bevlens.metrics.readers import recognition
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.disk_cache import NO_CACHE, CacheKey
from bevlens.metrics.runtime.errors import InputError, some_of
from bevlens.metrics.runtime.memo import Memo
from bevlens.metrics.scoring.task import Options, Task
from bevlens.metrics.tasks import build_task, derived_tracks, implied_protocols


@dataclass(frozen=True, eq=False)
class Run:
    """One model's predictions. Every mapping is by task."""

    name: str
    tasks: Mapping[str, Task]
    protocols: Mapping[str, Protocol]
    origins: Mapping[str, Origin]
    facts: Mapping[str, float]
    notes: tuple[str, ...]
    predicted_frames: Mapping[str, Frames]  # as the predictions list them
    cache_keys: Mapping[str, CacheKey]  # in the disk cache
    _official: Memo = field(default_factory=lambda: Memo(32), init=False, repr=False)

    def official(self, task: str, subset: Subset = EVERYTHING, on_request: Sequence[str] = ()) -> Official | None:
        """The benchmark's own figures, with any costly ones that are asked for by name."""
        protocol = self.protocols.get(task)
        if protocol is None:
            return None
        scorers = {"": protocol.score} | {n: protocol.on_request[n] for n in on_request if n in protocol.on_request}

        def scored(name: str) -> Official:
            cache_key, score = (
                NO_CACHE if subset else self.cache_keys[task],
                partial(scorers[name], self.tasks[task], subset),
            )
            return self._official.get((task, subset, name), lambda: cache_key.get(("official", name), score))

        parts = [scored(name) for name in scorers]
        return Official(
            {name: value for part in parts for name, value in part.summary.items()},
            pd.concat([part.classes for part in parts], axis=1),
            tuple(note for part in parts for note in part.notes),
            tuple(warning for part in parts for warning in part.warnings),
        )

    @cached_property
    def findings(self) -> list[Finding]:
        """The usual mistakes whose correction would sharply improve the fit."""
        progress.report("Checking the inputs")
        each = (
            self.cache_keys[name].get("findings", partial(find_mistakes, task)) for name, task in self.tasks.items()
        )
        return [finding for findings in each for finding in findings]

    def further_findings(self, options: Iterable[Options]) -> list[Finding]:
        """Those that matter only under these options of its tasks."""
        return [each for each in mistakes_in_3d(self.tasks.get("boxes"), options) if each not in self.findings]

    @property
    def warnings(self) -> list[str]:
        several = len(self.tasks) > 1
        by_task = [
            f"{name}: {text}" if several else text for name, task in self.tasks.items() for text in task.warnings
        ]
        return [*(finding.message for finding in self.findings), *self.notes, *by_task]


@dataclass(frozen=True, eq=False)
class Study:
    project: Project
    labels: Mapping[str, Any]  # tables, by task
    runs: Mapping[str, Run]
    memo: Memo = field(default_factory=lambda: Memo(64), init=False, repr=False)  # for what is derived from it

    @cached_property
    def frames(self) -> Frames:
        """Every frame that any run scores. Tracks keep their own frames."""
        each = [task.frames for run in self.runs.values() for name, task in run.tasks.items() if name != "tracks"]
        return reduce(frames_of_both, each) if each else Frames.of([])

    def frames_in(self, task: Task) -> Ints:
        """The position of each of `frames` in a task's own frames, or -1."""
        return self.memo.get(("frames", task), lambda: task.frames.locate(self.frames))

    @property
    def tasks(self) -> list[str]:
        return [name for name in TASKS if any(name in run.tasks for run in self.runs.values())]

    def run(self, name: str | None = None) -> Run:
        """The run of this name; else the one that bevlens.toml names, or the first."""
        name = self.project.run if name is None else name
        if name is not None and name not in self.runs:
            raise InputError(f"there is no run {name!r}. Choose from {some_of(list(self.runs), 10)}.")
        return self.runs[next(iter(self.runs)) if name is None else name]


def load(labels: Input | Project, *predictions: Input, protocol: str | Sequence[str] | None = None) -> Study:
    """Read labels and any number of runs, or one bevlens.toml. The result can be scored at any thresholds."""
    project = labels if isinstance(labels, Project) else Project.of(labels, predictions)
    if protocol:
        project = replace(project, protocols=(protocol,) if isinstance(protocol, str) else tuple(protocol))
    chosen = [protocol_named(name.lower()) for name in project.protocols if name.lower() != NO_PROTOCOL]
    tables = _described(_read(project.labels, project, None), project)
    protocols = _protocols(tables, chosen, implied=NO_PROTOCOL not in map(str.lower, project.protocols))
    runs = {name: _run(name, side, project, tables, protocols) for name, side in project.runs.items()}
    return Study(project, tables, runs)


def _read(side: Side, project: Project, labels: Mapping[str, Any] | None) -> dict[str, Any]:
    tables = []
    for key, given in side.sources.items():
        path = given if isinstance(given, Path) else Path("labels" if labels is None else "predictions")
        task = None if key == "path" else key
        source = Source(path, labels is None, task, False, project.layouts, side.conventions, labels or {})
        if isinstance(given, Path):
            tables += recognition.read(source)
        else:
            from bevlens.metrics.readers import plain_tables
            from bevlens.metrics.readers.tracks import ngsim

            reader = ngsim if ngsim.is_ngsim(ngsim.COLUMNS.known(map(str, given.columns))) else plain_tables
            tables.append(recognition.finished(reader.from_dataframe(given, source), source))
    return {table.origin.task: table for table in tables}


def _described(tables: dict[str, Any], project: Project) -> dict[str, Any]:
    """Sources share frame ids, so what one knows of a frame, such as its scene or pose, holds for all."""
    known = [table.frames for table in tables.values()]
    if "frames" in project.companions:
        from bevlens.metrics.readers.plain_tables import read_frames

        known.insert(0, read_frames(project.companions["frames"]))

    def described(frames: Frames) -> Frames:
        return reduce(Frames.described_by, (others for others in known if others is not frames), frames)

    return {task: replace(table, frames=described(table.frames)) for task, table in tables.items()}


def _protocols(labels: Mapping[str, Any], chosen: list[Protocol], implied: bool) -> dict[str, Protocol]:
    for protocol in chosen:
        has_tracks = "boxes" in labels and "track" in labels["boxes"].extra
        if protocol.task not in labels and not (protocol.task == "tracks" and has_tracks):
            raise InputError(
                f"the protocol {protocol.name} scores {protocol.task}; the labels hold {', '.join(labels)}."
            )
    own = [protocol for table in labels.values() if implied for protocol in implied_protocols(table)]
    return {protocol.task: protocol for protocol in (*own, *chosen)}


def _run(name: str, side: Side, project: Project, labels: Mapping[str, Any], protocols: Mapping[str, Protocol]) -> Run:
    predictions = _read(side, project, labels)
    shared = [task for task in TASKS if task in labels and task in predictions]
    if not shared:
        path = next(iter(predictions.values())).origin.path
        raise InputError(f"holds {', '.join(predictions)}, but the labels hold {', '.join(labels)}.", path)
    notes = [text for task in shared for table in (labels[task], predictions[task]) for text in table.origin.warnings]
    notes += [f"There are no labels for the predicted {task}." for task in predictions if task not in labels]
    settings = (
        project.labels.conventions,
        side.conventions,
        project.layouts,
        [protocol.name for protocol in protocols.values()],
    )
    cache_keys = {task: _cache_key(labels[task], predictions[task]).under(settings) for task in shared}
    tasks = {
        task: build_task(labels[task], predictions[task], protocols.get(task), cache_keys[task]) for task in shared
    }
    if "boxes" in tasks and "tracks" not in tasks:
        tracks, why_not = derived_tracks(tasks["boxes"], protocols.get("tracks"))
        notes += why_not
        if tracks:
            tasks["tracks"], predictions["tracks"] = tracks, predictions["boxes"]
            cache_keys["tracks"] = cache_keys["boxes"].under("tracks")
    origins = {task: predictions[task].origin for task in tasks}
    own = {task: protocols[task] for task in tasks if task in protocols}
    frames = {task: predictions[task].frames for task in tasks}
    return Run(name, tasks, own, origins, side.facts, tuple(notes), frames, cache_keys)


def _cache_key(labels: Any, predictions: Any) -> CacheKey:
    """The labels' frames may have been described by other files, so they count by their content."""
    cache_key: CacheKey = labels.origin.cache_key + predictions.origin.cache_key
    return cache_key.under(labels.frames.digest) if cache_key.key else cache_key


def frames_of_both(frames: Frames, others: Frames) -> Frames:
    return frames.extended(others[frames.locate(others) < 0]).described_by(others)

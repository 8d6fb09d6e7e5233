"""Reading the inputs that a project names, and joining what they say of the frames."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np

from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.data.table import Table
from bevlens.metrics.project.file import Inputs, Project
from bevlens.metrics.readers import plain_tables, recognition
from bevlens.metrics.readers.files.remote import Url
from bevlens.metrics.readers.frame_arrays import InMemory
from bevlens.metrics.readers.sensors.declared import declared_cameras
from bevlens.metrics.readers.source import Source
from bevlens.metrics.readers.static_maps import cut_to_frames
from bevlens.metrics.runtime.errors import InputError, some_of
from bevlens.metrics.tasks import TASKS, derivations


def read_side(side: Inputs, project: Project, labels: Mapping[str, Table] | None) -> dict[str, Table]:
    tables: dict[str, list[Table]] = {}
    expected = [protocol.task for protocol in project.named_protocols]
    declared = project.layouts, side.conventions
    common = Source(Path(), labels is None, None, False, *declared, labels or {}, project.read_instead, expected)
    for key, given in side.sources.items():
        path = given if isinstance(given, Path) else Path("labels" if labels is None else "predictions")
        source = replace(common, path=path, task=None if key == "path" else key)
        if isinstance(given, Path):
            tables[key] = recognition.read(source)
        elif isinstance(given, InMemory):
            tables[key] = [recognition.finished(given.read(source), source)]
        elif isinstance(given, Url):
            tables[key] = recognition.read_url(given, source)
        else:
            tables[key] = [recognition.read_dataframe(given, source)]
    by_task = {table.origin.task: table for found in tables.values() for table in found}
    if (held := [table.origin.task for table in tables.get("path", ())]) and set(held) <= tables.keys():
        problem = f"holds only {', '.join(held)}, for which another file is named too. Keep one of the two."
        raise InputError(problem, project.file, field="labels.path" if labels is None else "path")
    # A plain `columns` is declared for boxes and polylines alike, and need only reach one of them.
    shared = {"columns"} if any(side.conventions.get(task, {}).get("columns") for task in by_task) else set()
    if idle := [
        task for task, declared in side.conventions.items() if declared.keys() - shared and task not in by_task
    ]:
        whose = "the labels" if labels is None else "this run's files"
        raise InputError(
            f"{whose} hold {', '.join(by_task)}, and no {idle[0]}.", project.file, field=f"conventions.{idle[0]}"
        )
    return by_task


def migrated(project: Project, labels: Mapping[str, Table]) -> Project:
    """With the thresholds that are stored under a task's earlier name moved to its own."""
    for task in labels:
        if (earlier := TASKS[task].stored_as) not in labels and project.thresholds.get(earlier):
            thresholds = dict(project.thresholds)
            stored = {key: value for key, value in thresholds.pop(earlier).items() if value != "none"}
            thresholds[task] = {**stored, **thresholds.get(task, {})}
            warning = f"These files hold {task}, so [thresholds.{earlier}] is read as [thresholds.{task}]."
            project = replace(project, thresholds=thresholds, warnings=(*project.warnings, warning))
    return project


def require_effect(project: Project, labels: Mapping[str, Table]) -> None:
    """Refuse what bevlens.toml declares for a task or a sensor that these labels do not have."""
    tasks = [*labels, *derivations(labels)]
    tables = {"thresholds.": project.thresholds, "rules.": project.rules}
    idle = [
        prefix + task for prefix, by_task in tables.items() for task in TASKS if by_task.get(task) and task not in tasks
    ]
    shown = {"frames", *(key for task, table in labels.items() for key in TASKS[task].sensors(table))}
    idle += [f"labels.{key}" for key in project.companions if key not in shown]
    idle += ["cameras"] if project.cameras and "cameras" not in shown else []
    if idle:
        formats = ", ".join(f"{task} ({table.origin.format})" for task, table in labels.items())
        raise InputError(f"this would have no effect: the labels hold {formats}.", project.file, field=idle[0])


def absent_files(project: Project, labels: Mapping[str, Table]) -> Iterator[str]:
    """Warnings, since no metric depends on them, and a machine that only scores need not hold the sensor files."""
    paths = {f"labels.{key}": path for key, path in project.companions.items() if key != "frames"}
    paths |= {f"cameras.{each.name}.pictures": each.folder for each in declared_cameras(project.cameras, project.file)}
    for key, path in paths.items():
        is_file = key == "labels.stmap" and os.path.isfile(path)  # noqa: PTH113 (never raises)
        if not (is_file or os.path.isdir(path)):  # noqa: PTH112
            kind = "file or folder" if key == "labels.stmap" else "folder"
            yield f"{key} shows nothing: there is no {kind} {path.name}."
    for name, layout in project.layouts.items():
        if layout and name not in (*labels, *project.companions):
            yield f"[{name}] describes no file here."


def with_known_frames(tables: dict[str, Table], project: Project) -> dict[str, Table]:
    """Sources share frame ids, so what one knows of a frame, such as its scene or pose, holds for all."""
    path = project.companions.get("frames")
    listed = None if path is None else plain_tables.read_frames(path, project.labels.conventions)
    tables = cut_to_frames(tables, listed)
    known = [table.frames for table in tables.values()]
    if listed is not None:
        listed = _within_excerpt(listed, tables)
        known.insert(0, listed)
        tables = {task: _with_empty_frames(table, listed) for task, table in tables.items()}

    def described(frames: Frames) -> Frames:
        return reduce(Frames.described_by, (others for others in known if others is not frames), frames)

    return {task: replace(table, frames=described(table.frames)) for task, table in tables.items()}


def _within_excerpt(listed: Frames, tables: Mapping[str, Table]) -> Frames:
    """Where only some scenes were read, the frames of the others are not empty but unknown."""
    if not (scenes := {scene for table in tables.values() for scene in table.origin.only_scenes}):
        return listed
    kept = Subset(scenes).keeps_frames(listed)
    for table in tables.values():
        found = listed.locate(table.frames)
        kept[found[found >= 0]] = True
    return listed[kept]


def _with_empty_frames(labels: Table, listed: Frames) -> Table:
    """A table of objects has no row for an empty frame, so only the table of frames knows of it."""
    if not isinstance(labels, Objects) or labels.origin.lists_frames or TASKS[labels.origin.task].family.has_own_frames:
        return labels
    found = listed.locate(labels.frames)
    if len(labels.frames) and (found < 0).all() and not labels.origin.only_scenes:
        names = f"({some_of(list(listed.names), 2)}) is in the labels ({some_of(list(labels.frames.names), 2)})"
        raise InputError(f"none of the frames in this table {names}.", field="labels.frames")
    if np.count_nonzero(found >= 0) == len(listed):
        return labels
    frames = frames_of_both(listed if (found >= 0).all() else replace(listed, world_from_ego=None), labels.frames)
    return labels.on_frames(frames, frames.locate(labels.frames))


def frames_of_both(frames: Frames, others: Frames) -> Frames:
    return frames.extended(others[frames.locate(others) < 0]).described_by(others)

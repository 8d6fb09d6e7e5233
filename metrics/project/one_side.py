"""Labels without predictions, or predictions without labels, for viewing."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.data.table import Table
from bevlens.metrics.project.file import Input, Inputs, Project, names_a_project
from bevlens.metrics.project.inputs import read_side, with_known_frames
from bevlens.metrics.protocols.protocol import NO_PROTOCOL
from bevlens.metrics.readers.frame_arrays import Ready
from bevlens.metrics.runtime.errors import InputError

_CENTRED = "These boxes are in the world frame and come with no ego poses, so each frame is centred on its boxes."


def project_to_view(first: Input, others: Sequence[Input] = ()) -> Project:
    """As `Project.of`, but one side is enough."""
    return Project.of(first, others, may_lack_side=True) if others or names_a_project(first) else _project_of_one(first)


def _project_of_one(given: Input) -> Project:
    """A file with scores holds predictions. Any other is taken for labels if it can be."""
    both = Project.of(given, [given])
    if _holds_both_sides(both):
        return both
    as_labels, as_predictions = replace(both, runs={}), replace(both, labels=Inputs({}))
    try:
        tables = read_side(both.labels, both, {}).values()
    except InputError as error:
        try:
            read_side(both.labels, both, None)
        except InputError as other:
            raise error if "Labels come first" in str(other) else other from None
        return as_labels
    if not any(isinstance(table, Objects) and (table.score != 1).any() for table in tables):
        with suppress(InputError):
            read_side(both.labels, both, None)
            return as_labels
    return as_predictions


def _holds_both_sides(project: Project) -> bool:
    """Whether its one folder has labels, and other files that predict them."""
    with suppress(InputError):
        if any(isinstance(path, Path) and path.is_dir() for path in project.labels.sources.values()):
            labels = read_side(project.labels, project, None)
            found = read_side(project.labels, project, labels).items()
            return any(task in labels and table.origin.path != labels[task].origin.path for task, table in found)
    return False


def with_other_side(project: Project) -> Project:
    """The project with its tables read, and an empty side in place of the missing one."""
    if project.runs:
        runs = {name: _placed(read_side(side, project, {})) for name, side in project.runs.items()}
        labels = _emptied(next(iter(runs.values())))
    else:
        labels = _placed(with_known_frames(read_side(project.labels, project, None), project))
        runs = {"labels": _emptied(labels)}
    sides = {name: _inputs(tables) for name, tables in runs.items()}
    return replace(project, labels=_inputs(labels), runs=sides, protocols=(NO_PROTOCOL,))


def _inputs(tables: dict[str, Table]) -> Inputs:
    return Inputs({task: Ready(task, table) for task, table in tables.items()})


def _emptied(tables: dict[str, Table]) -> dict[str, Table]:
    """Grids cannot be empty, so they stand for their own other side."""

    def emptied(table: Table) -> Table:
        origin = replace(table.origin, warnings=(), cache_key=table.origin.cache_key.under("emptied"))
        if isinstance(table, Objects):
            return replace(table[:0], origin=replace(origin, lists_frames=False, holds_splits=False, left_out={}))
        return replace(table.decided(), origin=origin)

    return {task: emptied(table) for task, table in tables.items()}


def _placed(tables: dict[str, Table]) -> dict[str, Table]:
    def centred(boxes: Boxes) -> Boxes:
        middles = pd.DataFrame(boxes.center).groupby(boxes.frame).median().reindex(range(len(boxes.frames)))
        poses = np.tile(np.eye(4), (len(boxes.frames), 1, 1))
        poses[:, :3, 3] = middles.fillna(0).to_numpy()
        origin = replace(boxes.origin, warnings=(*boxes.origin.warnings, _CENTRED))
        return replace(boxes, frames=replace(boxes.frames, world_from_ego=poses), origin=origin)

    return {
        task: centred(table)
        if isinstance(table, Boxes) and table.space == "world" and table.frames.world_from_ego is None
        else table
        for task, table in tables.items()
    }

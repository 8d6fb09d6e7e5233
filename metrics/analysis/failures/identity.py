"""Knowing an object again in another run, at other thresholds, or after its file was moved or reordered."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from bevlens.metrics.data.arrays import Ints
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.scoring.objects.measured import MeasuredObjects
from bevlens.metrics.scoring.task import Side


class Identity(NamedTuple):
    task: str
    scene: str
    frame: str
    side: Side
    class_name: str
    geometry: str  # with the score, which tells the runs' predictions apart


def identity_of(task: MeasuredObjects, side: Side, index: int) -> Identity:
    objects = task.tables.of(side)
    frame, (geometry,) = objects.frame[index], _geometries(task, side, np.array([index]))
    class_name = objects.classes[objects.cls[index]]
    return Identity(task.name, task.frames.scene[frame], task.frames.ids[frame], side, class_name, geometry)


@memoized(2)
def file_of(task: MeasuredObjects, side: Side) -> str:
    return str(task.tables.of(side).origin.path.absolute())


@memoized(200_000)
def rows_of(task: MeasuredObjects, identity: Identity, file: str) -> list[int]:
    """The objects of an identity that was taken from `file`; several if a file repeats one exactly."""
    frame = _frame_of(task, identity, file) if identity.task == task.name else None
    if frame is None:
        return []
    objects, class_name = task.tables.of(identity.side), identity.class_name.casefold()
    rows = objects.by_frame[frame]
    # A class map, or a file of class names, may have renamed the class since.
    is_renamed = class_name not in map(str.casefold, task.listed_classes.of(identity.side))
    if not (is_renamed and file == file_of(task, identity.side)):
        rows = rows[np.array([name.casefold() == class_name for name in objects.classes], bool)[objects.cls[rows]]]
    geometries = zip(rows.tolist(), _geometries(task, identity.side, rows), strict=True)
    return [row for row, geometry in geometries if geometry == identity.geometry]


def _frame_of(task: MeasuredObjects, identity: Identity, file: str) -> int | None:
    frames = task.frames
    alike = _frames_by_number(task).get(identity.frame.lstrip("0"), [])
    alike = [frame for frame in alike if frames.ids[frame] == identity.frame] or alike
    in_scene = [frame for frame in alike if frames.scene[frame] == identity.scene]
    # Labels without scenes take them from each run's file, so runs may lack the scene or name it otherwise.
    if not in_scene and len(alike) == 1:
        is_renamed = file == file_of(task, identity.side) and identity.scene not in frames.scenes
        return alike[0] if is_renamed or not identity.scene or not frames.scene[alike[0]] else None
    return in_scene[0] if len(in_scene) == 1 else None


@memoized()
def _frames_by_number(task: MeasuredObjects) -> dict[str, list[int]]:
    """By id without leading zeros, which a spreadsheet drops from exported marks."""
    frames = defaultdict(list)
    for position, name in enumerate(task.frames.ids):
        frames[name.lstrip("0")].append(position)
    return frames


def _geometries(task: MeasuredObjects, side: Side, rows: Ints) -> list[str]:
    objects = task.tables.of(side)[rows]
    columns = task.shape.columns(objects) | ({"score": objects.score} if side == "prediction" else {})
    return [" ".join(f"{name}={values[i]:z.4f}" for name, values in columns.items()) for i in range(len(rows))]

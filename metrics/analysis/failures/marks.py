"""Review marks, in one SQLite file in the user's data folder."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import platformdirs

from bevlens.metrics.data.arrays import Ints
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.scoring.objects.measured import MeasuredObjects
from bevlens.metrics.scoring.task import Side

FORMAT = 1
VERDICTS = ("model error", "label error", "not important")


class Identity(NamedTuple):
    """An object, known by what it is. Thresholds, file names and the order of rows or runs do not change that."""

    task: str
    scene: str
    frame: str
    side: Side
    class_name: str
    geometry: str  # with the score, which tells the runs' predictions apart


class Mark(NamedTuple):
    verdict: str  # one of `VERDICTS`, or "" for a note alone
    note: str = ""


class _Stored(NamedTuple):
    identity: Identity
    mark: Mark
    file: str
    row: int
    marked_at: str

    @classmethod
    def of(cls, cells: tuple[Any, ...]) -> Self:
        *identity, verdict, note, file, row, marked_at = cells
        return cls(Identity(*identity), Mark(verdict, note), file, row, marked_at)

    @property
    def cells(self) -> tuple[str | int, ...]:
        return (*self.identity, *self.mark, self.file, self.row, self.marked_at)


_KEY = ", ".join(Identity._fields)
_COLUMNS = (*Identity._fields, *Mark._fields, "file", "row", "marked_at")


def default_path() -> Path:
    return platformdirs.user_data_path("bevlens") / "marks.sqlite"


def identity_of(task: MeasuredObjects, side: Side, index: int) -> Identity:
    return _identities(task, side, np.array([index]))[0]


@dataclass(frozen=True)
class MarkStore:
    """Each change is one transaction, so viewers and processes can share the file, and a kill loses no older mark."""

    path: Path = field(default_factory=default_path)

    def set(self, task: MeasuredObjects, side: Side, index: int, mark: Mark) -> None:
        """An empty mark removes the object's mark."""
        if mark.verdict and mark.verdict not in VERDICTS:
            raise InputError(f"a mark is one of {', '.join(VERDICTS)}, not {mark.verdict!r}.")
        objects, identity = task.tables.of(side), identity_of(task, side, index)
        now = datetime.now(UTC).isoformat(timespec="seconds")
        stored = _Stored(identity, mark, str(objects.origin.path.absolute()), int(objects.row[index]), now)
        with self._transaction(writes=True) as database:
            database.execute(f"DELETE FROM marks WHERE ({_KEY}) = (?, ?, ?, ?, ?, ?)", identity)
            if any(mark):
                database.execute(f"INSERT INTO marks VALUES ({', '.join('?' * len(_COLUMNS))})", stored.cells)

    def get(self, task: MeasuredObjects, side: Side, index: int) -> Mark:
        rows = self._select(f"({_KEY}) = (?, ?, ?, ?, ?, ?)", identity_of(task, side, index))
        return rows[0].mark if rows else Mark("")

    def of_task(self, task: MeasuredObjects) -> dict[tuple[Side, int], Mark]:
        """The marks on this task's objects, by side and row."""
        rows = self._select("task = ?", (task.name,))
        return {found: row.mark for row in rows for found in _located(task, row.identity)}

    def table(self, tasks: list[MeasuredObjects]) -> pd.DataFrame:
        """For export: the marks on these tasks' objects, and those made on earlier contents of the same files."""
        files = {str(table.origin.path.absolute()) for task in tasks for table in (task.labels, task.predictions)}
        rows = [
            row.cells
            for row in self._select("true", ())
            if row.file in files
            or any(task.name == row.identity.task and _located(task, row.identity) for task in tasks)
        ]
        return pd.DataFrame(rows, columns=list(_COLUMNS)).rename(columns={"class_name": "class"})

    def _select(self, condition: str, values: tuple[str, ...]) -> list[_Stored]:
        if not self.path.exists():
            return []
        with self._transaction(writes=False) as database:
            rows = database.execute(f"SELECT * FROM marks WHERE {condition} ORDER BY {_KEY}", values)
            return [_Stored.of(cells) for cells in rows]

    @contextmanager
    def _transaction(self, writes: bool) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=10, isolation_level=None)) as database, database:
                version = database.execute("PRAGMA user_version").fetchone()[0]
                if version > FORMAT:
                    raise InputError(f"was written by a newer bevlens; this one reads format {FORMAT}.", self.path)
                database.execute("BEGIN IMMEDIATE" if writes or not version else "BEGIN")
                if not version:
                    database.execute(f"CREATE TABLE IF NOT EXISTS marks ({', '.join(_COLUMNS)}, PRIMARY KEY ({_KEY}))")
                    database.execute(f"PRAGMA user_version = {FORMAT}")
                yield database
        except (sqlite3.Error, OSError) as error:
            raise InputError(f"review marks cannot be kept here: {error}.", self.path) from None


def _identities(task: MeasuredObjects, side: Side, rows: Ints) -> list[Identity]:
    objects, frames = task.tables.of(side)[rows], task.frames
    columns = task.shape.columns(objects) | ({"score": objects.score} if side == "prediction" else {})
    return [
        Identity(
            task.name,
            frames.scene[objects.frame[i]],
            frames.ids[objects.frame[i]],
            side,
            objects.classes[objects.cls[i]],
            " ".join(f"{name}={values[i]:z.4f}" for name, values in columns.items()),
        )
        for i in range(len(objects))
    ]


@memoized()
def _frame_positions(task: MeasuredObjects) -> dict[tuple[str, str], int]:
    return {key: i for i, key in enumerate(zip(task.frames.scene, task.frames.ids, strict=True))}


@memoized(100_000)
def _located(task: MeasuredObjects, identity: Identity) -> list[tuple[Side, int]]:
    """The objects of this identity; several if a file repeats one exactly."""
    objects, frame = task.tables.of(identity.side), _frame_positions(task).get((identity.scene, identity.frame))
    if frame is None or identity.class_name not in objects.classes:
        return []
    rows = objects.by_frame[frame]
    rows = rows[objects.cls[rows] == objects.classes.index(identity.class_name)]
    same = zip(rows, _identities(task, identity.side, rows), strict=True)
    return [(identity.side, int(row)) for row, each in same if each == identity]

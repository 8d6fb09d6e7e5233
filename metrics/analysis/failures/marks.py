"""The file of review marks: SQLite, with a row for every change."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Self

import msgspec
import pandas as pd
import platformdirs

from bevlens.metrics.analysis.failures.identity import Identity, file_of, identity_of, rows_of
from bevlens.metrics.analysis.failures.review import UNNAMED, VERDICTS, Change, Mark, Opinions, Review, login_name
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.files import stamps
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.scoring.objects.measured import MeasuredObjects
from bevlens.metrics.scoring.task import Side

FORMAT = 2
COLUMNS = (*Identity._fields, *Mark._fields, *Change._fields[2:])
_TYPING = timedelta(minutes=1)  # a note that is rewritten within this time is one change
_Cells = tuple[str, str, str, Side, str, str, str, str, str, int, str, str]
_KEY = ", ".join(Identity._fields)
_INSERT = f"INSERT INTO marks VALUES ({', '.join('?' * len(COLUMNS))})"


def default_path() -> Path:
    return platformdirs.user_data_path("bevlens") / "marks.sqlite"


@dataclass(frozen=True)
class MarkStore:
    """Each change is one transaction, so viewers and processes can share the file, and a kill loses no older mark."""

    path: Path = field(default_factory=default_path)

    @classmethod
    def at(cls, path: Path | None) -> Self:
        """At the path that a project names, or else in the user's data folder."""
        return cls(path or default_path())

    def set(self, task: MeasuredObjects, side: Side, index: int, mark: Mark, reviewer: str = "") -> None:
        """An empty mark withdraws the reviewer's own. Without a reviewer, it is the user's login name."""
        if mark.verdict and mark.verdict not in VERDICTS:
            raise InputError(f"a mark is one of {', '.join(VERDICTS)}, not {mark.verdict!r}.")
        identity, reviewer = identity_of(task, side, index), reviewer or login_name()
        history = self.review(task).history.get((side, index), [])
        if Opinions.after(history).of(reviewer) == mark:
            return
        now, last = datetime.now(UTC), history[-1] if history else None
        before = datetime.fromisoformat(last.marked_at) if last else now
        now = max(now, before + timedelta(microseconds=1))  # another machine's clock may be ahead
        row = int(task.tables.of(side).row[index])
        with self._transaction(writes=True) as database:
            if last and last.mark.verdict == mark.verdict and mark.note and now - before < _TYPING:
                database.execute(
                    f"DELETE FROM marks WHERE ({_KEY}, marked_at, reviewer) = (?, ?, ?, ?, ?, ?, ?, ?)",
                    (*identity, last.marked_at, reviewer),
                )
            database.execute(
                _INSERT, _cells(Change(identity, mark, file_of(task, side), row, time_text(now), reviewer))
            )

    def add(self, changes: Iterable[Change]) -> int:
        """Take in changes that were made elsewhere, all or none. Returns how many were new."""
        with self._transaction(writes=True) as database:
            new = unknown_among(changes, self._selected(database, FORMAT))
            database.executemany(_INSERT, map(_cells, new))
        return len(new)

    def review(self, task: MeasuredObjects) -> Review:
        """As the file is now."""
        return _review(task, self, self._version())

    def changes(self) -> list[Change]:
        """The oldest first."""
        if not self.path.exists():
            return []
        with self._transaction(writes=False) as database:
            return self._selected(database, _format(database))

    def concerning(self, tasks: Sequence[MeasuredObjects]) -> list[Change]:
        """The changes on these tasks' objects, and those made on earlier contents of the same files."""
        files = {str(table.origin.path.absolute()) for task in tasks for table in task.tables}
        return [
            change
            for change in self.changes()
            if change.file in files or any(rows_of(task, change.identity, change.file) for task in tasks)
        ]

    def table(self, tasks: Sequence[MeasuredObjects], *, history: bool = False) -> pd.DataFrame:
        """For export: a row for each mark that stands, or for every change."""
        changes = self.concerning(tasks)
        if not history:
            changes = [change for opinions in Opinions.by_object(changes, tasks) for change in opinions.changes]
        changes.sort(key=lambda change: change.identity)
        return pd.DataFrame(map(_cells, changes), columns=list(COLUMNS)).rename(columns={"class_name": "class"})

    def _version(self) -> object:
        """A file's times are too coarse to tell two quick changes apart."""
        if not self.path.exists():
            return None
        with self._transaction(writes=False) as database:
            last = "SELECT rowid, marked_at FROM marks ORDER BY rowid DESC LIMIT 1"
            return *stamps([self.path]), _format(database) and database.execute(last).fetchone()

    def _selected(self, database: sqlite3.Connection, file_format: int) -> list[Change]:
        if not file_format:
            return []
        # Format 1 has no reviewer. What lies in a user's own data folder is theirs.
        earlier = login_name() if self.path == default_path() else UNNAMED
        reviewer = "?" if file_format == 1 else "coalesce(reviewer, ?)"
        query = f"SELECT {', '.join(COLUMNS[:-1])}, {reviewer} FROM marks ORDER BY marked_at, rowid"
        rows = msgspec.convert(database.execute(query, [earlier]).fetchall(), list[_Cells])
        msgspec.convert([cells[10] for cells in rows], list[Annotated[datetime, msgspec.Meta(tz=True)]])
        return [Change(Identity(*cells[:6]), Mark(*cells[6:8]), *cells[8:]) for cells in rows]

    @contextmanager
    def _transaction(self, writes: bool) -> Iterator[sqlite3.Connection]:
        """Only a write brings an older file up to date."""
        try:
            self.path.parent.mkdir(mode=0o700 if self.path == default_path() else 0o777, parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=10, isolation_level=None)) as database, database:
                database.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                file_format = _format(database)
                if file_format > FORMAT:
                    raise InputError(f"was written by a newer bevlens; this one reads format {FORMAT}.", self.path)
                if not file_format and database.execute("SELECT 1 FROM sqlite_master").fetchone():
                    raise InputError("is another program's database. Name a new file for the marks.", self.path)
                if writes and file_format < FORMAT:
                    _upgrade(database, file_format)
                yield database
        except (sqlite3.Error, OSError, msgspec.ValidationError) as error:
            raise InputError(f"review marks cannot be kept here: {error}.", self.path) from None


def time_text(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat()


def unknown_among(changes: Iterable[Change], known: Iterable[Change]) -> list[Change]:
    """A change without a reviewer is known if anyone made the same at the same time."""
    reviewers = defaultdict[object, set[str]](set)

    def key(change: Change) -> object:
        task, _, frame, *rest = change.identity
        return task, frame.lstrip("0"), *rest, change.mark.verdict, change.mark.note.strip(), change.marked_at

    for change in known:
        reviewers[key(change)] |= {change.reviewer, UNNAMED}
    return [change for change in dict.fromkeys(changes) if change.reviewer not in reviewers[key(change)]]


@memoized()
def _review(task: MeasuredObjects, store: MarkStore, version: object) -> Review:
    return Review(task, [change for change in store.changes() if change.identity.task == task.name])


def _format(database: sqlite3.Connection) -> int:
    """0 for an empty file."""
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _upgrade(database: sqlite3.Connection, file_format: int) -> None:
    database.execute(f"CREATE TABLE upgraded ({', '.join(COLUMNS)})")
    if file_format == 1:
        database.execute(f"INSERT INTO upgraded SELECT {', '.join(COLUMNS[:-1])}, NULL FROM marks")
        database.execute("DROP TABLE marks")
    database.execute("ALTER TABLE upgraded RENAME TO marks")
    database.execute(f"PRAGMA user_version = {FORMAT}")


def _cells(change: Change) -> _Cells:
    return *change.identity, *change.mark, change.file, change.row, change.marked_at, change.reviewer

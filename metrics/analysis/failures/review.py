"""What the reviewers of a task's objects have said: each one's mark, its history, and where they disagree."""

import getpass
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple, Self

from bevlens.metrics.analysis.failures.identity import Identity, rows_of
from bevlens.metrics.scoring.objects.measured import MeasuredObjects
from bevlens.metrics.scoring.task import Side

VERDICTS = ("model error", "label error", "not important")
LABEL_ERROR = VERDICTS[1]
UNNAMED = "unnamed"

Place = tuple[Side, int]  # an object's side, and its position in that side's table


class Mark(NamedTuple):
    verdict: str  # one of `VERDICTS`, or "" for a note alone
    note: str = ""


class Change(NamedTuple):
    """A reviewer set their mark on an object. An empty mark withdraws their earlier one."""

    identity: Identity
    mark: Mark
    file: str
    row: int
    marked_at: str  # ISO 8601 in UTC, which sorts as text
    reviewer: str


class Opinions(NamedTuple):
    """The marks that stand on one object: each reviewer's last, the oldest first."""

    changes: tuple[Change, ...] = ()

    @classmethod
    def after(cls, history: Iterable[Change]) -> Self:
        last = {change.reviewer: change for change in history}
        return cls(tuple(sorted((each for each in last.values() if any(each.mark)), key=lambda each: each.marked_at)))

    @classmethod
    def by_object(cls, changes: Iterable[Change], tasks: Sequence[MeasuredObjects] = ()) -> list[Self]:
        """An object of these tasks is one, even if it was marked under several spellings of its frame."""
        histories = defaultdict[object, list[Change]](list)
        for change in changes:
            found = ((task, row) for task in tasks for row in rows_of(task, change.identity, change.file))
            histories[change.identity.side, next(found, change.identity)].append(change)
        return list(map(cls.after, histories.values()))

    def __bool__(self) -> bool:
        return bool(self.changes)

    def of(self, reviewer: str) -> Mark:
        return next((each.mark for each in self.changes if each.reviewer == reviewer), Mark(""))

    @property
    def verdicts(self) -> set[str]:
        return {each.mark.verdict for each in self.changes} - {""}

    @property
    def is_disputed(self) -> bool:
        return len(self.verdicts) > 1

    @property
    def reviewers(self) -> str:
        return "; ".join(each.reviewer for each in self.changes)

    @property
    def mark(self) -> Mark:
        """All as one. Verdicts that differ are given in the order of `reviewers`."""
        if len(self.changes) == 1:
            return self.changes[0].mark
        verdicts = [each.mark.verdict for each in self.changes] if self.is_disputed else self.verdicts
        notes = (f"{each.reviewer}: {each.mark.note}" for each in self.changes if each.mark.note)
        return Mark("; ".join(verdicts), "; ".join(notes))


class Review:
    """The changes that concern one run's task, by object."""

    def __init__(self, task: MeasuredObjects, changes: Sequence[Change]) -> None:
        self.changes = changes  # on any files, the oldest first
        history = defaultdict[Place, list[Change]](list)
        for change in changes:
            for row in rows_of(task, change.identity, change.file):
                history[change.identity.side, row].append(change)
        self.history = dict(history)

    @cached_property
    def opinions(self) -> dict[Place, Opinions]:
        each = ((place, Opinions.after(history)) for place, history in self.history.items())
        return {place: opinions for place, opinions in each if opinions}

    @cached_property
    def label_errors(self) -> frozenset[Place]:
        """Those on which every verdict agrees."""
        return frozenset(place for place, opinions in self.opinions.items() if opinions.verdicts == {LABEL_ERROR})


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have none
        return UNNAMED

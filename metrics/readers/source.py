"""An input path as readers see it, and checks that labels and predictions are not swapped."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias, TypeVar

from bevlens.metrics.data.objects import Objects
from bevlens.metrics.data.table import Table
from bevlens.metrics.runtime.errors import InputError

SETTINGS_FILE = "bevlens.toml"
HEAD_BYTES = 2**16
HAS_SCORES = "has_scores"  # in the context of labels whose format looks alike on both sides

Kind = TypeVar("Kind", bound=Table)
# Of (the reader that recognised a source, the source): reads it in that reader's place, such as only in part.
ReadInstead: TypeAlias = Callable[[ModuleType, "Source"], Table]


@dataclass(frozen=True, eq=False)
class Source:
    path: Path
    is_labels: bool
    task: str | None = None  # where bevlens.toml names it
    # Met while searching a folder, which may hold both sides: recognise it only if it is surely this side.
    is_guess: bool = False
    layouts: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # by task: its table in bevlens.toml
    conventions: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # by task
    labels: Mapping[str, Table] = field(default_factory=dict)  # by task, when predictions are read
    read_instead: ReadInstead | None = None
    expected: Sequence[str] = ()  # the tasks of the protocols that the user named

    def labels_of(self, task: str, kind: type[Kind]) -> Kind | None:
        labels = self.labels.get(task)
        return labels if isinstance(labels, kind) else None

    def has_labels_in(self, *formats: str) -> bool:
        return any(labels.origin.format in formats for labels in self.labels.values())

    def declared_columns(self, task: str, known: Sequence[str]) -> Mapping[str, str]:
        """The file's own header for some of the `known` columns."""
        columns, place = self.conventions.get(task, {}).get("columns", {}), f"conventions.{task}.columns"
        if not isinstance(columns, Mapping) or not all(isinstance(header, str) for header in columns.values()):
            raise InputError('must be a table of headers, such as { x = "pos_x" }.', self.path, field=place)
        if unknown := [name for name in columns if name not in known]:
            problem = f"there is no column {unknown[0]!r}. On the left goes one of {', '.join(known)}."
            raise InputError(problem, self.path, field=place)
        if len(set(columns.values())) < len(columns):
            raise InputError("names one header for two columns.", self.path, field=place)
        return columns

    @cached_property
    def head(self) -> bytes:
        return head_of(self.path)


def head_of(path: Path) -> bytes:
    """The start of a file; empty for a folder."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def claims(source: Source, *, holds_labels: bool, holds_predictions: bool) -> bool:
    """Whether a reader takes this file. It takes a named file of the wrong side too, for `check_side` to refuse."""
    if source.is_guess:
        return holds_labels if source.is_labels else holds_predictions
    return holds_labels or holds_predictions


def check_side(source: Source, *, holds_labels: bool) -> None:
    if holds_labels != source.is_labels:
        found, wanted = ("labels", "predictions") if holds_labels else ("predictions", "labels")
        raise InputError(f"holds {found}, but is given as {wanted}. Labels come first.", source.path)


def labels_have_scores(source: Source, task: str) -> bool:
    labels = source.labels.get(task)
    return isinstance(labels, Objects) and bool(labels.context.get(HAS_SCORES))


def check_order(source: Source, task: str, *, is_marked_as_labels: bool) -> None:
    """Refuse swapped sides. It takes both signs: labels may come from a model, or be scored against themselves."""
    if is_marked_as_labels and labels_have_scores(source, task):
        raise InputError("holds labels, and what is given as labels holds scores. Labels come first.", source.path)

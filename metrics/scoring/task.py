"""What every task and result offers, whatever its family."""

import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Generic, Literal, NamedTuple, Self, TypeAlias, TypeVar

import msgspec
import pandas as pd

from bevlens.metrics.data.class_names import no_such_class
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.subset import EVERYTHING, Subset
from bevlens.metrics.data.table import Table
from bevlens.metrics.runtime.disk_cache import NO_CACHE
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.memo import ComparedByKey, uncached_copy
from bevlens.metrics.scoring.measures import Measure
from bevlens.metrics.scoring.own_rules import NO_RULES, OwnRules

# Thresholds as plain data, spelled alike in bevlens.toml, in JSON results and in the page's address.
Options: TypeAlias = Mapping[str, Any]
NO_OPTIONS: Options = {}

OUTSIDE_SUBSET = "outside the chosen subset"
UNDER_SCORE = "under the score threshold"

Side = Literal["prediction", "label"]
SIDES: tuple[Side, Side] = ("prediction", "label")

Checked = TypeVar("Checked")
Each = TypeVar("Each", covariant=True)


class Sides(NamedTuple, Generic[Each]):
    """One value for the predictions and one for the labels."""

    predictions: Each
    labels: Each

    def of(self, side: Side) -> Each:
        return self.labels if side == "label" else self.predictions

    def opposite(self, side: Side) -> Each:
        return self.predictions if side == "label" else self.labels


class RowCount(NamedTuple):
    """What became of one side's rows; for grids, of its frames."""

    read: int
    left_out: Mapping[str, int] = {}  # by reason

    @classmethod
    def of(cls, table: Table, unpaired: int) -> "RowCount":
        """For a table as it was read, of which so many rows lie in frames that are not scored."""
        before = table.origin.left_out
        read = cls(len(table) + sum(before.values()))
        return read.leaving({**before, "in a frame that the other side lacks": unpaired})

    @property
    def scored(self) -> int:
        return self.read - sum(self.left_out.values())

    def leaving(self, more: Mapping[str, int]) -> "RowCount":
        return RowCount(self.read, dict(Counter(self.left_out) + Counter(more)))


class Measured(ABC):
    """Labels and one run's predictions, paired by frame and measured once. Viewers share it, so it never changes."""

    name: str
    headline: str  # the key in a result's summary that stands for the task
    frames: Frames
    classes: tuple[str, ...]
    warnings: list[str]
    measures: Mapping[str, Measure] = {}  # of a pair of objects
    rows: Sides[RowCount]  # before any threshold or subset
    has_positions = True  # in the ego frame, for range and sector
    cuts_scenes = False  # only some frames of a scene are scored
    own_rules = NO_RULES
    _original: Self | None = None
    cache_key = NO_CACHE  # set if the tables are just as they were read from files

    @abstractmethod
    def takes(self, option: str, value: object) -> bool:
        """Whether an option that was given for all tasks at once is meant for this one."""

    @property
    def without_own_rules(self) -> Self:
        """What a benchmark scores. It holds the measured pairs for both."""
        return self._original or self

    def under(self, rules: OwnRules) -> Self:
        """The same data under a team's own rules."""
        ruled = uncached_copy(self)
        ruled.own_rules, ruled._original = rules, self.without_own_rules
        return ruled

    def require_taken(self, options: Options) -> None:
        for option, value in options.items():
            if value is not None and not self.takes(option, value):
                raise InputError(f"settings for {self.name}: {option} does not apply to these files.")


class Result(ComparedByKey, ABC):
    """A task scored at one set of thresholds. Two results of the same task, thresholds and subset are equal."""

    task: Measured
    subset: Subset
    options: dict[str, Any]  # the thresholds in force: scoring with them gives this result again

    @property
    def key(self) -> Hashable:
        return self.task, self.subset, msgspec.json.encode(self.options)

    def headline_metrics(self) -> dict[str, float]:
        """The part of the summary that is ready in milliseconds."""
        return self.summary()

    def headline_classes(self) -> pd.DataFrame:
        """The same part of `classes`: at least tp, fn and the headline metric."""
        return self.classes()

    @abstractmethod
    def rows(self) -> Sides[RowCount]: ...

    @abstractmethod
    def summary(self) -> dict[str, float]: ...

    @abstractmethod
    def classes(self) -> pd.DataFrame:
        """A row per class, indexed by its name."""


class Task(Measured):
    """Measured data that can be scored at any thresholds."""

    @abstractmethod
    def score(self, options: Options = NO_OPTIONS, subset: Subset = EVERYTHING) -> Result: ...


def other_side(side: Side) -> Side:
    return "prediction" if side == "label" else "label"


def checked(options: Options, kind: type[Checked], task: str) -> Checked:
    """The options as a msgspec Struct, or an InputError naming the one at fault. None means "not given"."""
    given = {name: value for name, value in plain_table(options, task).items() if value is not None}
    try:
        return msgspec.convert(given, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"settings for {task}: {error}.".replace("$.", "")) from None


def class_in_settings(name: str, classes: Sequence[str], task: str) -> str:
    """The class that has thresholds of its own under this name, in any letter case."""
    for each in classes:
        if each.casefold() == name.casefold():
            return each
    raise InputError(f"settings for {task}: {no_such_class(name, classes)}")


def plain_table(options: object, task: str) -> dict[str, Any]:
    """A copy as TOML would give it, also of arrays, tensors, paths and the containers of configuration libraries."""
    if not isinstance(options, Mapping):
        raise InputError(f"settings for {task}: found {options!r:.40} where a dict belongs.")
    try:
        table: dict[str, Any] = msgspec.to_builtins(dict(options), enc_hook=_plain)
    except (TypeError, ValueError) as error:
        raise InputError(f"settings for {task}: {error}.") from None
    return table


def _plain(value: Any) -> object:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return dict(value) if isinstance(value, Mapping) else list(value) if isinstance(value, Iterable) else float(value)

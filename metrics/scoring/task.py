"""What every task and result offers, whatever its family."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from typing import Any, Generic, Literal, NamedTuple, TypeAlias, TypeVar

import msgspec
import pandas as pd

from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.subset import EVERYTHING, Subset
from bevlens.metrics.runtime.disk_cache import NO_CACHE
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.memo import ComparedByKey
from bevlens.metrics.scoring.measures import Measure

# Thresholds as plain data, spelled alike in bevlens.toml, in JSON results and in the page's address.
Options: TypeAlias = Mapping[str, Any]
NO_OPTIONS: Options = {}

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


class Measured(ABC):
    """Labels and one run's predictions, paired by frame and measured once. Viewers share it, so it never changes."""

    name: str
    headline: str  # the key in a result's summary that stands for the task
    frames: Frames
    classes: tuple[str, ...]
    warnings: list[str]
    measures: Mapping[str, Measure] = {}  # of a pair of objects
    cache_key = NO_CACHE  # set if the tables are just as they were read from files

    @abstractmethod
    def takes(self, option: str, value: object) -> bool:
        """Whether an option that was given for all tasks at once is meant for this one."""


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
    given = {name: value for name, value in options.items() if value is not None}
    try:
        return msgspec.convert(msgspec.to_builtins(given, enc_hook=float), kind)
    except msgspec.ValidationError as error:
        raise InputError(f"settings for {task}: {error}.".replace("$.", "")) from None

"""What every task offers to the commands and pages, whatever it scores."""

from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias, TypeVar

import msgspec
import pandas as pd

from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.subset import EVERYTHING, Subset
from bevlens.metrics.runtime.errors import InputError

# Thresholds as plain data, spelled alike in bevlens.toml, in JSON results and in the page's address.
Options: TypeAlias = Mapping[str, Any]
NO_OPTIONS: Options = {}

Checked = TypeVar("Checked")


class Result(Protocol):
    """A task scored at one set of thresholds."""

    @property
    def options(self) -> dict[str, Any]:
        """The thresholds in force. Scoring with them gives this result again."""

    def summary(self) -> dict[str, float]: ...

    def classes(self) -> pd.DataFrame:
        """A row per class, indexed by its name."""


class Task(Protocol):
    """Labels and one run's predictions, measured once. Viewers share it, so it never changes."""

    @property
    def name(self) -> str: ...

    @property
    def headline(self) -> str:
        """The key in a result's summary that stands for the task."""

    @property
    def frames(self) -> Frames: ...

    @property
    def classes(self) -> tuple[str, ...]: ...

    @property
    def warnings(self) -> list[str]: ...

    def __hash__(self) -> int: ...

    def takes(self, option: str, value: Any) -> bool:
        """Whether an option that was given for all tasks at once is meant for this one."""

    def score(self, options: Options = NO_OPTIONS, subset: Subset = EVERYTHING) -> Result: ...


def checked(options: Options, kind: type[Checked], task: str) -> Checked:
    """The options as a msgspec Struct, or an InputError naming the one at fault. None means "not given"."""
    try:
        return msgspec.convert(msgspec.to_builtins(_given(options), enc_hook=float), kind)
    except msgspec.ValidationError as error:
        raise InputError(f"settings for {task}: {error}.".replace("$.", "")) from None


def _given(options: Options) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}

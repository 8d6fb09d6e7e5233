"""A path that somebody named, with all that a reader may want to know about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from bevlens.metrics.runtime import limits
from bevlens.metrics.runtime.memo import Memo

HEAD_BYTES = 2**16


@dataclass(frozen=True, eq=False)
class Source:
    path: Path
    is_labels: bool
    task: str | None = None  # where bevlens.toml names it
    # Met while searching a folder, which may hold both sides: recognise it only if it is surely this side.
    is_guess: bool = False
    layouts: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # by task: its table in bevlens.toml
    conventions: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # by task
    labels: Mapping[str, Any] = field(default_factory=dict)  # by task, when predictions are read
    memo: Memo = field(default_factory=lambda: Memo(4), init=False)  # for what several readers would each parse

    @cached_property
    def head(self) -> bytes:
        """The start of a file; empty for a folder."""
        if not self.path.is_file():
            return b""
        with self.path.open("rb") as file:
            return file.read(HEAD_BYTES)


def check_size(path: Path) -> None:
    limits.FILE_BYTES.check(path.stat().st_size, path)


def read_bytes(path: Path) -> bytes:
    check_size(path)
    return path.read_bytes()

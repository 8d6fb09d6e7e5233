"""Which files a job has read, and in which version. The page's watch, the disk cache and outputs depend on it."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")


class Stamp(NamedTuple):
    """One version of a file. A program can set the modification time back, but not the time of the last change."""

    size: int
    inode: int
    modified_ns: int
    changed_ns: int


Stamps = dict[str, Stamp | None]  # by absolute path; None where there is no file


@dataclass
class _Recording:
    check: Callable[[str], None] | None
    stamps: Stamps = field(default_factory=dict)


_recordings: ContextVar[tuple[_Recording, ...]] = ContextVar("recordings", default=())


def stamp_of(path: Path | str) -> Stamp | None:
    try:
        status = os.stat(path)  # noqa: PTH116 (making a Path would take as long again)
    except (OSError, ValueError):
        return None
    return Stamp(status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)


def stamps_of(paths: Iterable[Path | str]) -> Stamps:
    here = str(Path.cwd())
    return {os.path.join(here, path): stamp_of(path) for path in paths}  # noqa: PTH118


def note(*paths: Path | str) -> Stamps:
    """Call it before reading these files, or when their absence matters."""
    stamps = stamps_of(paths)
    for each in _recordings.get():
        for path, stamp in stamps.items():
            if each.check:
                each.check(path)
            each.stamps.setdefault(path, stamp)
    return stamps


@contextmanager
def recording(check: Callable[[str], None] | None = None) -> Iterator[Stamps]:
    """Collects what is noted within the block, each file as it first was. `check` may refuse a path."""
    own = _Recording(check)
    token = _recordings.set((*_recordings.get(), own))
    try:
        yield own.stamps
    finally:
        _recordings.reset(token)


def was_read(path: Path) -> bool:
    """Whether a recording that is under way holds this file, under any name."""
    now = stamp_of(path)
    return now is not None and any(now in each.stamps.values() for each in _recordings.get())


def carried(function: Callable[[Item], Value]) -> Callable[[Item], Value]:
    """`function`, for another thread, which then adds to this thread's recordings."""
    recordings = _recordings.get()

    def recorded(item: Item) -> Value:
        _recordings.set(recordings)
        return function(item)

    return recorded

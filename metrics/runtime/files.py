"""Reading a file within the size limit, and noticing when files change."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from bevlens.metrics.runtime import limits


class Stamp(NamedTuple):
    """One version of a file. A program can set the modification time back, but not the time of the last change."""

    path: str
    size: int
    inode: int
    modified_ns: int
    changed_ns: int


def stamps(files: Iterable[Path]) -> list[Stamp]:
    """Empty if any file is gone."""
    try:
        statuses = [(str(path), path.stat()) for path in files]
    except OSError:
        return []
    return [Stamp(name, each.st_size, each.st_ino, each.st_mtime_ns, each.st_ctime_ns) for name, each in statuses]


def check_size(path: Path) -> None:
    limits.FILE_BYTES.check(path.stat().st_size, path)


def read_bytes(path: Path) -> bytes:
    check_size(path)
    return path.read_bytes()

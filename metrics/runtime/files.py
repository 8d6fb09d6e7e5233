"""Finding and reading files, within the size limit and on the record of `reads`."""

import os
from collections.abc import Iterable
from pathlib import Path

from bevlens.metrics.runtime import limits, reads
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.reads import Stamp as Stamp


def expanded(name: str | Path) -> Path:
    """A path as a user typed it. `Path.expanduser` would raise on a name such as ~data/x.csv."""
    if "\0" in str(name):
        raise InputError(f"{str(name)!r} is not a path: it holds a NUL character.")
    return Path(os.path.expanduser(name))  # noqa: PTH111


def check_size(path: Path) -> None:
    """Call it before reading a file in any other way than `read_bytes`."""
    reads.note(path)
    limits.FILE_BYTES.check(path.stat().st_size, path)


def is_there(path: Path) -> bool:
    """Whether an optional side file exists. Its arrival then counts as a change, as an edit does."""
    reads.note(path)
    return path.is_file()


def read_bytes(path: Path) -> bytes:
    check_size(path)
    return path.read_bytes()


def stamps(files: Iterable[Path]) -> list[Stamp]:
    """The files' versions, as a key for what is read from them."""
    return [stamp for stamp in reads.note(*files).values() if stamp]

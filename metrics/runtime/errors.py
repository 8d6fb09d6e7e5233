"""The exceptions whose messages are meant for users."""

import errno
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bevlens.metrics.runtime import reads


class InputError(ValueError):
    """Something a user gave cannot be used. The message says where, what, and what to do."""

    def __init__(
        self,
        problem: str,
        path: Path | str | None = None,
        *,
        frame: object = None,
        row: object = None,
        field: object = None,
    ) -> None:
        self.problem, self.file, self.frame, self.row, self.field = problem, path, frame, row, field
        places = {"frame": frame, "row": row, "field": field}
        where = [str(path)] if path else []
        where += [f"{name} {place}" for name, place in places.items() if place is not None]
        super().__init__(f"{', '.join(where)}: {problem}" if where else problem)


class ResourceError(InputError):
    """The input may be sound, but this machine lacks the disk space or the memory for it."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a failure to write into an InputError."""
    try:
        yield
    except OSError as error:
        kind = ResourceError if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO) else InputError
        raise kind(f"cannot be written: {error.strerror or error}.", path) from None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns the failures that any file can cause, whatever its format, into an InputError."""
    try:
        reads.note(path)
        yield
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or error}.", error.filename or path) from None
    except MemoryError:
        raise InputError("needs more memory than is free. Is it damaged? If not, split it.", path) from None
    except RecursionError:
        raise InputError("is nested too deeply to be read.", path) from None


@contextmanager
def parsing(path: Path | str, problem: str) -> Iterator[None]:
    """Goes around a library's calls, which raise errors of many undocumented kinds on a damaged file."""
    try:
        yield
    except (InputError, MemoryError, RecursionError):  # the last two have messages of their own
        raise
    except Exception as error:
        reason = " ".join(str(error).splitlines()[:2])[:200].rstrip(".")
        raise InputError(f"{problem}: {reason}.", path) from None


def explained(error: Exception) -> str:
    """Any failure, as a message."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory for this. Score fewer frames or runs at a time, or drop low scores first."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return f"bevlens failed unexpectedly ({type(error).__name__}: {error})."


def some_of(names: Sequence[object], most: int = 5) -> str:
    """The first few names, for a message."""
    shown = ", ".join(str(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"

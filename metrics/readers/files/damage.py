"""Damaged files, on which libraries raise errors of many undocumented kinds."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bevlens.metrics.runtime.errors import InputError


@contextmanager
def parsing(path: Path | str, problem: str) -> Iterator[None]:
    """Goes around a library's calls, and turns what they raise into the problem and their own reason."""
    try:
        yield
    except (InputError, MemoryError, RecursionError):  # the last two have messages of their own
        raise
    except Exception as error:
        reason = " ".join(str(error).splitlines()[:2])[:200].rstrip(".")
        raise InputError(f"{problem}: {reason}.", path) from None

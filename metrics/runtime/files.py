"""Reading a file within the size limit."""

from collections.abc import Iterable
from pathlib import Path

from bevlens.metrics.runtime import limits, reads
from bevlens.metrics.runtime.reads import Stamp as Stamp


def check_size(path: Path) -> None:
    """Call it before reading a file in any other way than `read_bytes`."""
    reads.note(path)
    limits.FILE_BYTES.check(path.stat().st_size, path)


def read_bytes(path: Path) -> bytes:
    check_size(path)
    return path.read_bytes()


def stamps(files: Iterable[Path]) -> list[Stamp]:
    """The files' versions, as a key for what is read from them."""
    return [stamp for stamp in reads.note(*files).values() if stamp]

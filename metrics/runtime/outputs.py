"""Writing files so that nothing is lost: neither an input, nor the output of an earlier run."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from bevlens.metrics.runtime import reads
from bevlens.metrics.runtime.errors import InputError, writing

STANDARD_OUTPUT = Path("-")
_IS_INPUT = "is one of the inputs. Choose another name for the output."

_saves: dict[reads.Stamp | None, reads.Stamp | None] = {}  # each version that this process replaced, and its successor


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse an output that is an input, lies in a folder that is one, or is another output. Links are followed."""
    named = {_identity(path): path for path in inputs if path and os.path.exists(path)}  # noqa: PTH110 (never raises)
    taken = set()
    for path in filter(None, outputs):
        if (identity := _identity(path)) in taken:
            raise InputError("is named for two outputs. They need different places.", path)
        taken.add(identity)
        if path == STANDARD_OUTPUT:
            continue
        if identity in named:
            raise InputError(_IS_INPUT, path)
        for folder in (*_real(path).parents, *_real(path.parent).joinpath(path.name).parents):
            if source := named.get(_identity(folder)):
                raise InputError(f"lies in {source}, one of the inputs. Choose another place for the output.", path)


@contextmanager
def written(path: Path) -> Iterator[BinaryIO]:
    """A file to write. It takes the place of `path` in one step, and only if the block ends without an error."""
    with writing(path):
        if path.exists() and not path.is_file():  # a pipe or a device holds nothing to lose, and must stay what it is
            with path.open("wb") as file:
                yield file
            return
        if reads.was_read(path):  # a side file, such as classes.txt, that only its reader knows of
            raise InputError(_IS_INPUT, path)
        real = _real(path)
        if real.exists() and not os.access(real, os.W_OK):
            raise InputError("is read-only. Save under another name.", path)
        draft = real.with_name(f".{uuid.uuid4().hex}.draft")
        try:
            with draft.open("xb") as file:
                if real.exists():
                    shutil.copymode(real, draft)
                yield file
            with draft.open("ab") as closed:  # some libraries close the file that they are given
                os.fsync(closed.fileno())
            before = reads.stamp_of(real)
            draft.replace(real)
            if before:
                _saves[before] = reads.stamp_of(real)
        finally:
            draft.unlink(missing_ok=True)


def write(path: Path, content: str | bytes) -> None:
    """All of it or nothing. Text is UTF-8."""
    with written(path) as file:
        file.write(content.encode(errors="replace") if isinstance(content, str) else content)


def is_own_save(before: reads.Stamp | None, now: reads.Stamp | None) -> bool:
    """Whether nothing but this process's own writes lies between two versions of a file."""
    for _ in range(len(_saves)):
        if (before := _saves.get(before)) in (None, now):
            break
    return now is not None and before == now


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _identity(path: Path) -> object:
    """Equal for all names of one file or folder, whether or not it exists yet."""
    with suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return os.path.normcase(_real(path))

"""Standard output and error that never stop a command, whatever they are redirected to."""

import codecs
import io
import os
import sys
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_PLAIN = {"≥": ">=", "≤": "<=", "−": "-", "–": "-", "→": "->", "×": "x", "°": " deg", "…": "...", "±": "+/-"}

failures: list[OSError] = []  # of writes to standard output


class _Forgiving(io.FileIO):
    """Drops what cannot be written, so that the command still writes its files and applies its gate."""

    def write(self, content: "ReadableBuffer", /) -> int:
        try:
            return super().write(content)
        except OSError as error:
            if self.fileno() == 1 and not isinstance(error, BrokenPipeError):  # as under `| head`, which is no failure
                failures.append(error)
            return memoryview(content).nbytes


def protect() -> None:
    codecs.register_error("plain", _spelled_plainly)
    if sys.stdout is sys.__stdout__:
        sys.stdout = _protected(sys.__stdout__)
    if sys.stderr is sys.__stderr__:
        sys.stderr = _protected(sys.__stderr__)


def _protected(stream: io.TextIOWrapper | None) -> TextIO:
    if stream is None:
        return open(os.devnull, "w", encoding="utf-8")  # noqa: PTH123
    if stream.isatty():
        stream.reconfigure(errors="plain")
        return stream
    raw = _Forgiving(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(io.BufferedWriter(raw), stream.encoding, "plain", line_buffering=True)


def _spelled_plainly(error: UnicodeError) -> tuple[str, int]:
    """Characters that the encoding lacks. A user's names stay distinct, as escapes."""
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end]
    return "".join(_PLAIN.get(each) or ascii(each)[1:-1] for each in lacking), error.end

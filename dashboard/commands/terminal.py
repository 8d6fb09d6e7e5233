"""Results go to standard output; progress, warnings and errors go to standard error."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from bevlens.dashboard import terms
from bevlens.metrics.data import progress
from bevlens.metrics.data.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from bevlens.metrics.readers.project import Project

out = Console(width=None if sys.stdout.isatty() else 200, highlight=False)
err = Console(stderr=True, soft_wrap=True, highlight=False)


def text(words: object, style: str = "") -> Text:
    """Users' words as they are: neither rich's markup nor a terminal's escape codes take effect."""
    return Text("".join(c if c.isprintable() or c == "\n" else "\N{REPLACEMENT CHARACTER}" for c in str(words)), style)


def complain(message: str) -> None:
    err.print(text("Error: ", "bold red") + text(message))


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        err.print(text("Warning: ", "bold yellow") + text(message))


@contextmanager
def showing_progress() -> Iterator[None]:
    with err.status("Starting") as status:

        def show(step: str, done: float | None) -> None:
            status.update(text(step if done is None else f"{step} {done:.0%}"))

        with progress.listening(show):
            yield


def print_figures(figures: Mapping[str, Any]) -> None:
    # A figure stays on one line with its name.
    shown = (f"{terms.title(key)} {terms.shown(key, value)}".replace(" ", "\xa0") for key, value in figures.items())
    line = ""
    for figure in shown:
        if line and len(line) + len(figure) > min(out.width, 110):
            out.print(text(line.rstrip().replace("\xa0", " ")))
            line = ""
        line += figure + "   "
    out.print(text(line.rstrip().replace("\xa0", " ")))


def print_table(rows: "pd.DataFrame") -> None:
    """In as many parts as the terminal's width needs, so that no figure is cut short."""
    names = [text(name) for name in rows.index]
    parts: list[dict[str, list[str]]] = []
    room = 0
    for key in map(str, rows):
        cells = [terms.shown(key, value) for value in rows[key]]
        width = 3 + max(map(len, [*cells, *terms.title(key).split()]))
        if width > room:
            parts.append({})
            room = out.width - 3 - max((name.cell_len for name in names), default=5)
        parts[-1][terms.title(key)] = cells
        room -= width
    for part in parts:
        table = Table(str(rows.index.name or ""), box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for title in part:
            table.add_column(text(title.replace(" ", "\n", 1) if len(title) > 9 else title), justify="right")
        for name, *cells in zip(names, *part.values(), strict=True):
            table.add_row(name, *map(text, cells))
        out.print()
        out.print(table)


def check_output(path: Path | None, project: "Project") -> None:
    """Refuse, before any work is done, a path that is one of the inputs."""
    sources = [source for side in (project.labels, *project.runs.values()) for source in side.sources.values()]
    for source in (*sources, project.file, *project.companions.values()):
        if path and path.is_file() and isinstance(source, Path) and source.is_file() and path.samefile(source):
            raise InputError("is one of the inputs. Choose another name for the output.", path)


def write_output(path: Path, content: str | bytes) -> None:
    """Write a file that the user named; "-" is standard output."""
    data = content.encode() if isinstance(content, str) else content
    if str(path) == "-":
        sys.stdout.buffer.write(data)
        return
    try:
        path.write_bytes(data)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}.", path) from None

"""Results go to standard output; progress, warnings and errors go to standard error."""

import json
import os
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import typer
from rich.console import Console
from rich.text import Text

from bevlens.dashboard import terms
from bevlens.metrics.runtime import outputs, progress
from bevlens.metrics.runtime.errors import InputError, ResourceError, explained

if TYPE_CHECKING:
    import pandas as pd

    from bevlens.metrics.gate import Check
    from bevlens.metrics.project.file import Project

_GAP = "   "
_WIDTH = 100

out = Console(width=None if sys.stdout.isatty() else _WIDTH, highlight=False)
err = Console(stderr=True, soft_wrap=True, highlight=False)


def text(words: object, style: str = "") -> Text:
    """Users' words as they are: neither rich's markup nor a terminal's escape codes take effect."""
    return Text("".join(c if c.isprintable() or c == "\n" else "\N{REPLACEMENT CHARACTER}" for c in str(words)), style)


def complain(message: str) -> None:
    err.print(text("Error: ", "bold red") + text(message))


def failed(error: Exception) -> int:
    """Say what went wrong, and return the exit status."""
    if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):  # a library has wrapped it
        return 130
    if os.environ.get("BEVLENS_DEBUG"):
        traceback.print_exception(error)
    is_known = isinstance(error, InputError | MemoryError | OSError)
    complain(explained(error) + ("" if is_known else " BEVLENS_DEBUG=1 shows where."))
    return 2 if isinstance(error, InputError) and not isinstance(error, ResourceError) else 3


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


def gate_line(checks: Sequence["Check"]) -> str:
    failed = sum(not check.passed for check in checks)
    return f"Gate {'failed' if failed else 'passed'}: {failed or len(checks)} of {len(checks)} checks."


def conclude(document: object, json_path: Path | None, checks: Sequence["Check"], console: Console) -> None:
    """Write the JSON, give the gate's outcome, and exit with 1 if it failed."""
    if json_path:
        write_output(json_path, json.dumps(document, indent=1, allow_nan=False) + "\n")
    failures = "".join(f"\n  {check}" for check in checks if not check.passed)
    if checks:
        outcome = text(f"\n{gate_line(checks)}", "bold red" if failures else "bold green")
        console.print(Text.assemble(outcome, text(failures)), soft_wrap=True)
    if failures:
        raise typer.Exit(1)


def print_metrics(metrics: Mapping[str, float]) -> None:
    shown = [text(f"{terms.title(key)} {terms.shown(key, value)}") for key, value in metrics.items() if value == value]
    for line in _fitting([[metric] for metric in shown], min(out.width, _WIDTH)):
        out.print(Text(_GAP).join(column[0] for column in line))


def print_table(rows: "pd.DataFrame") -> None:
    """In as many parts as the terminal's width needs, so that no number is cut short. Empty columns are left out."""
    rows = rows.dropna(axis=1, how="all")
    names = _column(str(rows.index.name or ""), map(str, rows.index), "left")
    columns = [_column(terms.title(str(k)), (terms.shown(str(k), v) for v in rows[k]), "right") for k in rows]
    for part in _fitting(columns, min(out.width, _WIDTH) - names[0].cell_len - len(_GAP)):
        lines = [Text(_GAP).join(cells) for cells in zip(names, *part, strict=True)]
        out.print(Text("\n").join([Text(), *(line for line in lines if line.plain.strip())]), soft_wrap=True)


def _column(title: str, cells: Iterable[str], align: Literal["left", "right"]) -> list[Text]:
    """Two lines of title, then the cells, all of one width."""
    words = title.split(" ")
    half = len(words) // 2 if len(title) > 9 else 0
    lines = [*(text(" ".join(part), "bold") for part in (words[:half], words[half:])), *map(text, cells)]
    width = max(line.cell_len for line in lines)
    for line in lines:
        line.align(align, width)
    return lines


def _fitting(columns: list[list[Text]], width: int) -> list[list[list[Text]]]:
    parts: list[list[list[Text]]] = []
    room = 0
    for column in columns:
        if column[0].cell_len > room:
            parts.append([])
            room = width
        parts[-1].append(column)
        room -= column[0].cell_len + len(_GAP)
    return parts


def check_outputs(project: "Project", *paths: Path | None) -> None:
    """Call it with all of a command's outputs, before any work is done."""
    outputs.check_outputs(paths, [*project.paths, project.marks])


def write_output(path: Path, content: str | bytes) -> None:
    """Write a file that the user named; "-" is standard output."""
    if path == outputs.STANDARD_OUTPUT:
        sys.stdout.buffer.write(content.encode(errors="replace") if isinstance(content, str) else content)
    else:
        outputs.write(path, content)

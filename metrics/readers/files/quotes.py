"""Quotes in CSV that are never closed. A parser takes all that follows for one cell, and its rows are lost."""

import re
from pathlib import Path

from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.files import read_bytes


def require_closed_quotes(path: Path, separator: str, cells: int, skipped_lines: int) -> None:
    """A cell may span lines if its closing quote ends it, and if those lines are not whole rows of `cells` cells."""
    body = b"\n".join(read_bytes(path).splitlines()[skipped_lines:])
    mark = separator.encode()
    quoted = re.compile(rb'(?<![^\n%b])"((?:[^"]++|"")*+)("?)( *(?:%b|$))?' % (re.escape(mark), re.escape(mark)), re.M)
    line_breaks = 0  # within earlier cells, which a spreadsheet shows in one row
    for cell in (cell for cell in quoted.finditer(body) if b"\n" in cell[1].rstrip()):
        is_closed = cell[2] and cell[3] is not None
        line_end = body.find(b"\n", cell.end(2))
        lines = body[body.rfind(b"\n", 0, cell.start()) + 1 : None if line_end < 0 else line_end].split(b"\n")
        are_rows = all(line.count(mark) >= cells - 1 for line in lines if line.strip())
        if not is_closed or (are_rows and not cell[1].lstrip().startswith((b"[", b"(", b"{"))):
            row = skipped_lines + 1 + body.count(b"\n", 0, cell.start()) - line_breaks
            problem = 'a quote (") opens a cell and is not closed, so later rows would be lost. Close it or remove it.'
            raise InputError(problem, path, row=row)
        line_breaks += cell[1].count(b"\n")

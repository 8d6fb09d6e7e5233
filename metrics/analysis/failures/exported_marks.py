"""Reading marks that bevlens has exported, also after a trip through a spreadsheet."""

import re
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from bevlens.metrics.analysis.failures.identity import Identity
from bevlens.metrics.analysis.failures.marks import time_text
from bevlens.metrics.analysis.failures.review import UNNAMED, VERDICTS, Change, Mark
from bevlens.metrics.analysis.table_files import as_typed
from bevlens.metrics.readers.files.sheet_files import read_sheet
from bevlens.metrics.readers.files.sheets import Sheet, Vocabulary
from bevlens.metrics.runtime import limits
from bevlens.metrics.scoring.task import SIDES

ROWS = limits.Limit(1_000_000, "marks in one file")
_GEOMETRY = re.compile(r"(\w+=(-?\d+\.\d{4}|nan)( |$))+")
_NEEDED = ("task", "frame", "side", "class", "geometry", "verdict", "marked_at")
_ALL = (*_NEEDED, "scene", "note", "file", "row", "reviewer")
_COLUMNS = Vocabulary(dict.fromkeys(_ALL, ()), text=_ALL)


def read_marks(path: Path) -> list[Change]:
    sheet = read_sheet(path, _COLUMNS)
    sheet.require(_NEEDED, "Exported marks")
    ROWS.check(len(sheet), path)
    columns = [sheet.text(name).to_pylist() if name in sheet.columns else [""] * len(sheet) for name in _ALL]
    rows = (dict(zip(_ALL, map(as_typed, cells), strict=True)) for cells in zip(*columns, strict=True))
    numbers = np.nan_to_num(sheet.numbers("row")).clip(0, 2**31) if "row" in sheet.columns else np.zeros(len(sheet))
    return [_change(sheet, index, cells, int(numbers[index])) for index, cells in enumerate(rows)]


def _change(sheet: Sheet, index: int, cells: dict[str, str], row: int) -> Change:
    for name in ("task", "frame", "class", "geometry"):
        if not cells[name]:
            raise sheet.error(index, name, "the cell is empty.")
    side = next((each for each in SIDES if each == cells["side"].casefold()), None)
    if side is None:
        raise sheet.error(index, "side", f"found {cells['side']!r}; it must be {' or '.join(SIDES)}.")
    verdict = " ".join(cells["verdict"].casefold().split())
    if verdict and verdict not in VERDICTS:
        raise sheet.error(index, "verdict", f"found {cells['verdict']!r}; it must be one of {', '.join(VERDICTS)}.")
    try:
        moment = datetime.fromisoformat(cells["marked_at"])
        marked_at = time_text(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    except (ValueError, OverflowError):
        problem = f"found {cells['marked_at']!r}; it must be a time such as 2027-01-31T09:30:00+00:00."
        raise sheet.error(index, "marked_at", problem) from None
    task, geometry = cells["task"].casefold(), " ".join(cells["geometry"].casefold().split())
    if not _GEOMETRY.fullmatch(geometry):
        raise sheet.error(index, "geometry", f"found {geometry[:60]!r}; it must stay as it was exported.")
    return Change(
        Identity(task, cells["scene"], cells["frame"], side, cells["class"], geometry),
        Mark(verdict, cells["note"]),
        cells["file"],
        row,
        marked_at,
        cells["reviewer"] or UNNAMED,
    )

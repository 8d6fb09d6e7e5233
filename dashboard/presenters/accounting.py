"""What became of each side's rows, in words. The commands use this too, so it imports no charts."""

from collections.abc import Iterator

from bevlens.dashboard.presenters.tasks import GRID_STYLES, LAYER_STYLES
from bevlens.metrics.scoring.task import RowCount, Sides


def left_out_text(rows: RowCount) -> str:
    """Such as "under the score threshold (12); a crowd (3)", the commonest reason first."""
    return "; ".join(f"{reason} ({count:,})" for reason, count in _commonest_first(rows))


def counted_unit(task: str) -> str:
    return "frames" if task in GRID_STYLES | LAYER_STYLES else "rows"


def row_lines(task: str, rows: Sides[RowCount]) -> Iterator[str]:
    for side, own in (("Labels", rows.labels), ("Predictions", rows.predictions)):
        more = ", and left out:" if own.left_out else ""
        yield f"{side}: {own.read:,} {counted_unit(task)} read, {own.scored:,} scored{more}"
        yield from (f"{count:>10,}  {reason}" for reason, count in _commonest_first(own))


def _commonest_first(rows: RowCount) -> list[tuple[str, int]]:
    return sorted(rows.left_out.items(), key=lambda each: -each[1])

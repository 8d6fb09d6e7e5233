"""From a weak spot to its cases: the class, slice or cause to which "Side by side" is narrowed."""

from bevlens.dashboard import terms
from bevlens.dashboard.view import View
from bevlens.metrics.analysis.bootstrap.differences import Differences
from bevlens.metrics.analysis.changes import CAUSE, CLASS, Condition


def open_cases(view: View, condition: Condition | None) -> None:
    """Call it from a callback."""
    for key, value in {"compare": "frames", "where": condition, "changed": None, "change": None}.items():
        view.state.set(key, value)


def chosen(view: View, differences: Differences) -> tuple[Condition, str] | tuple[None, None]:
    """The condition and its title, if this task has it."""
    where = view.state.get("where", None, Condition)
    if where is None:
        return None, None
    if where.dimension == CLASS and where.bin in differences.classes.index:
        return where, f"Class: {where.bin}"
    if where.dimension == CAUSE and where.bin in differences.causes.index:
        return where, f"Cause: {terms.cause_title(where.bin)}"
    if where.dimension in differences.dimensions and where.bin in differences.baseline.dimensions[where.dimension].bins:
        return where, f"{differences.dimensions[where.dimension]}: {where.bin}"
    return None, None

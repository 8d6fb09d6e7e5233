"""The one exception that bad input raises."""

from collections.abc import Sequence
from pathlib import Path


class InputError(ValueError):
    """Something a user gave cannot be used. The message says where, what, and what to do."""

    def __init__(
        self,
        problem: str,
        path: Path | str | None = None,
        *,
        frame: object = None,
        row: object = None,
        field: object = None,
    ) -> None:
        places = {"frame": frame, "row": row, "field": field}
        where = [str(path)] if path else []
        where += [f"{name} {place}" for name, place in places.items() if place is not None]
        super().__init__(f"{', '.join(where)}: {problem}" if where else problem)


def some_of(names: Sequence[object], most: int = 5) -> str:
    """The first few names, for a message."""
    shown = ", ".join(str(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"

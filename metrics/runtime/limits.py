"""How large an input may be. Each limit is far above real use; past it bevlens refuses at once."""

from pathlib import Path
from typing import NamedTuple

from bevlens.metrics.runtime.errors import InputError


class Limit(NamedTuple):
    most: int
    what: str

    def check(self, found: int, path: Path | str | None = None, *, frame: object = None, row: object = None) -> None:
        if found > self.most:
            raise InputError(f"{found:,} {self.what}; the limit is {self.most:,}.", path, frame=frame, row=row)


FILE_BYTES = Limit(16 * 2**30, "bytes in one file")
UNPACKED_BYTES = Limit(8 * 2**30, "bytes when unpacked")
OBJECTS_PER_FRAME = Limit(20_000, "objects in one frame")
CLASSES = Limit(5_000, "classes")
POINTS_PER_LINE = Limit(20_000, "points in one line")
GRID_CELLS = Limit(2**27, "cells in one grid")
PAIRS = Limit(200_000_000, "pairs of objects close enough to compare")
LARGEST_COORDINATE = 1e9

"""Where a table came from, and what its format implies."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bevlens.metrics.runtime.disk_cache import NO_CACHE, CacheKey


@dataclass(frozen=True)
class Origin:
    path: Path
    format: str
    task: str
    protocol: str | None = None  # the benchmark that these labels imply
    lists_frames: bool = False  # the format names every frame, so a frame that it lacks is unlabelled, not empty
    holds_splits: bool = False  # labels hold more than one split, so only predicted frames are scored
    file_pattern: str = ""  # for a folder: the file of an object, such as "{frame}.txt" or "{scene}.txt"
    field_names: Mapping[str, str] = field(default_factory=dict)  # the format's own word for a column
    warnings: tuple[str, ...] = ()
    left_out: Mapping[str, int] = field(default_factory=dict)  # rows of the file that are not in the table, by reason
    z_is_floor: bool = False  # the format gives each box's floor, and the reader lifted it by half its height
    cache_key: CacheKey = NO_CACHE  # for results derived from the table as it was read
    only_scenes: tuple[str, ...] = ()  # if the rows of the others were not read
    shards: tuple[tuple[int, Path], ...] = ()  # how many rows lie before each file of a folder, and that file

    def place_of(self, row: int) -> tuple[Path, int]:
        """For a row of a folder of shards, which are numbered through: its file, and its row there."""
        before, file = self.shards[bisect_left(self.shards, row, key=lambda shard: shard[0]) - 1]
        return file, row - before

    def file_of(self, frame: str, scene: str) -> Path:
        return self.path / self.file_pattern.format(frame=frame, scene=scene)

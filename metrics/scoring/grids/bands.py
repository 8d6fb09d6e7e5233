"""Range bands of 5 m, and counts that are kept by band so that a range becomes a sum."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from bevlens.metrics.data.arrays import Ints
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.grids import GridLayout

BAND_M = 5.0
MOST_BANDS = 40  # the last holds all that is further away
MOST_COUNTERS = 2**24


class BandCounts(NamedTuple):
    """Counts by band for each part of a data set: its frames if there is room, else its scenes, else all as one."""

    frames: Ints  # those counted
    part: Ints  # of each of them
    counts: Ints  # (parts, bands, ...)

    @classmethod
    def zeros(cls, frames: Frames, counted: Ints, shape: tuple[int, ...]) -> Self:
        """`shape` is that of one frame's counts, which starts with the bands."""
        room = MOST_COUNTERS // int(np.prod(shape))
        if len(frames) <= room:
            return cls(counted, np.arange(len(counted)), np.zeros((len(counted), *shape), np.int32))
        scenes, part = np.unique(frames.scene_index[counted] * (len(frames.scenes) <= room), return_inverse=True)
        return cls(counted, part, np.zeros((len(scenes), *shape), np.int64))

    def add(self, place: int, counts: Ints) -> None:
        """The counts of the frame at this place among those counted."""
        self.counts[self.part[place]] += counts

    def within(self, bands: slice, group: Ints) -> tuple[Ints, Ints] | None:
        """A frame of each part, and the parts' counts in these bands. None if a part's frames differ in `group`."""
        first = self.frames[np.unique(self.part, return_index=True)[1]]
        if (group[self.frames] != group[first][self.part]).any():
            return None
        return first, self.counts[:, bands].sum(axis=1)


def joined(pieces: Sequence[BandCounts | None]) -> BandCounts | None:
    """The counts of several runs of frames as one."""
    held = [each for each in pieces if each]
    if len(held) < 2:
        return held[0] if held else None
    frames, parts, counts = zip(*held, strict=True)
    starts = np.cumsum([0, *map(len, counts)])
    parts = tuple(part + start for part, start in zip(parts, starts, strict=False))
    return BandCounts(*map(np.concatenate, (frames, parts, counts)))


def range_bands(layout: GridLayout) -> Ints:
    """(x, y): each column's band."""
    squared = (layout.columns_xy**2).sum(axis=-1)
    return np.asarray(np.searchsorted((BAND_M * np.arange(1, MOST_BANDS)) ** 2, squared, "right"), np.int8)


def bands_within(range_m: tuple[float, float] | None, furthest_m: float) -> slice | None:
    """The bands that make up a range, or None if it cuts through one."""
    near, far = (metres / BAND_M for metres in range_m or (0, np.inf))
    edges = range(MOST_BANDS)
    if near in edges and far * BAND_M > furthest_m:
        return slice(int(near), None)
    return slice(int(near), int(far)) if near in edges and far in edges else None

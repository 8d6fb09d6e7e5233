"""The part of a data set that is scored. It applies to labels and predictions alike, before matching."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from bevlens.metrics.data.arrays import Bools, Floats
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.runtime.errors import InputError, some_of

Names: TypeAlias = str | Iterable[str | int]


@dataclass(frozen=True, init=False)
class Subset:
    """Scenes, frames and classes are each one name or any collection of names. Nothing given means all."""

    scenes: tuple[str, ...] = ()
    frames: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    range_m: tuple[float, float] | None = None  # from the first, up to but not including the second
    sector_deg: tuple[float, float] | None = None  # anticlockwise from the first to the second; 0 is ahead

    def __init__(
        self,
        scenes: Names = (),
        frames: Names = (),
        classes: Names = (),
        range_m: Iterable[float] | None = None,
        sector_deg: Iterable[float] | None = None,
    ) -> None:
        vars(self).update(scenes=_names(scenes), frames=_names(frames), classes=_names(classes))
        vars(self).update(range_m=_bounds(range_m, "range_m"), sector_deg=_bounds(sector_deg, "sector_deg"))
        self.__post_init__()

    def __post_init__(self) -> None:
        """msgspec calls this too, though not `__init__`, when it reads [subset] from bevlens.toml."""
        if self.range_m and not 0 <= self.range_m[0] < self.range_m[1]:
            raise InputError("a range runs from 0 or more to a greater distance, such as 30 or 30:50.")
        if self.sector_deg and not 0 < abs(self.sector_deg[1] - self.sector_deg[0]) <= 360:
            raise InputError("a sector is two different angles in degrees, such as -35:35.")

    def __bool__(self) -> bool:
        return self != Subset()

    def __str__(self) -> str:
        named = {"scenes": self.scenes, "frames": self.frames, "classes": self.classes}
        parts = [f"{kind} {some_of(names)}" for kind, names in named.items() if names]
        if self.range_m:
            parts.append("range {:g} to {:g} m".format(*self.range_m))
        if self.sector_deg:
            parts.append("sector {:g}° to {:g}°".format(*self.sector_deg))
        return "; ".join(parts) or "everything"

    @property
    def is_by_place(self) -> bool:
        return bool(self.range_m or self.sector_deg)

    def keeps(self, objects: Objects, ego_xy: Floats | None = None) -> Bools:
        """The objects in the subset. Range and sector apply only if their positions are given."""
        kept = self.keeps_frames(objects.frames)[objects.frame] & self.keeps_classes(objects.classes)[objects.cls]
        return kept & self.keeps_positions(ego_xy) if ego_xy is not None and self.is_by_place else kept

    def keeps_frames(self, frames: Frames) -> Bools:
        kept = np.ones(len(frames), bool)
        if self.scenes:
            kept &= _among(frames.scene, self.scenes)
        if self.frames:
            kept &= _among(frames.ids, self.frames) | _among(frames.names, self.frames)
        return kept

    def keeps_classes(self, classes: Sequence[str]) -> Bools:
        wanted = [name.casefold() for name in self.classes]
        return np.array([not wanted or name.casefold() in wanted for name in classes], bool)

    def keeps_positions(self, ego_xy: Floats) -> Bools:
        """`ego_xy` is (..., 2)."""
        x, y = ego_xy[..., 0], ego_xy[..., 1]
        kept = np.ones(x.shape, bool)
        if self.range_m:
            squared = x * x + y * y
            near, far = self.range_m
            kept &= (squared >= near * near) & (squared < far * far)
        if self.sector_deg:
            start, stop = self.sector_deg
            kept &= (np.degrees(np.arctan2(y, x)) - start) % 360 <= ((stop - start) % 360 or 360)
        return kept


def _names(given: Names | None) -> tuple[str, ...]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        return () if given in (None, "") else (str(given),)
    return tuple(sorted(map(str, given)) if isinstance(given, set | frozenset) else map(str, given))


def _bounds(given: Iterable[float] | None, name: str) -> tuple[float, float] | None:
    if given is None:
        return None
    try:
        start, stop = np.asarray(given if isinstance(given, str) else list(given), float).tolist()
        return float(start), float(stop)
    except (TypeError, ValueError):
        raise InputError(f"found {given!r}; it must be two numbers, such as (0, 30).", field=name) from None


def _among(names: Iterable[str], wanted: Sequence[str]) -> Bools:
    lookup = set(wanted)
    return np.array([name in lookup for name in names], bool)


EVERYTHING = Subset()

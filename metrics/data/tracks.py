"""Tracked objects on a road or in an image: a row per object and frame. `extra["track"]` holds the identity."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Column, Floats, Ints
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.objects import Objects

FOOT_M = 0.3048
NGSIM_FPS = 10.0
ANY_CLASS = "any class"


@dataclass(frozen=True, eq=False, kw_only=True)
class Tracks(Objects):
    """On a road, an object's class is the lane that its track mostly keeps to."""

    along_m: Floats | None = None  # of the front, along a road
    lane: Ints | None = None
    corners: Floats | None = None  # (n, 4) left, top, right, bottom: pixels, or a footprint on the road in metres

    def check(self) -> None:
        super().check()
        if self.along_m is not None:
            self.require_numbers(self.along_m, ["along_m"])
        if self.corners is not None:
            self.require_numbers(self.corners, ["left", "top", "width", "height"])
            for side, name in zip((self.corners[:, 2:] - self.corners[:, :2]).T, ("width", "height"), strict=True):
                self.require(side >= 0, side, name, "0 or more")
        if (twice := first_repeat(self.frame, self.extra["track"])) is not None:
            raise self.error(twice, "track", f"{self.extra['track'][twice]} is in this frame twice. Keep one row.")


def first_repeat(group: Ints, track: Column) -> int | None:
    """The first object whose track id was already used in its group."""
    code, ids = pd.factorize(track)
    keys = pd.Index(group.astype(np.int64) * len(ids) + code)
    return None if keys.is_unique else int(keys.duplicated().argmax())


def numbered_frames(number: Ints, scene: Ints, scenes: list[str]) -> tuple[Frames, Ints]:
    """The frames that these objects lie in, scene by scene in order of time, and each object's position there."""
    span = int(number.max(initial=0)) + 1
    frame, keys = pd.factorize(scene.astype(np.int64) * span + number, sort=True)
    return Frames.of((keys % span).tolist(), np.array(scenes, object)[keys // span]), frame.astype(np.int32)

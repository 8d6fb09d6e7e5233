"""Where a data set's lidar sweeps and camera images are, and how each sensor was placed."""

from pathlib import Path
from typing import NamedTuple

from bevlens.metrics.data.arrays import Floats, Strings


class Captures(NamedTuple):
    """A row per sensor file. The files need not exist."""

    root: Path
    frame_id: Strings
    channel: Strings
    file: Strings  # relative to `root`, as the data set gives it
    world_from_sensor: Floats  # (n, 4, 4)
    intrinsic: Floats  # (n, 3, 3); zero for a lidar

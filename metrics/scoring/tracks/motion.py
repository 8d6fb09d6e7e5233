"""Where tracked objects are, and how they move."""

import numpy as np

from bevlens.metrics.data.arrays import Bools, Floats, Ints, ratio
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.tracks import FOOT_M, Tracks

# The customary bound in studies of NGSIM. Only an emergency stop passes it; far more often it is noise.
IMPOSSIBLE_MPS2 = 10 * FOOT_M


def places(objects: Boxes | Tracks) -> Floats:
    """(n, 2): x and y in the ego frame; or along the road and the lane; or the middle of a box in pixels."""
    if isinstance(objects, Boxes):
        return objects.ego_xy
    if objects.along_m is not None:
        return np.column_stack([objects.along_m, np.zeros(len(objects)) if objects.lane is None else objects.lane])
    assert objects.corners is not None
    middles: Floats = (objects.corners[:, :2] + objects.corners[:, 2:]) / 2
    return middles


def motion(track: Ints, time: Floats, position: Floats) -> tuple[Floats, Floats]:
    """Speed and acceleration by plain differences, for points (n, axes) that come track by track in order of time.

    Nothing is smoothed, since jitter is what they should show. Along a single axis speed has a sign.
    """
    if not len(track):
        return time, time
    step = np.where(np.diff(track) == 0, np.diff(time), np.nan)
    velocity = ratio(np.diff(position, axis=0), step[:, None])
    speed = velocity[:, 0] if position.shape[1] == 1 else np.linalg.norm(velocity, axis=1)
    acceleration = ratio(np.diff(speed), (step[1:] + step[:-1]) / 2)
    return np.append(np.nan, speed), np.r_[np.nan, acceleration, np.nan][: len(track)]


def is_impossible(acceleration_mps2: Floats) -> Bools:
    # Rounded, so that exactly 10 ft/s² stays possible after the change of unit.
    return np.abs(acceleration_mps2).round(6) > IMPOSSIBLE_MPS2

"""Frames for formats in which every object names its log and its timestamp."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Ints
from bevlens.metrics.data.frames import Frames


def logged_frames(log: Ints, log_names: Sequence[str], timestamp: Ints, tick_s: float) -> tuple[Frames, Ints]:
    """The frames, by log name and then time, and each object's position among them."""
    names, rank = np.unique(np.array(log_names, object), return_inverse=True)
    tick, ticks = pd.factorize(timestamp, sort=True)
    frame, keys = pd.factorize(rank[log] * len(ticks) + tick, sort=True)
    scene, moment = np.divmod(keys, max(len(ticks), 1))
    frames = Frames.of(ticks[moment].tolist(), names[scene], extra={"time": ticks[moment] * tick_s})
    return frames, frame.astype(np.int32)

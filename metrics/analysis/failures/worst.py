"""The frames and scenes with the worst mistakes. Each takes a row per frame, whose last column says how bad it is."""

import pandas as pd

from bevlens.metrics.data.frames import Frames


def worst_frames(by_frame: pd.DataFrame) -> pd.DataFrame:
    """Those with any mistake, the worst first. The index keeps each row's position."""
    ranked = by_frame.sort_values([by_frame.columns[-1], "fn"], ascending=False, kind="stable")
    return ranked[(ranked > 0).any(axis=1)]


def worst_scenes(by_frame: pd.DataFrame, frames: Frames) -> pd.DataFrame:
    """By the mean over a scene's frames, so that length does not count. The index is the position in `scenes`."""
    return worst_frames(by_frame.groupby(frames.scene_index).mean())

"""The failures of a tracker: missed and false trajectories, and identity switches."""

import numpy as np
import pandas as pd

from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.scoring.task import Side, Sides
from bevlens.metrics.scoring.tracks.points import TrackPoints

MOSTLY_LOST = 0.2  # the share of its frames under which a track in pixels counts as unmatched, as in MOTChallenge


@memoized(2)
def unmatched_tracks(points: TrackPoints, side: Side) -> pd.DataFrame:
    """The longest first: each `track`, its number of `frames`, and the `row` of the object in its middle."""
    result, counted = points.result, points.counted.of(side)
    tracks = result.task.identities.of(side)
    lengths = tracks.lengths(counted)
    if whole := result.whole:
        couples = Sides(whole.candidates.prediction, whole.candidates.label)
        is_matched = np.isin(np.arange(len(tracks)), couples.of(side)[whole.matched])
    else:
        assert result.by_frame is not None
        couples = Sides(result.by_frame.pairs.prediction, result.by_frame.pairs.label)
        found = np.bincount(tracks.track[couples.of(side)[result.by_frame.matched]], minlength=len(tracks))
        is_matched = found >= MOSTLY_LOST * lengths
    failed = np.flatnonzero((lengths > 0) & ~is_matched)
    middle = tracks.in_order[counted[tracks.in_order]][(np.cumsum(lengths) - (lengths + 1) // 2)[failed]]
    table = pd.DataFrame({"track": failed, "frames": lengths[failed], "row": middle})
    return table.sort_values("frames", ascending=False, kind="stable", ignore_index=True)

"""The usual mistakes in files of tracks: the unit, the columns of a box, and where lanes and frames count from."""

from itertools import product
from typing import Any

import numpy as np

from bevlens.metrics.analysis.checks.findings import LEAST_GAIN, OWN_MERIT, Checked, Finding, judged
from bevlens.metrics.data.arrays import Bools
from bevlens.metrics.data.tracks import Tracks
from bevlens.metrics.readers.conventions import AS_READ
from bevlens.metrics.readers.images.columns import BOX_FORMATS
from bevlens.metrics.readers.tracks.conventions import TrackConventions, applicable, converted
from bevlens.metrics.scoring.tracks.task import TrackTask, track_task

Conventions = dict[str, Any]

_MOST_LABELS, _MOST_FRAMES = 5_000, 300
_FEWEST_LABELS = 10
_TRIED = {
    "unit": "feet or metres",
    "box_format": "corners or sizes",
    "lane_offset": "lanes counted from 0 or 1",
    "frame_offset": "frames counted from 0 or 1",
}


def check(task: TrackTask) -> Checked:
    """Tracks that come from 3D boxes are checked as boxes."""
    if not isinstance(task.labels, Tracks) or len(task.labels) < _FEWEST_LABELS or not len(task.predictions):
        return Checked()
    written, declared = task.predictions.context[AS_READ]
    labels, written = _sample(task.labels, written)
    if not len(written):
        return Checked()
    keys = [key for key in applicable(written) if key in applicable(labels)]
    tried = tuple(_TRIED[key] for key in keys)

    def fit(changes: Conventions) -> float:
        predictions = converted(written, {**declared, **changes})
        if predictions.corners is not None and (predictions.corners[:, 2:] < predictions.corners[:, :2]).any():
            return 0.0
        return float(np.nan_to_num(track_task(labels, predictions, task.rules).score().summary()[task.headline]))

    before = fit({})
    if before > 1 - LEAST_GAIN:
        return Checked(tried)
    best: Conventions = {}
    after = before
    for changes in _corrections(TrackConventions(**declared), keys):
        if (value := fit(changes)) > after + OWN_MERIT:
            best, after = changes, value
    metric = task.headline.upper() + (", on a sample," if len(labels) < len(task.labels) else "")
    return judged(tried, Finding(task.name, _mistake(best), best), metric, before, after)


def _sample(labels: Tracks, written: Tracks) -> tuple[Tracks, Tracks]:
    """A run of frames from the middle of the predicted ones, since a track needs its neighbours in time."""
    frame = labels.frames.locate(written.frames)
    per_frame = np.bincount(labels.frame, minlength=len(labels.frames))
    count = min(_MOST_FRAMES, max(20, int(_MOST_LABELS / per_frame[per_frame > 0].mean())))
    middle = int(np.median(frame[written.frame]))
    chosen = np.zeros(len(labels.frames), bool)
    chosen[np.clip(middle - count // 2, 0, max(len(chosen) - count, 0)) :][:count] = True

    def within(tracks: Tracks, kept: Bools) -> Tracks:
        return tracks.on_frames(tracks.frames[kept], np.where(kept, np.cumsum(kept) - 1, -1).astype(np.int32))

    return within(labels, chosen), within(written, np.append(chosen, False)[frame])


def _corrections(now: TrackConventions, keys: list[str]) -> list[Conventions]:
    """Every mix of other conventions, the plainest first."""
    others: dict[str, list[str | int]] = {
        "unit": ["metres" if now.unit == "feet" else "feet"],
        "box_format": [each for each in BOX_FORMATS if each != now.box_format],
        "lane_offset": [now.lane_offset + 1, now.lane_offset - 1],
        "frame_offset": [now.frame_offset + 1, now.frame_offset - 1],
    }
    mixes = product(*([None, *others[key]] for key in keys))
    changes = [{key: value for key, value in zip(keys, mix, strict=True) if value is not None} for mix in mixes]
    return sorted(filter(None, changes), key=len)


def _mistake(fixes: Conventions) -> str:
    wording = {
        "unit": "to be in {}",
        "box_format": "to be written as {}",
        "lane_offset": "to need {:+} on each lane number",
        "frame_offset": "to need {:+} on each frame number",
    }
    parts = [wording[key].format(BOX_FORMATS.get(value, value)) for key, value in fixes.items()]
    return f"The predicted tracks seem {' and '.join(parts)}"

"""The thresholds of tracks, and the window of time that a long recording is seen through."""

from typing import Any

import numpy as np

from bevlens.dashboard.components.sliders import Slider, closeness_scale, sliders
from bevlens.dashboard.view import View
from bevlens.metrics.data.tracks import FOOT_M
from bevlens.metrics.scoring.tracks.task import TrackTask

# Most of a good tracker's errors lie below 5 ft, so the steps are finest there.
MAE_STOPS_M = tuple((FOOT_M * np.r_[np.arange(1, 50) / 10, np.arange(10, 30) / 2, 15:31]).round(6).tolist())


def track_sliders(task: TrackTask, options: dict[str, Any]) -> list[Slider]:
    group = []
    if task.has_trajectories:
        mae, overlap = options["mae"], options["overlap"]
        text, explanation = f"< {mae:.2f} m, {mae / FOOT_M:.1f} ft", "Over the frames that both trajectories have."
        group.append(Slider("tracks.mae", "Mean error", mae, text=text, help=explanation, stops=MAE_STOPS_M))
        explanation = "The share of a labelled trajectory's frames that its match must have too."
        text = f"≥ {overlap:.0%}" if overlap else "any"
        group.append(Slider("tracks.overlap", "Time overlap", overlap, text=text, help=explanation))
    if task.closeness:
        measure = task.closeness[options["measure"]].measure
        threshold = options[measure.kind]
        scale = closeness_scale(measure, threshold)
        text = f"{'≥' if measure.is_overlap else '≤'} {threshold:.2f}{measure.unit}"
        explanation = "How close two boxes must be in a frame, for MOTA, IDF1 and the identity switches."
        per_frame = Slider(f"tracks.{measure.kind}", measure.title, threshold, *scale, text=text, help=explanation)
        group.insert(len(group) if task.is_road else 0, per_frame)
    return group


def window(view: View, key: str, first: float, last: float, length: float, unit: str) -> tuple[float, float]:
    """The part of `first` to `last` that is shown. A slider moves it, unless nearly all of it fits."""
    if last - first <= 1.5 * length:
        return first, last
    start = float(np.clip(view.state.get(key, float(first)), first, last - length))
    text = f"{start:,.0f} to {start + length:,.0f} {unit}".strip()
    starts = np.append(np.arange(first, last - length, max(length / 8, (last - first) / 2000)), last - length)
    sliders(view, key, [Slider(key, "Shown", start, text=text, stops=starts.round(3).tolist())])
    return start, start + length

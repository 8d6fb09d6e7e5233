"""The controls that both views of the Tracks page use."""

import numpy as np

from bevlens.dashboard.components import widgets
from bevlens.dashboard.components.sliders import sliders
from bevlens.dashboard.controls import Slider
from bevlens.dashboard.view import View
from bevlens.metrics.data.arrays import Bools
from bevlens.metrics.scoring.tracks.points import TrackPoints


def scene_frames(view: View, points: TrackPoints) -> Bools:
    """The frames of the scene that the viewer chooses."""
    frames = points.result.task.frames
    scenes = [name for name in frames.scenes if name in (view.subset.scenes or frames.scenes)]
    scenes = scenes or list(frames.scenes[:1]) or [""]
    if len(scenes) > 1:
        scenes = [widgets.select(view.state, "recording", "Scene", scenes, label_visibility="collapsed", width=190)]
    chosen: Bools = frames.scene == scenes[0]
    return chosen


def window(view: View, key: str, first: float, last: float, length: float, unit: str) -> tuple[float, float]:
    """The part of `first` to `last` that is shown. A slider moves it, unless nearly all of it fits."""
    if last - first <= 1.5 * length:
        return first, last
    start = float(np.clip(view.state.get(key, float(first)), first, last - length))
    text = f"{start:,.0f} to {start + length:,.0f} {unit}".strip()
    starts = np.append(np.arange(first, last - length, max(length / 8, (last - first) / 2000)), last - length)
    sliders(view, key, [Slider(key, "Shown", start, text=text, stops=starts.round(3).tolist())])
    return start, start + length

"""For the Scene page: where each predicted track has been, and which labels change partner in this frame."""

import numpy as np

from bevlens.dashboard.charts.scene.drawing import EMPTY_PATH, Drawing, on_screen
from bevlens.dashboard.charts.style import ACCENT, INK, faded, path
from bevlens.metrics.scoring.tracks.points import TrackPoints

TRAIL_FRAMES = 8
UNPOSED_TRAIL_FRAMES = 3  # without ego poses a turn sweeps every trail round, so they are kept short
SWITCH_COLOUR = INK
_DIAMOND_M = 4.5 * np.array([[1, 0], [0, 1], [-1, 0], [0, -1], [1, 0]])


def trails(points: TrackPoints, frame: int) -> Drawing:
    """`frame` is a position in the task's frames. A switch is a diamond around its label."""
    switches = points.result.switches.loc[lambda table: table["frame"] == frame]
    diamonds = [centre + _DIAMOND_M for centre in on_screen(switches[["x", "y"]].to_numpy(float))]
    targets = [
        {"id": ["boxes", "label", label], "text": f"identity switch: {old} to {new}", "points": diamond.round(2)}
        for (label, old, new), diamond in zip(switches[["label", "old", "new"]].to_numpy(), diamonds, strict=True)
    ]
    length = UNPOSED_TRAIL_FRAMES if points.result.task.frames.world_from_ego is None else TRAIL_FRAMES
    strokes = [on_screen(trail) for trail in points.trails(frame, length)]
    shapes = [
        {"type": "path", "path": path(strokes) or EMPTY_PATH, "line": {"color": faded(ACCENT, 0.55), "width": 1.5}},
        {"type": "path", "path": path(diamonds) or EMPTY_PATH, "line": {"color": SWITCH_COLOUR, "width": 2}},
    ]
    return Drawing(shapes, targets)

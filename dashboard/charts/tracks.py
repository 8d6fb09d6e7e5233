"""Tracks over time: a time-distance diagram, one track's error, speed and acceleration, and trails on the scene."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from bevlens.dashboard.charts.scene.drawing import Drawing, on_screen, stroked
from bevlens.dashboard.charts.style import (
    ACCENT,
    HALO,
    INK,
    MUTED,
    OUTCOME_COLOURS,
    OUTCOME_DASHES,
    OUTCOME_NAMES,
    PAGE,
    Chart,
    Spec,
    axis,
    dot_trace,
    faded,
    line_trace,
    make_chart,
)
from bevlens.metrics import Outcome, Side
from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.scoring.task import SIDES, Sides, other_side
from bevlens.metrics.scoring.tracks.motion import IMPOSSIBLE_MPS2
from bevlens.metrics.scoring.tracks.points import TrackPoints

IMPOSSIBLE_COLOUR = OUTCOME_COLOURS[Outcome.FP]
MOST_POINTS = 6_000  # of each side; a browser draws more than that slowly
TARGET_POINTS = 40
TRAIL_FRAMES = 8
UNPOSED_TRAIL_FRAMES = 3  # without ego poses a turn sweeps every trail round, so they are kept short
SWITCH_COLOUR = INK
_DIAMOND_M = 4.5 * np.array([[1, 0], [0, 1], [-1, 0], [0, -1], [1, 0]])


def strokes(points: pd.DataFrame, value: str, *, by: Sequence[str] = ("track",)) -> Iterator[tuple[int, Floats]]:
    """Each unbroken run of points: where it starts in the table, and its times and values, thinned if need be."""
    xy, every = points[["time", value]].to_numpy(float).round(3), 1 + len(points) // MOST_POINTS
    is_new = (points[list(by)].diff() != 0).any(axis=1) | (points["step"].diff() != 1)
    starts = np.flatnonzero(is_new)
    kept = np.flatnonzero(is_new | is_new.shift(-1, fill_value=True) | (np.arange(len(points)) % every == 0))
    return zip(starts.tolist(), np.split(xy[kept], np.searchsorted(kept, starts[1:])), strict=False)


def lines(runs: Sequence[Floats], **line: object) -> Spec:
    """Many runs as one trace."""
    gap = np.full((1, 2), np.nan)
    x, y = np.concatenate([gap, *(part for run in runs for part in (run, gap))]).T
    return {"x": x, "y": y, "mode": "lines", "line": line, "hoverinfo": "skip"}


def dots(xy: Floats, **marker: object) -> Spec:
    return dot_trace(xy[:, 0], xy[:, 1], **marker) | {"hoverinfo": "skip"}


def time_distance(
    points: TrackPoints, shown: Sides[pd.DataFrame], span: Sequence[float], selected: tuple[Side, int] | None
) -> Chart:
    """`shown` holds the points of both sides. Labels are broad bands; a target's id is [side, track]."""
    task, traces, targets = points.result.task, [], list[Spec]()
    if selected:
        chosen = shown.of(selected[0]).loc[lambda table: table["track"] == selected[1]]
        traces.append(lines([run for _, run in strokes(chosen, "x")], color=faded(HALO, 0.5), width=11))
    for side in reversed(SIDES):
        table = shown.of(side)
        outcome = table["outcome"].to_numpy()
        runs = list(strokes(table, "x", by=("track", "outcome")))
        for kind in (Outcome.TP, Outcome.FN if side == "label" else Outcome.FP):
            traces += _styled([run for start, run in runs if outcome[start] == kind.value], side, kind)
        targets += _targets(points, side, table)
    switched = shown.labels.loc[lambda table: table["row"].isin(points.result.switches["label"]), ["time", "x"]]
    edge = {"color": PAGE, "width": 1}
    traces.append(dots(switched.to_numpy(float), symbol="diamond", size=9, color=SWITCH_COLOUR, line=edge))
    distance = "Along the road (m)" if task.is_road else "Ahead (m)" if task.is_from_boxes else "Across the image (px)"
    return make_chart(
        traces,
        xaxis=axis(time_title(points), range=list(span), fixedrange=False),
        yaxis=axis(distance, fixedrange=False),
        dragmode="zoom",
        meta={"targets": targets},
    )


def _targets(points: TrackPoints, side: Side, table: pd.DataFrame) -> Iterator[Spec]:
    """One for each track, however often it breaks."""
    xy, is_found = table[["time", "x"]].to_numpy(float).round(3), table["outcome"].to_numpy() == Outcome.TP.value
    tracks, failure = table["track"].to_numpy(), OUTCOME_NAMES[Outcome.FN if side == "label" else Outcome.FP]
    for rows in table.groupby("track").indices.values():
        track, found = int(tracks[rows[0]]), np.count_nonzero(is_found[rows])
        outcome = "TP" if found == len(rows) else f"{found:,} TP, {len(rows) - found:,} {failure}" if found else failure
        corners = xy[rows[np.linspace(0, len(rows) - 1, min(len(rows), TARGET_POINTS)).astype(int)]]
        yield {"id": [side, track], "text": f"{track_name(points, side, track)} · {outcome}", "points": corners}


def track_name(points: TrackPoints, side: Side, track: int) -> str:
    task = points.result.task
    tracks = task.identities.of(side)
    kind = "vehicle" if task.is_road else task.labels.classes[tracks.cls[track]]
    return f"{Sides('Predicted', 'Labelled').of(side)} {kind} {tracks.ids[track]}"


def time_title(points: TrackPoints) -> str:
    return "Time (s)" if points.clock.unit == "s" else "Frame"


def track_history(points: TrackPoints, side: Side, history: pd.DataFrame, partner: pd.DataFrame | None) -> Chart:
    """Three panels on one time axis. The label is grey and the prediction blue."""
    task = points.result.task
    length, time = "m" if task.has_trajectories else "px", points.clock.unit
    titles = {"error": f"Error ({length})", "speed": f"Speed ({length}/{time})"}
    titles["acceleration"] = f"Accel. ({length}/{time}²)"
    panels = dict(zip(titles, ("y", "y2", "y3"), strict=True))
    traces = [_series(history, "error", "error", INK) | {"yaxis": "y"}]
    for each, table in sorted({side: history, other_side(side): partner}.items()):
        if table is not None:
            colour = ACCENT if each == "prediction" else MUTED
            traces += [_series(table, key, each, colour) | {"yaxis": panels[key]} for key in list(titles)[1:]]
            flagged = table.loc[table["impossible"], ["time", "acceleration"]].to_numpy(float)
            traces.append(dots(flagged, color=IMPOSSIBLE_COLOUR, size=4) | {"yaxis": "y3"})
    possible = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "yref": "y3", "layer": "below", "line": {"width": 0}}
    possible |= {"y0": -IMPOSSIBLE_MPS2, "y1": IMPOSSIBLE_MPS2, "fillcolor": faded(OUTCOME_COLOURS[Outcome.TP], 0.1)}
    axes = {
        panels[key].replace("y", "yaxis"): axis(title, domain=[0.69 - 0.345 * n, 1 - 0.345 * n], rangemode="tozero")
        for n, (key, title) in enumerate(titles.items())
    }
    shapes = [possible] if points.is_on_ground else []
    return make_chart(traces, xaxis=axis(time_title(points), anchor="y3"), shapes=shapes, **axes)


def _series(table: pd.DataFrame, key: str, name: str, colour: str) -> Spec:
    marked = {"mode": "lines+markers" if len(table) < 50 else "lines", "marker": {"size": 3}}
    hover = f"{name} %{{y:.2f}} at %{{x}}<extra></extra>"
    return line_trace(table["time"].round(3), table[key].round(3), colour, 1.4, hovertemplate=hover) | marked


def _styled(runs: list[Floats], side: Side, outcome: Outcome) -> list[Spec]:
    colour, lone = OUTCOME_COLOURS[outcome], np.reshape([run for run in runs if len(run) == 1], (-1, 2))
    runs = [run for run in runs if len(run) > 1]
    band = [lines(runs, color=faded(colour, 0.22), width=6), dots(lone, color=faded(colour, 0.22), size=7)]
    stroke = lines(runs, color=colour, width=1.3 if outcome == Outcome.TP else 1.9, dash=OUTCOME_DASHES[outcome])
    thin = [stroke, dots(lone, color=colour, size=3.5)]
    return thin if side == "prediction" else band if outcome == Outcome.TP else band + thin


def trails(points: TrackPoints, frame: int) -> Drawing:
    """`frame` is a position in the task's frames. Each predicted track gets a trail, and a switch a diamond."""
    switches = points.result.switches.loc[lambda table: table["frame"] == frame]
    diamonds = [centre + _DIAMOND_M for centre in on_screen(switches[["x", "y"]].to_numpy(float))]
    targets = [
        {"id": ["boxes", "label", label], "text": f"identity switch: {old} to {new}", "points": diamond.round(2)}
        for (label, old, new), diamond in zip(switches[["label", "old", "new"]].to_numpy(), diamonds, strict=True)
    ]
    length = UNPOSED_TRAIL_FRAMES if points.result.task.frames.world_from_ego is None else TRAIL_FRAMES
    paths = [on_screen(trail) for trail in points.trails(frame, length)]
    return stroked(paths, ACCENT, 0.55, 1.5) + stroked(diamonds, SWITCH_COLOUR, 1, 2) + Drawing(targets=targets)

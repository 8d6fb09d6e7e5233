"""A spatial-temporal map with trajectories over it, and the modes of its DMD."""

import io
from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from bevlens.dashboard.charts import style
from bevlens.dashboard.charts.scene import rasters
from bevlens.dashboard.charts.style import ACCENT, MUTED, Chart, Spec, axis, dot_trace, line_trace, make_chart
from bevlens.dashboard.charts.tracks import lines, strokes
from bevlens.metrics.stmap.background import Modes
from bevlens.metrics.stmap.layout import Extraction
from bevlens.metrics.stmap.traffic_map import TrafficMap

Pixels = NDArray[np.generic]  # an image or a mask

# Bright, since they lie on a photograph of a road.
LAYER_COLOURS = {"extracted": "#19e3ff", "labels": "#ffd400", "predictions": "#ff5fd2"}
LAYER_DASHES = {"extracted": "solid", "labels": "5px,3px", "predictions": "2px,2px"}
MOST_MODES = 5


def png(pixels: Pixels) -> bytes:
    content = io.BytesIO()
    _picture(pixels).save(content, "PNG", compress_level=1)
    return content.getvalue()


def overlay(traffic: TrafficMap, settings: Extraction) -> Pixels:
    """The map with each vehicle's front drawn on it."""
    picture, colours = Image.fromarray(traffic.pixels), list(LAYER_COLOURS.values())
    pen = ImageDraw.Draw(picture)
    for number, (_, track) in enumerate(traffic.tracks(settings).groupby("track")):
        columns = track["frame"] - traffic.layout.first_frame
        pen.line(list(zip(columns, track["row"], strict=True)), colours[number % len(colours)])
    return np.asarray(picture)


def map_chart(traffic: TrafficMap, backdrop: Pixels, columns: slice, layers: Mapping[str, pd.DataFrame]) -> Chart:
    """`backdrop` is the map or its mask. Each layer's points have a `track`, its `name`, a `frame` and a `row`."""
    shown, rows = backdrop[:, columns], len(backdrop)
    left = traffic.layout.first_frame + columns.start - 0.5
    right = left + shown.shape[1]
    source = rasters.data_url(_picture(shown), "png" if shown.dtype == bool else "jpeg")
    picture = rasters.image(source, left, 0, right - left, rows)
    traces, targets = [], []
    for name, points in layers.items():
        points = points[points["frame"].between(left, right) & points["row"].notna()]
        runs = list(strokes(points.assign(time=points["frame"], step=points["frame"]), "row"))
        traces.append(lines([run for _, run in runs], color=LAYER_COLOURS[name], width=1.7, dash=LAYER_DASHES[name]))
        targets += [
            {"id": 0, "text": points["name"].iloc[start], "points": run[:: 1 + len(run) // 16]} for start, run in runs
        ]
    distance = "Along the road (m)" if traffic.layout.is_calibrated else "Row of the map"
    plain = {"showgrid": False, "fixedrange": False, "ticks": "outside", "tickcolor": style.GRID}
    return make_chart(
        traces,
        images=[picture | {"opacity": 0.55 if shown.dtype == bool else 1}],
        xaxis=axis("Frame", range=[left, right], tickformat="d", **plain),
        yaxis=axis(distance, range=[rows, 0], **plain, **_distance_ticks(traffic)),
        dragmode="zoom",
        meta={"targets": targets},
    )


def eigenvalue_plot(modes: Modes) -> Chart:
    """A mode on the unit circle neither grows nor fades, and one at 1 does not move either."""
    circle = {"type": "circle", "x0": -1, "x1": 1, "y0": -1, "y1": 1}
    circle |= {"line": {"color": MUTED, "width": 1, "dash": "dot"}}
    groups = (("traffic", ~modes.is_background, MUTED, 6), ("road", modes.is_background, ACCENT, 11))
    traces = [
        dot_trace(modes.eigenvalues[which].real, modes.eigenvalues[which].imag, color=colour, size=size)
        | {"hovertemplate": f"{name}: %{{x:.5f}} %{{y:+.5f}}i<extra></extra>"}
        for name, which, colour, size in groups
    ]
    across, upward = axis("Real part", range=[-1.1, 1.1]), axis("Imaginary part", range=[-1.1, 1.1], scaleanchor="x")
    return make_chart(traces, shapes=[circle], xaxis=across, yaxis=upward)


def mode_plot(modes: Modes) -> Chart:
    """The background mode, and the next slowest scaled to one height. Only one of each conjugate pair is drawn."""
    named = {"road": modes.background}
    for j in np.flatnonzero(~modes.is_background & (modes.eigenvalues.imag >= 0))[: MOST_MODES - 1]:
        shape = modes.shapes[:, j].real
        named[f"λ = {modes.eigenvalues[j]:.3f}".replace("j", "i")] = 0.2 * shape / (np.abs(shape).max() or 1)
    traces = [
        line_trace(np.arange(len(shape)), shape.round(4), colour, 1.5, name=name)
        for (name, shape), colour in zip(named.items(), style.CLASS_COLOURS, strict=False)
    ]
    return make_chart(traces, showlegend=True, legend={}, xaxis=axis("Row of the map"), yaxis=axis("Grey"))


def _distance_ticks(traffic: TrafficMap) -> Spec:
    """Round numbers of metres, which under perspective are not evenly spaced."""
    if not traffic.layout.is_calibrated:
        return {}
    low, high = traffic.edges_m.min(), traffic.edges_m.max()
    steps = 10.0 ** np.floor(np.log10((high - low) / 8)) * np.array([1, 2, 5, 10])
    step = steps[np.argmax((high - low) / steps <= 10)]
    metres = np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step
    return {"tickvals": traffic.row_at(metres), "ticktext": [f"{each:g}" for each in metres]}


def _picture(pixels: Pixels) -> Image.Image:
    return Image.fromarray(pixels.astype(np.uint8) * 255 if pixels.dtype == bool else pixels)

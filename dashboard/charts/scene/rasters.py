"""Grids, lidar sweeps and photographs as images under a plot. An image costs nothing to redraw; a heatmap does."""

import base64
import io
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bevlens.dashboard.charts.scene.drawing import Drawing, on_screen
from bevlens.dashboard.charts.style import Spec, rgb
from bevlens.metrics.data.arrays import Floats, Ints

Palette = NDArray[np.uint8]  # (256, 4) RGBA
# Lidar by height above the ground, with each band's opacity. No outcome has these colours, and they suit both themes.
HEIGHT_COLOURS = (("#7183a3", 0.55), ("#4a72d6", 0.85), ("#4492e6", 0.85), ("#62b0ea", 0.75), ("#9cc0e0", 0.55))
HEIGHT_STEPS_M = (0.35, 1.0, 1.8, 3.0)
_LIDAR_PIXELS = 1100


def image(source: str, left: float, top: float, width: float, height: float) -> Spec:
    """`source` is a data URL."""
    place: Spec = {"x": left, "y": top, "sizex": width, "sizey": height, "xref": "x", "yref": "y"}
    return place | {"source": source, "sizing": "stretch", "layer": "below"}


def data_url(picture: Image.Image, kind: Literal["png", "jpeg"]) -> str:
    picture.save(encoded := io.BytesIO(), kind, compress_level=3, quality=85)
    return f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"


def paletted(
    codes: NDArray[np.uint8], palette: Palette, left: float, top: float, width: float, height: float
) -> Drawing:
    picture = Image.fromarray(np.ascontiguousarray(codes))
    picture.putpalette(palette[: int(codes.max()) + 1].tobytes(), "RGBA")
    return Drawing(images=[image(data_url(picture, "png"), left, top, width, height)])


def height_bands(points: Floats) -> Ints:
    """A position in `HEIGHT_COLOURS` for each point. Over a quarter of a sweep's points lie on the ground."""
    ground_m = np.quantile(points[::8, 2], 0.25) if len(points) else 0.0
    return np.searchsorted(HEIGHT_STEPS_M, points[:, 2] - ground_m)


def lidar(points: Floats, window: Sequence[float]) -> Drawing:
    """Drawn for this window and a margin around it, so that a point stays a point at any zoom."""
    left, right, bottom, top = window
    reach = max(0.8 * abs(top - bottom), 0.6 * abs(right - left), 0.1)
    centre = np.array([left + right, bottom + top]) / 2
    column, row = (((on_screen(points) - centre) * [1, -1] + reach) * (_LIDAR_PIXELS / 2 / reach)).T
    inside = (np.minimum(column, row) >= 0) & (np.maximum(column, row) < _LIDAR_PIXELS - 3)
    column, row, bands = column[inside].astype(int), row[inside].astype(int), height_bands(points)[inside]
    codes, palette = np.zeros((_LIDAR_PIXELS, _LIDAR_PIXELS), np.uint8), np.zeros((256, 4), np.uint8)
    for band, (colour, opacity) in enumerate(HEIGHT_COLOURS):
        palette[band + 1] = (*rgb(colour), 255 * opacity)
        rows, columns, side = row[bands == band], column[bands == band], 1 + (band > 0) + (reach < 25)
        for down, across in np.ndindex(side, side):
            codes[rows + down, columns + across] = band + 1
    return paletted(codes, palette, centre[0] - reach, centre[1] + reach, 2 * reach, 2 * reach)

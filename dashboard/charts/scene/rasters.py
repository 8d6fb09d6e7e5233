"""Grids, lidar sweeps and photographs as images under a plot. An image costs nothing to redraw; a heatmap does."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bevlens.dashboard.charts.scene.drawing import Drawing, on_screen
from bevlens.dashboard.charts.style import Spec
from bevlens.metrics.data.arrays import Floats

Palette = NDArray[np.uint8]  # (256, 4) RGBA
_LIDAR_PIXELS = 900


def placed(
    picture: Image.Image, left: float, top: float, width: float, height: float, *, is_sharp: bool = True
) -> Drawing:
    """Cells and masks stay sharp, as PNG; a photograph is compressed as JPEG."""
    kind = "png" if is_sharp else "jpeg"
    encoded = io.BytesIO()
    (picture if kind == "png" else picture.convert("RGB")).save(encoded, kind, compress_level=3, quality=85)
    source = f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"
    place: Spec = {"x": left, "y": top, "sizex": width, "sizey": height, "xref": "x", "yref": "y"}
    return Drawing(images=[place | {"source": source, "sizing": "stretch", "layer": "below"}])


def paletted(codes: NDArray[np.uint8], palette: Palette) -> Image.Image:
    picture = Image.fromarray(np.ascontiguousarray(codes))
    picture.putpalette(palette[: int(codes.max()) + 1].tobytes(), "RGBA")
    return picture


def lidar(points: Floats, window: Sequence[float]) -> Drawing:
    """Ground returns are fainter than what stands on the ground."""
    reach = 1.6 * max(map(abs, window))
    column, row = ((on_screen(points[:, :2]) * [1, -1] + reach) * (_LIDAR_PIXELS / 2 / reach)).T
    inside = (np.minimum(column, row) >= 0) & (np.maximum(column, row) < _LIDAR_PIXELS)
    ground = np.quantile(points[inside, 2], 0.25) if inside.any() else 0.0
    codes = np.zeros((_LIDAR_PIXELS, _LIDAR_PIXELS), np.uint8)
    for code, chosen in enumerate((inside, inside & (points[:, 2] > ground + 0.4)), 1):
        codes[row[chosen].astype(int), column[chosen].astype(int)] = code
    palette = np.array([(0, 0, 0, 0), (70, 85, 110, 90), (60, 72, 96, 160)], np.uint8)
    return placed(paletted(codes, palette), -reach, reach, 2 * reach, 2 * reach)


def photograph(path: Path, longest_side: int) -> Spec | None:
    """A layout image, sized in the picture's own pixels; None if the file cannot be opened."""
    try:
        with Image.open(path) as picture:
            size = picture.size
            picture.thumbnail((longest_side, longest_side))
            return placed(picture, 0, 0, *size, is_sharp=False).images[0]
    except (OSError, ValueError, Image.DecompressionBombError):
        return None

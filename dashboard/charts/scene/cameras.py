"""All cameras in one chart: one enlarged, and the others under it as they sit on the vehicle."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bevlens.dashboard.charts.scene import notes, rasters
from bevlens.dashboard.charts.scene.bev import flat_chart, outline_of
from bevlens.dashboard.charts.scene.drawing import Drawing
from bevlens.dashboard.charts.style import ACCENT, INK, Chart
from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.sensors import Camera

WIDTH, _GAP = 1000.0, 6.0


class Tile(NamedTuple):
    """Where a camera's picture lies in the mosaic."""

    camera: Camera
    left: float
    top: float
    width: float
    height: float
    is_large: bool

    def placed(self, pixels: Floats) -> Floats:
        return np.asarray(pixels * (self.width / self.camera.size[0]) + [self.left, self.top])

    def holds(self, x: float, y: float) -> bool:
        return 0 <= x - self.left <= self.width and 0 <= y - self.top <= self.height


class Mosaic(NamedTuple):
    tiles: list[Tile]
    height: float


def mosaic(cameras: Sequence[Camera], enlarged: Camera | None) -> Mosaic:
    """`cameras` are in driving order. A vehicle's only camera is always enlarged, and has no thumbnail."""
    aspect = float(np.median([camera.size[0] / camera.size[1] for camera in cameras]))
    rows = [[each for each in cameras if each.is_forward == is_front] for is_front in (True, False)]
    columns = max(3, *map(len, rows))
    small = (WIDTH - _GAP * (columns - 1)) / columns
    plan = [([enlarged], WIDTH)] if enlarged else []
    plan = [(list(cameras), WIDTH)] if len(cameras) == 1 else plan + [(row, small) for row in rows if row]
    tiles, top = [], 0.0
    for row, width in plan:
        start, height = (WIDTH - len(row) * (width + _GAP) + _GAP) / 2, width / aspect
        for place, camera in enumerate(row):
            across, down = np.array(camera.size) * min(width / camera.size[0], height / camera.size[1])
            left = start + place * (width + _GAP) + (width - across) / 2
            tiles.append(Tile(camera, left, top + (height - down) / 2, across, down, width == WIDTH))
        top += height + _GAP
    return Mosaic(tiles, top - _GAP)


def mosaic_chart(layout: Mosaic, photographs: Sequence[str | None], drawing: Drawing) -> Chart:
    """`photographs` are data URLs; a tile without one says so."""
    enlarged = {tile.camera.name for tile in layout.tiles if tile.is_large}
    under, over = Drawing(), Drawing()
    for tile, photograph in zip(layout.tiles, photographs, strict=True):
        camera, left, top, width, height, is_large = tile
        frame = outline_of(left, left + width, top + height, top)
        if photograph:
            under.images.append(rasters.image(photograph, left, top, width, height) | {"opacity": 0.85})
        else:
            under.shapes.append(frame)
        if is_large:
            words = camera_title(camera.name) + ("" if photograph else ": no readable image file")
            over.shapes.append(notes.label(left + width / 2, top, words, INK, -11))
        elif camera.name in enlarged:
            over.shapes.append(frame | {"line": {"color": ACCENT, "width": 2}})
    return flat_chart(under + drawing + over, [0, WIDTH, layout.height, 0])


def camera_title(name: str) -> str:
    """Such as "Front left", for CAM_FRONT_LEFT or ring_front_left."""
    return re.sub(r"^(cam|ring)_", "", name.lower()).replace("_", " ").capitalize()

"""Where a map lies on the road and in time, and how vehicles are told from the road: `[stmap]` in bevlens.toml."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.limits import Limit

MAP_ROWS = Limit(8_192, "pixels along the scanline")

_Number = Annotated[float, Meta(ge=-1e9, le=1e9)]
_Rows = Annotated[int, Meta(ge=0, le=1000)]
Method = Literal["median", "dmd"]
Widths = Annotated[tuple[Annotated[int, Meta(ge=1, le=2048)], ...], Meta(min_length=2, max_length=6)]  # of Res-UNet+


class Extraction(Struct, frozen=True):
    """The defaults measured best on map tiles of I-80."""

    method: Method = "median"
    rank: Annotated[int, Meta(ge=1, le=200)] = 1  # of the DMD
    threshold: Annotated[float, Meta(gt=0, lt=1)] = 0.08  # difference from the background, with white as 1
    fill: _Rows = 8  # holes in a vehicle of up to this many rows are filled
    speck: _Rows = 4  # specks of up to this many rows are removed, and blobs twice that size
    join: _Rows = 20  # two pieces are one vehicle if each predicts the other's end within this many rows


def idle_settings(settings: Mapping[str, object], is_image: bool) -> Iterator[tuple[str, str]]:
    """Each setting that has no effect, and why. `is_image` says that the source is a finished map."""
    given = {key for key, value in settings.items() if value not in (None, "", [])}
    if way := next((key for key in ("model", "mask") if key in given), None):
        for key in (key for key in ("rank", "method", "threshold") if key in given):
            yield key, f"with a {way}, which takes the place of the background"
    elif "rank" in given and settings.get("method") != "dmd":
        yield "rank", "unless the method is dmd"
    if "first_metre" in given and "metres_per_row" not in given:
        yield "first_metre", "without a scale in metres per row"
    if is_image and "scanline" in given and "calibration" not in given:
        yield "scanline", "on a map image without a calibration"


class MapLayout(Struct, frozen=True):
    scanline: tuple[tuple[_Number, _Number], ...] = ()  # pixels x, y along one lane, in the direction of travel
    calibration: tuple[tuple[_Number, _Number, _Number, _Number], ...] = ()  # pixel x, y; metres across, along
    metres_per_row: Annotated[float, Meta(gt=0, le=1e3)] | None = None
    first_metre: _Number = 0.0  # of the top edge, with `metres_per_row`
    first_frame: Annotated[int, Meta(ge=0, le=10**9)] = 1
    fps: Annotated[float, Meta(ge=0.01, le=1000)] | None = None
    lane: Annotated[int, Meta(ge=0, le=1000)] = 1

    @property
    def is_calibrated(self) -> bool:
        return bool(self.calibration) or self.metres_per_row is not None

    def pixels(self, steps: Floats) -> Floats:
        """(n, 2): the places that lie these many pixels along the scanline."""
        corners = np.array(self.scanline)
        return np.column_stack([np.interp(steps, self._corner_steps(), axis) for axis in corners.T])

    def row_pixels(self) -> Floats:
        """The middle of each row of the map, one pixel apart."""
        rows = int(self._corner_steps()[-1]) + 1
        MAP_ROWS.check(rows)
        return self.pixels(np.arange(rows, dtype=float))

    def edges_m(self, rows: int) -> Floats:
        """How far along the road the upper edge of each row is, and the lower edge of the last."""
        if not self.calibration:
            return self.first_metre + np.arange(rows + 1) * (self.metres_per_row or 1.0)
        if self.metres_per_row is not None:
            raise InputError("calibration and metres_per_row are both given. Give one.")
        pixels = self.row_pixels()
        if len(pixels) != rows:
            raise InputError(f"the scanline is {len(pixels):,} pixels long, but the map has {rows:,} rows.")
        road = np.column_stack([pixels, np.ones(rows)]) @ _road_from_pixel(np.array(self.calibration)).T
        middles = road[:, 1] / road[:, 2]
        steps = np.diff(middles)
        if not ((steps > 0).all() or (steps < 0).all()):
            raise InputError("by this calibration the scanline turns back on the road. Check the order of its numbers.")
        return np.concatenate([middles[:1] - steps[0] / 2, middles[:-1] + steps / 2, middles[-1:] + steps[-1] / 2])

    def _corner_steps(self) -> Floats:
        lengths = np.linalg.norm(np.diff(np.reshape(self.scanline, (-1, 2)), axis=0), axis=1)
        if lengths.sum() < 2:
            raise InputError("this needs a scanline: two or more different pixels x,y along one lane.")
        return np.concatenate([[0.0], np.cumsum(lengths)])


def _road_from_pixel(points: Floats) -> Floats:
    """The homography that fits the points best, by the direct linear transform on normalised coordinates."""
    problem = InputError("a calibration needs four or more points, of which no three lie on a line.")
    if len(points) < 4:
        raise problem
    (pixel, from_pixel), (road, from_road) = _normalised(points[:, :2]), _normalised(points[:, 2:])
    nothing = np.zeros_like(pixel)
    equations = np.block([[pixel, nothing, -road[:, :1] * pixel], [nothing, pixel, -road[:, 1:2] * pixel]])
    _, strengths, solutions = np.linalg.svd(equations)
    fit = solutions[-1].reshape(3, 3)
    if strengths[7] < 1e-6 or abs(np.linalg.det(fit)) < 1e-9:
        raise problem
    homography: Floats = np.linalg.inv(from_road) @ fit @ from_pixel
    return homography


def _normalised(xy: Floats) -> tuple[Floats, Floats]:
    (x, y), (wide, high) = xy.mean(axis=0), np.maximum(xy.std(axis=0), 1e-9)
    scaling = np.array([[1 / wide, 0, -x / wide], [0, 1 / high, -y / high], [0, 0, 1]])
    return np.column_stack([xy, np.ones(len(xy))]) @ scaling.T, scaling

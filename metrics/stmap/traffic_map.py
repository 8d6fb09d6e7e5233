"""A spatial-temporal map (Zhang and Jin, arXiv 2201.04755), and the trajectories that it shows."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from msgspec.structs import replace

from bevlens.metrics.data.arrays import Bools, Floats
from bevlens.metrics.data.tracks import FOOT_M, NGSIM_FPS
from bevlens.metrics.project.file import Project
from bevlens.metrics.project.keys import MAP_FILES
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.files import Stamp, stamps
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.scoring.task import checked
from bevlens.metrics.stmap.background import Differences, Modes, difference_from_median, difference_from_modes
from bevlens.metrics.stmap.footage import Pixels, read_map, read_mask
from bevlens.metrics.stmap.layout import Extraction, MapLayout
from bevlens.metrics.stmap.strands import cleaned, trajectories


@dataclass(frozen=True, eq=False)
class TrafficMap:
    """Time runs to the right, a column per frame, and distance runs down."""

    pixels: Pixels
    layout: MapLayout = field(default_factory=MapLayout)
    given_mask: Bools | None = None  # made elsewhere, and used in place of a background
    mask_source: str = ""  # the name of its file, or of the model's

    def __post_init__(self) -> None:
        rows, columns = self.pixels.shape[:2]
        if min(rows, columns) < 3:
            raise InputError(f"a map needs 3 or more frames and rows; this one has {columns} and {rows}.")
        if self.given_mask is not None and self.given_mask.shape != (rows, columns):
            high, wide = self.given_mask.shape
            raise InputError(
                f"the mask is {wide} x {high} pixels, but the map is {columns} x {rows}.", self.mask_source
            )

    @classmethod
    def read(cls, path: Path, layout: MapLayout, mask: Path | None = None, model: Path | None = None) -> Self:
        """From a video, a folder of frames or a map image."""
        if mask and model:
            raise InputError("a mask and a model are both given. Give one.")
        # Both are read before the footage, which may take minutes.
        given_mask, network = read_mask(mask) if mask else None, mask_by_model(model) if model else None
        pixels, fps = read_map(path, layout)
        source = mask or model
        layout = replace(layout, fps=layout.fps or fps)
        return cls(pixels, layout, network(pixels) if network else given_mask, source.name if source else "")

    @cached_property
    def edges_m(self) -> Floats:
        return self.layout.edges_m(len(self.pixels))

    def row_at(self, along_m: Floats) -> Floats:
        """The row edges at these distances along the road; NaN outside the map."""
        order = np.argsort(self.edges_m)
        return np.interp(along_m, self.edges_m[order], order, np.nan, np.nan)

    @memoized(4)
    def modes(self, rank: int) -> Modes:
        return Modes.of(self.pixels, rank)

    def mask(self, settings: Extraction) -> Bools:
        """Where the vehicles are, cleaned."""
        rank = None if settings.method == "median" else settings.rank
        found = self._difference(rank) > settings.threshold if self.given_mask is None else self.given_mask
        return cleaned(found, settings.fill, settings.speck)

    @memoized(8)
    def tracks(self, settings: Extraction) -> pd.DataFrame:
        """A row per vehicle and frame: track, frame, row, along_m, and whether it was `filled` in across a gap."""
        points = trajectories(self.mask(settings), settings.join)
        along_m = np.interp(points["row"], np.arange(len(self.edges_m)), self.edges_m)
        return points.assign(frame=points.pop("column") + self.layout.first_frame, along_m=along_m)

    def ngsim_table(self, settings: Extraction) -> pd.DataFrame:
        """The tracks in NGSIM's columns and feet. Without a calibration, Local_Y counts rows."""
        tracks = self.tracks(settings)
        along = tracks["along_m"] / FOOT_M if self.layout.is_calibrated else tracks["row"]
        columns = {
            "Vehicle_ID": tracks["track"],
            "Frame_ID": tracks["frame"],
            "Global_Time": (tracks["frame"] * 1000 / (self.layout.fps or NGSIM_FPS)).round(3),
            "Local_Y": along.round(3),
            "Lane_ID": self.layout.lane,
            "Filled": tracks["filled"].astype(int),
        }
        return pd.DataFrame(columns)

    @memoized(4)
    def _difference(self, rank: int | None) -> Differences:
        """From the background that DMD of this rank gives; from the median for None."""
        if rank is None:
            return difference_from_median(self.pixels)
        return difference_from_modes(self.pixels, self.modes(rank))


def mask_by_model(path: Path, content: bytes | None = None) -> Callable[[Pixels], Bools]:
    """From the file, or from `content` under its name."""
    require_torch()
    from bevlens.metrics.stmap import model

    network = model.read(path, content)
    return lambda pixels: model.log_odds(network, pixels) > 0


def require_torch() -> None:
    """Call it before torch is imported."""
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # threads that spin while idle stall on a busy machine
    if not (find_spec("torch") and find_spec("safetensors")):
        raise InputError("the network needs an extra: pip install 'bevlens[net]'.")


def map_of_project(project: Project) -> TrafficMap:
    """The `stmap` under `[labels]`, as `[stmap]` describes it. It is read again when one of its files changes."""
    table = project.layouts.get("stmap", {})
    mask, model = (Path(table[key]) if table.get(key) else None for key in MAP_FILES)
    files = [file for file in (project.companions["stmap"], mask, model) if file]
    return _read(project, mask, model, tuple(stamps(files)))


@memoized()
def _read(project: Project, mask: Path | None, model: Path | None, version: tuple[Stamp, ...]) -> TrafficMap:
    layout = checked(project.layouts.get("stmap", {}), MapLayout, "stmap")
    return TrafficMap.read(project.companions["stmap"], layout, mask, model)

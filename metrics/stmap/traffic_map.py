"""A spatial-temporal map (Zhang and Jin, arXiv 2201.04755), and the trajectories that it shows."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from msgspec.structs import replace

from bevlens.metrics.data.arrays import Bools, Floats
from bevlens.metrics.data.tracks import FOOT_M, NGSIM_FPS
from bevlens.metrics.project.file import Project
from bevlens.metrics.runtime.errors import InputError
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

    def __post_init__(self) -> None:
        rows, columns = self.pixels.shape[:2]
        if min(rows, columns) < 3:
            raise InputError(f"a map needs 3 or more frames and rows; this one has {columns} and {rows}.")
        if self.given_mask is not None and self.given_mask.shape != (rows, columns):
            high, wide = self.given_mask.shape
            raise InputError(f"the mask is {wide} x {high} pixels, but the map is {columns} x {rows}.")

    @classmethod
    def read(cls, path: Path, layout: MapLayout, mask: Path | None = None) -> Self:
        """From a video, a folder of frames or a map image."""
        given_mask = None if mask is None else read_mask(mask)
        pixels, fps = read_map(path, layout)
        return cls(pixels, replace(layout, fps=layout.fps or fps), given_mask)

    @classmethod
    def of_project(cls, project: Project) -> Self:
        """The `stmap` under `[labels]`, as `[stmap]` describes it."""
        table = project.layouts.get("stmap", {})
        mask = project.file.parent / str(table["mask"]) if project.file and table.get("mask") else None
        return cls.read(project.companions["stmap"], checked(table, MapLayout, "stmap"), mask)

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

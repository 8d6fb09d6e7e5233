"""A frame's grid in colour: from above, cut from the side, or over its picture. It stays muted, as a backdrop."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bevlens.dashboard.charts.scene.drawing import Drawing
from bevlens.dashboard.charts.scene.rasters import Palette, paletted, placed
from bevlens.dashboard.charts.style import OUTCOME_COLOURS, PAPER, Chart, axis, class_palette, faded, make_chart, rgb
from bevlens.metrics import GridResult, Outcome
from bevlens.metrics.data.grids import NO_CLASS, Ids
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.scoring.grids.result import CellOutcome

MODES = {"difference": "Difference", "labels": "Labels", "predictions": "Predictions"}
WRONG_CLASS_COLOUR = "#e8b800"
EMPTY, UNSCORED = 0, 1  # codes that every mode has; the others follow
_RIGHT_DRIVABLE = 9
_DIFFERENCE = {
    CellOutcome.TP + 2: ("right", OUTCOME_COLOURS[Outcome.TP], 0.15),
    _RIGHT_DRIVABLE: ("right, drivable", OUTCOME_COLOURS[Outcome.TP], 0.04),
    CellOutcome.FP + 2: ("false", OUTCOME_COLOURS[Outcome.FP], 0.38),
    CellOutcome.FN + 2: ("missed", OUTCOME_COLOURS[Outcome.FN], 0.32),
    CellOutcome.WRONG_CLASS + 2: ("wrong class", WRONG_CLASS_COLOUR, 0.42),
}


@dataclass(frozen=True, eq=False)
class ColouredCells:
    result: GridResult
    frame: int
    mode: str

    @cached_property
    def codes(self) -> Ids:
        """A position in `palette` for each cell."""
        labels, predictions, outcome = self.result.cell_view(self.frame)
        layout = self.result.task.layout
        by_id = (np.arange(256) + 2).astype(np.uint8)
        by_id[[NO_CLASS, NO_CLASS if layout.free is None else layout.free]] = EMPTY
        if self.mode != "difference":
            return by_id.take(labels if self.mode == "labels" else predictions)
        codes = outcome + np.uint8(2)
        is_drivable = np.isin(np.arange(256), layout.drivable).take(labels)
        codes[(outcome == CellOutcome.TP.value) & is_drivable] = _RIGHT_DRIVABLE
        codes[outcome == CellOutcome.FREE.value] = EMPTY
        ignored = outcome == CellOutcome.IGNORED.value
        codes[ignored] = (labels[ignored] != layout.free).astype(np.uint8) * UNSCORED
        return codes

    @cached_property
    def styles(self) -> dict[int, tuple[str, str, float]]:
        """Name, colour and opacity by code."""
        if self.mode == "difference":
            return _DIFFERENCE | {UNSCORED: ("not scored", OUTCOME_COLOURS[Outcome.IGNORED], 0.2)}
        task = self.result.task
        ids = zip(task.class_ids, task.classes, strict=True)
        return {int(id_) + 2: (name, class_palette(task.classes)[name], 0.3) for id_, name in ids}

    @cached_property
    def legend(self) -> dict[str, str]:
        present = np.flatnonzero(np.bincount(self.codes.ravel()))
        entries = (style for code, style in self.styles.items() if code in present and code != _RIGHT_DRIVABLE)
        return {name: faded(colour, 0.15 + opacity) for name, colour, opacity in entries}

    def palette(self, strength: float = 1.0) -> Palette:
        palette = np.zeros((256, 4), np.uint8)
        for code, (_, colour, opacity) in self.styles.items():
            palette[code] = (*rgb(colour), min(255, 255 * opacity * strength))
        return palette

    @memoized(4)
    def from_above(self, level: int, strength: float) -> Drawing:
        """One height level; outside the grid's levels, the highest scored cell of each column."""
        if 0 <= level < self.codes.shape[2]:
            plane = self.codes[..., level]
        else:
            plane = np.zeros(self.codes.shape[:2], np.uint8)
            for codes in self.codes.transpose(2, 0, 1):
                plane = np.where(codes > UNSCORED, codes, np.maximum(plane, codes))
        (back, front), (right, left) = self.bounds[:2]
        return placed(paletted(plane[::-1, ::-1], self.palette(strength)), -left, front, left - right, front - back)

    @cached_property
    def over_picture(self) -> Drawing:
        palette = self.palette(2.0)
        if self.mode == "difference":
            palette[CellOutcome.TP + 2, 3] //= 4  # nearly every pixel is right, and the picture should show through
        return placed(paletted(self.codes[..., 0], palette), 0, 0, *self.codes.shape[1::-1])

    def side_cut(self, along: int, index: int) -> Chart:
        """Height against x (`along` 0) or y (1), at one index of the other axis."""
        layout = self.result.task.layout
        plane = (self.codes[:, index] if along == 0 else self.codes[index]).T[::-1]
        (low, high), (bottom, top) = self.bounds[along], self.bounds[2]
        # Left is positive y, so a cut along y is drawn as seen from behind.
        left, right, plane = (low, high, plane) if along == 0 else (high, low, plane[:, ::-1])
        picture = placed(paletted(plane, self.palette(2.2)), left, top, high - low, top - bottom)
        name = f"{'xy'[along]} (m), at {'yx'[along]} = {layout.centres(1 - along)[index]:.1f} m"
        return make_chart(
            [],
            images=picture.images,
            xaxis=axis(name, range=[left, right], showgrid=False, fixedrange=False),
            yaxis=axis("z (m)", range=[bottom, top], showgrid=False, nticks=4),
            plot_bgcolor=PAPER,
            dragmode="pan",
        )

    @cached_property
    def bounds(self) -> list[tuple[float, float]]:
        layout = self.result.task.layout
        sides = zip(layout.origin, layout.voxel_size, self.codes.shape, strict=True)
        return [(low, low + size * count) for low, size, count in sides]

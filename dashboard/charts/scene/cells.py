"""A frame's grid in colour: from above, cut from the side, in 3D or over its picture.

Right cells take a quiet tone by what they are, and only wrong ones are bright.
"""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bevlens.dashboard.charts import style
from bevlens.dashboard.charts.scene import notes, solid
from bevlens.dashboard.charts.scene.drawing import CellLook, Drawing, on_screen
from bevlens.dashboard.charts.scene.rasters import Palette, paletted
from bevlens.dashboard.charts.scene.voxels import visible_faces
from bevlens.dashboard.charts.style import ACCENT, OUTCOME_COLOURS, PAPER, Chart, axis, faded, in_theme, rgb, tinted
from bevlens.metrics import GridResult, LayerResult, Outcome
from bevlens.metrics.data.grids import NO_CLASS, Ids
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.scoring.grids.result import CellOutcome, CellResult


class Paint(NamedTuple):
    name: str
    colour: str
    opacity: float


MODES = {"difference": "Difference", "labels": "Labels", "predictions": "Predictions"}
MOST_IN_LEGEND = 24
# By the words in a class's name. The first is also for drivable classes, and the last for all others.
TONES = {
    "road|drive?able|parking|carpark|lane|free|intersection": Paint("road", "#8f9bb8", 0.26),
    "pavement|sidewalk|walkway|flat|other.ground": Paint("pavement", "#7d8db0", 0.14),
    "terrain|grass": Paint("terrain", "#4f9a78", 0.1),
    "vegetation|tree|trunk": Paint("vegetation", "#4fae7c", 0.27),
    "building|manmade|wall|fence|barrier|pole|sign": Paint("structure", "#8d93b8", 0.36),
    "": Paint("right", OUTCOME_COLOURS[Outcome.TP], 0.42),
}
MISTAKES = {
    CellOutcome.FP: Paint("false", OUTCOME_COLOURS[Outcome.FP], 0.9),
    CellOutcome.FN: Paint("missed", OUTCOME_COLOURS[Outcome.FN], 0.9),
    CellOutcome.WRONG_CLASS: Paint("wrong class", "#f5d76e", 0.6),
}
# The codes of a difference: empty, each tone unscored, each tone right, and each mistake.
EMPTY, _UNSCORED, _RIGHT, _WRONG = 0, 1, 1 + len(TONES), 1 + 2 * len(TONES)
_UNSCORED_SHARE, _BACKDROP_SHARE = 0.65, 0.42  # of a tone's opacity; of a mistake's, under other tasks' objects
_FALSE_LAYER, _MISSED_LAYER = 254, 255
_MARKING = Paint("other layers", "#aab4cc", 0.42)  # no kind of ground: a crossing, say, or a divider


@dataclass(frozen=True, eq=False)
class PaintedCells(ABC):
    result: CellResult
    frame: int
    look: CellLook

    @cached_property
    @abstractmethod
    def codes(self) -> Ids:
        """A key of `paints` for each cell, or EMPTY."""

    @cached_property
    @abstractmethod
    def paints(self) -> dict[int, Paint]: ...

    @cached_property
    def legend(self) -> dict[str, str]:
        paints = (self.paints[code] for code in self._in_legend())
        return {name: faded(in_theme(colour, "dark"), min(opacity + 0.1, 1)) for name, colour, opacity in paints}

    def palette(self, strength: float = 1.0) -> Palette:
        palette = np.zeros((256, 4), np.uint8)
        for code, (_, colour, opacity) in self.paints.items():
            palette[code] = (*rgb(colour), min(255, 255 * opacity * strength))
        return palette

    @memoized(4)
    def from_above(self, level: int) -> Drawing:
        """One height level. Outside the grid's levels, each column's highest cell, scored ones first."""
        if 0 <= level < self.codes.shape[2]:
            plane = self.codes[..., level]
        else:
            plane, scored_from = (
                np.zeros(self.codes.shape[:2], np.uint8),
                _RIGHT if self.look.mode == "difference" else 1,
            )
            for codes in self.codes.transpose(2, 0, 1):
                plane = np.where((codes >= scored_from) | ((codes != EMPTY) & (plane < scored_from)), codes, plane)
        (back, front), (right, left) = self.bounds[:2]
        return paletted(plane[::-1, ::-1], self.palette(), -left, front, left - right, front - back)

    @memoized(4)
    def solids(self, level: int) -> Drawing:
        """Cut off above a height level, if it is one of the grid's."""
        layout = self.result.task.layout
        quads, codes = visible_faces(self.codes[..., : level + 1] if level >= 0 else self.codes)
        quads = quads * layout.voxel_size + layout.origin
        return Drawing(
            traces=[
                solid.faces(quads[codes == code], tinted(colour, min(1.25 * opacity + 0.04, 1)))
                for code, (_, colour, opacity) in self.paints.items()
                if code in codes
            ]
        )

    @cached_property
    def over_picture(self) -> Drawing:
        return paletted(self.codes[..., 0], self.palette(), 0, 0, *self.codes.shape[1::-1])

    def side_cut(self, along: int, index: int) -> Chart:
        """Height against x (`along` 0) or y (1), at one index of the other axis."""
        plane = (self.codes[:, index] if along == 0 else self.codes[index]).T[::-1]
        (low, high), (bottom, top) = self.bounds[along], self.bounds[2]
        # Left is positive y, so a cut along y is drawn as seen from behind.
        left, right, plane = (low, high, plane) if along == 0 else (high, low, plane[:, ::-1])
        picture = paletted(plane, self.palette(1.8), left, top, high - low, top - bottom)
        title = f"{'xy'[along]} (m), at {self._cut_text(along, index)}"
        return style.make_chart(
            [],
            images=picture.images,
            xaxis=axis(title, range=[left, right], showgrid=False, fixedrange=False),
            yaxis=axis("z (m)", range=[bottom, top], showgrid=False, nticks=4),
            plot_bgcolor=PAPER,
            paper_bgcolor=PAPER,
            dragmode="pan",
        )

    def cut_line(self, along: int, index: int) -> Drawing:
        """Where `side_cut` lies, from above."""
        ends = np.full((2, 2), self.result.task.layout.centres(1 - along)[index])
        ends[:, along] = self.bounds[along]
        line = style.path_shape([on_screen(ends)], ACCENT, 1.5, dash="9px,4px")
        x, y = on_screen(0.95 * ends[0] + 0.05 * ends[1])
        return Drawing([line, notes.label(x, y, f"cut at {self._cut_text(along, index)}", ACCENT)])

    @cached_property
    def bounds(self) -> list[tuple[float, float]]:
        layout = self.result.task.layout
        sides = zip(layout.origin, layout.voxel_size, self.codes.shape, strict=True)
        return [(low, low + size * count) for low, size, count in sides]

    def _class_paint(self, name: str) -> Paint:
        return Paint(name, style.class_palette(self.result.task.classes)[name], 0.35 if self.look.is_backdrop else 0.65)

    def _mistake_paint(self, outcome: CellOutcome) -> Paint:
        name, colour, opacity = MISTAKES[outcome]
        return Paint(name, colour, opacity * (_BACKDROP_SHARE if self.look.is_backdrop else 1))

    def _in_legend(self) -> list[int]:
        """The same in every frame, unless the classes are too many."""
        is_few = len(self.paints) <= MOST_IN_LEGEND
        return list(self.paints) if is_few else [code for code in np.unique(self.codes).tolist() if code in self.paints]

    def _cut_text(self, along: int, index: int) -> str:
        return f"{'yx'[along]} = {self.result.task.layout.centres(1 - along)[index]:.1f} m"


@dataclass(frozen=True, eq=False)
class ColouredCells(PaintedCells):
    result: GridResult

    @cached_property
    def codes(self) -> Ids:
        labels, predictions, outcome = self.result.cell_view(self.frame)
        task = self.result.task
        is_drawn = np.zeros(256, bool)
        is_drawn[list(task.class_ids)] = [name.lower() not in self.look.boxed for name in task.classes]
        is_drawn[[NO_CLASS, NO_CLASS if task.layout.free is None else task.layout.free]] = False
        if self.look.mode != "difference":
            by_id = ((np.arange(256) + 1) * is_drawn).astype(np.uint8)
            return by_id.take(labels if self.look.mode == "labels" else predictions)
        by_outcome = np.zeros((max(CellOutcome) + 1, 256), np.uint8)
        by_outcome[CellOutcome.IGNORED], by_outcome[CellOutcome.TP] = _UNSCORED + self._tones, _RIGHT + self._tones
        by_outcome[list(MISTAKES)] = _WRONG + np.arange(len(MISTAKES))[:, None]
        ids = np.where(outcome == CellOutcome.FP.value, predictions, labels)
        by_outcome *= is_drawn
        codes: Ids = by_outcome.take(outcome.astype(np.uint16) << 8 | ids)
        return codes

    @cached_property
    def paints(self) -> dict[int, Paint]:
        task = self.result.task
        if self.look.mode != "difference":
            ids = zip(task.class_ids, task.classes, strict=True)
            return {int(id_) + 1: self._class_paint(name) for id_, name in ids if id_ != task.layout.free}
        tones = list(TONES.values())
        unscored = [Paint("not scored", each.colour, each.opacity * _UNSCORED_SHARE) for each in tones]
        if task.pairs.is_image:
            tones = [Paint("right", OUTCOME_COLOURS[Outcome.TP], 0.15)] * len(tones)
            unscored = [Paint("not scored", OUTCOME_COLOURS[Outcome.IGNORED], 0.45)] * len(tones)
        return dict(enumerate([*unscored, *tones, *map(self._mistake_paint, MISTAKES)], _UNSCORED))

    @cached_property
    def over_picture(self) -> Drawing:
        """Nearly every pixel is right, so those are only tinted, with a bright rim where the labelled class ends."""
        codes, palette, rim = self.codes[..., 0].copy(), self.palette(), _WRONG + len(MISTAKES)
        if self.look.mode == "difference":
            labels = np.pad(self.result.cell_view(self.frame)[0][..., 0], 1, "edge")
            is_rim = (labels[2:, 1:-1] != labels[:-2, 1:-1]) | (labels[1:-1, 2:] != labels[1:-1, :-2])
            codes[is_rim & (codes >= _RIGHT) & (codes < _WRONG)] = rim
            palette[rim] = (*rgb(OUTCOME_COLOURS[Outcome.TP]), 220)
        return paletted(codes, palette, 0, 0, *codes.shape[::-1])

    def _in_legend(self) -> list[int]:
        if self.look.mode != "difference":
            return super()._in_legend()
        tones = np.unique(self._tones[list(self.result.task.class_ids)]).tolist()
        return [*list(self.paints)[_WRONG - _UNSCORED :], *(_RIGHT + tone for tone in tones), _UNSCORED]

    @cached_property
    def _tones(self) -> Ids:
        """A position in `TONES` for each class id."""
        task, tones = self.result.task, np.full(256, len(TONES) - 1, np.uint8)
        for id_, name in zip(task.class_ids, task.classes, strict=True):
            tones[id_] = _tone_of(name)
        tones[list(task.layout.drivable)] = 0
        return tones


@dataclass(frozen=True, eq=False)
class ColouredLayers(PaintedCells):
    """BEV layers overlap, so small ones lie over large ones, and mistakes over all."""

    result: LayerResult

    @cached_property
    def codes(self) -> Ids:
        predictions, labels = self.result.masks(self.frame)
        shown = {"labels": labels, "predictions": predictions}.get(self.look.mode, labels & predictions)
        codes = np.zeros(shown.shape[1:], np.uint8)
        for layer in np.argsort(-shown.sum(axis=(1, 2)), kind="stable"):
            codes[shown[layer]] = layer + 1
        if self.look.mode == "difference":
            codes[(predictions & ~labels).any(axis=0)] = _FALSE_LAYER
            codes[(labels & ~predictions).any(axis=0)] = _MISSED_LAYER
        return codes[..., None]

    @cached_property
    def paints(self) -> dict[int, Paint]:
        layers, tones = enumerate(self.result.task.classes, 1), [*list(TONES.values())[:-1], _MARKING]
        if self.look.mode != "difference":
            return {code: self._class_paint(name) for code, name in layers}
        wrong = {_FALSE_LAYER: self._mistake_paint(CellOutcome.FP), _MISSED_LAYER: self._mistake_paint(CellOutcome.FN)}
        return wrong | {code: tones[_tone_of(name)] for code, name in layers}


def _tone_of(class_name: str) -> int:
    """A position in `TONES`."""
    return next(place for place, words in enumerate(TONES) if re.search(words, class_name.lower()))

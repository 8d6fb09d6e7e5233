"""A frame's BEV layers in colour. They overlap, so small ones lie over large ones, and mistakes over all."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bevlens.dashboard.charts.scene.cells import BACKDROP_SHARE, MISTAKES, TONES, Paint, PaintedCells, tone_of
from bevlens.dashboard.charts.style import class_palette
from bevlens.metrics import LayerResult
from bevlens.metrics.data.grids import Ids
from bevlens.metrics.scoring.grids.result import CellOutcome

_FALSE, _MISSED = 254, 255
_MARKING = Paint("", "#aab4cc", 0.42)  # a layer that is no kind of ground, such as a crossing or a divider


@dataclass(frozen=True, eq=False)
class ColouredLayers(PaintedCells):
    result: LayerResult

    @cached_property
    def codes(self) -> Ids:
        predictions, labels = self.result.masks(self.frame)
        shown = {"labels": labels, "predictions": predictions}.get(self.mode, labels & predictions)
        codes = np.zeros(shown.shape[1:], np.uint8)
        for layer in np.argsort(-shown.sum(axis=(1, 2)), kind="stable"):
            codes[shown[layer]] = layer + 1
        if self.mode == "difference":
            codes[(predictions & ~labels).any(axis=0)] = _FALSE
            codes[(labels & ~predictions).any(axis=0)] = _MISSED
        return codes[..., None]

    @cached_property
    def paints(self) -> dict[int, Paint]:
        names = self.result.task.classes
        if self.mode != "difference":
            colours, opacity = class_palette(names), 0.35 if self.is_backdrop else 0.65
            return {code: Paint(name, colours[name], opacity) for code, name in enumerate(names, 1)}
        tones, share = [*list(TONES.values())[:-1], _MARKING], BACKDROP_SHARE if self.is_backdrop else 1
        wrong = {_FALSE: MISTAKES[CellOutcome.FP], _MISSED: MISTAKES[CellOutcome.FN]}
        right = {code: tones[tone_of(name)] for code, name in enumerate(names, 1)}
        return {code: each._replace(opacity=each.opacity * share) for code, each in wrong.items()} | {
            code: each._replace(name=each.name or "other layers") for code, each in right.items()
        }

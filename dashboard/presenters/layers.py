"""The presenter of BEV segmentation and free space."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from bevlens.dashboard import terms
from bevlens.dashboard.charts import curves, tuning
from bevlens.dashboard.charts.curves import CurveAndPoint
from bevlens.dashboard.charts.scene.cells import PaintedCells
from bevlens.dashboard.charts.scene.layers import ColouredLayers
from bevlens.dashboard.charts.style import Chart, class_palette
from bevlens.dashboard.controls import Slider
from bevlens.dashboard.html import markup
from bevlens.dashboard.html.markup import Panel
from bevlens.dashboard.presenters import wording
from bevlens.dashboard.presenters.grids import CellPresenter
from bevlens.dashboard.presenters.scenery import Scenery
from bevlens.metrics import LayerResult, Run, Subset
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.scoring.counts import rates


class LayerPresenter(CellPresenter):
    pages = ("Scene", "Metrics", "Failures", "Tune", "Compare")
    result: LayerResult

    def __init__(self, scenery: Scenery, run: Run, result: LayerResult) -> None:
        super().__init__(scenery, run, result)
        self.task, self.counted_unit = result.task, "m²" if result.task.is_by_area else "cells"

    def sliders(self) -> list[Slider]:
        if not self.task.has_probabilities:
            return []
        score, own = self.result.options["score"], wording.own_values(self.result.options, "score")
        explanation = (
            "A layer is predicted where it has at least this probability. One with its own threshold keeps it."
        )
        label = f"Probability ({len(own)} own)" if own else "Probability"
        return [Slider(f"{self.name}.score", label, score, text=f"≥ {score:.2f}", help=explanation)]

    @property
    def settings_text(self) -> str:
        if not self.task.is_by_area:
            return super().settings_text
        return f"{super().settings_text}, by area in m²" if self.task.has_probabilities else "by area in m²"

    def sentences(self) -> Iterator[str]:
        if self.class_table().empty:
            yield "Nothing is labelled here."
            return
        found, right = (wording.of_100(self.summary[rate]) for rate in ("recall", "precision"))
        yield f"It finds {found} labelled {self.counted_unit}, and {right} that it reports are right."
        yield from self._best_and_worst()

    def official_note(self, subset: Subset) -> str:
        if self.name not in self.run.protocols:
            return ""
        return "The official mIoU takes each layer's best of seven thresholds, and counts a layer without labels as 0."

    @memoized()
    def panels(self) -> dict[str, Panel]:
        if not self.scene_curves:
            return {"errors-frames": self._errors_per_frame()}
        return {
            "curves": Panel(
                markup.heading("PR curves", "a dot marks the threshold", terms.explanation("AP")),
                self.scene_curves.chart,
                300,
                "left",
            ),
            "thresholds": Panel(
                markup.heading("IoU by threshold", "a dot marks the threshold"), self.iou_chart, 300, "right"
            ),
        }

    def pr_curve(self, class_name: str = "") -> CurveAndPoint | None:
        if not self.task.has_probabilities:
            return None
        layers = np.flatnonzero(
            [name == class_name for name in self.task.classes] if class_name else self.result.chosen
        )
        now = rates(*self.result.counts[layers].sum(axis=0))
        return CurveAndPoint(self.result.curve(layers), float(now["recall"]), float(now["precision"]))

    @cached_property
    def colours(self) -> dict[str, str]:
        """Of the layers that have labels."""
        palette = class_palette(self.task.classes)
        return {name: palette[name] for name in self.classes.index[self.classes["labels"] > 0]}

    @cached_property
    def scene_curves(self) -> Panel | None:
        drawn = [(name, curve, colour) for name, colour in self.colours.items() if (curve := self.pr_curve(name))]
        return Panel(markup.legend(self.colours), curves.overlaid(drawn)) if drawn else None

    @cached_property
    def iou_chart(self) -> Chart:
        now = pd.DataFrame({"score": self.thresholds, "IoU": self.classes["IoU"]})
        return tuning.iou_against_score(self.result.iou_by_threshold(), now, self.colours)

    @property
    def thresholds(self) -> "pd.Series[float]":
        return pd.Series(self.result.scores, self.task.classes)

    def report_sections(self) -> Iterator[str]:
        if self.scene_curves and (chart := self.scene_curves.chart):
            yield markup.pair(
                markup.section("PR curves", "", self.scene_curves.heading + markup.static_chart(chart, 240)),
                markup.section(
                    "IoU by threshold", "", self.scene_curves.heading + markup.static_chart(self.iou_chart, 240)
                ),
            )
        yield from self._slice_sections(self.dimensions())

    def _painted(self, own_frame: int, mode: str, boxed: tuple[str, ...], is_backdrop: bool) -> PaintedCells:
        return ColouredLayers(self.result, own_frame, mode, boxed, is_backdrop)

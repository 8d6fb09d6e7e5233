"""The presenter of BEV segmentation and free space."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from bevlens.dashboard import terms
from bevlens.dashboard.charts import curves, tuning
from bevlens.dashboard.charts.curves import CurveAndPoint
from bevlens.dashboard.charts.scene.cells import ColouredLayers
from bevlens.dashboard.charts.style import Chart, class_palette
from bevlens.dashboard.controls import Slider
from bevlens.dashboard.html import markup
from bevlens.dashboard.html.markup import Panel
from bevlens.dashboard.presenters import wording
from bevlens.dashboard.presenters.grids import CellPresenter
from bevlens.metrics import LayerResult, Subset
from bevlens.metrics.runtime.memo import memoized


class LayerPresenter(CellPresenter):
    pages = ("Scene", "Metrics", "Failures", "Tune", "Compare")
    painted = ColouredLayers
    result: LayerResult

    def sliders(self) -> list[Slider]:
        return self._probability_sliders(
            "A layer is predicted from this probability up, unless it has its own threshold."
        )

    @property
    def settings_text(self) -> str:
        if not self.result.task.is_by_area:
            return super().settings_text
        return f"{super().settings_text}, by area in m²" if self.result.task.has_probabilities else "by area in m²"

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
        note = "a dot marks the threshold"
        return {
            "curves": Panel(markup.heading("PR curves", note, terms.explanation("AP")), self.scene_curves.chart, 300),
            "thresholds": Panel(markup.heading("IoU by threshold", note), self.iou_chart, 300, "right"),
        }

    def pr_curve(self, class_name: str = "") -> CurveAndPoint | None:
        if not self.result.task.has_probabilities:
            return None
        layers = [self.result.task.classes.index(class_name)] if class_name else np.flatnonzero(self.result.chosen)
        return CurveAndPoint(self.result.curve(layers), *self.result.counts[layers].sum(axis=0))

    @cached_property
    def colours(self) -> dict[str, str]:
        """Of the layers that have labels."""
        palette = class_palette(self.result.task.classes)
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
        return pd.Series(self.result.scores, self.result.task.classes)

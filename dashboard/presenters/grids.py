"""The presenter of occupancy grids and masks."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from bevlens.dashboard import terms
from bevlens.dashboard.charts import counts, curves
from bevlens.dashboard.charts.curves import CurveAndPoint
from bevlens.dashboard.charts.scene.cells import ColouredCells, PaintedCells
from bevlens.dashboard.charts.scene.drawing import CellLook, Drawing, Layers
from bevlens.dashboard.charts.style import ACCENT
from bevlens.dashboard.controls import Choice, Slider
from bevlens.dashboard.html import markup
from bevlens.dashboard.html.confusion import confusion_table
from bevlens.dashboard.html.markup import Panel
from bevlens.dashboard.presenters import wording
from bevlens.dashboard.presenters.base import Controls, FramePresenter, SliceTable
from bevlens.dashboard.presenters.scenery import Scenery
from bevlens.dashboard.state import State
from bevlens.metrics import GridResult, LayerResult, Run
from bevlens.metrics.analysis.slices.grids import GridSlices
from bevlens.metrics.runtime.memo import memoized
from bevlens.metrics.scoring.grids.confusion import class_iou
from bevlens.metrics.scoring.grids.result import CellResult

_MASK_TITLES = {"camera": "Seen by camera", "lidar": "Seen by lidar", "none": "Every cell"}
_TWO_CLASS_VIEWS = {"occupied_": "Free against occupied", "drivable_": "Drivable area, from above"}


class CellPresenter(FramePresenter):
    """What the tasks of the grid family share."""

    result: CellResult
    painted: ClassVar[type[PaintedCells]]

    def __init__(self, scenery: Scenery, run: Run, result: CellResult) -> None:
        super().__init__(scenery, run, result)
        is_by_area = isinstance(result, LayerResult) and result.task.is_by_area
        self.counted_unit = "m²" if is_by_area else f"{self.style.unit}s"
        self.counts_whole_frames = any([result.subset.range_m, result.subset.sector_deg, result.options.get("height")])

    def class_table(self) -> pd.DataFrame:
        return self.classes.dropna(subset="IoU")

    def dimensions(self) -> dict[str, str]:
        return GridSlices(self.result).titles

    def slices(self, dimension: str) -> SliceTable:
        note = f"n counts labelled {self.counted_unit}; {self.threshold_text}"
        return SliceTable(GridSlices(self.result).table(dimension), note)

    def errors_by_frame(self) -> pd.DataFrame:
        return self.result.errors_by_frame()

    @memoized(4)
    def cells(self, frame: int, look: CellLook) -> PaintedCells | None:
        own = self.own_frame(frame)
        return self.painted(self.result, own, look) if own >= 0 else None

    def drawing(self, frame: int, layers: Layers) -> Drawing:
        if (cells := self.cells(frame, layers.cells)) is None:
            return Drawing()
        return cells.over_picture if self.style.in_picture else cells.from_above(layers.level)

    def solids(self, frame: int, layers: Layers) -> Drawing:
        cells = self.cells(frame, layers.cells)
        return cells.solids(layers.level) if cells else Drawing()

    def report_sections(self) -> Iterator[str]:
        key = self.scene_curves.heading if self.scene_curves else ""
        for panel in self.panels().values():
            if body := key + markup.static_chart(panel.chart, panel.height) if panel.chart else panel.table:
                yield f"<figure>{panel.heading}{body}</figure>"
        yield from self._slice_sections(self.dimensions())

    def _probability_sliders(self, explanation: str) -> list[Slider]:
        if not self.result.task.has_probabilities:
            return []
        score, label = self.result.options["score"], self._noting_classes("Probability", "score")
        return [Slider(f"{self.name}.score", label, score, text=f"≥ {score:.2f}", help=explanation)]

    def _best_and_worst(self) -> Iterator[str]:
        iou = self.classes["IoU"].dropna()
        if len(iou) > 1:
            best, worst = f"{iou.idxmax()} (IoU {iou.max():.2f})", f"{iou.idxmin()} (IoU {iou.min():.2f})"
            yield f"It does best on {best} and worst on {worst}."

    def _errors_per_frame(self) -> Panel:
        iou = class_iou(self.result.frame_counts())
        note = "1 − IoU of all classes together" + ", over the whole frame" * self.counts_whole_frames
        heading = markup.heading("Error per frame", note)
        return Panel(heading, counts.histogram(1 - iou, "1 − IoU", "Frames"), 170)


class GridPresenter(CellPresenter):
    pages = ("Scene", "Metrics", "Failures", "Compare")
    curve_note = "occupied against free"
    painted = ColouredCells
    result: GridResult

    def sliders(self) -> list[Slider]:
        group = self._probability_sliders("A cell with at least this probability is called occupied.")
        if self.style.in_picture and not self.study.alone:
            tolerance = self.result.options.get("tolerance")
            text = "0.75% of diagonal" if tolerance is None else f"< {tolerance:g} px"
            explanation = "For boundary F1: how near a boundary pixel must be to the other boundary."
            group.append(Slider(f"{self.name}.tolerance", "Tolerance", tolerance or 5, 0.5, 20, 0.5, text, explanation))
        return group

    def scene_sliders(self, state: State) -> list[Slider]:
        heights, level = self.result.task.layout.centres(2), state.get("slice", -1)
        if len(heights) < 2:
            return []
        level, text = (level, f"z = {heights[level]:.1f} m") if 0 <= level < len(heights) else (-1, "top cells")
        explanation = "The layer that is drawn from above, and at which 3D is cut off. At the far left, the whole grid."
        return [Slider("slice", "Slice height", level, -1, len(heights) - 1, 1, text, explanation)]

    def settings(self, state: State) -> Controls:
        if self.style.in_picture or self.study.alone:
            return Controls()
        options, choices, group = self.result.options, [], self._height_sliders(state)
        if self.result.task.masks:
            masks = {name: _MASK_TITLES.get(name, name) for name in (*self.result.task.masks, "none")}
            choices.append(Choice(f"{self.name}.mask", "Visibility mask", masks, options["mask"]))
        if self.result.task.layout.drivable:
            metres, explanation = options.get("tolerance", 0), "Adds the boundary F1 of the drivable area."
            key, text = f"{self.name}.tolerance", f"< {metres:g} m" if metres else "off"
            group.append(Slider(key, "Road edge tolerance", metres, 0, 3, 0.1, text, explanation, off_at=0))
        return Controls(choices, group)

    def _height_sliders(self, state: State) -> list[Slider]:
        layout = self.result.task.layout
        edges = (layout.origin[2] + layout.voxel_size[2] * np.arange(len(layout.centres(2)) + 1)).round(6).tolist()
        low, high = self.result.options.get("height") or (edges[0], edges[-1])

        def set_band(bottom: float, top: float) -> None:
            state.set(f"{self.name}.height", False if (bottom, top) == (edges[0], edges[-1]) else [bottom, top])

        if len(edges) <= 2:
            return []
        lowest = Slider("low", "Lowest height", low, text=f"{low:g} m", stops=edges[:-1])
        highest = Slider("high", "Highest height", high, text=f"{high:g} m", stops=edges[1:])
        return [
            replace(lowest, on_move=lambda z: set_band(z, max(z, high))),
            replace(highest, on_move=lambda z: set_band(min(z, low), z)),
        ]

    def sentences(self) -> Iterator[str]:
        metrics = self.result.headline_metrics()
        if self.class_table().empty:
            yield "Nothing is labelled here."
        elif "occupied_recall" in metrics:
            seen = wording.of_100(metrics["occupied_recall"])
            yield f"It sees {seen} occupied cells as occupied."
        else:
            yield f"It gives {wording.of_100(metrics['global_accuracy'])} {self.counted_unit} the right class."
        if metrics.get("drivable_IoU", 0) > 0:
            yield f"Its drivable area and the labelled one overlap by {metrics['drivable_IoU']:.0%}."
        yield from self._best_and_worst()

    def is_tile(self, metric: str) -> bool:
        return metric not in ("tp", "fp", "fn") and not metric.startswith(tuple(_TWO_CLASS_VIEWS))

    @memoized()
    def panels(self) -> dict[str, Panel]:
        heading = markup.heading("Confusion", f"{self.counted_unit}, shaded by share of the row")
        matrix = self.result.confusion()
        table = confusion_table(matrix.reindex(matrix.columns, fill_value=0))
        panels = {"confusion": Panel(heading, place="right", table=table)}
        for prefix, title in _TWO_CLASS_VIEWS.items():
            if keys := [key for key in self.summary if key.startswith(prefix)]:
                tiles = zip(keys, markup.live_tiles(self.name, self.summary, keys), strict=True)
                retitled = [tile._replace(title=terms.title(key.removeprefix(prefix))) for key, tile in tiles]
                panels[prefix] = Panel(markup.card(title, "", markup.tiles(retitled)))
        if self.scene_curves:
            note = f"{self.curve_note}; the dot marks the threshold"
            heading = markup.heading("PR curve", note, terms.explanation("AP"))
            return panels | {"curves": Panel(heading, self.scene_curves.chart)}
        return panels | {"errors-frames": self._errors_per_frame()}

    def pr_curve(self, class_name: str = "") -> CurveAndPoint | None:
        curve, metrics = self.result.curve, self.result.headline_metrics()
        return CurveAndPoint(curve, *(int(metrics[count]) for count in ("tp", "fp", "fn"))) if curve else None

    @cached_property
    def scene_curves(self) -> Panel | None:
        curve = self.pr_curve()
        return Panel("", curves.overlaid([("occupied", curve, ACCENT)])) if curve else None

"""What the pages and the report may ask of any task. Each family of task answers in its own subclass."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import ClassVar, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from bevlens.dashboard import terms
from bevlens.dashboard.charts.curves import CurveAndPoint
from bevlens.dashboard.charts.scene import cameras
from bevlens.dashboard.charts.scene.cells import PaintedCells
from bevlens.dashboard.charts.scene.drawing import CellLook, Drawing, Layers
from bevlens.dashboard.charts.slices import MOST_BINS, slice_bars
from bevlens.dashboard.controls import Choice, Slider, closeness_scale
from bevlens.dashboard.html import markup
from bevlens.dashboard.html.markup import Panel, Tile
from bevlens.dashboard.presenters import wording
from bevlens.dashboard.presenters.scenery import Scenery
from bevlens.dashboard.presenters.tasks import STYLES
from bevlens.dashboard.state import State
from bevlens.metrics import ObjectResult, Result, Run, Subset
from bevlens.metrics.data.arrays import Ints
from bevlens.metrics.protocols.protocol import Official
from bevlens.metrics.scoring.grids.result import CellResult
from bevlens.metrics.scoring.measures import Measure


class SliceTable(NamedTuple):
    table: pd.DataFrame  # a row per bin
    note: str  # for the heading
    remark: str = ""  # under the table


class Controls(NamedTuple):
    """A task's rarer controls."""

    choices: Sequence[Choice] = ()
    sliders: Sequence[Slider] = ()


class Presenter(ABC):
    """One task of one run, at one set of thresholds.

    Viewers with the same settings share it, so it never changes and may cache what it draws. It does not call
    Streamlit, so it also serves the report and a slider in mid-drag.
    """

    pages: ClassVar[tuple[str, ...]]  # that offer the family's tasks; the dashboard opens on the first
    curve_note = "all classes pooled"
    leading_metrics: ClassVar[tuple[str, ...]] = ()  # on the Metrics page, after the headline metric

    def __init__(self, scenery: Scenery, run: Run, result: Result) -> None:
        self.scenery, self.study, self.run, self.result = scenery, scenery.study, run, result
        self.name, self.style = result.task.name, STYLES[result.task.name]
        self.title = self.style.title

    @abstractmethod
    def sliders(self) -> list[Slider]:
        """The thresholds in the sidebar."""

    def settings(self, state: State) -> Controls:
        return Controls()

    @abstractmethod
    def sentences(self) -> Iterator[str]:
        """The result in plain words, for people who do not read PR curves."""

    def panels(self) -> dict[str, Panel]:
        """What the Metrics page shows under the class table."""
        return {}

    def report_sections(self) -> Iterator[str]:
        """HTML to follow the report's class tables."""
        return iter(())

    def pr_curve(self, class_name: str = "") -> CurveAndPoint | None:
        """Of one class, or of all pooled. None for a task without scores."""
        return None

    def is_tile(self, metric: str) -> bool:
        """False for a metric that a panel or note of the Metrics page shows already."""
        return True

    def class_table(self) -> pd.DataFrame:
        """Without the classes that do not occur."""
        return self.classes

    @cached_property
    def summary(self) -> dict[str, float]:
        return self.result.summary()

    @cached_property
    def classes(self) -> pd.DataFrame:
        return self.result.classes()

    @property
    def settings_text(self) -> str:
        return wording.settings_text(self.result.task, self.result.options)

    @property
    def threshold_text(self) -> str:
        """The setting that the metrics depend on most, such as "BEV IoU ≥ 0.5"."""
        return self.settings_text.split(", ")[0]

    def card(self, subset: Subset, room: int, footer: str = "") -> str:
        """The main metrics in at most `room` tiles, the benchmark's last. `footer` is HTML."""
        pinned = self.official_tiles(subset, 1 if room < 6 else 2)
        keys = dict.fromkeys((self.result.task.headline, *self.style.card_metrics))
        live = self.live_tiles(self._card_values(), keys)[: room - len(pinned)]
        return markup.card(self.title, self.settings_text, markup.tiles(live + pinned) + footer)

    def live_tiles(self, metrics: Mapping[str, object], keys: Iterable[str]) -> list[Tile]:
        shown = [key for key in keys if key in metrics]
        tiles = zip(shown, markup.live_tiles(self.name, metrics, shown), strict=True)
        return [tile._replace(title=self.metric_title(key)) for key, tile in tiles]

    def tuned_tiles(self) -> list[Tile]:
        """The Tune page's headline."""
        return self.live_tiles(self.summary, (self.result.task.headline, *self.style.card_metrics))

    def metric_title(self, key: str) -> str:
        """With its threshold, where it could be taken for a benchmark's metric."""
        return terms.title(key)

    def official_note(self, subset: Subset) -> str:
        """Why the live and the official metric differ; empty unless both are shown and look alike."""
        return ""

    def official_tiles(self, subset: Subset, most: int, on_request: Sequence[str] = ()) -> list[Tile]:
        official = self.run.official(self.name, subset, on_request)
        if official is None:
            return []
        protocol = self.run.protocols[self.name]
        suffix = ", subset" if official.is_subset else ", unofficial" if official.caveat else ""
        standing = "No threshold moves it." if official.is_benchmarks else f"This is its {wording.standing(official)}."
        return [
            Tile(
                f"{protocol.title} {terms.official_title(key)}{suffix}" if most < 3 else terms.official_title(key),
                terms.shown("", official.summary[key]),
                f"{explanation} {standing}",
                f"{self.name}.official.{key}",
                pinned=True,
            )
            for key, explanation in protocol.explanations.items()
            if key in official.summary
        ][:most]

    def _match_slider(self, measure: Measure, explanation: str) -> Slider:
        threshold, label = self.result.options[measure.kind], self._noting_classes(measure.title, measure.kind)
        text, scale = f"{wording.sign_of(measure)} {threshold:.2f}{measure.unit}", closeness_scale(measure, threshold)
        return Slider(f"{self.name}.{measure.kind}", label, threshold, *scale, text, explanation)

    def _noting_classes(self, label: str, option: str) -> str:
        own = list(wording.own_values(self.result.options, option))
        whose = terms.shortened(own[0], 12) if len(own) == 1 else f"{len(own)} classes"
        return f"{label} (except {whose})" if own else label

    def _card_values(self) -> dict[str, float]:
        return self.summary


class FramePresenter(Presenter):
    """A task that is scored and drawn frame by frame. A `frame` is a position in `study.frames`."""

    result: ObjectResult | CellResult
    counted_unit = ""  # such as "cells"; empty for objects
    counts_whole_frames = False  # whether `frame_counts` passes over a range, sector or height band that is set

    @abstractmethod
    def drawing(self, frame: int, layers: Layers) -> Drawing:
        """From above, or over the picture."""

    def notes(self, frame: int, layers: Layers, window: Sequence[float]) -> Drawing:
        """What goes over every task's `drawing`."""
        return Drawing()

    @abstractmethod
    def solids(self, frame: int, layers: Layers) -> Drawing:
        """For the 3D view."""

    def through_cameras(self, frame: int, layers: Layers, tiles: Sequence[cameras.Tile]) -> Drawing:
        return Drawing()

    def cells(self, frame: int, look: CellLook) -> PaintedCells | None:
        return None

    def scene_sliders(self, state: State) -> list[Slider]:
        """Those that change only how the task is drawn."""
        return []

    @property
    @abstractmethod
    def scene_curves(self) -> Panel | None:
        """The PR curves beside the scene, with their legend as the heading."""

    @abstractmethod
    def dimensions(self) -> dict[str, str]:
        """What the metrics can be sliced by: titles by name."""

    @abstractmethod
    def slices(self, dimension: str) -> SliceTable: ...

    @abstractmethod
    def errors_by_frame(self) -> pd.DataFrame:
        """FP, FN and a last column that ranks them, for each of the task's own frames."""

    def own_frame(self, frame: int) -> int:
        """The position in the task's own frames, or -1."""
        return int(self.study.frames_in(self.result.task)[frame])

    def study_frame(self, own_frame: int) -> int:
        return int(np.flatnonzero(self.study.frames_in(self.result.task) == own_frame)[0])

    def frame_counts(self, frames: Ints) -> Ints:
        """(frames, 3): TP, FP and FN, which are 0 in a frame that the task lacks."""
        own, counts = self.study.frames_in(self.result.task)[frames], np.zeros((len(frames), 3), np.int64)
        counts[own >= 0] = self.result.frame_counts(own[own >= 0])
        return counts

    def count_badges(self, frame: int) -> str:
        return markup.count_badges(self.frame_counts(np.array([frame]))[0]) if self.own_frame(frame) >= 0 else ""

    def _slice_sections(self, names: Iterable[str]) -> Iterator[str]:
        """For the first two of these dimensions that have several bins."""
        tables = ((name, self.slices(name).table.dropna(axis=1, how="all")) for name in dict.fromkeys(names))
        for name, table in islice(((name, table) for name, table in tables if len(table) > 1), 2):
            title = f"By {self.dimensions()[name].lower()}"
            note = f"the weakest {MOST_BINS}" if len(table) > MOST_BINS else ""
            yield markup.section(title, note, markup.static_chart(slice_bars(table), 215))


Family = TypeVar("Family", bound=Presenter)


def of_family(family: type[Family], presenters: Mapping[str, Presenter]) -> dict[str, Family]:
    return {key: each for key, each in presenters.items() if isinstance(each, family)}


def official_classes(official: Official) -> pd.DataFrame:
    """A benchmark's table, without the classes for which it has no metric."""
    return official.classes[official.classes.select_dtypes(float).notna().any(axis=1)]

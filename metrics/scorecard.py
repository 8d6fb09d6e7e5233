"""One run's metrics on one task as plain numbers, whether just scored or read from a stored result."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from bevlens.metrics.protocols.protocol import Official, Protocol
from bevlens.metrics.scoring.task import Result
from bevlens.metrics.study import Run

LIVE = "live."
_CLASS_METRICS = ("IoU", "AP")  # else the task's headline. Layers have both, and rank by IoU
_TRACK_ERRORS = ("mae_m", "pooled_mae_m", "rmse_m")
_LOWER_IS_BETTER = ("fp", "fn", "false_rate", "IDSW", "Frag", "ML")
_NEITHER = ("classes_in_mAP", "PT", "bias_m")


class Metric(NamedTuple):
    key: str  # in its summary
    value: float
    protocol: Protocol | None = None  # None for a live metric

    @property
    def name(self) -> str:
        return f"{self.protocol.title} {self.key}" if self.protocol else self.key

    @property
    def is_error(self) -> bool:
        """Whether it is a mean error of the matches."""
        return "_error" in self.key or self.key in _TRACK_ERRORS

    @property
    def better(self) -> int:
        """1 if higher is better, -1 if lower is, and 0 if neither."""
        lower = (*_LOWER_IS_BETTER, *(self.protocol.lower_is_better if self.protocol else ()))
        return 0 if self.key in _NEITHER else -1 if self.key in lower or self.is_error else 1


class Scorecard(ABC):
    protocol: Protocol | None
    live_headline: str
    is_stored = False

    @property
    def facts(self) -> Mapping[str, float]:
        return {}

    @property
    def warnings(self) -> list[str]:
        return []

    @abstractmethod
    def live(self, in_full: bool = False) -> Mapping[str, float]:
        """The live summary. Unless `in_full`, it may lack the metrics that are slow to work out."""

    @abstractmethod
    def live_classes(self) -> pd.DataFrame: ...

    @abstractmethod
    def official(self, on_request: tuple[str, ...] = ()) -> Official | None: ...

    @property
    def has_labels(self) -> bool:
        return self.live()["tp"] + self.live()["fn"] > 0

    def official_metrics(self, on_request: tuple[str, ...] = ()) -> dict[str, Metric]:
        official = self.official(on_request)
        return {key: Metric(key, value, self.protocol) for key, value in official.summary.items()} if official else {}

    def ranking(self) -> list[Metric]:
        """What the benchmark ranks by, its headline first; without one, the live headline."""
        if not self.protocol:
            return [Metric(self.live_headline, self.live()[self.live_headline])]
        official = self.official_metrics()
        return [official[key] for key in (self.protocol.headline, *self.protocol.also_ranks_by)]

    def metric(self, name: str) -> Metric | None:
        """A name that is both official and live means the official one, unless it is written "live.NAME"."""
        key = name.removeprefix(LIVE)
        if key == name and self.protocol:
            plain = key.replace("-", "").lower()
            costly = tuple(each for each in self.protocol.on_request if plain.startswith(each))
            if official := self.official_metrics(costly).get(key):
                return official
        live = self.live() if key in self.live() else self.live(in_full=True)
        return Metric(key, live[key]) if key in live else None

    def metric_names(self) -> list[str]:
        """As `metric` takes them."""
        official = self.official_metrics()
        return [*official, *(LIVE * (key in official) + key for key in self.live(in_full=True))]

    def class_headlines(self) -> tuple[str, "pd.Series[float]"]:
        """The name and the values of each class's metric: the benchmark's where it gives one, else the live one."""
        official = self.official()
        for key in (*_CLASS_METRICS, self.live_headline):
            if self.protocol and official and key in official.classes:
                return f"{self.protocol.title} {key}", official.classes[key]
        live = self.live_classes()
        key = next(key for key in (*_CLASS_METRICS, self.live_headline) if key in live)
        return key, live[key]


class RunScorecard(Scorecard):
    def __init__(self, run: Run, result: Result) -> None:
        self.run, self.result = run, result
        self.protocol, self.live_headline = run.protocols.get(result.task.name), result.task.headline

    @property
    def facts(self) -> Mapping[str, float]:
        return self.run.facts

    @property
    def warnings(self) -> list[str]:
        official, further = self.official(), self.run.further_findings([self.result])
        return [*self.run.warnings, *(each.warning for each in further), *(official.warnings if official else ())]

    def live(self, in_full: bool = False) -> Mapping[str, float]:
        return self._summary if in_full else self._quick

    def live_classes(self) -> pd.DataFrame:
        return self._classes

    def official(self, on_request: tuple[str, ...] = ()) -> Official | None:
        return self.run.official(self.result.task.name, self.result.subset, on_request)

    @cached_property
    def _quick(self) -> dict[str, float]:
        return self.result.headline_metrics()

    @cached_property
    def _classes(self) -> pd.DataFrame:
        return self.result.headline_classes()

    @cached_property
    def _summary(self) -> dict[str, float]:
        return self.result.summary()

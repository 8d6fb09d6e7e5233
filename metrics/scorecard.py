"""One run's metrics on one task as plain numbers, whether just scored or read from a stored result."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple, Self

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


@dataclass(frozen=True, eq=False)
class Scorecard:
    """Its metrics are functions, so that only those that are asked for are worked out."""

    protocol: Protocol | None
    live_headline: str
    live: Callable[[], Mapping[str, float]]  # may lack the metrics that are slow to work out
    live_in_full: Callable[[], Mapping[str, float]]
    live_classes: Callable[[], pd.DataFrame]
    official: Callable[..., Official | None]  # takes the names of any costly metrics
    warnings: Callable[[], list[str]] = list
    facts: Mapping[str, float] = field(default_factory=dict)
    is_stored: bool = False

    @classmethod
    def of(cls, run: Run, result: Result) -> Self:
        task = result.task
        official = partial(run.official, task.name, result.subset)

        def warnings() -> list[str]:
            further = (each.warning for each in run.further_findings([result]))
            return [*run.warnings, *further, *(own.warnings if (own := official()) else ())]

        live = cache(result.headline_metrics), cache(result.summary), cache(result.headline_classes)
        return cls(run.protocols.get(task.name), task.headline, *live, official, warnings, run.facts)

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
        live = self.live() if key in self.live() else self.live_in_full()
        return Metric(key, live[key]) if key in live else None

    def metric_names(self) -> list[str]:
        """As `metric` takes them."""
        official = self.official_metrics()
        return [*official, *(LIVE * (key in official) + key for key in self.live_in_full())]

    def class_headlines(self) -> tuple[str, "pd.Series[float]"]:
        """The name and the values of each class's metric: the benchmark's where it gives one, else the live one."""
        official = self.official()
        for key in (*_CLASS_METRICS, self.live_headline):
            if self.protocol and official and key in official.classes:
                return f"{self.protocol.title} {key}", official.classes[key]
        live = self.live_classes()
        key = next(key for key in (*_CLASS_METRICS, self.live_headline) if key in live)
        return key, live[key]

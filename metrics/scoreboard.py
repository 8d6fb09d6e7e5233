"""Runs side by side by their metrics alone: the leaderboard, each change, and trends over checkpoints."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bevlens.metrics.data.subset import Subset
from bevlens.metrics.evaluation import plain, subset_warning
from bevlens.metrics.project.keys import RUN_FACTS, STEP
from bevlens.metrics.readers.grids.folders import counting_order
from bevlens.metrics.scorecard import Metric, Scorecard
from bevlens.metrics.scoring.task import Options

JSON_METRIC = "figure"  # the key of format 1
LEAST_FALL_FROM_BEST = 0.02
_VISIBLE = 0.0005  # a smaller change is written as 0.000
_SHOWN = ("mAP", "mIoU", "occupied_IoU", "drivable_IoU", "HOTA", "MOTA", "IDF1", "f1", "precision", "recall")


class Change(NamedTuple):
    """One metric, from the baseline to a candidate."""

    metric: Metric  # the candidate's
    baseline: float

    @property
    def difference(self) -> float:
        return self.metric.value - self.baseline

    @property
    def is_worse(self) -> bool:
        """As a plain number: by enough to show, or by becoming undefined."""
        is_lost = bool(np.isnan(self.metric.value) and not np.isnan(self.baseline))
        return is_lost or self.difference * self.metric.better <= -_VISIBLE


@dataclass(frozen=True, eq=False, repr=False)
class Scoreboard:
    """One task of several runs, the baseline first. Every mapping is by run."""

    task: str
    cards: Mapping[str, Scorecard]
    settings: Options  # the baseline's thresholds
    subset: Subset  # the one asked for, less any frames that not every run scores

    def __repr__(self) -> str:
        return f"{self.task}, against {self.baseline}:\n{self.leaderboard().to_string(float_format='{:.3f}'.format)}"

    def _repr_html_(self) -> str:
        return self.leaderboard().to_html(float_format="{:.3f}".format, na_rep="–")

    @property
    def baseline(self) -> str:
        return next(iter(self.cards))

    @property
    def candidates(self) -> list[str]:
        return list(self.cards)[1:]

    @property
    def has_labels(self) -> bool:
        return self.cards[self.baseline].has_labels

    @property
    def note(self) -> str:
        """Where the intervals come from, or why there are none."""
        return "The baseline is a stored result, so there are no intervals, slices or changed objects."

    @property
    def warnings(self) -> list[str]:
        """One that every run has is given once."""
        by_run = {name: found for name, card in self.cards.items() if (found := card.warnings())}
        shared = set.intersection(*map(set, by_run.values())) if len(by_run) == len(self.cards) else set()
        each = (text if text in shared else f"{name}: {text}" for name, found in by_run.items() for text in found)
        return [*dict.fromkeys(each), *subset_warning(self.subset, bool(self.cards[self.baseline].protocol))]

    def headline(self, run: str) -> Metric:
        """The benchmark's own ranking metric where there is one, else the live one."""
        return self.cards[run].ranking()[0]

    def leaderboard(self) -> pd.DataFrame:
        """A row per run, the best first. The ranking metrics lead, and any run facts come last."""
        facts = pd.DataFrame([dict(card.facts) for card in self.cards.values()], list(self.cards), list(RUN_FACTS))
        table = self._metrics.join(facts.dropna(axis=1, how="all"))
        return table.sort_values(table.columns[0], ascending=False, kind="stable")

    def speeds(self) -> dict[str, float]:
        """Frames per second of the runs that give it, or their latency."""
        facts = {name: card.facts for name, card in self.cards.items() if card.facts.keys() & {"fps", "latency_ms"}}
        return {name: own.get("fps") or 1000 / own["latency_ms"] for name, own in facts.items()}

    def ranking_changes(self, candidate: str) -> list[Change]:
        before, after = (self.cards[run].ranking() for run in (self.baseline, candidate))
        return [Change(new, old.value) for old, new in zip(before, after, strict=True)]

    def official_changes(self, candidate: str) -> list[Change]:
        before, after = (self.cards[run].official_metrics() for run in (self.baseline, candidate))
        return [Change(metric, before[key].value) for key, metric in after.items() if key in before]

    def live_changes(self, candidate: str) -> list[Change]:
        before, after = (self.cards[run].live_in_full() for run in (self.baseline, candidate))
        return [Change(Metric(key, value), before[key]) for key, value in after.items() if key in before]

    def class_changes(self, candidate: str) -> pd.DataFrame:
        """The columns baseline, candidate and difference of `class_metric`."""
        table = self.by_class[[self.baseline, candidate]].set_axis(["baseline", "candidate"], axis=1)
        return table.assign(difference=table["candidate"] - table["baseline"])

    @property
    def steps(self) -> list[float]:
        """Of the runs in order; empty unless every run gives one."""
        steps = [self.cards[name].facts[STEP] for name in self.in_order if STEP in self.cards[name].facts]
        return steps if len(steps) == len(self.cards) else []

    @cached_property
    def in_order(self) -> list[str]:
        """A stored result is the oldest, whatever its name."""
        scored = {name: card.facts for name, card in self.cards.items() if not card.is_stored}
        return [*(name for name in self.cards if name not in scored), *checkpoint_order(scored)]

    @property
    def class_metric(self) -> str:
        return self.cards[self.baseline].class_headlines()[0]

    @cached_property
    def by_class(self) -> pd.DataFrame:
        """`class_metric` with a row for each class that has labels and a column for each run, in order."""
        table = pd.DataFrame({name: self.cards[name].class_headlines()[1] for name in self.in_order}, dtype=float)
        counts = self.cards[self.baseline].live_classes()
        labelled = counts.index[counts["tp"] + counts["fn"] > 0]
        return table.loc[[name for name in labelled if name in table.index]].rename_axis("class")

    @property
    def by_step(self) -> pd.DataFrame:
        """The leaderboard's metrics with a row for each run, in order."""
        return self._metrics.loc[self.in_order]

    def fallen_classes(self) -> pd.DataFrame:
        """The classes that are under their best in the last run, the largest fall first: best_run, best and last."""
        table = self.by_class.dropna(how="all")
        found = pd.DataFrame({"best_run": table.idxmax(axis=1), "best": table.max(axis=1), "last": table.iloc[:, -1]})
        fall = found["best"] - found["last"]
        return found.loc[fall[fall >= LEAST_FALL_FROM_BEST].sort_values(ascending=False, kind="stable").index]

    def to_dict(self) -> dict[str, Any]:
        """What `bevlens compare --json` writes for this task."""
        trend = {"order": self.in_order, JSON_METRIC: self.class_metric, "classes": self.by_class}
        document = {
            "settings": self.settings,
            "headline": self.headline(self.baseline).name,
            "leaderboard": self.leaderboard(),
            "intervals": self._intervals_dict(),
            "checkpoints": trend | {"fallen": self.fallen_classes()},
            "candidates": {name: self._candidate_dict(name) for name in self.candidates},
        }
        return plain(document)

    def _intervals_dict(self) -> dict[str, object]:
        return {"over": None, "draws": 0, "seed": None, "note": self.note}

    def _candidate_dict(self, name: str) -> dict[str, object]:
        no_interval = dict.fromkeys(("labels", "low", "high", "chance"))
        live = _as_dict(self.live_changes(name))
        before, after = self.headline(self.baseline).value, self.headline(name).value
        return {
            "headline": {"baseline": before, "candidate": after, "difference": after - before},
            "official": _as_dict(self.official_changes(name)),
            "live": live,
            "summary": {key: no_interval | row for key, row in live.items() if key in _SHOWN},
            "classes": self.class_changes(name).assign(**no_interval),
            **{"worse": [], "worse_errors": [], "unjudged": [], "slices": {}, "causes": {}},
        }

    @cached_property
    def _metrics(self) -> pd.DataFrame:
        rows = {
            name: {each.name: each.value for each in card.ranking()}
            | {key: card.live()[key] for key in _SHOWN if key in card.live()}
            for name, card in self.cards.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("run")


def checkpoint_order(facts: Mapping[str, Mapping[str, float]]) -> list[str]:
    """Runs by their step if all have one, or else by name with numbers in their natural order."""
    names = sorted(facts, key=lambda name: counting_order(name.casefold()))
    return sorted(names, key=lambda name: facts[name][STEP]) if all(STEP in own for own in facts.values()) else names


def _as_dict(changes: list[Change]) -> dict[str, dict[str, float]]:
    return {
        each.metric.key: {"baseline": each.baseline, "candidate": each.metric.value, "difference": each.difference}
        for each in changes
    }

"""A candidate less its baseline, with intervals, and the conditions in which it is surely worse."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bevlens.metrics.analysis.bootstrap.resampling import CONFIDENCE, Difference, difference
from bevlens.metrics.analysis.bootstrap.samples import RunSamples, Samples
from bevlens.metrics.analysis.changes import CLASS
from bevlens.metrics.analysis.slices.objects import FEWEST_OBJECTS
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.memo import memoized

LEAST_FALL = 0.01  # that is worth listing without a verdict


@dataclass(frozen=True, eq=False)
class Differences:
    """Each table has the columns labels, baseline, candidate, difference, low, high and p_value."""

    baseline: RunSamples
    candidate: RunSamples

    @cached_property
    def overall(self) -> pd.DataFrame:
        """The task's live headline metric comes first."""
        progress.report("Drawing intervals")
        return _table(self.baseline.overall(), self.candidate.overall(), "metric")

    @cached_property
    def errors(self) -> pd.DataFrame:
        """The mean errors of the matches, so less is better."""
        return _table(self.baseline.errors(), self.candidate.errors(), "metric").dropna(subset="difference")

    @cached_property
    def classes(self) -> pd.DataFrame:
        return _table(self.baseline.by_class(), self.candidate.by_class(), "class")

    @cached_property
    def causes(self) -> pd.DataFrame:
        """Counts of failures, so less is better."""
        progress.report("Finding causes")
        table = _table(self.baseline.by_cause(), self.candidate.by_cause(), "cause")
        return table[table["baseline"] + table["candidate"] > 0]

    @cached_property
    def dimensions(self) -> dict[str, str]:
        """The title of each dimension along which both runs have the same metric."""
        return {
            name: each.title
            for name, each in self.baseline.dimensions.items()
            if name in self.candidate.dimensions and self.slice_metric(name) == self.candidate.slice_metric(name)
        }

    def slice_metric(self, dimension: str) -> str:
        return self.baseline.slice_metric(dimension)

    @memoized(64)
    def slices(self, dimension: str) -> pd.DataFrame:
        return _table(self.baseline.by_slice(dimension), self.candidate.by_slice(dimension), dimension)

    @property
    def can_tell(self) -> bool:
        """Whether there are scenes enough for a verdict on the whole."""
        return bool(self.overall["p_value"].notna().any())

    @cached_property
    def worse(self) -> pd.DataFrame:
        """The classes and slices where the candidate is significantly worse, the surest first.

        Further columns: dimension, title, bin and metric.
        """
        sure = _sure(self._conditions[self._conditions["labels"] >= FEWEST_OBJECTS])
        return sure[sure["difference"] < 0].reset_index(drop=True)

    @cached_property
    def worse_errors(self) -> pd.DataFrame:
        """The errors that grew significantly. They share the risk of a false alarm with `worse`, so it is halved."""
        sure = _sure(self.errors[self.errors["labels"] >= FEWEST_OBJECTS], risk=(1 - CONFIDENCE) / 2)
        return sure[sure["difference"] > 0]

    @cached_property
    def unjudged(self) -> pd.DataFrame:
        """The classes and slices that fell but lie in too few scenes for a verdict, the largest fall first."""
        table = self._conditions
        fell = table["p_value"].isna() & (table["labels"] >= FEWEST_OBJECTS) & (table["difference"] <= -LEAST_FALL)
        return table[fell].sort_values("difference", kind="stable", ignore_index=True)

    @cached_property
    def _conditions(self) -> pd.DataFrame:
        # Where classes are never redrawn, as those of tracks, it is not for want of scenes that they have no verdict.
        is_drawn = any(len(each.values) > 1 for each in self.baseline.by_class().values())
        classes = self.classes if is_drawn or not self.can_tell else self.classes[:0]
        tables = [_named(classes, CLASS, "Class", self.baseline.class_metric)]
        for done, (name, title) in enumerate(self.dimensions.items()):
            progress.report(f"Comparing by {title.lower()}", done / len(self.dimensions))
            # One scene earns no verdict, and among many some always fall.
            if not (name == "scene" and self.can_tell) and len(table := self.slices(name)) > 1:
                tables.append(_named(table, name, title, self.slice_metric(name)))
        return pd.concat(tables, ignore_index=True)


def _sure(table: pd.DataFrame, risk: float = 1 - CONFIDENCE) -> pd.DataFrame:
    """Dozens of rows are tried, so Holm's correction keeps the chance of naming any by luck under `risk`."""
    tried = table.dropna(subset="p_value").sort_values(["p_value", "difference"], kind="stable")
    return tried[np.logical_and.accumulate(tried["p_value"].to_numpy() * np.arange(len(tried), 0, -1) < risk)]


def _table(baseline: Samples, candidate: Samples, by: str) -> pd.DataFrame:
    rows = {
        name: (own.labels, *difference(own.values, candidate[name].values, own.units))
        for name, own in baseline.items()
        if name in candidate
    }
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name=by), ["labels", *Difference._fields], float)
    return table.astype({"labels": int})


def _named(table: pd.DataFrame, dimension: str, title: str, metric: str) -> pd.DataFrame:
    return table.rename_axis("bin").reset_index().assign(dimension=dimension, title=title, metric=metric)

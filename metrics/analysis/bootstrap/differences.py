"""A candidate less its baseline, with intervals, and the conditions in which it is surely worse."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bevlens.metrics.analysis.bootstrap.resampling import CONFIDENCE, Difference, difference
from bevlens.metrics.analysis.bootstrap.samples import RunSamples, Samples
from bevlens.metrics.analysis.slices.objects import FEWEST_OBJECTS
from bevlens.metrics.runtime import progress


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

    def slices(self, dimension: str) -> pd.DataFrame:
        return _table(self.baseline.by_slice(dimension), self.candidate.by_slice(dimension), dimension)

    @cached_property
    def worse(self) -> pd.DataFrame:
        """The classes and slices where the candidate is significantly worse, the surest first.

        Dozens are tried, so Holm's correction keeps the chance of naming any by luck under 5%.
        Further columns: dimension, title, bin and metric.
        """
        tables = [_named(self.classes, "class", "Class", self.baseline.class_metric)]
        for done, (name, title) in enumerate(self.dimensions.items()):
            progress.report(f"Comparing by {title.lower()}", done / len(self.dimensions))
            if len(table := self.slices(name)) > 1:
                tables.append(_named(table, name, title, self.slice_metric(name)))
        tried = pd.concat(tables, ignore_index=True).dropna(subset="p_value")
        tried = tried[tried["labels"] >= FEWEST_OBJECTS].sort_values(["p_value", "difference"], kind="stable")
        sure = np.logical_and.accumulate(tried["p_value"].to_numpy() * np.arange(len(tried), 0, -1) < 1 - CONFIDENCE)
        return tried[sure & (tried["difference"] < 0)].reset_index(drop=True)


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

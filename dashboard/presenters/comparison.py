"""The presenters of one task in several runs."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from bevlens.dashboard import terms
from bevlens.dashboard.charts import curves
from bevlens.dashboard.charts.comparison import run_colours
from bevlens.dashboard.charts.style import Chart
from bevlens.dashboard.html import markup
from bevlens.dashboard.html.comparison import leaderboard, verdict_card
from bevlens.dashboard.presenters import wording
from bevlens.dashboard.presenters.base import Presenter, of_family
from bevlens.dashboard.presenters.objects import ObjectPresenter
from bevlens.metrics import Comparison, Side

MOST_CURVES = 12


class ComparisonPresenter(NamedTuple):
    comparison: Comparison
    runs: Mapping[str, Presenter]  # the baseline first

    def settings_note(self) -> str:
        """The thresholds that all runs share. The leaderboard gives each run's score where those differ."""
        result, is_shared = self.comparison.results[self.comparison.baseline], self._scores() is None
        note = wording.settings_text(result.task, result.options, with_score=is_shared)
        note += "" if is_shared else ", each run at its own score"
        return note + wording.subset_note(self.comparison.subset, self.comparison.task)

    def leaderboard(self) -> str:
        table = leaderboard(self.comparison)
        if scores := self._scores():
            table.insert(0, "score", pd.Series(scores))
        key, title = self._live_headline
        table, explained = table.rename(columns={key: title}), {title: terms.explanation(key)}
        return markup.table(table, run_colours(self.comparison), explained) + self._official_remark()

    def verdict_card(self, candidate: str) -> str:
        return verdict_card(self.comparison, candidate, self._live_headline[1])

    def pr_curves(self, candidate: str, class_name: str = "") -> Chart | None:
        """For one class or all pooled; of many runs, the baseline's and the candidate's. None without scores."""
        names = list(self.runs) if len(self.runs) <= MOST_CURVES else [self.comparison.baseline, candidate]
        colours = run_colours(self.comparison)
        each = [(name, curve, colours[name]) for name in names if (curve := self.runs[name].pr_curve(class_name))]
        return curves.overlaid(each) if len(each) == len(names) else None

    def evidence(self, candidate: str, kind: str, row: int) -> dict[str, str]:
        """By run, what the sensors show of a row of `Changes`. A false positive is in one run only."""
        baseline, changes = self.comparison.baseline, self.comparison.changes(candidate)
        if changes is None:
            return {}
        side: Side = "prediction" if kind.endswith("_fp") else "label"
        rows = {baseline if kind == "vanished_fp" else candidate: row}
        if side == "label":
            rows = {baseline: int(changes.in_baseline(np.array([row]))[0]), **rows}
        evidence = {name: run.evidence for name, run in of_family(ObjectPresenter, self.runs).items()}
        return {name: evidence[name].of(evidence[name].subject(side, own)) for name, own in rows.items()}

    @property
    def _live_headline(self) -> tuple[str, str]:
        """Its key, and its title with the threshold."""
        baseline = self.runs[self.comparison.baseline]
        return baseline.result.task.headline, baseline.metric_title(baseline.result.task.headline)

    def _official_remark(self) -> str:
        card, baseline = self.comparison.cards[self.comparison.baseline], self.runs[self.comparison.baseline]
        if not card.protocol:
            return ""
        why = baseline.official_note(self.comparison.subset)
        return markup.remark(f"{card.protocol.title} {wording.standing(card.official())}. {why}")

    def _scores(self) -> dict[str, str] | None:
        """None if all runs are cut alike."""
        results = self.comparison.results
        texts = {name: wording.score_text(each.task, each.options) or "uncut" for name, each in results.items()}
        by_class = [wording.own_values(each.options, "score") for each in results.values()]
        return texts if len(set(texts.values())) > 1 or any(own != by_class[0] for own in by_class) else None

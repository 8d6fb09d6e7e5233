"""The presenters of one task in several runs."""

from collections.abc import Mapping
from typing import NamedTuple

from bevlens.dashboard.charts import curves
from bevlens.dashboard.charts.comparison import run_colours
from bevlens.dashboard.charts.style import Chart
from bevlens.dashboard.html import markup
from bevlens.dashboard.html.comparison import leaderboard
from bevlens.dashboard.presenters import wording
from bevlens.dashboard.presenters.base import Presenter
from bevlens.metrics import Comparison


class ComparisonPresenter(NamedTuple):
    comparison: Comparison
    runs: Mapping[str, Presenter]  # the baseline first

    def settings_note(self) -> str:
        """The thresholds, with each run's score where those differ."""
        results = self.comparison.results
        task, options = results[self.comparison.baseline].task, results[self.comparison.baseline].options
        scores = {name: wording.score_text(task, result.options) for name, result in results.items()}
        if len(set(scores.values())) == 1:
            note = wording.settings_text(task, options)
        else:
            each = ", ".join(f"{score or 'uncut'} for {name}" for name, score in scores.items())
            note = f"{wording.settings_text(task, options, with_score=False)}, score {each}"
        return note + wording.subset_note(self.comparison.subset)

    def leaderboard(self) -> str:
        return markup.table(leaderboard(self.comparison), run_colours(self.comparison))

    def pr_curves(self, class_name: str = "") -> Chart | None:
        """Each run's curve, for one class or all pooled. None unless every run has scores."""
        colours = run_colours(self.comparison)
        each = [(name, curve, colours[name]) for name, run in self.runs.items() if (curve := run.pr_curve(class_name))]
        return curves.overlaid(each) if len(each) == len(self.runs) else None

"""The baseline and the candidate that a viewer has chosen, which the Compare page and the report share."""

from dataclasses import replace
from statistics import median_low

from bevlens.dashboard.controls import Slider
from bevlens.dashboard.presenters import wording
from bevlens.dashboard.presenters.comparison import ComparisonPresenter
from bevlens.dashboard.presenters.review import sets_aside
from bevlens.dashboard.report.document import report_html
from bevlens.dashboard.view import View
from bevlens.metrics import Run
from bevlens.metrics.scoreboard import checkpoint_order


def runs_of(view: View, task: str | None = None) -> list[Run]:
    """Those that predict the task, the baseline first."""
    runs, baseline = view.study.runs.values(), view.state.get("baseline", None, str)
    return sorted((run for run in runs if task is None or task in run.tasks), key=lambda run: run.name != baseline)


def candidate_of(view: View, task: str | None = None) -> Run:
    """The chosen one; else the latest checkpoint. With one run, that run."""
    baseline, *others = runs_of(view, task)
    facts, chosen = {run.name: run.facts for run in others or [baseline]}, view.state.get("candidate", None, str)
    return view.study.runs[chosen if chosen is not None and chosen in facts else checkpoint_order(facts)[-1]]


def compared(view: View, task: str) -> ComparisonPresenter:
    options = {run.name: view.presenter(task, run).result.options for run in runs_of(view, task)}
    return view.shared.comparison(task, options, view.subset)


def report(view: View, run: Run) -> str:
    """The report on a run, at the viewer's thresholds and filters and against the viewer's baseline."""
    # With its own label errors set aside, a run cannot fairly be compared.
    options = {each.name: view.all_options(each) for each in ([run] if sets_aside(run) else runs_of(view))}
    return report_html(view.shared, run, options, view.subset, candidate_of(view).name)


def for_all_runs(view: View, slider: Slider) -> Slider:
    """Each run opens at its own best score, so that slider must not show one run's as if it were everyone's."""
    task, _, option = slider.key.partition(".")
    if option != "score":
        return slider
    each = [view.presenter(task, run).result.options for run in runs_of(view, task)]
    if any(wording.own_values(options, "score") for options in each):
        slider = replace(slider, label="Score (some by class)")
    scores = sorted({options["score"] for options in each if options.get("score") is not None})
    if len(scores) < 2:
        return slider
    explanation = "Each run is at its own best F1, which the leaderboard gives. Moving this sets one score for all."
    text, label = f"{scores[0]:g} to {scores[-1]:g}", f"{slider.label} by run"
    return replace(slider, value=median_low(scores), text=text, label=label, help=explanation)

"""One HTML file that works offline and prints, drawn by the pages' own figure functions."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bevlens.dashboard import terms
from bevlens.dashboard.charts import causes, comparison_charts, counts, curves, plotly_script
from bevlens.dashboard.charts.scene.crops import crops
from bevlens.dashboard.charts.scene.frame import frame_chart
from bevlens.dashboard.charts.slices import slice_bars
from bevlens.dashboard.charts.style import Chart, as_json
from bevlens.dashboard.html import comparison, failures, headline, markup
from bevlens.dashboard.presenters import plain_language
from bevlens.metrics.analysis.failures.causes import diagnose
from bevlens.metrics.analysis.failures.ranking import Filters, failures_of
from bevlens.metrics.analysis.slices.dimensions import slice_dimensions
from bevlens.metrics.analysis.slices.grids import grid_dimensions, grid_slice_table
from bevlens.metrics.analysis.slices.objects import slice_table, weakest_slices
from bevlens.metrics.comparison import Comparison, compare_task
from bevlens.metrics.data.subset import Subset
from bevlens.metrics.evaluation import evaluate
from bevlens.metrics.project.export import exported_toml
from bevlens.metrics.project.file import Tables
from bevlens.metrics.runtime import progress
from bevlens.metrics.scoring.grids.result import GridResult
from bevlens.metrics.scoring.objects.result import ObjectResult
from bevlens.metrics.study import Run, Study

WORST_FAILURES = 8
MOST_COLUMNS = 10
_STYLES = [Path(__file__).parent / name for name in ("../html/markup.css", "../html/failures.css", "report.css")]
_NOTHING_LEAVES = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
_DRAW = """for (const node of document.querySelectorAll("[data-chart]")) {
  const { data, layout } = JSON.parse(node.dataset.chart);
  Plotly.newPlot(node, data, { ...layout, dragmode: false }, { displayModeBar: false, showSendToCloud: false });
}"""


def report_html(study: Study, run: Run, options: Mapping[str, Tables], subset: Subset) -> str:
    """The report on one run, compared with any others. `options` are by run and then by task."""
    results = {name: task.score(options[run.name][name], subset) for name, task in run.tasks.items()}
    comparisons = _comparisons(study, run, options, subset)
    body = [*_summary(study, run, results, comparisons, subset)]
    for name, result in results.items():
        progress.report(f"Reporting on {name}")
        body += [f'<h2 class="new-page">{terms.TASK_TITLES[name]}</h2>', *_task(study, run, name, result, subset)]
    if comparisons:
        body += ['<h2 class="new-page">Comparison</h2>', *(part for each in comparisons for part in _compared(each))]
    body += _reproduction(study, run, results, subset)
    style = "".join(path.read_text("utf-8") for path in _STYLES)
    return (
        f'<!doctype html><html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_NOTHING_LEAVES}">'
        f"<title>{escape(run.name)}: bevlens report</title><style>{style}</style></head>"
        f"<body>{''.join(body)}<script>{plotly_script.path().read_text('utf-8')}</script><script>{_DRAW}</script></body></html>"
    )


def _comparisons(study: Study, run: Run, options: Mapping[str, Tables], subset: Subset) -> list[Comparison]:
    by_task = {task: {name: own[task] for name, own in options.items() if task in own} for task in run.tasks}
    return [compare_task(study, task, by_run, subset) for task, by_run in by_task.items() if len(by_run) > 1]


def _summary(
    study: Study, run: Run, results: Mapping[str, Any], comparisons: list[Comparison], subset: Subset
) -> Iterator[str]:
    frames = max(int(subset.keeps_frames(task.frames).sum()) for task in run.tasks.values())
    yield f"<h1>{escape(run.name)}</h1>"
    yield markup.remark(f"{study.project.title} · {frames:,} frames · {date.today():%Y-%m-%d}")
    saved = {name: result.options for name, result in results.items()}
    for warning in evaluate(study, run=run.name, subset=subset, thresholds=saved).warnings:
        yield f'<p class="warning">{escape(warning)}</p>'
    for name, result in results.items():
        said = plain_language.sentences(result)
        said += [sentence for each in comparisons if each.task == name for sentence in _verdicts(each, run.name)]
        listed = "".join(f"<li>{escape(sentence)}</li>" for sentence in said)
        yield headline.task_card(run, name, result, subset, 6 if name in run.protocols else 7, f"<ul>{listed}</ul>")
    if len(study.frames):
        drawn = {name: result for name, result in results.items() if name != "tracks"}
        frame = _telling_frame(study, drawn, subset)
        picture = _chart(frame_chart(study, drawn, frame), 440) + markup.outcome_legend()
        yield _titled("An example frame", failures.frame_title(study.frames, frame), picture)


def _verdicts(compared: Comparison, run: str) -> Iterator[str]:
    """How this run stands to the baseline; for the baseline itself, how each candidate does."""
    for name in [run] if run in compared.candidates else compared.candidates:
        yield f"{name} against {compared.baseline}. {comparison.verdict(compared, name)}"
        for row in compared.differences(name).worse.head(1).to_dict("records"):
            yield f"{name} is significantly worse where {row['title'].lower()} is {row['bin']}."


def _telling_frame(study: Study, results: Mapping[str, Any], subset: Subset) -> int:
    """The one with most scored labels, as the first may have none. For grids alone, the first."""
    kept = np.flatnonzero(subset.keeps_frames(study.frames))
    labels = np.zeros(len(kept))
    for outcomes in (result for result in results.values() if isinstance(result, ObjectResult)):
        own = study.frames_in(outcomes.task)[kept]
        found, _, missed = outcomes.frame_counts(own[own >= 0]).T
        labels[own >= 0] += found + missed
    return int(kept[labels.argmax()]) if len(kept) else 0


def _task(study: Study, run: Run, name: str, result: Any, subset: Subset) -> Iterator[str]:
    table, settings = result.classes().dropna(axis=1, how="all"), terms.settings_text(run.tasks[name], result.options)
    table = table[table[["tp", "fp", "fn"]].sum(axis=1) > 0] if "tp" in table else table
    yield _titled("By class", settings, markup.table(table.iloc[:, :MOST_COLUMNS]))
    if official := run.official(name, subset):
        tiles = markup.tiles(headline.pinned_tiles(run, name, subset, 8))
        notes = "".join(map(markup.remark, official.notes))
        classes = markup.table(headline.official_classes(official).iloc[:, :MOST_COLUMNS])
        yield _titled(run.protocols[name].title, terms.standing(subset), tiles + classes + notes)
    if isinstance(result, ObjectResult) and len(table):
        yield from _objects(study, run, result)
    elif isinstance(result, GridResult) and len(table):
        yield from _cells(result)


def _objects(study: Study, run: Run, outcomes: ObjectResult) -> Iterator[str]:
    diagnosis, task = diagnose(outcomes), outcomes.task
    key = markup.legend(curves.class_colours(outcomes))
    yield _pair(
        _titled(
            "PR curves", terms.threshold_text(task, outcomes.options), _chart(curves.pr_curves(outcomes), 240) + key
        ),
        _titled(
            "Causes",
            "false positives and misses",
            _chart(causes.cause_bars(diagnosis.counts(), diagnosis.costs()), 240),
        ),
    )
    weakest, dimensions = weakest_slices(outcomes), slice_dimensions(task)
    shown = list(dict.fromkeys([next(iter(dimensions)), *weakest["dimension"], *dimensions]))[:2]
    yield from (_slices(dimensions[name].title, slice_table(outcomes, name)) for name in shown)
    if len(weakest):
        named = pd.Index(weakest["title"] + ": " + weakest["bin"], name="weakest slices")
        columns = {"metric": "Figure", "value": "Here", "overall": "Overall", "count": "n"}
        yield markup.table(weakest[list(columns)].rename(columns=columns).set_axis(named))

    selection = failures_of(outcomes).where(Filters())
    if entries := selection.entries(selection.ranked("risk")[:WORST_FAILURES]):
        items = [
            failures.Item(
                place,
                entry,
                entry.cause,
                diagnosis.sentence(entry.side, entry.index),
                failures.frame_title(task.frames, entry.frame),
                None,
            )
            for place, entry in enumerate(entries)
        ]
        gallery = failures.gallery(items, crops(study, run, outcomes, entries)) + markup.outcome_legend()
        yield _titled("The worst failures", "riskiest first", f'<div class="picker">{gallery}</div>')
        yield f'<div class="picker">{failures.rows(items)}</div>' + markup.remark(
            failures_of(outcomes).objects.risk_formula
        )


def _cells(result: GridResult) -> Iterator[str]:
    matrix = result.confusion()
    square = counts.confusion_matrix(matrix.reindex(matrix.columns, fill_value=0))
    yield _titled("Confusion", "shaded by share of the row", _chart(square, 380))
    if result.curve:
        yield _titled(
            "PR curve",
            "occupied against free",
            _chart(curves.single_pr_curve(result.curve, "occupied", result.summary()), 240),
        )
    titles = list(grid_dimensions(result).items())[:2]
    yield from (_slices(title, grid_slice_table(result, name)) for name, title in titles)


def _slices(title: str, table: pd.DataFrame) -> str:
    return (
        _titled(f"By {title.lower()}", "", _chart(slice_bars(table.dropna(axis=1, how="all")), 190))
        if len(table)
        else ""
    )


def _compared(compared: Comparison) -> Iterator[str]:
    board = markup.table(comparison.leaderboard(compared), comparison_charts.run_colours(compared))
    yield _titled(
        terms.TASK_TITLES[compared.task], comparison.settings_note(compared), board + markup.remark(compared.coverage)
    )
    for name in compared.candidates:
        yield comparison.verdict_card(compared, name) + comparison.worse_card(compared, name)
        charts = {"By class": comparison_charts.class_chart(compared.differences(name))}
        if name == compared.candidates[0] and (overlaid := comparison_charts.overlaid_pr_curves(compared)):
            charts["PR curves, all classes pooled"] = overlaid
        yield _pair(*(_titled(title, "", _chart(figure, 230)) for title, figure in charts.items()))
    yield markup.remark(compared.note)


def _reproduction(study: Study, run: Run, results: Mapping[str, Any], subset: Subset) -> Iterator[str]:
    # Without the user's own file, whose comments and other keys were not written for this report's readers.
    bare = replace(study, project=replace(study.project, file=None, gate={}))
    settings = exported_toml(bare, {name: result.options for name, result in results.items()}, subset, run=run.name)
    formats = [(f"{terms.TASK_TITLES[task]}, labels", table.origin.format) for task, table in study.labels.items()]
    formats += [(f"{terms.TASK_TITLES[task]}, {run.name}", origin.format) for task, origin in run.origins.items()]
    yield "<h2>Settings and inputs</h2>" + markup.facts(formats)
    command = f"“bevlens eval bevlens.toml” in bevlens {version('bevlens')}"
    yield markup.remark(f"Saved as bevlens.toml, this gives {run.name}'s figures again with {command}.")
    yield f'<pre id="settings">{escape(settings)}</pre>'


def _chart(figure: Chart, height: int) -> str:
    layout = {name: value for name, value in figure["layout"].items() if name != "meta"}
    return f'<div style="height:{height}px" data-chart="{escape(as_json(figure | {"layout": layout}).decode())}"></div>'


def _titled(title: str, note: str, body: str) -> str:
    return f"<figure>{markup.heading(title, note)}{body}</figure>"


def _pair(*parts: str) -> str:
    return f'<div class="pair">{"".join(parts)}</div>'

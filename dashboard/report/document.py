"""One HTML file that works offline and prints, drawn by the pages' own chart functions."""

from collections.abc import Iterator, Mapping
from datetime import date
from html import escape
from importlib.metadata import version
from pathlib import Path

import numpy as np

from bevlens.dashboard.charts import plotly_script
from bevlens.dashboard.charts.comparison import class_chart, class_trends, metric_trends, run_colours
from bevlens.dashboard.charts.scene.drawing import Layers
from bevlens.dashboard.html import comparison, failures, markup
from bevlens.dashboard.presenters import wording
from bevlens.dashboard.presenters.base import FramePresenter, Presenter, of_family, official_classes
from bevlens.dashboard.presenters.comparison import ComparisonPresenter
from bevlens.dashboard.presenters.objects import ObjectPresenter
from bevlens.dashboard.presenters.review import sets_aside
from bevlens.dashboard.presenters.scene import frame_chart, frame_legend
from bevlens.dashboard.presenters.study import SharedStudy
from bevlens.dashboard.presenters.tasks import STYLES
from bevlens.dashboard.report.inputs import LocalPaths
from bevlens.metrics import Comparison, Run, Study, Subset, evaluate
from bevlens.metrics.project.file import Tables
from bevlens.metrics.runtime import progress

MOST_COLUMNS = 10
MOST_BROKEN = 2  # for each task
_STYLES = [Path(__file__).parent / name for name in ("../html/markup.css", "../html/failures.css", "report.css")]
_NOTHING_LEAVES = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
_DRAW = """for (const node of document.querySelectorAll("[data-chart]")) {
  const { data, layout } = JSON.parse(node.dataset.chart);
  Plotly.newPlot(node, data, { ...layout, dragmode: false }, { displayModeBar: false, showSendToCloud: false });
}"""


def report_html(shared: SharedStudy, run: Run, options: Mapping[str, Tables], subset: Subset, candidate: str) -> str:
    """The report on one run. `options` are by run, the baseline first, and then by task.

    The run is compared with the baseline; the baseline itself, with `candidate`.
    """
    study, inputs = shared.study, LocalPaths(shared.study)
    tasks = {name: shared.presenter(run, name, options[run.name][name], subset) for name in run.tasks}
    in_force = {name: each.result.options for name, each in tasks.items()}
    by_task = {task: {name: own[task] for name, own in options.items() if task in own} for task in run.tasks}
    comparisons = {task: shared.comparison(task, runs, subset) for task, runs in by_task.items() if len(runs) > 1}
    frames = max(int(subset.keeps_frames(task.frames).sum()) for task in run.tasks.values())
    extent = wording.counted(frames, "frame") + wording.subset_note(subset)
    warnings = evaluate(study, run=run.name, subset=subset, thresholds=in_force).warnings
    body = [
        f"<h1>{escape(run.name)}</h1>",
        markup.remark(f"{study.project.title} · {extent} · {date.today():%Y-%m-%d}"),
        *(f'<p class="warning">{escape(inputs.without_folders(warning))}</p>' for warning in warnings),
        *(_summary(each, comparisons.get(name), candidate, subset) for name, each in tasks.items()),
        _example_frame(shared, tasks, subset) if len(study.frames) else "",
    ]
    for name, presenter in tasks.items():
        progress.report(f"Reporting on {name}")
        body += [f'<h2 class="new-page">{presenter.title}</h2>', *_task(presenter, subset)]
    if comparisons:
        body.append('<h2 class="new-page">Comparison</h2>')
        body += [part for each in comparisons.values() for part in _compared(each, run.name, candidate)]
    body += _reproduction(study, run, inputs.settings(run, in_force, subset))
    style = "".join(path.read_text("utf-8") for path in _STYLES)
    return (
        f'<!doctype html><html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_NOTHING_LEAVES}">'
        f"<title>{escape(run.name)}: bevlens report</title><style>{style}</style></head>"
        f"<body>{''.join(body)}<script>{plotly_script.path().read_text('utf-8')}</script><script>{_DRAW}</script></body></html>"
    )


def _summary(presenter: Presenter, compared: ComparisonPresenter | None, candidate: str, subset: Subset) -> str:
    verdicts = _verdicts(compared.comparison, presenter.run.name, candidate) if compared else ()
    said = filter(None, [*presenter.sentences(), *verdicts, presenter.official_note(subset)])
    listed = "".join(f"<li>{escape(sentence)}</li>" for sentence in said)
    return presenter.card(subset, 6 if presenter.name in presenter.run.protocols else 7, f"<ul>{listed}</ul>")


def _judged(compared: Comparison, *wishes: str) -> str:
    return next((name for name in wishes if name in compared.candidates), compared.candidates[-1])


def _verdicts(compared: Comparison, run: str, candidate: str) -> Iterator[str]:
    name = _judged(compared, run, candidate)
    yield f"{name} against {compared.baseline}. {comparison.verdict(compared, name)}"
    for spot in comparison.weak_spots(compared, name)[:1]:
        where = "where {} is {}".format(spot.title.partition(":")[0].lower(), spot.condition.bin)
        unsure = f"{name} falls most {where} ({spot.change}), but there are {spot.doubt}."
        yield f"{name} is significantly worse {where}." if spot.is_sure else unsure
    yield from filter(None, [comparison.fallen_sentence(compared)])


def _example_frame(shared: SharedStudy, tasks: Mapping[str, Presenter], subset: Subset) -> str:
    """The frame with most scored labels, as the first may have none. For grids alone, the first."""
    frames = shared.study.frames
    kept = np.flatnonzero(subset.keeps_frames(frames))
    counts = [each.frame_counts(kept) for each in of_family(ObjectPresenter, tasks).values()]
    found, _, missed = sum(counts, np.zeros((len(kept), 3))).T
    frame = int(kept[(found + missed).argmax()]) if len(kept) else 0
    drawn = of_family(FramePresenter, tasks).values()  # type: ignore[type-abstract]
    picture = markup.static_chart(frame_chart(shared.scenery, drawn, frame, Layers()), 440) + frame_legend(drawn, frame)
    return markup.section("An example frame", failures.frame_title(frames, frame), picture)


def _task(presenter: Presenter, subset: Subset) -> Iterator[str]:
    table, run = presenter.class_table().dropna(axis=1, how="all"), presenter.run
    yield markup.section("By class", presenter.settings_text, markup.table(table.iloc[:, :MOST_COLUMNS]))
    if official := run.official(presenter.name, subset):
        body = markup.tiles(presenter.official_tiles(subset, 8))
        body += markup.table(official_classes(official).iloc[:, :MOST_COLUMNS])
        body += "".join(map(markup.remark, official.notes))
        yield markup.section(run.protocols[presenter.name].title, wording.standing(official), body)
    if len(table):
        yield from presenter.report_sections()


def _compared(presenter: ComparisonPresenter, run: str, candidate: str) -> Iterator[str]:
    compared = presenter.comparison
    name, board = _judged(compared, run, candidate), presenter.leaderboard() + markup.remark(compared.coverage)
    yield markup.section(STYLES[compared.task].title, presenter.settings_note(), board)
    yield presenter.verdict_card(name) + comparison.weak_spot_card(compared, name)
    charts = {"By class": class_chart(compared.differences(name))}
    if overlaid := presenter.pr_curves(name):
        charts["PR curves, all classes pooled"] = overlaid
    yield markup.pair(*(markup.section(title, "", markup.static_chart(each, 230)) for title, each in charts.items()))
    yield from _newly_broken(presenter, name)
    yield comparison.metric_section(compared, name) + markup.remark(compared.note)
    if len(compared.runs) > 2:
        trends = {"Overall": metric_trends(compared), f"{compared.class_metric} by class": class_trends(compared)}
        drawn = {title: markup.static_chart(chart, 230) + markup.legend(key) for title, (chart, key) in trends.items()}
        yield markup.pair(*(markup.section(title, "over the runs", body) for title, body in drawn.items()))
        yield comparison.checkpoint_section(compared, run_colours(compared))


def _newly_broken(presenter: ComparisonPresenter, candidate: str) -> Iterator[str]:
    """The surest few, in the candidate's weakest spot if it has one."""
    if not (changes := presenter.comparison.changes(candidate)):
        return
    spot = next(iter(comparison.weak_spots(presenter.comparison, candidate)), None)
    table = changes.table("broken", MOST_BROKEN, spot.condition if spot else None)
    for row, name, frame in zip(table.index, table["class"], table["frame"], strict=True):
        runs = (markup.remark(run) + shown for run, shown in presenter.evidence(candidate, "broken", row).items())
        note = f"{name} in frame {frame}" + (f"; {spot.title}" if spot else "")
        yield markup.section("Newly broken", note, markup.pair(*(f"<div>{each}</div>" for each in runs)))


def _reproduction(study: Study, run: Run, settings: str) -> Iterator[str]:
    formats = [(f"{STYLES[task].title}, labels", table.origin.format) for task, table in study.labels.items()]
    formats += [(f"{STYLES[task].title}, {run.name}", origin.format) for task, origin in run.origins.items()]
    yield "<h2>Settings and inputs</h2>" + markup.facts(formats)
    if not settings:
        return
    metrics = f"{run.name}'s metrics " + ("with no label error set aside" if sets_aside(run) else "again")
    command = f"“bevlens eval bevlens.toml” in bevlens {version('bevlens')}"
    yield markup.remark(f"Save this as bevlens.toml beside the inputs. {command} then gives {metrics}.")
    yield f'<pre id="settings">{escape(settings)}</pre>'

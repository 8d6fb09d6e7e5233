"""`bevlens eval`."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bevlens.dashboard.cli import terminal
from bevlens.dashboard.cli.flags import Flags, JsonPath, Labels, Predictions, RunName, with_flags
from bevlens.dashboard.cli.terminal import out, text
from bevlens.dashboard.presenters.tasks import STYLES
from bevlens.metrics import InputError

if TYPE_CHECKING:
    from bevlens.metrics import Evaluation, Study
    from bevlens.metrics.project.file import Project

_MAIN = ("f1", "precision", "recall", "tp", "fp", "fn")
_MAIN_BY_CLASS = ("labels", *_MAIN, "AP", "IoU", "HOTA", "MOTA", "IDF1")
_OFFICIAL_COLUMNS = 7


@with_flags
def command(
    flags: Flags,
    labels: Labels,
    predictions: Predictions = None,
    run: RunName = None,
    json_path: JsonPath = None,
    objects: Annotated[
        Path | None, typer.Option(help="Write a row per object, with outcome and cause, to a .csv or .parquet file.")
    ] = None,
    on_request: Annotated[
        list[str] | None, typer.Option("--with", help="Add a costly metric: rayiou or fscore.", metavar="NAME")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(help="Score on the workers of this Dask scheduler.", metavar="ADDRESS")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Print every metric, not only the main ones.")] = False,
) -> None:
    """Score predictions against labels, and fail if a floor or ceiling of the gate is crossed."""
    from bevlens.metrics.analysis import table_files
    from bevlens.metrics.analysis.failures.marks import MarkStore
    from bevlens.metrics.gate import check_bounds, gate_dict
    from bevlens.metrics.project.file import Project

    project = Project.of(labels, [predictions] if predictions else [])
    terminal.check_outputs(project, json_path, objects)
    if objects:
        table_files.check_suffix(objects)
    if objects and scheduler is not None:
        raise InputError("--objects cannot be split over a cluster. Leave out --scheduler, or --objects.")
    with terminal.showing_progress(), _loaded(project.with_only(run).under(flags.protocol), scheduler) as study:
        evaluation = flags.overrides.evaluate(study, on_request=on_request or ())
        checks = check_bounds(study, evaluation)
        document = evaluation.to_dict() | ({"gate": gate_dict(checks)} if checks else {})
        if objects:
            table_files.write_objects(evaluation.object_tables(MarkStore.at(project.marks)), objects)
    if run is None and len(project.runs) > 1:
        terminal.err.print(text(f"Scoring {evaluation.run.name}. --run chooses among {', '.join(project.runs)}."))
    if str(json_path) != "-":
        _print(evaluation, everything)
    terminal.warn(document["warnings"])
    terminal.conclude(document, json_path, checks, terminal.err if str(json_path) == "-" else out)


@contextmanager
def _loaded(project: "Project", scheduler: str | None) -> Iterator["Study"]:
    from bevlens.metrics import load
    from bevlens.metrics.fleet.cluster import connected
    from bevlens.metrics.fleet.loading import loaded_on

    if scheduler is None:
        yield load(project)
    else:
        with connected(scheduler) as client, loaded_on(client, project) as study:
            yield study


def _print(evaluation: "Evaluation", everything: bool) -> None:
    from bevlens.dashboard.presenters import wording

    subset = f" (subset: {evaluation.subset})" if evaluation.subset else ""
    for name, part in evaluation.items():
        task, main = part.result.task, (part.headline, *_MAIN, *STYLES[name].card_metrics)
        frames = wording.counted(int(evaluation.subset.keeps_frames(task.frames).sum()), "frame")
        out.print(
            text(f"{STYLES[name].title}, {frames}{subset}: ", "bold") + text(wording.settings_text(task, part.settings))
        )
        terminal.print_metrics(_chosen(part.summary, main, everything))
        columns = [key for key in part.classes if everything or key in _MAIN_BY_CLASS]
        occurs = part.classes[["tp", "fp", "fn"]].any(axis=1)
        terminal.print_table(part.classes.loc[occurs | everything, columns])
        out.print(text("".join(f"\n{line}" for line in wording.row_lines(name, part.rows)) + "\n", "dim"))
        if part.protocol and (official := part.official):
            out.print(text(f"{part.protocol.title} {wording.standing(official)}", "bold"))
            terminal.print_metrics(_chosen(official.summary, part.protocol.explanations, everything))
            if not official.classes.empty:
                terminal.print_table(official.classes.iloc[:, : None if everything else _OFFICIAL_COLUMNS])
            out.print(text("".join(f"\n{note}" for note in official.notes) + "\n", "dim"))
        if part.worst_scenes is not None and len(part.worst_scenes):
            out.print(text("Worst scenes", "bold"))
            terminal.print_table(part.worst_scenes)
            first = shlex.join(f"--scene={scene}" for scene in part.worst_scenes.index[:3])
            out.print(text(f"\nTo open some, give bevlens view the same files and {first}\n", "dim"), soft_wrap=True)
    if not everything:
        out.print(text("--all prints every metric.", "dim"))


def _chosen(metrics: Mapping[str, float], main: Iterable[str], everything: bool) -> Mapping[str, float]:
    return metrics if everything else {key: metrics[key] for key in main if key in metrics}

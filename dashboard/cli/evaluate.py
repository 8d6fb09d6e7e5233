"""`bevlens eval`."""

import json
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bevlens.dashboard.cli import terminal
from bevlens.dashboard.cli.flags import Flags, JsonPath, Labels, with_flags
from bevlens.dashboard.cli.terminal import out, text
from bevlens.dashboard.presenters.tasks import STYLES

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
    predictions: Annotated[Path | None, typer.Argument(help="Predictions.", show_default=False)] = None,
    run: Annotated[str | None, typer.Option(help="The run of a bevlens.toml; else its first.", metavar="NAME")] = None,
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
    from bevlens.dashboard.cli.gate_text import show_gate
    from bevlens.metrics import InputError, evaluate
    from bevlens.metrics.analysis import table_files
    from bevlens.metrics.analysis.failures.marks import MarkStore
    from bevlens.metrics.gate import check_bounds, gate_dict
    from bevlens.metrics.project.file import Project
    from bevlens.metrics.settings import saved_subset

    project = Project.of(labels, [predictions] if predictions else [])
    terminal.check_outputs(project, json_path, objects)
    if objects:
        table_files.check_suffix(objects)
    if objects and scheduler is not None:
        raise InputError("--objects cannot be split over a cluster. Leave out --scheduler, or --objects.")
    with terminal.showing_progress(), _loaded(project.with_only(run), flags.protocol, scheduler) as study:
        subset = flags.overrides.narrowed(saved_subset(study))
        evaluation = evaluate(study, subset=subset, on_request=on_request or (), **flags.overrides.thresholds)
        checks = check_bounds(study, evaluation)
        document = evaluation.to_dict() | ({"gate": gate_dict(checks)} if checks else {})
        if objects:
            table_files.write_objects(evaluation.object_tables(MarkStore.at(project.marks)), objects)
    if run is None and len(project.runs) > 1:
        terminal.err.print(text(f"Scoring {evaluation.run.name}. --run chooses among {', '.join(project.runs)}."))
    if str(json_path) != "-":
        _print(evaluation, everything)
    terminal.warn(document["warnings"])
    if json_path:
        terminal.write_output(json_path, json.dumps(document, indent=1, allow_nan=False) + "\n")
    show_gate(checks, terminal.err if str(json_path) == "-" else out)
    if not all(check.passed for check in checks):
        raise typer.Exit(1)


@contextmanager
def _loaded(project: "Project", protocol: list[str] | None, scheduler: str | None) -> Iterator["Study"]:
    from bevlens.metrics import load
    from bevlens.metrics.fleet.cluster import connected
    from bevlens.metrics.fleet.loading import loaded_on

    if scheduler is None:
        yield load(project, protocol=protocol)
    else:
        with connected(scheduler) as client, loaded_on(client, project, protocol) as study:
            yield study


def _print(evaluation: "Evaluation", everything: bool) -> None:
    from bevlens.dashboard.presenters import accounting, wording

    subset = f" (subset: {evaluation.subset})" if evaluation.subset else ""
    for name, part in evaluation.items():
        task, main = part.result.task, (part.headline, *_MAIN, *STYLES[name].card_metrics)
        heading = f"{STYLES[name].title}, {evaluation.subset.keeps_frames(task.frames).sum():,} frames{subset}: "
        out.print(text(heading, "bold") + text(wording.settings_text(task, part.settings)))
        terminal.print_metrics(_chosen(part.summary, main, everything))
        columns = [key for key in part.classes if everything or key in _MAIN_BY_CLASS]
        terminal.print_table(part.classes[columns])
        out.print(text("".join(f"\n{line}" for line in accounting.row_lines(name, part.rows)) + "\n", "dim"))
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

"""`bevlens eval`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bevlens.dashboard.cli import terminal
from bevlens.dashboard.cli.flags import Flags, JsonPath, Labels, with_flags
from bevlens.dashboard.cli.terminal import out, text
from bevlens.dashboard.presenters.tasks import STYLES

if TYPE_CHECKING:
    from bevlens.metrics import Evaluation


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
) -> None:
    """Score predictions against labels."""
    from bevlens.metrics import evaluate, load
    from bevlens.metrics.analysis import table_files
    from bevlens.metrics.evaluation import saved_subset
    from bevlens.metrics.project.file import Project

    project = Project.of(labels, [predictions] if predictions else [])
    terminal.check_outputs(project, json_path, objects)
    if objects:
        table_files.check_suffix(objects)
    with terminal.showing_progress():
        study = load(project.with_only(run), protocol=flags.protocol)
        subset = flags.overrides.narrowed(saved_subset(study))
        evaluation = evaluate(study, subset=subset, on_request=on_request or (), **flags.overrides.thresholds)
        document = evaluation.to_dict()
        if objects:
            table_files.write_objects(evaluation.object_tables(), objects)
    if run is None and len(project.runs) > 1:
        terminal.err.print(text(f"Scoring {evaluation.run.name}. --run chooses among {', '.join(project.runs)}."))
    if str(json_path) != "-":
        _print(evaluation)
    terminal.warn(document["warnings"])
    if json_path:
        terminal.write_output(json_path, json.dumps(document, indent=1, allow_nan=False) + "\n")


def _print(evaluation: "Evaluation") -> None:
    from bevlens.dashboard.presenters import wording

    subset = f" (subset: {evaluation.subset})" if evaluation.subset else ""
    for name, part in evaluation.items():
        task = evaluation.run.tasks[name]
        heading = f"{STYLES[name].title}, {len(task.frames):,} frames{subset}: "
        out.print(text(heading, "bold") + text(wording.settings_text(task, part.settings)))
        terminal.print_metrics(part.summary)
        terminal.print_table(part.classes)
        out.print()
        if part.protocol and part.official:
            out.print(text(f"{part.protocol.title} {wording.standing(part.official)}", "bold"))
            terminal.print_metrics(part.official.summary)
            if not part.official.classes.empty:
                terminal.print_table(part.official.classes)
            out.print(text("".join(f"\n{note}" for note in part.official.notes) + "\n", "dim"))

"""`bevlens report`."""

from pathlib import Path
from typing import Annotated

import typer

from bevlens.dashboard.cli import terminal
from bevlens.dashboard.cli.flags import Flags, Labels, with_flags


@with_flags
def command(
    flags: Flags,
    labels: Labels,
    predictions: Annotated[
        list[Path] | None, typer.Argument(help="One run, or a baseline and then its candidates.", show_default=False)
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Else bevlens-report.html here, if that name is free.")
    ] = None,
    run: Annotated[str | None, typer.Option(help="The run to describe; else the last.", metavar="NAME")] = None,
) -> None:
    """Write one HTML file for stakeholders, which works offline and prints."""
    from bevlens.dashboard.report.document import report_html
    from bevlens.metrics import evaluate, load
    from bevlens.metrics.evaluation import options_by_task, saved_subset
    from bevlens.metrics.project.file import Project

    project = Project.of(labels, predictions or [])
    output = output or _free_name()
    terminal.check_outputs(project, output)
    with terminal.showing_progress():
        study = load(project, protocol=flags.protocol)
        subject = study.run(run or project.run or list(study.runs)[-1])
        subset = flags.overrides.narrowed(saved_subset(study))
        warnings = evaluate(study, run=subject.name, subset=subset, **flags.overrides.thresholds).warnings
        options = {
            name: options_by_task(study, each, {}, flags.overrides.thresholds) for name, each in study.runs.items()
        }
        html = report_html(study, subject, options, subset)
    terminal.warn(warnings)
    terminal.write_output(output, html)
    terminal.err.print(terminal.text(f"Wrote {output}"))


def _free_name() -> Path:
    path, number = Path("bevlens-report.html"), 1
    while path.exists():
        number += 1
        path = Path(f"bevlens-report-{number}.html")
    return path

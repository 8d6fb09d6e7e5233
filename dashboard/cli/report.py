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
    baseline: Annotated[
        str | None, typer.Option(help="The run to compare with; else the first.", metavar="NAME")
    ] = None,
) -> None:
    """Write one HTML file for stakeholders, which works offline and prints. It opens where the dashboard does."""
    from bevlens.dashboard.components import run_pair
    from bevlens.dashboard.presenters.study import SharedStudy
    from bevlens.dashboard.state import Channel, State
    from bevlens.dashboard.view import View
    from bevlens.metrics import evaluate, load
    from bevlens.metrics.project.file import Project

    project = Project.of(labels, predictions or [])
    output = output or _free_name()
    terminal.check_outputs(project, output)
    with terminal.showing_progress():
        study = load(project, protocol=flags.protocol)
        view = View(State({}), SharedStudy(study), flags.overrides, Channel())
        if baseline is not None:
            view.state.set("baseline", study.run(baseline).name)
        subject = study.run(run or project.run or run_pair.candidate_of(view).name)
        warnings = evaluate(study, run=subject.name, subset=view.subset, **flags.overrides.thresholds).warnings
        html = run_pair.report(view, subject)
    terminal.warn(warnings)
    terminal.write_output(output, html)
    terminal.err.print(terminal.text(f"Wrote {output}"))


def _free_name() -> Path:
    path, number = Path("bevlens-report.html"), 1
    while path.exists():
        number += 1
        path = Path(f"bevlens-report-{number}.html")
    return path

"""`bevlens report`."""

from itertools import count
from mimetypes import guess_type
from pathlib import Path
from typing import Annotated

import typer

from bevlens.dashboard.cli import terminal
from bevlens.dashboard.cli.flags import Flags, Labels, with_flags
from bevlens.metrics import InputError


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
    run: Annotated[
        str | None,
        typer.Option(help="The run to describe; else the one that bevlens.toml names, or the last.", metavar="NAME"),
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(help="The run to compare with; else the first.", metavar="NAME")
    ] = None,
) -> None:
    """Write one HTML file for stakeholders, which works offline and prints. It opens where the dashboard does."""
    from bevlens.dashboard.components import run_pair
    from bevlens.dashboard.view import View
    from bevlens.metrics import load
    from bevlens.metrics.project.file import Project

    project = Project.of(labels, predictions or [])
    if baseline is not None and len(project.runs) < 2:
        raise InputError("--baseline has no effect with one run. Give the baseline's predictions too.")
    output = output or _free_name()
    if guess_type(output.name)[0] not in (None, "text/html"):
        raise InputError("the report is HTML, so name it .html. A browser can print it to a PDF.", output)
    terminal.check_outputs(project, output)
    with terminal.showing_progress():
        study = load(project, protocol=flags.protocol)
        view = View.of(study, flags.overrides)
        if baseline is not None:
            view.state.set("baseline", study.run(baseline).name)
        subject = study.run(run or project.run or run_pair.candidate_of(view).name)
        warnings = flags.overrides.evaluate(study, subject.name).warnings
        html = run_pair.report(view, subject)
    terminal.warn(warnings)
    terminal.write_output(output, html)
    terminal.err.print(terminal.text(f"Wrote {output}"))


def _free_name() -> Path:
    names = (Path(f"bevlens-report{f'-{number}' if number > 1 else ''}.html") for number in count(1))
    return next(name for name in names if not name.exists())

"""`bevlens compare`."""

from pathlib import Path
from typing import Annotated

import typer

from bevlens.dashboard.cli import terminal
from bevlens.dashboard.cli.flags import Flags, JsonPath, Labels, with_flags
from bevlens.metrics import InputError


@with_flags
def command(
    flags: Flags,
    labels: Labels,
    predictions: Annotated[
        list[Path] | None,
        typer.Argument(help="The baseline or its stored eval --json, then one or more candidates.", show_default=False),
    ] = None,
    max_drop: Annotated[
        float | None, typer.Option(help="Exit 1 if a metric that ranks models falls by more than this fraction.")
    ] = None,
    runs: Annotated[
        list[str] | None, typer.Option("--run", help="A run of a bevlens.toml; the baseline first.", metavar="NAME")
    ] = None,
    json_path: JsonPath = None,
    markdown_path: Annotated[
        Path | None, typer.Option("--markdown", help="Write Markdown here; - is standard output.")
    ] = None,
    allow_different_frames: Annotated[
        bool, typer.Option("--allow-different-frames", help="Compare runs even if one lacks frames that another has.")
    ] = False,
    seed: Annotated[int | None, typer.Option(help="The seed of the bootstrap; else 0.", min=0)] = None,
    everything: Annotated[bool, typer.Option("--all", help="Print every live metric, and the causes.")] = False,
) -> None:
    """Say what changed between a baseline and its candidates, and fail if too much fell."""
    from bevlens.dashboard.cli import comparison_text
    from bevlens.metrics import compare, compare_with_stored, load
    from bevlens.metrics.gate import check_gate, gate_rules, verdict
    from bevlens.metrics.project.file import Project, names_a_project
    from bevlens.metrics.runtime.outputs import check_outputs
    from bevlens.metrics.stored import is_stored_result

    given = predictions or []
    stored = given.pop(0) if given and is_stored_result(given[0]) else None
    for path in filter(is_stored_result, given):
        raise InputError("is a stored result, which can only be the baseline. Put it before the predictions.", path)
    if stored and not given and not names_a_project(labels):
        raise InputError("is a stored result, and so the baseline. Give a candidate's predictions after it.", stored)
    if stored and (seed is not None or allow_different_frames):
        raise InputError("is a stored result, to which --seed and --allow-different-frames do not apply.", stored)
    project = Project.of(labels, given)
    outputs = [path for path in (json_path, markdown_path) if path]
    check_outputs(outputs, [*project.paths, project.marks, stored])
    with terminal.showing_progress():
        study = load(project, protocol=flags.protocol)
        options = {"subset": flags.overrides.subset_of(study), **flags.overrides.thresholds}
        comparisons = (
            compare_with_stored(study, stored, runs or (), **options)
            if stored
            else compare(study, runs or (), allow_different_frames=allow_different_frames, seed=seed or 0, **options)
        )
        checks = check_gate(comparisons, gate_rules(project.gate, list(comparisons), max_drop))
        document = verdict(comparisons, checks)
        blocks = comparison_text.blocks(comparisons, study, everything)
    if "-" not in map(str, outputs):
        comparison_text.show(blocks)
    terminal.warn(document["warnings"])
    if markdown_path:
        terminal.write_output(markdown_path, comparison_text.markdown(blocks, checks, document["warnings"]))
    terminal.conclude(document, json_path, checks, terminal.err if "-" in map(str, outputs) else terminal.out)

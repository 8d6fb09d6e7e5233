"""`bevlens compare`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bevlens.dashboard.cli import terminal
from bevlens.dashboard.cli.flags import Flags, JsonPath, Labels, with_flags
from bevlens.metrics import InputError

if TYPE_CHECKING:
    from bevlens.metrics.scoreboard import Scoreboard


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
    seed: Annotated[int, typer.Option(help="The seed of the bootstrap.", min=0)] = 0,
    everything: Annotated[bool, typer.Option("--all", help="Print every live metric, and the causes.")] = False,
) -> None:
    """Say what changed between a baseline and its candidates, and fail if too much fell."""
    from bevlens.dashboard.cli import comparison_text
    from bevlens.dashboard.cli.gate_text import show_gate
    from bevlens.metrics import compare, load
    from bevlens.metrics.gate import check_gate, gate_rules, verdict
    from bevlens.metrics.project.file import Project, names_a_project
    from bevlens.metrics.runtime.outputs import check_outputs
    from bevlens.metrics.settings import saved_subset
    from bevlens.metrics.stored import compare_with_stored, is_stored_result

    given = predictions or []
    stored = given.pop(0) if given and is_stored_result(given[0]) else None
    for path in filter(is_stored_result, given):
        raise InputError("is a stored result, which can only be the baseline. Put it before the predictions.", path)
    if stored and not given and not names_a_project(labels):
        raise InputError("is a stored result, and so the baseline. Give a candidate's predictions after it.", stored)
    project = Project.of(labels, given)
    outputs = [path for path in (json_path, markdown_path) if path]
    check_outputs(outputs, [*project.paths, project.marks, stored])
    with terminal.showing_progress():
        study = load(project, protocol=flags.protocol)
        subset = flags.overrides.narrowed(saved_subset(study))
        options = {"subset": subset, **flags.overrides.thresholds}
        comparisons: Mapping[str, Scoreboard] = (
            compare_with_stored(study, stored, runs or (), **options)
            if stored
            else compare(study, runs or (), allow_different_frames=allow_different_frames, seed=seed, **options)
        )
        checks = check_gate(comparisons, gate_rules(project.gate, list(comparisons), max_drop))
        document = verdict(comparisons, checks)
        blocks = comparison_text.blocks(comparisons, study, everything)
    if "-" not in map(str, outputs):
        comparison_text.show(blocks)
    terminal.warn(document["warnings"])
    if json_path:
        terminal.write_output(json_path, json.dumps(document, indent=1, allow_nan=False) + "\n")
    if markdown_path:
        terminal.write_output(markdown_path, comparison_text.markdown(blocks, checks, document["warnings"]))
    show_gate(checks, terminal.err if "-" in map(str, outputs) else terminal.out)
    if not all(check.passed for check in checks):
        raise typer.Exit(1)

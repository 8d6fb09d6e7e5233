"""`bevlens compare`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from bevlens.dashboard.cli import terminal
from bevlens.dashboard.cli.flags import Flags, JsonPath, Labels, with_flags


@with_flags
def command(
    flags: Flags,
    labels: Labels,
    predictions: Annotated[
        list[Path] | None, typer.Argument(help="The baseline, then one or more candidates.", show_default=False)
    ] = None,
    max_drop: Annotated[
        float | None, typer.Option(help="Exit 1 if a task's headline metric falls by more than this fraction.")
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
) -> None:
    """Say what changed between a baseline and its candidates, and fail if too much fell."""
    from bevlens.dashboard.cli import comparison_text
    from bevlens.metrics import compare, load
    from bevlens.metrics.evaluation import saved_subset
    from bevlens.metrics.gate import check_gate, gate_rules, verdict
    from bevlens.metrics.project.file import Project

    project = Project.of(labels, predictions or [])
    outputs = [path for path in (json_path, markdown_path) if path]
    terminal.check_outputs(project, *outputs)
    with terminal.showing_progress():
        study = load(project, protocol=flags.protocol)
        subset = flags.overrides.narrowed(saved_subset(study))
        comparisons = compare(
            study,
            runs or (),
            subset=subset,
            allow_different_frames=allow_different_frames,
            seed=seed,
            **flags.overrides.thresholds,
        )
        checks = check_gate(comparisons, gate_rules(project.gate, list(comparisons), max_drop))
        document = verdict(comparisons, checks)
        blocks = comparison_text.blocks(comparisons)
    if "-" not in map(str, outputs):
        comparison_text.show(blocks)
    terminal.warn(document["warnings"])
    if json_path:
        terminal.write_output(json_path, json.dumps(document, indent=1, allow_nan=False) + "\n")
    if markdown_path:
        terminal.write_output(markdown_path, comparison_text.markdown(blocks, checks, document["warnings"]))
    comparison_text.show_gate(checks, terminal.err if "-" in map(str, outputs) else terminal.out)
    if not all(check.passed for check in checks):
        raise typer.Exit(1)

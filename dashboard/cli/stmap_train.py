"""`bevlens stmap-train`."""

from pathlib import Path
from time import monotonic
from typing import Annotated

import msgspec
import typer

from bevlens.dashboard.cli import terminal
from bevlens.dashboard.cli.terminal import err, out, text
from bevlens.metrics import InputError
from bevlens.metrics.runtime import outputs, progress

_MOST_MINUTES = 7 * 24 * 60


def command(
    tiles: Annotated[Path, typer.Argument(help="A map image, or a folder of them.", show_default=False)],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model's file, such as road.safetensors.")],
    masks: Annotated[
        Path | None, typer.Argument(help="Their masks, by name. Else the row median makes them.", show_default=False)
    ] = None,
    minutes: Annotated[float, typer.Option(help="How long the command takes.")] = 15,
    widths: Annotated[str, typer.Option(help="The channels of each level, from the finest.")] = "16,32,32",
) -> None:
    """Train Res-UNet+ to find the vehicles in spatial-temporal maps."""
    start = monotonic()
    from bevlens.metrics.stmap.examples import read_examples
    from bevlens.metrics.stmap.traffic_map import require_torch

    if not 0 < minutes <= _MOST_MINUTES:
        raise InputError(f"--minutes must be above 0 and at most {_MOST_MINUTES:,}.")
    channels = _widths(widths)
    outputs.check_outputs([output], [tiles, masks])
    require_torch()
    # The file is opened first, so that a place that cannot be written costs no training.
    with outputs.written(output) as file, terminal.showing_progress(), progress.listening(_log_lines()):
        examples = read_examples(tiles, masks)
        from bevlens.metrics.stmap import model, training

        trained = training.train(examples, channels, start + 60 * minutes)
        file.write(model.to_bytes(trained.network))
    source = "their masks" if masks else "the masks of the row median"
    maps = f"{len(examples):,} {'map' if len(examples) == 1 else 'maps'}"
    out.print(text(f"{trained.steps:,} steps", "bold") + text(f" on {maps} and {source}; loss {trained.loss:.3f}"))
    out.print(text(f"Wrote {output}"), soft_wrap=True)
    if trained.steps < training.FEW_STEPS:
        terminal.warn([f"A useful model takes {training.FEW_STEPS} steps or more. Raise --minutes, or lower --widths."])


def _widths(given: str) -> tuple[int, ...]:
    from bevlens.metrics.stmap.layout import Widths

    try:
        widths: tuple[int, ...] = msgspec.convert(given.replace(",", " ").split(), Widths, strict=False)
    except msgspec.ValidationError:
        raise InputError("--widths takes 2 to 6 whole numbers from 1 to 2,048, such as 16,32,64.") from None
    return widths


def _log_lines() -> progress.Listener:
    """A log cannot show the status line, so it gets a line each minute."""
    printed = monotonic()

    def log(step: str, done: float | None) -> None:
        nonlocal printed
        if not err.is_terminal and monotonic() - printed > 60:
            err.print(text(f"{step} {done or 0:.0%}"))
            printed = monotonic()

    return log

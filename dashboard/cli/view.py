"""`bevlens view`."""

from pathlib import Path
from typing import Annotated

import typer

from bevlens.dashboard.cli.flags import Flags, with_flags


@with_flags
def command(
    flags: Flags,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            help="Labels and one or more predictions, or a bevlens.toml or its folder.",
            metavar="[LABELS PREDICTIONS...]",
            show_default=False,
        ),
    ] = None,
    port: Annotated[int | None, typer.Option(help="Else the first free one from 8501.", min=1, max=65535)] = None,
    host: Annotated[str, typer.Option(help="The address to listen on. There is no login.")] = "127.0.0.1",
    browser: Annotated[bool, typer.Option(help="Open the dashboard in a browser.")] = True,
) -> None:
    """Open the dashboard, on a synthetic demo if no files are given."""
    from bevlens.dashboard.server import start as server
    from bevlens.dashboard.server import workspace

    named = tuple(str(path.absolute()) for path in paths or ())
    workspace.launch = workspace.Launch(named, flags.overrides, server.is_loopback(host))
    server.serve(host, port, browser)

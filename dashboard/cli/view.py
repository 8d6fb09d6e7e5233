"""`bevlens view`."""

import os
import time
import webbrowser
from pathlib import Path
from threading import Event, Thread
from typing import Annotated

import typer

from bevlens.dashboard.cli import terminal
from bevlens.dashboard.cli.flags import Flags, with_flags
from bevlens.dashboard.launch import Launch
from bevlens.metrics import InputError

_QUICK_LOAD_S = 2.0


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
    from bevlens.dashboard.server import start

    launch = Launch(tuple(str(path.absolute()) for path in paths or ()), flags.overrides, start.is_loopback(host))
    loaded = Event()

    def browse(url: str) -> None:
        time.sleep(0.2)  # the server listens just after it announces itself
        if launch.paths:
            loaded.wait(_QUICK_LOAD_S)  # most bad input ends the command before a tab opens
        webbrowser.open(url)

    def on_listening(url: str, port: int) -> None:
        terminal.err.print(terminal.text(f"bevlens is at {url}  (Ctrl+C stops it)"))
        if not launch.is_private:
            reach = f"Anyone who can reach {host} on port {port} can see this data and upload files; there is no login."
            terminal.warn([f"{reach} The page opens no other path on this machine."])
        if browser:
            Thread(target=browse, args=(url,), daemon=True).start()
        try:
            with terminal.showing_progress():
                warnings = start.load_first(launch)
        except InputError as error:
            terminal.complain(str(error))
            os._exit(2)  # only the main thread can raise SystemExit, and it is serving
        terminal.warn(warnings)
        loaded.set()

    start.serve(launch, host, port, on_listening)

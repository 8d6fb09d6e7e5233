"""`bevlens view`."""

import time
import webbrowser
from functools import partial
from pathlib import Path
from threading import Event, Thread, main_thread
from typing import Annotated
from urllib.parse import unquote

import typer

from bevlens.dashboard.cli import terminal
from bevlens.dashboard.cli.flags import Flags, option_in, with_flags
from bevlens.dashboard.launch import Launch, located
from bevlens.dashboard.server.access import Access

_QUICK_LOAD_S = 2.0
_sharing = partial(option_in, "Sharing")


@with_flags
def command(
    flags: Flags,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            help="Labels and one or more predictions; either alone; or a bevlens.toml or its folder.",
            metavar="[LABELS PREDICTIONS...]",
            show_default=False,
        ),
    ] = None,
    port: Annotated[int | None, typer.Option(help="Else the first free one from 8501.", min=1, max=65535)] = None,
    host: Annotated[str, _sharing("The address to listen on; else 127.0.0.1.", "ADDRESS")] = "127.0.0.1",
    base_path: Annotated[str | None, _sharing("The prefix under which a proxy serves it.", "/PREFIX")] = None,
    allow_host: Annotated[list[str] | None, _sharing("A proxy's host name. May be repeated.", "NAME")] = None,
    no_token: Annotated[bool, _sharing("Ask for no token: a proxy has its own login.", None, "--no-token")] = False,
    browser: Annotated[bool, typer.Option(help="Open the dashboard in a browser.")] = True,
) -> None:
    """Open the dashboard, on a synthetic demo if no files are given."""
    from bevlens.dashboard.server import start
    from bevlens.dashboard.server.guard import host_name

    launch = Launch(tuple(map(located, paths or ())), flags.overrides)
    prefix = start.configured_base_path() if base_path is None else base_path
    access = Access(host, unquote(prefix).strip("/"), tuple(map(host_name, allow_host or ())), not no_token)
    loaded, failures = Event(), list[int]()

    def browse(url: str) -> None:
        time.sleep(0.2)  # the server listens just after it announces itself
        if launch.paths:
            loaded.wait(_QUICK_LOAD_S)  # most bad input ends the command before a tab opens
        if not failures:
            webbrowser.open(access.link(url, once=True))

    def on_listening(port: int) -> None:
        _announce(access, port)
        if browser:
            Thread(target=browse, args=(access.url(port),), daemon=True).start()
        try:
            with terminal.showing_progress():
                warnings = start.load_first(launch)
        except Exception as error:
            if main_thread().is_alive():  # else Ctrl+C has cut the load short
                failures.append(terminal.failed(error))
                start.stop()
        else:
            terminal.warn(warnings)
            loaded.set()

    start.serve(launch, access, port, on_listening, lambda refusal: terminal.warn([refusal]))
    if failures:
        raise typer.Exit(failures[0])


def _announce(access: Access, port: int) -> None:
    terminal.err.print(terminal.text(f"bevlens is at {access.link(access.url(port))}  (Ctrl+C stops it)"))
    if access.is_shared:
        who = "Anyone with this token" if access.has_token else f"Anyone who can reach {access.host} on port {port}"
        terminal.warn([f"{who} can see this data and upload files. The page opens no other path on this machine."])

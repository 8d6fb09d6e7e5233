"""Starting the web server, with settings that send nothing out."""

import gc
import ipaddress
import os
import socket
import sys
import threading
import time
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from bevlens.dashboard.cli import terminal
from bevlens.dashboard.server import workspace
from bevlens.metrics.runtime.errors import InputError

HERE = Path(__file__).parent
QUICK_LOAD_S = 2.0
FIRST_PORT = 8501
CONFIG = {
    "browser.gatherUsageStats": False,
    "client.showErrorLinks": False,
    "client.toolbarMode": "minimal",
    "global.disableWidgetStateDuplicationWarning": True,
    "logger.enableRich": False,
    "logger.hideWelcomeMessage": True,
    "logger.level": "error",
    "runner.magicEnabled": False,
    "runner.postScriptGC": False,  # a collection after every run would double a slider's latency
    "server.fileWatcherType": "none",
    "server.headless": True,
    "server.maxUploadSize": 2048,
    "theme.base": str(HERE / "theme.toml"),
}


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def serve(host: str, port: int | None, open_browser: bool) -> None:
    port = _free_port(host, port)
    gc.disable()  # until the data is ready: starting up makes a great many objects and no garbage

    # Serving a file takes the GIL many times, and would wait 5 ms for each while data loads or is scored.
    sys.setswitchinterval(0.0002)

    import streamlit as st
    from starlette.middleware import Middleware
    from starlette.routing import Route
    from streamlit import net_util
    from streamlit.runtime.pages_manager import PagesManager

    from bevlens.dashboard.server import live, plotly_script

    loader = threading.Thread(target=_load_first, daemon=True)
    # Else a first visit by a link to a page would run the file in pages/ as a script, and show nothing.
    PagesManager.uses_pages_directory = False
    # Streamlit would ask a public service for this machine's address when a foreign page connects.
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]
    shown_host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://[{shown_host}]:{port}" if ":" in shown_host else f"http://{shown_host}:{port}"

    def browse() -> None:
        time.sleep(0.2)  # the server listens just after it announces itself
        if workspace.launch.paths:
            loader.join(QUICK_LOAD_S)  # most bad input ends the command before a tab opens
        webbrowser.open(url)

    @asynccontextmanager
    async def announce(app: Any) -> AsyncIterator[None]:
        terminal.err.print(terminal.text(f"bevlens is at {url}  (Ctrl+C stops it)"))
        if not is_loopback(host):
            reach = f"Anyone who can reach {host} on port {port} can see this data and upload files; there is no login."
            terminal.warn([f"{reach} The page opens no other path on this machine."])
        loader.start()  # the data gets ready while the browser loads
        if open_browser:
            threading.Thread(target=browse, daemon=True).start()
        yield

    hosts = list({"127.0.0.1", "localhost", host}) if is_loopback(host) else []
    routes = [Route(plotly_script.URL, plotly_script.route), Route("/live/{token}", live.route, methods=["POST"])]
    config = CONFIG | {"server.address": host, "server.port": port, "server.allowedHosts": hosts}
    st.App(HERE / "app.py", routes=routes, middleware=[Middleware(plotly_script.InEveryPage)], lifespan=announce).run(
        config=config
    )


def _load_first() -> None:
    """Bad input on the command line ends the command, with its message."""
    try:
        with terminal.showing_progress():
            from bevlens.dashboard.server import router

            router.prepare()
            warnings = workspace.check_launch()
    except InputError as error:
        terminal.complain(str(error))
        os._exit(2)  # only the main thread can raise SystemExit, and it is serving
    finally:
        gc.freeze()  # what lives as long as the process need not be searched for garbage again
        gc.enable()
    terminal.warn(warnings)


def _free_port(host: str, wanted: int | None) -> int:
    for port in [wanted] if wanted else range(FIRST_PORT, FIRST_PORT + 100):
        try:
            socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
        except OSError as error:
            reason = error.strerror
        else:
            return port
    raise InputError(f"cannot listen on {host}, port {port}: {reason}. Try another --port or --host.")

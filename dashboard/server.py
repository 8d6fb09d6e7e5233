"""Starting the web server, with settings that send nothing out."""

import ipaddress
import socket
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from bevlens.dashboard import workspace
from bevlens.dashboard.commands import terminal
from bevlens.metrics.data.errors import InputError

HERE = Path(__file__).parent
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


def plotly_js() -> Path:
    return Path(str(files("plotly") / "package_data" / "plotly.min.js"))


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def serve(host: str, port: int | None, open_browser: bool) -> None:
    port = _free_port(host, port)

    import streamlit as st
    from starlette.responses import FileResponse
    from starlette.routing import Route
    from streamlit import net_util
    from streamlit.runtime.pages_manager import PagesManager

    from bevlens.dashboard import live

    # The data gets ready while the server starts and the browser loads. Any sooner, and Plotly, which Streamlit
    # imports, could meet a half-imported pandas.
    threading.Thread(target=workspace.warm_up, daemon=True).start()
    # Else a first visit by a link to a page would run the file in pages/ as a script, and show nothing.
    PagesManager.uses_pages_directory = False
    # Streamlit would ask a public service for this machine's address when a foreign page connects.
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None
    shown_host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://[{shown_host}]:{port}" if ":" in shown_host else f"http://{shown_host}:{port}"

    @asynccontextmanager
    async def announce(app: Any) -> AsyncIterator[None]:
        terminal.err.print(terminal.text(f"bevlens is at {url}  (Ctrl+C stops it)"))
        if not is_loopback(host):
            reach = f"Anyone who can reach {host} on port {port} can see this data and upload files; there is no login."
            terminal.warn([f"{reach} The page opens no other path on this machine."])
        if open_browser:
            threading.Timer(0.3, webbrowser.open, [url]).start()
        yield

    hosts = list({"127.0.0.1", "localhost", host}) if is_loopback(host) else []
    routes = [
        Route("/vendor/plotly.min.js", lambda request: FileResponse(plotly_js())),
        Route("/live/{token}", live.route, methods=["POST"]),
    ]
    config = CONFIG | {"server.address": host, "server.port": port, "server.allowedHosts": hosts}
    st.App(HERE / "app.py", routes=routes, lifespan=announce).run(config=config)


def _free_port(host: str, wanted: int | None) -> int:
    for port in [wanted] if wanted else range(FIRST_PORT, FIRST_PORT + 100):
        try:
            socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
        except OSError as error:
            reason = error.strerror
        else:
            return port
    raise InputError(f"cannot listen on {host}, port {port}: {reason}. Try another --port or --host.")

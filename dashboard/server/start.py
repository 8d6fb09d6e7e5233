"""Starting the web server, with settings that send nothing out."""

import gc
import ipaddress
import socket
import sys
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import streamlit as st
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from bevlens.dashboard import workspace
from bevlens.dashboard.charts import plotly_script
from bevlens.dashboard.launch import Launch, Overrides
from bevlens.dashboard.server import internals, live
from bevlens.metrics import InputError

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


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def serve(launch: Launch, host: str, port: int | None, on_listening: Callable[[str, int], None]) -> None:
    """Serve until interrupted. `on_listening` gets the address and the port, on a thread of its own."""
    workspace.launch, port = launch, _free_port(host, port)
    internals.prevent_address_lookups()
    gc.disable()  # until `load_first` ends: starting makes a great many objects and no garbage
    # Answering a request takes the GIL many times, and would wait 5 ms for each while data loads or is scored.
    sys.setswitchinterval(0.0002)
    shown_host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://[{shown_host}]:{port}" if ":" in shown_host else f"http://{shown_host}:{port}"

    @asynccontextmanager
    async def lifespan(app: st.App) -> AsyncIterator[None]:
        threading.Thread(target=on_listening, args=(url, port), daemon=True).start()
        yield

    hosts = list({"127.0.0.1", "localhost", host}) if is_loopback(host) else []
    routes = [Route("/vendor/plotly.min.js", _plotly_script), Route("/live/{token}", live.route, methods=["POST"])]
    config = CONFIG | {"server.address": host, "server.port": port, "server.allowedHosts": hosts}
    st.App(HERE / "app.py", routes=routes, lifespan=lifespan).run(config=config)


def load_first(launch: Launch) -> list[str]:
    """Load what the command line names, try its flags, and return the warnings."""
    # Imported once the server runs: components register with it, and the browser can load meanwhile.
    from bevlens.dashboard.server import router
    from bevlens.metrics.evaluation import evaluate, saved_subset

    warnings: list[str] = []
    try:
        loaded = workspace.opened(launch.first_paths)
        router.prepare(loaded)
        if loaded.study.runs and (launch.paths or launch.overrides != Overrides()):
            subset = launch.overrides.narrowed(saved_subset(loaded.study))
            for name in loaded.study.runs:
                warnings += evaluate(loaded.study, run=name, subset=subset, **launch.overrides.thresholds).warnings
    finally:
        gc.freeze()  # or every full collection would search the loaded modules and data, and stall a slider
        gc.enable()
    return list(dict.fromkeys(warnings))


def _plotly_script(request: Request) -> Response:
    """Compressing it would take longer than sending it."""
    headers = {"Content-Encoding": "identity", "Cache-Control": "max-age=86400"}
    return Response(plotly_script.path().read_bytes(), media_type="text/javascript", headers=headers)


def _free_port(host: str, wanted: int | None) -> int:
    for port in [wanted] if wanted else range(FIRST_PORT, FIRST_PORT + 100):
        try:
            socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
        except OSError as error:
            reason = error.strerror
        else:
            return port
    raise InputError(f"cannot listen on {host}, port {port}: {reason}. Try another --port or --host.")

"""Starting the web server, with settings that send nothing out."""

import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from bevlens.dashboard import workspace
from bevlens.dashboard.charts import plotly_script
from bevlens.dashboard.launch import Launch, Overrides
from bevlens.dashboard.server import internals, live
from bevlens.dashboard.server.access import Access, free_port
from bevlens.dashboard.server.guard import Guard
from bevlens.metrics.runtime.errors import ResourceError

HERE = Path(__file__).parent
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
    "server.allowedHosts": [],  # the guard checks hosts, and says what it refuses
    "server.baseUrlPath": "",  # the guard strips it
    "server.enableAgentApi": False,
    "server.fileWatcherType": "none",
    "server.headless": True,
    "server.maxUploadSize": 2048,
    "theme.base": str(HERE / "theme.toml"),
}


def serve(
    launch: Launch, access: Access, port: int | None, on_listening: Callable[[int], None], warn: Callable[[str], None]
) -> None:
    """Serve until interrupted. `on_listening` gets the port, on a thread of its own. `warn` is told of refusals."""
    workspace.launch, port = launch, free_port(access.host, port)
    internals.prevent_address_lookups()
    gc.disable()  # until `load_first` ends: starting makes a great many objects and no garbage
    # Answering a request takes the GIL many times, and would wait 5 ms for each while data loads or is scored.
    sys.setswitchinterval(0.0002)
    announcer = threading.Thread(target=on_listening, args=(port,), daemon=True)

    @asynccontextmanager
    async def lifespan(app: st.App) -> AsyncIterator[None]:
        announcer.start()
        yield

    app = st.App(
        HERE / "app.py",
        routes=[
            Route("/vendor/plotly.min.js", _plotly_script),
            Route("/live/{token}", live.route, methods=["POST"]),
            Route("/live/{token}/mark", live.mark_route, methods=["POST"]),
        ],
        middleware=[Middleware(Guard, access, warn)],
        lifespan=lifespan,
        on_script_error=_show_error,
    )
    origins = [f"http://{name}" for name in access.allowed_hosts]

    def on_stop(*_: object) -> None:
        """The server stops at SIGTERM and then raises it again, which would end the process before it tidies up."""
        if not announcer.ident:
            raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, on_stop)
    try:
        app.run(
            config=CONFIG | {"server.address": access.host, "server.port": port, "server.corsAllowedOrigins": origins}
        )
    except SystemExit:
        raise ResourceError(f"the server could not start on port {port}.") from None


def stop() -> None:
    """Make `serve` return. Call it from any thread, once the server listens."""
    signal.raise_signal(signal.SIGTERM)


def configured_base_path() -> str:
    """From the user's own settings for Streamlit."""
    logging.getLogger("streamlit.config").disabled = True  # it would take ours, set later, for an edit of these
    return os.environ.get("STREAMLIT_SERVER_BASE_URL_PATH") or str(st.get_option("server.baseUrlPath"))


def load_first(launch: Launch) -> list[str]:
    """Load what the command line names, try its flags, and return the warnings."""
    # Imported once the server runs: components register with it, and the browser can load meanwhile.
    from bevlens.dashboard.server import router
    from bevlens.metrics.readers.table_columns import MissingColumns

    warnings: list[str] = []
    try:
        loaded = workspace.opened(launch.first_paths)
        router.prepare(loaded)
        if loaded.study.runs and not loaded.study.alone and (launch.paths or launch.overrides != Overrides()):
            for run in loaded.study.runs:
                warnings += launch.overrides.evaluate(loaded.study, run).warnings
    except MissingColumns as error:
        warnings.append(f"{error} You can also point at the columns on the page.")
    finally:
        gc.freeze()  # or every full collection would search the loaded modules and data, and stall a slider
        gc.enable()
    return list(dict.fromkeys(warnings))


def _show_error(error: Exception) -> bool:
    """For what the router cannot catch, such as a failure in a widget's callback."""
    from bevlens.dashboard.components import problems

    problems.show(error)
    return True


def _plotly_script(request: Request) -> Response:
    """Compressing it would take longer than sending it."""
    headers = {"Content-Encoding": "identity", "Cache-Control": "max-age=86400"}
    return Response(plotly_script.path().read_bytes(), media_type="text/javascript", headers=headers)

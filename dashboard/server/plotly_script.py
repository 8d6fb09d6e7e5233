"""Plotly's JavaScript, from its Python package. No page fetches it from anywhere else."""

import re
from importlib.resources import files
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

URL = "/vendor/plotly.min.js"
_TAG = f"""<script async src="{URL}" onload="dispatchEvent(new Event('plotly'))"></script>""".encode()
# The bundle ends by building some fifty kinds of chart, which is half of its start-up: `.register([a(),b(),...])`.
_REGISTRATION = re.compile(rb"\.register\(\[((?:[\w$]+\(\),){30,}[\w$]+\(\))\]\)")


def path() -> Path:
    return Path(str(files("plotly") / "package_data" / "plotly.min.js"))


def deferring_chart_kinds() -> bytes:
    """The script, with the functions that build each kind left in `Plotly.unbuilt` for chart.js to call."""
    return _REGISTRATION.sub(lambda call: b".unbuilt=[%b]" % call[1].replace(b"()", b""), path().read_bytes())


def route(request: Request) -> Response:
    # Compressing it takes longer than sending it.
    headers = {"Content-Encoding": "identity", "Cache-Control": "max-age=86400"}
    return Response(deferring_chart_kinds(), media_type="text/javascript", headers=headers)


class InEveryPage:
    """Adds the script to Streamlit's own page. It then loads while the data does."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_page = False

        async def adding(message: Message) -> None:
            nonlocal is_page
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if is_page := headers.get("content-type", "").startswith("text/html"):
                    del headers["content-length"]
            elif is_page and "body" in message:
                message["body"] = message["body"].replace(b"</head>", _TAG + b"</head>")
            await send(message)

        # Asked for without compression, so that it can be edited.
        if scope["type"] == "http" and b"text/html" in dict(scope["headers"]).get(b"accept", b""):
            scope["headers"] = [header for header in scope["headers"] if header[0] != b"accept-encoding"]
            await self.app(scope, receive, adding)
        else:
            await self.app(scope, receive, send)

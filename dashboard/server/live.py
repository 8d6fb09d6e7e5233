"""Answering a slider while it moves, without running the script.

A run costs Streamlit and the browser several times what scoring and drawing do. So a page may name its live parts,
as functions of the view. Sliders then ask for those alone, and the script runs once they rest.
"""

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from bevlens.dashboard.state import Channel
from bevlens.metrics.runtime.errors import InputError


class _Moved(msgspec.Struct):
    group: str
    values: dict[str, int | float]


async def route(request: Request) -> Response:
    """Any refusal makes the slider run the script, which can show what is wrong."""
    channel = Channel.by_token.get(request.path_params["token"])
    if not channel or not channel.answer:
        return Response(status_code=404)
    try:
        moved = msgspec.json.decode(await request.body(), type=_Moved)
        parts = await run_in_threadpool(channel.answer, moved.group, moved.values)
    except Exception:
        return Response(status_code=409)
    # Mostly pictures, which take longer to compress again than to send.
    return Response(parts, media_type="application/json", headers={"Content-Encoding": "identity"})


async def mark_route(request: Request) -> Response:
    """Saves a review mark. The page shows the text of a refusal."""
    channel = Channel.by_token.get(request.path_params["token"])
    if not channel or not channel.save_mark:
        return Response(status_code=404)
    try:
        marks = await run_in_threadpool(channel.save_mark, await request.body())
    except (InputError, msgspec.DecodeError) as error:
        return Response(str(error), 409, media_type="text/plain")
    return Response(marks, media_type="application/json")

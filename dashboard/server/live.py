"""Answering a slider while it moves, without running the script.

A run costs Streamlit and the browser several times what scoring and drawing do. So a page may name its live parts,
as functions of the view. Sliders then ask for those alone, and the script runs once they rest.
"""

from collections.abc import Mapping

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from bevlens.dashboard.charts.style import as_json
from bevlens.dashboard.state import Channel
from bevlens.dashboard.view import View
from bevlens.metrics import InputError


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
    except (InputError, msgspec.DecodeError):
        return Response(status_code=409)
    return Response(parts, media_type="application/json")


def answer(view: View, group: str, positions: Mapping[str, float]) -> bytes:
    """Move a group of sliders, and return the page's live parts as JSON."""
    if group not in view.live_moves:
        raise InputError("the page has changed.")
    with view.channel.moving():
        view.live_moves[group](view.afresh(), positions)
    now = view.afresh()
    return as_json({key: part(now) for key, part in view.live_parts.items()})

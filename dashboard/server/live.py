"""Answering a slider while it moves, without running the script.

A run costs Streamlit and the browser several times what scoring and drawing do. So a page may name its live parts,
as functions of the view. Sliders then ask for those alone, and the script runs once they rest.
"""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from bevlens.metrics.runtime.errors import InputError

if TYPE_CHECKING:
    from bevlens.dashboard.view import View

Part = Callable[["View"], Any]
Move = Callable[["View", Mapping[str, float]], None]

_channels: WeakValueDictionary[str, "Channel"] = WeakValueDictionary()


@dataclass(eq=False)
class Channel:
    """One viewer's way in. Only their tab knows the token, and it ends with their session."""

    token: str = field(default_factory=secrets.token_urlsafe)
    view: "View | None" = None  # of the last finished run
    moves: int = 0

    def __post_init__(self) -> None:
        _channels[self.token] = self


class _Moved(msgspec.Struct):
    group: str
    values: dict[str, int | float]


async def route(request: Request) -> Response:
    """Any refusal makes the slider run the script, which can show what is wrong."""
    channel = _channels.get(request.path_params["token"])
    view = channel and channel.view
    if not channel or not view:
        return Response(status_code=404)
    try:
        moved = msgspec.json.decode(await request.body(), type=_Moved)
        channel.moves += 1
        return Response(await run_in_threadpool(_answer, view, moved), media_type="application/json")
    except (InputError, msgspec.DecodeError):
        return Response(status_code=409)


def _answer(view: "View", moved: _Moved) -> bytes:
    from bevlens.dashboard.charts.style import as_json

    if moved.group not in view.live_moves:
        raise InputError("the page has changed.")
    view.live_moves[moved.group](view.afresh(), moved.values)
    now = view.afresh()
    return as_json({key: part(now) for key, part in view.live_parts.items()})

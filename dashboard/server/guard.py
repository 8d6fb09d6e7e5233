"""What every request and WebSocket passes first: the checks of host and token, and the base path."""

from collections.abc import Callable
from functools import lru_cache
from urllib.parse import quote, urlencode, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from bevlens.dashboard.server.access import TOKEN, Access, is_loopback
from bevlens.dashboard.workspace import OWNER_HEADER

_COOKIE_S = 365 * 24 * 3600


class Guard:
    def __init__(self, app: ASGIApp, access: Access, warn: Callable[[str], None]) -> None:
        self._app, self._access = app, access
        self._warn = lru_cache(256)(warn)  # a refused page tries again every second

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        if answer := self._foreign(request) or self._signing_in(request) or self._locked(request) or self._moved(scope):
            return await (answer if scope["type"] == "http" else WebSocketClose(1008))(scope, receive, send)
        inner = {**scope, "path": self._without_base(scope["path"])}
        MutableHeaders(scope=inner)[OWNER_HEADER] = "yes" if self._is_owner(request) else "no"
        return await self._app(inner, receive, send)

    def _foreign(self, request: HTTPConnection) -> Response | None:
        """Refuse an unknown name for this server, and another site's page."""
        access, hosts, origin = self._access, _hosts(request), _origin(request)
        unknown = [name for name in hosts if not access.knows(name)]
        if origin is not None and not is_loopback(origin) and origin not in (*hosts, *access.allowed_hosts):
            unknown.append(origin)
        if not unknown:
            return None
        name = unknown[0][:253]
        return self._refusal(f"Refused a request for {name}. If that is your proxy, start with --allow-host {name}.")

    def _signing_in(self, request: HTTPConnection) -> Response | None:
        """Move a link's token into a cookie, so that no address of a view holds it."""
        if TOKEN not in request.query_params:
            return None
        query = urlencode([item for item in request.query_params.multi_items() if item[0] != TOKEN], safe=",:/[]")
        if moved := self._moved(request.scope):
            return moved
        answer = _redirect(f"./{quote(request.scope['path'].rpartition('/')[2])}", query)
        if self._access.redeem(request.query_params[TOKEN]):
            # With no path, the cookie holds for the prefix that the browser sees, even one that a proxy strips.
            is_secure = request.headers.get("x-forwarded-proto") == "https"
            answer.set_cookie(
                self._access.cookie, self._access.token, _COOKIE_S, path=None, secure=is_secure, httponly=True
            )
        return answer

    def _locked(self, request: HTTPConnection) -> Response | None:
        names = filter(None, [*_hosts(request), _origin(request)])
        is_local = is_loopback(self._access.host) and all(map(is_loopback, names))
        if is_local or not self._access.has_token or self._has_cookie(request):
            return None
        self._warn("Refused a visitor without the token. Behind a proxy that has its own login, use --no-token.")
        return PlainTextResponse("This dashboard needs its token. Open the link that bevlens printed.", 403)

    def _moved(self, scope: Scope) -> Response | None:
        """A page's own requests are relative to its address, so the last slash matters."""
        path, query = scope["path"], scope["query_string"].decode("latin-1")
        last = quote(path.rstrip("/").rpartition("/")[2])
        if self._access.base_path and path == f"/{self._access.base_path}":
            return _redirect(f"./{last}/", query)
        if path.endswith("/") and self._without_base(path) != "/":
            return _redirect(f"../{last}", query)
        return None

    def _without_base(self, path: str) -> str:
        """Some proxies pass their prefix on, and some strip it."""
        base = f"/{self._access.base_path}/"
        return path[len(base) - 1 :] if path.startswith(base) else path

    def _has_cookie(self, request: HTTPConnection) -> bool:
        return self._access.is_token(request.cookies.get(self._access.cookie, ""))

    def _is_owner(self, request: HTTPConnection) -> bool:
        """A browser also sends the cookie for a page on another port, which may be another user's."""
        is_own_page = request.headers.get("origin", "").partition("://")[2] in ("", request.headers.get("host"))
        return not self._access.is_shared and is_own_page and self._has_cookie(request)

    def _refusal(self, reason: str) -> Response:
        self._warn(reason)
        return PlainTextResponse(reason, 403)


def host_name(text: str) -> str:
    """Of a URL, or of a host with or without its port."""
    try:
        return urlsplit(text if "://" in text else f"//{text}").hostname or text
    except ValueError:
        return text


def _hosts(request: HTTPConnection) -> list[str]:
    forwarded = request.headers.get("x-forwarded-host", "").partition(",")[0].strip()
    return [host_name(request.headers.get("host", "")), *([host_name(forwarded)] if forwarded else [])]


def _origin(request: HTTPConnection) -> str | None:
    return host_name(request.headers["origin"]) if "origin" in request.headers else None


def _redirect(place: str, query: str) -> Response:
    return RedirectResponse(f"{place}?{query}" if query else place, 302, {"Cache-Control": "no-store"})

import asyncio
import stat

import platformdirs
import pytest

from bevlens.dashboard.server.access import Access
from bevlens.dashboard.server.guard import Guard
from bevlens.dashboard.workspace import OWNER_HEADER

PRIVATE, OPEN = Access(), Access("0.0.0.0")
PROXIED = Access(base_path="a/b", allowed_hosts=("proxy.test",))
LOGIN = Access(allowed_hosts=("proxy.test",), has_token=False)


def asked(access, path="/", kind="http", token=None, **headers):
    """What reached the app, what was answered in its place, and what was logged."""
    reached, sent, logged = [], [], []

    async def app(scope, receive, send):
        reached.append((scope["path"], dict(scope["headers"])[OWNER_HEADER.encode()] == b"yes"))

    async def send(message):
        sent.append(message)

    headers = {"host": "127.0.0.1:8501", **headers} | ({"cookie": f"{access.cookie}={token}"} if token else {})
    path, _, query = path.partition("?")
    pairs = [(name.replace("_", "-").encode(), value.encode()) for name, value in headers.items()]
    scope = {"type": kind, "path": path, "query_string": query.encode(), "headers": pairs}
    asyncio.run(Guard(app, access, logged.append)(scope, None, send))
    return reached, dict(sent[0].get("headers", ())) if sent else {}, "".join(logged)


@pytest.mark.parametrize("kind", ["http", "websocket"])
@pytest.mark.parametrize(
    ("access", "has_token", "headers", "expected"),
    [
        (PRIVATE, False, {}, "visitor"),
        (PRIVATE, False, {"x_bevlens_owner": "yes"}, "visitor"),
        (PRIVATE, True, {"origin": "http://127.0.0.1:8501"}, "owner"),
        (PRIVATE, True, {"host": "[::1]:9000"}, "owner"),
        (PRIVATE, True, {"origin": "http://127.0.0.1:9000"}, "visitor"),
        (PRIVATE, True, {"host": "proxy.test:443"}, "--allow-host proxy.test"),
        (PRIVATE, True, {"origin": "https://proxy.test"}, "--allow-host proxy.test"),
        (PRIVATE, False, {"x_forwarded_host": "proxy.test"}, "--allow-host proxy.test"),
        (OPEN, False, {}, "--no-token"),
        (OPEN, True, {"host": "gpu.test:8501", "origin": "http://gpu.test:8501"}, "visitor"),
        (OPEN, True, {"origin": "http://other.test"}, "--allow-host other.test"),
        (PROXIED, False, {"host": "proxy.test"}, "--no-token"),
        (PROXIED, False, {"origin": "https://proxy.test"}, "--no-token"),
        (PROXIED, True, {"host": "Proxy.test"}, "visitor"),
        (LOGIN, False, {"host": "proxy.test"}, "visitor"),
        (Access("0.0.0.0", has_token=False), False, {"host": "gpu.test"}, "--allow-host gpu.test"),
    ],
)
def test_who_gets_in(kind, access, has_token, headers, expected):
    reached, _, logged = asked(access, "/live/x", kind, access.token if has_token else "wrong", **headers)
    if expected.startswith("--"):
        assert not reached and expected in logged
    else:
        assert reached == [("/live/x", expected == "owner")]


def test_a_link_sets_the_cookie_and_leaves_the_address_without_the_token():
    _, headers, _ = asked(PROXIED, f"/a/b/tune?run=new&token={PROXIED.token}")
    assert headers[b"location"] == b"./tune?run=new" and PROXIED.token.encode() in headers[b"set-cookie"]
    assert b"set-cookie" not in asked(PROXIED, f"/?token={PRIVATE.token}")[1]
    once = PRIVATE.link("", once=True)
    assert [b"set-cookie" in asked(PRIVATE, once)[1] for _ in range(2)] == [True, False]


def test_the_token_lasts_and_only_its_user_can_read_it(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert Access().token == Access().token != Access("0.0.0.0").token
    assert stat.S_IMODE((platformdirs.user_data_path("bevlens") / "token").stat().st_mode) == 0o600


def test_the_prefix_may_be_passed_on_or_stripped():
    assert [asked(PROXIED, path)[0][0][0] for path in ("/a/b/tune", "/tune", "/a/b/")] == ["/tune", "/tune", "/"]
    assert [asked(PROXIED, path)[1][b"location"] for path in ("/a/b?x=1", "/a/b/tune/")] == [b"./b/?x=1", b"../tune"]

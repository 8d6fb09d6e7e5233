import socket

from streamlit import net_util
from streamlit.web.server.server_util import is_url_from_allowed_origins

from bevlens.dashboard.server import internals


def test_a_foreign_page_makes_streamlit_look_up_no_address(monkeypatch):
    attempts = []

    def refuse(*arguments, **named):
        attempts.append(arguments)
        raise OSError("this test has no network")

    for name in ("socket", "getaddrinfo"):
        monkeypatch.setattr(socket, name, refuse)
    for name in ("get_external_ip", "get_internal_ip"):  # fails if either is gone, and restores them afterwards
        monkeypatch.setattr(net_util, name, getattr(net_util, name))

    internals.prevent_address_lookups()
    assert not is_url_from_allowed_origins("http://foreign.invalid")
    assert attempts == []

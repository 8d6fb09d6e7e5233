"""Who may see the dashboard, and who may use this machine's files through it."""

import hashlib
import ipaddress
import os
import secrets
import socket
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import quote

import platformdirs

from bevlens.metrics.runtime.errors import InputError

FIRST_PORT = 8501
TOKEN = "token"  # the parameter of a link


@dataclass(frozen=True)
class Access:
    """Where a server is reached, and with what."""

    host: str = "127.0.0.1"
    base_path: str = ""  # without a slash at either end
    allowed_hosts: tuple[str, ...] = ()
    has_token: bool = True
    _single_use: set[str] = field(default_factory=set)

    @property
    def is_shared(self) -> bool:
        return not is_loopback(self.host) or bool(self.allowed_hosts)

    @cached_property
    def token(self) -> str:
        """A shared server's link is handed on, so it must not unlock the same user's private servers."""
        return _kept_secret("shared-token" if self.is_shared else "token")

    @property
    def cookie(self) -> str:
        """The cookie's name. All ports of a host share their cookies, so each token needs its own."""
        return f"bevlens-{hashlib.sha256(self.token.encode()).hexdigest()[:8]}"

    def url(self, port: int) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        path = f"/{quote(self.base_path, safe='/@')}/" if self.base_path else ""
        return f"http://[{host}]:{port}{path}" if ":" in host else f"http://{host}:{port}{path}"

    def link(self, url: str, *, once: bool = False) -> str:
        """`url` with the token; or with one that works `once`, for where others can read it, as in a process list."""
        if not self.has_token:
            return url
        token = secrets.token_hex(24) if once else self.token
        if once:
            self._single_use.add(token)
        return f"{url.rstrip('/')}/?{TOKEN}={token}"

    def is_token(self, given: str) -> bool:
        return self.has_token and secrets.compare_digest(given.encode(errors="replace"), self.token.encode())

    def redeem(self, given: str) -> bool:
        """Whether a link's token is good."""
        is_good = given in self._single_use or self.is_token(given)
        self._single_use.discard(given)
        return is_good

    def knows(self, name: str) -> bool:
        """Whether browsers may reach it by this name. A stranger's name can be made to point at this machine."""
        if is_loopback(name) or name in (self.host.lower(), *self.allowed_hosts):
            return True
        return not is_loopback(self.host) and (self.has_token or _address(name) is not None)


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost"


def free_port(host: str, wanted: int | None) -> int:
    for port in [wanted] if wanted else range(FIRST_PORT, FIRST_PORT + 100):
        try:
            socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
        except (OSError, OverflowError) as error:
            reason = getattr(error, "strerror", error)
        else:
            return port
    raise InputError(f"cannot listen on {host}, port {port}: {reason}. Try another --port or --host.")


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _kept_secret(name: str) -> str:
    """From a file that only the user can read. If that cannot be written, the secret ends with the server."""
    path, fresh = platformdirs.user_data_path("bevlens") / name, secrets.token_hex(24)
    with suppress(OSError, ValueError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(path, "a+", encoding="ascii", opener=lambda file, flags: os.open(file, flags, 0o600)) as kept:
            if not kept.tell():
                print(fresh, file=kept, flush=True)
            kept.seek(0)
            return kept.readline().strip() or fresh  # the first line, should two servers have started at once
    return fresh

"""What lasts as long as a browser tab: its choices, and its handle for live slider requests."""

import json
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from threading import Lock
from typing import ClassVar, TypeVar
from urllib.parse import urlencode
from weakref import WeakValueDictionary

import msgspec

Value = TypeVar("Value")


class State:
    """One viewer's choices, as flat keys that the page's address mirrors. The script and the live route share it.

    An address can hold anything, so a value is checked each time it is read, and a bad one is passed over.
    """

    def __init__(self, query: Mapping[str, str]) -> None:
        self._values = {key: _decoded(text) for key, text in query.items()}
        self._lock = Lock()

    def get(self, key: str, default: Value, kind: object = None) -> Value:
        """`kind` is a type for msgspec; without it, that of the default."""
        try:
            with self._lock:
                value: Value = msgspec.convert(self._values[key], kind or type(default))
        except (KeyError, msgspec.ValidationError):
            return default
        return value

    def set(self, key: str, value: object) -> None:
        """None returns a key to its default."""
        with self._lock:
            if value is None:
                self._values.pop(key, None)
            else:
                self._values[key] = msgspec.to_builtins(value, enc_hook=lambda number: number.item())

    def update(self, **values: object) -> None:
        for key, value in values.items():
            self.set(key, value)

    def copy(self) -> "State":
        return State({key: _encoded(value) for key, value in self.under("").items()})

    def under(self, prefix: str) -> dict[str, object]:
        with self._lock:
            return {key.removeprefix(prefix): value for key, value in self._values.items() if key.startswith(prefix)}

    def clear(self, prefix: str = "") -> None:
        with self._lock:
            self._values = {key: value for key, value in self._values.items() if not key.startswith(prefix)}

    @property
    def query(self) -> str:
        return urlencode({key: _encoded(value) for key, value in self.under("").items()}, safe=",:/[]")


class Channel:
    """A browser tab's handle for live slider requests. Only that tab knows the token, which ends with its session."""

    by_token: ClassVar[WeakValueDictionary[str, "Channel"]] = WeakValueDictionary()

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe()
        self.answer: Callable[[str, Mapping[str, float]], bytes] | None = None  # set by the last finished run
        self.save_mark: Callable[[bytes], bytes] | None = None  # set by the last object card
        self.moves = 0
        self._lock = Lock()
        self.by_token[self.token] = self

    @contextmanager
    def moving(self) -> Iterator[None]:
        """Count a slider move. Moves take turns, since one may read and then set several keys of the state."""
        with self._lock:
            self.moves += 1
            yield


def _decoded(text: str) -> object:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return text


def _encoded(value: object) -> str:
    return value if isinstance(value, str) and _decoded(value) == value else json.dumps(value, separators=(",", ":"))

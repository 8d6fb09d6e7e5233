"""One viewer's choices, as flat keys that the page's address mirrors."""

import json
from collections.abc import Mapping
from typing import Any, TypeVar, cast
from urllib.parse import urlencode

import msgspec

Value = TypeVar("Value")


class State:
    """An address can hold anything, so a value is checked each time it is read, and a bad one is passed over."""

    def __init__(self, query: Mapping[str, str]) -> None:
        self._values = {key: _decoded(text) for key, text in query.items()}

    def get(self, key: str, default: Value, kind: Any = None) -> Value:
        """`kind` is a type for msgspec; without it, that of the default."""
        try:
            return cast(Value, msgspec.convert(self._values[key], kind or type(default)))
        except (KeyError, msgspec.ValidationError):
            return default

    def set(self, key: str, value: Any) -> None:
        """None returns a key to its default."""
        if value is None:
            self._values.pop(key, None)
        else:
            self._values[key] = msgspec.to_builtins(value, enc_hook=lambda number: number.item())

    def under(self, prefix: str) -> dict[str, Any]:
        # A copy, because a live move may set a key meanwhile.
        return {key.removeprefix(prefix): value for key, value in self._values.copy().items() if key.startswith(prefix)}

    def clear(self, prefix: str = "") -> None:
        self._values = {key: value for key, value in self._values.items() if not key.startswith(prefix)}

    @property
    def query(self) -> str:
        return urlencode({key: _encoded(value) for key, value in self.under("").items()}, safe=",:/[]")


def _decoded(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return text


def _encoded(value: Any) -> str:
    return value if isinstance(value, str) and _decoded(value) == value else json.dumps(value, separators=(",", ":"))

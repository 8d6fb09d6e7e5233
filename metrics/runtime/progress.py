"""Long work says how far it is; the terminal or the page decides how to show that."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic
from typing import TypeVar

Item = TypeVar("Item")
Listener = Callable[[str, float | None], None]

_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=())


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send this thread's progress to `listener(text, fraction done or None)`, as well as to any earlier one."""
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)


def report(text: str, fraction: float | None = None) -> None:
    for listener in _listeners.get():
        listener(text, fraction)


def track(items: Iterable[Item], total: int, text: str) -> Iterator[Item]:
    """Yield the items, reporting five times a second at most."""
    reported = monotonic()
    for done, item in enumerate(items):
        if monotonic() - reported > 0.2:
            report(text, done / total)
            reported = monotonic()
        yield item

"""Small in-memory caches that threads can share."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property, wraps
from threading import Lock, RLock
from typing import Generic, ParamSpec, TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")
Arguments = ParamSpec("Arguments")


@dataclass
class _Slot(Generic[Value]):
    lock: RLock = field(default_factory=RLock)
    values: list[Value] = field(default_factory=list)  # empty until it is computed


class Memo(Generic[Key, Value]):
    """Keeps the values used last. It is pickled empty."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._slots: OrderedDict[Key, _Slot[Value]] = OrderedDict()
        self._lock = Lock()

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return Memo, (self._size,)

    def get(self, key: Key, compute: Callable[[], Value]) -> Value:
        """A thread that asks while another computes the same value waits for it."""
        with self._lock:
            slot = self._slots.get(key) or self._slots.setdefault(key, _Slot())
            self._slots.move_to_end(key)
            if len(self._slots) > self._size:
                self._slots.popitem(last=False)
        with slot.lock:
            if not slot.values:
                slot.values.append(compute())
            return slot.values[0]


class ComparedByKey:
    """Equal and hashed by `key`, so that it can be a cache's key."""

    @property
    def key(self) -> Hashable:
        raise NotImplementedError

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ComparedByKey) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


def memoized(size: int = 1, on: str = "") -> Callable[[Callable[Arguments, Value]], Callable[Arguments, Value]]:
    """Cache a function's last results on its first argument, or `on` that attribute of it.

    Unlike `lru_cache`, the results are freed with that owner. Each function has its own cache, so keys cannot collide.
    """

    def decorate(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
        name = f"{function.__module__}.{function.__qualname__}"

        @wraps(function)
        def cached(*arguments: Arguments.args, **named: Arguments.kwargs) -> Value:
            owner, key = (getattr(arguments[0], on), arguments) if on else (arguments[0], arguments[1:])
            memo: Memo[Hashable, Value] = vars(owner).get(name) or vars(owner).setdefault(name, Memo(size))
            return memo.get((key, *named.items()), lambda: function(*arguments, **named))

        return cached

    return decorate


def uncached_copy(owner: Value) -> Value:
    """A shallow copy, without what `memoized` and `cached_property` have kept."""
    fresh = copy(owner)
    for name in list(vars(fresh)):
        if "." in name or isinstance(getattr(type(owner), name, None), cached_property):
            del vars(fresh)[name]
    return fresh

"""A small cache that viewers can share."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from threading import Lock, RLock
from typing import Any, TypeVar, cast

Value = TypeVar("Value")


@dataclass
class _Slot:
    lock: Any = field(default_factory=RLock)
    answers: list[Any] = field(default_factory=list)  # empty until it is worked out


class Memo:
    """Remembers the last few answers. Unlike `lru_cache` on a method, it is freed with its owner."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._slots: OrderedDict[Hashable, _Slot] = OrderedDict()
        self._lock = Lock()

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """A thread that asks while another works out the same answer waits for it."""
        with self._lock:
            slot = self._slots.get(key) or self._slots.setdefault(key, _Slot())
            self._slots.move_to_end(key)
            if len(self._slots) > self._size:
                self._slots.popitem(last=False)
        with slot.lock:
            if not slot.answers:
                slot.answers.append(compute())
            return cast(Value, slot.answers[0])

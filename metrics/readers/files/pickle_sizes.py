"""A pickle stores a value once, however often it is used. Readers pay for each use, so each use counts."""

import gc
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np

from bevlens.metrics.readers.files.nesting import too_deep
from bevlens.metrics.runtime import limits

_CONTAINERS = {list, tuple, dict, OrderedDict, set, frozenset}
_TEXTS = {str, bytes, bytearray}
_REFERENCE_BYTES = 8


class Record:
    """Stands in for an object of mmdet3d, such as `LiDARInstance3DBoxes`. It only keeps the attributes."""

    kind = ""
    fields: Any = None

    def __init__(self, *arguments: object) -> None:
        self.fields = {}

    def __setstate__(self, state: object) -> None:
        self.fields = state


class Allowance:
    """The memory that one pickle may ask for."""

    def __init__(self, path: Path, file_bytes: int) -> None:
        most = max(limits.PICKLE_LEAST_BYTES, limits.PICKLE_GROWTH * file_bytes)
        self._limit = limits.Limit(most, "bytes or more when each repeated value is written out")
        self._path, self._spent = path, 0

    def spend(self, size: int) -> None:
        self._spent += size
        self._limit.check(self._spent, self._path)

    def spend_on(self, value: Any) -> None:
        """For the value itself, without what it refers to."""
        if isinstance(value, np.ndarray):
            self.spend(max(value.nbytes, value.size, *value.shape))
        elif type(value) in _TEXTS or type(value) in _CONTAINERS:
            self.spend(len(value) * (1 if type(value) in _TEXTS else _REFERENCE_BYTES))

    def spend_on_tuples(self, levels: int, repeated_items: int) -> None:
        if levels > limits.NESTING_LEVELS:
            raise too_deep(self._path)
        self.spend(_REFERENCE_BYTES * repeated_items)

    def spend_on_all(self, content: Any) -> None:
        """A level at a time, which leaves most of the walk to C."""
        level = [content]
        for _ in range(limits.NESTING_LEVELS + 1):
            level = [value for value in level if type(value) is not float and type(value) is not int]
            containers = [value for value in level if type(value) in _CONTAINERS]
            others = [value for value in level if type(value) not in _CONTAINERS]
            self.spend(_REFERENCE_BYTES * sum(map(len, containers)))
            self.spend(sum(len(value) for value in others if type(value) in _TEXTS))
            for value in others:
                if isinstance(value, np.ndarray):
                    self.spend_on(value)
                    if value.dtype.hasobject:
                        containers.append(value.ravel().tolist())
                elif isinstance(value, Record):
                    containers.append([value.fields])
            if not containers:
                return
            level = gc.get_referents(*containers)
        raise too_deep(self._path)

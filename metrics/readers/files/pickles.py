"""Loading pickles without running them, and without torch.

A pickle may name only what `_STAND_INS` lists. Not even numpy's own constructors are on it: given a doctored dtype
or buffer, they would read any memory.
"""

import io
import math
import pickle
import re
from collections import OrderedDict
from functools import cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.errors import InputError, parsing
from bevlens.metrics.runtime.files import read_bytes
from bevlens.metrics.runtime.memo import memoized

_Axes = tuple[int, ...]
_PLAIN_DTYPE = re.compile(r"[biufSUO][0-9]+")
_RECORD = re.compile(
    r"(mmdet3d|mmengine|mmcv|projects)\.[\w.]+\.(\w*Instance3DBoxes|Box3DMode|InstanceData|ConfigDict)"
)
_STORAGES = {
    **{"Half": "<f2", "Float": "<f4", "Double": "<f8", "Bool": "?"},
    **{"Byte": "u1", "Char": "i1", "Short": "<i2", "Int": "<i4", "Long": "<i8"},
}


class Record:
    """Stands in for an object of mmdet3d, such as `LiDARInstance3DBoxes`. It only keeps the attributes."""

    kind = ""
    fields: object = None

    def __init__(self, *arguments: object) -> None:
        self.fields = {}

    def __setitem__(self, key: object, value: object) -> None:
        """mmcv's ConfigDict is filled as a dict is."""
        vars(self).setdefault("fields", {})[key] = value

    def __setstate__(self, state: object) -> None:
        self.fields = state


def is_pickle(source: Source) -> bool:
    """Whether the file starts as the pickles of Python 3 do."""
    return source.head[:2] in (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")


@memoized()
def unpickled(source: Source) -> object:
    """Plain containers, numpy arrays (for torch tensors too) and `Record`s."""
    stored = io.BytesIO(read_bytes(source.path))
    with parsing(source.path, "this pickle is damaged or incomplete"):
        try:
            return _Unpickler(stored).load()
        except _Refused as refusal:
            problem = f"this pickle needs {str(refusal)[:100]!r}, and was not loaded: a pickle can run code."
            raise InputError(f"{problem} Save it with lists, dicts and numpy arrays only.", source.path) from None


class _Refused(Exception):
    pass


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> object:
        path = f"{module}.{name}"
        if _RECORD.fullmatch(path):
            return _record_class(name)
        known = path.replace("numpy._core.", "numpy.core.").replace("__builtin__.", "builtins.")
        if known not in _STAND_INS:
            raise _Refused(path)
        stand_in = _STAND_INS[known]
        # A new function each time, because a pickle can set attributes on whatever it is handed.
        return (lambda *arguments: stand_in(*arguments)) if callable(stand_in) else stand_in


class _StorageUnpickler(_Unpickler):
    def persistent_load(self, description: object) -> object:
        return description


class _Dtype:
    def __init__(self, code: str, *flags: object) -> None:
        if not _PLAIN_DTYPE.fullmatch(code):
            raise _Refused(f"numpy.dtype({code})")
        self.real = np.dtype(code)

    def __setstate__(self, state: tuple[int, Literal["<", ">", "|"]]) -> None:
        if state[1] != "|":
            self.real = self.real.newbyteorder(state[1])


class _Array(np.ndarray[_Axes, np.dtype[np.generic]]):
    """pickle makes an empty array first and fills it later, so the check has to live on the array."""

    def __setstate__(self, state: Any) -> None:
        version, shape, dtype, is_fortran, content = state
        real = _real(dtype)
        if self.size or len(content) != math.prod(shape) * (1 if real.hasobject else real.itemsize):
            raise ValueError("an array's content does not fit its shape")
        super().__setstate__((version, shape, real, is_fortran, content))


def _real(dtype: object) -> np.dtype[np.generic]:
    if not isinstance(dtype, _Dtype):
        raise TypeError("an array has no dtype")
    return dtype.real


def _from_buffer(
    content: bytes, dtype: object, shape: _Axes, order: Literal["C", "F"], axes: _Axes | None = None
) -> NDArray[np.generic]:
    """An array as protocol 5 stores it. `frombuffer` refuses object arrays."""
    flat = np.frombuffer(bytes(memoryview(content)), _real(dtype))
    return flat.reshape(shape, order=order) if axes is None else flat.reshape(shape).transpose(axes)


def _scalar(dtype: object, content: bytes) -> object:
    return np.frombuffer(bytes(memoryview(content)), _real(dtype)).item() if content else ""


def _storage(blob: bytes) -> NDArray[np.generic]:
    """torch's older file format: five pickles, of which the fourth names the type, then a count and the numbers."""
    content = io.BytesIO(blob)
    header = [_StorageUnpickler(content).load() for _ in range(5)]
    count = int.from_bytes(content.read(8), "little")
    return np.frombuffer(content.read(), np.dtype(_STORAGES[header[3][1]]), count)


def _tensor(
    storage: NDArray[np.generic], offset: int, shape: _Axes, strides: _Axes, *autograd: object
) -> NDArray[np.generic]:
    """Offset and strides count elements."""
    if storage.dtype.kind not in "biuf" or min([offset, *shape, *strides]) < 0:
        raise ValueError("a tensor is malformed")
    if 0 in shape:
        return np.empty(shape, storage.dtype)
    last = offset + sum((side - 1) * stride for side, stride in zip(shape, strides, strict=True))
    if max(last + 1, math.prod(shape)) > storage.size:
        raise ValueError("a tensor reaches beyond its storage")
    steps = [stride * storage.itemsize for stride in strides]
    return np.ndarray(shape, storage.dtype, storage.ravel(), offset * storage.itemsize, steps).copy()


@cache
def _record_class(name: str) -> type[Record]:
    return type(name, (Record,), {"kind": name})


_STAND_INS: dict[str, object] = {
    "collections.OrderedDict": OrderedDict,
    "builtins.set": set,
    "builtins.frozenset": frozenset,
    # Protocol 2 has no bytes: it writes them as Latin-1 text.
    "builtins.bytes": lambda: b"",
    "_codecs.encode": lambda text, encoding: str.encode(text, "latin-1"),
    "numpy.dtype": _Dtype,
    "numpy.ndarray": "ndarray",
    "numpy.core.multiarray._reconstruct": lambda kind, shape, code: _Array(0),
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _from_buffer,
    "torch.storage._load_from_bytes": _storage,
    "torch._utils._rebuild_tensor_v2": _tensor,
    **{f"torch.{name}Storage": name for name in _STORAGES},
}

"""A cache, in the user's cache folder, of slow results from large files. It is safe to delete."""

import hashlib
import io
import os
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, is_dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec
import numpy as np
import pandas as pd
import platformdirs
from isal import isal_zlib
from numpy.typing import NDArray

from bevlens.metrics.runtime import reads

Value = TypeVar("Value")

LEAST_BYTES = 8 * 2**20  # smaller inputs are read as quickly as an entry is
_BYTES_PER_FILE = 2**13  # opening a file takes as long as reading so much
MOST_BYTES = 8 * 2**30
_MOST_HELD_BYTES = 2**29  # a writer keeps its arrays alive, which the caller may be about to replace
WRITER = "bevlens cache"
_ARRAY_MAKERS = ("numeric._frombuffer", "multiarray._reconstruct", "multiarray.scalar")
_ALLOWED = {
    *("numpy.dtype", "numpy.ndarray"),
    *(f"numpy.{core}.{name}" for core in ("_core", "core") for name in _ARRAY_MAKERS),  # numpy 2 and 1
    *(f"{__name__}.{name}" for name in ("_categorical", "_table", "_path")),
}


def folder() -> Path:
    return platformdirs.user_cache_path("bevlens")


@dataclass(frozen=True)
class CacheKey:
    """Cache entries for one version of a set of input files. With an empty key, nothing is cached."""

    key: str = ""
    weight: int = 0  # of the files, in bytes

    def __add__(self, other: "CacheKey") -> "CacheKey":
        return CacheKey(self.key + other.key, self.weight + other.weight) if self.key and other.key else NO_CACHE

    def under(self, *settings: object) -> "CacheKey":
        """The key for results that also depend on these settings."""
        return CacheKey(self.key and _digest(self.key, settings), self.weight)

    def get(
        self, name: object, compute: Callable[[], Value], is_current: Callable[[Value], bool] = lambda _: True
    ) -> Value:
        """`compute()`, cached. It may depend only on this key's files and settings, and on `repr(name)`."""
        if not self.key or self.weight < LEAST_BYTES or os.environ.get("BEVLENS_NO_CACHE"):
            return compute()
        entry = folder() / _digest(self.key, name)
        with suppress(Exception):  # absent or damaged: work it out again
            if is_current(kept := cast(Value, _fetch(entry))):
                with suppress(OSError):
                    os.utime(entry)
                return kept
        value = compute()
        if is_current(value):
            outline, arrays = io.BytesIO(), list[pickle.PickleBuffer]()
            _Pickler(outline, protocol=5, buffer_callback=arrays.append).dump(value)
            # Written while the caller goes on. Tables never change, and Python waits for this thread before it exits.
            writer = threading.Thread(
                target=_store, args=(entry, outline.getvalue(), arrays), name=WRITER, daemon=False
            )
            writer.start()
            if sum(array.raw().nbytes for array in arrays) > _MOST_HELD_BYTES:
                writer.join()
        return value


NO_CACHE = CacheKey()


def cached_by_files(
    what: object, files: Sequence[Path], compute: Callable[[], Value], packing: int = 1
) -> tuple[Value, CacheKey]:
    """`compute()`, cached, and the key for results derived from it.

    It may depend only on `repr(what)`, on `files`, and on side files that it notes in `reads`.
    `packing` is how many times their size the files hold, if they are compressed.
    """
    listed = reads.note(*files)
    if not listed or None in listed.values():
        return compute(), NO_CACHE
    weight = sum(packing * stamp.size + _BYTES_PER_FILE for stamp in listed.values() if stamp)
    cache_key = CacheKey(_digest(_version(), what, listed), weight)
    is_stable = _is_settled(listed)

    def with_side_files() -> tuple[Value, reads.Stamps]:
        nonlocal is_stable
        with reads.recording() as read:
            value = compute()
        side_files = {path: read[path] for path in sorted(read.keys() - listed.keys())}
        is_stable = is_stable and _is_settled(side_files) and reads.stamps_of(listed) == listed
        return value, side_files

    value, side_files = cache_key.get("", with_side_files, lambda kept: reads.note(*kept[1]) == kept[1] and is_stable)
    return value, cache_key.under(side_files) if is_stable else NO_CACHE


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _is_settled(stamps: reads.Stamps) -> bool:
    """Another write within the same tick of the file system's clock would leave a stamp as it is."""
    now, changes_ns = time.time(), (stamp.changed_ns for stamp in stamps.values() if stamp)
    return all(now - changed_ns / 1e9 > (0.05 if changed_ns % 10**9 else 2.0) for changed_ns in changes_ns)


@cache
def _version() -> str:
    """Changes whenever the library's source, numpy or pandas does."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return repr((reads.stamps_of(sources), np.__version__, pd.__version__))


def _store(entry: Path, outline: bytes, arrays: list[pickle.PickleBuffer]) -> None:
    """Write under a temporary name, then rename. No need to wait for the disk: the checksum shows any loss."""
    parts = [array.raw() for array in arrays]
    draft = entry.with_name(f"{uuid.uuid4().hex}.part")
    with suppress(OSError):
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                pickle.dump((outline, [part.nbytes for part in parts], _checksum(entry, outline, parts)), file)
                file.writelines(parts)
            draft.replace(entry)
        finally:
            draft.unlink(missing_ok=True)
        _trim(entry.parent)


def _fetch(entry: Path) -> object:
    with entry.open("rb") as file:
        outline, sizes, checksum = _Unpickler(file).load()
        # Arrays lie outside the pickle, because numpy reads them into huge pages, several times faster.
        arrays = [np.fromfile(file, np.uint8, size).reshape(size) for size in sizes]
    if checksum != _checksum(entry, outline, [array.data for array in arrays]):
        raise pickle.UnpicklingError("the entry is damaged")
    return _Unpickler(io.BytesIO(outline), buffers=arrays).load()


def _checksum(entry: Path, outline: bytes, parts: list[memoryview]) -> list[int]:
    return [isal_zlib.crc32(part) for part in (entry.name.encode(), outline, *parts)]


def _trim(entries: Path) -> None:
    """Delete the least recently used files, unfinished ones included, until the rest fit the size limit."""
    total = 0
    for entry in sorted(entries.iterdir(), key=lambda path: -path.stat().st_mtime):
        total += entry.stat().st_size
        if total > MOST_BYTES:
            entry.unlink(missing_ok=True)


def _categorical(codes: NDArray[np.int32], names: list[str]) -> "pd.Categorical[str]":
    return pd.Categorical.from_codes(codes, pd.Index(names))


def _table(columns: dict[str, NDArray[np.generic]], rows: list[str], title: str | None) -> pd.DataFrame:
    return pd.DataFrame(columns, pd.Index(rows, name=title))


def _path(name: str) -> Path:
    return Path(name)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        if isinstance(value, pd.Categorical):
            return _categorical, (value.codes, value.categories.tolist())
        if isinstance(value, pd.DataFrame):
            return _table, ({name: value[name].to_numpy() for name in value}, value.index.tolist(), value.index.name)
        if isinstance(value, Path):
            return _path, (str(value),)
        if is_dataclass(value) and hasattr(value, "__dict__") and not isinstance(value, type):
            # What a cached property holds may be of a kind that is not read back.
            derived = {name for name in vars(value) if isinstance(getattr(type(value), name, None), cached_property)}
            return *value.__reduce_ex__(5)[:2], {name: own for name, own in vars(value).items() if name not in derived}
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    """Builds arrays and the library's own tables, and calls nothing else."""

    def find_class(self, module: str, name: str) -> object:
        if f"{module}.{name}" in _ALLOWED:
            return super().find_class(module, name)
        if module.startswith("bevlens.metrics.") and "." not in name:
            kind = super().find_class(module, name)
            if isinstance(kind, type) and (is_dataclass(kind) or issubclass(kind, tuple | msgspec.Struct)):
                return kind
        raise pickle.UnpicklingError(f"{module}.{name}")

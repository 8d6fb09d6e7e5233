"""numpy's .npy and .npz files, inflated several times faster than by `np.load`, and never unpickled."""

import io
import math
import struct
import zipfile
from contextlib import AbstractContextManager
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np
from isal import igzip_lib, isal_zlib
from numpy.typing import NDArray

from bevlens.metrics.runtime import limits
from bevlens.metrics.runtime.errors import InputError, parsing
from bevlens.metrics.runtime.files import read_bytes

Numbers = NDArray[np.number | np.bool_]  # of the file's own type

_HEADER_BYTES = 1024
ARRAY_BYTES = limits.Limit(8 * limits.GRID_CELLS.most + _HEADER_BYTES, "bytes in one grid when unpacked")


class NamedArrays(Protocol):
    @property
    def path(self) -> Path: ...

    @property
    def names(self) -> list[str]: ...

    def __getitem__(self, name: str) -> Numbers: ...


class ArrayFile:
    """The arrays of a .npz by name, unpacked when asked for. A .npy holds one, named as `np.savez` would."""

    def __init__(self, content: bytes, path: Path) -> None:
        self._content, self.path = memoryview(content), path
        self._members: dict[str, zipfile.ZipInfo] = {}
        if content.startswith(np.lib.format.MAGIC_PREFIX):
            self.names = ["arr_0"]
            return
        with intact(path), zipfile.ZipFile(io.BytesIO(content)) as archive:
            self._members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        self.names = list(self._members)

    def __getitem__(self, name: str) -> Numbers:
        with intact(self.path):
            content = self._unpacked(self._members[name]) if self._members else self._content
            shape, is_fortran, dtype, start = self._header(content)
            values = np.frombuffer(content, dtype, math.prod(shape), start)
            return values.astype(dtype.newbyteorder("="), copy=False).reshape(shape, order="F" if is_fortran else "C")

    def _unpacked(self, member: zipfile.ZipInfo) -> bytes | memoryview:
        ARRAY_BYTES.check(member.file_size, self.path)
        name_and_extra = struct.unpack_from("<HH", self._content, member.header_offset + 26)
        start = member.header_offset + 30 + sum(name_and_extra)
        content: bytes | memoryview = self._content[start : start + member.compress_size]
        if member.compress_type != zipfile.ZIP_STORED:
            self._header(_inflated(content, _HEADER_BYTES))
            content = _inflated(content, member.file_size)
        if isal_zlib.crc32(content) != member.CRC:
            raise zipfile.BadZipFile("its checksum is wrong")
        return content

    def _header(self, content: bytes | memoryview) -> tuple[tuple[int, ...], bool, np.dtype[np.number], int]:
        head = bytes(content[:_HEADER_BYTES])
        shape, is_fortran, dtype, start = _parsed_header(head[: head.find(b"\n", 10) + 1])
        if dtype.kind not in "biuf" or dtype.itemsize > 8:
            raise InputError(f"holds values of type {dtype}, not numbers. Pickled arrays are never loaded.", self.path)
        limits.GRID_CELLS.check(math.prod(map(abs, shape)), self.path)
        return shape, is_fortran, dtype, start


def array_file(path: Path) -> ArrayFile:
    return ArrayFile(read_bytes(path), path)


def intact(path: Path) -> AbstractContextManager[None]:
    return parsing(path, f"is damaged, or is not a {path.suffix} file")


def _inflated(packed: bytes | memoryview, most_bytes: int) -> bytes:
    return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_DEFLATE).decompress(packed, most_bytes)


@lru_cache(64)
def _parsed_header(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype[np.number], int]:
    file = io.BytesIO(header)
    is_first_version = np.lib.format.read_magic(file) == (1, 0)
    parse = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
    return (*parse(file), file.tell())

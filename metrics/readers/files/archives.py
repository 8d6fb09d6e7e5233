"""Zip archives, unpacked into a temporary folder."""

import tempfile
import zipfile
from functools import cache
from pathlib import Path
from typing import IO

from bevlens.metrics.runtime import limits, progress
from bevlens.metrics.runtime.errors import parsing
from bevlens.metrics.runtime.files import Stamp, stamps
from bevlens.metrics.runtime.memo import Memo

_ZIPPED_FILES = limits.Limit(200_000, "files in one archive")
_unpacked: Memo[tuple[Stamp, ...], Path] = Memo(64)


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def unpack(file: Path | IO[bytes], name: Path | str, folder: Path) -> Path:
    """Returns the folder, or the only folder in it. `name` is what messages call the archive."""
    with parsing(name, "cannot be unpacked"), zipfile.ZipFile(file) as archive:
        _ZIPPED_FILES.check(len(archive.infolist()), name)
        limits.UNPACKED_BYTES.check(sum(member.file_size for member in archive.infolist()), name)
        folder.mkdir(parents=True, exist_ok=True)
        archive.extractall(folder, [each for each in archive.namelist() if not each.startswith("__MACOSX/")])
    inside = list(folder.iterdir())
    return inside[0] if len(inside) == 1 and inside[0].is_dir() else folder


def unpacked(path: Path) -> Path:
    """The content of an archive on disk, unpacked once for each version of it."""

    def fresh() -> Path:
        progress.report(f"Unpacking {path.name}")
        return unpack(path, path, scratch_folder() / path.name)

    return _unpacked.get(tuple(stamps([path.absolute()])), fresh)


def scratch_folder() -> Path:
    """A new folder that lasts until the process ends, since grids and pictures are read long after loading."""
    return Path(tempfile.mkdtemp(dir=_scratch_root().name))


@cache
def _scratch_root() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="bevlens-")

"""Viewers' uploaded files. They are kept while a tab uses them, and the latest ones for tabs that may return."""

import os
import secrets
import shutil
import tempfile
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import IO
from weakref import WeakValueDictionary, finalize

from bevlens.metrics.readers.files import archives
from bevlens.metrics.runtime.errors import InputError, writing

_PREFIX = "bevlens-upload-"
_MOST_IDLE = 16


class Upload:
    """The files of one upload, in a folder that goes when the last reference to this does."""

    def __init__(self, files: Sequence[tuple[str, IO[bytes]]]) -> None:
        with writing(Path(tempfile.gettempdir())):
            folder = tempfile.mkdtemp(prefix=_PREFIX)
        finalize(self, shutil.rmtree, folder, ignore_errors=True)
        # Whoever knows the paths may open them, and other users can list the temporary folder.
        self._root = Path(folder, secrets.token_hex(8))
        self.paths = tuple(self._stored(number, *file) for number, file in enumerate(files))
        _alive[self.paths] = self

    def _stored(self, number: int, name: str, content: IO[bytes]) -> str:
        path = self._root / str(number) / Path(name.replace("\0", "")).name
        with writing(Path(name)):
            if path.suffix.lower() == ".zip":
                return str(archives.unpack(content, path.name, path.with_suffix("")))
            path.parent.mkdir(parents=True)
            with path.open("xb") as file:
                shutil.copyfileobj(content, file)
        return str(path)

    def holds(self, path: str) -> bool:
        return Path(os.path.normpath(path)).is_relative_to(self._root)

    def shortened(self, message: str) -> str:
        return message.replace(f"{self._root}{os.sep}", "upload ")


_alive: WeakValueDictionary[tuple[str, ...], Upload] = WeakValueDictionary()
_latest: deque[Upload] = deque(maxlen=_MOST_IDLE)


def find(paths: tuple[str, ...]) -> Upload | None:
    """The upload that these paths are, if they are one."""
    upload = _alive.get(paths)
    if not upload and any(_PREFIX in path for path in paths):
        raise InputError("These uploads are gone: the server has restarted, or newer ones replaced them.")
    return upload


def kept(paths: tuple[str, ...]) -> Upload | None:
    """`find`, and keep it even while no session refers to it, as when a laptop sleeps."""
    if (upload := find(paths)) and upload not in _latest:
        _latest.append(upload)
    return upload

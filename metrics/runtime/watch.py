"""Noticing that the files behind a study are no longer those that were read."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from bevlens.metrics.runtime import outputs
from bevlens.metrics.runtime.reads import Stamps, stamp_of


class Watch:
    """Follows the files that were read, wherever they lie, and the arrival of more like them in the `named` folders.

    Nothing else counts, so the sensor files beside a data set's labels cost no time, and an export raises no alarm.
    """

    def __init__(self, read: Stamps, named: Iterable[Path]) -> None:
        self._files = {path: stamp for path, stamp in read.items() if not os.path.isdir(path)}  # noqa: PTH112
        roots = tuple(os.path.join(path.absolute(), "") for path in named)  # noqa: PTH118
        self._suffixes: dict[str, set[str]] = defaultdict(set)  # of the files read in each folder
        places = {_place(path) for path, stamp in self._files.items() if stamp and not path.endswith(".toml")}
        for folder, suffix in places:
            if (folder + os.sep).startswith(roots):
                self._suffixes[folder].add(suffix)
                while (folder := _place(folder)[0]) not in self._suffixes and (folder + os.sep).startswith(roots):
                    self._suffixes[folder] = set()
        self._listings = {folder: self._listing(folder) for folder in self._suffixes}

    def changed(self, *, counts_own_saves: bool) -> list[Path]:
        """The files that were edited, removed or added."""
        edited = [
            Path(path)
            for path, before in self._files.items()
            if (now := stamp_of(path)) != before and (counts_own_saves or not outputs.is_own_save(before, now))
        ]
        added = [Path(at, name) for at, names in self._listings.items() for name in self._listing(at) - names]
        return edited + sorted(added)

    def _listing(self, folder: str) -> set[str]:
        try:
            with os.scandir(folder) as entries:
                alike = (each for each in entries if each.is_dir() or _place(each.name)[1] in self._suffixes[folder])
                return {each.name for each in alike if not each.name.startswith(".")}
        except OSError:
            return set()


def _place(path: str) -> tuple[str, str]:
    """A file's folder and suffix. pathlib would take seconds over a large data set."""
    return os.path.dirname(path), os.path.splitext(path)[1].lower()  # noqa: PTH120, PTH122

"""The data that viewers share: each set of files is loaded once, however many look at it."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock
from time import monotonic
from typing import TYPE_CHECKING, Any

from bevlens.dashboard.launch import Launch, Overrides
from bevlens.dashboard.state import State
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.files import Stamp, stamps
from bevlens.metrics.runtime.memo import Memo

if TYPE_CHECKING:
    from bevlens.metrics import Study

Declared = dict[str, dict[str, dict[str, Any]]]  # conventions, by run and then by task
_WATCH_EVERY_S = 3.0


class Loaded:
    """A study and a watch on its files. It owns the caches that all its viewers share; see `memoized`."""

    def __init__(self, study: "Study", overrides: Overrides | None = None) -> None:
        self.study, self.overrides = study, overrides or Overrides()
        origins = [table.origin for table in study.labels.values()]
        origins += [origin for run in study.runs.values() for origin in run.origins.values()]
        paths = [origin.path for origin in origins] + [study.project.file, study.project.companions.get("frames")]
        self._stamps = {path: _stamps(path) for path in paths if path}
        self._checked, self._changed = monotonic(), list[Path]()

    def changed_files(self, *, now: bool = False) -> list[Path]:
        if now or monotonic() - self._checked > _WATCH_EVERY_S:
            self._changed = [path for path, before in self._stamps.items() if _stamps(path) != before]
            self._checked = monotonic()
        return self._changed


@dataclass
class _Slot:
    """One set of files. Its lock is held while they load."""

    lock: Lock = field(default_factory=Lock)
    loaded: Loaded | None = None
    step: tuple[str, float | None] = ("Loading", None)  # the load's progress, for the tabs that wait

    def note_step(self, text: str, done: float | None) -> None:
        self.step = text, done


launch = Launch()
_slots: Memo[tuple[tuple[str, ...], str], _Slot] = Memo(4)


def opened(paths: tuple[str, ...], conventions: Declared | None = None) -> Loaded:
    """The files as they are now, with `conventions` on top of any in bevlens.toml."""
    slot = _slots.get((paths, json.dumps(conventions or {}, sort_keys=True)), _Slot)
    while not slot.lock.acquire(timeout=0.2):
        progress.report(*slot.step)
    try:
        if not slot.loaded or slot.loaded.changed_files(now=True):
            with progress.listening(slot.note_step):
                slot.loaded = _load(paths, conventions or {})
        return slot.loaded
    finally:
        slot.lock.release()


def declared_conventions(state: State) -> Declared:
    return state.get("conventions", {}, Declared)


def _load(paths: tuple[str, ...], conventions: Declared) -> Loaded:
    from bevlens.metrics import Study, load
    from bevlens.metrics.project.file import Project

    overrides = launch.overrides if paths == launch.first_paths else Overrides()
    project = Project.of(paths[0], paths[1:], or_map=True)
    if not project.runs:
        from bevlens.metrics.stmap.traffic_map import map_of_project

        if overrides != Overrides():
            raise InputError("a map on its own has nothing to score, so it takes no thresholds, subset or protocol.")
        map_of_project(project)  # so that a map that cannot be read is never opened
        return Loaded(Study(project, {}, {}))
    runs = {
        name: replace(side, conventions={**side.conventions, **conventions.get(name, {})})
        for name, side in project.runs.items()
    }
    return Loaded(load(replace(project, runs=runs), protocol=overrides.protocol), overrides)


def _stamps(path: Path) -> list[Stamp]:
    """Of a file, or of a folder and what lies directly in it."""
    return stamps([path, *path.glob("*")])

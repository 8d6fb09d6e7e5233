"""The data that viewers share: each set of files is loaded once, however many look at it."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from threading import Lock
from time import monotonic
from typing import TYPE_CHECKING

import streamlit as st

from bevlens.dashboard import uploads
from bevlens.dashboard.edits import Edits
from bevlens.dashboard.launch import Launch, Overrides
from bevlens.dashboard.state import State
from bevlens.demo_data import DEMOS
from bevlens.metrics.runtime import progress, reads
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.memo import Memo
from bevlens.metrics.runtime.watch import Watch

if TYPE_CHECKING:
    from bevlens.metrics import Study
    from bevlens.metrics.project.file import Project

Paths = tuple[str, ...]
OWNER_HEADER = "x-bevlens-owner"  # the guard sets it on every request, whatever the browser sent
_WATCH_EVERY_S = 3.0
_WATCH_SHARE = 0.02  # of the time, at most


class Loaded:
    """A study and a watch on its files. It owns the caches that all its viewers share; see `memoized`."""

    def __init__(self, study: "Study", watch: Watch, overrides: Overrides) -> None:
        self.study, self.overrides, self._watch = study, overrides, watch
        self._next_check, self._changed = monotonic() + _WATCH_EVERY_S, list[Path]()

    @property
    def is_current(self) -> bool:
        return not self._watch.changed(counts_own_saves=True)

    def changed_files(self) -> list[Path]:
        """What viewers should be told of, as of a few seconds ago."""
        if (start := monotonic()) > self._next_check:
            self._changed = self._watch.changed(counts_own_saves=False)
            self._next_check = start + max(_WATCH_EVERY_S, (monotonic() - start) / _WATCH_SHARE)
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
_slots: Memo[tuple[Paths, bytes], _Slot] = Memo(4)


def is_owner() -> bool:
    """Whether this viewer may open and save files on this machine. It works only in a run of the script."""
    return st.context.headers.get(OWNER_HEADER) == "yes"


def may_open(paths: Paths) -> bool:
    is_offered = paths == launch.first_paths or paths in [(str(folder),) for folder in DEMOS.values()]
    return is_offered or is_owner() or uploads.find(paths) is not None


def paths_of(state: State) -> Paths:
    """The viewer's files. An address that names others than they may open stands for the command line's."""
    named = state.get("files", (), Paths)
    return named if named and may_open(named) else launch.first_paths


def edits(state: State) -> Edits:
    return Edits.of(state, is_owner())


def try_edits(state: State, wanted: Edits) -> None:
    """Make them the viewer's, but only if the files load under them."""
    trial = State({})
    wanted.store(trial)
    opened(paths_of(state), edits(trial))
    wanted.store(state)


def opened(paths: Paths, changes: Edits | None = None) -> Loaded:
    """The files as they are now, with `changes` on top of bevlens.toml."""
    changes = changes or Edits()
    slot = _slots.get((paths, changes.key), _Slot)
    earlier = slot.loaded  # one that is loaded while this waits needs no check
    while not slot.lock.acquire(timeout=0.2):
        progress.report(*slot.step)
    try:
        if not slot.loaded or (slot.loaded is earlier and not slot.loaded.is_current):
            with progress.listening(slot.note_step):
                slot.loaded = _load(paths, changes)
        return slot.loaded
    finally:
        slot.lock.release()


def _load(paths: Paths, changes: Edits) -> Loaded:
    from bevlens.metrics.project.one_side import project_to_view

    overrides, upload = launch.overrides if paths == launch.first_paths else Overrides(), uploads.find(paths)
    zones = [rules.get("zones") for rules in changes.rules.values()]
    with reads.recording(partial(_check_uploaded, upload, zones) if upload else None) as read:
        project = launch.project if launch.project and not paths else project_to_view(paths[0], paths[1:])
        if upload and project.file:
            raise InputError("An upload cannot be a bevlens.toml. Upload the labels and the predictions themselves.")
        project = changes.applied_to(project)
        study = _study(project, overrides)
    return Loaded(study, Watch(read, project.paths), overrides)


def _study(project: "Project", overrides: Overrides) -> "Study":
    from bevlens.metrics import Study
    from bevlens.metrics.fleet.scenes import load_scenes

    if project.runs or project.alone:
        return load_scenes(project.under(overrides.protocol), list(map(str, overrides.subset.get("scenes", ()))))
    from bevlens.metrics.stmap.traffic_map import map_of_project

    if overrides != Overrides():
        raise InputError("a map on its own has nothing to score, so it takes no thresholds, subset or protocol.")
    map_of_project(project)  # so that a map that cannot be read is never opened
    return Study(project, {}, {})


def _check_uploaded(upload: uploads.Upload, named_by_owner: list[object], path: str) -> None:
    """An uploaded file may name other files, and those must be uploaded too."""
    if not upload.holds(path) and path not in named_by_owner and Path(path).is_file():
        raise InputError("An uploaded file refers to one that is not part of the upload.")

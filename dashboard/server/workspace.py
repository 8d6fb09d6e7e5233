"""The data that viewers share: each set of files is loaded once, however many look at it."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock
from time import monotonic
from typing import TYPE_CHECKING, Any

from bevlens.dashboard.overrides import Overrides
from bevlens.demo_data import DEMOS
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.memo import Memo

if TYPE_CHECKING:
    from bevlens.metrics.study import Study

_WATCH_EVERY_S = 3.0


@dataclass(frozen=True)
class Launch:
    """What the command line asked for."""

    paths: tuple[str, ...] = ()
    overrides: Overrides = field(default_factory=Overrides)
    is_private: bool = True  # only this machine can reach the page, so the page may open its files

    @property
    def first_paths(self) -> tuple[str, ...]:
        return self.paths or (str(next(iter(DEMOS.values()))),)


class Loaded:
    """A study, and a watch on the files behind it."""

    def __init__(self, study: "Study") -> None:
        self.study = study
        origins = [table.origin for table in study.labels.values()]
        origins += [origin for run in study.runs.values() for origin in run.origins.values()]
        paths = [origin.path for origin in origins] + [study.project.file, study.project.companions.get("frames")]
        self._stamps = {path: _stamp(path) for path in paths if path}
        self._checked, self._changed = monotonic(), list[Path]()

    def changed_files(self, *, now: bool = False) -> list[Path]:
        if now or monotonic() - self._checked > _WATCH_EVERY_S:
            self._changed = [path for path, stamp in self._stamps.items() if _stamp(path) != stamp]
            self._checked = monotonic()
        return self._changed


launch = Launch()
_slots = Memo(4)
_loading = Lock()
_last_step: tuple[str, float | None] = ("Loading", None)  # for viewers who wait on another's load


def opened(paths: tuple[str, ...], conventions: dict[str, Any] | None = None) -> Loaded:
    """The files as they are now. `conventions` are declared by run and then by task, on top of any in bevlens.toml."""
    while not _loading.acquire(timeout=0.2):
        progress.report(*_last_step)
    try:
        slot: list[Loaded] = _slots.get((paths, json.dumps(conventions or {}, sort_keys=True)), list)
        if not slot or slot[0].changed_files(now=True):
            with progress.listening(_note_step):
                slot[:] = [Loaded(_load(paths, conventions or {}))]
        return slot[0]
    finally:
        _loading.release()


def is_loading() -> bool:
    return _loading.locked()


def _note_step(step: str, done: float | None) -> None:
    global _last_step
    _last_step = (step, done)


def check_launch() -> list[str]:
    """Load what the command line names, try its flags, and return the warnings."""
    from bevlens.metrics.evaluation import evaluate, saved_subset

    study = opened(launch.first_paths).study
    subset = launch.overrides.narrowed(saved_subset(study))
    if not launch.paths and launch.overrides == Overrides():
        return []  # the demo as it comes
    each = (evaluate(study, run=name, subset=subset, **launch.overrides.thresholds) for name in study.runs)
    return list(dict.fromkeys(warning for evaluation in each for warning in evaluation.warnings))


def _load(paths: tuple[str, ...], conventions: dict[str, Any]) -> "Study":
    from bevlens.metrics.project.file import Project
    from bevlens.metrics.study import load

    project = Project.of(paths[0], paths[1:])
    runs = {
        name: replace(side, conventions={**side.conventions, **conventions.get(name, {})})
        for name, side in project.runs.items()
    }
    return load(
        replace(project, runs=runs), protocol=launch.overrides.protocol if paths == launch.first_paths else None
    )


def _stamp(path: Path) -> int | None:
    def facts() -> Iterator[tuple[int, int]]:
        for entry in (path, *(os.scandir(path) if path.is_dir() else ())):
            status = entry.stat()
            yield status.st_size, status.st_mtime_ns

    try:
        return hash(tuple(facts()))
    except OSError:
        return None

"""A report's inputs, without the folders above them: a report is passed on, and a path names people."""

import os
import tomllib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import tomlkit

from bevlens.metrics import Run, Study, Subset
from bevlens.metrics.project.export import exported_toml
from bevlens.metrics.project.file import Tables

_WITH_PATHS = ("labels", "runs", "rules", "cameras", "stmap")  # the tables of bevlens.toml


class LocalPaths:
    """Paths are given from the folder that holds all inputs. Where only the top of the disk does, by name alone."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self._paths = [each for path in study.project.paths for each in (path.absolute(), path.resolve())]
        self._folder = _shared_folder(path.resolve() for path in study.project.paths)

    def settings(self, run: Run, options: Tables, subset: Subset) -> str:
        """A bevlens.toml without the user's own comments and keys, which were not written for the report's readers."""
        if self.study.project.is_in_memory:
            return ""
        bare = replace(self.study, project=replace(self.study.project, file=None, gate={}, marks=None))
        document = tomllib.loads(exported_toml(bare, options, subset, run=run.name))
        return tomlkit.dumps({key: self._local(own) if key in _WITH_PATHS else own for key, own in document.items()})

    def without_folders(self, text: str) -> str:
        for folder in sorted({path.parent for path in self._paths if len(path.parts) > 2}, reverse=True):
            text = text.replace(f"{folder}{os.sep}", "")
        return text

    def _local(self, value: object) -> object:
        if isinstance(value, dict):
            return {key: self._local(each) for key, each in value.items()}
        if not isinstance(value, str) or not (path := Path(value)).is_absolute():
            return value
        return path.relative_to(self._folder).as_posix() if self._folder in path.parents else path.name


def _shared_folder(paths: Iterable[Path]) -> Path:
    """Not one as high as /home, below which come people's names."""
    shared = [set(path.parents) for path in paths]
    deep = [folder for folder in (set.intersection(*shared) if shared else ()) if len(folder.parts) > 2]
    return max(deep, default=Path())

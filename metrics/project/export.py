"""Writing a study and its thresholds as a bevlens.toml that gives the same metrics again."""

import os
import tomllib
from collections.abc import Callable, Collection, Mapping, MutableMapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from bevlens.metrics.data.subset import EVERYTHING, Subset
from bevlens.metrics.project.file import FORMAT, Given, Inputs, Project, Tables
from bevlens.metrics.project.keys import MAP_FILES
from bevlens.metrics.readers.files.remote import Url
from bevlens.metrics.runtime import outputs
from bevlens.metrics.runtime.errors import InputError, writing
from bevlens.metrics.runtime.files import read_bytes
from bevlens.metrics.study import Study

_Table = MutableMapping[str, Any]  # a dict, or a table of tomlkit's


def exported_toml(
    study: Study,
    options_by_task: Tables,
    subset: Subset = EVERYTHING,
    *,
    run: str | None = None,
    target: Path | None = None,
) -> str:
    """The text of a whole bevlens.toml.

    `run` is the one that `eval` will score. Paths are absolute, except for what lies in the folder of `target`.
    The user's other keys and comments come from `target` if it exists, or else from the study's own file.
    """
    project = study.project
    base = target if target and target.exists() else project.file
    text, values = _parsed(base)
    if base and base == target:
        _check_same_inputs(values, project, base)
    folder = target.parent if target else None

    def edit(document: _Table) -> None:
        _update(document, _top_keys(study, run, document.get("title")), ("run", "protocol"))
        _write_side(_table(document, "labels"), project.labels, project.companions, folder)
        for name, side in project.runs.items():
            _write_side(_table(_table(document, "runs"), name), side, {}, folder)
        stmap = _with_paths(project.layouts.get("stmap", {}), MAP_FILES, folder)
        _update(document, _pruned({**project.layouts, "stmap": stmap, "gate": project.gate}))
        rules = {task: _with_paths(table, ["zones"], folder) for task, table in project.rules.items()}
        cameras = {name: _with_paths(table, ["pictures"], folder) for name, table in project.cameras.items()}
        marks = project.marks and _written(project.marks, folder)
        _update(document, _pruned({"marks": marks, "rules": rules, "cameras": cameras}), ["rules"])
        if thresholds := {**project.thresholds, **options_by_task}:
            _update(_table(document, "thresholds"), _pruned(thresholds), list(thresholds))
        _update(document, _pruned({"subset": asdict(subset)}), ["subset"])

    edit(values)
    before = text.replace("\r\n", "\n")
    written = (_in_place(before, edit, values) or tomlkit.dumps(values)).rstrip("\n") + "\n"
    written += _lost_comments(before, written)
    return written.replace("\n", "\r\n") if "\r\n" in text else written


def save_toml(
    path: Path | str, study: Study, options_by_task: Tables, subset: Subset = EVERYTHING, *, run: str | None = None
) -> Path:
    """Write or update the file in one step, so that it is never left half written."""
    path = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (pathlib's raises for an unknown user)
    if path.suffix.lower() != ".toml" or "\0" in str(path):
        raise InputError("name a file that ends in .toml.", path)
    with writing(path):
        outputs.write(path, exported_toml(study, options_by_task, subset, run=run, target=path))
    return path


def _parsed(path: Path | None) -> tuple[str, dict[str, Any]]:
    try:
        text = read_bytes(path).decode("utf-8-sig") if path else ""
        values = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError, OSError) as error:
        raise InputError(f"cannot be read as TOML in UTF-8, so it is left as it is: {error}.", path) from None
    if isinstance(version := values.get("format"), int) and version > FORMAT:
        raise InputError(f"was written by a newer bevlens; this one writes format {FORMAT}.", path, field="format")
    return text, values


def _in_place(text: str, edit: Callable[[_Table], None], expected: Mapping[str, object]) -> str | None:
    """The text edited in its own layout. None if that goes wrong, as tomlkit can with a table that is scattered."""
    with suppress(TOMLKitError, ValueError):
        document = tomlkit.parse(text)
        edit(document)
        if tomllib.loads(written := tomlkit.dumps(document)) == expected:
            return written
    return None


def _check_same_inputs(document: Mapping[str, object], project: Project, path: Path) -> None:
    """Refuse to turn another project's file into this one's."""
    if "labels" not in document and "runs" not in document:
        return
    theirs = Project.read(path)
    sides = [(theirs.labels, project.labels)]
    sides += [(theirs.runs[name], side) for name, side in project.runs.items() if name in theirs.runs]
    if any(_paths(one.sources) != _paths(other.sources) for one, other in sides):
        raise InputError("names other labels or predictions than those loaded. Save under another name.", path)


def _paths(sources: Mapping[str, Given]) -> dict[str, Path | Url]:
    files = {key: source for key, source in sources.items() if isinstance(source, Path | Url)}
    if len(files) < len(sources):
        raise InputError("a bevlens.toml can name only files. Save the DataFrames first, and load those.")
    return {key: source if isinstance(source, Url) else source.resolve() for key, source in files.items()}


def _top_keys(study: Study, run: str | None, title: str | None) -> dict[str, object]:
    project = study.project
    protocols = project.protocols
    chosen = study.run(run).name if len(study.runs) > 1 or project.file is None else project.run
    protocol = protocols[0] if len(protocols) == 1 else protocols
    return _pruned({"format": FORMAT, "title": title or project.title, "run": chosen, "protocol": protocol})


def _write_side(table: _Table, side: Inputs, companions: Mapping[str, Path], folder: Path | None) -> None:
    for key, path in _paths({**side.sources, **companions}).items():
        written = table.get(key)
        if isinstance(path, Url):
            table[key] = path.text
        elif folder is None:
            table[key] = path.as_posix()
        elif not isinstance(written, str) or (folder / os.path.expanduser(written)).resolve() != path:  # noqa: PTH111
            table[key] = _written(path, folder)
    _update(table, _pruned({**side.facts, "conventions": side.conventions}), ["conventions"])


def _written(path: Path, folder: Path | None) -> str:
    """Relative if it lies in the folder, and else absolute."""
    path = path.resolve()
    return (path.relative_to(folder.resolve()) if folder and path.is_relative_to(folder.resolve()) else path).as_posix()


def _with_paths(table: Mapping[str, Any], keys: Collection[str], folder: Path | None) -> Mapping[str, Any]:
    return {**table, **{key: _written(Path(table[key]), folder) for key in keys if table.get(key)}}


def _pruned(values: Mapping[str, object]) -> dict[str, object]:
    """As TOML can hold it, without what is not given."""
    pruned = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            value = _pruned(value)
        elif isinstance(value, tuple | np.ndarray | np.generic):
            value = np.asarray(value).tolist()
        if value not in (None, {}, []):
            pruned[key] = value
    return pruned


def _table(parent: _Table, key: str) -> _Table:
    if not isinstance(parent.get(key), Mapping):
        parent[key] = tomlkit.inline_table() if isinstance(parent, InlineTable) else {}
    table: _Table = parent[key]
    return table


def _update(table: _Table, wanted: Mapping[str, object], owned: Collection[str] = ()) -> None:
    """Set the wanted keys. Under an `owned` key, whatever is not wanted goes, since it would change the metrics."""
    for key in [key for key in owned if key in table and key not in wanted]:
        del table[key]
    for key, value in wanted.items():
        if isinstance(value, Mapping) and isinstance(table.get(key), Mapping):
            _update(table[key], value, list(table[key]) if key in owned else ())
        elif table.get(key) != value:
            table[key] = value


def _lost_comments(before: str, after: str) -> str:
    """A key that goes, or moves, takes its comment with it. Its line is kept as a comment at the end."""
    lost = [line.strip() for line in before.splitlines() if "#" in line and line[line.index("#") :] not in after]
    return "".join(f"{'' if line.startswith('#') else '# was: '}{line}\n" for line in lost)

"""What to load: the paths on a command line, or a `bevlens.toml` that names them."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Self, TypeAlias

import msgspec
import pandas as pd

from bevlens.metrics.project import keys
from bevlens.metrics.project.keys import COMPANIONS, LAYOUTS, MAP_FILES, RUN_FACTS, STEP
from bevlens.metrics.protocols.protocol import NO_PROTOCOL, Protocol, protocol_named
from bevlens.metrics.readers import table_columns
from bevlens.metrics.readers.files.remote import Url
from bevlens.metrics.readers.frame_arrays import InMemory
from bevlens.metrics.readers.source import SETTINGS_FILE, ReadInstead
from bevlens.metrics.runtime.errors import InputError, reading, some_of
from bevlens.metrics.runtime.files import expanded, read_bytes
from bevlens.metrics.scoring.task import Side, plain_table
from bevlens.metrics.stmap.layout import idle_settings
from bevlens.metrics.tasks import TASKS

FILE_NAME = SETTINGS_FILE
FORMAT = 1
MAP_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".bmp": "BMP", ".tif": "TIFF", ".tiff": "TIFF"}

Input: TypeAlias = str | Path | pd.DataFrame
Given: TypeAlias = Path | Url | pd.DataFrame | InMemory
Tables: TypeAlias = Mapping[str, Mapping[str, Any]]
_Fact = Annotated[float, msgspec.Meta(gt=0, le=1e15)]
_Step = Annotated[float, msgspec.Meta(ge=0, le=1e15)]
_BARE_KEY = re.compile(r"[\w-]+", re.ASCII)


@dataclass(frozen=True, eq=False)
class Inputs:
    """The labels, or one run. A source under the key "path" may hold any tasks."""

    sources: Mapping[str, Given]
    conventions: Tables = field(default_factory=dict)
    facts: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Project:
    labels: Inputs
    runs: Mapping[str, Inputs]
    title: str = ""
    file: Path | None = None
    protocols: tuple[str, ...] = ()  # in place of those that the labels imply
    companions: Mapping[str, Path] = field(default_factory=dict)
    layouts: Tables = field(default_factory=dict)  # [occupancy], [masks], [stmap] and the like
    thresholds: Tables = field(default_factory=dict)
    subset: Mapping[str, Any] = field(default_factory=dict)
    gate: Mapping[str, object] = field(default_factory=dict)
    run: str | None = None  # the one to score when none is named, in place of the first
    rules: Tables = field(default_factory=dict)  # by task. Paths in them are absolute, as in `cameras`
    cameras: Tables = field(default_factory=dict)  # by name
    marks: Path | None = None  # where review marks are kept, in place of the user's data folder
    warnings: tuple[str, ...] = ()
    read_instead: ReadInstead | None = None

    @classmethod
    def of(
        cls, labels: Input, predictions: Sequence[Input | Mapping[str, Input]] = (), *, may_lack_side: bool = False
    ) -> Self:
        """From labels and predictions, or from one bevlens.toml or its folder.

        A mapping names its runs. `may_lack_side` also takes what can only be viewed: a bevlens.toml with one side, or a
        spatial-temporal map on its own, whose project has neither side.
        """
        unnamed = [_given(each) for each in predictions if not isinstance(each, Mapping)]
        mappings = (runs for runs in predictions if isinstance(runs, Mapping))
        named = [(str(name), _given(each)) for runs in mappings for name, each in runs.items()]
        first, runs = _given(labels), [*zip(_run_names(unnamed), unnamed, strict=True), *named]
        if isinstance(first, Path) and not runs:
            if may_lack_side and first.suffix.lower() in MAP_FORMATS:
                return cls(Inputs({}), {}, first.name, companions={"stmap": first})
            file = first / FILE_NAME if os.path.isdir(first) else first  # noqa: PTH112 (never raises)
            return cls.read(file, may_lack_side=may_lack_side)
        if not runs:
            raise InputError("give predictions as well as labels.")
        if len(sides := {name: Inputs({"path": run}) for name, run in runs}) < len(runs):
            raise InputError("two runs have the same name.")
        return cls(Inputs({"path": first}), sides, first.resolve().name if isinstance(first, Path) else "labels")

    @property
    def sources(self) -> list[Given]:
        """Those of the labels and of every run."""
        return [source for side in (self.labels, *self.runs.values()) for source in side.sources.values()]

    @property
    def is_in_memory(self) -> bool:
        """Whether any input is a DataFrame or arrays, which no bevlens.toml can name."""
        return not all(isinstance(source, Path | Url) for source in self.sources)

    @property
    def paths(self) -> list[Path]:
        """Every file and folder that is named as input."""
        zones = [Path(rules["zones"]) for rules in self.rules.values() if isinstance(rules.get("zones"), str)]
        of_map = [Path(name) for key in MAP_FILES if (name := self.layouts.get("stmap", {}).get(key))]
        named = (*self.sources, self.file, *self.companions.values(), *zones, *of_map)
        return [path for path in named if isinstance(path, Path)]

    @property
    def alone(self) -> Side | None:
        """The only side that is named, if the other is not."""
        return None if bool(self.runs) == bool(self.labels.sources) else "prediction" if self.runs else "label"

    @property
    def named_protocols(self) -> list[Protocol]:
        return [protocol_named(name) for name in map(str.lower, self.protocols) if name != NO_PROTOCOL]

    def under(self, protocol: str | Sequence[str] | None) -> Self:
        """With these protocols, if any, in place of the file's own."""
        names = (protocol,) if isinstance(protocol, str) else tuple(protocol or ())
        return replace(self, protocols=names) if protocol else self

    def declaring(self, rules: Tables, conventions: Tables) -> Self:
        """With these rules, and these conventions for every run, in place of the file's own for their tasks."""
        rules, conventions = _by_task(rules, "rules"), _by_task(conventions, "conventions")
        runs = {
            name: replace(side, conventions={**side.conventions, **conventions}) for name, side in self.runs.items()
        }
        return replace(self, runs=runs, rules={**self.rules, **rules})

    def with_only(self, run: str | None) -> Self:
        """Without the other runs, which then need not be read. None is the file's own choice, or else its first."""
        name = run or self.run or next(iter(self.runs))
        if name not in self.runs:
            raise InputError(f"there is no run {name!r}. Choose from {some_of(list(self.runs), 10)}.", self.file)
        return replace(self, runs={name: self.runs[name]}, run=name)

    @classmethod
    def read(cls, path: Path, *, may_lack_side: bool = False) -> Self:
        if path.suffix.lower() != ".toml" or not os.path.isfile(path):  # noqa: PTH113 (never raises)
            raise InputError(f"found no {FILE_NAME} here. Give one, or both labels and predictions.", path)
        top = _Table(_document(path), path, "")
        if top.get("format", int, FORMAT) > FORMAT:
            raise InputError(f"was written by a newer bevlens; this one reads format {FORMAT}.", path, field="format")
        warnings = top.unknown_keys(keys.TOP)
        labels, runs = top.of_files("labels"), top.of_files("runs", "runs.my_model")
        if not (runs.values or (may_lack_side and (labels.sources() or labels.paths(["stmap"])))):
            raise InputError("names no run. Add a table such as [runs.my_model].", path, field="runs")
        sides = {name: runs.of_files(name) for name in runs.values}
        tables = [(labels, keys.LABELS), *((run, keys.RUN) for run in sides.values())]
        tables += [(top.table(name), place) for name, place in keys.LAYOUT_PLACES.items()]
        warnings += [text for table, place in tables for text in table.unknown_keys(place)]
        is_image = labels.get("stmap", str, "").lower().endswith(tuple(MAP_FORMATS))
        idle = idle_settings(top.table("stmap").values, is_image)
        warnings += [f"{path.name}: stmap.{key} has no effect {reason}." for key, reason in idle]
        protocols, subset = top.get("protocol", str | list[str], []), top.table("subset")
        keys.require_known(subset.values, keys.SUBSET, "a key of a subset", subset.prefix, path)
        rules, cameras = top.table("rules"), top.table("cameras")
        return cls(
            labels=Inputs({}) if may_lack_side and not labels.sources() else labels.side(),
            runs={name: run.side() for name, run in sides.items()},
            title=top.get("title", str, path.resolve().parent.name),
            file=path,
            protocols=(protocols,) if isinstance(protocols, str) else tuple(protocols),
            companions=labels.paths(COMPANIONS),
            layouts={name: top.table(name).with_path(*MAP_FILES if name == "stmap" else ()) for name in LAYOUTS},
            thresholds=top.table("thresholds").by_task(),
            subset=subset.values,
            gate=top.table("gate").values,
            run=top.get("run", str, None),
            rules={task: rules.table(task).with_path("zones") for task in rules.by_task()},
            cameras={name: cameras.table(name).with_path("pictures") for name in cameras.values},
            marks=top.paths(["marks"]).get("marks"),
            warnings=tuple(warnings),
        )


@dataclass(frozen=True)
class _Table:
    """A table of the file."""

    values: dict[str, Any]
    path: Path
    prefix: str

    def get(self, key: str, kind: Any, default: Any) -> Any:
        try:
            return msgspec.convert(self.values[key], kind) if key in self.values else default
        except msgspec.ValidationError as error:
            raise InputError(f"{error}.", self.path, field=self.prefix + key) from None

    def table(self, key: str) -> "_Table":
        return _Table(self.get(key, dict[str, Any], {}), self.path, f"{self.prefix}{key}.")

    def of_files(self, key: str, header: str = "") -> "_Table":
        """A table of paths. A bare file name in its place, a common slip, gets a message that shows the right form."""
        if isinstance(name := self.values.get(key), str):
            header = header or self.prefix + (key if _BARE_KEY.fullmatch(key) else _quoted(key))
            problem = f"must be a table. Write the line [{header}], and under it path = {_quoted(name)}."
            raise InputError(problem, self.path, field=self.prefix + key)
        return self.table(key)

    def unknown_keys(self, place: str) -> list[str]:
        return list(keys.unknown_keys(self.values, place, self.prefix, self.path))

    def by_task(self) -> Tables:
        keys.require_known(self.values, TASKS, "a task", self.prefix, self.path)
        return {task: self.table(task).values for task in self.values}

    def with_path(self, *names: str) -> dict[str, Any]:
        return self.values | {name: path.absolute().as_posix() for name, path in self.paths(names).items()}

    def paths(self, names: Sequence[str]) -> dict[str, Path]:
        named = {key: self.get(key, str, "").replace("\\", "/") for key in names}
        if remote := [key for key, name in named.items() if Url.of(name)]:
            problem = "must be a local path; only labels and predictions may be URLs."
            raise InputError(problem, self.path, field=self.prefix + remote[0])
        return {key: self.path.parent / expanded(name) for key, name in named.items() if name}

    def sources(self) -> dict[str, Path | Url]:
        found = {key: Url.of(self.get(key, str, "")) or self.paths([key]).get(key) for key in ("path", *TASKS)}
        return {key: source for key, source in found.items() if source}

    def side(self) -> Inputs:
        if not (sources := self.sources()):
            problem = f"names no file. Give a path for one of {', '.join(TASKS)}."
            if any(isinstance(self.values[key], dict) for key in self.values.keys() - {"conventions", "columns"}):
                problem += ' A name with a dot needs quotes, as in [runs."v1.2"].'
            raise InputError(problem, self.path, field=self.prefix.rstrip("."))
        return Inputs(sources, self.conventions(), self.facts())

    def conventions(self) -> Tables:
        """A plain `columns` holds for each of the side's tables, under any that the table's task has of its own."""
        conventions = self.table("conventions")
        declared = dict(conventions.by_task())
        for task, columns in table_columns.by_task(self.table("columns").values).items():
            if columns:
                own = conventions.table(task)
                declared[task] = own.values | {"columns": columns | own.table("columns").values}
        return declared

    def facts(self) -> dict[str, float]:
        return {key: self.get(key, _Step if key == STEP else _Fact, None) for key in RUN_FACTS if key in self.values}


def names_a_project(given: Input) -> bool:
    """Whether this one input is a bevlens.toml, its folder or a spatial-temporal map, and not labels or predictions."""
    path = _given(given)
    if not isinstance(path, Path):
        return False
    return path.suffix.lower() in (".toml", *MAP_FORMATS) or os.path.isfile(path / FILE_NAME)  # noqa: PTH113


def _by_task(by_task: Tables, name: str) -> Tables:
    """Settings by task that come from Python, as bevlens.toml would give them."""
    tables = plain_table(by_task, name)
    keys.require_known(tables, TASKS, "a task", f"{name}.")
    return {task: plain_table(table, f"{name}.{task}") for task, table in tables.items()}


def checked_facts(facts: Mapping[str, object]) -> dict[str, float]:
    """A run's facts that come from no file."""
    keys.require_known(facts, RUN_FACTS, "a fact of a run", "facts.")
    return _Table(msgspec.to_builtins(facts, enc_hook=float), Path("facts"), "").facts()


def _given(given: object) -> Path | Url | pd.DataFrame:
    if not isinstance(given, str | os.PathLike | pd.DataFrame):
        raise InputError(f"found {given!r:.40} where a path or a DataFrame belongs. For arrays, use an Evaluator.")
    return given if isinstance(given, pd.DataFrame) else Url.of(os.fspath(given)) or expanded(os.fspath(given))


def _document(path: Path) -> dict[str, Any]:
    with reading(path):
        content = read_bytes(path)
        try:
            return tomllib.loads(content.decode("utf-8-sig"))
        except ValueError as error:
            advice = " Write paths with / in place of \\." if b"\\" in content else ""
            raise InputError(f"cannot be read as TOML in UTF-8: {error}.{advice}", path) from None


def _quoted(text: str) -> str:
    return msgspec.json.encode(text).decode()


def _run_names(runs: Sequence[Path | Url | pd.DataFrame]) -> list[str]:
    """File names, or their folders' names where those are what differs."""
    places = [run.path if isinstance(run, Url) else run for run in runs]
    paths = [place.resolve() if isinstance(place, Path) else Path("predictions") for place in places]
    for names in ([path.stem for path in paths], [path.parent.name for path in paths]):
        if len(set(names)) == len(names):
            return names
    return [f"{path.stem} {number}" for number, path in enumerate(paths, 1)]

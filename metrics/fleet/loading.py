"""Loading a project so that a cluster scores it, and refusing what cannot be split."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, cast

from bevlens.metrics.analysis.checks.findings import Checked, Finding
from bevlens.metrics.data.table import Table
from bevlens.metrics.fleet.cluster import Cluster
from bevlens.metrics.fleet.outline import Outline
from bevlens.metrics.fleet.parquet import is_plain_parquet
from bevlens.metrics.fleet.task import FleetTask
from bevlens.metrics.project.file import Inputs, Project
from bevlens.metrics.readers.files import archives
from bevlens.metrics.readers.grids import label_maps, layer_rasters, occ3d, plain_grids, semantickitti
from bevlens.metrics.readers.recognition import read_with
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.scoring.objects.task import ObjectTask
from bevlens.metrics.scoring.task import Result, Sides, Task
from bevlens.metrics.study import Run, Study, load
from bevlens.metrics.tasks import GRIDS, TASKS, Tasks

if TYPE_CHECKING:
    from distributed import Client

_GRID_FOLDERS = (occ3d, semantickitti, label_maps, layer_rasters, plain_grids)
_TAKES = "A cluster scores boxes and polylines in plain Parquet tables, and folders of grids."


@dataclass(frozen=True, eq=False)
class FleetRun(Run):
    """Its input checks run on a sample of the frames."""

    @cached_property
    def checked(self) -> dict[str, Checked]:
        return self._sampled.checked

    def further_findings(self, results: Iterable[Result]) -> list[Finding]:
        return self._sampled.further_findings(
            self._sampled.tasks[each.task.name].score(each.options) for each in results
        )

    @cached_property
    def _sampled(self) -> Run:
        tasks = {name: task.sample() if isinstance(task, FleetTask) else task for name, task in self.tasks.items()}
        return replace(_as(Run, self), tasks=Tasks(tasks))


@contextmanager
def loaded_on(client: "Client", project: Project) -> Iterator[Study]:
    """A project of one run. Whatever is scored before this ends is scored on the workers."""
    _require_splittable(project)
    ((name, side),) = project.runs.items()
    project = replace(project, labels=_absolute(project.labels), runs={name: _absolute(side)})
    cluster = Cluster(client)
    cluster.require_ready([path for path in project.sources if isinstance(path, Path)])
    reader = _Reader(cluster)
    with cluster.counting_grids():
        study = load(replace(project, read_instead=reader.read))
        run = study.runs[name]
        tasks = Tasks({name: reader.on_cluster(task) for name, task in run.tasks.items()})
        yield Study(
            project, study.labels, {name: replace(_as(FleetRun, run), tasks=tasks, notes=(*run.notes, *reader.notes))}
        )


class _Reader:
    """Lists grids as one machine does, and reads only the outline of a table."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self.notes = cluster, list[str]()
        self._outlines: dict[tuple[str, bool], Outline] = {}

    def read(self, reader: ModuleType, source: Source) -> Table:
        if reader in _GRID_FOLDERS and source.path.is_dir():
            return read_with(reader, source)
        if not is_plain_parquet(reader, source):
            kind = f"{reader.NAME} in a {source.path.suffix} file" if source.path.suffix else reader.NAME
            raise InputError(f"this format ({kind}) cannot be split. {_TAKES}", source.path)
        outline = Outline.of(source, self.cluster)
        table = outline.table(source)
        self._outlines[table.origin.task, source.is_labels] = outline
        for name, kind_of_task in TASKS.items():
            sides = ({table.origin.task: table}, source.labels)
            if (derivation := kind_of_task.derivation) and all(map(derivation.applies_to, sides)):
                self.notes.append(f"{name.capitalize()} are not scored. They span frames, so they cannot be split.")
                table = replace(
                    table, extra={key: each for key, each in table.extra.items() if key != derivation.column}
                )
        return table

    def on_cluster(self, task: Task) -> Task:
        if (task.name, True) not in self._outlines:
            return task
        outlines = Sides(self._outlines[task.name, False], self._outlines[task.name, True])
        return FleetTask(cast(ObjectTask, task), outlines, self.cluster)


def _require_splittable(project: Project) -> None:
    for protocol in project.named_protocols:
        if TASKS[protocol.task].family is not GRIDS:
            problem = f"the protocol {protocol.name} cannot be split over a cluster."
            raise InputError(f"{problem} Score it on one machine, or take the protocol none for the live metrics.")
    for name in (name for name, kind in TASKS.items() if kind.derivation):
        for key, by_task in {"thresholds": project.thresholds, "gate": project.gate}.items():
            if by_task.get(name):
                raise InputError(
                    f"{name} span frames, so they cannot be split over a cluster.", project.file, field=f"{key}.{name}"
                )


def _absolute(side: Inputs) -> Inputs:
    """Workers have working folders of their own."""
    paths = {}
    for key, given in side.sources.items():
        if not isinstance(given, Path):
            raise InputError(f"a DataFrame or a URL cannot be split. {_TAKES} Give paths that all workers see.")
        if given.is_file() and archives.is_archive(given):
            raise InputError(f"an archive cannot be split. {_TAKES} Unpack it.", given)
        paths[key] = given.absolute()
    return replace(side, sources=paths)


def _as(kind: type[Run], run: Run) -> Run:
    return kind(*(getattr(run, each.name) for each in fields(run)))

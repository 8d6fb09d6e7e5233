"""Recognising a format from its content.

A reader is a module with `NAME`, `recognises(source)`, which is cheap, and `read(source)`, which returns one table.
It may set `IS_CACHED` if the table depends only on the labels' formats and on its file, or on `files_of(source)`,
and on `repr(settings_of(source))`: whatever else it takes from the labels, from bevlens.toml or from small side files.
A source that holds two tasks needs two readers. The later one names its task as `SHARED_TASK`, and is then asked even
if an earlier one has taken the source.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

import pandas as pd

from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.frames import check_unique
from bevlens.metrics.data.grids import Grids
from bevlens.metrics.data.polylines import Polylines
from bevlens.metrics.data.table import Table
from bevlens.metrics.data.tracks import Tracks
from bevlens.metrics.readers import plain_tables
from bevlens.metrics.readers.conventions import with_conventions
from bevlens.metrics.readers.files import archives
from bevlens.metrics.readers.files.pickles import is_pickle
from bevlens.metrics.readers.files.remote import Url, fetched
from bevlens.metrics.readers.grids import layer_polygons, occ3d
from bevlens.metrics.readers.source import Source
from bevlens.metrics.readers.tracks import ngsim
from bevlens.metrics.readers.tracks.conventions import with_track_conventions
from bevlens.metrics.readers.unrecognised import plain_route, what_it_seems
from bevlens.metrics.runtime import disk_cache, progress
from bevlens.metrics.runtime.errors import InputError, reading, some_of

# The first to recognise a source reads it, so the plain formats come last.
READERS = (
    *("boxes.nuscenes_tables", "boxes.nuscenes_submission"),
    *("polylines.maptr", "polylines.hdmap", "polylines.openlane", "images.coco"),
    *("boxes.av2", "boxes.waymo", "boxes.mmdet3d", "polylines.toolkit_lines", "grids.grid_lists", "boxes.openpcdet"),
    *("boxes.kitti", "boxes.lidar_text", "boxes.annotation_tools"),
    *("grids.occ3d", "grids.semantickitti", "images.voc", "images.yolo", "tracks.ngsim", "tracks.mot"),
    *("grids.label_maps", "grids.layer_rasters", "grids.plain_grids", "grids.layer_polygons", "plain_tables"),
)
_MOST_CHILDREN = 200
# Conventions that a format's reader has applied by itself.
_READING_KEYS = {
    (plain_tables.NAME, "boxes"): ("columns",),
    (plain_tables.NAME, "polylines"): ("columns", "window"),
    (layer_polygons.NAME, "layers"): ("columns",),
    (ngsim.NAME, "tracks"): ("columns",),
}


def read(source: Source) -> list[Table]:
    """The tables at a path: one, or one for each task in a folder."""
    with reading(source.path):
        if not source.path.exists():
            raise InputError("there is no such file or folder.", source.path)
        if archives.is_archive(source.path) and not occ3d.recognises(source):  # which reads its submissions in place
            return _read_archive(source)
        if not (found := _readable(source)):
            raise InputError(_why_unreadable(source), source.path)
        tables = [(source.read_instead or read_with)(reader, each) for reader, each in found]
    return _one_per_task(tables, source)


def read_url(url: Url, source: Source) -> list[Table]:
    copy = fetched(url)
    with _known_as(copy, url.shown):
        return read(replace(source, path=copy))


def read_dataframe(df: pd.DataFrame, source: Source) -> Table:
    is_ngsim = ngsim.is_ngsim(ngsim.vocabulary(source).known(map(str, df.columns)))
    reader = ngsim if is_ngsim else layer_polygons if layer_polygons.is_wanted(source) else plain_tables
    return finished(reader.from_dataframe(df, source), source)


def finished(table: Table, source: Source) -> Table:
    """A freshly read table, with its declared conventions applied and its values checked.

    The readers of image boxes apply theirs, while the numbers are still columns.
    """
    task = table.origin.task
    applied = _READING_KEYS.get((table.origin.format, task), ())
    declared = {key: value for key, value in source.conventions.get(task, {}).items() if key not in applied}
    if isinstance(table, Tracks):
        table = with_track_conventions(table, declared)
    elif isinstance(table, Boxes | Polylines):
        table = with_conventions(table, declared, source)
    elif isinstance(table, Grids) and declared:
        table = table.with_conventions(declared)
    check_unique(table.frames, table.origin)
    table.check()
    return table


def holds_pickle(path: Path) -> bool:
    """Whether reading this file or folder could load a pickle. Like the readers, it goes by content, not by name."""
    source = Source(path, is_labels=True)
    if archives.is_archive(path):
        return holds_pickle(archives.unpacked(path))
    return any(map(is_pickle, [source, *_children(source)]))


@contextmanager
def _known_as(copy: Path, name: object) -> Iterator[None]:
    """Messages name what the user gave, not its temporary copy."""
    try:
        yield
    except InputError as error:
        error.args = (str(error).replace(str(copy), str(name)),)
        raise


def _read_archive(source: Source) -> list[Table]:
    folder = archives.unpacked(source.path)
    inside = _children(replace(source, path=folder))
    is_one_file = len(inside) == 1 and inside[0].path.is_file() and not archives.is_archive(inside[0].path)
    is_named = is_one_file and not _readers_of(replace(source, path=folder))
    with _known_as(folder, source.path if folder.name == source.path.name else source.path / folder.name):
        return read(replace(source, path=inside[0].path if is_named else folder))


def _readers_of(source: Source) -> list[ModuleType]:
    found: list[ModuleType] = []
    for reader in (import_module(f"bevlens.metrics.readers.{name}") for name in READERS):
        shared = getattr(reader, "SHARED_TASK", None)
        is_wanted = shared and source.task in (None, shared) and (source.is_labels or shared in source.labels)
        if (not found or is_wanted) and reader.recognises(source):
            # A source that is listed under the shared task needs no other reader.
            found = [reader] if shared and shared == source.task else [*found, reader]
    return found


def _readable(source: Source) -> list[tuple[ModuleType, Source]]:
    """The source with its readers, or else each child of the folder that has any."""
    if readers := _readers_of(source):
        return [(reader, source) for reader in readers]
    return [(reader, child) for child in _children(source) for reader in _readers_of(child)]


def _children(source: Source) -> list[Source]:
    paths = sorted(source.path.glob("[!.]*")) if source.path.is_dir() else []
    return [replace(source, path=path, is_guess=True) for path in paths] if len(paths) <= _MOST_CHILDREN else []


def _why_unreadable(source: Source) -> str:
    side, other = ("labels", "predictions") if source.is_labels else ("predictions", "labels")
    if _readable(replace(source, is_labels=not source.is_labels)):
        return f"found no {side} here, only {other}. Labels come first."
    problem = f"found no {side} in a format that bevlens reads. It seems to be {what_it_seems(source)}."
    if source.path.is_file() and (readers := _readers_of(replace(source, path=source.path.parent))):
        return f"{problem} If you meant the {readers[0].NAME} files here, give their folder."
    return f"{problem} {plain_route(source)}"


def read_with(reader: ModuleType, source: Source) -> Table:
    progress.report(f"Reading {source.path.name}")
    with reading(source.path), _collector_paused():
        if not getattr(reader, "IS_CACHED", False):
            return finished(reader.read(source), source)
        files = reader.files_of(source) if hasattr(reader, "files_of") else [source.path]
        formats = {task: labels.origin.format for task, labels in source.labels.items()}
        settings = reader.settings_of(source) if hasattr(reader, "settings_of") else None
        what = (reader.NAME, source.path, source.path.absolute(), source.is_labels, source.task, formats, settings)
        table, cache_key = disk_cache.cached_by_files(
            what, files, lambda: reader.read(source), getattr(reader, "SLOWNESS", 1)
        )
        return finished(replace(table, origin=replace(table.origin, cache_key=cache_key)), source)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Readers make millions of short-lived lists. Searching those for cycles would take most of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _one_per_task(tables: list[Table], source: Source) -> list[Table]:
    wanted = [table for table in tables if source.task in (None, table.origin.task)]
    if not wanted:
        raise InputError(f"holds {tables[0].origin.task}, but is listed under {source.task}.", source.path)
    for task in {table.origin.task for table in wanted}:
        if len(names := [table.origin.path.name for table in wanted if table.origin.task == task]) > 1:
            problem = f"holds several sources of {task} ({some_of(names)}). Name one of them."
            if all(table.origin.format == plain_tables.NAME for table in wanted):
                problem += " A folder is one table only if it holds nothing but Parquet files with the same columns."
            raise InputError(problem, source.path)
    return wanted

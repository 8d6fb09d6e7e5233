"""Recognising a format from its content.

A reader is a module with `NAME`, `recognises(source)`, which is cheap, and `read(source)`, which returns one table.
It may set `IS_CACHED` if the table depends only on the labels' formats and on its file, or on `files_of(source)`,
and on `repr(settings_of(source))`: whatever else it takes from the labels, from bevlens.toml or from small side files.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

from bevlens.metrics.data.pairing import check_unique
from bevlens.metrics.data.table import Table
from bevlens.metrics.readers.conventions import with_conventions
from bevlens.metrics.readers.files.pickles import is_pickle
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime import disk_cache, progress
from bevlens.metrics.runtime.errors import InputError, reading, some_of

# The first to recognise a source reads it, so the plain formats come last.
READERS = (
    *("boxes.nuscenes_tables", "boxes.nuscenes_submission"),
    *("polylines.maptr", "polylines.hdmap", "polylines.openlane", "images.coco"),
    *("boxes.av2", "boxes.waymo", "boxes.mmdet3d", "polylines.toolkit_lines", "boxes.openpcdet"),
    *("boxes.kitti", "boxes.lidar_text", "boxes.annotation_tools"),
    *("grids.occ3d", "grids.semantickitti", "images.voc", "images.yolo", "tracks.ngsim", "tracks.mot"),
    *("grids.label_maps", "grids.plain_grids", "plain_tables"),
)
_MOST_CHILDREN = 200


def read(source: Source) -> list[Table]:
    """The tables at a path: one, or one for each task in a folder."""
    with reading(source.path):
        if not source.path.exists():
            raise InputError("there is no such file or folder.", source.path)
        if not (found := _readable(source)):
            raise InputError(_why_unreadable(source), source.path)
        tables = [_read_with(reader, each) for reader, each in found]
    return _one_per_task(tables, source)


def finished(table: Table, source: Source) -> Table:
    """A freshly read table, with its declared conventions applied and its values checked."""
    table = with_conventions(table, source)
    check_unique(table.frames, table.origin)
    table.check()
    return table


def holds_pickle(path: Path) -> bool:
    """Whether reading this file or folder could load a pickle. Like the readers, it goes by content, not by name."""
    source = Source(path, is_labels=True)
    return any(map(is_pickle, [source, *_children(source)]))


def _reader_of(source: Source) -> ModuleType | None:
    readers = (import_module(f"bevlens.metrics.readers.{name}") for name in READERS)
    return next((reader for reader in readers if reader.recognises(source)), None)


def _readable(source: Source) -> list[tuple[ModuleType, Source]]:
    """The source with its reader, or else each child of the folder that has one."""
    if reader := _reader_of(source):
        return [(reader, source)]
    return [(reader, child) for child in _children(source) if (reader := _reader_of(child))]


def _children(source: Source) -> list[Source]:
    paths = sorted(source.path.glob("[!.]*")) if source.path.is_dir() else []
    return [replace(source, path=path, is_guess=True) for path in paths] if len(paths) <= _MOST_CHILDREN else []


def _why_unreadable(source: Source) -> str:
    side, other = ("labels", "predictions") if source.is_labels else ("predictions", "labels")
    if _readable(replace(source, is_labels=not source.is_labels)):
        return f"found no {side} here, only {other}. Labels come first."
    problem = f"found no {side} in a format that bevlens reads; docs/formats.md lists them."
    if source.path.is_file() and (reader := _reader_of(replace(source, path=source.path.parent))):
        return f"{problem} If you meant the {reader.NAME} files here, give their folder."
    return problem


def _read_with(reader: ModuleType, source: Source) -> Table:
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
            raise InputError(f"holds several sources of {task} ({some_of(names)}). Name one of them.", source.path)
    return wanted

"""The worst scenes of a result, and loading only some scenes of plain Parquet tables."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
import pyarrow as pa

from bevlens.metrics.data.arrays import Bools, Column
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.table import Table
from bevlens.metrics.fleet.parquet import ROW, ParquetRows, is_plain_parquet, with_class_list
from bevlens.metrics.fleet.task import FleetResult
from bevlens.metrics.project.file import Project
from bevlens.metrics.readers import plain_tables
from bevlens.metrics.readers.files.sheets import Sheet
from bevlens.metrics.readers.recognition import finished
from bevlens.metrics.readers.source import Source
from bevlens.metrics.readers.table_columns import COLUMNS
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.errors import InputError, some_of
from bevlens.metrics.runtime.limits import UNPACKED_BYTES
from bevlens.metrics.scoring.counts import rates
from bevlens.metrics.scoring.grids.result import CellResult
from bevlens.metrics.scoring.task import OUTSIDE_SUBSET, Result
from bevlens.metrics.study import Study, load

WORST = 10


def worst_scenes(result: Result) -> pd.DataFrame:
    """Those of the lowest F1. Of equal ones, those with more mistakes come first."""
    assert isinstance(result, FleetResult | CellResult)
    frames = result.task.frames
    frame_counts = (
        result.filtered_frame_counts(frames.scene_index) if isinstance(result, CellResult) else result.frame_counts()
    )
    by_frame = pd.DataFrame(frame_counts, pd.Index(frames.scene, name="scene"), ["tp", "fp", "fn"])
    counts = by_frame.groupby("scene", sort=False).sum().drop("", errors="ignore")
    tp, fp, fn = counts.to_numpy().T
    table = counts.assign(f1=rates(tp, fp, fn)["f1"])
    order = np.lexsort((-(fp + fn), table["f1"]))
    return table.take(order[(fp + fn)[order] > 0][:WORST])[["f1", "tp", "fp", "fn"]]


def load_scenes(project: Project, scenes: Sequence[str]) -> Study:
    """As `load`. If all inputs are plain Parquet tables, the study holds only these scenes."""
    if not scenes or not all(isinstance(source, Path) for source in project.sources):
        return load(project)
    path = project.companions.get("frames")
    reader = _SceneReader(scenes, plain_tables.read_frames(path, project.labels.conventions) if path else None)
    said = f"Only the rows of these scenes were read: {some_of(scenes)}. To see others, start bevlens without --scene."
    try:
        study = load(replace(project, read_instead=reader.read, warnings=(*project.warnings, said)))
    except _NeedsAllRows:
        return load(project)
    if unknown := [scene for scene in scenes if scene not in reader.seen]:
        known = some_of([scene for scene in reader.seen if scene], 10) or "none"
        raise InputError(f"there is no scene {unknown[0]!r}. These files have: {known}.")
    return replace(study, project=replace(study.project, read_instead=None, warnings=project.warnings))


class _NeedsAllRows(Exception):
    """Were only one side cut down, the other's frames would seem missed or false."""


class _SceneReader:
    def __init__(self, scenes: Sequence[str], listed: Frames | None) -> None:
        self.scenes, self.listed = tuple(scenes), listed
        self.seen = dict.fromkeys(listed.scenes if listed else ())

    def read(self, reader: ModuleType, source: Source) -> Table:
        if not is_plain_parquet(reader, source):
            raise _NeedsAllRows
        rows = ParquetRows.of(source)
        if len(rows) and "frame" not in rows.headers:  # a map of the whole world, or a fault
            raise _NeedsAllRows
        known = [frames for frames in (self.listed, *(table.frames for table in source.labels.values())) if frames]
        ids = Frames.of(dict.fromkeys(name for frames in known for name in frames.ids[self._wanted(frames.scene)]))
        if len(rows) and "scene" not in rows.headers and not any(frames.has_scenes for frames in known):
            raise _NeedsAllRows
        tables, classes, others, size = [rows.read(range(0))], Counter[str](), 0, 0
        for piece in progress.track(rows.pieces, len(rows.pieces), f"Reading {source.path.name}"):
            names = rows.read(piece, ("scene", "frame", "class"))
            found = names[ROW].to_numpy()[self._chosen(rows.sheet(names), ids)]
            classes, others = classes + rows.class_counts(names), others + len(names) - len(found)
            if len(found):
                around = rows.read(range(found[0] - 1, found[-1]))
                tables.append(around.filter(np.isin(around[ROW].to_numpy(), found)))
                UNPACKED_BYTES.check(size := size + tables[-1].nbytes, source.path)
        chosen = pa.concat_tables(tables)
        table = with_class_list(rows.table(chosen, source), classes)
        left_out = {**table.origin.left_out, **({OUTSIDE_SUBSET: others} if others else {})}
        origin = replace(table.origin, left_out=left_out, only_scenes=self.scenes)
        return finished(
            replace(table, origin=origin, extra={**_blank_columns(rows.sheet(chosen), len(table)), **table.extra}),
            source,
        )

    def _chosen(self, sheet: Sheet, ids: Frames) -> Bools:
        """By scene; or by frame, where only other files know the scenes."""
        if not len(sheet):
            return np.zeros(0, bool)
        if sheet.has("scene"):
            codes, scenes = sheet.codes("scene", may_be_blank=True)
            self.seen |= dict.fromkeys(scenes)
            return self._wanted(scenes)[codes]
        codes, names = sheet.codes("frame", may_be_blank=True)
        chosen: Bools = (ids.locate(Frames.of(names)) >= 0)[codes]
        return chosen

    def _wanted(self, scenes: Iterable[str]) -> Bools:
        """As frames are paired, by which 7 is 007."""
        codes, distinct = pd.factorize(np.array(scenes, object))
        wanted: Bools = (Frames.of(dict.fromkeys(self.scenes)).locate(Frames.of(distinct)) >= 0)[codes]
        return wanted


def _blank_columns(sheet: Sheet, count: int) -> dict[str, Column]:
    """A rule may name a column that is filled in only in other scenes."""
    further = (name for name in sheet.columns if name not in COLUMNS.synonyms or name == "lidar_points")
    blank = {name: sheet.columns[name].type for name in further if not sheet.has(name)}
    return {
        name: np.full(count, np.nan)
        if pa.types.is_integer(kind) or pa.types.is_floating(kind)
        else pd.Categorical([None] * count)
        for name, kind in blank.items()
    }

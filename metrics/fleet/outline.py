"""The outline of a large table: a row of each frame, of each class and of each kind of cell.

Read as a table of its own, it has the frames, the classes and the columns of the whole. So the code that loads a
project on one machine settles those, and checks all that was declared, before any worker scores.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bevlens.metrics.data.arrays import Ints
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.fleet.cluster import Cluster
from bevlens.metrics.fleet.parquet import ROW, ParquetRows, with_class_list
from bevlens.metrics.readers import static_maps
from bevlens.metrics.readers.files.shards import frame_keys
from bevlens.metrics.readers.recognition import finished
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.errors import InputError

if TYPE_CHECKING:
    from distributed import Future

KEY, COUNT = "#key", "#count"
_JOINED_AT_ONCE = 8


class Survey(NamedTuple):
    """Of some pieces. Its tables are in the order of the file."""

    frames: pa.Table  # the first row of each frame, with its KEY and the COUNT of its rows
    telling: pa.Table  # the rows that decide which classes there are, and how each column is read
    classes: Counter[str]


@dataclass(frozen=True, eq=False)
class Outline:
    rows: ParquetRows
    survey: Survey
    by_piece: Sequence["Future"]  # their surveys, which stay on the workers

    @classmethod
    def of(cls, source: Source, cluster: Cluster) -> Self:
        rows = ParquetRows.of(source)
        shared = cluster.shared(rows)
        by_piece = cluster.started([cluster.task(_survey, shared, piece) for piece in rows.pieces])
        steps = level = [cluster.task(_joined, shared, some) for some in _batches(by_piece)]
        while len(level) > 1:
            level = [cluster.task(_joined, shared, some) for some in _batches(level)]
        ticks = [cluster.task(len, step) for step in steps]
        *_, survey = cluster.results([*ticks, *level], f"Reading {source.path.name}")
        return cls(rows, survey, by_piece)

    def table(self, source: Source) -> Objects:
        frames, telling, classes = self.survey
        both = pa.concat_tables([frames.drop_columns([KEY, COUNT]), telling])
        rows = both.take(np.unique(both[ROW].to_numpy(), return_index=True)[1])
        table = with_class_list(self.rows.table(rows, source, keeps_repeats=True), classes)
        if static_maps.STATIC in table.context:
            problem = "one map in the world frame cannot be split over a cluster. Give each frame's lines."
            raise InputError(problem, source.path, field="frame")
        outline = finished(replace(table, origin=replace(table.origin, warnings=())), source)
        assert isinstance(outline, Objects)
        return outline

    def frame_of_each_key(self, table: Objects) -> Ints:
        """`table` is this outline, on the frames of its task."""
        order = np.argsort(table.row, kind="stable")
        rows: Ints = self.survey.frames[ROW].to_numpy()
        return table.frame.take(order[np.searchsorted(table.row[order], rows)])


def _survey(rows: ParquetRows, piece: range) -> Survey:
    table = rows.read(piece)
    sheet = rows.sheet(table)
    frames = table.append_column(KEY, frame_keys(sheet)).append_column(COUNT, pa.array(np.ones(len(table), np.int64)))
    return Survey(_first_of_each_frame(frames), _telling(rows, table), rows.class_counts(table))


def _joined(rows: ParquetRows, surveys: Sequence[Survey]) -> Survey:
    frames, telling, classes = zip(*surveys, strict=True)
    return Survey(
        _first_of_each_frame(pa.concat_tables(frames)),
        _telling(rows, pa.concat_tables(telling)),
        sum(classes, Counter()),
    )


def _first_of_each_frame(table: pa.Table) -> pa.Table:
    frame = pc.dictionary_encode(table[KEY].combine_chunks()).indices.to_numpy()
    counts = np.bincount(frame, table[COUNT].to_numpy()).astype(np.int64)
    return table.drop_columns([COUNT]).take(_firsts(frame)).append_column(COUNT, pa.array(counts))


def _telling(rows: ParquetRows, table: pa.Table) -> pa.Table:
    sheet = rows.sheet(table)
    of_classes = [_firsts(sheet.codes("class", may_be_blank=True)[0])] if "class" in sheet.columns else []
    return table.take(np.unique(np.concatenate([sheet.telling_rows(), *of_classes])))


def _firsts(codes: Ints) -> Ints:
    """Where each code first appears, for codes that are numbered in that order."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def _batches(items: Sequence[object]) -> list[list[object]]:
    return [list(items[start : start + _JOINED_AT_ONCE]) for start in range(0, len(items), _JOINED_AT_ONCE)]

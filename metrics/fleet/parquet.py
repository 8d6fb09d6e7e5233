"""A plain table in Parquet, read a piece at a time."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from types import ModuleType
from typing import Self

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from bevlens.metrics.data.arrays import Ints
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.data.polylines import Polylines
from bevlens.metrics.readers import plain_tables
from bevlens.metrics.readers.files.arrow_files import check_parquet
from bevlens.metrics.readers.files.shards import Shards, joined, reading_parquet, with_partitions
from bevlens.metrics.readers.files.sheet_files import is_parquet
from bevlens.metrics.readers.files.sheets import Sheet, Vocabulary
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime import reads
from bevlens.metrics.runtime.limits import Limit

ROW = "#row"  # a column of the tables here; no column of a sheet has such a name
ROWS_AT_ONCE = 1_000_000
ROWS = Limit(2**31 - 1, "rows in one table")
_BOX_BYTES = 128  # longer rows, as of polylines, are taken fewer at a time


def is_plain_parquet(reader: ModuleType, source: Source) -> bool:
    return reader is plain_tables and (source.path.is_dir() or is_parquet(source.head))


@dataclass(frozen=True, eq=False)
class ParquetRows:
    """A file or a folder of shards. A piece is a range of its rows, counted from 0 through all files."""

    source: Source
    shards: Shards
    is_folder: bool
    vocabulary: Vocabulary
    empty: pa.Table  # with the types that fit all files
    group_starts: Ints  # how many rows lie before each row group, and then how many there are
    rows_at_once: int

    @classmethod
    def of(cls, source: Source) -> Self:
        """It reads only the files' footers."""
        files, counts, groups, empties, size = plain_tables.files_of(source), [], [], [], 0
        reads.note(*files)
        is_folder = source.path.is_dir()
        for file in files:
            with reading_parquet(file):
                parquet = ParquetFile(file)
                own = [parquet.metadata.row_group(number) for number in range(parquet.num_row_groups)]
                empty = parquet.schema_arrow.empty_table()
            empties.append(with_partitions(empty, source.path, file) if is_folder else empty)
            counts.append(sum(group.num_rows for group in own))
            groups += [group.num_rows for group in own]
            size += sum(group.total_byte_size for group in own)
        ROWS.check(sum(counts), source.path)
        empty = joined([each for each, count in zip(empties, counts, strict=True) if count] or empties[:1], source.path)
        return cls(
            replace(source, labels={}, read_instead=None),
            Shards(source.path, files, np.cumsum([0, *counts])),
            is_folder,
            plain_tables.vocabulary_of(source),
            empty,
            np.unique(np.cumsum([0, *groups])),
            max(1, int(ROWS_AT_ONCE / max(1, size / max(1, sum(counts)) / _BOX_BYTES))),
        )

    def __len__(self) -> int:
        return int(self.shards.starts[-1])

    @cached_property
    def headers(self) -> Mapping[str, str]:
        return Sheet.of(self.empty, self.source.path, self.vocabulary).headers

    @cached_property
    def pieces(self) -> list[range]:
        """They end with a row group, unless that is far too long."""
        step = self.rows_at_once
        cuts = (
            range(start, stop, step if stop - start > 2 * step else 2 * step)
            for start, stop in pairwise(self.group_starts.tolist())
        )
        starts = np.array([0, *(start for each in cuts for start in each)])
        firsts = starts[np.unique(starts // step, return_index=True)[1]].tolist()
        return [range(start, stop) for start, stop in pairwise([*firsts, len(self)])]

    def read(self, piece: range, only: Collection[str] | None = None) -> pa.Table:
        """Its rows that are not blank, under the format's own column names. `only` names some of those."""
        names = dict(zip(self.empty.column_names, self.vocabulary.names(self.empty.column_names), strict=True))
        headers = [header for header, name in names.items() if only is None or name in only]
        tables = [self._read_file(at, piece, headers) for at in _overlapping(self.shards.starts, piece)]
        table = joined([self.empty.select(headers), *tables], self.source.path).select(headers)
        sheet = Sheet.of(table, self.source.path, self.vocabulary, np.arange(piece.start, piece.stop) + 1)
        return pa.table({**{name: _plain(column) for name, column in sheet.columns.items()}, ROW: sheet.rows})

    def sheet(self, rows: pa.Table) -> Sheet:
        columns = {name: rows[name] for name in self.headers if name in rows.column_names}
        return Sheet(self.source.path, columns, self.headers, rows[ROW].to_numpy())

    def class_counts(self, rows: pa.Table) -> Counter[str]:
        """By name as it is written, in order of first appearance."""
        if "class" not in self.headers:
            return Counter()
        codes, names = self.sheet(rows).codes("class", may_be_blank=True)
        return Counter({name: count for name, count in zip(names, np.bincount(codes).tolist(), strict=True) if name})

    def table(
        self, rows: pa.Table, source: Source, beside: pa.Table | None = None, *, keeps_repeats: bool = False
    ) -> Boxes | Polylines:
        """The objects of these rows, before any conventions. Those of the rows `beside` come first, with row 0."""
        sheet, shards = self.sheet(rows), self.shards if self.is_folder else None
        sheet, left_out = (sheet, {}) if keeps_repeats else self.shards.without_repeats(sheet)
        if beside is not None:
            first = beside.drop_columns(ROW).append_column(ROW, pa.array(np.zeros(len(beside), np.int32)))
            sheet = self.sheet(pa.concat_tables([first, pa.table({**sheet.columns, ROW: sheet.rows})]))
        return plain_tables.table_of(sheet, source, shards, left_out)

    def _read_file(self, at: int, piece: range, headers: list[str]) -> pa.Table:
        file, before = self.shards.files[at], self.shards.starts[at]
        with reading_parquet(file):
            parquet = ParquetFile(file)
            sizes = [parquet.metadata.row_group(number).num_rows for number in range(parquet.num_row_groups)]
            starts = before + np.cumsum([0, *sizes])
            groups = _overlapping(starts, piece)
            check_parquet(file, groups)
            columns = [header for header in headers if header in parquet.schema_arrow.names]
            batches, start = [], int(starts[groups[0]])
            for batch in parquet.iter_batches(row_groups=groups, columns=columns or parquet.schema_arrow.names[:1]):
                if start + len(batch) > piece.start:
                    batches.append(batch[max(0, piece.start - start) : piece.stop - start])
                if (start := start + len(batch)) >= piece.stop:
                    break
        table = pa.Table.from_batches(batches)
        return with_partitions(table, self.source.path, file) if self.is_folder else table


def with_class_list(table: Objects, counts: Mapping[str, int]) -> Objects:
    """With the classes of the whole, from its `class_counts`."""
    return table.with_classes(plain_tables.class_list(list(counts), list(counts.values()))[1])


def _overlapping(starts: Ints, piece: range) -> list[int]:
    """The files or row groups that hold any of its rows."""
    shares_rows = np.maximum(starts[:-1], piece.start) < np.minimum(starts[1:], piece.stop)
    return [int(at) for at in np.flatnonzero(shares_rows)]


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A few rows of a dictionary or a view would take all its text along."""
    if pa.types.is_dictionary(column.type):
        return column.cast(column.type.value_type)
    return column.cast(pa.large_string()) if column.type == pa.string_view() else column

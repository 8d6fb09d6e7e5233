"""A folder of Parquet files as one table: a shard for each rank, or partitions in key=value folders."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile

from bevlens.metrics.data.arrays import Bools, Ints
from bevlens.metrics.readers.files.arrow_files import check_parquet
from bevlens.metrics.readers.files.sheets import NOT_A_TABLE, Sheet, Vocabulary
from bevlens.metrics.readers.grids.folders import counting_order
from bevlens.metrics.runtime.errors import InputError, parsing
from bevlens.metrics.runtime.limits import UNPACKED_BYTES

SUFFIXES = (".parquet", ".pq")
_NOTES = (".md", ".log", ".toml", ".crc")
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_REPEATED = "its frame is in an earlier shard"
_RANK = re.compile(r"(?:rank|worker|gpu|proc|process)(?:[-_]?id)?[-_=]?\d+")
_RUN = re.compile(r"(?<![a-z])(run|model|epoch|step|checkpoint|ckpt|version)")
_PART = re.compile(r"part|shard|chunk|batch|^(?=.*\d)(?:data)?[-_.\da-f]+$")


def shard_files(folder: Path) -> list[Path]:
    """Empty unless the folder holds only Parquet files with the same columns, be it in key=value folders.

    A lone file is a shard only by its name.
    """
    files = []
    for place, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] not in "._"]
        paths = [Path(place, name) for name in names if name[0] not in "._" and not name.endswith(_NOTES)]
        if any("=" not in name for name in folders) or any(path.suffix.lower() not in SUFFIXES for path in paths):
            return []
        files += paths
    if len(files) == 1 and files[0].parent == folder and not any(each.search(files[0].stem) for each in (_PART, _RANK)):
        return []
    try:
        columns = {frozenset(names) for file in files if (names := _column_names(file))}
    except (pa.ArrowException, OSError):  # reading names the damaged file
        columns = set()
    return sorted(files, key=lambda file: counting_order(str(file))) if len(columns) <= 1 else []


def headers_of(folder: Path, files: Sequence[Path]) -> list[str]:
    """Never raises."""
    try:
        names = next(filter(None, map(_column_names, files)), [])
    except (pa.ArrowException, OSError):
        return []
    return list(dict.fromkeys([*names, *_partitions(folder, files[0])]))


class Shards(NamedTuple):
    """The files of one table, whose rows are numbered through."""

    path: Path
    files: Sequence[Path]
    starts: Ints  # how many rows lie before each file, and then how many there are

    def of_rows(self, rows: Ints) -> Ints:
        return np.searchsorted(self.starts, rows) - 1

    @contextmanager
    def naming_files(self) -> Iterator[None]:
        """An error about a row of the whole names the shard instead, and its own row."""
        try:
            yield
        except InputError as error:
            if error.file != self.path or not isinstance(error.row, int | np.integer):
                raise
            at = int(self.of_rows(np.asarray(error.row)))
            row = error.row - self.starts[at]
            raise InputError(error.problem, self.files[at], frame=error.frame, row=row, field=error.field) from None

    def without_repeats(self, sheet: Sheet) -> tuple[Sheet, dict[str, int]]:
        """Also how many rows are left out, by reason. It needs all rows of a frame, and no other frame."""
        if len(self.files) < 2 or not sheet.has("frame") or not len(sheet):
            return sheet, {}
        repeated = self._repeated(sheet)
        return (sheet.kept(~repeated), {_REPEATED: int(repeated.sum())}) if repeated.any() else (sheet, {})

    def _repeated(self, sheet: Sheet) -> Bools:
        """A distributed sampler pads its ranks with frames that another has. Spark spreads a frame over many parts."""
        shard, frame = self.of_rows(sheet.rows), pd.factorize(frame_keys(sheet).to_pandas())[0]
        first = shard[np.unique(frame, return_index=True)[1]][frame]
        again, repeated = np.flatnonzero(shard != first), np.zeros(len(sheet), bool)
        pair = pd.factorize(first[again] * len(self.files) + shard[again])[0]
        examples = again[np.unique(pair, return_index=True)[1]]
        is_padding = np.array([self._is_padding(first[row], shard[row], sheet, row) for row in examples], bool)[pair]
        repeated[again[is_padding]] = True
        if len(spread := again[~is_padding]):
            repeated |= _copies(sheet, np.flatnonzero(np.isin(frame, frame[spread])), frame, shard)
        return repeated

    def _is_padding(self, first: int, second: int, sheet: Sheet, row: int) -> bool:
        """Whether two shards that share this row's frame are ranks, and not parts."""
        one, other = (self.files[at].relative_to(self.path).with_suffix("") for at in (first, second))
        names = [name.as_posix().lower() for name in (one, other)]
        words = (re.findall(r"[a-z]+[-_=]?\d*", name) for name in names)
        differing = " ".join(set(next(words)) ^ set(next(words)))
        folders = " ".join(set(one.parent.parts) ^ set(other.parent.parts)).lower()
        ranks = [_RANK.findall(name) for name in names]
        if all(ranks) and ranks[0] != ranks[1] and not _RUN.search(differing):
            return True
        # What stands before "part" is the table's name, as in pillars_batch8.
        tables = {part and part.string[: part.start()] for part in (_PART.search(n.name.lower()) for n in (one, other))}
        if _RUN.search(f"{differing} {folders}") or not (folders or (len(tables) == 1 and None not in tables)):
            problem = f"{one} and {other} both hold frame {sheet.text('frame')[row]}, so they look like separate runs."
            raise InputError(f"{problem} Name one of them.", self.path)
        return False


def frame_keys(sheet: Sheet) -> pa.ChunkedArray:
    """For each row, a text that is the same wherever scene and frame are written the same."""
    parts = [sheet.text(name) for name in ("scene", "frame") if name in sheet.columns]
    if not parts:
        return pa.chunked_array([pa.repeat(pa.scalar("", pa.large_string()), len(sheet))])
    return pc.binary_join_element_wise(*parts, pa.scalar("\0", pa.large_string()))


def reading_parquet(file: Path) -> AbstractContextManager[None]:
    return parsing(file, NOT_A_TABLE)


def with_partitions(table: pa.Table, folder: Path, file: Path) -> pa.Table:
    """With a column for each key=value folder above its file."""
    for key, value in _partitions(folder, file).items():
        if key not in table.column_names:
            table = table.append_column(key, pa.repeat(pa.scalar(value, pa.string()), len(table)))
    return table


def joined(tables: Sequence[pa.Table], folder: Path) -> pa.Table:
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"its Parquet files do not fit together: {error}.", folder) from None


def read_shards(folder: Path, files: Sequence[Path], vocabulary: Vocabulary) -> tuple[Sheet, Shards]:
    tables, size = [], 0
    for file in files:
        with reading_parquet(file):
            check_parquet(file)
            tables.append(with_partitions(ParquetFile(file, pre_buffer=False).read(), folder, file))
        UNPACKED_BYTES.check(size := size + tables[-1].nbytes, folder)
    whole = joined([table for table in tables if len(table)] or tables[:1], folder)
    return Sheet.of(whole, folder, vocabulary), Shards(folder, files, np.cumsum([0, *map(len, tables)]))


def _copies(sheet: Sheet, rows: Ints, frame: Ints, shard: Ints) -> Bools:
    """Of these rows, those of a frame that an earlier shard holds just the same."""
    plain = {name: column.take(rows) for name, column in sheet.columns.items()}
    cells = {
        name: each.to_pandas().map(str) if pa.types.is_nested(each.type) else each.to_pandas()
        for name, each in plain.items()
    }
    digests = pd.util.hash_pandas_object(pd.DataFrame(cells), index=False)
    by_part = digests.groupby([frame[rows], shard[rows]]).transform("sum")
    copies = np.zeros(len(sheet), bool)
    copies[rows] = shard[rows] != pd.Series(shard[rows]).groupby(by_part).transform("min")
    return copies


def _column_names(file: Path) -> list[str]:
    """Empty for a shard without rows, whose columns pandas may not have known."""
    parquet = ParquetFile(file)
    names = parquet.schema_arrow.names if parquet.metadata.num_rows else []
    return [name for name in names if not name.startswith("__")]


def _partitions(folder: Path, file: Path) -> dict[str, str | None]:
    pairs = (map(unquote, part.split("=", 1)) for part in file.relative_to(folder).parent.parts)
    return {key: None if value == _NO_PARTITION else value for key, value in pairs}

"""A folder of Parquet files as one table: a shard for each rank, or partitions in key=value folders."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from bevlens.metrics.data.arrays import Bools, Ints
from bevlens.metrics.readers.files.arrow_sizes import check_parquet
from bevlens.metrics.readers.files.sheets import Sheet, Vocabulary
from bevlens.metrics.readers.grids.folders import counting_order
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.limits import UNPACKED_BYTES

SUFFIXES = (".parquet", ".pq")
_NOTES = (".md", ".log", ".toml", ".crc")
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_RANK = re.compile(r"rank|worker|gpu|proc")
_RUN = re.compile(r"(?<![a-z])(run|model|epoch|step|checkpoint|ckpt|version)")
_PART = re.compile(r"part|shard|chunk|batch|^(data)?[-_.\da-f]+$")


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


def read_shard(folder: Path, file: Path) -> pa.Table:
    """With a column for each key=value folder above it."""
    try:
        check_parquet(file)
        table = ParquetFile(file).read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"cannot be read as a table: {error}", file) from None
    for key, value in _partitions(folder, file).items():
        if key not in table.column_names:
            table = table.append_column(key, pa.repeat(pa.scalar(value, pa.string()), len(table)))
    return table


def read_shards(folder: Path, files: Sequence[Path], vocabulary: Vocabulary) -> tuple[Sheet, int]:
    """The rows of all, numbered through, and how many were left out because an earlier shard holds their frame."""
    tables, size = [], 0
    for file in files:
        tables.append(read_shard(folder, file))
        UNPACKED_BYTES.check(size := size + tables[-1].nbytes, folder)
    try:
        whole = pa.concat_tables([table for table in tables if len(table)] or tables[:1], promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"its Parquet files do not fit together: {error}.", folder) from None
    sheet = Sheet.of(whole, folder, vocabulary)
    if not sheet.has("frame") or not len(sheet):
        return sheet, 0
    shard = np.repeat(np.arange(len(files)), [len(table) for table in tables])[sheet.rows - 1]
    repeated = _repeated(sheet, shard, [file.relative_to(folder) for file in files])
    if not repeated.any():
        return sheet, 0
    columns = {name: column.filter(~repeated) for name, column in sheet.columns.items()}
    return replace(sheet, columns=columns, rows=sheet.rows[~repeated]), int(repeated.sum())


def _repeated(sheet: Sheet, shard: Ints, names: Sequence[Path]) -> Bools:
    """A distributed sampler pads its ranks with frames that another has. Spark spreads one frame over many parts."""
    keys = pd.DataFrame({name: sheet.text(name).to_pandas() for name in ("scene", "frame") if name in sheet.columns})
    frame = keys.groupby(list(keys), sort=False).ngroup().to_numpy()
    first = shard[np.unique(frame, return_index=True)[1]][frame]
    again: Bools = shard != first
    if not again.any():
        return again
    row = int(again.argmax())
    one, other = (names[at].with_suffix("") for at in (first[row], shard[row]))
    words = (re.findall(r"[a-z]+[-_=]?\d*", name.as_posix().lower()) for name in (one, other))
    differing = " ".join(set(next(words)) ^ set(next(words)))
    folders = " ".join(set(one.parent.parts) ^ set(other.parent.parts)).lower()
    if _RANK.search(differing) and not _RUN.search(differing):
        return again
    if _RUN.search(f"{differing} {folders}") or not (folders or _PART.search(other.name.lower())):
        problem = f"{one} and {other} both hold frame {keys['frame'][row]}, so they look like separate runs."
        raise InputError(f"{problem} Name one of them.", sheet.path)
    return _copies(sheet, np.flatnonzero(np.isin(frame, frame[again])), frame, shard)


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
    return (
        [name for name in parquet.schema_arrow.names if not name.startswith("__")] if parquet.metadata.num_rows else []
    )


def _partitions(folder: Path, file: Path) -> dict[str, str | None]:
    pairs = (map(unquote, part.split("=", 1)) for part in file.relative_to(folder).parent.parts)
    return {key: None if value == _NO_PARTITION else value for key, value in pairs}

"""A row per object with its outcome and cause, and tables as files that are safe to open in a spreadsheet."""

import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from bevlens.metrics.analysis.appearance import geometry_columns
from bevlens.metrics.analysis.blame import Side
from bevlens.metrics.analysis.causes import CAUSES, Diagnosis, diagnose
from bevlens.metrics.analysis.dimensions import range_m
from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.errors import InputError
from bevlens.metrics.scoring.outcomes import Outcomes
from bevlens.metrics.scoring.task import Result

OUTCOMES = ("TP", "FP", "FN", "ignored", "cut")
SUFFIXES = (".csv", ".parquet")
_FORMULA = re.compile(r"(?!-[0-9.]+\Z)(\s*[=+\-@]|[\t\r])")


def object_table(outcomes: Outcomes) -> pd.DataFrame:
    """Predictions, then labels, each in the order of their file. A match has a row on both sides."""
    diagnosis = diagnose(outcomes)
    return _stacked([_side_table(diagnosis, "prediction"), _side_table(diagnosis, "label")])


def object_tables(results: Iterable[Result]) -> list[pd.DataFrame]:
    """Of those results that match objects."""
    if not (tables := [object_table(result) for result in results if isinstance(result, Outcomes)]):
        raise InputError("only boxes, polylines and image boxes have a table of objects, and these files hold none.")
    return tables


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"the table of objects is written as {' or '.join(SUFFIXES)}. Name the file so.", path)


def write_objects(tables: Iterable[pd.DataFrame], path: Path) -> None:
    check_suffix(path)
    table = _stacked(list(tables))
    try:
        with path.open("wb") as file:
            _write(table, file, path.suffix.lower())
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}.", path) from None


def table_bytes(tables: Iterable[pd.DataFrame], suffix: str = ".csv") -> bytes:
    """The tables, one under the other, as the contents of a file."""
    file = io.BytesIO()
    _write(_stacked(list(tables)), file, suffix)
    return file.getvalue()


def _side_table(diagnosis: Diagnosis, side: Side) -> pd.DataFrame:
    outcomes, task, (cause, partner) = diagnosis.outcomes, diagnosis.outcomes.task, diagnosis.of(side)
    is_label = side == "label"
    own, other = (task.labels, task.predictions) if is_label else (task.predictions, task.labels)
    roles = outcomes.matches.label_roles if is_label else outcomes.matches.prediction_roles
    everywhere, paired = np.zeros(len(own), np.int8), np.flatnonzero(partner >= 0).astype(np.int32)
    pairs = (partner[paired], paired) if is_label else (paired, partner[paired])

    def of_pairs(values: Any) -> Floats:
        column = np.full(len(own), np.nan)
        column[paired] = values
        return column

    columns: dict[str, Any] = {
        "task": _named(everywhere, [task.name]),
        **({"scene": _named(own.frame, task.frames.scene)} if task.frames.has_scenes else {}),
        "frame": _named(own.frame, task.frames.ids),
        "side": _named(everywhere, [side]),
        "row": own.row,
        "class": _named(own.cls, own.classes),
        "score": np.full(len(own), np.nan) if is_label else own.score,
        "outcome": _named(outcomes.of_labels() if is_label else outcomes.of_predictions(), OUTCOMES),
        "cause": _named(cause, CAUSES),
        "ignored_because": _named(roles.reason - 1, roles.reasons[1:]),
        "partner_row": pd.arrays.IntegerArray(np.append(other.row, 0)[partner], partner < 0),
        "partner_class": _named(np.append(other.cls, -1)[partner], other.classes),
        **{
            title: of_pairs(task.measures[name].compute(task.predictions, task.labels, *pairs))
            for title, name in _reported_measures(outcomes).items()
        },
        **({"range_m": ranges[is_label]} if (ranges := range_m(task)) else {}),
        **geometry_columns(own),
    }
    extra = {name: column[own.frame] for name, column in task.frames.extra.items()} | dict(own.extra)
    taken = {*columns, "scene"}
    columns |= {f"{name}_column" if name in taken else name: column for name, column in extra.items()}
    return pd.DataFrame(columns, copy=False).take(np.lexsort((own.row, own.frame)))


def _reported_measures(outcomes: Outcomes) -> dict[str, str]:
    """By column name: the shape's usual measure, the one in force, and the errors of the summary."""
    task, settings = outcomes.task, outcomes.matches.settings
    errors = {key: settings.angle_method or "" if name == "angle" else name for key, name in task.shape.errors.items()}
    return {name: name for name in (next(iter(task.measures)), settings.measure)} | errors


def _named(codes: Ints, names: Any) -> "pd.Categorical[str]":
    """The code -1 is an empty cell. Names may repeat."""
    recoded, distinct = pd.factorize(pd.Index(names, dtype="str"))
    return pd.Categorical.from_codes(np.append(recoded, -1)[codes], distinct)


def _stacked(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Text becomes categories, and whole numbers stay whole where a table lacks their column."""

    def joined(name: Any) -> Any:
        if all(table[name].dtype.kind in "iufb" for table in tables if name in table):
            parts = [_nullable(table[name]).to_frame() if name in table else table[[]] for table in tables]
            return pd.concat(parts, ignore_index=True)[name]
        coded: list[Any] = [
            pd.factorize(table[name]) if name in table else (np.full(len(table), -1), []) for table in tables
        ]
        return pd.api.types.union_categoricals([_named(codes, [str(v) for v in values]) for codes, values in coded])

    return pd.DataFrame(
        {name: joined(name) for name in dict.fromkeys(n for table in tables for n in table)}, copy=False
    )


def _nullable(column: "pd.Series[Any]") -> "pd.Series[Any]":
    return column if column.dtype.kind == "f" else column.convert_dtypes()


def _write(table: pd.DataFrame, file: BinaryIO, suffix: str) -> None:
    if suffix == ".parquet":
        table.to_parquet(file, index=False)
        return
    for name in table.select_dtypes("category"):
        column = table[name].cat
        table[name] = _named(column.codes.to_numpy(), [_as_text(value) for value in column.categories])
    arrow = pa.Table.from_pandas(table, preserve_index=False)
    pyarrow.csv.write_csv(arrow.rename_columns([_as_text(name) for name in arrow.column_names]), file)


def _as_text(cell: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell

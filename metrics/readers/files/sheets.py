"""A table with named columns, whose cells are read as numbers or as text, with errors that name the cell."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bevlens.metrics.data.arrays import Bools, Column, Floats, Ints, widened
from bevlens.metrics.runtime.errors import InputError, some_of

NOT_A_TABLE = "cannot be read as a table"
NO_VALUE = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "None")
_MANY_ROWS = 2**20
_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)$"
_GROUPED_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"
_SI_UNIT = re.compile(r"\s*[(\[](m|rad|m/s|s)[)\]]\s*$")
_ROW_COUNTER = re.compile(r"|unnamed_\d+|index_level_\d+")


def plain_name(header: str) -> str:
    """A header as a name: "Frame ID " is frame_id, and "X (m)" is x."""
    return re.sub(r"[\W_]+", "_", _SI_UNIT.sub("", header.casefold())).strip("_")


@dataclass(frozen=True)
class Vocabulary:
    """The columns that a format knows, each with its other spellings."""

    synonyms: Mapping[str, Sequence[str]]
    text: Sequence[str] = ()  # columns in which 007 is not 7
    stand_ins: Mapping[str, Sequence[str]] = field(default_factory=dict)  # used only if a column is otherwise absent
    declared: Mapping[str, str] = field(default_factory=dict)  # a file's own header for a column, which outranks all

    @cached_property
    def _meanings(self) -> dict[str, str]:
        return {each.replace("_", ""): name for name, others in self.synonyms.items() for each in (name, *others)}

    def names(self, headers: Iterable[str]) -> list[str]:
        """The format's own name for each header, or else the header in plain form."""
        plain = list(map(plain_name, headers))
        own = {plain_name(header): name for name, header in self.declared.items() if plain_name(header) in plain}
        usual = [self._meanings.get(name.replace("_", ""), name) for name in plain]
        names = [
            own.get(header, f"other_{header}" if name in own.values() else name)
            for header, name in zip(plain, usual, strict=True)
        ]
        for name, others in self.stand_ins.items():
            if name not in names and (found := [other for other in others if other in names]):
                names[names.index(found[0])] = name
        return names

    def known(self, headers: Iterable[str]) -> set[str]:
        return self.synonyms.keys() & self.names(headers)


@dataclass(frozen=True, eq=False)
class Sheet:
    path: Path
    columns: dict[str, pa.ChunkedArray]  # by the format's own names
    headers: Mapping[str, str]  # how the file spells each of them
    rows: Ints  # where a person finds each row, counted from 1
    prefers_decimal_comma: bool = False  # 1,234 is then known to be just over 1

    @classmethod
    def of(
        cls, table: pa.Table, path: Path, vocabulary: Vocabulary, rows: Ints | None = None, decimal_comma: bool = False
    ) -> Self:
        """Without the table's blank rows and unnamed columns."""
        rows = np.arange(1, len(table) + 1) if rows is None else rows
        columns, headers = {}, dict[str, str]()
        for name, header, column in zip(
            vocabulary.names(table.column_names), table.column_names, table.columns, strict=True
        ):
            if name in headers:
                raise InputError(f"the columns {headers[name]!r} and {header!r} both mean {name}. Keep one.", path)
            if not _ROW_COUNTER.fullmatch(name):
                columns[name], headers[name] = column, header.strip()
        blank = np.ones(len(table), bool)
        for column in sorted(columns.values(), key=_is_text):
            if blank.any():
                blank &= _blank(column).to_numpy()
        if blank.any():
            columns, rows = {name: column.filter(~blank) for name, column in columns.items()}, rows[~blank]
        return cls(path, columns, headers, rows.astype(np.int32), decimal_comma)

    def __len__(self) -> int:
        return len(self.rows)

    def kept(self, which: Bools) -> Self:
        columns = {name: column.filter(which) for name, column in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[which])

    def telling_rows(self) -> Ints:
        """The positions of the first cell of each kind in each column. Beside these, any rows read as they do here."""
        firsts = []
        for column in self.columns.values():
            firsts += [pc.index(_blank(column), value).as_py() for value in (False, True)]
            if _is_text(column):
                distinct = pc.unique(text := _as_text(column))
                firsts += [pc.index(text, distinct[first]).as_py() for first in _first_of_each_kind(distinct)]
        return np.setdiff1d(np.array(firsts, np.int64), [-1])

    def has(self, name: str) -> bool:
        """Whether there is such a column, with something in it."""
        return name in self.columns and not (len(self) and pc.all(_blank(self.columns[name])).as_py())

    def require(self, names: Sequence[str], what: str) -> None:
        if missing := [name for name in names if name not in self.columns]:
            found = some_of(list(self.headers.values()), 20) or "none"
            problem = f"this column is missing. {what} need {', '.join(names)}; the columns here are: {found}."
            raise InputError(problem, self.path, field=", ".join(missing))

    def require_declared(self, declared: Mapping[str, str], task: str) -> None:
        for name, header in declared.items():
            if self.columns and plain_name(self.headers.get(name, "")) != plain_name(header):
                problem = f"has no column {header!r}. The columns here are: {some_of(list(self.headers.values()), 20)}."
                raise InputError(problem, self.path, field=f"conventions.{task}.columns.{name}")

    def error(self, index: int, name: str, problem: str) -> InputError:
        return InputError(problem, self.path, row=self.rows[index], field=self.headers[name])

    def text(self, name: str) -> pa.ChunkedArray:
        """Cells as trimmed text; a blank cell is ""."""
        try:
            return _as_text(self.columns[name])
        except pa.ArrowException:
            raise self.error(0, name, f"found {self.columns[name].type}; it must be a single value.") from None

    def codes(self, name: str, may_be_blank: bool = False) -> tuple[Ints, tuple[str, ...]]:
        """Each cell's code, and the distinct texts in order of first appearance."""
        codes, names = self._encoded(name)
        if "" in names and not may_be_blank:
            raise self.error(int(np.argmax(codes == names.index(""))), name, "the cell is empty.")
        return codes, names

    def optional_codes(self, name: str) -> tuple[Ints, tuple[str, ...]]:
        """As `codes`, but "" throughout if there is nothing in such a column."""
        return self.codes(name) if self.has(name) else (np.zeros(len(self), np.int32), ("",))

    def numbers(self, name: str) -> Floats:
        """NaN where a cell is blank."""
        column = self.columns[name]
        if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
            column = self._number_text(name)
        try:
            numbers: Floats = column.cast(pa.float64(), safe=False).to_numpy()
        except pa.ArrowInvalid:
            raise self._number_error(name, column) from None
        return np.require(numbers, requirements="W")

    def decimals(self, name: str) -> Floats:
        """The `numbers` of a column that is compared with numbers that people type."""
        column = self.columns[name]
        return widened(column.to_numpy()) if pa.types.is_float32(column.type) else self.numbers(name)

    def moved(self, names: Sequence[str], width: int = 0) -> Floats:
        """These columns' numbers side by side, padded with NaN. The sheet gives them up, so no file is held twice."""
        numbers = np.empty((len(self), width or len(names)))
        numbers[:, len(names) :] = np.nan
        for target, name in zip(numbers.T, names, strict=False):
            target[:] = self.numbers(name)
            del self.columns[name]
            if len(self) > _MANY_ROWS:
                pa.default_memory_pool().release_unused()
        return numbers

    def others(self, used: Iterable[str]) -> dict[str, Column]:
        """The remaining columns of single values, each as an array of numbers or a Categorical."""
        names = [name for name in self.columns if name not in used and self.has(name)]
        return {name: self._values(name) for name in names if _holds_single_values(self.columns[name].type)}

    def _encoded(self, name: str) -> tuple[Ints, tuple[str, ...]]:
        """Only the distinct values of a coded column, or of whole numbers, are made into text."""
        column, position = self.columns[name], dict[str, int]()
        if not pa.types.is_dictionary(column.type):
            plain = column if pa.types.is_integer(column.type) else self.text(name)
            column = pa.chunked_array([plain.combine_chunks().dictionary_encode()])

        def coded(chunk: pa.DictionaryArray) -> Ints:
            codes, used = pd.factorize(chunk.indices.cast(pa.int32()).fill_null(-1).to_numpy())
            distinct = replace(self, columns={name: chunk.dictionary.take(pa.array(used, mask=used < 0))})
            # macOS writes an accented letter as two characters, and a pasted space may be a no-break one.
            merged = [
                position.setdefault(unicodedata.normalize("NFC", text).replace("\xa0", " "), len(position))
                for text in distinct.text(name).to_pylist()
            ]
            return np.array(merged, np.int32)[codes]

        return np.concatenate([np.empty(0, np.int32), *map(coded, column.chunks)]), tuple(position)

    def _values(self, name: str) -> Column:
        column = self.columns[name]
        if pa.types.is_integer(column.type):
            integers: Ints = column.to_numpy()
            return np.require(integers, requirements="W")
        try:
            numbers = self.decimals(name)
            # Whole numbers beyond this are ids, which a float would merge.
            if pa.types.is_floating(column.type) or (np.abs(numbers[~np.isnan(numbers)]).max(initial=0) < 2**53):
                return numbers
        except InputError:
            pass
        codes, names = self._encoded(name)
        values = pd.Categorical.from_codes(codes, pd.Index(names))
        return values.remove_categories("") if "" in names else values

    def _number_error(self, name: str, text: pa.ChunkedArray) -> InputError:
        # One bad cell keeps a column's decimal commas from being read, and it is the one to name.
        readings = (pc.replace_substring(text, ",", "."), text)
        firsts = (pc.index(pc.match_substring_regex(each, _NUMBER), False).as_py() for each in readings)
        first = next((index for index in firsts if index >= 0), 0)
        problem = f"found {self.text(name)[first].as_py()[:40]!r}; it must be a number"
        return self.error(first, name, f"{problem}, with one decimal mark throughout and no grouping.")

    def _number_text(self, name: str) -> pa.ChunkedArray:
        text = pc.replace_substring(self.text(name), "\N{MINUS SIGN}", "-")
        with_comma = text.filter(pc.match_substring(text, ","))
        if len(with_comma) and not pc.any(pc.match_substring(text, ".")).as_py():
            may_be_grouped = pc.all(pc.match_substring_regex(with_comma, _GROUPED_THOUSANDS)).as_py()
            if self.prefers_decimal_comma or not may_be_grouped:
                text = pc.replace_substring(text, ",", ".")
        return pc.if_else(pc.is_in(text, pa.array(NO_VALUE, text.type)), None, text)


def _first_of_each_kind(text: pa.Array) -> list[int]:
    """By all that decides whether a column of text holds numbers, and with which decimal mark."""
    plain = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    signs = [pc.match_substring_regex(plain, each) for each in (",", r"\.", _GROUPED_THOUSANDS, r"\d{16}")]
    signs += [pc.match_substring_regex(pc.replace_substring(plain, ",", "."), _NUMBER)]
    signs += [pc.is_in(plain, pa.array(NO_VALUE, plain.type))]
    kinds = sum(sign.to_numpy(zero_copy_only=False) << bit for bit, sign in enumerate(signs))
    return [int(first) for first in np.unique(kinds, return_index=True)[1]]


def _is_text(column: pa.ChunkedArray) -> bool:
    return column.type in (pa.string(), pa.large_string(), pa.string_view()) or pa.types.is_dictionary(column.type)


def _holds_single_values(kind: pa.DataType) -> bool:
    return not (pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType) or "binary" in str(kind))


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_trim_whitespace(column.cast(pa.large_string())).fill_null("")


def _blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        chunks = [pc.equal(_as_text(chunk.dictionary), "").take(chunk.indices) for chunk in column.chunks]
        return pa.chunked_array(chunks, pa.bool_()).fill_null(True)
    return pc.equal(_as_text(column), "") if _is_text(column) else column.is_null(nan_is_null=True)

"""A sheet's column of lines: WKT, WKB, GeoJSON, lists of points, or such lists as JSON text."""

from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.readers.files.geometries import geometries, is_binary, single_parts
from bevlens.metrics.readers.files.sheet_files import json_table
from bevlens.metrics.readers.files.sheets import Sheet

_POINTS = pa.list_(pa.list_(pa.float64()))
_WANTED = "it must be a line or polygon in WKT, WKB or GeoJSON, or a list of [x, y] points."


class Lines(NamedTuple):
    points: Floats  # of all lines, end to end. They keep z only if all have one
    counts: Ints  # of the points in each line
    owner: Ints  # each line's row in the sheet; a geometry gives a line for each part and each ring


def read_lines(sheet: Sheet, name: str) -> Lines:
    column, rows = sheet.columns[name], np.arange(len(sheet))
    if not len(sheet):
        return Lines(np.empty((0, 2)), rows, rows)
    if pa.types.is_nested(column.type):
        return Lines(*_from_lists(sheet, name, column), rows)
    if not is_binary(column) and (text := sheet.text(name))[0].as_py().startswith(("[", "(")):
        return Lines(*_from_lists(sheet, name, _parsed_lists(sheet, name, text)), rows)
    return _from_geometries(sheet, name)


def _parsed_lists(sheet: Sheet, name: str, text: pa.ChunkedArray) -> pa.ChunkedArray:
    for found, wanted in ("([", ")]", "\n ", "\r "):  # Python prints tuples in round brackets
        text = pc.replace_substring(text, found, wanted)
    before, after, between = (pa.scalar(part, text.type) for part in ('{"points":', "}\n", ""))
    lines = pc.binary_join_element_wise(before, text, after, between).combine_chunks()
    try:
        table = json_table(
            lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()], pa.schema({"points": _POINTS}), "error"
        )
        if len(table) == len(text):
            return table["points"]
    except pa.ArrowException:
        pass
    first = next((index for index, cell in enumerate(text.to_pylist()) if not _is_list_of_points(cell)), 0)
    raise sheet.error(first, name, f"found {text[first].as_py()[:40]!r}; {_WANTED}")


def _is_list_of_points(cell: str) -> bool:
    try:
        msgspec.json.decode(cell, type=list[list[float]])
    except msgspec.DecodeError:
        return False
    return True


def _from_lists(sheet: Sheet, name: str, column: pa.ChunkedArray) -> tuple[Floats, Ints]:
    try:
        counts = pc.list_value_length(column).fill_null(0).to_numpy()
        if not counts.any():
            raise sheet.error(0, name, f"the list is empty; {_WANTED}")
        points = pc.list_flatten(column)
        widths = pc.list_value_length(points).fill_null(0).to_numpy()
        values = pc.list_flatten(points).cast(pa.float64(), safe=False).to_numpy()
    except pa.ArrowException:
        raise sheet.error(0, name, f"found {column.type}; {_WANTED}") from None
    if (odd := (widths < 2) | (widths > 3)).any():
        line = int(np.searchsorted(np.cumsum(counts), odd.argmax(), "right"))
        raise sheet.error(line, name, f"a point has {widths[odd.argmax()]} coordinates; it must have 2 or 3.")
    if widths.min() == widths.max():
        return np.require(values.reshape(len(widths), -1), requirements="W"), counts
    return values[(np.cumsum(widths) - widths)[:, None] + [0, 1]], counts


def _from_geometries(sheet: Sheet, name: str) -> Lines:
    import shapely

    kinds = shapely.GeometryType
    lines, owner = single_parts(geometries(sheet, name))
    is_area = (shapely.get_type_id(lines) == kinds.POLYGON) & ~shapely.is_empty(lines)
    rings, area = shapely.get_rings(lines[is_area], return_index=True)
    part = np.concatenate([np.flatnonzero(~is_area), np.flatnonzero(is_area)[area]])
    order = np.argsort(part, kind="stable")
    lines, owner = np.concatenate([lines[~is_area], rings])[order], owner[part[order]]
    usable = np.zeros(len(sheet), bool)
    usable[owner] = True
    usable[owner[~np.isin(shapely.get_type_id(lines), (kinds.LINESTRING, kinds.LINEARRING))]] = False
    if not usable.all():
        first = int(usable.argmin())
        raise sheet.error(first, name, f"found {str(sheet.columns[name][first].as_py())[:40]!r}; {_WANTED}")
    points = shapely.get_coordinates(lines, include_z=bool(shapely.has_z(lines).all()))
    return Lines(points, shapely.get_num_coordinates(lines), owner)

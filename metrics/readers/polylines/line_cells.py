"""A sheet's column of lines: WKT, WKB, lists of points, or such lists as JSON text."""

import struct

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bevlens.metrics.data.arrays import Bools, Floats, Ints
from bevlens.metrics.readers.files.sheet_files import json_table
from bevlens.metrics.readers.files.sheets import Sheet

_POINTS = pa.list_(pa.list_(pa.float64()))
_WKB_HEADER_BYTES, _WKB_HAS_SRID, _WKB_LINE_AND_POLYGON = 9, 0x20000000, (2, 3)
_MOST_LEVELS = 100
_WANTED = "it must be one WKT line or polygon, or a list of [x, y] points."


def read_lines(sheet: Sheet, name: str) -> tuple[Floats, Ints]:
    """All points, end to end, and the number in each line. They keep z only if all have one."""
    column = sheet.columns[name]
    if not len(sheet):
        return np.empty((0, 2)), np.empty(0, np.int64)
    if pa.types.is_nested(column.type):
        return _from_lists(sheet, name, column)
    if "binary" in str(getattr(column.type, "storage_type", column.type)):
        return _from_geometries(sheet, name, column, is_text=False)
    text = sheet.text(name)
    if text[0].as_py().startswith(("[", "(")):
        return _from_lists(sheet, name, _parsed_lists(sheet, name, text))
    return _from_geometries(sheet, name, text, is_text=True)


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


def _may_nest_deeply(column: pa.ChunkedArray, is_text: bool) -> Bools:
    """GEOS parses by recursion, and would crash on these cells."""
    if is_text:
        is_deep = np.asarray(pc.count_substring(column, "(").to_numpy() > _MOST_LEVELS)
        # Only a named geometry can hold another. A polygon's holes have no name.
        named = pc.count_substring_regex(column.filter(is_deep), r"[A-Za-z]\s*\(")
        is_deep[is_deep.nonzero()] = named.to_numpy() > _MOST_LEVELS
        return is_deep
    longest = _MOST_LEVELS * _WKB_HEADER_BYTES
    return np.array([len(cell or b"") > longest and not _is_one_line(cell) for cell in column.to_numpy()])


def _is_one_line(wkb: bytes, may_be_wrapped: bool = True) -> bool:
    """A line or polygon, alone or as the only part of a collection."""
    if wkb[0] > 1:
        return False
    kind, first, second = struct.unpack_from("<III" if wkb[0] else ">III", wkb, 1)
    if (kind & 0xFFFF) % 1000 in _WKB_LINE_AND_POLYGON:
        return True
    parts, start = (second, _WKB_HEADER_BYTES + 4) if kind & _WKB_HAS_SRID else (first, _WKB_HEADER_BYTES)
    return may_be_wrapped and parts == 1 and _is_one_line(wkb[start:], False)


def _from_geometries(sheet: Sheet, name: str, column: pa.ChunkedArray, is_text: bool) -> tuple[Floats, Ints]:
    import shapely

    kinds = shapely.GeometryType
    cells = np.where(_may_nest_deeply(column, is_text), None, column.to_numpy())
    with np.errstate(invalid="ignore", over="ignore"):
        try:
            whole = (shapely.from_wkt if is_text else shapely.from_wkb)(cells, on_invalid="fix")
        except NotImplementedError:
            raise sheet.error(0, name, f"the column holds curved geometry; {_WANTED}") from None
    several = shapely.get_type_id(whole) >= kinds.MULTIPOINT
    lines = whole.copy()
    lines[several] = shapely.get_geometry(whole[several], 0)
    is_polygon = shapely.get_type_id(lines) == kinds.POLYGON
    lines[is_polygon] = shapely.get_exterior_ring(lines[is_polygon])
    usable = np.isin(shapely.get_type_id(lines), (kinds.LINESTRING, kinds.LINEARRING))
    if not (usable := usable & (shapely.get_num_geometries(whole) == 1)).all():
        first = int(usable.argmin())
        raise sheet.error(first, name, f"found {str(column[first].as_py())[:40]!r}; {_WANTED}")
    has_z = bool(shapely.has_z(lines).all())
    return shapely.get_coordinates(lines, include_z=has_z), shapely.get_num_coordinates(lines)

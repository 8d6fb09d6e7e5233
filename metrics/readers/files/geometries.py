"""A sheet's column of geometries: WKT, WKB or GeoJSON."""

import struct

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bevlens.metrics.data.arrays import Bools, Ints
from bevlens.metrics.readers.files.sheets import Sheet

Geometries = NDArray[np.object_]

_WKB_HEADER_BYTES, _WKB_HAS_SRID, _WKB_LINE, _WKB_POLYGON = 9, 0x20000000, 2, 3
_MOST_LEVELS = 100


def is_binary(column: pa.ChunkedArray) -> bool:
    return "binary" in str(getattr(column.type, "storage_type", column.type))


def geometries(sheet: Sheet, name: str) -> Geometries:
    """A shapely geometry for each row; None where the cell holds none."""
    import shapely

    column = sheet.columns[name] if is_binary(sheet.columns[name]) else sheet.text(name)
    cells = np.where(_may_nest_deeply(column), None, column.to_numpy())
    with np.errstate(invalid="ignore", over="ignore"):
        try:
            if is_binary(column):
                return np.asarray(shapely.from_wkb(cells, on_invalid="fix"))
            if pc.any(pc.starts_with(column, "{")).as_py():
                return np.asarray(shapely.from_geojson(cells, on_invalid="ignore"))
            return np.asarray(shapely.from_wkt(cells, on_invalid="fix"))
        except NotImplementedError:
            raise sheet.error(0, name, "the column holds curved geometry. Turn it into straight segments.") from None


def single_parts(whole: Geometries) -> tuple[Geometries, Ints]:
    """The points, lines and polygons that these are made of, and the position of each one's whole."""
    import shapely

    parts, owner = whole, np.arange(len(whole))
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts, index = shapely.get_parts(parts, return_index=True)
        owner = owner[index]
    return parts, owner


def _may_nest_deeply(column: pa.ChunkedArray) -> Bools:
    """GEOS parses by recursion, and would crash on these cells."""
    if not is_binary(column):
        # Only a collection can hold another.
        return np.asarray(
            pc.count_substring_regex(column, "(?i)collection|compound|curve|surface").to_numpy() > _MOST_LEVELS
        )
    longest = _MOST_LEVELS * _WKB_HEADER_BYTES
    return np.array([len(cell or b"") > longest and not _is_flat(cell) for cell in column.to_numpy()], bool)


def _is_flat(wkb: bytes) -> bool:
    """Whether WKB holds only lines and polygons, in few collections. It is walked without reading a point."""
    place, collections = 0, 0
    try:
        while place < len(wkb) and collections <= _MOST_LEVELS:
            if wkb[place] > 1:
                return False
            number = struct.Struct("<I" if wkb[place] else ">I")
            (code,) = number.unpack_from(wkb, place + 1)
            place += 9 if code & _WKB_HAS_SRID else 5
            flavour, kind = divmod(code & 0xFFFF, 1000)
            point_bytes = 8 * (2 + (flavour in (1, 3) or code >> 31) + (flavour in (2, 3) or (code >> 30) & 1))
            if kind < _WKB_LINE:
                return False
            rings = 1
            if kind != _WKB_LINE:
                rings = number.unpack_from(wkb, place)[0] if kind == _WKB_POLYGON else 0
                place, collections = place + 4, collections + (kind != _WKB_POLYGON)
            for _ in range(rings):
                place += 4 + point_bytes * number.unpack_from(wkb, place)[0]
    except struct.error:
        return False
    return collections <= _MOST_LEVELS

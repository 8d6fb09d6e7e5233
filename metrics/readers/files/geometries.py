"""A sheet's column of geometries: WKT, WKB or GeoJSON."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bevlens.metrics.data.arrays import Ints
from bevlens.metrics.readers.files.sheets import Sheet

Geometries = NDArray[np.object_]

_MOST_COLLECTIONS = 100
# What starts a geometry that can hold its own kind: in text, and in WKB of either byte order, with any dimensions.
_TEXT_COLLECTION = "(?i)collection|compound|curve|surface"
_WKB_COLLECTION = r"\x01(\x07\x00|\xef\x03|\xd7\x07|\xbf\x0b)\x00|\x00.\x00(\x00\x07|\x03\xef|\x07\xd7|\x0b\xbf)\x00"


def is_binary(column: pa.ChunkedArray) -> bool:
    return "binary" in str(getattr(column.type, "storage_type", column.type))


def geometries(sheet: Sheet, name: str) -> Geometries:
    """A shapely geometry for each row; None where the cell holds none."""
    import shapely

    is_wkb = is_binary(sheet.columns[name])
    column = sheet.columns[name].cast(pa.large_binary()) if is_wkb else sheet.text(name)
    # GEOS parses by recursion, and would crash on thousands of levels.
    collections = pc.count_substring_regex(column, _WKB_COLLECTION if is_wkb else _TEXT_COLLECTION).to_numpy()
    cells = np.where(collections > _MOST_COLLECTIONS, None, column.to_numpy())
    with np.errstate(invalid="ignore", over="ignore"):
        try:
            if is_wkb:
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

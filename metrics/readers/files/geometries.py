"""Geometries in tables: a sheet's column of WKT, WKB or GeoJSON, and a GeoJSON file as a table."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Raw, Struct
from numpy.typing import NDArray

from bevlens.metrics.data.arrays import Ints
from bevlens.metrics.readers.files.json_files import read_json
from bevlens.metrics.readers.files.sheets import Sheet

Geometries = NDArray[np.object_]

_GEOJSON = re.compile(rb'"type"\s*:\s*"FeatureCollection"|"features"\s*:\s*\[\s*\{[^\[\]]*"(?:Feature|geometry)"')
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


class Feature(Struct, gc=False):
    geometry: Raw
    properties: dict[str, Any] | None = None


class FeatureCollection(Struct):
    features: list[Feature]


def is_geojson(head: bytes) -> bool:
    return bool(_GEOJSON.search(head))


def geojson_features(path: Path) -> pd.DataFrame:
    """A row per feature, with its properties. Each geometry stays GeoJSON text."""
    found = read_json(path, FeatureCollection).features
    rows = [{**(each.properties or {}), "geometry": bytes(each.geometry).decode(errors="replace")} for each in found]
    return pd.DataFrame(rows, dtype=object)

"""GeoJSON as a table: a row per feature, with its properties and its geometry."""

import re
from pathlib import Path
from typing import Any

import pandas as pd
from msgspec import Raw, Struct

from bevlens.metrics.readers.files.json_files import read_json

_COLLECTION = re.compile(rb'"type"\s*:\s*"FeatureCollection"|"features"\s*:\s*\[\s*\{[^\[\]]*"(?:Feature|geometry)"')


class Feature(Struct, gc=False):
    geometry: Raw
    properties: dict[str, Any] | None = None


class FeatureCollection(Struct):
    features: list[Feature]


def is_geojson(head: bytes) -> bool:
    return bool(_COLLECTION.search(head))


def features(path: Path) -> pd.DataFrame:
    """Each geometry stays GeoJSON text."""
    found = read_json(path, FeatureCollection).features
    rows = [{**(each.properties or {}), "geometry": bytes(each.geometry).decode(errors="replace")} for each in found]
    return pd.DataFrame(rows, dtype=object)

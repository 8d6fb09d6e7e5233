"""Free space and other layers as areas: a plain table of frame, class, geometry and perhaps score."""

import math
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bevlens.metrics.data.grids import Grid
from bevlens.metrics.data.layers import LayerMaps, Polygons
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers import plain_tables
from bevlens.metrics.readers.files.geometries import Geometries, geometries, single_parts
from bevlens.metrics.readers.files.sheet_files import sheet_of
from bevlens.metrics.readers.files.sheets import Sheet, Vocabulary
from bevlens.metrics.readers.grids.layer_rasters import TASK, raster_layout
from bevlens.metrics.readers.grids.layouts import Declared, declared_for
from bevlens.metrics.readers.source import Source
from bevlens.metrics.readers.table_columns import COLUMNS, declared_columns
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.limits import LARGEST_COORDINATE

NAME = "polygon table"
_DRAWN_CELLS = 400  # along each side. They only draw the polygons; scores come from exact areas


def is_wanted(source: Source) -> bool:
    """The same table could hold map lines, so it must be listed under layers, or have only layers to be scored by."""
    return source.task == TASK or (source.task is None and list(source.labels) == [TASK])


def recognises(source: Source) -> bool:
    return is_wanted(source) and plain_tables.recognises(source)


def read(source: Source) -> LayerMaps:
    sheet, shards, left_out = plain_tables.sheet_at(source, _vocabulary(source))
    with shards.naming_files() if shards else nullcontext():
        maps = _maps(sheet, source)
    return replace(maps, origin=replace(maps.origin, left_out=left_out))


def from_dataframe(df: pd.DataFrame, source: Source) -> LayerMaps:
    return _maps(sheet_of(df, source.path, _vocabulary(source)), source)


def require_rasters(layouts: Mapping[str, Mapping[str, object]], origins: Iterable[Origin], file: Path | None) -> None:
    """Refuse the place and size of cells where every side is polygons."""
    declared = [key for key in ("voxel_size", "origin") if key in layouts.get(TASK, {})]
    if declared and {origin.format for origin in origins if origin.task == TASK} == {NAME}:
        problem = "this would have no effect: polygons are scored by their exact areas, not in cells."
        raise InputError(problem, file, field=f"{TASK}.{declared[0]}")


def _vocabulary(source: Source) -> Vocabulary:
    return replace(COLUMNS, declared=declared_columns(source).get(TASK, {}))


def _maps(sheet: Sheet, source: Source) -> LayerMaps:
    import shapely

    has_scores = not source.is_labels and sheet.has("score")
    fields = plain_tables.object_fields(sheet, source, TASK, ["geometry"], [], {})
    if flags := [name for name in ("ignore", "iscrowd") if source.is_labels and sheet.has(name)]:
        raise InputError("layers have no ignored areas. Remove this column, or those rows.", sheet.path, field=flags[0])
    for row in np.flatnonzero(~((fields["score"] >= 0) & (fields["score"] <= 1)))[:1]:
        raise sheet.error(row, "score", "it must be a probability from 0 to 1.")
    areas, frames, classes = _areas(sheet), fields["frames"], fields["classes"]
    order = np.argsort(fields["frame"], kind="stable")
    by_frame = np.split(order, np.cumsum(np.bincount(fields["frame"], minlength=len(frames))))[:-1]
    reach_m = math.ceil(np.nanmax(np.abs(shapely.bounds(areas)), initial=1))
    declared = declared_for(TASK, source)
    unnamed = {*map(str.casefold, classes)} - {*map(str.casefold, declared.classes or classes)}
    if source.is_labels and unnamed:
        raise InputError(f"holds the class {min(unnamed)!r}, which [layers] classes lacks.", sheet.path, field="class")
    drawn = Declared(voxel_size=max(2 * reach_m / _DRAWN_CELLS, 0.05))
    return LayerMaps(
        origin=replace(fields["origin"], format=NAME),
        frames=frames,
        layout=raster_layout(classes, (_DRAWN_CELLS,) * 2, drawn),
        files=[sheet.path] * len(frames),
        load=lambda path: Grid(np.empty(0)),
        is_stored=False,
        has_probabilities=has_scores,
        polygons=[Polygons(fields["cls"][rows], fields["score"][rows], areas[rows]) for rows in by_frame],
    )


def _areas(sheet: Sheet) -> Geometries:
    """A valid polygon or several for each row. One whose outline crosses itself keeps all that it encloses."""
    import shapely

    areas = geometries(sheet, "geometry") if len(sheet) else np.empty(0, object)
    parts, owner = single_parts(areas)
    points, point_owner = shapely.get_coordinates(areas, return_index=True)
    problems = {
        "it must be a polygon or multipolygon, as WKT, WKB or GeoJSON.": np.r_[
            np.flatnonzero(shapely.is_missing(areas)), owner[shapely.get_type_id(parts) != shapely.GeometryType.POLYGON]
        ],
        "a coordinate is no number, or too large.": point_owner[~(np.abs(points) <= LARGEST_COORDINATE).all(axis=1)],
    }
    for problem, rows in problems.items():
        if len(rows):
            raise sheet.error(rows.min(), "geometry", problem)
    return np.asarray(shapely.make_valid(areas, method="structure", keep_collapsed=False))

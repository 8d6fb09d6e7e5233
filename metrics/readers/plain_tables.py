"""Plain tables of boxes or polylines, a row per object: CSV, Parquet, JSON Lines, GeoJSON or a DataFrame."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.frames import Frames, check_unique
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.polylines import Polylines, Vertices, spans_of
from bevlens.metrics.data.poses import pose_matrices, yaw_of
from bevlens.metrics.readers import static_maps
from bevlens.metrics.readers.files import shards
from bevlens.metrics.readers.files.geometries import is_geojson
from bevlens.metrics.readers.files.sheet_files import known_columns, read_sheet, sheet_of
from bevlens.metrics.readers.files.sheets import Sheet, Vocabulary
from bevlens.metrics.readers.grids.folders import counting_order
from bevlens.metrics.readers.polylines.line_cells import read_lines
from bevlens.metrics.readers.source import Source
from bevlens.metrics.readers.table_columns import COLUMNS, FOOTPRINT, QUATERNION, MissingColumns, declared_columns
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.memo import memoized

NAME = "plain table"
IS_CACHED = True
LACKS_Z = "lacks z"  # in the context of boxes
_SUFFIXES = (".csv", ".tsv", ".parquet", ".pq", ".jsonl", ".ndjson", ".geojson")
_POSE = ("ego_x", "ego_y", "ego_yaw")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_WHOLE_NUMBER = re.compile(r"([0-9]+)\.0+")
_ROUNDED_ID = re.compile(r"[0-9]([.,][0-9]{1,5})?E\+1[1-9]")  # how a spreadsheet saves a number of 12 digits or more


def recognises(source: Source) -> bool:
    suffix = source.path.suffix.lower()
    if source.path.is_dir():
        return bool(_shards(source)) and (not source.is_guess or _is_this_side(source))
    if not source.path.is_file() or source.head.startswith(b"ARROW1"):
        return False
    if source.is_guess:
        return suffix in (*_SUFFIXES, ".txt") and _is_this_side(source)
    # A table that lacks a column is better told so than left unrecognised.
    return suffix in _SUFFIXES or is_geojson(source.head) or len(_known(source)) >= (5 if suffix == ".json" else 3)


def files_of(source: Source) -> list[Path]:
    return _shards(source) or [source.path]


def settings_of(source: Source) -> object:
    return declared_columns(source), source.conventions.get("polylines", {}).get("window")


def read(source: Source) -> Boxes | Polylines:
    sheet, files, left_out = sheet_at(source, vocabulary_of(source))
    table = table_of(sheet, source, files, left_out)
    del sheet
    pa.default_memory_pool().release_unused()  # Arrow would keep the file's room for itself
    return table


def table_of(
    sheet: Sheet, source: Source, files: shards.Shards | None, left_out: Mapping[str, int]
) -> Boxes | Polylines:
    """`files` are the shards of a folder."""
    if files is None:
        return _table(sheet, source)
    with files.naming_files():
        table = _table(sheet, source)
    starts = tuple(zip(files.starts.tolist(), files.files, strict=False))
    return replace(table, origin=replace(table.origin, left_out=left_out, shards=starts))


def vocabulary_of(source: Source) -> Vocabulary:
    return _vocabulary(source, partial(_known_under, source))


def sheet_at(source: Source, vocabulary: Vocabulary) -> tuple[Sheet, shards.Shards | None, dict[str, int]]:
    """A file or a folder as one sheet, the folder's shards, and the rows that are left out, by reason."""
    if not source.path.is_dir():
        return read_sheet(source.path, vocabulary), None, {}
    whole, files = shards.read_shards(source.path, _shards(source), vocabulary)
    sheet, left_out = files.without_repeats(whole)
    return sheet, files, left_out


def from_dataframe(df: pd.DataFrame, source: Source) -> Boxes | Polylines:
    vocabulary = _vocabulary(source, lambda each: each.known(map(str, df.columns)))
    return _table(sheet_of(df, source.path, vocabulary), source)


@memoized()
def _shards(source: Source) -> list[Path]:
    return shards.shard_files(source.path) if source.path.is_dir() else []


def _known_under(source: Source, vocabulary: Vocabulary) -> set[str]:
    if source.path.is_dir():
        return vocabulary.known(shards.headers_of(source.path, _shards(source)))
    return known_columns(source.path, source.head, vocabulary)


def _known(source: Source) -> set[str]:
    return _known_under(source, vocabulary_of(source))


def _vocabulary(source: Source, known: Callable[[Vocabulary], set[str]]) -> Vocabulary:
    """With the headers that are declared for the task whose columns this table has."""
    declared = declared_columns(source)
    if not declared:
        return COLUMNS
    boxes, lines = (replace(COLUMNS, declared=declared.get(task, {})) for task in ("boxes", "polylines"))
    is_lines = not known(boxes) >= {"x", "y"} and known(lines) & {"geometry", "points"}
    return lines if source.task == "polylines" or (source.task is None and is_lines) else boxes


def _is_this_side(source: Source) -> bool:
    known = _known(source)
    has_shape = known >= {*FOOTPRINT} or bool(known & {"geometry", "points"})
    return known >= {"frame", "class"} and has_shape and ("score" in known) != source.is_labels


def read_frames(path: Path, conventions: Mapping[str, Mapping[str, Any]] | None = None) -> Frames:
    """A row per frame: its id, its scene, the ego vehicle's pose and any columns to slice on.

    It may name the frame and the scene as the labels' `conventions` say that their tables do.
    """
    declared = declared_columns(Source(path, True, conventions=conventions or {})).values()
    own = {name: header for columns in declared for name, header in columns.items() if name in ("frame", "scene")}
    sheet = read_sheet(path, replace(COLUMNS, declared=own))
    sheet.require(["frame"], "Frames")
    coded = sheet.codes("frame"), sheet.optional_codes("scene")
    ids, scenes = (np.array(names, object)[codes] for codes, names in coded)
    extra = {
        name: column
        if isinstance(column, np.ndarray)
        else np.where(column.isna(), np.array(None), np.asarray(column.astype(object)))
        for name, column in sheet.others(("frame", "scene", *_POSE, "ego_z")).items()
    }
    frames = Frames(ids, scenes, _poses(sheet), extra=extra)
    check_unique(frames, Origin(path, NAME, "frames"))
    return frames


def _poses(sheet: Sheet) -> Floats | None:
    if not all(map(sheet.has, _POSE)):
        return None
    names = (*_POSE, "ego_z") if sheet.has("ego_z") else _POSE
    values = np.column_stack([sheet.numbers(name) for name in names])
    for row, column in np.argwhere(~np.isfinite(values))[:1]:
        raise sheet.error(row, names[column], "found no valid value; it must be a number.")
    zero = np.zeros(len(sheet))
    x, y, yaw, z = (*values.T, zero)[:4]
    return pose_matrices(np.column_stack([x, y, z]), np.column_stack([np.cos(yaw / 2), zero, zero, np.sin(yaw / 2)]))


def _table(sheet: Sheet, source: Source) -> Boxes | Polylines:
    if not sheet.columns and not source.is_labels:  # a model that found nothing may write nothing at all
        is_map = source.task == "polylines" or (source.task is None and "boxes" not in source.labels)
        names = ["frame", "class", "score", *(["points"] if is_map else [*FOOTPRINT, "yaw"])]
        sheet, source = sheet_of(pd.DataFrame(columns=names), sheet.path, COLUMNS), replace(source, conventions={})
    lines = [name for name in ("geometry", "points") if name in sheet.columns]
    # Beside the columns of a box, "points" counts lidar returns.
    if source.task == "polylines" or (lines and not {"x", "y"} <= sheet.columns.keys()):
        return _polylines(sheet, source, (*lines, "geometry")[0])
    if not sheet.columns.keys() & {*FOOTPRINT} and "polylines" in source.labels and "boxes" not in source.labels:
        return _polylines(sheet, source, "geometry")
    return _boxes(sheet, source)


def _polylines(sheet: Sheet, source: Source, column: str) -> Polylines:
    is_static = source.is_labels and "frame" not in sheet.columns and {"class", column} <= sheet.columns.keys()
    if is_static:
        placeholder = pa.chunked_array([pa.repeat(static_maps.STATIC, len(sheet))])
        sheet = replace(sheet, columns={**sheet.columns, "frame": placeholder})
    shared = object_fields(sheet, source, "polylines", [column], [], {"points": sheet.headers.get(column, column)})
    found = read_lines(sheet, column)
    rows = Polylines(**shared, vertices=Vertices(found.points), span=np.zeros((len(sheet), 2), np.int64))
    lines = replace(rows if len(found.owner) == len(rows) else rows[found.owner], span=spans_of(found.counts))
    _refuse_degrees(lines, column)
    declared = source.conventions.get("polylines", {})
    if "window" in declared and not is_static:
        problem = "applies only to labels that are one map in the world frame, without a frame column."
        raise InputError(problem, sheet.path, field="conventions.polylines.window")
    return static_maps.with_window(lines, declared) if is_static else lines


def _refuse_degrees(lines: Polylines, column: str) -> None:
    """By its standard, GeoJSON holds longitude and latitude. Read as metres, every line would match every other."""
    xy, starts = lines.vertices.xyz[:, :2], lines.span[:, 0]
    if column == "geometry" and len(lines) and (lines.span[:, 1] > starts).all() and (np.abs(xy) <= (180, 90)).all():
        extents = (np.maximum.reduceat(xy, starts) - np.minimum.reduceat(xy, starts)).max(axis=1)
        if 0 < np.median(extents) < 0.02:
            problem = "its lines are a few thousandths long, as in longitude and latitude. Project them to metres."
            raise InputError(problem, lines.origin.path, field=lines.origin.field_names["points"])


def _boxes(sheet: Sheet, source: Source) -> Boxes:
    has_quaternion = "yaw" not in sheet.columns and bool(sheet.columns.keys() & {*QUATERNION})
    required = [*FOOTPRINT, *(QUATERNION if has_quaternion else ["yaw"])]
    has_velocity = sheet.has("vx") and sheet.has("vy")
    optional = ["z", "height", "vx", "vy"] if has_velocity else ["z", "height"]
    shared = object_fields(
        sheet, source, "boxes", required, optional, {"yaw": ", ".join(QUATERNION)} if has_quaternion else {}
    )

    has_z, has_height = sheet.has("z"), sheet.has("height")
    center = sheet.moved(["x", "y", "z"] if has_z else ["x", "y"], width=3)
    size = sheet.moved(["length", "width", "height"] if has_height else ["length", "width"], width=3)
    if not has_z:
        center[:, 2] = np.nan_to_num(size[:, 2] / 2, posinf=0, neginf=0)
    quaternion = sheet.moved(QUATERNION) if has_quaternion else None
    shared["origin"] = replace(shared["origin"], z_is_floor=not has_z)
    return Boxes(
        **shared,
        center=center,
        size=size,
        yaw=sheet.moved(["yaw"]).ravel() if quaternion is None else yaw_of(quaternion),
        quaternion=quaternion,
        velocity=sheet.moved(["vx", "vy"]) if has_velocity else None,
        context={} if has_z else {LACKS_Z: True},
    )


def object_fields(
    sheet: Sheet, source: Source, task: str, required: list[str], optional: list[str], field_names: dict[str, str]
) -> dict[str, Any]:
    """The fields that all plain tables share. Only layers may do without scores."""
    required = ["frame", "class", *required]
    if not source.is_labels and len(sheet) and (task != "layers" or sheet.has("score")):
        required.append("score")
    sheet.require_declared(declared_columns(source).get(task, {}), task)
    if not sheet.columns.keys() >= set(required):
        raise MissingColumns(sheet, source.is_labels, task, required)
    frame, frames = _frames(sheet)
    cls, classes = _classes(sheet)
    return {
        "origin": Origin(sheet.path, NAME, task, field_names={**sheet.headers, **field_names}),
        "frames": frames,
        "frame": frame,
        "classes": classes,
        "cls": cls,
        "score": sheet.decimals("score") if "score" in required else np.ones(len(sheet)),
        "row": sheet.rows,
        "extra": sheet.others([*required, *optional, "scene", "score"]),
    }


def _classes(sheet: Sheet) -> tuple[Ints, tuple[str, ...]]:
    codes, names = sheet.codes("class")
    positions, classes = class_list(names, np.bincount(codes).tolist())
    return positions[codes], classes


def class_list(written: Sequence[str], counts: Sequence[int]) -> tuple[Ints, tuple[str, ...]]:
    """Each name's class, and the classes as a person would sort them, each in its commonest letter case."""
    names = [number[1] if (number := _WHOLE_NUMBER.fullmatch(name)) else name for name in written]
    spellings = {names[code].casefold(): names[code] for code in np.argsort(counts, kind="stable")}
    position = {key: index for index, key in enumerate(sorted(spellings, key=counting_order))}
    classes = tuple(spellings[key] for key in position)
    return np.array([position[name.casefold()] for name in names], np.int32), classes


def _frames(sheet: Sheet) -> tuple[Ints, Frames]:
    """Each row's frame, and the frames by scene and then by number, or as they first appear."""
    (id_codes, ids), (scene_codes, scenes) = sheet.codes("frame"), sheet.optional_codes("scene")
    if rounded := next(filter(_ROUNDED_ID.fullmatch, ids), None):
        problem = f"found {rounded}: a spreadsheet has rounded this id, which merges frames. Save the column as text."
        raise sheet.error(int(np.argmax(id_codes == ids.index(rounded))), "frame", problem)
    codes, keys = pd.factorize(scene_codes.astype(np.int64) * len(ids) + id_codes)
    scene, name = np.divmod(keys, max(len(ids), 1))
    within_scene = np.arange(len(keys))
    if all(map(_NUMBER.fullmatch, ids)):  # a float cannot tell nanosecond stamps apart
        within_scene = np.argsort(np.argsort(np.array([Decimal(each) for each in ids], object), kind="stable"))[name]
    order = np.lexsort((within_scene, scene))
    frames = Frames(np.array(ids, object)[name[order]], np.array(scenes, object)[scene[order]])
    return np.argsort(order).astype(np.int32)[codes], frames

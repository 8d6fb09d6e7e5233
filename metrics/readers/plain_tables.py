"""Plain tables of boxes or polylines, a row per object: CSV, Parquet, JSON Lines or a DataFrame."""

import re
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.pairing import check_unique
from bevlens.metrics.data.polylines import Polylines, Vertices, spans_of
from bevlens.metrics.data.poses import pose_matrices, yaw_of
from bevlens.metrics.readers.files.sheet_files import known_columns, read_sheet, sheet_of
from bevlens.metrics.readers.files.sheets import Sheet, Vocabulary
from bevlens.metrics.readers.polylines.line_cells import read_lines
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.errors import InputError

NAME = "plain table"
IS_CACHED = True
COLUMNS = Vocabulary(
    {
        "frame": ("frame_id",),
        "scene": ("scene_id", "log", "log_id", "sequence", "sequence_id"),
        "class": ("label", "category", "class_name", "category_name", "cls"),
        "score": ("confidence", "conf"),
        **{axis: (f"{axis}_m", f"c{axis}", f"center_{axis}", f"centre_{axis}", f"t{axis}_m") for axis in "xyz"},
        **{side: (side[0], f"{side}_m") for side in ("length", "width", "height")},
        "yaw": ("heading", "yaw_rad", "heading_rad"),
        **dict.fromkeys(("qw", "qx", "qy", "qz", "points"), ()),
        **{f"v{axis}": (f"velocity_{axis}", f"vel_{axis}") for axis in "xy"},
        "track": ("track_id", "track_uuid", "tracking_id"),
        "lidar_points": ("num_lidar_pts", "num_lidar_points", "lidar_pts", "num_interior_pts", "num_points_in_gt"),
        "geometry": ("wkt", "geom"),
    },
    text=("frame", "scene", "class"),
    stand_ins={
        "frame": ("sample_token", "frame_idx", "frame_index", "timestamp_ns", "timestamp"),
        "scene": ("scene_name", "scene_token", "seq"),
        "class": ("detection_name", "type", "class_id", "category_id", "label_id"),
        "score": ("detection_score", "probability"),
    },
)
_SUFFIXES = (".csv", ".tsv", ".parquet", ".pq", ".jsonl", ".ndjson")
_FOOTPRINT = ("x", "y", "length", "width")
_QUATERNION = ("qw", "qx", "qy", "qz")
_POSE = ("ego_x", "ego_y", "ego_yaw")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")


def recognises(source: Source) -> bool:
    if not source.path.is_file():
        return False
    suffix = source.path.suffix.lower()
    if not source.is_guess:  # a table that lacks a column is better told so than left unrecognised
        fewest_known = 5 if suffix == ".json" else 3
        return suffix in _SUFFIXES or len(known_columns(source.path, source.head, COLUMNS)) >= fewest_known
    known = known_columns(source.path, source.head, COLUMNS) if suffix in (*_SUFFIXES, ".txt") else set()
    has_shape = known >= {*_FOOTPRINT} or bool(known & {"geometry", "points"})
    return known >= {"frame", "class"} and has_shape and ("score" in known) != source.is_labels


def read(source: Source) -> Boxes | Polylines:
    return _table(read_sheet(source.path, COLUMNS), source)


def from_dataframe(df: pd.DataFrame, source: Source) -> Boxes | Polylines:
    return _table(sheet_of(df, source.path, COLUMNS), source)


def read_frames(path: Path) -> Frames:
    """A row per frame: its id, its scene, the ego vehicle's pose and any columns to slice on."""
    sheet = read_sheet(path, COLUMNS)
    sheet.require(["frame"], "Frames")
    ids, scenes = (np.array(names, object)[codes] for codes, names in (sheet.codes("frame"), _scene_codes(sheet)))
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
    values = _stacked(sheet, names)
    for row, column in np.argwhere(~np.isfinite(values))[:1]:
        raise sheet.error(row, names[column], "found no valid value; it must be a number.")
    zero = np.zeros(len(sheet))
    x, y, yaw, z = (*values.T, zero)[:4]
    return pose_matrices(np.column_stack([x, y, z]), np.column_stack([np.cos(yaw / 2), zero, zero, np.sin(yaw / 2)]))


def _table(sheet: Sheet, source: Source) -> Boxes | Polylines:
    if not sheet.columns and not source.is_labels:  # a model that found nothing may write nothing at all
        is_map = source.task == "polylines" or (source.task is None and "boxes" not in source.labels)
        names = ["frame", "class", "score", *(["points"] if is_map else [*_FOOTPRINT, "yaw"])]
        sheet = sheet_of(pd.DataFrame(columns=names), sheet.path, COLUMNS)
    lines = [name for name in ("geometry", "points") if name in sheet.columns]
    # Beside the columns of a box, "points" counts lidar returns.
    if lines and (source.task == "polylines" or not {"x", "y"} <= sheet.columns.keys()):
        return _polylines(sheet, source, lines[0])
    if source.task == "polylines" or (not sheet.columns.keys() & {*_FOOTPRINT} and "polylines" in source.labels):
        sheet.require(["frame", "class", "geometry"], "Polylines")
    return _boxes(sheet, source)


def _polylines(sheet: Sheet, source: Source, column: str) -> Polylines:
    shared = _objects(sheet, source, "polylines", [column], [], {"points": sheet.headers[column]})
    xyz, counts = read_lines(sheet, column)
    return Polylines(**shared, vertices=Vertices(xyz), span=spans_of(counts))


def _boxes(sheet: Sheet, source: Source) -> Boxes:
    has_quaternion = "yaw" not in sheet.columns and bool(sheet.columns.keys() & {*_QUATERNION})
    required = [*_FOOTPRINT, *(_QUATERNION if has_quaternion else ["yaw"])]
    has_velocity = sheet.has("vx") and sheet.has("vy")
    optional = ["z", "height", "vx", "vy"] if has_velocity else ["z", "height"]
    shared = _objects(
        sheet, source, "boxes", required, optional, {"yaw": ", ".join(_QUATERNION)} if has_quaternion else {}
    )

    x, y, length, width = map(sheet.numbers, _FOOTPRINT)
    height = sheet.numbers("height") if sheet.has("height") else np.full(len(sheet), np.nan)
    z = sheet.numbers("z") if sheet.has("z") else np.nan_to_num(height / 2, posinf=0, neginf=0)
    quaternion = _stacked(sheet, _QUATERNION) if has_quaternion else None
    shared["origin"] = replace(shared["origin"], z_is_floor=not sheet.has("z"))
    return Boxes(
        **shared,
        center=np.column_stack([x, y, z]),
        size=np.column_stack([length, width, height]),
        yaw=sheet.numbers("yaw") if quaternion is None else yaw_of(quaternion),
        quaternion=quaternion,
        velocity=_stacked(sheet, ("vx", "vy")) if has_velocity else None,
    )


def _objects(
    sheet: Sheet, source: Source, task: str, required: list[str], optional: list[str], field_names: dict[str, str]
) -> dict[str, Any]:
    """The fields that boxes and polylines share."""
    required = ["frame", "class", *required]
    if not source.is_labels and len(sheet):
        required.append("score")
    if set(required) - sheet.columns.keys() == {"score"}:
        problem = "this column is missing. Predictions need it; if these are the labels, give the labels first."
        raise InputError(problem, sheet.path, field="score")
    sheet.require(required, f"{'Labelled' if source.is_labels else 'Predicted'} {task}")
    frame, frames = _frames(sheet)
    cls, classes = _classes(sheet)
    return {
        "origin": Origin(sheet.path, NAME, task, field_names={**sheet.headers, **field_names}),
        "frames": frames,
        "frame": frame,
        "classes": classes,
        "cls": cls,
        "score": sheet.numbers("score") if "score" in required else np.ones(len(sheet)),
        "row": sheet.rows,
        "extra": sheet.others([*required, *optional, "scene", "score"]),
    }


def _classes(sheet: Sheet) -> tuple[Ints, tuple[str, ...]]:
    """Each row's class, and the classes in alphabetical order, each in its commonest letter case."""
    codes, names = sheet.codes("class")
    spellings = {names[code].casefold(): names[code] for code in np.argsort(np.bincount(codes), kind="stable")}
    keys, position = np.unique(np.array([name.casefold() for name in names], object), return_inverse=True)
    return position.astype(np.int32)[codes], tuple(spellings[key] for key in keys)


def _frames(sheet: Sheet) -> tuple[Ints, Frames]:
    """Each row's frame, and the frames by scene and then by number, or as they first appear."""
    (id_codes, ids), (scene_codes, scenes) = sheet.codes("frame"), _scene_codes(sheet)
    codes, keys = pd.factorize(scene_codes.astype(np.int64) * len(ids) + id_codes)
    scene, name = np.divmod(keys, max(len(ids), 1))
    within_scene = np.arange(len(keys))
    if all(map(_NUMBER.fullmatch, ids)):  # a float cannot tell nanosecond stamps apart
        within_scene = np.argsort(np.argsort(np.array([Decimal(each) for each in ids], object), kind="stable"))[name]
    order = np.lexsort((within_scene, scene))
    frames = Frames(np.array(ids, object)[name[order]], np.array(scenes, object)[scene[order]])
    return np.argsort(order).astype(np.int32)[codes], frames


def _scene_codes(sheet: Sheet) -> tuple[Ints, tuple[str, ...]]:
    return sheet.codes("scene") if sheet.has("scene") else (np.zeros(len(sheet), np.int32), ("",))


def _stacked(sheet: Sheet, names: tuple[str, ...]) -> Floats:
    return np.column_stack([sheet.numbers(name) for name in names])

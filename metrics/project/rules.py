"""From the table [rules.TASK] and its file of zones to rules that a task can apply."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import shapely

from bevlens.metrics.data.arrays import Bools
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.data.table import Table
from bevlens.metrics.readers import frame_arrays, plain_tables
from bevlens.metrics.readers.files.json_files import read_json
from bevlens.metrics.runtime.errors import InputError, reading
from bevlens.metrics.runtime.files import expanded
from bevlens.metrics.scoring.own_rules import FLAGS, NO_RULES, Declared, OwnRules, Zone
from bevlens.metrics.scoring.task import Measured, Options, checked


class _Feature(msgspec.Struct):
    """Any level of a GeoJSON file: a collection, a feature or a bare geometry."""

    type: str
    features: list["_Feature"] = []
    geometry: "_Feature | None" = None
    properties: dict[str, Any] | None = None
    coordinates: list[Any] = []


def own_rules(table: Options, task: Measured, labels: Table, file: Path | None) -> OwnRules:
    """`labels` are as they were read, with all their frames."""
    declared, name = checked(table, Declared, f"the rules of {task.name}"), f"rules.{task.name}"
    if not isinstance(labels, Objects):
        if table:
            raise InputError(f"{task.name} have no single objects for rules to ignore.", file, field=name)
        return NO_RULES
    is_plain = labels.origin.format in (plain_tables.NAME, frame_arrays.NAME)
    flags = [column for column in labels.extra if is_plain and column.casefold() in FLAGS]
    if OwnRules(declared).needs_positions and not task.has_positions:
        raise InputError(f"{task.name} have no place around a vehicle, so only ignore applies.", file, field=name)
    zones = list(_zones(expanded(declared.zones), task.frames, labels)) if declared.zones else []
    return OwnRules(declared, zones, flags)


def _zones(path: Path, frames: Frames, labels: Table) -> Iterator[Zone]:
    labelled, is_whole = labels.frames, not labels.origin.only_scenes
    with reading(path):
        document = read_json(path, _Feature)
    features = document.features if document.type == "FeatureCollection" else [document]
    properties = [_given_properties(feature) for feature in features]
    places = [(own.get("frame", own.get("frame_id", "")), own.get("scene", "")) for own in properties]
    of_frames = dict.fromkeys(place for place in places if place[0])
    named = Frames.of((frame for frame, _ in of_frames), (scene for _, scene in of_frames))
    position = dict(zip(of_frames, frames.locate(named), strict=True))
    if is_whole and named and max(*position.values(), *labelled.locate(named)) < 0:
        raise InputError(f"names no frame of these files, whose first is {frames.names[:1]}.", path, field="frame")
    for row, (feature, own, (frame, scene)) in enumerate(zip(features, properties, places, strict=True), 1):
        space = own.get("space", "ego").casefold()
        if space not in ("ego", "world") or (space == "world" and frames.world_from_ego is None):
            problem = f"found {space!r}; it must be ego, or world where the frames have ego poses."
            raise InputError(problem, path, row=row, field="space")
        if is_whole and scene and scene not in (*frames.scenes, *labelled.scenes) and not frame:
            raise InputError(f"there is no scene {scene!r} in these files.", path, row=row, field="scene")
        held: Bools | None = None
        if frame or scene:
            held = np.arange(len(frames)) == position[frame, scene] if frame else frames.scene == scene
        yield Zone(own.get("name", ""), _area(feature, path, row), held, space == "world")


def _given_properties(feature: _Feature) -> dict[str, str]:
    """GIS programs write keys in any letter case, and an empty cell as null."""
    return {key.casefold(): str(value) for key, value in (feature.properties or {}).items() if value not in (None, "")}


def _area(feature: _Feature, path: Path, row: int) -> shapely.Geometry:
    geometry = feature.geometry or feature
    if geometry.type not in ("Polygon", "MultiPolygon"):
        raise InputError(
            f"found {geometry.type}; a zone is a Polygon or a MultiPolygon.", path, row=row, field="geometry"
        )
    try:
        area = shapely.make_valid(shapely.geometry.shape({"type": geometry.type, "coordinates": geometry.coordinates}))
    except (ValueError, TypeError, IndexError, shapely.errors.ShapelyError) as error:
        raise InputError(f"is not a polygon: {error}.", path, row=row, field="coordinates") from None
    shapely.prepare(area)
    return area

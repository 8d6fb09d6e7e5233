"""What the labelling tools SUSTechPOINTS and labelCloud save: a folder with a JSON file for each frame."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from msgspec import Struct
from msgspec.structs import astuple

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.boxes.toolkit_entries import Entry, box_values, table_of
from bevlens.metrics.readers.files.json_files import read_json
from bevlens.metrics.readers.files.text_files import files_in
from bevlens.metrics.readers.source import Source, head_of
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.files import is_there
from bevlens.metrics.runtime.memo import memoized

NAME = "SUSTechPOINTS or labelCloud"
IS_CACHED = True
SUSTECH, LABELCLOUD = "SUSTechPOINTS", "labelCloud"
_SIGNS = {
    SUSTECH: re.compile(rb'"psr"\s*:\s*\{'),
    LABELCLOUD: re.compile(rb'"objects"\s*:\s*\[\s*\{[^\]]{0,500}?"(centroid|vertices)"\s*:\s*[{\[]'),
}
_SETTINGS = "_classes.json"  # labelCloud's, among the labels
_FILES_TRIED = 200
_HALF_TURN = 3.15  # π, however it was rounded

_Point = tuple[float, float, float]


class Xyz(Struct):
    x: float
    y: float
    z: float


class Placement(Struct):
    position: Xyz
    scale: Xyz
    rotation: Xyz


class SustechBox(Struct):
    obj_type: str
    psr: Placement
    obj_id: str | int | None = None
    score: float | None = None


class SustechFrame(Struct):
    objs: list[SustechBox]


class Dimensions(Struct):
    length: float
    width: float
    height: float


class LabelCloudBox(Struct):
    name: str
    centroid: Xyz | None = None
    dimensions: Dimensions | None = None
    rotations: Xyz | None = None
    vertices: tuple[_Point, _Point, _Point, _Point, _Point, _Point, _Point, _Point] | None = None
    score: float | None = None


class LabelCloudFrame(Struct):
    objects: list[LabelCloudBox]


class LabelCloudSettings(Struct):
    format: str = ""


class _Box(NamedTuple):
    name: str
    values: tuple[float, ...]  # centre, size and yaw
    score: float | None
    track: str = ""
    is_in_radians: bool = True  # for sure


class _Files(NamedTuple):
    tool: str
    root: Path
    pattern: str  # as in `Origin`
    paths: list[Path]


def recognises(source: Source) -> bool:
    return (source.is_labels or not source.is_guess) and bool(_files(source).paths)


def files_of(source: Source) -> list[Path]:
    found = _files(source)
    return [*found.paths, *found.root.glob(_SETTINGS)]


def settings_of(source: Source) -> bool:
    """Whether the unit of the rotations is declared."""
    return "yaw_unit" in source.conventions.get("boxes", {})


def read(source: Source) -> Boxes:
    tool, root, pattern, paths = _files(source)
    parse = _sustech_boxes if tool == SUSTECH else _labelcloud_boxes
    by_frame = [parse(path) for path in progress.track(paths, len(paths), f"Reading {root.name}")]
    entries = []
    for path, boxes in zip(paths, by_frame, strict=True):
        score = 1 if source.is_labels else np.array([box.score for box in boxes])
        names, values = [box.name.strip() for box in boxes], box_values([box.values for box in boxes], score)
        entries.append(Entry(path.stem, names, values, scene=path.parents[1].name if "{scene}" in pattern else ""))
    table = table_of(entries, Origin(root, tool, "boxes", lists_frames=True, file_pattern=pattern), "ego")
    for row in np.flatnonzero(table.is_class(""))[:1]:
        raise table.error(row, "obj_type" if tool == SUSTECH else "name", "the box has no class.")
    unsure = np.array([not box.is_in_radians for boxes in by_frame for box in boxes], bool)
    if table.yaw[unsure].any() and not settings_of(source):
        table.yaw[unsure], warnings = _in_radians(table.yaw[unsure], root)
        table = replace(table, origin=replace(table.origin, warnings=warnings))
    tracks = [box.track for boxes in by_frame for box in boxes]
    return replace(table, extra={"track": pd.Categorical(tracks)}) if any(tracks) else table


def _sustech_boxes(path: Path) -> list[_Box]:
    content: list[SustechBox] | SustechFrame = read_json(path, list[SustechBox] | SustechFrame)  # type: ignore[arg-type]
    return [
        _Box(
            box.obj_type,
            (*astuple(box.psr.position), *astuple(box.psr.scale), box.psr.rotation.z),
            box.score,
            "" if box.obj_id is None else str(box.obj_id),
        )
        for box in (content if isinstance(content, list) else content.objs)
    ]


def _labelcloud_boxes(path: Path) -> list[_Box]:
    found = []
    for row, box in enumerate(read_json(path, LabelCloudFrame).objects, 1):
        if box.centroid and box.dimensions and box.rotations:
            values = (*astuple(box.centroid), *astuple(box.dimensions), box.rotations.z)
            found.append(_Box(box.name, values, box.score, is_in_radians=False))
        elif box.vertices:
            corners = np.array(box.vertices)
            edges = corners[[3, 1, 4]] - corners[0]  # along the length, the width and the height
            yaw = np.arctan2(edges[0, 1], edges[0, 0])
            found.append(_Box(box.name, (*corners.mean(axis=0), *np.linalg.norm(edges, axis=1), yaw), box.score))
        else:
            raise InputError("a box needs centroid, dimensions and rotations, or vertices.", path, row=row)
    return found


def _in_radians(yaw: Floats, folder: Path) -> tuple[Floats, tuple[str, ...]]:
    """labelCloud writes degrees from 0 to 360, or radians within ±π, under the same key."""
    if np.abs(yaw).max() > _HALF_TURN:
        return np.radians(yaw), ()
    settings = folder / _SETTINGS
    export = read_json(settings, LabelCloudSettings).format if is_there(settings) else ""
    if (yaw < 0).any() or export == "centroid_rel":
        return yaw, ()
    if export == "centroid_abs":
        return np.radians(yaw), ()
    warning = (
        f"Every rotation in {folder.name} lies between 0 and π, and was read as radians. "
        'If they are degrees, declare conventions.boxes.yaw_unit = "degrees".'
    )
    return yaw, (warning,)


@memoized()
def _files(source: Source) -> _Files:
    """The folder of labels itself, the folder of one scene, or SUSTechPOINTS' folder of scenes."""
    path = source.path
    places = [(folder, "{frame}.json", [folder]) for folder in (path, path / "label", path / "labels")]
    for root, pattern, folders in (*places, (path, "{scene}/label/{frame}.json", sorted(path.glob("*/label")))):
        paths = [file for folder in folders for file in files_in(folder, ".json") if file.name != _SETTINGS]
        if tool := _tool_of(paths):
            return _Files(tool, root, pattern, paths)
    return _Files("", path, "", [])


def _tool_of(paths: list[Path]) -> str | None:
    """By the first file that holds more than an empty list."""
    for path in paths[:_FILES_TRIED]:
        head = head_of(path)
        if tool := next((tool for tool, sign in _SIGNS.items() if sign.search(head)), None):
            return tool
        if not re.search(rb"\[\s*\]", head[:2000]):
            break
    return None

"""A map of the whole world, without frames, cut to a window around the vehicle in each frame."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated

import msgspec
import numpy as np

from bevlens.metrics.data.arrays import Bools, Ints
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.polylines import Polylines, Vertices, spans_of
from bevlens.metrics.data.poses import inverted, transformed
from bevlens.metrics.data.table import Table
from bevlens.metrics.readers.files.geometries import Geometries, single_parts
from bevlens.metrics.runtime.errors import InputError

STATIC = "static map"  # in the context of lines that have no frames yet
_PLACES = ("map", "location", "city", "town")
_Edge = Annotated[float, msgspec.Meta(ge=-1e4, le=1e4)]


class Window(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """In metres, in the ego frame. The default is that of MapTR and its successors."""

    x: tuple[_Edge, _Edge] = (-30.0, 30.0)
    y: tuple[_Edge, _Edge] = (-15.0, 15.0)

    def __post_init__(self) -> None:
        if self.x[0] >= self.x[1] or self.y[0] >= self.y[1]:
            raise ValueError("each range runs from low to high")


def with_window(lines: Polylines, declared: Mapping[str, object]) -> Polylines:
    """Marks lines as a static map."""
    try:
        window = msgspec.convert(declared.get("window", {}), Window)
    except msgspec.ValidationError as error:
        problem = f"{error}. Write it as {{ x = [-30, 30], y = [-15, 15] }}.".replace("$.", "")
        raise InputError(problem, lines.origin.path, field="conventions.polylines.window") from None
    return replace(lines, context={**lines.context, STATIC: window})


def cut_to_frames(labels: Mapping[str, Table], listed: Frames | None) -> dict[str, Table]:
    """The labels, with any static map cut by the poses in the table of frames, or else in the other labels."""
    lines = labels.get("polylines")
    if not isinstance(lines, Polylines) or STATIC not in lines.context:
        return dict(labels)
    known: Sequence[Frames | None] = [listed, *(table.frames for table in labels.values())]
    frames = next((each for each in known if each is not None and each.world_from_ego is not None), None)
    if frames is None:
        raise InputError(
            'this column is missing. If it has another name, put columns = { frame = "..." } under [labels] in '
            'bevlens.toml. If this is one map in the world frame, put frames = "frames.csv" there: a table with '
            "frame, ego_x, ego_y and ego_yaw.",
            lines.origin.path,
            field="frame",
        )
    return {**labels, "polylines": _cut(lines, frames if listed is None else frames.described_by(listed))}


def _cut(lines: Polylines, frames: Frames) -> Polylines:
    import shapely

    window, poses = lines.context[STATIC], frames.world_from_ego
    assert poses is not None
    counts = lines.point_counts
    lines.require(counts > 1, counts, "points", "a line of two points or more")
    world = np.asarray(shapely.linestrings(lines.vertices.xyz, indices=np.repeat(np.arange(len(lines)), counts)))
    box = shapely.box(window.x[0], window.y[0], window.x[1], window.y[1])
    # Seen from above, so that a map without heights lands where one with heights does.
    flat = np.tile(np.eye(4), (len(poses), 1, 1))
    yaw = np.arctan2(poses[:, 1, 0], poses[:, 0, 0])
    flat[:, :2, :2] = np.column_stack([np.cos(yaw), -np.sin(yaw), np.sin(yaw), np.cos(yaw)]).reshape(-1, 2, 2)
    flat[:, :3, 3] = poses[:, :3, 3]
    corners = shapely.get_coordinates(box)
    placed = transformed(flat, np.repeat(np.arange(len(flat)), len(corners)), np.tile(corners, (len(flat), 1)), True)
    windows = np.asarray(shapely.polygons(placed.reshape(len(flat), -1, 2)))

    frame, line = shapely.STRtree(world).query(windows, "intersects")
    order = np.lexsort((line, frame))
    order = order[_same_place(lines, frames, line[order], frame[order])]
    frame, line = frame[order], line[order]
    pieces, pair = _pieces(world[line], windows[frame])
    if not len(pieces):
        problem = "has no frame column, and as one map in the world frame it lies nowhere near the ego poses."
        raise InputError(problem, lines.origin.path)
    points, piece = shapely.get_coordinates(pieces, include_z=lines.vertices.xyz.shape[1] == 3, return_index=True)
    unseen = len(lines) - len(np.unique(line[pair]))
    said = (
        f"{lines.origin.path.name} has no frame column, so it is read as one map in the world frame. Each frame gets "
        f"its part within x {list(window.x)} and y {list(window.y)} m; conventions.polylines.window sets that."
    )
    left_out = {**lines.origin.left_out, **({"outside every frame's window": unseen} if unseen else {})}
    return replace(
        lines[line[pair]],
        origin=replace(lines.origin, lists_frames=True, warnings=(*lines.origin.warnings, said), left_out=left_out),
        frames=frames,
        frame=frame[pair].astype(np.int32),
        vertices=Vertices(transformed(inverted(flat), frame[pair][piece], points, True)),
        span=spans_of(shapely.get_num_coordinates(pieces)),
        context={},
    )


def _pieces(lines: Geometries, windows: Geometries) -> tuple[Geometries, Ints]:
    """The parts of each line in its window, in the line's direction, and the position of each one's line."""
    import shapely

    cut = lines.copy()
    crosses = ~shapely.covers(windows, lines)
    # A ring is also cut where it starts. Merging joins those two pieces again.
    cut[crosses] = shapely.line_merge(shapely.intersection(lines[crosses], windows[crosses]), directed=True)
    pieces, owner = single_parts(cut)
    has_length = shapely.length(pieces) > 0
    return pieces[has_length], owner[has_length]


def _same_place(lines: Polylines, frames: Frames, line: Ints, frame: Ints) -> Bools:
    """Maps of several places share their coordinates, and a column on both sides tells them apart."""
    same = np.ones(len(line), bool)
    if lines.frames.has_scenes and frames.has_scenes:
        same &= lines.frames.scene[lines.frame[line]] == frames.scene[frame]
    for name in (name for name in _PLACES if name in lines.extra):
        if name in frames.extra:
            same &= np.asarray(lines.extra[name]).astype(str)[line] == frames.extra[name].astype(str)[frame]
        elif len(set(lines.extra[name])) > 1:
            problem = "tells several maps apart, so the table of frames needs this column too."
            raise InputError(problem, lines.origin.path, field=name)
    return same

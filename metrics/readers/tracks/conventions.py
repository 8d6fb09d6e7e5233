"""Conventions that a user declares for a file of tracks."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Literal

import msgspec
import numpy as np

from bevlens.metrics.data.tracks import FOOT_M, Tracks
from bevlens.metrics.readers import frame_arrays
from bevlens.metrics.readers.conventions import AS_READ, AsRead
from bevlens.metrics.readers.images.columns import BoxFormat, corners_and_area
from bevlens.metrics.runtime.errors import InputError

_Offset = Annotated[int, msgspec.Meta(ge=-(10**9), le=10**9)]


class TrackConventions(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    frame_offset: _Offset = 0  # added to each frame's number
    lane_offset: _Offset = 0
    unit: Literal["feet", "metres", "meters"] = "feet"
    box_format: BoxFormat = "xywh"


def with_track_conventions(tracks: Tracks, declared: Mapping[str, object]) -> Tracks:
    def error(problem: str) -> InputError:
        choices = f"These tracks take {', '.join(applicable(tracks))}."
        return InputError(f"{problem}. {choices}", tracks.origin.path, field="conventions.tracks")

    try:
        msgspec.convert(declared, TrackConventions)
    except msgspec.ValidationError as problem:
        raise error(str(problem).replace("$.", "")) from None
    if len(tracks) and (idle := [key for key in declared if key not in applicable(tracks)]):
        raise error(f"{idle[0]} does not apply")
    if _format_as_read(tracks) != "xywh":
        declared = {"box_format": _format_as_read(tracks), **declared}
    return replace(converted(tracks, declared), context={**tracks.context, AS_READ: AsRead(tracks, declared)})


def applicable(tracks: Tracks) -> list[str]:
    """The conventions that would change these tracks."""
    if tracks.along_m is None:
        return ["box_format", *(["frame_offset"] if all(map(str.isdecimal, tracks.frames.ids)) else [])]
    return ["unit", *(["lane_offset"] if tracks.lane is not None else []), "frame_offset"]


def _format_as_read(tracks: Tracks) -> BoxFormat:
    return "xyxy" if tracks.origin.format == frame_arrays.NAME else "xywh"


def converted(tracks: Tracks, declared: Mapping[str, object]) -> Tracks:
    """Under conventions that are known to be valid."""
    given = msgspec.convert(declared, TrackConventions)
    if given.unit != "feet" and tracks.along_m is not None:
        corners = None if tracks.corners is None else tracks.corners / FOOT_M
        tracks = replace(tracks, along_m=tracks.along_m / FOOT_M, corners=corners)
    if given.lane_offset and tracks.lane is not None:
        lanes = tuple(lane_name(int(name.rpartition(" ")[2]) + given.lane_offset) for name in tracks.classes)
        tracks = replace(tracks, lane=tracks.lane + given.lane_offset, classes=lanes)
    if given.box_format != _format_as_read(tracks) and (written := tracks.corners) is not None:
        if _format_as_read(tracks) == "xywh":
            written = np.column_stack([written[:, :2], written[:, 2:] - written[:, :2]])
        tracks = replace(tracks, corners=corners_and_area(written, given.box_format)[0])
    if given.frame_offset:
        ids = np.array([str(int(number) + given.frame_offset) for number in tracks.frames.ids], object)
        tracks = replace(tracks, frames=replace(tracks.frames, ids=ids))
    return tracks


def lane_name(number: int) -> str:
    return f"lane {number}"

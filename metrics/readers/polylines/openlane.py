"""OpenLane-V2 centrelines: its pickles, or the same content as JSON with each key joined by "/"."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Raw, Struct

from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.polylines import Polylines
from bevlens.metrics.readers.files.json_files import Key, Number, decode, read_json
from bevlens.metrics.readers.files.pickles import is_pickle, unpickled
from bevlens.metrics.readers.polylines.line_lists import LineLists, Points, converted, entry, frames_in
from bevlens.metrics.readers.source import Source, check_side, claims
from bevlens.metrics.runtime import progress

NAME = "OpenLane-V2"
IS_CACHED = True
CLASS = "centerline"
_LANES = "lane_centerline"
_JSON_LANES = re.compile(rb'"lane_centerline"\s*:\s*\[')


class Submission(Struct):
    results: dict[Key, Raw]


class Label(Struct, gc=False):
    points: Points


class Prediction(Label, gc=False):
    confidence: Number


def recognises(source: Source) -> bool:
    if is_pickle(source):
        has_lanes = _LANES.encode() in source.head
    else:
        # In a folder that holds both forms, the pickle is the one to read.
        is_copy = source.is_guess and source.path.with_suffix(".pkl").exists()
        has_lanes = not is_copy and bool(_JSON_LANES.search(source.head))
    return has_lanes and claims(
        source, holds_labels=_holds_labels(source), holds_predictions=b"predictions" in source.head
    )


def read(source: Source) -> Polylines:
    check_side(source, holds_labels=_holds_labels(source))
    path = source.path
    kind: Any = list[Label] if source.is_labels else list[Prediction]
    lines = LineLists(path, "points", keeps_z=True)
    for key, part in _frames(source):
        *_, segment, timestamp = "", *key.split("/")
        for name in ("annotation" if source.is_labels else "predictions", _LANES):
            holder = decode(part, dict[str, Raw], path, frame=timestamp) if isinstance(part, Raw) else part
            part = entry(holder, name, path, timestamp)
        lanes: list[Label] = converted(part, kind, path, timestamp)
        scores = [getattr(lane, "confidence", 1.0) for lane in lanes]
        lines.add(timestamp, [lane.points for lane in lanes], [CLASS] * len(lanes), scores, segment)
    origin = Origin(path, NAME, "polylines", "openlane", lists_frames=True, field_names={"score": "confidence"})
    return lines.table(origin, [CLASS])


def _holds_labels(source: Source) -> bool:
    return b"annotation" in source.head and b"predictions" not in source.head


def _frames(source: Source) -> Iterator[tuple[str, Any]]:
    """Each frame's split/segment/timestamp, and what the file holds for it."""
    path = source.path
    if is_pickle(source):
        held = frames_in(unpickled(source) if source.is_labels else entry(unpickled(source), "results", path), path)
        frames = [("/".join(map(str, key)) if isinstance(key, tuple) else str(key), part) for key, part in held.items()]
    else:
        texts = read_json(path, dict[Key, Raw]) if source.is_labels else read_json(path, Submission).results
        frames = [(key.name, text) for key, text in texts.items()]
    return progress.track(frames, len(frames), f"Reading {path.name}")

"""OpenLane-V2 centrelines: its pickles, or the same content as JSON with each key joined by "/"."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Raw, Struct

from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.polylines import Polylines
from bevlens.metrics.readers.files.json_files import Number, decode
from bevlens.metrics.readers.files.pickles import is_pickle
from bevlens.metrics.readers.polylines.line_lists import FrameLines, Points, converted, entry, keyed_frames, table_of
from bevlens.metrics.readers.source import Source, check_side, claims

NAME = "OpenLane-V2"
IS_CACHED = True
CLASS = "centerline"
_LANES = "lane_centerline"
_JSON_LANES = re.compile(rb'"lane_centerline"\s*:\s*\[')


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
    holds_predictions = b"predictions" in source.head
    return has_lanes and claims(source, holds_labels=_holds_labels(source), holds_predictions=holds_predictions)


def read(source: Source) -> Polylines:
    check_side(source, holds_labels=_holds_labels(source))
    origin = Origin(source.path, NAME, "polylines", "openlane", lists_frames=True, field_names={"score": "confidence"})
    return table_of(_frames(source), origin, [CLASS], keeps_z=True)


def _holds_labels(source: Source) -> bool:
    return b"annotation" in source.head and b"predictions" not in source.head


def _frames(source: Source) -> Iterator[FrameLines]:
    """A frame's key is split/segment/timestamp."""
    path, kind = source.path, list[Label] if source.is_labels else list[Prediction]
    for key, part in keyed_frames(source, None if source.is_labels else "results"):
        *_, segment, timestamp = "", *key.split("/")
        for name in ("annotation" if source.is_labels else "predictions", _LANES):
            holder = decode(part, dict[str, Raw], path, frame=timestamp) if isinstance(part, Raw) else part
            part = entry(holder, name, path, timestamp)
        lanes: Sequence[Label] = converted(part, kind, path, timestamp)
        scores = [getattr(lane, "confidence", 1.0) for lane in lanes]
        yield FrameLines(timestamp, [lane.points for lane in lanes], [CLASS] * len(lanes), scores, segment)

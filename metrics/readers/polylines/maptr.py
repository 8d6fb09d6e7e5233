"""MapTR's JSON files of labels and of predictions, in 2D or 3D."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from msgspec import Raw, Struct

from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.polylines import Polylines, Vertices
from bevlens.metrics.readers.conventions import CLASS_NAMES
from bevlens.metrics.readers.files.json_files import Number, decode, read_json
from bevlens.metrics.readers.polylines import line_lists
from bevlens.metrics.readers.polylines.line_lists import FrameLines, Points
from bevlens.metrics.readers.source import Source, check_side, claims
from bevlens.metrics.runtime import progress

NAME = "MapTR"
IS_CACHED = True
TURNED = "MapTR, turned from the nuScenes lidar frame so that x is forward"
CLASSES: dict[float, str] = {0: "divider", 1: "ped_crossing", 2: "boundary", 3: "centerline"}
_LABELS = re.compile(rb'"GTs"\s*:\s*\[')
_PREDICTIONS = re.compile(rb'"results"\s*:\s*\[\s*(\]|\{\s*"(sample_token|vectors)")')
FIELD_NAMES = {"points": "pts", "score": "confidence_level"}


class Sample(Struct):
    sample_token: str | int
    vectors: Raw


class Labels(Struct):
    GTs: list[Sample]


class Predictions(Struct):
    results: list[Sample]


class Label(Struct, gc=False):
    pts: Points
    type: float


class Prediction(Label, gc=False):
    confidence_level: Number


def recognises(source: Source) -> bool:
    head = source.head
    return claims(source, holds_labels=bool(_LABELS.search(head)), holds_predictions=bool(_PREDICTIONS.search(head)))


def read(source: Source) -> Polylines:
    check_side(source, holds_labels=bool(_LABELS.search(source.head)))
    origin = Origin(source.path, NAME, "polylines", "maptr", lists_frames=True, field_names=FIELD_NAMES)
    return table_of(_frames(source), origin, source)


def class_of(number: float) -> str:
    return CLASSES.get(number) or f"type {number:g}"


def frame_lines(token: str, vectors: Sequence[Label]) -> FrameLines:
    scores = [getattr(vector, "confidence_level", 1.0) for vector in vectors]
    return FrameLines(token, [vector.pts for vector in vectors], [class_of(vector.type) for vector in vectors], scores)


def table_of(frames: Iterable[FrameLines], origin: Origin, source: Source) -> Polylines:
    """Labels with x forward, or predictions on their labels' axes."""
    lines = line_lists.table_of(frames, origin, list(CLASSES.values())[:3], keeps_z=True)
    others = {name.removeprefix("type "): name for name in lines.classes if name.startswith("type ")}
    lines = replace(lines, context={CLASS_NAMES: {str(number): name for number, name in CLASSES.items()} | others})
    return _turned(lines) if source.has_labels_in(TURNED) or (source.is_labels and _is_long_in_y(lines)) else lines


def _frames(source: Source) -> Iterator[FrameLines]:
    path, kind = source.path, list[Label] if source.is_labels else list[Prediction]
    samples = read_json(path, Labels).GTs if source.is_labels else read_json(path, Predictions).results
    for sample in progress.track(samples, len(samples), f"Reading {path.name}"):
        token = str(sample.sample_token)
        yield frame_lines(token, decode(sample.vectors, kind, path, frame=token))


def _is_long_in_y(labels: Polylines) -> bool:
    """The file does not name its frame, but labels are cut to a window that is twice as long as it is wide."""
    along_x, along_y = (np.abs(labels.vertices.xyz[:, axis]).max(initial=0) for axis in range(2))
    return bool(along_y > max(1.5 * along_x, 20))


def _turned(lines: Polylines) -> Polylines:
    """The lidar's y is forward and its x is to the right. Exchanging and negating loses no digit."""
    xyz = lines.vertices.xyz.copy()
    xyz[:, 0], xyz[:, 1] = lines.vertices.xyz[:, 1], -lines.vertices.xyz[:, 0]
    return replace(lines, vertices=Vertices(xyz), origin=replace(lines.origin, format=TURNED), is_from_lidar=True)

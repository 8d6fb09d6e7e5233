"""Map lines among a toolkit's results: those that MapTR and VAD save with `--out`, and VAD's `map_results`."""

import mmap
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from msgspec import Struct

from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.polylines import Polylines
from bevlens.metrics.readers.boxes.mmdet3d import fields_of, listed_results
from bevlens.metrics.readers.files.json_files import Number
from bevlens.metrics.readers.files.pickles import is_pickle, unpickled
from bevlens.metrics.readers.polylines import maptr
from bevlens.metrics.readers.polylines.line_lists import FrameLines, Points, converted, entry, keyed_frames
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.errors import InputError

NAME = "MapTR or VAD results"
IS_CACHED = True
SHARED_TASK = "polylines"
_BY_TOKEN = re.compile(rb"map_results.{1,300}?(sample_token|vectors)", re.DOTALL)
_FIELDS = {"points": "pts_3d", "class": "labels_3d", "score": "scores_3d"}


class Sample(Struct):
    vectors: list[maptr.Prediction]


class Output(Struct):
    pts_3d: list[Points]
    labels_3d: list[float]
    scores_3d: list[Number]


def recognises(source: Source) -> bool:
    """VAD's lines follow all its boxes, so the file's head can only hint at them."""
    head = source.head
    if source.is_labels:
        return False
    if not _is_by_position(source):
        return (b"fut_traj" in head or b"map_results" in head) and _holds(source.path, _BY_TOKEN)
    if re.search(rb"(?<!map_)pts_3d", head):
        return True
    return SHARED_TASK in source.labels and _holds(source.path, re.compile(b"map_pts_3d"))


def settings_of(source: Source) -> object:
    labels = source.labels.get(SHARED_TASK)
    return None if labels is None else labels.frames.digest


def read(source: Source) -> Polylines:
    if not _is_by_position(source):
        frames = (
            maptr.frame_lines(token, converted(part, Sample, source.path, token).vectors)
            for token, part in keyed_frames(source, "map_results")
        )
        return maptr.table_of(frames, Origin(source.path, NAME, "polylines", field_names=maptr.FIELD_NAMES), source)
    origin = Origin(source.path, NAME, "polylines", field_names=_FIELDS)
    if not any(labels.origin.format.startswith(maptr.NAME) for labels in source.labels.values()):
        origin = replace(origin, warnings=("These lines name no frames, so they were paired in the labels' order.",))
    return maptr.table_of(_by_position(source), origin, source)


def _is_by_position(source: Source) -> bool:
    return is_pickle(source) and b"scores_3d" in source.head


def _holds(path: Path, sign: re.Pattern[bytes]) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return sign.search(content) is not None


def _by_position(source: Source) -> Iterator[FrameLines]:
    """MapTR writes its labels in the order of the test, so a position is all that it pairs them by."""
    path, labels, results = source.path, source.labels.get(SHARED_TASK), listed_results(unpickled(source))
    if not isinstance(results, list) or not all(isinstance(result, dict) for result in results):
        raise InputError("this pickle holds no list of frames.", path)
    if labels is None or len(labels.frames) != len(results):
        problem = f"these {len(results):,} results name no frames, so they need polylines of as many frames as labels."
        raise InputError(f"{problem} Give the file of labels that the same test wrote (`map_ann_file`).", path)
    for token, result in progress.track(zip(labels.frames.ids, results, strict=True), len(results), "Reading lines"):
        fields = fields_of(result)
        prefix = "map_" if isinstance(fields, dict) and "map_pts_3d" in fields else ""
        own = {name: entry(fields, prefix + name, path, token) for name in _FIELDS.values()}
        found = converted(own, Output, path, token)
        yield FrameLines(token, found.pts_3d, list(map(maptr.class_of, found.labels_3d)), found.scores_3d)

"""Map lines among a toolkit's results: those that MapTR and VAD save with `--out`, and VAD's `map_results`."""

import mmap
import re
from dataclasses import replace
from pathlib import Path

from msgspec import Raw, Struct

from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.polylines import Polylines
from bevlens.metrics.readers.boxes.mmdet3d import fields_of, listed_results
from bevlens.metrics.readers.files.json_files import Key, Number, read_json
from bevlens.metrics.readers.files.pickles import is_pickle, unpickled
from bevlens.metrics.readers.polylines import maptr
from bevlens.metrics.readers.polylines.line_lists import LineLists, Points, converted, entry, frames_in
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.errors import InputError

NAME = "MapTR or VAD results"
IS_CACHED = True
SHARED_TASK = "polylines"
_BY_TOKEN = re.compile(rb"map_results.{1,300}?(sample_token|vectors)", re.DOTALL)
_FIELDS = ("pts_3d", "labels_3d", "scores_3d")


class Submission(Struct):
    map_results: dict[Key, Raw]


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
    lines = _by_position(source) if _is_by_position(source) else _by_token(source)
    return maptr.on_axes_of_labels(lines, source)


def _is_by_position(source: Source) -> bool:
    return is_pickle(source) and b"scores_3d" in source.head


def _holds(path: Path, sign: re.Pattern[bytes]) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return sign.search(content) is not None


def _by_token(source: Source) -> Polylines:
    path = source.path
    if is_pickle(source):
        listed = frames_in(entry(unpickled(source), "map_results", path), path)
        samples = [(str(token), part) for token, part in listed.items()]
    else:
        samples = [(key.name, part) for key, part in read_json(path, Submission).map_results.items()]
    lines = LineLists(path, "pts", keeps_z=True)
    for token, part in progress.track(samples, len(samples), f"Reading {path.name}"):
        maptr.add_vectors(lines, token, converted(part, Sample, path, token).vectors)
    return maptr.table_of(lines, Origin(path, NAME, "polylines", field_names=maptr.FIELD_NAMES))


def _by_position(source: Source) -> Polylines:
    """MapTR writes its labels in the order of the test, so a position is all that it pairs them by."""
    path, labels, results = source.path, source.labels.get(SHARED_TASK), listed_results(unpickled(source))
    if not isinstance(results, list) or not all(isinstance(result, dict) for result in results):
        raise InputError("this pickle holds no list of frames.", path)
    if labels is None or len(labels.frames) != len(results):
        problem = f"these {len(results):,} results name no frames, so they need polylines of as many frames as labels."
        raise InputError(f"{problem} Give the file of labels that the same test wrote (`map_ann_file`).", path)
    lines = LineLists(path, "pts_3d", keeps_z=True)
    for token, result in progress.track(zip(labels.frames.ids, results, strict=True), len(results), "Reading lines"):
        fields = fields_of(result)
        prefix = "map_" if isinstance(fields, dict) and "map_pts_3d" in fields else ""
        found = converted({name: entry(fields, prefix + name, path, token) for name in _FIELDS}, Output, path, token)
        if not len(found.pts_3d) == len(found.labels_3d) == len(found.scores_3d):
            raise InputError("its points, labels and scores differ in length.", path, frame=token)
        lines.add(token, found.pts_3d, map(maptr.class_of, found.labels_3d), found.scores_3d)
    origin = Origin(path, NAME, "polylines", field_names={"points": "pts_3d", "score": "scores_3d"})
    if not labels.origin.format.startswith(maptr.NAME):
        origin = replace(origin, warnings=("These lines name no frames, so they were paired in the labels' order.",))
    return maptr.table_of(lines, origin)

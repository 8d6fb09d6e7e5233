"""The files of StreamMapNet and of the CVPR 2023 HD map challenge. Only x and y are read."""

import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Raw, Struct

from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.polylines import Polylines
from bevlens.metrics.readers.files.json_files import Key, Number, decode, read_json
from bevlens.metrics.readers.files.pickles import is_pickle, unpickled
from bevlens.metrics.readers.polylines.line_lists import LineLists, Points, converted, entry, frames_in
from bevlens.metrics.readers.source import Source, check_side, claims
from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.errors import InputError

NAME = "StreamMapNet or HD map challenge"
IS_CACHED = True
CLASSES = ("ped_crossing", "divider", "boundary")  # by id; MapTR has the first two the other way round
_BY_ID: dict[float, str] = dict(enumerate(CLASSES))
_SUBMISSION = re.compile(rb'"results"\s*:\s*\{\s*"[^"]*"\s*:\s*\{\s*"(vectors|scores|labels|prop)"')
_ANNOTATIONS = re.compile(rb'"annotation"\s*:\s*\{\s*(\}|"(ped_crossing|divider|boundary)")')
# The cached labels hold no word to know them by. This is how `{"token": {0: [` is pickled.
_CACHED_LABELS = re.compile(
    rb"\x80.(\x95.{8})?\}(\x94|q.)\(?(\x8c.|X.{4})[ -~]+(\x94|q.)\}(\x94|q.)\(?K[\x00-\x02]\]", re.DOTALL
)


class Submission(Struct):
    results: dict[Key, Raw]


class Predicted(Struct):
    vectors: list[Points]
    scores: list[Number]
    labels: list[float]


class Annotated(Struct):
    timestamp: str | int
    annotation: dict[str, Raw]


def recognises(source: Source) -> bool:
    head = source.head
    pickled_submission = is_pickle(source) and b"results" in head and b"vectors" in head and b"map_results" not in head
    holds_predictions = pickled_submission or bool(_SUBMISSION.search(head))
    return claims(source, holds_labels=_holds_labels(source), holds_predictions=holds_predictions)


def read(source: Source) -> Polylines:
    check_side(source, holds_labels=_holds_labels(source))
    if not source.is_labels:
        return _submission(source)
    return _cached_labels(source) if is_pickle(source) else _annotations(source.path)


def _holds_labels(source: Source) -> bool:
    return bool(_CACHED_LABELS.match(source.head) if is_pickle(source) else _ANNOTATIONS.search(source.head))


def _submission(source: Source) -> Polylines:
    path = source.path
    if is_pickle(source):
        results = [(str(key), part) for key, part in frames_in(entry(unpickled(source), "results", path), path).items()]
    else:
        results = [(key.name, part) for key, part in read_json(path, Submission).results.items()]
    lines = LineLists(path, "vectors", keeps_z=False)
    for token, part in progress.track(results, len(results), f"Reading {path.name}"):
        found = converted(part, Predicted, path, token)
        for field, values in (("scores", found.scores), ("labels", found.labels)):
            if len(values) != len(found.vectors):
                problem = f"has {len(values)} entries for {len(found.vectors)} vectors."
                raise InputError(problem, path, frame=token, field=field)
        lines.add(token, found.vectors, _class_names(found.labels, path, token), found.scores)
    field_names = {"points": "vectors", "score": "scores"}
    return lines.table(Origin(path, f"{NAME} submission", "polylines", field_names=field_names), CLASSES)


def _annotations(path: Path) -> Polylines:
    lines = LineLists(path, "annotation", keeps_z=False)
    for segment, frames in read_json(path, dict[Key, Raw]).items():
        for frame in decode(frames, list[Annotated], path, frame=segment.name):
            token = str(frame.timestamp)
            found = [
                (name, line)
                for name, text in frame.annotation.items()
                for line in decode(text, list[Points], path, frame=token)
            ]
            lines.add(token, [line for _, line in found], [name for name, _ in found], [1.0] * len(found), segment.name)
    field_names = {"points": "annotation"}
    origin = Origin(path, "HD map challenge labels", "polylines", "hdmap", lists_frames=True, field_names=field_names)
    return lines.table(origin, CLASSES)


def _cached_labels(source: Source) -> Polylines:
    path = source.path
    lines = LineLists(path, "points", keeps_z=False)
    for key, part in frames_in(unpickled(source), path).items():
        by_id = converted(part, dict[int, list[Points]], path, str(key))
        ids = [class_id for class_id, of_class in by_id.items() for _ in of_class]
        found = [line for of_class in by_id.values() for line in of_class]
        lines.add(str(key), found, _class_names(ids, path, str(key)), [1.0] * len(found))
    return lines.table(Origin(path, "StreamMapNet labels", "polylines", "streammapnet", lists_frames=True), CLASSES)


def _class_names(ids: Sequence[float], path: Path, frame: str) -> list[str]:
    try:
        return [_BY_ID[class_id] for class_id in ids]
    except KeyError as error:
        problem = f"found {error.args[0]:g}; it must be 0 (ped_crossing), 1 (divider) or 2 (boundary)."
        raise InputError(problem, path, frame=frame, row=ids.index(error.args[0]) + 1, field="labels") from None

"""The files of StreamMapNet and of the CVPR 2023 HD map challenge. Only x and y are read."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from msgspec import Raw, Struct

from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.polylines import Polylines
from bevlens.metrics.readers.files.json_files import Number, decode
from bevlens.metrics.readers.files.pickles import is_pickle
from bevlens.metrics.readers.polylines.line_lists import FrameLines, Points, converted, keyed_frames, table_of
from bevlens.metrics.readers.source import Source, check_side, claims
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
    path = source.path
    if not source.is_labels:
        field_names = {"points": "vectors", "score": "scores", "class": "labels"}
        frames, origin = _submission(source), Origin(path, f"{NAME} submission", "polylines", field_names=field_names)
    elif is_pickle(source):
        frames, origin = _cached_labels(source), Origin(path, "StreamMapNet labels", "polylines", "streammapnet", True)
    else:
        origin = Origin(
            path, "HD map challenge labels", "polylines", "hdmap", True, field_names={"points": "annotation"}
        )
        frames = _annotations(source)
    return table_of(frames, origin, CLASSES, keeps_z=False)


def _holds_labels(source: Source) -> bool:
    return bool(_CACHED_LABELS.match(source.head) if is_pickle(source) else _ANNOTATIONS.search(source.head))


def _submission(source: Source) -> Iterator[FrameLines]:
    for token, part in keyed_frames(source, "results"):
        found = converted(part, Predicted, source.path, token)
        yield FrameLines(token, found.vectors, _class_names(found.labels, source.path, token), found.scores)


def _annotations(source: Source) -> Iterator[FrameLines]:
    for segment, part in keyed_frames(source):
        for frame in converted(part, list[Annotated], source.path, segment):
            token, texts = str(frame.timestamp), frame.annotation.items()
            by_class = {name: decode(text, list[Points], source.path, frame=token) for name, text in texts}
            names = [name for name, lines in by_class.items() for _ in lines]
            yield FrameLines(token, list(chain(*by_class.values())), names, scene=segment)


def _cached_labels(source: Source) -> Iterator[FrameLines]:
    for token, part in keyed_frames(source):
        by_id = converted(part, dict[int, list[Points]], source.path, token)
        ids = [class_id for class_id, lines in by_id.items() for _ in lines]
        yield FrameLines(token, list(chain(*by_id.values())), _class_names(ids, source.path, token))


def _class_names(ids: Sequence[float], path: Path, frame: str) -> list[str]:
    try:
        return [_BY_ID[class_id] for class_id in ids]
    except KeyError as error:
        problem = f"found {error.args[0]:g}; it must be 0 (ped_crossing), 1 (divider) or 2 (boundary)."
        raise InputError(problem, path, frame=frame, row=ids.index(error.args[0]) + 1, field="labels") from None

"""The boxes of a nuScenes submission as its JSON has them. Worker processes import this, so it stays light."""

import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Generic, TypeVar

from msgspec import Raw, Struct, field

from bevlens.metrics.readers.files.json_files import Key, Number, decode, decode_document, list_of, read_json
from bevlens.metrics.readers.json_blocks import Decoding, Fields, Layout
from bevlens.metrics.runtime.errors import InputError

# A block ends with an empty sample without a name, to show that the cut lay among the results.
SAMPLES = Layout(
    re.compile(
        rb'\}\s*\]\s*,(?=\s*"[^"]*"\s*:\s*\[\s*\{\s*"(sample_token|translation|size|rotation|attribute_name|detection_|tracking_))'
    ),
    closing=b'}], "": []}}',
    opening=b'{"results": {',
)

Listed = TypeVar("Listed")


class Submission(Struct, Generic[Listed]):
    results: dict[Key, Listed]


class Box(Struct, gc=False, kw_only=True):
    translation: tuple[Number, Number, Number]
    size: tuple[Number, Number, Number]
    rotation: tuple[Number, Number, Number, Number]
    velocity: tuple[Number, Number] = (None, None)


class Detection(Box, gc=False, kw_only=True):
    name: str = field(name="detection_name")
    score: Number = field(name="detection_score")
    attribute: str = field(name="attribute_name", default="")


class TrackedBox(Box, gc=False, kw_only=True):
    name: str = field(name="tracking_name")
    score: Number = field(name="tracking_score")
    track: str | int = field(name="tracking_id")


class TrackedDetection(Detection, gc=False, kw_only=True):
    """As UniAD writes it, for both benchmarks."""

    track: str | int = field(name="tracking_id")
    tracking_name: str
    tracking_score: Number


class LyftBox(Box, gc=False, kw_only=True):
    name: str
    score: Number


def decoding_of(path: Path, kind: type[Box]) -> Decoding:
    return Decoding(path, kind, SAMPLES, _block_fields)


def submitted_fields(path: Path, kind: type[Box]) -> Fields:
    """The groups are the samples."""
    try:
        return decoding_of(path, kind).fields()
    except InputError:  # a cut in the wrong place; or a fault, which is then named by its sample
        texts = read_json(path, Submission[Raw]).results.items()
        samples = ((token.name, decode(text, list_of(kind), path, frame=token.name)) for token, text in texts)
        return sample_fields(samples, kind)


def sample_fields(samples: Iterable[tuple[str, list[Box]]], kind: type[Box]) -> Fields:
    return Fields.joined((Fields.of(boxes, kind, [(token, len(boxes))]) for token, boxes in samples), kind)


def _block_fields(block: bytes, kind: type[Struct], path: Path) -> Fields:
    samples = decode_document(block, Submission[list[kind]], path).results  # type: ignore[valid-type]
    groups = [(token.name, len(boxes)) for token, boxes in samples.items()]
    if block.endswith(SAMPLES.closing) and (not groups or groups.pop() != ("", 0)):
        raise InputError("was cut outside its results.", path)
    return Fields.of(list(chain.from_iterable(samples.values())), kind, groups)

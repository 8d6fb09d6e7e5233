"""What a file or folder that no reader takes seems to be, and how to bring its content in all the same."""

import re
from collections import Counter

from bevlens.metrics.readers.files.bare_sheets import is_oriented_box
from bevlens.metrics.readers.files.pickles import is_pickle
from bevlens.metrics.readers.grids.folders import some_children
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.errors import some_of

_BY_START = {
    b"PK\x03\x04": "a zip archive, such as a spreadsheet or a model's checkpoint",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"\x89HDF": "an HDF5 file",
    b"\x93NUMPY": "one numpy array; grids go in a folder, with a file for each frame",
    b"SQLite format": "an SQLite database",
    b"ARROW1": "a Feather table; save it as Parquet",
    b"#ROSBAG": "a ROS bag",
    b"\x89MCAP": "an MCAP recording",
    b"\xff\xd8\xff": "a JPEG picture",
    b"\x89PNG": "a PNG picture",
    b"\xff\xfe": "text in UTF-16; save it as UTF-8",
}


def what_it_seems(source: Source) -> str:
    """To follow "It seems to be"."""
    if not source.path.is_dir():
        return _file(source)
    children = sorted(some_children(source.path, 200))
    files = [child for child in children if child.is_file()]
    if not children:
        return "an empty folder"
    if not files:
        return f"a folder of folders ({some_of([child.name for child in children], 3)})"
    suffix = Counter(file.suffix for file in files).most_common(1)[0][0]
    example = max((file for file in files if file.suffix == suffix), key=lambda file: file.stat().st_size > 0)
    return f"a folder of {suffix or 'other'} files. {example.name} is {_file(Source(example, source.is_labels))}"


def plain_route(source: Source) -> str:
    score = "" if source.is_labels else ", score"
    return (
        f"Any data can be given as a CSV or Parquet table with a row per object: frame, class, x, y, length, width, "
        f"yaw{score} for 3D boxes, or frame, class, geometry{score} for lines. Image boxes can be given as COCO JSON, "
        "and grids as a folder of <frame>.npy."
    )


def _file(source: Source) -> str:
    if kind := next((kind for start, kind in _BY_START.items() if source.head.startswith(start)), None):
        return kind
    if is_pickle(source):
        return "a pickle in a layout that bevlens does not know"
    if b"\0" in source.head:
        return "binary data"
    text = source.head.decode("utf-8-sig", "replace").strip()
    if not text:
        return "empty"
    if text[0] in "[{":
        keys = list(dict.fromkeys(re.findall(r'"([^"\n]{1,40})"\s*:', text)))
        return f"JSON with the keys {some_of(keys, 8)}" if keys else "a JSON list"
    if tag := re.match(r"(?:<[?!][^>]*>\s*)*<([\w:-]{1,40})", text):
        return f"XML with the root <{tag[1]}>"
    lines = text.splitlines()[:5]
    if any(is_oriented_box(line.replace(",", " ").split()) for line in lines):
        return "text with four corners a line, as DOTA writes oriented image boxes, which bevlens does not score"
    return f"text that starts with {lines[0][:60]!r}"

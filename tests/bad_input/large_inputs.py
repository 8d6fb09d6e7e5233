"""Small files that ask for much. As a program, this scores each under a cap on memory and prints the outcomes."""

import io
import json
import resource
import struct
import tempfile
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
from small_sets import KITTI, OWN_SETS, as_bytes, both, saved, written

from bevlens.metrics.evaluation import evaluate
from bevlens.metrics.runtime.errors import InputError

MEMORY_BYTES = 2 * 2**30
DEPTH = 100_000
PNG = OWN_SETS["label_maps"]["labels/a.png"]


def boxes(frames, classes, x=0.0):
    sizes = {"length": 4.0, "width": 2.0, "yaw": 0.0, "score": 0.5}
    table = pd.DataFrame({"frame": frames, "class": classes, "x": x, "y": 0.0, **sizes})
    return both(".parquet", written(table.to_parquet))


def line(geometry):
    return both(
        ".parquet",
        written(pd.DataFrame([{"frame": 1, "class": "divider", "geometry": geometry, "score": 1}]).to_parquet),
    )


def with_file(name, path, content):
    return OWN_SETS[name] | {path: content}


def huge_grid():
    file, header = io.BytesIO(), {"descr": "|u1", "fortran_order": False, "shape": (2**11,) * 3}
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("arr_0.npy", written(lambda array: np.lib.format.write_array_header_1_0(array, header)))
    return with_file("occ3d", "predictions/a.npz", file.getvalue())


def huge_picture():
    header = b"IHDR" + struct.pack(">II", 13_000, 13_000) + PNG[24:29]
    return with_file(
        "label_maps", "predictions/a.png", PNG[:12] + header + struct.pack(">I", zlib.crc32(header)) + PNG[33:]
    )


def long_line():
    submission = {"results": {"1": {"vectors": [[[0, 0], [1e8, 0]]], "scores": [1], "labels": [1]}}}
    return with_file("hdmap", "predictions.json", as_bytes(submission))


def repeated_text(rows=10_000):
    return pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), ["a" * 2**20])


def parquet_with(note):
    table = pa.table({name: np.ones(len(note)) for name in ("frame", "class", "x", "y", "length", "width", "yaw")})
    table = table.append_column("note", note)
    return both(".parquet", written(lambda file: pyarrow.parquet.write_table(table, file, store_schema=False)))


def feather(category):
    names = ("tx_m", "ty_m", "tz_m", "length_m", "width_m", "height_m", "qw", "qx", "qy", "qz", "timestamp_ns")
    table = pa.table({"category": category} | {name: np.ones(len(category), np.int64) for name in names})
    return written(lambda file: pyarrow.feather.write_feather(table, file, compression="zstd"))


def huge_batch():
    """Each column of numbers claims to unpack to 1 GiB."""
    size, magic = struct.Struct("<q").pack, b"\x28\xb5\x2f\xfd"
    return both(".feather", feather(["car"] * 1000).replace(size(8000) + magic, size(2**30) + magic))


def huge_array():
    content = bytearray(OWN_SETS["occ3d"]["predictions/a.npz"])
    struct.pack_into("<I", content, content.rindex(b"PK\1\2") + 24, 2**31)
    return with_file("occ3d", "predictions/a.npz", bytes(content))


def pickled_key(steps):
    """A dict with one key, which these steps make from an empty tuple."""
    return with_file("streammapnet", "labels.pkl", b"\x80\x04})%bNs." % steps)


NESTED = b"[" * DEPTH + b"]" * DEPTH
CASES = {
    "objects": lambda: boxes(np.zeros(20_001, int), "car"),
    "classes": lambda: boxes(0, np.arange(5_001)),
    "pairs": lambda: boxes(np.zeros(14_200, int), "car"),
    "points": lambda: line(f"LINESTRING ({', '.join(['0 1'] * 20_001)})"),
    "long line": long_line,
    "grid": huge_grid,
    "picture": huge_picture,
    "long chunk": lambda: with_file("label_maps", "labels/a.png", PNG[:33] + b"\xff" + PNG[34:]),
    "frames": lambda: with_file("kitti_tracking", "labels/0000.txt", f"999999999 1 {KITTI}\n".encode()),
    "nested JSON": lambda: with_file(
        "coco", "labels.json", OWN_SETS["coco"]["labels.json"][:-1] + b', "a": %b}' % NESTED
    ),
    "nested JSON Lines": lambda: both(".jsonl", OWN_SETS["json_lines"]["labels.jsonl"] + b'{"a": %b}' % NESTED),
    "nested points": lambda: line(NESTED.decode()),
    "nested TOML": lambda: {"bevlens.toml": b"a = " + NESTED},
    "nested XML": lambda: with_file(
        "voc", "labels/a.xml", b"<annotation>%b</annotation>" % (b"<a>" * DEPTH + b"</a>" * DEPTH)
    ),
    "nested pickle": lambda: with_file(
        "streammapnet", "labels.pkl", b"\x80\x04" + b"]" * DEPTH + b"a" * (DEPTH - 1) + b"."
    ),
    "nested WKT": lambda: line("GEOMETRYCOLLECTION (" * DEPTH + "POINT (0 0)" + ")" * DEPTH),
    "nested WKB": lambda: line(struct.pack("<BII", 1, 7, 1) * DEPTH + struct.pack("<BII", 1, 7, 0)),
    "nested beside points": lambda: line(f'[[0, 0], [1, 1]], "a": {NESTED.decode()}'),
    "repeated Parquet text": lambda: parquet_with(repeated_text()),
    "repeated Parquet lists": lambda: parquet_with(pa.ListArray.from_arrays([0, 10_000], repeated_text())),
    "repeated Feather text": lambda: both(".feather", feather(repeated_text())),
    "Feather batch": huge_batch,
    "array": huge_array,
    "pickle memo": lambda: pickled_key(b"r\xff\xff\xff\x7f"),
    "classes x frames": lambda: boxes(np.arange(60_000), np.arange(60_000) % 5_000),
}


def outcome(name):
    with tempfile.TemporaryDirectory() as folder:
        try:
            evaluate(*saved(CASES[name](), Path(folder))).to_dict()
        except InputError as error:
            return str(error)
    return "scored"


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    print(json.dumps({name: outcome(name) for name in CASES}))

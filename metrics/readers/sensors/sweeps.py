"""The points in a lidar file."""

import io
import re
import warnings
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.readers.files.array_files import Numbers, array_file
from bevlens.metrics.readers.files.arrow_files import numbers, read_feather
from bevlens.metrics.runtime import limits
from bevlens.metrics.runtime.errors import InputError, parsing, reading

SUFFIXES = (".bin", ".pcd.bin", ".npy", ".npz", ".pcd", ".ply", ".feather")
SWEEP_BYTES = limits.Limit(2**28, "bytes in one lidar sweep")
SWEEP_POINTS = limits.Limit(2**24, "points in one lidar sweep")
_POINT_COUNT = re.compile(rb"^(?:POINTS|element vertex)[ \t]+(\d{1,30})", re.MULTILINE)
_PLY_HEADER_LINE = re.compile(
    rb"|ply|(format|comment|obj_info)\b.*|element\s+\S+\s+\d+|property(\s+list\s+\w+)?\s+\w+\s+\S+", re.IGNORECASE
)
_XYZ = ("x", "y", "z")


def read_points(path: Path, floats_per_point: int | None = None) -> Floats:
    """(n, 3), without the points that have no return."""
    suffix = path.suffix.lower()
    with reading(path):
        SWEEP_BYTES.check(path.stat().st_size, path)
        if suffix == ".bin":
            points = _bare_floats(path, floats_per_point or (5 if path.name.lower().endswith(".pcd.bin") else 4))
        elif suffix == ".feather":
            points = numbers(read_feather(path, dict.fromkeys(_XYZ, pa.float64())), _XYZ)
        elif suffix in (".pcd", ".ply"):
            points = _described(path, _pcd if suffix == ".pcd" else _ply)
        else:
            points = _array(path)
        return points[np.isfinite(points[:, :3]).all(axis=1), :3].astype(np.float64)


def _bare_floats(path: Path, width: int) -> Numbers:
    if path.stat().st_size % (4 * width):
        raise InputError(f"is cut short, or does not hold {width} float32 values for each point.", path)
    return np.fromfile(path, "<f4").reshape(-1, width)


def _array(path: Path) -> Numbers:
    arrays = array_file(path)
    points = arrays["points" if "points" in arrays.names else arrays.names[0]] if arrays.names else np.empty(0)
    if points.ndim != 2 or points.shape[1] < 3:
        raise InputError(f"holds an array of shape {points.shape}; a sweep has a row of x, y, z per point.", path)
    return points


def _described(path: Path, parse: Callable[[io.BufferedReader], Numbers]) -> Numbers:
    """A file with a header. Neither library notices that a file is cut short, so the count is checked here."""
    kind = path.suffix[1:].upper()
    with path.open("rb") as file:
        if not (count := _POINT_COUNT.search(file.read(2**16))):
            raise InputError(f"has no {kind} header that gives its number of points.", path)
        SWEEP_POINTS.check(promised := int(count[1]), path)
        file.seek(0)
        problem = f"is not a complete {kind} file with the fields x, y and z"
        with parsing(path, problem), warnings.catch_warnings(action="ignore"):
            points = parse(file) if promised else np.empty((0, 3))
    if len(points) != promised:
        raise InputError(f"holds {len(points):,} points, but its header says {promised:,}. Is it cut short?", path)
    return points


def _pcd(file: io.BufferedReader) -> Numbers:
    from pypcd4.pypcd4 import PointCloud

    # The library wants single spaces, and the line COUNT, which the format makes optional.
    header, marker, body = file.read().partition(b"\nDATA")
    if body.lstrip().startswith(b"ascii"):
        body = b" " + b"\n".join(b" ".join(line.split()) for line in body.splitlines())
    if b"\nCOUNT" not in header:
        header = re.sub(rb"\nSIZE(.*)", lambda size: size[0] + b"\nCOUNT" + b" 1" * len(size[1].split()), header)
    fields = PointCloud.from_fileobj(io.BufferedReader(io.BytesIO(header + marker + body))).pc_data
    return np.column_stack([fields[axis] for axis in _XYZ])


def _ply(file: io.BufferedReader) -> Numbers:
    from trimesh.exchange.ply import load_ply

    # The library skips a line that it does not know, which would shift the columns after it.
    for line in takewhile(lambda line: line.strip() != b"end_header", file):
        if not _PLY_HEADER_LINE.fullmatch(line.strip()):
            raise ValueError(f"its header has the line {line.strip()[:40].decode(errors='replace')!r}")
    file.seek(0)
    return np.asarray(load_ply(file, fix_texture=False, skip_materials=True)["vertices"], float)

"""Making a map: a column of scanline pixels from each frame of a video or a folder, or a ready image."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bevlens.metrics.data.arrays import Bools
from bevlens.metrics.project.file import MAP_FORMATS
from bevlens.metrics.readers.grids.folders import frame_files
from bevlens.metrics.runtime import limits, progress
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.parallel import thread_map
from bevlens.metrics.stmap.layout import MAP_ROWS, MapLayout

Pixels: TypeAlias = NDArray[np.uint8]  # (rows, columns, 3)

# Containers that hold their own frames. Playlists are left out: they would open other files and addresses.
_VIDEO_FORMATS = "mov,mp4,avi,matroska,webm,mpeg,mpegts,flv,asf,ogg,h264,hevc,m4v,gif,yuv4mpegpipe"


def read_map(path: Path, layout: MapLayout) -> tuple[Pixels, float | None]:
    """The map, and the frame rate if the file states one."""
    if not path.exists():
        raise InputError("there is no such file or folder.", path)
    if path.is_dir():
        files = frame_files(path, tuple(MAP_FORMATS))
        return _scanned(thread_map(read_image, files), len(files), layout, path), None
    return (read_image(path), None) if path.suffix.lower() in MAP_FORMATS else _scanned_video(path, layout)


def read_image(path: Path, content: IO[bytes] | None = None) -> Pixels:
    """From the file, or from `content` under its name."""
    image = _opened(path, content)
    if image.mode.startswith("I"):  # Pillow would clip 16 bits to 8, not scale them.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.asarray(image.convert("RGB"))


def read_mask(path: Path, content: IO[bytes] | None = None) -> Bools:
    """Vehicles are the brighter half of the values, so 0/1, 0/255 and probabilities all work."""
    image = _opened(path, content)
    is_grey = len(image.getbands()) == 1 and image.mode != "P"  # a palette's order says nothing of brightness
    values = np.asarray(image) if is_grey else np.asarray(image.convert("RGB")).max(axis=2)
    mask: Bools = values > values.max() / 2
    return mask


def _opened(path: Path, content: IO[bytes] | None) -> Image.Image:
    try:
        with Image.open(content or path, formats=sorted(set(MAP_FORMATS.values()))) as image:
            MAP_ROWS.check(image.height, path)
            limits.GRID_CELLS.check(image.width * image.height, path)
            return image.copy()
    except InputError:
        raise
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or "it is not a whole PNG, JPEG, BMP or TIFF image of a usable size"
        raise InputError(f"cannot be read: {reason}.", path) from None


def _scanned_video(path: Path, layout: MapLayout) -> tuple[Pixels, float | None]:
    try:
        import av
    except ImportError:
        raise InputError("reading a video needs an extra: pip install 'bevlens[video]'.", path) from None
    try:
        with path.open("rb") as file, av.open(file, "r", options={"format_whitelist": _VIDEO_FORMATS}) as video:
            stream = video.streams.video[0]
            stream.codec_context.thread_type = "AUTO"
            frames = (np.asarray(frame.to_ndarray(format="rgb24"), np.uint8) for frame in video.decode(stream))
            return _scanned(frames, stream.frames, layout, path), float(stream.average_rate or 0) or None
    except (av.FFmpegError, OSError, IndexError):
        raise InputError("cannot be read as a video, or as a PNG, JPEG, BMP or TIFF map.", path) from None


def _scanned(frames: Iterator[Pixels], count: int, layout: MapLayout, path: Path) -> Pixels:
    """`count` is 0 where a video does not state it."""
    first = next(frames, None)
    if first is None:
        raise InputError("holds no frames.", path)
    height, width = first.shape[:2]
    if not layout.scanline:
        problem = f"needs a scanline: two or more pixels x,y along one lane. Its frames are {width} x {height}."
        raise InputError(problem, path)
    if not all(0 <= x <= width and 0 <= y <= height for x, y in layout.scanline):
        raise InputError(f"the scanline leaves the frames, which are {width} x {height} pixels.", path)
    x, y = np.minimum(np.rint(layout.row_pixels()), (width - 1, height - 1)).astype(int).T
    every: Iterable[Pixels] = chain([first], frames)
    columns: list[Pixels] = []
    for frame in progress.track(every, count, "Scanning frames") if count else every:
        if frame.shape != first.shape:
            raise InputError(f"is not {width} x {height} pixels like the first.", path, frame=len(columns) + 1)
        columns.append(frame[y, x])
        limits.GRID_CELLS.check(len(columns) * len(x), path)
    return np.stack(columns, axis=1)

"""Photographs made small enough to send to a browser, as JPEG."""

import base64
import io
import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from bevlens.metrics.readers.sensors.pictures import FORMATS, orientation
from bevlens.metrics.runtime import limits
from bevlens.metrics.runtime.errors import parsing, reading
from bevlens.metrics.runtime.files import stamps
from bevlens.metrics.runtime.memo import Memo

PIXELS = limits.Limit(2**26, "pixels in one photograph")
_QUALITY = 85
_RECENT: Memo[object, bytes] = Memo(512)

Window = tuple[int, int, int, int]


def shrunk(path: Path, width_px: int) -> bytes:
    """The whole picture, at most that wide."""
    return _remembered(path, None, width_px)


def cropped(path: Path, window: Window, width_px: int) -> bytes:
    """The part between left, top, right and bottom, scaled up or down to that width."""
    return _remembered(path, window, width_px)


def data_url(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()


def _remembered(path: Path, window: Window | None, width_px: int) -> bytes:
    with reading(path), parsing(path, "cannot be read"):
        return _RECENT.get((path, *stamps([path]), window, width_px), lambda: _jpeg(path, window, width_px))


def _jpeg(path: Path, window: Window | None, width_px: int) -> bytes:
    with Image.open(path, formats=FORMATS) as stored:
        PIXELS.check(stored.width * stored.height, path)
        file = ImageOps.exif_transpose(stored) if orientation(stored) > 1 else stored
        width, height = file.size
        left, top, right, bottom = window or (0, 0, width, height)
        scale = (width_px if window else min(width_px, width)) / (right - left)
        # A JPEG decodes several times faster at a half, a quarter or an eighth of its size.
        draft = file.draft("RGB", (math.ceil(width * scale), math.ceil(height * scale)))
        decoded = draft[1][2] / width if draft else 1
        size = round((right - left) * scale), max(round((bottom - top) * scale), 1)
        box = left * decoded, top * decoded, right * decoded, bottom * decoded
        smoothing = Image.Resampling.BICUBIC if scale > 1 else Image.Resampling.HAMMING
        picture = _eight_bit(file).resize(size, smoothing, box)
    content = io.BytesIO()
    picture.save(content, "JPEG", quality=_QUALITY)
    return content.getvalue()


def _eight_bit(picture: Image.Image) -> Image.Image:
    """Converting alone would turn a 16-bit picture, as thermal cameras give, white."""
    if picture.mode.startswith("I;16"):
        levels = np.asarray(picture, float)
        picture = Image.fromarray((255 * (levels - levels.min()) / max(np.ptp(levels), 1)).astype(np.uint8))
    return picture if picture.mode == "RGB" else picture.convert("RGB")

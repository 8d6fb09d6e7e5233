"""Slides as a PNG, MP4 or GIF file."""

from collections.abc import Callable, Iterable, Iterator
from io import BytesIO
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np
from PIL import Image

from bevlens.dashboard.render import browser
from bevlens.metrics import InputError

_one_browser = Lock()  # however many viewers ask at once


class FileFormat(NamedTuple):
    media_type: str
    scale: float  # pixels to each of the slide's own
    most_frames: int
    encode: Callable[[Iterator[bytes], int], bytes]  # of (PNGs, frames per second)

    @property
    def is_clip(self) -> bool:
        return self.most_frames > 1

    def render(self, slides: Iterable[browser.Slide], per_second: int) -> bytes:
        with _one_browser, browser.drawing(self.scale) as png:
            return self.encode(map(png, slides), per_second)


def format_of(path: Path) -> FileFormat:
    if path.suffix.lower() not in FORMATS:
        raise InputError("the name must end in .png for a frame, or in .mp4 or .gif for a scene.", path)
    return FORMATS[path.suffix.lower()]


def _opened(png: bytes) -> Image.Image:
    return Image.open(BytesIO(png)).convert("RGB")


def _mp4(pngs: Iterator[bytes], per_second: int) -> bytes:
    import av

    with av.open(file := BytesIO(), "w", format="mp4") as video:
        # H.264 in 4:2:0 is what slide programs and browsers play.
        stream = video.add_stream("h264", per_second, {"crf": "18", "preset": "veryfast", "colorspace": "bt709"})
        for place, png in enumerate(pngs):
            frame = av.VideoFrame.from_ndarray(np.asarray(_opened(png)), "rgb24")
            if not place:
                stream.codec_context.width, stream.codec_context.height = frame.width, frame.height
            video.mux(stream.encode(frame.reformat(format="yuv420p", dst_colorspace="ITU709")))
        video.mux(stream.encode())
    return file.getvalue()


def _gif(pngs: Iterator[bytes], per_second: int) -> bytes:
    # An octree keeps the few bright pixels of a mistake, which a median cut would merge into the grey around them.
    pictures = (_opened(png).quantize(255, Image.Quantize.FASTOCTREE) for png in pngs)
    next(pictures).save(
        file := BytesIO(), "GIF", save_all=True, append_images=pictures, duration=1000 / per_second, loop=0
    )
    return file.getvalue()


FORMATS = {
    ".png": FileFormat("image/png", 1.5, 1, lambda pngs, _: next(pngs)),
    ".mp4": FileFormat("video/mp4", 1.5, 10_000, _mp4),
    ".gif": FileFormat("image/gif", 1, 1_000, _gif),
}

"""A trained Res-UNet+: its file of weights, and the mask that it gives a map of any size."""

from itertools import product
from pathlib import Path

import msgspec
import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray

from bevlens.metrics.runtime import progress
from bevlens.metrics.runtime.errors import InputError, reading
from bevlens.metrics.runtime.files import read_bytes
from bevlens.metrics.stmap.background import median_road
from bevlens.metrics.stmap.footage import Pixels
from bevlens.metrics.stmap.layout import Widths
from bevlens.metrics.stmap.network import ResUNetPlus

WINDOW = 512  # the rows and columns that are answered at once, which bounds the memory


def inputs(pixels: Pixels | NDArray[np.float32], road: NDArray[np.float32]) -> NDArray[np.float32]:
    """(rows, columns, INPUTS), each about 1 in size. `road` has the colour of each row."""
    colours = pixels.astype(np.float32)
    return np.dstack([colours / 64 - 2, (colours - road) / 32])


def log_odds(network: ResUNetPlus, pixels: Pixels, window: int = WINDOW) -> NDArray[np.float32]:
    """Each window is read with all that can bear on it, so the answer is that of one pass over the whole map."""
    answer, road = np.empty(pixels.shape[:2], np.float32), median_road(pixels)
    corners = list(product(range(0, len(pixels), window), range(0, pixels.shape[1], window)))
    for top, left in progress.track(corners, len(corners), "Finding vehicles"):
        above, before = min(top, network.reach), min(left, network.reach)
        rows = slice(top - above, top + window + network.reach)
        seen = inputs(pixels[rows, left - before : left + window + network.reach], road[rows])
        below, after = np.negative(seen.shape[:2]) % network.stride
        seen = np.pad(seen, [(0, below), (0, after), (0, 0)])
        with torch.inference_mode():
            found = network(torch.from_numpy(seen)[None].permute(0, 3, 1, 2))[0].numpy()
        part = answer[top : top + window, left : left + window]
        part[:] = found[above : above + part.shape[0], before : before + part.shape[1]]
    return answer


def to_bytes(network: ResUNetPlus) -> bytes:
    """As safetensors, which holds numbers alone."""
    weights = {name: each.contiguous() for name, each in network.state_dict().items()}
    content: bytes = safetensors.torch.save(weights | {"widths": torch.tensor(network.widths)})
    return content


def read(path: Path, content: bytes | None = None) -> ResUNetPlus:
    """From the file, or from `content` under its name."""
    with reading(path):
        content = read_bytes(path) if content is None else content
    try:
        weights = safetensors.torch.load(content)
        with torch.device("meta"):  # no memory is taken for widths that the file only claims
            network = ResUNetPlus(msgspec.convert(weights.pop("widths").tolist(), Widths))
        network.load_state_dict(weights, assign=True)
        network.float()
    except (safetensors.SafetensorError, KeyError, RuntimeError, ValueError):
        raise InputError("is not a whole model from `bevlens stmap-train`.", path) from None
    if not all(each.isfinite().all() for each in network.state_dict().values()):
        raise InputError("holds weights that are not numbers. Train it again.", path)
    network.to(memory_format=torch.channels_last).eval()
    return network

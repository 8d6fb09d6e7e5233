"""What the network learns from: maps with their masks, drawn by a person or made by the background split."""

from pathlib import Path
from typing import NamedTuple

from bevlens.metrics.data.arrays import Bools
from bevlens.metrics.project.file import MAP_FORMATS
from bevlens.metrics.readers.grids.folders import frame_files
from bevlens.metrics.runtime import limits, progress
from bevlens.metrics.runtime.errors import InputError, reading, some_of
from bevlens.metrics.stmap.footage import Pixels
from bevlens.metrics.stmap.layout import Extraction, MapLayout
from bevlens.metrics.stmap.traffic_map import TrafficMap

PIXELS = limits.Limit(2**30, "pixels to learn from")


class Example(NamedTuple):
    pixels: Pixels
    vehicles: Bools


def read_examples(tiles: Path, masks: Path | None) -> list[Example]:
    """Each path is an image or a folder of them, paired by name. Without `masks`, the row median makes them."""
    examples, pixels = [], 0
    pairs = _paired(tiles, masks)
    for tile, mask in progress.track(pairs, len(pairs), "Reading tiles"):
        traffic = TrafficMap.read(tile, MapLayout(), mask)
        vehicles = traffic.mask(Extraction()) if traffic.given_mask is None else traffic.given_mask
        examples.append(Example(traffic.pixels, vehicles))
        pixels += vehicles.size
        PIXELS.check(pixels, tiles)
    if not any(each.vehicles.any() for each in examples) or all(each.vehicles.all() for each in examples):
        raise InputError("there is nothing to learn: the masks must show both vehicles and road.", masks or tiles)
    return examples


def _paired(tiles: Path, masks: Path | None) -> list[tuple[Path, Path | None]]:
    if masks is None:
        return [(tile, None) for tile in _images(tiles).values()]
    if masks.resolve() == tiles.resolve():
        raise InputError("is given as both the tiles and their masks.", masks)
    named_tiles, named_masks = _images(tiles), _images(masks)
    if not (tiles.is_dir() or masks.is_dir()):
        return [(tiles, masks)]
    if alone := [name for name in named_tiles if name not in named_masks]:
        raise InputError(f"has no mask named {some_of(alone)}. Each tile needs one of its own name.", masks)
    if alone := [name for name in named_masks if name not in named_tiles]:
        raise InputError(f"has no tile named {some_of(alone)}. Each mask needs one of its own name.", tiles)
    return [(tile, named_masks[name]) for name, tile in named_tiles.items()]


def _images(path: Path) -> dict[str, Path]:
    """By name, without the suffix."""
    with reading(path):
        path.stat()
        files = frame_files(path, tuple(MAP_FORMATS)) if path.is_dir() else [path]
    if not files or files[0].suffix.lower() not in MAP_FORMATS:
        raise InputError("expected PNG, JPEG, BMP or TIFF maps. `bevlens stmap` makes one from a video.", path)
    named: dict[str, Path] = {}
    for file in files:
        if named.setdefault(file.stem, file) != file:
            raise InputError(f"has the same name as {named[file.stem].name}. Keep one of them.", file)
    return named

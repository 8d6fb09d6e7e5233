"""Segmentation masks: a folder of PNG label maps, or a single one. A pixel is a grey level, palette index or colour."""

import io
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.grids import Grid, GridLayout, Grids
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.grids import layouts
from bevlens.metrics.readers.grids.folders import frames_of, holds_frames, is_this_side, named_like, tree_files
from bevlens.metrics.readers.grids.layouts import FIRST_COLOUR, Declared
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime import limits
from bevlens.metrics.runtime.errors import InputError, parsing
from bevlens.metrics.runtime.files import read_bytes

NAME = "PNG label maps"
TASK = "masks"
SUFFIXES = (".png",)
SINGLE_FRAME = "image"
# Cityscapes has two ways to number its 19 scored classes.
_LABEL_IDS = {
    **{"road": 7, "sidewalk": 8, "building": 11, "wall": 12, "fence": 13, "pole": 17, "traffic light": 19},
    **{"traffic sign": 20, "vegetation": 21, "terrain": 22, "sky": 23, "person": 24, "rider": 25, "car": 26},
    **{"truck": 27, "bus": 28, "train": 31, "motorcycle": 32, "bicycle": 33},
}
_BY_TRAIN_ID = GridLayout(classes=tuple(_LABEL_IDS), values=tuple(range(len(_LABEL_IDS))), ignore=(255,))
_UNSCORED = tuple(value for value in (*range(34), 255) if value not in _LABEL_IDS.values())
_BY_LABEL_ID = replace(_BY_TRAIN_ID, values=tuple(_LABEL_IDS.values()), ignore=_UNSCORED)
_CITYSCAPES = {"_labelTrainIds": _BY_TRAIN_ID, "_labelIds": _BY_LABEL_ID}


def recognises(source: Source) -> bool:
    is_single = source.path.suffix.lower() in SUFFIXES and source.path.is_file()
    return (is_single or holds_frames(source, SUFFIXES, TASK)) and is_this_side(source, "mask")


def read(source: Source) -> Grids:
    is_single = source.path.is_file()
    files = [source.path] if is_single else tree_files(source, SUFFIXES)
    files, known = _label_files(files)
    declared, labels = layouts.declared_for(TASK, source), source.labels_of(TASK, Grids)
    in_colour = bool(declared.colours) or (labels is not None and _has_colours(labels.layout))
    load = partial(_label_map, in_colour=in_colour)
    warnings: tuple[str, ...] = ()
    if labels is None:
        if known is None or declared.classes or declared.values or declared.colours or declared.ignore is not None:
            known, warnings = layouts.label_classes(declared, TASK, files, load)
        layout = with_background(known, declared)
    elif labels.layout.classes == _BY_TRAIN_ID.classes and not (declared.classes or declared.values):
        # Cityscapes asks for label ids, and most toolkits write train ids.
        has_train_ids = layouts.values_in(files, load) <= {*_BY_TRAIN_ID.values, *_BY_TRAIN_ID.ignore}
        layout = _BY_TRAIN_ID if has_train_ids else _BY_LABEL_ID
    else:
        layout = layouts.predicted_classes(labels.layout, files, load)
        if _has_colours(layout) and not in_colour:
            problem = (
                "holds colours, but the labels hold numbers. List each class's colour under [masks] in bevlens.toml."
            )
            raise InputError(problem, source.path)
    is_lone_pair = is_single and (labels is None or labels.origin.path.is_file())
    root = source.path.parent if is_single else source.path
    frames = Frames.of([SINGLE_FRAME]) if is_lone_pair else frames_of(files, root)
    if labels is not None:
        frames, warnings = named_like(frames, labels)
    origin = Origin(source.path, NAME, TASK, lists_frames=True, warnings=warnings)
    return Grids(origin=origin, frames=frames, layout=layout, files=files, load=load)


def _has_colours(layout: GridLayout) -> bool:
    return max(layout.values) >= FIRST_COLOUR


def with_background(layout: GridLayout, declared: Declared) -> GridLayout:
    """The background is scored like any class. It only decides what the overlay calls false or missed."""
    if declared.background is not None:
        return replace(layout, free=layouts.class_id(layout, declared.background, f"{TASK}.background"))
    if named := layouts.ids_named(layout, "background"):
        return replace(layout, free=named[0])
    is_named = declared.classes or layout in _CITYSCAPES.values()
    is_zero = layout.values[0] == 0 and (not is_named or len(layout.classes) == 2)
    return replace(layout, free=0 if is_zero else None)


def _label_map(path: Path, in_colour: bool) -> Grid:
    from PIL.PngImagePlugin import PngImageFile

    # From memory: reading a file, Python would first allocate whatever length a damaged chunk claims.
    content = io.BytesIO(read_bytes(path))
    with parsing(path, "is damaged, or is not a PNG file"):
        image = PngImageFile(content)
        limits.GRID_CELLS.check(image.width * image.height, path)
        if image.mode in ("RGB", "RGBA", "LA") or (image.mode == "P" and in_colour):
            return Grid(layouts.colour_values(np.asarray(image.convert("RGBA")))[..., None])
        return Grid(np.asarray(image.convert("L") if image.mode == "1" else image)[..., None])


def _label_files(files: Sequence[Path]) -> tuple[list[Path], GridLayout | None]:
    """Cityscapes also has a colour picture and a map of instances for each frame. Other files are all kept."""
    for ending, layout in _CITYSCAPES.items():
        if found := [path for path in files if path.stem.endswith((f"_gtFine{ending}", f"_gtCoarse{ending}"))]:
            return found, layout
    return list(files), None

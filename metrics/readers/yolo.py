"""YOLO text: a file per image, with each box's class, centre and size as shares of the image."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bevlens.metrics.data import progress
from bevlens.metrics.data.errors import InputError
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.image_boxes import ImageBoxes
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.box_lines import LARGEST_SHARE, class_names, per_image, side_layout
from bevlens.metrics.readers.image_columns import Reading, table_of
from bevlens.metrics.readers.pictures import picture_folders, picture_size, pictures_in
from bevlens.metrics.readers.source import Source
from bevlens.metrics.readers.voc import VOC_CLASSES

NAME = "YOLO"
SIZES_FILE = "image_sizes.csv"


def recognises(source: Source) -> bool:
    layout = side_layout(source)
    return layout is not None and layout.is_relative


def read(source: Source) -> ImageBoxes:
    reading = Reading("cxcywh", "last", class_names(source, VOC_CLASSES))
    columns = per_image(source, Origin(source.path, NAME, "images", "coco"), reading)
    if source.is_labels:
        columns = replace(columns, frames=_with_sizes(columns.frames, source.path.absolute()))
    elif columns.holds_score and (columns.numbers[:, 0] > LARGEST_SHARE).any():
        columns = columns.declaring({"score_column": "first"})  # a percentage cannot be a centre
    return table_of(columns, source)


def _with_sizes(frames: Frames, folder: Path) -> Frames:
    listed = next((place / SIZES_FILE for place in (folder, folder.parent) if (place / SIZES_FILE).is_file()), None)
    return frames.described_by(_listed_sizes(listed) if listed else _picture_sizes(frames, folder))


def _listed_sizes(path: Path) -> Frames:
    try:
        table = pd.read_csv(path, sep=None, engine="python", dtype=str, encoding="utf-8-sig").dropna(how="all")
        table = table.rename(columns=lambda name: name.strip().lower()).drop_duplicates("image")
        sizes = {side: table[side].to_numpy(np.float64) for side in ("width", "height")}
    except (ValueError, KeyError, csv.Error):
        raise InputError("expected the columns image, width and height, with sizes in pixels.", path) from None
    names = table["image"].str.strip().str.replace(r"(?i)\.(jpe?g|png|bmp|webp|tiff?)$", "", regex=True)
    return Frames.of(names, extra=sizes)


def _picture_sizes(frames: Frames, folder: Path) -> Frames:
    pictures = {stem: path for place in reversed(picture_folders(folder)) for stem, path in pictures_in(place).items()}
    found = [name for name in frames.ids if name in pictures]
    sizes = [picture_size(pictures[name]) for name in progress.track(found, len(found), "Reading image sizes")]
    width, height = np.array([size or (np.nan, np.nan) for size in sizes], float).reshape(-1, 2).T
    return Frames.of(found, extra={"width": width, "height": height})

"""Cityscapes' label maps: which of a frame's files to read, and its two ways to number the 19 scored classes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bevlens.metrics.data.grids import GridLayout

LABEL_IDS = {
    **{"road": 7, "sidewalk": 8, "building": 11, "wall": 12, "fence": 13, "pole": 17, "traffic light": 19},
    **{"traffic sign": 20, "vegetation": 21, "terrain": 22, "sky": 23, "person": 24, "rider": 25, "car": 26},
    **{"truck": 27, "bus": 28, "train": 31, "motorcycle": 32, "bicycle": 33},
}
BY_TRAIN_ID = GridLayout(classes=tuple(LABEL_IDS), values=tuple(range(len(LABEL_IDS))), ignore=(255,))
_UNSCORED = tuple(value for value in (*range(34), 255) if value not in LABEL_IDS.values())
BY_LABEL_ID = replace(BY_TRAIN_ID, values=tuple(LABEL_IDS.values()), ignore=_UNSCORED)
_ENDINGS = {"_labelTrainIds": BY_TRAIN_ID, "_labelIds": BY_LABEL_ID}


def label_files(files: Sequence[Path]) -> tuple[list[Path], GridLayout | None]:
    """Each frame also has a colour picture and a map of instances. Other data sets' files are all kept."""
    for ending, layout in _ENDINGS.items():
        if found := [path for path in files if path.stem.endswith((f"_gtFine{ending}", f"_gtCoarse{ending}"))]:
            return found, layout
    return list(files), None


def layout_holding(values: set[int]) -> GridLayout:
    """For predictions. The benchmark asks for label ids, and most toolkits write train ids."""
    return BY_TRAIN_ID if values <= {*BY_TRAIN_ID.values, *BY_TRAIN_ID.ignore} else BY_LABEL_ID

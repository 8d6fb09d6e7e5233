"""SemanticKITTI scene completion: sequences/<NN>/voxels and sequences/<NN>/predictions."""

import math
from pathlib import Path

import numpy as np

from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.grids import NO_CLASS, Grid, GridLayout, Grids, looked_up
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.grids.folders import frame_files, some_children
from bevlens.metrics.readers.grids.layouts import adjusted, declared_for, scores_alike
from bevlens.metrics.readers.source import SETTINGS_FILE, Source
from bevlens.metrics.runtime.errors import InputError

NAME = "SemanticKITTI"
SHAPE = (256, 256, 32)
# Labels and predictions hold these raw ids. Any other means "ignore"; 255 is a moving motorcyclist.
RAW_IDS = {
    "empty": (0,),
    "car": (10, 252),
    "bicycle": (11,),
    "motorcycle": (15,),
    "truck": (18, 258),
    "other-vehicle": (13, 16, 20, 256, 257, 259),
    "person": (30, 254),
    "bicyclist": (31, 253),
    "motorcyclist": (32, 255),
    "road": (40, 60),
    "parking": (44,),
    "sidewalk": (48,),
    "other-ground": (49,),
    "building": (50,),
    "fence": (51,),
    "vegetation": (70,),
    "trunk": (71,),
    "terrain": (72,),
    "pole": (80,),
    "traffic-sign": (81,),
}
LAYOUT = GridLayout(
    shape=SHAPE,
    voxel_size=(0.2, 0.2, 0.2),
    origin=(0.0, -25.6, -2.0),
    classes=tuple(RAW_IDS),
    values=tuple(range(len(RAW_IDS))),
    ignore=(NO_CLASS,),
    free=0,
    drivable=(list(RAW_IDS).index("road"),),
)
_CELLS = math.prod(SHAPE)
_ID_OF_RAW = {raw: index for index, raws in enumerate(RAW_IDS.values()) for raw in raws}
_ID_TABLE = np.array([_ID_OF_RAW.get(raw, NO_CLASS) for raw in range(max(_ID_OF_RAW) + 1)], np.uint8)


def recognises(source: Source) -> bool:
    return bool(_folders(source))


def read(source: Source) -> Grids:
    declared = declared_for("occupancy", source)
    if not scores_alike(layout := adjusted(LAYOUT, declared), LAYOUT):
        problem = "SemanticKITTI's files have their own classes and cells. Keep only origin, drivable and class names."
        raise InputError(problem, SETTINGS_FILE, field="occupancy")
    files = [path for folder in _folders(source) for path in frame_files(folder, (".label",))]
    scenes = [path.absolute().parents[1].name if path.parent.name == _folder_name(source) else "" for path in files]
    return Grids(
        origin=Origin(source.path, NAME, "occupancy", "semantickitti", lists_frames=True, holds_splits=True),
        frames=Frames.of((path.stem for path in files), scenes),
        layout=layout,
        files=files,
        side_files=[path.with_suffix(".invalid") for path in files if source.is_labels],
        load=_label_grid if source.is_labels else _class_grid,
        masks=("valid",) if source.is_labels else (),
    )


def _folder_name(source: Source) -> str:
    return "voxels" if source.is_labels else "predictions"


def _folders(source: Source) -> list[Path]:
    """This side's folders under the data set, its sequences or one sequence; or the folder itself."""
    path, name = source.path, _folder_name(source)
    sequences = [
        each for each in (*some_children(path / "sequences", 99), *some_children(path, 99)) if each.name.isdigit()
    ]
    own = [path] if path.name == name or not source.is_guess else []
    return [
        folder for folder in (*own, *(each / name for each in (path, *sorted(sequences)))) if _holds_volumes(folder)
    ]


def _holds_volumes(folder: Path) -> bool:
    """Labels of lidar points have the same suffix, but another size."""
    try:
        return any(path.suffix == ".label" and path.stat().st_size == 2 * _CELLS for path in some_children(folder, 200))
    except OSError:
        return False


def _class_grid(path: Path) -> Grid:
    raw = np.frombuffer(_content(path, 2 * _CELLS), "<u2")
    return Grid(looked_up(raw, _ID_TABLE, 0, NO_CLASS).reshape(SHAPE))


def _label_grid(path: Path) -> Grid:
    invalid = np.frombuffer(_content(path.with_suffix(".invalid"), _CELLS // 8), np.uint8)
    return Grid(_class_grid(path).values, {"valid": np.unpackbits(~invalid).view(bool).reshape(SHAPE)})


def _content(path: Path, size: int) -> bytes:
    if (found := path.stat().st_size) != size:
        raise InputError(f"has {found:,} bytes; a 256 × 256 × 32 grid has {size:,} in a {path.suffix} file.", path)
    return path.read_bytes()

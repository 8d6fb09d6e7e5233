"""Finding the pictures that go with a data set, without ever leaving its folder."""

import warnings
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")
FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF")
_ORIENTATION = 274  # the EXIF tag


def file_inside(root: Path, name: str) -> Path | None:
    """The file that a data set names, if it exists and lies in `root`.

    Folders on the way may be links, since people keep `samples/` on another disk. A link in place of the file itself
    must stay in its folder or in `root`.
    """
    written = PureWindowsPath(name)  # knows both separators, and drives
    if written.anchor or ".." in written.parts:
        return None
    path = root.joinpath(*written.parts)
    try:
        if not path.is_file():
            return None
        return path if any(path.resolve().is_relative_to(home.resolve()) for home in (root, path.parent)) else None
    except (OSError, ValueError):
        return None


def first_file(folders: Iterable[Path], names: Iterable[str]) -> Path | None:
    wanted = list(names)
    return next((path for folder in folders for name in wanted if (path := file_inside(folder, name))), None)


def is_picture(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def picture_names(*stems: str) -> list[str]:
    return [stem + spelled for stem in stems for suffix in SUFFIXES for spelled in (suffix, suffix.upper())]


def picture_folders(labels: Path) -> list[Path]:
    """Where the usual layouts keep the pictures of this file or folder of labels."""
    labels = labels.absolute()
    home = labels.parent
    folders = [home / "images", home / "JPEGImages"]
    if home.name == "labels":  # YOLO: labels/val and images/val
        folders.insert(0, home.parent / "images" / labels.name)
    if home.name.lower() == "annotations":  # COCO: annotations/instances_val2017.json and val2017
        split = labels.stem.rpartition("_")[2].strip(".")
        folders += [home.parent / "images" / split, home.parent / split, home.parent / "images"]
    return [folder for folder in (*folders, labels if labels.is_dir() else home) if folder.is_dir()]


def orientation(image: "Image") -> int:
    """EXIF's code for how a camera was held: 1 is upright, and from 5 on width and height are swapped.

    Labelling tools, OpenCV and Ultralytics all turn a JPEG upright, so its boxes are in that frame.
    """
    code = image.getexif().get(_ORIENTATION) if image.format in ("JPEG", "MPO") else None
    return code if isinstance(code, int) and 1 <= code <= 8 else 1


def picture_size(path: Path) -> tuple[int, int] | None:
    """Width and height in pixels, from the header alone; None if the file is no picture."""
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS) as image:
            return (image.height, image.width) if orientation(image) >= 5 else image.size
    except (OSError, ValueError, Image.DecompressionBombError):
        return None

"""The cameras that a project declares under [cameras.NAME]."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.sensors import Camera, Lens
from bevlens.metrics.readers.sensors.pictures import SUFFIXES, file_inside, is_picture
from bevlens.metrics.readers.sensors.recording import camera_of
from bevlens.metrics.runtime import limits
from bevlens.metrics.runtime.errors import InputError, some_of

_REQUIRED = ("pictures", "intrinsics", "camera_to_ego")
_KEYS = (*_REQUIRED, "distortion")
_PLACEHOLDER = re.compile(r"\{(frame|scene)\}")


@dataclass(frozen=True, eq=False)
class DeclaredCamera:
    name: str
    folder: Path
    pattern: str  # of a picture within the folder
    intrinsics: Floats
    camera_to_ego: Floats
    lens: Lens | None

    def at(self, frames: Frames, frame: int) -> Camera:
        image = file_inside(self.folder, self._picture_name(frames, frame))
        projection = self.intrinsics @ np.linalg.inv(self.camera_to_ego)[:3]
        return camera_of(self.name, image, np.ceil(2 * self.intrinsics[:2, 2]).tolist(), projection, self.lens)

    def require_pictures(self, frames: Frames) -> None:
        """Some frames may lack their picture. If all do, the pattern is wrong."""
        names = (self._picture_name(frames, frame) for frame in range(len(frames)))
        if len(frames) and not any(file_inside(self.folder, name) for name in names):
            problem = f"no frame has a picture. The first would be {self.folder / self._picture_name(frames, 0)}."
            raise InputError(problem, field=f"cameras.{self.name}.pictures")

    def _picture_name(self, frames: Frames, frame: int) -> str:
        names = frames.ids if "{scene}" in self.pattern else frames.names
        values = {"frame": names[frame], "scene": frames.scene[frame]}
        return _PLACEHOLDER.sub(lambda match: str(values[match[1]]), self.pattern)


def declared_cameras(tables: Mapping[str, Mapping[str, object]], file: Path | None) -> list[DeclaredCamera]:
    """Checks the tables of a file without looking for pictures, which scoring does not need."""
    return [_Table(name, table, file).camera() for name, table in tables.items()]


class _Table(NamedTuple):
    name: str
    values: Mapping[str, object]
    file: Path | None

    def camera(self) -> DeclaredCamera:
        for key in self.values:
            if key not in _KEYS:
                close = get_close_matches(key.lower(), _KEYS, 1)
                hint = f"Did you mean {close[0]}?" if close else f"A camera has {some_of(_KEYS)}."
                raise self._error(key, f"is not known. {hint}")
        for key in _REQUIRED:
            if key not in self.values:
                raise self._error(key, f"is missing. A camera needs {some_of(_REQUIRED)}.")
        intrinsics = self._intrinsics()
        return DeclaredCamera(self.name, *self._pictures(), intrinsics, self._pose(), self._lens(intrinsics))

    def _pictures(self) -> tuple[Path, str]:
        """The folder before the first placeholder, which no frame's name can lead out of, and the rest."""
        written = self.values["pictures"]
        if not isinstance(written, str) or "{frame}" not in written:
            raise self._error("pictures", 'must be a path that holds {frame}, such as "front/{frame}.jpg".')
        if not is_picture(written):
            raise self._error("pictures", f"must end in one of {some_of(SUFFIXES, 10)}.")
        start = _PLACEHOLDER.split(written)[0].rfind("/") + 1
        if set(_PLACEHOLDER.sub("", written[start:])) & set("{}"):
            raise self._error("pictures", "can hold only the placeholders {frame} and {scene}.")
        return Path(written[:start]), written[start:]

    def _intrinsics(self) -> Floats:
        matrix = self._numbers("intrinsics", [(3, 3), (9,)], "3 rows of 3 numbers").reshape(3, 3)
        if matrix[2].tolist() != [0, 0, 1] or matrix[1, 0] or (matrix[[0, 1, 0, 1], [0, 1, 2, 2]] < 1).any():
            form = "[[fx, 0, cx], [0, fy, cy], [0, 0, 1]], with fx, fy, cx and cy in pixels"
            raise self._error("intrinsics", f"must have the form {form}.{_transposed(matrix)}")
        return matrix

    def _pose(self) -> Floats:
        key = "camera_to_ego"
        rows = self._numbers(key, [(4, 4), (3, 4), (16,), (12,)], "4 rows of 4 numbers").reshape(-1, 4)
        if rows[3:].tolist() not in ([], [[0, 0, 0, 1]]):
            raise self._error(key, f"must end in the row [0, 0, 0, 1].{_transposed(rows)}")
        rotation = rows[:3, :3]
        # Loose enough for a matrix that was typed with two decimals.
        if not np.allclose(rotation @ rotation.T, np.eye(3), atol=0.02) or np.linalg.det(rotation) < 0:
            raise self._error(key, "its first three rows and columns must be a rotation, without scaling or mirroring.")
        return np.vstack([rows[:3], [0, 0, 0, 1]])

    def _lens(self, intrinsics: Floats) -> Lens | None:
        if "distortion" not in self.values:
            return None
        shapes = [shape for count in (4, 5, 8) for shape in ((count,), (1, count), (count, 1))]
        given = self._numbers("distortion", shapes, "4, 5 or 8 numbers: k1, k2, p1, p2, k3, k4, k5, k6").ravel()
        return Lens(intrinsics, np.pad(given, (0, 8 - len(given)))) if given.any() else None

    def _numbers(self, key: str, shapes: Sequence[tuple[int, ...]], wanted: str) -> Floats:
        try:
            numbers = np.array(msgspec.convert(self.values[key], list[float | list[float]]), float)
        except (msgspec.ValidationError, ValueError):
            raise self._error(key, f"must be {wanted}.") from None
        if numbers.shape not in shapes:
            raise self._error(key, f"must be {wanted}, not {' by '.join(map(str, numbers.shape))}.")
        if not (np.abs(numbers) < limits.LARGEST_COORDINATE).all():
            raise self._error(key, "holds a number that is not finite, or is far too large.")
        return numbers

    def _error(self, key: str, problem: str) -> InputError:
        return InputError(problem, self.file, field=f"cameras.{self.name}.{key}")


def _transposed(matrix: Floats) -> str:
    return " It looks transposed." if matrix[-1, :-1].any() and not matrix[:-1, -1].any() else ""

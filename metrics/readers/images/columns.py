"""Image boxes as a file holds them, and the conventions that turn those numbers into corners."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Literal, Self

import msgspec
import numpy as np

from bevlens.metrics.data.arrays import Column, Floats, Ints
from bevlens.metrics.data.class_names import looked_up
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.image_boxes import ImageBoxes
from bevlens.metrics.data.objects import every_nth_frame
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.conventions import by_number
from bevlens.metrics.readers.sensors.pictures import is_picture
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.errors import InputError, some_of

BoxFormat = Literal["xyxy", "xywh", "cxcywh"]
ScoreColumn = Literal["first", "last"]
BOX_FORMATS: dict[BoxFormat, str] = {
    "xyxy": "left, top, right, bottom",
    "xywh": "left, top, width, height",
    "cxcywh": "centre x, centre y, width, height",
}
# Shares of an image stay under this even where a box overhangs. Pixels do not.
LARGEST_SHARE = 2.0
_SAMPLED_BOXES = 100_000


class Reading(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The conventions of image boxes."""

    box_format: BoxFormat = "xyxy"
    score_column: ScoreColumn = "first"  # before or after the box
    classes: list[str] | dict[str, str] = {}  # names for the numbers from 0, or for what the file writes
    unit: Literal["pixels", "shares"] = "pixels"  # shares of the image's width and height

    @property
    def class_names(self) -> dict[str, str]:
        return self.classes if isinstance(self.classes, dict) else by_number(self.classes)


@dataclass(frozen=True, eq=False, kw_only=True)
class Columns:
    """A file's boxes as they are written. A table keeps a sample in its `context`, for checks to read anew."""

    origin: Origin
    frames: Frames
    frame: Ints
    row: Ints
    cls: Ints
    class_keys: tuple[str, ...]  # names or numbers, as written
    numbers: Floats  # (n, 4), or (n, 5) where the score is among them
    score: Floats | None = None  # where the format names it
    reading: Reading = field(default_factory=Reading)
    extra: Mapping[str, Column] = field(default_factory=dict)
    context: Mapping[str, object] = field(default_factory=dict)

    def __getitem__(self, rows: Ints) -> Self:
        return replace(
            self,
            frame=self.frame[rows],
            row=self.row[rows],
            cls=self.cls[rows],
            numbers=self.numbers[rows],
            score=None if self.score is None else self.score[rows],
            extra={name: column[rows] for name, column in self.extra.items()},
        )

    @property
    def holds_score(self) -> bool:
        """Whether the score is one of the numbers, at either end."""
        return bool(self.numbers.shape[1] == 5)

    def declaring(self, conventions: Mapping[str, object]) -> Self:
        try:
            reading = msgspec.convert(msgspec.structs.asdict(self.reading) | dict(conventions), Reading)
        except msgspec.ValidationError as error:
            choices = f"box_format ({', '.join(BOX_FORMATS)}), score_column (first, last), unit (pixels, shares)"
            problem = f"conventions for images: {error}. They are {choices} and classes."
            raise InputError(problem.replace("$.", ""), self.origin.path) from None
        return replace(self, reading=reading)

    def sample(self) -> Self:
        """Whole images, evenly spread, with more than enough boxes for the checks."""
        step = len(self.frame) // _SAMPLED_BOXES
        return self if step < 2 else self[np.flatnonzero(every_nth_frame(self.frame, step))]

    def boxes(self) -> ImageBoxes:
        box, score = self.numbers, np.ones(len(self.frame)) if self.score is None else self.score
        if self.holds_score:
            box, score = (box[:, 1:], box[:, 0]) if self.reading.score_column == "first" else (box[:, :4], box[:, 4])
        corners, area = corners_and_area(box, self.reading.box_format)
        table = ImageBoxes(
            origin=self.origin,
            frames=self.frames,
            classes=self.class_keys,
            frame=self.frame,
            cls=self.cls,
            score=np.ascontiguousarray(score),
            row=self.row,
            corners=corners,
            area=area,
            is_relative=self.reading.unit == "shares",
            extra=self.extra,
            context={**self.context, "columns": self.sample()},
        )
        return table.with_classes((), self.reading.class_names).in_pixels()


def table_of(columns: Columns, source: Source) -> ImageBoxes:
    """The boxes under the declared conventions, with predictions named as the labels name their images."""
    declared = source.conventions.get("images", {})
    columns, labels = columns.declaring(declared), source.labels_of("images", ImageBoxes)
    keys, names, file = columns.class_keys, columns.reading.class_names, columns.origin.path
    if len(columns.frame) and declared.get("classes") and all(looked_up(key, names, None) is None for key in keys):
        problem = f"names none of the classes that the file writes: {some_of(keys, 10)}."
        raise InputError(problem, file, field="conventions.images.classes")
    warnings = list(columns.origin.warnings)
    if len(columns.frame) and not columns.holds_score:
        if "score_column" in declared:  # it can spoil nothing, so it is not refused
            warnings.append(
                f"{file.name}: conventions.images.score_column has no effect, since no score is among its columns."
            )
        if columns.score is None and not source.is_labels:
            warnings.append(f"{source.path.name} holds no scores, so every box has a score of 1.")
    if labels is not None:
        columns = replace(columns, frames=named_like(columns.frames, labels))
        if unknown := [key for key in keys if key.isdecimal() and key not in names and key not in labels.classes]:
            warnings.append(
                f"No class has the predicted numbers {some_of(unknown)}. Name them in conventions.images.classes."
            )
    boxes = replace(columns, origin=replace(columns.origin, warnings=tuple(warnings))).boxes()
    return replace(boxes, context={**columns.context, "class_ids": names}) if source.is_labels else boxes


def image_settings(source: Source) -> object:
    """All that a table of image boxes takes from bevlens.toml and from the labels."""
    declared, labels = source.conventions.get("images"), source.labels_of("images", ImageBoxes)
    if labels is None:
        return declared
    return declared, labels.classes, labels.frames.digest, labels.context.get("class_ids"), labels.context.get("files")


def corners_and_area(box: Floats, box_format: BoxFormat) -> tuple[Floats, Floats]:
    x, y, third, fourth = box.T
    with np.errstate(invalid="ignore", over="ignore"):  # the table's own check names the row
        if box_format == "xyxy":
            return np.ascontiguousarray(box), (third - x) * (fourth - y)
        corners = box.copy()
        if box_format == "cxcywh":
            corners[:, 0] -= third / 2
            corners[:, 1] -= fourth / 2
        corners[:, 2] += corners[:, 0]
        corners[:, 3] += corners[:, 1]
        return corners, third * fourth


def named_like(frames: Frames, labels: ImageBoxes, are_files: bool = False) -> Frames:
    """Many tools name an image by its file, where the labels give it a number, or the other way round.

    Of the ways to name the labelled images, the one that knows most of these frames is taken. Frames that all bear
    the labels' ids stay as they are, unless they are known to be named for files.
    """
    if not are_files and set(frames.ids) <= set(labels.frames.ids):
        return frames
    files = {frame: PurePosixPath(file.replace("\\", "/")) for frame, file in labels.context.get("files", {}).items()}
    by_id = [list(labels.frames.ids)]
    by_file = [[getattr(files[frame], part) for frame in labels.frames.ids] for part in ("stem", "name") if files]
    namings = [Frames.of(names) for names in by_file + by_id]
    stems = Frames.of(PurePosixPath(name).stem if is_picture(name) else name for name in frames.ids)
    given = [frames, stems] if len(set(stems.ids)) == len(stems) else [frames]
    found = [each.locate(names) for names in given for each in namings if len(set(each.ids)) == len(each)]
    best = max(found, key=lambda positions: int((positions >= 0).sum()))
    ids = [labels.frames.ids[at] if at >= 0 else name for at, name in zip(best, frames.ids, strict=True)]
    return Frames.of(ids) if len(set(ids)) == len(ids) else frames

"""Image boxes as a file holds them, and the conventions that turn those numbers into corners."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any, Literal, Self

import msgspec
import numpy as np

from bevlens.metrics.data.arrays import Floats, Ints
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.image_boxes import ImageBoxes
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.errors import InputError, some_of

BoxFormat = Literal["xyxy", "xywh", "cxcywh"]
ScoreColumn = Literal["first", "last"]
BOX_FORMATS: dict[BoxFormat, str] = {
    "xyxy": "left, top, right, bottom",
    "xywh": "left, top, width, height",
    "cxcywh": "centre x, centre y, width, height",
}


class Reading(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The conventions of image boxes."""

    box_format: BoxFormat = "xyxy"
    score_column: ScoreColumn = "first"  # before or after the box
    classes: list[str] | dict[str, str] = {}  # names for the numbers from 0, or for what the file writes

    @property
    def class_names(self) -> dict[str, str]:
        return self.classes if isinstance(self.classes, dict) else numbered(self.classes)


@dataclass(frozen=True, eq=False, kw_only=True)
class Columns:
    """A file's boxes as they are written. A table keeps them in its `context`, so that checks can read them anew."""

    origin: Origin
    frames: Frames
    frame: Ints
    row: Ints
    cls: Ints
    class_keys: tuple[str, ...]  # names or numbers, as written
    numbers: Floats  # (n, 4), or (n, 5) where the score is among them
    score: Floats | None = None  # where the format names it
    reading: Reading
    is_relative: bool = False
    extra: Mapping[str, Any] = field(default_factory=dict)
    context: Mapping[str, Any] = field(default_factory=dict)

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

    def declaring(self, conventions: Mapping[str, Any]) -> Self:
        try:
            reading = msgspec.convert(msgspec.structs.asdict(self.reading) | dict(conventions), Reading)
        except msgspec.ValidationError as error:
            choices = f"They are box_format ({', '.join(BOX_FORMATS)}), score_column (first, last) and classes."
            raise InputError(
                f"conventions for images: {error}. {choices}".replace("$.", ""), self.origin.path
            ) from None
        return replace(self, reading=reading)

    def boxes(self) -> ImageBoxes:
        box, score = self.numbers, np.ones(len(self.frame)) if self.score is None else self.score
        if self.holds_score:
            box, score = (box[:, 1:], box[:, 0]) if self.reading.score_column == "first" else (box[:, :4], box[:, 4])
        corners, area = _corners_and_area(box, self.reading.box_format)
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
            is_relative=self.is_relative,
            extra=self.extra,
            context={**self.context, "columns": self},
        )
        return table.with_classes((), self.reading.class_names).in_pixels()


def table_of(columns: Columns, source: Source) -> ImageBoxes:
    """The boxes under the declared conventions, with predictions named as the labels name their images."""
    columns = columns.declaring(source.conventions.get("images", {}))
    if source.is_labels:
        return replace(columns.boxes(), context={**columns.context, "class_ids": columns.reading.class_names})
    labels, warnings = source.labels_of("images", ImageBoxes), list(columns.origin.warnings)
    if len(columns.frame) and columns.score is None and not columns.holds_score:
        warnings.append(f"{source.path.name} holds no scores, so every box has a score of 1.")
    if labels is not None:
        columns = replace(columns, frames=_named_like(columns.frames, labels))
        unnamed = [key for key in columns.class_keys if key.isdecimal() and key not in columns.reading.class_names]
        if unknown := [key for key in unnamed if key not in labels.classes]:
            warnings.append(f"No class has the predicted numbers {some_of(unknown)}. Name them in images.classes.")
    return replace(columns, origin=replace(columns.origin, warnings=tuple(warnings))).boxes()


def image_settings(source: Source) -> object:
    """All that a table of image boxes takes from bevlens.toml and from the labels."""
    declared, labels = source.conventions.get("images"), source.labels_of("images", ImageBoxes)
    if labels is None:
        return declared
    return declared, labels.classes, labels.frames.digest, labels.context.get("class_ids"), labels.context.get("files")


def numbered(names: Sequence[str], first: int = 0) -> dict[str, str]:
    return {str(number): name for number, name in enumerate(names, first)}


def _corners_and_area(box: Floats, box_format: BoxFormat) -> tuple[Floats, Floats]:
    x, y, third, fourth = box.T
    with np.errstate(invalid="ignore", over="ignore"):  # the table's own check names the row
        if box_format == "xyxy":
            return np.ascontiguousarray(box), (third - x) * (fourth - y)
        if box_format == "cxcywh":
            x, y = x - third / 2, y - fourth / 2
        return np.column_stack([x, y, x + third, y + fourth]), third * fourth


def _named_like(frames: Frames, labels: ImageBoxes) -> Frames:
    """Many tools name an image by its file, where the labels give it a number."""
    if set(frames.ids) <= set(labels.frames.ids):
        return frames
    files = {frame: PurePosixPath(file.replace("\\", "/")) for frame, file in labels.context.get("files", {}).items()}
    for spelling in ("stem", "name"):
        by_file = {getattr(file, spelling): frame for frame, file in files.items()}
        if len(by_file) == len(files) and all(name in by_file for name in frames.ids):
            return Frames.of(by_file[name] for name in frames.ids)
    return frames

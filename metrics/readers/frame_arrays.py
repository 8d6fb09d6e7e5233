"""Objects from memory: a dict of arrays for each frame, as torchmetrics takes them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bevlens.metrics.data.arrays import Column, Floats, Ints, widened
from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.objects import Objects, rows_of
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.polylines import Polylines, Vertices, spans_of
from bevlens.metrics.data.table import Table
from bevlens.metrics.data.tracks import Tracks
from bevlens.metrics.readers.files.array_files import Numbers
from bevlens.metrics.readers.images.columns import Columns, table_of
from bevlens.metrics.readers.source import Source
from bevlens.metrics.readers.table_columns import COLUMNS
from bevlens.metrics.runtime.errors import InputError

NAME = "arrays"
_OUR_NAMES = {
    **{other: name for name in ("track", "lidar_points") for other in COLUMNS.synonyms[name]},  # as in plain tables
    **dict.fromkeys(("bboxes", "bboxes_3d", "boxes_3d"), "boxes"),
    **dict.fromkeys(("labels_3d", "class_labels", "classes"), "labels"),
    "scores_3d": "scores",
    **dict.fromkeys(("tracks", "track_id", "track_ids", "ids"), "track"),
}
# Parts of torchvision's and transformers' outputs and targets.
_UNUSED = ("image_id", "masks", "keypoints", "keypoints_scores", "size", "orig_size")
_FROM_COCO = {"iscrowd": "crowd", "area": "mask_area"}
_FLAGS = ("ignore", "iscrowd", "crowd", "difficult")  # a single value holds for every object of the frame
_PIPELINE_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def as_array(values: object, side: str | None = None, key: str | None = None) -> NDArray[Any]:
    """A copy in numpy, also of a torch tensor on any device, since callers reuse their buffers."""
    tensor: Any = values
    if hasattr(tensor, "detach"):
        tensor = tensor.detach().cpu()
        return np.array(tensor.float() if "bfloat" in str(tensor.dtype) else tensor.numpy())
    try:
        if isinstance(values, list | tuple) and values and hasattr(values[0], "detach"):
            return np.array([as_array(each) for each in values])
        return np.array(tensor.get() if hasattr(tensor, "__cuda_array_interface__") else tensor)
    except ValueError:
        raise InputError("is not an array: its rows differ in length.", side, field=key) from None


class FrameRecord(Protocol):
    """What an `Evaluator` keeps of one frame."""

    @property
    def scene(self) -> str: ...

    @property
    def conditions(self) -> Mapping[str, object]: ...

    def has_labels_of(self, other: Self) -> bool: ...

    def has_predictions_of(self, other: Self) -> bool: ...


class InMemory(ABC):
    """One side of a task that lies in no file."""

    task: str

    @abstractmethod
    def read(self, source: Source) -> Table: ...


@dataclass(frozen=True, eq=False)
class Ready(InMemory):
    """A table that was read already."""

    task: str
    table: Table

    def read(self, source: Source) -> Table:
        return self.table


class Setup(NamedTuple):
    """What an `Evaluator` is told about its task."""

    task: str
    class_names: Mapping[int, str]
    settings: Mapping[str, object]  # thresholds, and for grids the keys of their layout
    conventions: tuple[Mapping[str, object], Mapping[str, object]]  # of the predictions, and of the labels
    protocol: str | None


class Collector(Protocol):
    """How a task takes frames from memory. Two with the same settings are equal."""

    @property
    def thresholds(self) -> Mapping[str, object]: ...

    def record(self, labels: object, predictions: object, scene: str, frame: str) -> FrameRecord: ...

    def sources(self, frames: Frames, records: Sequence[Any]) -> tuple[InMemory, InMemory]:
        """The predictions and the labels, from this collector's own records."""


class Geometry(NamedTuple):
    """How one task's objects are given, and how they become its table."""

    key: str
    widths: tuple[int, ...]  # the numbers in a row; for lines, in a point
    meaning: str
    table: Callable[[Objects, Floats, Ints, Source], Objects]  # of (the other fields, rows, points per line, source)


class FrameObjects(NamedTuple):
    """One side of one frame."""

    numbers: Numbers  # a row per box, or per point of a line
    points: Ints | None  # of each line
    columns: dict[str, Numbers]  # "labels", "scores" and any others
    conditions: dict[str, object]  # single values, which describe the frame

    @classmethod
    def of(cls, given: object, geometry: Geometry, is_labels: bool) -> Self:
        entry = _entry(given)
        if geometry.key not in entry:
            raise InputError(f"this key is missing. It holds {geometry.meaning}.", field=geometry.key)
        numbers, points = _numbers(entry.pop(geometry.key), geometry)
        count, columns, conditions = len(numbers if points is None else points), {}, {}
        for name, values in entry.items():
            array = as_array(values, key=name)
            if not array.ndim and name in _FLAGS:
                array = np.full(count, array)
            if not array.ndim and name not in ("labels", "scores", "track"):
                conditions[name] = array.item()
            elif array.size != count:
                raise InputError(f"has the shape {array.shape}, but there are {count} {geometry.key}.", field=name)
            elif count:
                columns[name] = array.reshape(count)
        needed = ["track"] if geometry == TRACK_ARRAYS else ["labels"] if is_labels else ["labels", "scores"]
        if count and (missing := [name for name in needed if name not in columns]):
            problem = "this key is missing." + (" If these are the labels, give them first." * (missing == ["scores"]))
            raise InputError(problem, field=missing[0])
        return cls(numbers, points, columns, conditions)

    @property
    def objects(self) -> int:
        return len(self.numbers if self.points is None else self.points)

    def without(self, column: str) -> Self:
        return self._replace(columns={name: values for name, values in self.columns.items() if name != column})

    def resembles(self, other: Self) -> bool:
        """Equal but for the rounding that differs between devices."""
        if not (self.objects and other.objects):
            return self.objects == other.objects
        own, others = (each.columns.get("labels", ()) for each in (self, other))
        is_alike = self.numbers.shape == other.numbers.shape and np.array_equal(own, others)
        return is_alike and np.allclose(self.numbers, other.numbers, atol=1e-2, equal_nan=True)


class ObjectRecord(NamedTuple):
    labels: FrameObjects
    predictions: FrameObjects
    scene: str
    conditions: Mapping[str, object]

    def has_labels_of(self, other: Self) -> bool:
        return self.labels.resembles(other.labels)

    def has_predictions_of(self, other: Self) -> bool:
        return self.predictions.resembles(other.predictions)


@dataclass(frozen=True)
class ObjectCollector:
    geometry: Geometry
    setup: Setup

    @property
    def thresholds(self) -> Mapping[str, object]:
        return self.setup.settings

    def record(self, labels: object, predictions: object, scene: str, frame: str) -> ObjectRecord:
        def side(given: object, name: str) -> FrameObjects:
            try:
                return FrameObjects.of(given, self.geometry, name == "labels")
            except InputError as error:
                raise InputError(str(error), name, frame=frame) from None

        labelled, predicted = side(labels, "labels"), side(predictions, "predictions")
        conditions = predicted.conditions | labelled.conditions
        return ObjectRecord(labelled, predicted, str(conditions.pop("scene", scene)), conditions)

    def sources(self, frames: Frames, records: Sequence[ObjectRecord]) -> tuple["ObjectArrays", "ObjectArrays"]:
        labels, predictions = [each.labels for each in records], [each.predictions for each in records]
        if any(map(_names_no_class, (labels, predictions))):  # then a track may match one of any class
            labels, predictions = ([each.without("labels") for each in side] for side in (labels, predictions))
        # Tracks in 3D are boxes with ids.
        is_3d = any(part.numbers.shape[1] > 4 for part in (*labels, *predictions))
        task, geometry = ("boxes", BOX_ARRAYS) if is_3d else (self.setup.task, self.geometry)
        arrays = partial(ObjectArrays, task, geometry, frames, self.setup.class_names)
        return arrays(predictions), arrays(labels)


@dataclass(frozen=True, eq=False)
class ObjectArrays(InMemory):
    """One side of all frames."""

    task: str
    geometry: Geometry
    frames: Frames
    class_names: Mapping[int, str]
    parts: Sequence[FrameObjects]

    def read(self, source: Source) -> Objects:
        filled = [part for part in self.parts if part.objects]
        frame, row = rows_of([part.objects for part in self.parts])
        columns = {
            name: _joined(filled, name) for name in dict.fromkeys(name for part in filled for name in part.columns)
        }
        scores = columns.pop("scores", None)
        cls, classes = self._classes(columns.pop("labels", np.full(len(row), "object")), source)
        if scores is None or source.is_labels:
            scores = np.ones(len(row))
        elif not isinstance(scores, np.ndarray):
            raise InputError("must be numbers.", source.path, field="scores")
        origin, score = Origin(source.path, NAME, self.task, lists_frames=True), scores.astype(np.float64)
        objects = Objects(
            origin=origin,
            frames=self.frames,
            classes=classes,
            frame=frame,
            cls=cls,
            score=score,
            row=row,
            extra=columns,
        )
        widths = {part.numbers.shape[1] for part in filled} or {self.geometry.widths[0]}
        if len(widths) > 1:
            problem = f"some frames have {min(widths)} numbers in a row and others {max(widths)}."
            raise InputError(problem, source.path, field=self.geometry.key)
        numbers = np.concatenate([np.empty((0, *widths)), *(part.numbers for part in filled)], dtype=np.float64)
        lines = [part.points for part in filled if part.points is not None]
        return self.geometry.table(objects, numbers, np.concatenate([row[:0], *lines]), source)

    def _classes(self, given: Column, source: Source) -> tuple[Ints, tuple[str, ...]]:
        """Each object's class. The declared classes come in their order, then any other names."""
        (codes, values), known = pd.factorize(given, sort=True), self.class_names
        if (codes < 0).any():
            raise InputError("some objects have no class.", source.path, field="labels")
        numbers = [value for value in values.tolist() if not isinstance(value, str)]
        if wrong := [
            each for each in numbers if not isinstance(each, Real) or each % 1 or (known and each not in known)
        ]:
            wanted = f"classes has names for {min(known)} to {max(known)}" if known else "it must be a whole number"
            raise InputError(f"found the class {wrong[0]}; {wanted}.", source.path, field="labels")
        names = [each if isinstance(each, str) else known.get(each, str(int(each))) for each in values.tolist()]
        classes = tuple(dict.fromkeys([*known.values(), *names]))
        return np.array([classes.index(name) for name in names], np.int32)[codes], classes


def _names_no_class(parts: Sequence[FrameObjects]) -> bool:
    return any(each.objects for each in parts) and not any("labels" in each.columns for each in parts)


def _entry(given: object) -> dict[str, object]:
    if isinstance(given, Sequence) and all(isinstance(each, Mapping) and "box" in each for each in given):
        # A pipeline of transformers gives a dict for each object.
        try:
            boxes = [[each["box"][corner] for corner in _PIPELINE_CORNERS] for each in given]
        except (LookupError, TypeError):
            raise InputError(f"must be a dict of {', '.join(_PIPELINE_CORNERS)}.", field="box") from None
        keys = [key for key in ("label", "score") if all(key in each for each in given)]
        return {"boxes": boxes, **{f"{key}s": [each[key] for each in given] for key in keys}}
    if not isinstance(given, Mapping):
        raise InputError(f"found {type(given).__name__}; each frame is a dict of arrays.")
    names: dict[str, object] = {}
    for key in (key for key, value in given.items() if key not in _UNUSED and value is not None):
        if (first := names.setdefault(name := _OUR_NAMES.get(key, str(key)), key)) != key:
            raise InputError(f"the keys {first!r} and {key!r} both mean {name}. Keep one.")
    return {name: given[key] for name, key in names.items()}


def _numbers(given: object, geometry: Geometry) -> tuple[Numbers, Ints | None]:
    if (form := getattr(getattr(given, "format", None), "name", "XYXY")) != "XYXY":  # torchvision's BoundingBoxes
        raise InputError(f'are in the format {form}. Apply ConvertBoundingBoxFormat("XYXY") first.', field=geometry.key)
    try:
        if geometry == LINE_ARRAYS:
            lines = [as_array(line) for line in (given if isinstance(given, Sequence) else as_array(given))]
            numbers, points = np.concatenate(lines or [np.empty((0, 2))]), np.array([len(line) for line in lines], int)
        else:
            numbers, points = as_array(getattr(given, "tensor", given)), None
    except (ValueError, TypeError):
        raise InputError(f"is not an array of {geometry.meaning}.", field=geometry.key) from None
    if numbers.size and (
        numbers.ndim != 2 or numbers.shape[1] not in geometry.widths or numbers.dtype.kind not in "iuf"
    ):
        problem = f"found {numbers.dtype} of the shape {numbers.shape}; it must be {geometry.meaning}."
        raise InputError(problem, field=geometry.key)
    return numbers if numbers.size else np.empty((0, geometry.widths[0])), points


def _joined(parts: Sequence[FrameObjects], name: str) -> Column:
    """A column over all frames. It is empty in those that lack it."""
    each = [part.columns[name] if name in part.columns else np.full(part.objects, np.nan) for part in parts]
    if all(values.dtype.kind in "biuf" for values in each):
        column = np.concatenate(each)
        return widened(column) if column.dtype == np.float32 else column
    return pd.Categorical(np.concatenate(each, dtype=object))


def _boxes(objects: Objects, numbers: Floats, points: Ints, source: Source) -> Boxes:
    center, size, yaw, speed = (np.ascontiguousarray(each) for each in np.split(numbers, [3, 6, 7], axis=1))
    return Boxes(**vars(objects), center=center, size=size, yaw=yaw[:, 0], velocity=speed if speed.shape[1] else None)


def _polylines(objects: Objects, numbers: Floats, points: Ints, source: Source) -> Polylines:
    return Polylines(**vars(objects), vertices=Vertices(numbers), span=spans_of(points))


def _image_boxes(objects: Objects, numbers: Floats, points: Ints, source: Source) -> Objects:
    extra = {_FROM_COCO.get(name, name): column for name, column in objects.extra.items()}
    fields = vars(replace(objects, extra=extra))
    return table_of(Columns(class_keys=fields.pop("classes"), **fields, numbers=numbers), source)


def _tracks(objects: Objects, numbers: Floats, points: Ints, source: Source) -> Objects:
    return Tracks(**vars(replace(objects, extra={"track": np.empty(0, int), **objects.extra})), corners=numbers)


BOX_ARRAYS = Geometry("boxes", (7, 9), "(N, 7) x y z length width height yaw, or (N, 9) with vx vy", _boxes)
LINE_ARRAYS = Geometry("lines", (2, 3), "lines of (points, 2) or (points, 3)", _polylines)
IMAGE_ARRAYS = Geometry("boxes", (4,), "(N, 4) left, top, right, bottom", _image_boxes)
TRACK_ARRAYS = Geometry("boxes", (4, 7, 9), "(N, 4) corners in an image, or (N, 7) boxes in 3D", _tracks)

"""Conventions that a user declares in bevlens.toml, for a file that departs from its format."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec
import numpy as np

from bevlens.metrics.data.arrays import Floats
from bevlens.metrics.data.boxes import Boxes, Space
from bevlens.metrics.data.class_names import looked_up
from bevlens.metrics.data.objects import Objects, every_nth_frame
from bevlens.metrics.data.polylines import Polylines, Vertices
from bevlens.metrics.data.poses import yaw_of
from bevlens.metrics.readers.boxes.kitti_columns import YAW_AT_ZERO, for_kitti_labels, is_kitti
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.errors import InputError, some_of

Shapes = TypeVar("Shapes", bound=Objects)

SIZE_ORDERS = tuple("".join(order) for order in permutations("lwh"))
AXES = ("x,y", "y,x", "x,-y", "-x,y", "-x,-y", "y,-x", "-y,x", "-y,-x")
AS_READ = "as_read"
CLASS_NAMES = "class_names"  # in a table's context: the name that its reader gave to each number in the file
SAMPLED_OBJECTS = 20_000
_CHOICES = {
    "axes": AXES,
    "size_order": SIZE_ORDERS,
    "yaw_unit": ("radians", "degrees"),
    "yaw_sign": (1, -1),
    "quaternion_order": ("wxyz", "xyzw"),
    "z": ("centre", "floor"),
    "frame": ("ego", "world", "lidar"),
}
_SPELLINGS = {"center": "centre", "deg": "degrees", "rad": "radians", "global": "world"}


class LineConventions(msgspec.Struct, frozen=True):
    axes: str = "x,y"  # which of the file's axes point forward and left
    classes: list[str] | dict[str, str] = {}  # names for the numbers from 0, or for what the file writes


class BoxConventions(LineConventions, frozen=True):
    size_order: str = "lwh"  # what the fields meant for length, width and height really hold
    quaternion_order: str = "wxyz"
    yaw_unit: str = "radians"
    yaw_sign: int = 1
    yaw_offset_deg: Annotated[float, msgspec.Meta(ge=-360, le=360)] = 0.0  # added after the unit and the sign
    z: str | None = None  # the format's own, unless given
    frame: Space | None = None


class AsRead(NamedTuple):
    """Some whole frames of a table before any convention. The input checks try other conventions on them."""

    sample: Objects
    declared: Mapping[str, Any]


def with_conventions(table: Boxes | Polylines, declared: Mapping[str, Any], source: Source) -> Boxes | Polylines:
    declared = {key: _validated(type(table), key, value, source.path) for key, value in declared.items()}
    _require_effect(table, declared, source.path)
    table = replace(converted(table, declared), context={**table.context, AS_READ: AsRead(_sample(table), declared)})
    return for_kitti_labels(table, source.labels_of("boxes", Boxes)) if isinstance(table, Boxes) else table


def converted(table: Shapes, declared: Mapping[str, Any]) -> Shapes:
    """Boxes or polylines under conventions that are known to be valid."""
    if not declared:
        return table
    if isinstance(table, Boxes):
        conventions = BoxConventions(**declared)
        boxes = _boxes_on_axes(_turned(_resized(table, conventions), conventions), conventions.axes)
        table = replace(boxes, space=conventions.frame or table.space)  # type: ignore[assignment]
    elif isinstance(table, Polylines) and "axes" in declared:
        lines = table.packed()
        table = replace(lines, vertices=Vertices(_on_axes(lines.vertices.xyz, declared["axes"])))
    return table.with_classes((), _renaming(table, declared)) if "classes" in declared else table


def class_names(declared: Mapping[str, Any]) -> dict[str, str]:
    """The declared class name for each name or number that the file holds."""
    names = declared.get("classes", {})
    return by_number(names) if isinstance(names, list) else dict(names)


def by_number(names: Sequence[str], first: int = 0) -> dict[str, str]:
    return {str(number): name for number, name in enumerate(names, first)}


def _renaming(table: Objects, declared: Mapping[str, Any]) -> dict[str, str]:
    """A declared number also stands for the name that the reader gave it."""
    names, read_as = class_names(declared), table.context.get(CLASS_NAMES, {})
    return {read_as[key]: name for key, name in names.items() if key in read_as} | names


def _require_effect(table: Objects, declared: Mapping[str, Any], path: Path) -> None:
    field = f"conventions.{table.origin.task}"
    names = _renaming(table, declared)
    if names and len(table) and not any(looked_up(name, names, "") for name in table.classes):
        problem = f"this names none of the classes here, which are {some_of(table.classes)}."
        raise InputError(problem, path, field=f"{field}.classes")
    if isinstance(table, Boxes) and table.quaternion is not None and declared.get("yaw_unit") == "degrees":
        raise InputError("its headings are quaternions, which have no unit.", path, field=f"{field}.yaw_unit")


def _validated(kind: type, key: str, value: object, path: Path) -> object:
    task, conventions = ("boxes", BoxConventions) if issubclass(kind, Boxes) else ("polylines", LineConventions)

    def error(problem: str) -> InputError:
        return InputError(problem, path, field=f"conventions.{task}.{key}")

    if key not in conventions.__struct_fields__:
        raise error(f"there is no such convention. Choose from {', '.join(conventions.__struct_fields__)}.")
    if key in _CHOICES:
        spelled = value.lower().replace(" ", "") if isinstance(value, str) else value
        value = _SPELLINGS.get(spelled, spelled) if isinstance(spelled, str) else spelled
        if value not in _CHOICES[key]:
            raise error(f"found {value!r}; it must be one of {', '.join(map(repr, _CHOICES[key]))}.")
    try:
        return getattr(msgspec.convert({key: value}, conventions), key)
    except msgspec.ValidationError as problem:
        raise error(f"{str(problem).partition(' - at ')[0]}.") from None


def _sample(table: Objects) -> Objects:
    sample = table[every_nth_frame(table.frame, len(table) // SAMPLED_OBJECTS + 1)]
    return sample.packed() if isinstance(sample, Polylines) else sample


def _resized(boxes: Boxes, conventions: BoxConventions) -> Boxes:
    if not boxes.has_height and conventions.size_order[2] != "h" and np.isnan(boxes.size[:, 2]).all():
        problem = "these boxes have no height, so it must be 'lwh' or 'wlh'."
        raise InputError(problem, boxes.origin.path, field="conventions.boxes.size_order")
    size = boxes.size.take([conventions.size_order.index(side) for side in "lwh"], axis=1)
    # A reader that lifted the boxes off their floor did so by what it took for the height.
    was_lifted = boxes.origin.z_is_floor
    is_floor = was_lifted if conventions.z is None else conventions.z == "floor"
    center = boxes.center.copy()
    center[:, 2] += np.nan_to_num(is_floor * size[:, 2] - was_lifted * boxes.size[:, 2]) / 2
    return replace(boxes, center=center, size=size)


def _turned(boxes: Boxes, conventions: BoxConventions) -> Boxes:
    yaw, quaternion = boxes.yaw, boxes.quaternion
    if conventions.quaternion_order == "xyzw":
        if quaternion is None and len(boxes):
            raise InputError("holds no quaternions.", boxes.origin.path, field="conventions.boxes.quaternion_order")
        quaternion = np.empty((0, 4)) if quaternion is None else np.roll(quaternion, 1, axis=1)
        yaw = yaw_of(quaternion)
    if conventions.yaw_unit == "degrees":
        zero = YAW_AT_ZERO if is_kitti(boxes) else 0.0  # what the reader added is in radians already
        yaw, quaternion = np.radians(yaw - zero) + zero, None
    if conventions.yaw_sign != 1 or conventions.yaw_offset_deg:
        yaw, quaternion = conventions.yaw_sign * yaw + np.radians(conventions.yaw_offset_deg), None
    return replace(boxes, yaw=yaw, quaternion=quaternion)


def _boxes_on_axes(boxes: Boxes, axes: str) -> Boxes:
    if axes == "x,y":
        return boxes
    with np.errstate(invalid="ignore"):
        heading = _on_axes(np.column_stack([np.cos(boxes.yaw), np.sin(boxes.yaw)]), axes)
    return replace(
        boxes,
        center=_on_axes(boxes.center, axes),
        yaw=np.arctan2(heading[:, 1], heading[:, 0]),
        velocity=None if boxes.velocity is None else _on_axes(boxes.velocity, axes),
        quaternion=None,
    )


def _on_axes(vectors: Floats, axes: str) -> Floats:
    result = vectors.copy()
    for column, axis in enumerate(axes.split(",")):
        result[:, column] = vectors[:, "xy".index(axis[-1])] * (-1 if axis[0] == "-" else 1)
    return result

"""A team's own rules of what counts: range limits, a region, ignore zones and ignored labels.

They give objects a lesser role, as a benchmark's rules do, and so act on every live metric.
"""

import hashlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from msgspec import Meta, Struct, to_builtins

from bevlens.metrics.data.arrays import Bools, Column, Floats
from bevlens.metrics.data.class_names import is_named, likely_meant, looked_up, no_such_class
from bevlens.metrics.data.objects import Objects
from bevlens.metrics.data.poses import transformed
from bevlens.metrics.runtime.errors import InputError, some_of
from bevlens.metrics.scoring.roles import Role, Roles

# Columns of plain labels that need no rule.
FLAGS = {"ignore": Role.IGNORED, "iscrowd": Role.CROWD, "crowd": Role.CROWD}
_TRUTH = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True)
_TRUTH |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0", ""), False)
_Metres = Annotated[float, Meta(ge=-1e9, le=1e9)]
_Range = Annotated[float, Meta(gt=0, le=1e9)]
_Value = bool | int | float | str


class Region(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    x: tuple[_Metres, _Metres] = (-1e9, 1e9)
    y: tuple[_Metres, _Metres] = (-1e9, 1e9)

    def __post_init__(self) -> None:
        if self.x[0] >= self.x[1] or self.y[0] >= self.y[1]:
            raise ValueError("each axis runs from low to high, such as x = [-30, 120]")


class Bounds(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    below: float | None = None
    above: float | None = None

    def __post_init__(self) -> None:
        if self.below is None and self.above is None:
            raise ValueError("give below, above or both")
        if self.below is not None and self.above is not None and self.above >= self.below:
            raise ValueError("no value is both above and below these. For either, write two entries")


Condition = Annotated[dict[str, _Value | list[_Value] | Bounds], Meta(min_length=1)]


class Declared(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The table [rules.TASK]."""

    range_m: _Range | dict[str, _Range] = {}
    region: Region | None = None
    zones: str | None = None
    ignore: list[Condition] = []


class Zone(NamedTuple):
    name: str
    area: shapely.Geometry
    frames: Bools | None  # those in which it holds, or None for all
    is_in_world: bool


@dataclass(frozen=True, eq=False)
class OwnRules:
    declared: Declared = field(default_factory=Declared)
    zones: Sequence[Zone] = ()
    flags: Sequence[str] = ()  # the labels' columns that are among FLAGS
    set_aside: Mapping[str, Bools] = field(default_factory=dict)  # by side: the label errors that reviewers found

    def __bool__(self) -> bool:
        return bool(self.flags or self.set_aside) or self.declared != Declared()

    @property
    def needs_positions(self) -> bool:
        return bool(self.declared.range_m or self.declared.region or self.declared.zones)

    def to_dict(self) -> dict[str, Any]:
        """For a stored result. Zones count by their outlines, wherever their file lies."""
        rules: dict[str, Any] = to_builtins(self.declared)
        if self.declared.zones:
            outlines = sorted(
                shapely.to_wkb(shapely.normalize(zone.area)) + bytes([zone.is_in_world]) for zone in self.zones
            )
            rules["zones"] = hashlib.sha256(b"".join(outlines)).hexdigest()[:16]
        return rules

    def of_labels(self, roles: Roles, labels: Objects, ego_xy: Floats | None, columns: Mapping[str, Floats]) -> Roles:
        """`columns` are the labels' place and shape, which a condition may name too."""
        for name in self.flags:
            roles = roles.demoted(_flagged(labels, name), FLAGS[name.casefold()], f"its column {name} is true")
        ranges = {} if ego_xy is None else {"range_m": np.hypot(*ego_xy.T)}
        for condition in self.declared.ignore:
            each = [_holds(labels, name, wanted, {**ranges, **columns}) for name, wanted in condition.items()]
            roles = roles.demoted(np.all(each, axis=0), Role.IGNORED, _reason(condition))
        return self._by_place_and_marks(roles, labels, ego_xy, "label")

    def of_predictions(self, roles: Roles, predictions: Objects, ego_xy: Floats | None) -> Roles:
        """An ignored prediction still counts if it matches a label that does."""
        return self._by_place_and_marks(roles, predictions, ego_xy, "prediction")

    def idle_classes(self, classes: Sequence[str]) -> Iterator[str]:
        """Warnings about ignored classes that do not occur. A range for none, or a slip of the pen, is an error."""
        ranges = self.declared.range_m
        for name in ranges if isinstance(ranges, dict) else ():
            if name != "*" and not any(is_named(each, name) for each in classes):
                raise InputError(no_such_class(name, classes), field="range_m")
        for condition in self.declared.ignore:
            for name in map(str, _listed(condition.get("class", []))):
                if not any(is_named(each, name) for each in classes):
                    if likely_meant(name, classes):
                        raise InputError(no_such_class(name, classes), field="ignore")
                    yield f"The rules ignore the class {name}, which no label has."

    def idle_conditions(self, left_out: Collection[str]) -> Iterator[str]:
        """Warnings about entries that name a column's text, which may be misspelt, and were no label's reason."""
        for condition in self.declared.ignore:
            values = (each for name, wanted in condition.items() if name != "class" for each in _listed(wanted))
            if any(isinstance(each, str) for each in values) and _reason(condition) not in left_out:
                yield f"No label is left out by {_reason(condition)}."

    def _by_place_and_marks(self, roles: Roles, objects: Objects, ego_xy: Floats | None, side: str) -> Roles:
        for which, reason in () if ego_xy is None else self._misplaced(objects, ego_xy):
            roles = roles.demoted(which, Role.IGNORED, reason)
        marked = self.set_aside.get(side)
        return roles if marked is None else roles.demoted(marked, Role.IGNORED, "set aside as a marked label error")

    def _misplaced(self, objects: Objects, ego_xy: Floats) -> Iterator[tuple[Bools, str]]:
        (x, y), ranges, region = ego_xy.T, self.declared.range_m, self.declared.region
        by_class = ranges if isinstance(ranges, dict) else {"*": ranges}
        limits = np.array([looked_up(name, by_class, np.inf) for name in objects.classes], float)
        if by_class:
            own = limits[objects.cls]
            beyond = np.hypot(x, y) > own
            for limit in np.unique(limits[limits < np.inf]):
                yield beyond & (own == limit), f"beyond the rules' range limit of {limit:g} m"
        if region:
            outside = (x < region.x[0]) | (x > region.x[1]) | (y < region.y[0]) | (y > region.y[1])
            yield outside, "outside the rules' region"
        inside = {name: np.zeros(len(objects), bool) for name in dict.fromkeys(zone.name for zone in self.zones)}
        for zone in self.zones:
            rows = np.arange(len(objects)) if zone.frames is None else objects.rows_in(np.flatnonzero(zone.frames))
            xy, poses = ego_xy[rows], objects.frames.world_from_ego
            if zone.is_in_world and poses is not None:
                xy = transformed(poses, objects.frame[rows], xy, True)
            inside[zone.name][rows[shapely.intersects_xy(zone.area, *xy.T)]] = True
        yield from ((which, f"in the ignore zone {name}".rstrip()) for name, which in inside.items())


def condition_text(condition: Condition) -> str:
    """Such as "class is bus or truck and lidar_points below 5"."""

    def clause(name: str, wanted: _Value | list[_Value] | Bounds) -> str:
        if not isinstance(wanted, Bounds):
            return f"{name} is {' or '.join(map(_text, _listed(wanted)))}"
        limits = {"above": wanted.above, "below": wanted.below}
        return " ".join([name, *(f"{side} {limit:g}" for side, limit in limits.items() if limit is not None)])

    return " and ".join(clause(name, wanted) for name, wanted in condition.items())


def _reason(condition: Condition) -> str:
    return f"the rule {condition_text(condition)}"


def _holds(labels: Objects, name: str, wanted: _Value | list[_Value] | Bounds, measured: Mapping[str, Floats]) -> Bools:
    """A missing value meets no condition."""
    column = _column(labels, name, measured)
    is_numeric = isinstance(column, np.ndarray) and column.dtype.kind in "biuf"
    if isinstance(wanted, Bounds):
        if not is_numeric:
            cells = pd.Series(np.asarray(column, object)).dropna()
            example = "".join(f", such as {each!r}" for each in cells[pd.to_numeric(cells, errors="coerce").isna()][:1])
            raise InputError(
                f"the column {name} holds text{example}, so it is neither below nor above.", field="ignore"
            )
        values = np.asarray(column, float)
        low = -np.inf if wanted.above is None else wanted.above
        high = np.inf if wanted.below is None else wanted.below
        return (values > low) & (values < high)
    codes, distinct = pd.factorize(column)
    patterns = [_text(each) for each in _listed(wanted)]
    if is_numeric and (text := [each for each in _listed(wanted) if isinstance(each, str)]):
        raise InputError(f"the column {name} holds numbers, so it is never {text[0]!r}.", field="ignore")
    truths = [each for each in _listed(wanted) if isinstance(each, bool) or each in (0, 1)]
    meets = [
        any(is_named(text, each) for each in patterns)
        or _TRUTH.get(text.casefold()) in truths
        or (text.isdecimal() and Decimal(text) in _listed(wanted))  # 7 names the frame 007
        for text in map(_text, distinct)
    ]
    found: Bools = np.array([*meets, False])[codes]
    return found


def _column(labels: Objects, name: str, measured: Mapping[str, Floats]) -> Column:
    """One of the labels' own or of their frames, by our name for it or by the file's."""
    of_frames = {"frame": labels.frames.ids, "scene": labels.frames.scene, **labels.frames.extra}
    known = ["class", *labels.extra, *measured, *of_frames]
    spelled = {own.casefold(): ours for ours, own in labels.origin.field_names.items() if ours in known}
    ours = name if name in known else (spelled | {each.casefold(): each for each in known}).get(name.casefold())
    if ours is None:
        raise InputError(f"the labels have no column {name!r}. They have: {some_of(known, 20)}.", field="ignore")
    if ours == "class":
        return pd.Categorical.from_codes(labels.cls, pd.Index(labels.classes))
    of_labels: dict[str, Column] = {**measured, **labels.extra}
    return of_labels[ours] if ours in of_labels else of_frames[ours][labels.frame]


def _flagged(labels: Objects, name: str) -> Bools:
    codes, values = pd.factorize(labels.extra[name])
    truths = [_TRUTH.get(_text(value).strip().casefold()) for value in values]
    if None in truths:
        first = int(np.argmax(codes == truths.index(None)))
        raise labels.error(first, name, f"found {_text(values[codes[first]])!r}; it must be true or false, or 1 or 0.")
    flagged: Bools = np.array([*truths, False], bool)[codes]
    return flagged


def _listed(wanted: _Value | list[_Value] | Bounds) -> list[_Value]:
    return [] if isinstance(wanted, Bounds) else wanted if isinstance(wanted, list) else [wanted]


def _text(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0f}" if value.is_integer() else f"{value:.15g}"


NO_RULES = OwnRules()

"""The frames of a data set, in viewing order, and which of them are scored."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bevlens.metrics.data.arrays import Floats, Index, Ints, Strings
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.runtime.errors import InputError, some_of

_WHOLE_NUMBER = re.compile(r"([0-9]++)(?:\.0+)?")
_WITH_EXPONENT = re.compile(r"[0-9](\.[0-9]+)?e\+[0-9]{2}")  # a float as text


@dataclass(frozen=True, eq=False)
class Frames:
    """Ids need only be unique within a scene. `scene` is "" where the format has none."""

    ids: Strings
    scene: Strings
    world_from_ego: Floats | None = None  # (n, 4, 4)
    ego_from_lidar: Floats | None = None  # (n, 4, 4)
    extra: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # columns to slice on; "time" is in seconds

    @classmethod
    def of(cls, ids: Iterable[object], scenes: Iterable[object] | None = None, **columns: Any) -> Self:
        names = np.array([str(name) for name in ids], object)
        scene = np.full(len(names), "", object) if scenes is None else np.array([str(s) for s in scenes], object)
        return cls(names, scene, **columns)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: Index) -> Self:
        return replace(
            self,
            ids=self.ids[index],
            scene=self.scene[index],
            world_from_ego=None if self.world_from_ego is None else self.world_from_ego[index],
            ego_from_lidar=None if self.ego_from_lidar is None else self.ego_from_lidar[index],
            extra={name: column[index] for name, column in self.extra.items()},
        )

    @cached_property
    def scenes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.scene))

    @cached_property
    def scene_index(self) -> Ints:
        """Each frame's position in `scenes`."""
        position = {name: index for index, name in enumerate(self.scenes)}
        return np.array([position[name] for name in self.scene], np.int32)

    @cached_property
    def digest(self) -> str:
        """A hash of the ids, scenes, poses and columns."""
        columns = (self.ids, self.scene, self.world_from_ego, self.ego_from_lidar, *self.extra.values())
        digest = hashlib.sha256(repr(list(self.extra)).encode())
        for column in map(np.asarray, columns):
            digest.update(repr(column.tolist()).encode() if column.dtype == object else column.tobytes())
        return digest.hexdigest()

    @property
    def has_scenes(self) -> bool:
        return any(self.scenes)

    @cached_property
    def names(self) -> Strings:
        """What a person calls each frame: its id, with the scene in front where ids repeat."""
        return self.scene + "/" + self.ids if self.has_scenes and len(set(self.ids)) < len(self) else self.ids

    def locate(self, others: "Frames") -> Ints:
        """The position here of each of the other frames, or -1."""
        if not len(self) or not len(others):
            return np.full(len(others), -1, np.int32)
        if np.array_equal(self.ids, others.ids) and np.array_equal(self.scene, others.scene):
            return np.arange(len(self), dtype=np.int32)
        by_scene = self.has_scenes and others.has_scenes
        # A spreadsheet turns 000123 into 123. They are one frame, unless a file tells them apart.
        for spelling in (_plain_number, str):
            mine, theirs = self._keys(by_scene, spelling), others._keys(by_scene, spelling)
            position = {key: index for index, key in enumerate(mine)}
            if len(position) == len(mine) and len(set(theirs)) == len(theirs):
                return np.array([position.get(key, -1) for key in theirs], np.int32)
        raise InputError("frame ids repeat between scenes, but only one side has a scene column. Add it to the other.")

    def extended(self, others: "Frames") -> "Frames":
        """These frames followed by the others, of which only id and scene are kept."""
        if not len(others):
            return self
        own_rows = np.r_[: len(self), [-1] * len(others)]
        return Frames(
            np.concatenate([self.ids, others.ids]),
            np.concatenate([self.scene, others.scene]),
            _padded(self.world_from_ego, len(others)),
            _padded(self.ego_from_lidar, len(others)),
            extra={name: _picked(column, own_rows) for name, column in self.extra.items()},
        )

    def described_by(self, others: "Frames") -> Self:
        """These frames with the scenes, poses and columns that only the others know."""
        found = others.locate(self)
        if not (found >= 0).any():
            return self
        poses = {
            name: getattr(others, name)[found]
            for name in ("world_from_ego", "ego_from_lidar")
            if getattr(self, name) is None and getattr(others, name) is not None and (found >= 0).all()
        }
        return replace(
            self,
            scene=self.scene if self.has_scenes else np.where(found >= 0, others.scene[found], ""),
            extra={name: _picked(column, found) for name, column in others.extra.items()} | dict(self.extra),
            **poses,
        )

    def _keys(self, by_scene: bool, spelling: Callable[[str], str]) -> list[object]:
        ids = map(spelling, self.ids)
        return list(zip(map(spelling, self.scene), ids, strict=True) if by_scene else ids)


class Captures(NamedTuple):
    """A row per lidar sweep or camera image, with its sensor's pose. The files need not exist."""

    root: Path
    frame_id: Strings
    channel: Strings
    file: Strings  # relative to `root`, as the data set gives it
    world_from_sensor: Floats  # (n, 4, 4)
    intrinsic: Floats  # (n, 3, 3); zero for a lidar


def logged_frames(log: Ints, log_names: Sequence[str], timestamp: Ints, tick_s: float) -> tuple[Frames, Ints]:
    """For objects that name their log and timestamp: the frames, by log and then time, and each object's frame."""
    names, rank = np.unique(np.array(log_names, object), return_inverse=True)
    tick, ticks = pd.factorize(timestamp, sort=True)
    frame, keys = pd.factorize(rank[log] * len(ticks) + tick, sort=True)
    scene, moment = np.divmod(keys, max(len(ticks), 1))
    frames = Frames.of(ticks[moment].tolist(), names[scene], extra={"time": ticks[moment] * tick_s})
    return frames, frame.astype(np.int32)


def _plain_number(name: str) -> str:
    if "+" in name and _WITH_EXPONENT.fullmatch(name):
        name = f"{Decimal(name):f}"
    number = _WHOLE_NUMBER.fullmatch(name) if name[:1] == "0" or "." in name else None
    return (number[1].lstrip("0") or "0") if number else name


def _picked(column: NDArray[Any], index: Ints) -> NDArray[Any]:
    """`column[index]`, with a missing value where the index is -1."""
    if (index >= 0).all():
        return column[index]
    if not len(column):
        return np.full(len(index), np.nan)
    return np.where(index >= 0, column[index], np.nan if column.dtype.kind in "iuf" else np.array(None))


def _padded(poses: Floats | None, count: int) -> Floats | None:
    return None if poses is None else np.concatenate([poses, np.tile(np.eye(4), (count, 1, 1))])


class FramePairing(NamedTuple):
    frames: Frames
    of_labels: Ints  # each labelled frame's position in `frames`, or -1 if it is not scored
    of_predictions: Ints
    warnings: list[str]
    cuts_scenes: bool = False  # a split holds only some of a scene's frames


def check_unique(frames: Frames, origin: Origin) -> None:
    twice = [name for name, count in Counter(frames.names).items() if count > 1]
    if twice:
        raise InputError(f"these frames are given twice: {some_of(twice)}. Keep one of each.", origin.path)


def pair_frames(
    labelled: Frames, predicted: Frames, labels: Origin, predictions: Origin, with_labels: Ints | None = None
) -> FramePairing:
    """Pair frames by id, never by position, and say what is missing on either side.

    `with_labels` is the frame of each label. A frame without any needs no predictions.
    """
    try:
        found = labelled.locate(predicted)
    except InputError as error:
        raise InputError(str(error), (predictions if labelled.has_scenes else labels).path, field="scene") from None
    unknown = found < 0
    other_scenes = ""
    if labelled.has_scenes and predicted.has_scenes and unknown.all() and set(labelled.ids) & set(predicted.ids):
        scenes = (some_of(each.scenes, 2) for each in (predicted, labelled))
        other_scenes = " The scenes differ: {} in the predictions, and {} in the labels.".format(*scenes)
    if labels.lists_frames and len(predicted) and unknown.all():
        raise InputError(
            f"none of its frames ({some_of(list(predicted.names), 2)}) is in the labels "
            f"({some_of(list(labelled.names), 2)}). Do both belong to the same data set and split?{other_scenes}",
            predictions.path,
        )
    covered = np.zeros(len(labelled), bool)
    covered[found[~unknown]] = True
    scored = covered if labels.holds_splits and covered.any() else np.ones(len(labelled), bool)
    of_labels = np.where(scored, np.cumsum(scored) - 1, -1).astype(np.int32)
    of_predictions = np.append(of_labels, -1)[found].astype(np.int32)
    frames = labelled[scored]
    if not labels.lists_frames:
        of_predictions[unknown] = len(frames) + np.arange(unknown.sum())
        # The added frames bring their scenes, so the labelled ones must have theirs first.
        frames = replace(frames, scene=frames.described_by(predicted).scene).extended(predicted[unknown])

    warnings = []
    count, scene = len(labelled), labelled.scene_index
    needed = np.ones(count, bool) if with_labels is None else np.bincount(with_labels, minlength=count) > 0
    cuts_scenes = labelled.has_scenes and bool(np.isin(scene[~scored], scene[scored]).any())
    if not scored.all():
        fate = ". Some scenes are covered only in part, so this is a subset" if cuts_scenes else ", as a split"
        coverage = f"Predictions cover {covered.sum():,} of {len(labelled):,} frames with labels"
        warnings.append(f"{coverage}; only those are scored{fate}.")
    elif (missed := needed & ~covered).any():
        coverage = f"Predictions cover {(needed & covered).sum():,} of {needed.sum():,} frames with labels"
        warnings.append(f"{coverage}. The other frames ({some_of(list(labelled.names[missed]))}) count as all missed.")
    if unknown.any():
        fate = "are not scored" if labels.lists_frames else "count as false"
        warnings.append(
            f"The labels lack {unknown.sum():,} of {len(predicted):,} predicted frames, whose predictions {fate}: "
            f"{some_of(list(predicted.names[unknown]))}.{other_scenes}"
        )
    return FramePairing(frames.described_by(predicted), of_labels, of_predictions, warnings, cuts_scenes)
